//! The root of `sum(u^2)`. Its key is its square, so it is searched as the quadratic cost is.

use super::quadratic::Quadratic;
use super::{Bounds, Combination, Cost, Direction, Relaxation, Singles, Term};
use crate::Result;
use crate::simd::Real;

#[derive(Debug)]
pub struct L2;

impl Cost for L2 {
    fn of(&self, u: &[f64]) -> f64 {
        Quadratic.of(u).sqrt()
    }

    fn key(&self, cost: f64) -> f64 {
        cost * cost
    }

    fn of_key(&self, key: f64) -> f64 {
        key.sqrt()
    }

    fn term(&self, _: usize) -> Term {
        Term::SQUARE
    }

    fn combination(&self) -> Combination {
        Combination::Sum
    }

    fn relaxation(&self, columns: &[Direction], slopes: &[f64]) -> Box<dyn Relaxation> {
        Quadratic.relaxation(columns, slopes)
    }

    fn proximal_step(&self, u: &mut [f64], weight: f64) -> Result<()> {
        let kept = (1.0 - weight / self.of(u)).max(0.0);
        u.iter_mut().for_each(|u| *u *= kept);
        Ok(())
    }

    fn of_tile(&self, u: &[Singles]) -> Singles {
        Quadratic.of_tile(u).map(f32::sqrt)
    }

    fn project(&self, u: &mut [Singles], bounds: &[Bounds], limit: Singles) {
        Quadratic.project(u, bounds, limit * limit);
    }

    fn left_after(&self, spent: Singles, limit: Singles) -> Singles {
        (limit * limit - spent * spent).map(|left| left.at_least(0.0).sqrt())
    }
}
