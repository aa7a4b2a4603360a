//! The numerical core of glim-rs. No Python, no files, no network.
//!
//! A module uses only those listed before it: `error`, `parallel`, `simd`, `random`, `linalg`,
//! `table`, `graph`, `cost`, `formula`, `game`, `policy`, `search`, `behavior`, `train`. `attention` uses only
//! the first three, so it knows nothing of the game.

pub mod attention;
pub mod behavior;
pub mod cost;
pub mod error;
pub mod formula;
pub mod game;
pub mod graph;
pub mod linalg;
pub mod parallel;
pub mod policy;
pub mod random;
pub mod search;
pub mod simd;
pub mod table;
pub mod train;

pub use error::{Error, Result};
