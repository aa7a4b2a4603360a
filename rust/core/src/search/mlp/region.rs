//! The numeric moves that each lane is allowed and can afford, in units of reach.

use super::L;
use crate::cost::{Bounds, clip};
use crate::game::Game;
use crate::simd::{Lanes, Real, vectorized};
use crate::table::Tile;

pub struct Region<'a> {
    game: &'a Game,
    /// Each feature's whole step; 0 for a continuous one.
    pub steps: Vec<f32>,
    bounds: Vec<Bounds>,
    /// The bounds, or zero for columns that are frozen.
    open: Vec<Bounds>,
}

impl<'a> Region<'a> {
    pub fn new(game: &'a Game) -> Self {
        let bounds = vec![(L::zero(), L::zero()); game.features.len()];
        let steps = game.features.iter().map(|f| (f.step / f.reach) as f32).collect();
        Self { game, steps, open: bounds.clone(), bounds }
    }

    pub fn open(&mut self, tile: &Tile<f64>) {
        vectorized(
            #[inline(always)]
            || {
                for (bounds, feature) in self.bounds.iter_mut().zip(&self.game.features) {
                    let values = tile.numbers[feature.column];
                    let present = feature
                        .gap_column
                        .map_or(Lanes::splat(1.0), |gap| -tile.numbers[gap] + 1.0);
                    let present = match feature.codes.is_empty() {
                        true => present,
                        false => present * values.map(|value| f64::from(!feature.is_code(value))),
                    };
                    let reaches = |allowed: bool, room: Lanes<f64>| {
                        let mut room =
                            room.map(|room| room.at_least(0.0).at_most(1e9 * feature.reach));
                        if feature.step > 0.0 {
                            room = (room / feature.step + 1e-6).map(f64::floor) * feature.step;
                        }
                        (room * present * (f64::from(allowed) / feature.reach)).map(f32::of)
                    };
                    let down = reaches(feature.can_fall, values - feature.lower);
                    *bounds = (-down, reaches(feature.can_rise, -values + feature.upper));
                }
            },
        );
        self.open.clone_from(&self.bounds);
    }

    pub fn freeze(&mut self, frozen: impl Fn(usize) -> bool) {
        for (k, open) in self.open.iter_mut().enumerate() {
            *open = if frozen(k) { (L::zero(), L::zero()) } else { self.bounds[k] };
        }
    }

    /// Column `k` in whole steps, if it has them: toward zero after adding `rounding` of a step.
    pub fn rounded(&self, k: usize, u: L, rounding: f32) -> L {
        let step = self.steps[k];
        if step == 0.0 {
            return u;
        }
        let whole = |u: f32| ((u.abs() / step + rounding.max(1e-4)).floor() * step).copysign(u);
        vectorized(
            #[inline(always)]
            || clip(u.map(whole), self.bounds[k]),
        )
    }

    pub fn cost(&self, u: &[L]) -> L {
        self.game.cost.of_tile(u).map(|cost| cost.at_least(0.0))
    }

    /// What other columns may cost beside `fixed`; exact unless the cost couples them.
    pub fn left_after(&self, fixed: &[L], limit: L) -> L {
        self.game.cost.left_after(self.cost(fixed), limit).map(|left| left.at_least(0.0))
    }

    /// About how long a move within `limit` can be.
    pub fn radius(&self, limit: L) -> L {
        self.game.cost.radius(limit, &self.bounds)
    }

    /// `out = u + stride * direction`, where the direction is the slope less what bounds block.
    #[inline(never)]
    pub fn step(&self, u: &[L], slope: &[L], stride: L, out: &mut [L]) {
        vectorized(
            #[inline(always)]
            || {
                let (zero, mut squares) = (L::zero(), L::zero());
                for k in 0..u.len() {
                    let room = slope[k].above(zero, self.open[k].1 - u[k], u[k] - self.open[k].0);
                    out[k] = room.above(zero, slope[k], zero);
                }
                self.game.cost.precondition(out);
                out.iter().for_each(|&direction| squares += direction * direction);
                let scale = stride / squares.map(|squares| squares.sqrt().at_least(1e-18));
                out.iter_mut().zip(u).for_each(|(out, &u)| *out = u + *out * scale);
            },
        );
    }

    /// Moves `u` to a nearby point inside the bounds that costs at most `limit`.
    #[inline(never)]
    pub fn project(&self, u: &mut [L], limit: L) {
        vectorized(
            #[inline(always)]
            || {
                self.game.cost.project(u, &self.open, limit);
                // The bounds contain zero, so shortening a move keeps it inside them.
                let ratio = (limit * (1.0 - 2e-6) / self.cost(u)).map(|ratio| ratio.at_most(1.0));
                let squared = self.game.cost.degree() == 2;
                let share = if squared { ratio.map(f32::sqrt) } else { ratio };
                u.iter_mut().for_each(|u| *u = *u * share);
            },
        );
    }
}
