//! What a move costs. A move `u` has one entry for each feature of the game, in units of reach.
//!
//! A cost is one file that implements [`Cost`], and one line in [`COSTS`]. The searches and the
//! behaviors know nothing else of it.

mod l1;
mod l2;
mod lanes;
mod linf;
mod mahalanobis;
mod quadratic;
mod relaxation;
mod separable;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

pub use lanes::{Bounds, Singles, clip};
pub use relaxation::{Direction, Goal, Point, Problem, Relaxation, floor};

use crate::{Error, Result};

/// From the number of features and the game's `cost_weights`.
type Constructor = fn(usize, Vec<f64>) -> Result<Arc<dyn Cost>>;

pub const COSTS: [(&str, Constructor); 6] = [
    ("quadratic", |_, _| Ok(Arc::new(quadratic::Quadratic))),
    ("l2", |_, _| Ok(Arc::new(l2::L2))),
    ("l1", |_, _| Ok(Arc::new(l1::L1))),
    ("linf", |_, _| Ok(Arc::new(linf::Linf))),
    ("mahalanobis", |count, weights| Ok(Arc::new(mahalanobis::Mahalanobis::new(count, weights)?))),
    ("separable", |count, weights| Ok(Arc::new(separable::Separable::new(count, weights)?))),
];

pub fn named(name: &str, features: usize, weights: Vec<f64>) -> Result<Arc<dyn Cost>> {
    let found = COSTS.iter().find(|(known, _)| *known == name);
    found.ok_or_else(|| Error::Invalid(format!("unknown cost {name:?}")))?.1(features, weights)
}

/// The searches compare moves by their *key*, which rises with the cost and is the cost itself
/// unless [`Cost::key`] says otherwise.
pub trait Cost: std::fmt::Debug + Send + Sync {
    fn of(&self, u: &[f64]) -> f64;

    /// Twice the move costs `2^degree` times as much.
    fn degree(&self) -> u32 {
        1
    }

    fn key(&self, cost: f64) -> f64 {
        cost
    }

    /// The inverse of [`Cost::key`].
    fn of_key(&self, key: f64) -> f64 {
        key
    }

    /// The key of moving one feature alone.
    fn term(&self, feature: usize) -> Term;

    fn combination(&self) -> Combination;

    /// Whether some directions are free, so that only bounds keep a move finite.
    fn has_free_directions(&self) -> bool {
        false
    }

    /// Against a linear score: solves for these columns, whose `slopes` are not negative.
    fn relaxation(&self, columns: &[Direction], slopes: &[f64]) -> Box<dyn Relaxation>;

    /// Replaces `u` by `argmin |v - u|^2 / 2 + weight * cost(v)`: an implicit gradient step.
    fn proximal_step(&self, u: &mut [f64], weight: f64) -> Result<()>;

    /// [`Cost::of`] for a tile of moves. This and the rest serve the search against an MLP.
    fn of_tile(&self, u: &[Singles]) -> Singles;

    /// Moves `u` inside the bounds, to a nearby point that costs about `limit` at most.
    fn project(&self, u: &mut [Singles], bounds: &[Bounds], limit: Singles);

    /// About how long a move within `limit` can be.
    fn radius(&self, limit: Singles, _bounds: &[Bounds]) -> Singles {
        limit
    }

    /// What some columns may cost when the others have `spent` so much.
    fn left_after(&self, spent: Singles, limit: Singles) -> Singles {
        limit - spent
    }

    /// Turns a slope into the direction that gains the most for its cost, if that is another.
    fn precondition(&self, _slope: &mut [Singles]) {}
}

/// `square * u^2`, plus `up * u` for a rise or `down * -u` for a fall.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    pub square: f64,
    pub up: f64,
    pub down: f64,
}

impl Term {
    pub const SQUARE: Self = Self { square: 1.0, up: 0.0, down: 0.0 };
    pub const LENGTH: Self = Self { square: 0.0, up: 1.0, down: 1.0 };
}

/// How the key of a move follows from its features' terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combination {
    Sum,
    Largest,
    /// In no such way: a change in one column can make one in another cheaper.
    Coupled,
}
