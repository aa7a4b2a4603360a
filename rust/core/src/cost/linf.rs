//! The largest of the `abs(u)`: once one column has moved so far, all others may too.

use super::{
    Bounds, Combination, Cost, Direction, Goal, Point, Problem, Relaxation, Singles, Term, clip,
    floor,
};
use crate::Result;
use crate::linalg::dot;
use crate::simd::{Lanes, Real, vectorized};

#[derive(Debug)]
pub struct Linf;

impl Cost for Linf {
    fn of(&self, u: &[f64]) -> f64 {
        u.iter().fold(0.0, |largest, value| value.abs().max(largest))
    }

    fn term(&self, _: usize) -> Term {
        Term::LENGTH
    }

    fn combination(&self) -> Combination {
        Combination::Largest
    }

    fn relaxation(&self, _: &[Direction], _: &[f64]) -> Box<dyn Relaxation> {
        Box::new(CommonLevel)
    }

    /// Clips `u` at the level above which its entries add up to `weight`.
    fn proximal_step(&self, u: &mut [f64], weight: f64) -> Result<()> {
        let mut sizes: Vec<f64> = u.iter().map(|value| value.abs()).collect();
        sizes.sort_by(|a, b| b.total_cmp(a));
        let (mut sum, mut level) = (0.0, 0.0_f64);
        for (count, size) in (1..).zip(sizes) {
            sum += size;
            level = level.max((sum - weight) / f64::from(count));
        }
        u.iter_mut().for_each(|u| *u = u.clamp(-level, level));
        Ok(())
    }

    fn of_tile(&self, u: &[Singles]) -> Singles {
        vectorized(
            #[inline(always)]
            || {
                let mut cost = Singles::zero();
                for &u in u {
                    cost = Lanes::from_fn(|i| u[i].abs().at_least(cost[i]));
                }
                cost
            },
        )
    }

    fn project(&self, u: &mut [Singles], bounds: &[Bounds], limit: Singles) {
        for (u, &bounds) in u.iter_mut().zip(bounds) {
            *u = clip(clip(*u, (-limit, limit)), bounds);
        }
    }

    fn radius(&self, limit: Singles, bounds: &[Bounds]) -> Singles {
        limit * (bounds.len() as f32).sqrt()
    }

    fn left_after(&self, spent: Singles, limit: Singles) -> Singles {
        spent.above(limit, Singles::zero(), limit)
    }

    fn precondition(&self, slope: &mut [Singles]) {
        for slope in slope {
            *slope = slope.map(|a| if a == 0.0 { 0.0 } else { a.signum() });
        }
    }
}

/// Every column moves up to one level. The gain rises with that level also when steps are whole, so
/// they are solved for here, and leave nothing to branch on.
struct CommonLevel;

impl CommonLevel {
    /// Moves the columns from `first` on as far as `level` lets them, and returns the whole gain.
    fn fill(p: &Problem, first: usize, level: f64, u: &mut [f64]) -> f64 {
        for k in first..u.len() {
            let whole = p.steps.get(k).map(|step| floor(level / step * (1.0 + 1e-15)) * step);
            u[k] = whole.unwrap_or(level).at_most(p.upper[k]);
        }
        dot(u, &p.slopes)
    }

    /// The least level from `level` up at which the columns from `first` on gain `wanted`, if none
    /// had whole steps: Newton's method, which ends as the gain is piecewise linear.
    fn continuous_level(p: &Problem, first: usize, wanted: f64, mut level: f64) -> Option<f64> {
        loop {
            let (mut held, mut free) = (0.0, 0.0);
            for (&slope, &room) in p.slopes.iter().zip(&p.upper).skip(first) {
                if room > level { free += slope } else { held += slope * room }
            }
            match (wanted - held) / free {
                _ if held >= wanted => return Some(level),
                _ if free == 0.0 => return None,
                next if next > level => level = next,
                _ => return Some(level),
            }
        }
    }

    /// Leaves in `u` a move that gains `wanted` at the least level from `spent` up.
    fn reach(p: &Problem, fixed: usize, spent: f64, wanted: f64, u: &mut [f64]) -> Option<()> {
        let whole = p.steps.len().max(fixed);
        let mut low =
            Self::continuous_level(p, fixed, wanted - dot(&u[..fixed], &p.slopes), spent)?;
        let mut high = low;
        if whole > fixed && Self::fill(p, fixed, low, u) < wanted {
            // Rounding down loses less than one step.
            high += p.steps[fixed..].iter().fold(0.0, |largest, step| step.max(largest));
            while high - low > 1e-14 * high {
                let middle = low.midpoint(high);
                *(if Self::fill(p, fixed, middle, u) >= wanted { &mut high } else { &mut low }) =
                    middle;
            }
        }
        // Of the equally cheap moves, a short one: the continuous columns gain only what is left,
        // and steps that are not needed are taken back, the later column's first.
        let mut spare = Self::fill(p, fixed, high, u) - wanted;
        if whole < u.len() {
            let left = wanted - dot(&u[..whole], &p.slopes);
            let level = Self::continuous_level(p, whole, left, 0.0).unwrap_or(high).min(high);
            spare = Self::fill(p, whole, level, u) - wanted;
        }
        for k in (fixed..whole).rev() {
            let (step, gain) = (p.steps[k], p.steps[k] * p.slopes[k]);
            let count = floor(u[k] / step + 0.5);
            let needless = floor(spare.max(0.0) / gain).min(count);
            (u[k], spare) = ((count - needless) * step, spare - needless * gain);
        }
        Some(())
    }
}

impl Relaxation for CommonLevel {
    fn solve(&mut self, p: &Problem, fixed: usize, goal: Goal, u: &mut [f64]) -> Option<Point> {
        let spent = Linf.of(&u[..fixed]);
        match goal {
            Goal::Gain(wanted) => Self::reach(p, fixed, spent, wanted, u)?,
            Goal::Budget(budget) if spent > budget => return None,
            Goal::Budget(budget) => _ = Self::fill(p, fixed, budget, u),
        }
        Some(Point { cost: Linf.of(u), gain: dot(u, &p.slopes), price: 1.0 })
    }
}
