//! The columns' half of a layer. A column's signals change sign with the column, and the gates on
//! them do not. The bias is the last column.

use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate, s};

use super::{LINES, SUMS, softplus};
use crate::linalg::dot;

const WIDTH: usize = 24;
const HIDDEN: usize = 48;
const MEMORY: usize = 6;
const CHANNELS: usize = 12;
const PAIRS: usize = CHANNELS / 2;
/// The rows and columns of: the floors, mix, own, shared, state, gates and write.
const SHAPES: [(usize, usize); 7] = [
    (1, 2),
    (SUMS + 2 + MEMORY, CHANNELS),
    (WIDTH + PAIRS + CHANNELS + 7, HIDDEN),
    (2 * WIDTH + PAIRS + CHANNELS + 7, HIDDEN),
    (HIDDEN, WIDTH),
    (HIDDEN, CHANNELS),
    (CHANNELS, MEMORY),
];
pub const WEIGHTS: usize = {
    let (mut total, mut k) = (0, 0);
    while k < SHAPES.len() {
        (total, k) = (total + SHAPES[k].0 * SHAPES[k].1, k + 1);
    }
    total
};

/// What the network is told of a column.
#[derive(Clone, Copy)]
pub struct Column {
    /// In standardized units.
    pub reach: f64,
    /// 1 or -1 if it moves one way only.
    pub direction: f64,
    pub is_indicator: bool,
    pub is_choice: bool,
}

pub struct Columns<'a> {
    given: &'a [Column],
    count: f64,
    participation: f64,
    pub lines: [Vec<f64>; LINES],
    memory: Array2<f64>,
    state: Array2<f64>,
}

/// The columns under the rows' attention.
struct Scales {
    total: f64,
    gain: f64,
    means: Vec<f64>,
    variances: Vec<f64>,
    spreads: Vec<f64>,
}

impl<'a> Columns<'a> {
    pub fn new(given: &'a [Column], count: f64, participation: f64) -> Self {
        let (size, zeros) = (given.len(), |width| Array2::zeros((given.len(), width)));
        let lines = std::array::from_fn(|_| vec![0.0; size]);
        Self { given, count, participation, lines, memory: zeros(MEMORY), state: zeros(WIDTH) }
    }

    pub fn update(&mut self, mut weights: &[f64], sums: &[f64]) {
        let [floors, mix, own, shared, state, gates, write] = SHAPES.map(|shape| {
            let own = weights.split_off(..shape.0 * shape.1).unwrap_or_default();
            ArrayView2::from_shape(shape, own).expect("the weights were counted")
        });
        let scales = self.scales([floors[(0, 0)].exp(), floors[(0, 1)].exp()], sums);
        let channels = self.signals(&scales, sums).dot(&mix);
        let (own_inputs, shared_inputs) = self.inputs(&scales, &channels);
        let hidden = (own_inputs.dot(&own) + shared_inputs.dot(&shared)).mapv(|sum| sum.max(0.0));
        self.state += &hidden.dot(&state);

        let written = (channels * hidden.dot(&gates).mapv(softplus)).dot(&write);
        let lengths = written.pow2().sum_axis(Axis(0)).mapv(|sum| (1.0 + sum / 25.0).sqrt());
        self.memory = written / lengths / Array1::from(scales.spreads).insert_axis(Axis(1));
        for (k, line) in self.lines.iter_mut().enumerate() {
            let mut change = self.memory.column(k).to_vec();
            change[line.len() - 1] -= dot(&scales.means, &change);
            // The policy adds up its changes, and the probes are new in each layer.
            line.iter_mut()
                .zip(change)
                .for_each(|(own, by)| *own = if k == 0 { *own + by } else { by });
        }
    }

    fn scales(&self, floors: [f64; 2], sums: &[f64]) -> Scales {
        let (size, policy) = (self.given.len(), &self.lines[0]);
        let total = sums[SUMS * (size - 1)] + 1e-5;
        let slopes =
            policy.iter().zip(self.given).map(|(weight, own)| (weight * own.reach).powi(2));
        let gain = (slopes.sum::<f64>() + 0.01).sqrt();
        let each = |of: &dyn Fn(usize) -> f64| Vec::from_iter((0..size).map(of));
        let means = each(&|k| if k + 1 < size { sums[SUMS * k] / total } else { 0.0 });
        let variances = each(&|k| (sums[SUMS * k + SUMS - 1] / total - means[k].powi(2)).max(0.0));
        let spreads = each(&|k| {
            let of_moves = 0.1 * floors[1] * self.given[k].reach.powi(2) / gain;
            (variances[k] + floors[0] / (self.count * total) + of_moves).sqrt()
        });
        Scales { total, gain, means, variances, spreads }
    }

    fn signals(&self, scales: &Scales, sums: &[f64]) -> Array2<f64> {
        let Scales { total, gain, means, spreads, .. } = scales;
        let (last, policy) = (self.given.len() - 1, &self.lines[0]);
        let mean_score = policy[last] + dot(means, policy);
        let mut signals = Array2::zeros((last + 1, SHAPES[1].0));
        for (k, row) in signals.rows_mut().into_iter().enumerate() {
            let (Column { reach, direction, .. }, spread) = (self.given[k], spreads[k]);
            let centered = if k == last { mean_score } else { policy[k] };
            let gathered = (1..SUMS - 1).map(|h| {
                (sums[SUMS * k + h] - means[k] * sums[SUMS * last + h]) / (total * spread)
            });
            let others = [
                0.3 * centered * spread,
                3.0 * centered / (spread * (1.0 + self.count * total)),
                (direction + f64::from(k == last)) / self.count.sqrt(),
                0.3 * squashed(policy[k] * reach * reach / (gain * spread)),
            ];
            let remembered = self.memory.row(k).into_iter().map(|own| own * spread);
            row.into_iter()
                .zip(gathered.chain(others).chain(remembered))
                .for_each(|(to, own)| *to = own);
        }
        signals
    }

    /// Of the gates: each column's own, and those that the columns share by uniform attention.
    fn inputs(&self, scales: &Scales, channels: &Array2<f64>) -> (Array2<f64>, Array1<f64>) {
        let (size, count) = (self.given.len(), self.count);
        let mean = |all: &Array2<f64>| all.sum_axis(Axis(0)) / size as f64;
        let norms = (mean(&channels.pow2()) + 1e-6).sqrt();
        let units = channels / &norms;
        let products = &units.slice(s![.., ..PAIRS]) * &units.slice(s![.., PAIRS..]);
        let lengths = (self.state.pow2().sum_axis(Axis(1)) / WIDTH as f64 + 1.0).sqrt();
        let normed = &self.state / &lengths.insert_axis(Axis(1));
        let facts = Array2::from(Vec::from_iter(self.given.iter().enumerate().map(|(k, own)| {
            let spread = scales.spreads[k];
            [
                spread.ln() / 2.0,
                scales.variances[k] / (spread * spread),
                squashed(own.reach / spread),
                squashed(own.reach),
                f64::from(own.is_indicator),
                f64::from(own.is_choice),
                f64::from(k + 1 == size),
            ]
        })));
        let sizes = channels.mapv(|own| (count * own * own).ln_1p() / 4.0);
        let whole = [
            count.ln() / 4.0 - 1.5,
            4.0 / count.sqrt(),
            (size.min(200) as f64).ln() / 2.0 - 1.5,
            self.participation,
            scales.gain.ln() / 2.0,
            scales.total.ln() / 2.0,
            1.0,
        ];
        let norms = norms.ln() / 2.0 + 1.0;
        (
            concatenate![Axis(1), normed, products.mapv(squashed), sizes, facts],
            concatenate![
                Axis(0),
                mean(&normed),
                normed.row(size - 1),
                mean(&products),
                norms,
                whole
            ],
        )
    }
}

fn squashed(value: f64) -> f64 {
    value / (1.0 + value * value / 4.0).sqrt()
}
