//! Shares a budget among the axes, by the gains that each last showed on its own: a knapsack.

use super::leaves::Leaves;

/// Past this many purchases, what is left of a budget buys little.
const TOP_UPS: usize = 4;

#[derive(Default)]
pub struct Knapsack {
    /// For each axis, the gain at each of its options.
    pub gains: Vec<Vec<f64>>,
    /// The gain that a unit of cost bought at the margin, when the knapsack last cleared.
    pub price: f64,
    /// Steps along the upper hulls of the axes' (cost, gain), as (return, axis, option).
    steps: Vec<(f64, usize, usize)>,
    wanted: Vec<usize>,
    hull: Vec<usize>,
}

impl Knapsack {
    pub fn open(&mut self, leaves: &Leaves) {
        self.gains.resize_with(leaves.axes.len(), Vec::new);
        self.gains.iter_mut().for_each(Vec::clear);
        self.price = 0.0;
    }

    /// Buys the best returns first, on all axes but the `held`, and moves the point there.
    pub fn clear(&mut self, leaves: &mut Leaves, held: &[bool], budget: f64) -> f64 {
        let mut left = budget;
        self.steps.clear();
        self.wanted.clone_from(&leaves.point);
        for (index, axis) in leaves.axes.iter().enumerate() {
            if held[index] || self.gains[index].is_empty() {
                left -= axis.costs[leaves.point[index]];
            } else {
                self.wanted[index] = axis.home;
                self.add_hull(index, &axis.costs, axis.home);
                leaves.work += 2 * axis.costs.len();
            }
        }
        self.steps.sort_by(|a, b| b.0.total_cmp(&a.0));
        leaves.work += 16 * self.steps.len();
        let mut margin = None;
        for &(rate, index, option) in &self.steps {
            let costs = &leaves.axes[index].costs;
            let extra = costs[option] - costs[self.wanted[index]];
            if extra <= left {
                (left, self.wanted[index]) = (left - extra, option);
            } else {
                margin = margin.or(Some(rate));
            }
        }
        self.wanted.iter().enumerate().for_each(|(index, &option)| leaves.shift(index, option));
        self.price = margin.unwrap_or(0.0).min(1e100);
        self.price
    }

    fn add_hull(&mut self, index: usize, costs: &[f64], home: usize) {
        let (gains, hull) = (&self.gains[index], &mut self.hull);
        let rate = |from: usize, to: usize| (gains[to] - gains[from]) / (costs[to] - costs[from]);
        hull.clear();
        hull.push(home);
        // Costs rise on both sides of home, so the two sides merge in order of cost.
        let (mut below, mut above, mut most) = (home, home + 1, gains[home]);
        while below > 0 || above < costs.len() {
            let rising = below == 0 || (above < costs.len() && costs[above] <= costs[below - 1]);
            let option = if rising { above } else { below - 1 };
            (below, above) = if rising { (below, above + 1) } else { (below - 1, above) };
            if gains[option] > most + 1e-12 {
                most = gains[option];
                while matches!(hull[..], [.., a, b] if rate(a, option) >= rate(a, b)) {
                    hull.pop();
                }
                hull.push(option);
            }
        }
        self.steps.extend(hull.windows(2).map(|pair| (rate(pair[0], pair[1]), index, pair[1])));
    }

    /// Spends the rest on the greatest gains that it covers, which may lie under the hulls.
    pub fn top_up(&mut self, leaves: &mut Leaves, budget: f64) {
        for _ in 0..TOP_UPS {
            let (left, mut best) = (budget - leaves.cost(), (1e-12, None));
            for (index, (axis, gains)) in leaves.axes.iter().zip(&self.gains).enumerate() {
                let here = leaves.point[index];
                for (option, (gain, cost)) in gains.iter().zip(&axis.costs).enumerate() {
                    if (gain - gains[here] > best.0) & (cost - axis.costs[here] <= left) {
                        best = (gain - gains[here], Some((index, option)));
                    }
                }
                leaves.work += gains.len();
            }
            let Some((index, option)) = best.1 else { return };
            leaves.shift(index, option);
        }
    }
}
