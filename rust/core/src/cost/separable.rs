//! `max(0, v.u)`, for a vector of rates `v`. Of equally cheap moves, people take the shortest.

use super::lanes::pull_within;
use super::{
    Bounds, Combination, Cost, Direction, Goal, Point, Problem, Relaxation, Singles, Term,
};
use crate::linalg::dot;
use crate::{Result, ensure, simd};

#[derive(Debug)]
pub struct Separable {
    rates: Vec<f64>,
    singles: Vec<f32>,
}

impl Separable {
    pub fn new(features: usize, rates: Vec<f64>) -> Result<Self> {
        ensure!(rates.len() == features, "cost_weights needs a number per Feature");
        ensure!(rates.iter().all(|v| v.is_finite()), "cost_weights must be finite");
        Ok(Self { singles: rates.iter().map(|&v| v as f32).collect(), rates })
    }
}

impl Cost for Separable {
    fn of(&self, u: &[f64]) -> f64 {
        dot(&self.rates, u).max(0.0)
    }

    fn term(&self, feature: usize) -> Term {
        let rate = self.rates[feature];
        Term { square: 0.0, up: rate.max(0.0), down: (-rate).max(0.0) }
    }

    fn combination(&self) -> Combination {
        Combination::Coupled
    }

    fn has_free_directions(&self) -> bool {
        true
    }

    fn relaxation(&self, columns: &[Direction], slopes: &[f64]) -> Box<dyn Relaxation> {
        let turned = columns.iter().map(|&(feature, sign)| sign * self.rates[feature]);
        Box::new(ByPrice::new(turned.collect(), slopes))
    }

    fn proximal_step(&self, u: &mut [f64], weight: f64) -> Result<()> {
        let back = (dot(&self.rates, u) / dot(&self.rates, &self.rates)).max(0.0).min(weight);
        u.iter_mut().zip(&self.rates).for_each(|(u, rate)| *u -= back * rate);
        Ok(())
    }

    fn of_tile(&self, u: &[Singles]) -> Singles {
        simd::dot(0.0, &self.singles, u)
    }

    fn project(&self, u: &mut [Singles], bounds: &[Bounds], limit: Singles) {
        let rates = &self.singles;
        let pulled = |k: usize, u, pull: Singles| u - pull * rates[k];
        pull_within(u, (bounds, limit), |k| rates[k].abs(), pulled, |k, u| u * rates[k]);
    }

    fn radius(&self, _: Singles, bounds: &[Bounds]) -> Singles {
        let sides = bounds.iter().map(|&(low, high)| (high - low) * (high - low));
        sides.fold(Singles::zero(), |sum, side| sum + side).map(f32::sqrt) * 0.5
    }
}

/// What length adds to the cost, at most, so that a search over whole steps also prefers short moves.
/// It must stay inside the slack of a small budget too, so there it is a share of the budget.
const LENGTH_WEIGHT: f64 = 1e-10;

struct ByPrice {
    rates: Vec<f64>,
    /// The columns that gain at a price of zero or more, cheapest first, with that price.
    order: Vec<(usize, f64)>,
    columns: Vec<usize>,
    kinks: Vec<f64>,
    ends: [Vec<f64>; 2],
}

impl ByPrice {
    fn new(rates: Vec<f64>, slopes: &[f64]) -> Self {
        let priced = (0..slopes.len()).filter(|&k| slopes[k] > 0.0 && rates[k] >= 0.0);
        let mut order: Vec<_> = priced.map(|k| (k, rates[k].abs() / slopes[k])).collect();
        order.sort_by(|a, b| a.1.total_cmp(&b.1));
        Self { rates, order, columns: Vec::new(), kinks: Vec::new(), ends: Default::default() }
    }

    /// The linear program: start from the least `v.u`, then buy gain in order of price.
    /// Returns the last price paid.
    fn buy(&self, p: &Problem, fixed: usize, goal: Goal, u: &mut [f64]) -> Option<f64> {
        for k in fixed..u.len() {
            u[k] = match self.rates[k] {
                rate if rate > 0.0 => p.lower[k],
                rate if rate < 0.0 => p.upper[k],
                _ => 0.0,
            };
        }
        let (mut cost, mut gain) = (dot(u, &self.rates), dot(u, &p.slopes));
        match goal {
            Goal::Gain(wanted) if gain >= wanted => return Some(f64::NAN),
            Goal::Budget(budget) if cost > budget => return None,
            _ => {}
        }
        for &(k, price) in self.order.iter().filter(|(k, _)| *k >= fixed) {
            let wanted = match goal {
                Goal::Gain(wanted) => (wanted - gain) / p.slopes[k],
                Goal::Budget(_) if price == 0.0 => f64::INFINITY,
                Goal::Budget(budget) => (budget - cost) / self.rates[k],
            };
            let room = p.upper[k] - u[k];
            if wanted <= room {
                u[k] = (u[k] + wanted.max(0.0)).min(p.upper[k]);
                return Some(price);
            }
            u[k] = p.upper[k];
            cost += room * self.rates[k];
            gain += room * p.slopes[k];
        }
        matches!(goal, Goal::Budget(_)).then_some(f64::NAN)
    }

    /// Sets `columns` to `clip(t a - pull v)` with the least `t >= least` that gains `wanted`.
    fn raise(&mut self, p: &Problem, (pull, least): (f64, f64), wanted: f64, u: &mut [f64]) {
        let Self { columns, rates, kinks, .. } = self;
        let mut place = |t: f64| {
            for &k in columns.iter() {
                u[k] = (t * p.slopes[k] - pull * rates[k]).clamp(p.lower[k], p.upper[k]);
            }
            dot(u, &p.slopes)
        };
        kinks.clear();
        for &k in columns.iter().filter(|&&k| p.slopes[k] > 0.0) {
            kinks.extend([p.lower[k], p.upper[k]].map(|end| (end + pull * rates[k]) / p.slopes[k]));
        }
        if least.is_finite() {
            kinks.retain(|&t| t > least);
            kinks.push(least);
        }
        kinks.sort_by(f64::total_cmp);
        let first_enough = kinks.partition_point(|&t| place(t) < wanted);
        let t = match (first_enough.checked_sub(1).map(|i| kinks[i]), kinks.get(first_enough)) {
            (Some(low), Some(&high)) => {
                let (short, enough) = (place(low), place(high));
                low + (high - low) * (wanted - short) / (enough - short)
            }
            (Some(t), None) | (None, Some(&t)) => t,
            (None, None) => 0.0,
        };
        place(t);
    }

    /// The shortest move that gains `wanted` at no cost. `u` holds one with `v.u < 0`.
    fn shortest_free(&mut self, p: &Problem, wanted: f64, u: &mut [f64]) {
        // `v.u` falls as the pull grows. Bracket its zero between a dear end and a free one.
        let mut ends = std::mem::take(&mut self.ends);
        ends[1].clear();
        ends[1].extend_from_slice(u);
        let (mut pulls, mut costs) = ([0.0, f64::INFINITY], [0.0, dot(u, &self.rates)]);
        let squares = dot(&self.rates, &self.rates);
        let mut pull = 0.0;
        for round in 0..80 {
            self.raise(p, (pull, 0.0), wanted, u);
            let cost = dot(u, &self.rates);
            let noise: f64 = u.iter().zip(&self.rates).map(|(u, v)| 1e-13 * (u * v).abs()).sum();
            if cost.abs() <= noise || (cost < 0.0 && round == 0) {
                self.ends = ends;
                return;
            }
            let side = usize::from(cost < 0.0);
            (pulls[side], costs[side]) = (pull, cost);
            ends[side].clear();
            ends[side].extend_from_slice(u);
            // Secants are exact once both ends share a piece; halving makes sure that they come to.
            let share = if round % 2 == 0 { costs[0] / (costs[0] - costs[1]) } else { 0.5 };
            pull = match pulls[1].is_finite() {
                true => pulls[0] + share * (pulls[1] - pulls[0]),
                false => (4.0 * pull).max(cost / squares),
            };
        }
        let share = costs[0] / (costs[0] - costs[1]);
        for &k in &self.columns {
            u[k] = (ends[0][k] + share * (ends[1][k] - ends[0][k])).clamp(p.lower[k], p.upper[k]);
        }
        self.ends = ends;
    }
}

impl Relaxation for ByPrice {
    fn solve(&mut self, p: &Problem, fixed: usize, goal: Goal, u: &mut [f64]) -> Option<Point> {
        let last_price = self.buy(p, fixed, goal, u)?;
        let least_cost = dot(u, &self.rates);
        let mut cost = least_cost.max(0.0);
        if let Goal::Gain(wanted) = goal {
            self.columns.clear();
            if least_cost < 0.0 {
                self.columns.extend(fixed..u.len());
                self.shortest_free(p, wanted, u);
            } else {
                // Only the columns at the last price can trade places without costing more.
                let tied = |price: f64| (price - last_price).abs() <= 1e-12 * last_price;
                let rivals = self.order.iter().filter(|&&(k, price)| k >= fixed && tied(price));
                self.columns.extend(rivals.map(|&(k, _)| k));
                if self.columns.len() > 1 {
                    self.raise(p, (0.0, f64::NEG_INFINITY), wanted, u);
                }
            }
            let length = dot(u, u);
            cost += LENGTH_WEIGHT * p.budget.min(1.0) * length / (1.0 + length);
        }
        Some(Point { cost, gain: dot(u, &p.slopes), price: 1.0 })
    }
}
