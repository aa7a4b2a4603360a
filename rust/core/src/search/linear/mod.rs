//! The inner problem for a linear score: the cheapest accepted move, and the best affordable one.
//!
//! [`WaterFilling`] solves a tile at once when every column is continuous and costs add up by column.
//! [`RowSolver`] solves any game, a row at a time. [`BestAffordable`] picks between them.

mod best_affordable;
mod knapsack;
mod pricing;
mod row;
mod switches;
mod water_filling;
mod whole_steps;

pub use best_affordable::{BestAffordable, best_scores};
pub use row::{Move, RowSolver};
pub use water_filling::WaterFilling;

use crate::game::Game;
use crate::policy::Linear;
use crate::simd::Real;
use crate::{Result, ensure};

/// Steps below this share of a reach are left to the last, where they make up for the others' rounding.
const TINY_STEP: f64 = 1e-3;

/// Refuses a policy whose gain per reach cannot be represented.
pub fn check_slopes(game: &Game, policy: &Linear) -> Result<()> {
    let mut slopes = game.features.iter().map(|f| policy.weights[f.column] * f.reach);
    ensure!(slopes.all(|a| a.abs() < 1e150), "a weight times its reach is too large; rescale it");
    Ok(())
}

/// By how much of a step the rounding of `T` may make a room seem too short.
const fn step_slack<T: Real>() -> f64 {
    if T::SINGLE { 1e-3 } else { 1e-9 }
}

/// The whole steps that fit in a room of `steps`.
#[inline(always)]
fn whole_steps<T: Real>(steps: T) -> T {
    (steps + T::of(step_slack::<T>())).floor()
}
