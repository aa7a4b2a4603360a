//! What the costs share for a tile of moves, which is held in single precision.

use crate::simd::{Lanes, Real, vectorized};

pub type Singles = Lanes<f32>;
/// The least and the greatest change that a feature is allowed.
pub type Bounds = (Singles, Singles);

#[inline(always)]
pub fn clip(u: Singles, (low, high): Bounds) -> Singles {
    Lanes::from_fn(|i| u[i].at_least(low[i]).at_most(high[i]))
}

/// Sets `u` to `clip(pulled(feature, u, pull))`, with the least pull at which the sum of `term` is
/// about `limit`. `rate` is the change of a feature for a unit of pull.
#[inline(always)]
pub fn pull_within(
    u: &mut [Singles],
    (bounds, limit): (&[Bounds], Singles),
    rate: impl Fn(usize) -> f32,
    pulled: impl Fn(usize, Singles, Singles) -> Singles,
    term: impl Fn(usize, Singles) -> Singles,
) {
    vectorized(
        #[inline(always)]
        || {
            let cost_at = |u: &[Singles], pull: Singles| {
                let mut total = Singles::zero();
                (0..u.len()).for_each(|k| total += term(k, clip(pulled(k, u[k], pull), bounds[k])));
                total
            };
            let (mut low, mut high) = (Singles::zero(), Singles::zero());
            for (k, &u) in u.iter().enumerate() {
                let enough = u.map(f32::abs) * if rate(k) > 0.0 { rate(k).recip() } else { 0.0 };
                high = enough.above(high, enough, high);
            }
            high = cost_at(u, low).above(limit, high, low);
            for _ in 0..14 {
                let middle = (low + high) * 0.5;
                let cost = cost_at(u, middle);
                (low, high) = (cost.above(limit, middle, low), cost.above(limit, high, middle));
            }
            (0..u.len()).for_each(|k| u[k] = clip(pulled(k, u[k], low), bounds[k]));
        },
    );
}
