//! `sum(abs(u))`.

use super::lanes::pull_within;
use super::{
    Bounds, Combination, Cost, Direction, Goal, Point, Problem, Relaxation, Singles, Term, clip,
};
use crate::Result;
use crate::linalg::dot;
use crate::simd::vectorized;

#[derive(Debug)]
pub struct L1;

impl Cost for L1 {
    fn of(&self, u: &[f64]) -> f64 {
        u.iter().map(|value| value.abs()).sum()
    }

    fn term(&self, _: usize) -> Term {
        Term::LENGTH
    }

    fn combination(&self) -> Combination {
        Combination::Sum
    }

    fn relaxation(&self, _: &[Direction], slopes: &[f64]) -> Box<dyn Relaxation> {
        Box::new(Lengths::new(slopes))
    }

    fn proximal_step(&self, u: &mut [f64], weight: f64) -> Result<()> {
        u.iter_mut().for_each(|u| *u -= u.clamp(-weight, weight));
        Ok(())
    }

    fn of_tile(&self, u: &[Singles]) -> Singles {
        vectorized(
            #[inline(always)]
            || {
                let mut cost = Singles::zero();
                for &u in u {
                    cost += u.map(f32::abs);
                }
                cost
            },
        )
    }

    fn project(&self, u: &mut [Singles], bounds: &[Bounds], limit: Singles) {
        let shortened = |_, u, pull: Singles| u - clip(u, (-pull, pull));
        pull_within(u, (bounds, limit), |_| 1.0, shortened, |_, u| u.map(f32::abs));
    }
}

/// Nobody moves against a slope, so `u >= 0`.
struct Lengths {
    steepest_first: Vec<usize>,
}

impl Lengths {
    fn new(slopes: &[f64]) -> Self {
        let mut steepest_first: Vec<usize> = (0..slopes.len()).collect();
        steepest_first.sort_by(|&a, &b| slopes[b].total_cmp(&slopes[a]));
        Self { steepest_first }
    }
}

impl Relaxation for Lengths {
    fn solve(&mut self, p: &Problem, fixed: usize, goal: Goal, u: &mut [f64]) -> Option<Point> {
        let done = &u[..fixed];
        let mut point = Point { cost: done.iter().sum(), gain: dot(done, &p.slopes), price: 0.0 };
        u[fixed..].fill(0.0);
        match goal {
            Goal::Gain(wanted) if point.gain >= wanted => return Some(point),
            Goal::Budget(budget) if point.cost > budget => return None,
            _ => {}
        }
        for &k in self.steepest_first.iter().filter(|&&k| k >= fixed) {
            let wanted = match goal {
                Goal::Gain(wanted) => (wanted - point.gain) / p.slopes[k],
                Goal::Budget(budget) => budget - point.cost,
            };
            u[k] = wanted.clamp(0.0, p.upper[k]);
            point.cost += u[k];
            point.gain += u[k] * p.slopes[k];
            point.price = p.slopes[k].recip();
            if wanted <= p.upper[k] {
                return Some(point);
            }
        }
        matches!(goal, Goal::Budget(_)).then_some(point)
    }

    fn extra(&self, slope: f64, price: f64, relaxed: f64, value: f64) -> f64 {
        ((value - relaxed) * (1.0 - price * slope)).max(0.0)
    }

    fn cost_alone(&self, fixed: &[f64]) -> Option<f64> {
        Some(fixed.iter().sum())
    }
}
