//! What each column would do if gain could be bought at a price.
//!
//! Where costs add up by column, a price makes the columns independent, whole steps included. For
//! any price, `cost + price * (wanted - gain)` of that move is a lower bound on the cost of
//! `wanted`: the Lagrangian bound, which is far tighter than the one that ignores whole steps.

use super::TINY_STEP;
use crate::cost::{Combination, Goal, Problem, Term, floor};
use crate::game::Game;
use crate::simd::{Real, vectorized};

/// Columns summed side by side.
const WIDTH: usize = 8;
/// Up to this many columns with tiny steps are priced as if they were continuous.
const FEW_TINY: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub gain: f64,
    pub cost: f64,
    /// The number of whole steps or switches.
    pub count: f64,
}

impl Totals {
    pub fn overshoots(&self, goal: Goal) -> bool {
        match goal {
            Goal::Gain(wanted) => self.gain >= wanted,
            Goal::Budget(budget) => self.cost > budget,
        }
    }
}

/// A problem's columns, padded with zeros to a multiple of `WIDTH`.
#[derive(Clone)]
pub struct Pricing {
    pub term: Term,
    /// How many columns, from the first, take whole steps here.
    pub whole: usize,
    pub slopes: Vec<f64>,
    /// 0 for a continuous column.
    pub steps: Vec<f64>,
    pub per_step: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
}

impl Pricing {
    /// `None` unless the cost's key is a sum of squares or of lengths.
    pub fn new(game: &Game, problem: &Problem) -> Option<Self> {
        let (cost, size) = (&game.cost, problem.slopes.len().next_multiple_of(WIDTH));
        let is_every = |term: &Term| (0..game.features.len()).all(|k| cost.term(k) == *term);
        let term = [Term::SQUARE, Term::LENGTH].into_iter().find(is_every)?;
        let padded = |all: &[f64]| [all, &vec![0.0; size - all.len()]].concat();
        let coarse = problem.steps.iter().take_while(|&&step| step >= TINY_STEP).count();
        let whole =
            if problem.steps.len() > coarse + FEW_TINY { problem.steps.len() } else { coarse };
        let steps = &problem.steps[..whole];
        let per_step: Vec<f64> = steps.iter().map(|step| step.recip()).collect();
        (cost.combination() == Combination::Sum).then(|| Self {
            term,
            whole,
            slopes: padded(&problem.slopes),
            steps: padded(steps),
            per_step: padded(&per_step),
            lower: padded(&[]),
            upper: padded(&[]),
        })
    }

    /// Takes a row's bounds, narrowed to what a cost of `limit` can reach.
    pub fn open(&mut self, problem: &Problem, limit: f64) {
        let most = if self.term == Term::SQUARE { limit.sqrt() } else { limit };
        for (k, &room) in problem.upper.iter().enumerate() {
            let whole = |step: &f64| floor(most * self.per_step[k] * (1.0 + 1e-12)) * step;
            self.upper[k] = room.at_most(problem.steps[..self.whole].get(k).map_or(most, whole));
        }
    }

    #[inline(always)]
    pub fn cost(&self, u: f64) -> f64 {
        u * (self.term.square * u + self.term.up)
    }

    /// A column's best move at `price`, and its number of steps.
    #[inline(always)]
    fn best(&self, price: f64, [slope, step, per_step, lower, upper]: [f64; 5]) -> (f64, f64) {
        // A length is all or nothing.
        let rate = if self.term.square > 0.0 { 0.5 } else { 1e300 };
        let ideal = ((slope * price - self.term.up) * rate).at_least(lower).at_most(upper);
        let count = (ideal * per_step + 0.5).floor();
        (if step > 0.0 { count * step } else { ideal }, count)
    }

    pub fn at(&self, price: f64) -> Totals {
        let all = [&self.slopes, &self.steps, &self.per_step, &self.lower, &self.upper];
        let [slopes, steps, per_step, lower, upper] = all.map(|all| all.as_chunks::<WIDTH>().0);
        vectorized(
            #[inline(always)]
            || {
                let [mut gain, mut cost, mut count] = [[0.0; WIDTH]; 3];
                for k in 0..slopes.len() {
                    let (a, b, c, d, e) = (slopes[k], steps[k], per_step[k], lower[k], upper[k]);
                    for i in 0..WIDTH {
                        let (u, taken) = self.best(price, [a[i], b[i], c[i], d[i], e[i]]);
                        gain[i] += a[i] * u;
                        cost[i] += self.cost(u);
                        count[i] += taken;
                    }
                }
                // Or the compiler pairs lanes of different sums, and the loop fills with shuffles.
                let [gain, cost, count] =
                    std::hint::black_box([gain, cost, count]).map(|sums| sums.iter().sum());
                Totals { gain, cost, count }
            },
        )
    }

    /// Writes the move that [`Pricing::at`] sums.
    pub fn write(&self, price: f64, u: &mut [f64]) {
        let all = [&self.slopes, &self.steps, &self.per_step, &self.lower, &self.upper];
        let [a, b, c, d, e] = all.map(|all| &all[..u.len()]);
        vectorized(
            #[inline(always)]
            || {
                for k in 0..u.len() {
                    u[k] = self.best(price, [a[k], b[k], c[k], d[k], e[k]]).0;
                }
            },
        );
    }
}

/// Two close prices, of which the first falls short of `goal` and the second overshoots it, if there
/// are such. The search for them starts at `guess`, and its first stride is the factor `stride`.
pub fn bracket(
    goal: Goal,
    (guess, mut stride): (f64, f64),
    at: impl Fn(f64) -> Totals,
) -> [(f64, Totals); 2] {
    let mut ends = [(guess, at(guess)); 2];
    let falls = ends[0].1.overshoots(goal);
    let (outer, inner) = if falls { (0, 1) } else { (1, 0) };
    while ends[outer].1.overshoots(goal) == falls {
        if stride > 1e6 {
            return [ends[outer]; 2];
        }
        let price = if falls { ends[outer].0 / stride } else { ends[outer].0 * stride };
        (ends[inner], ends[outer], stride) = (ends[outer], (price, at(price)), stride * stride);
    }
    loop {
        let [(low, short), (high, over)] = ends;
        let is_one_jump = over.count - short.count <= 1.0;
        if high <= low * if is_one_jump { 1.01 } else { 1.0 + 1e-6 } {
            return ends;
        }
        let price = low * (high / low).sqrt();
        let totals = at(price);
        ends[usize::from(totals.overshoots(goal))] = (price, totals);
    }
}
