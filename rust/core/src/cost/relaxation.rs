//! One row's move against a linear score, with whole steps allowed to be taken in part. Each cost
//! solves this for itself, and the search for whole steps builds on it.

/// One row's numeric columns in units of reach, turned so that no slope is negative.
#[derive(Default)]
pub struct Problem {
    pub slopes: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// The steps of the whole-number columns, which come first. Their bounds are multiples of it.
    pub steps: Vec<f64>,
    /// The most that this person spends.
    pub budget: f64,
}

#[derive(Clone, Copy)]
pub enum Goal {
    /// The least cost that gains this much.
    Gain(f64),
    /// The most gain that costs no more than this.
    Budget(f64),
}

#[derive(Clone, Copy)]
pub struct Point {
    pub cost: f64,
    pub gain: f64,
    /// The cost of one more unit of gain; only [`Relaxation::extra`] gives it meaning.
    pub price: f64,
}

pub trait Relaxation {
    /// Called when the problem's bounds have changed.
    fn prepare(&mut self, _problem: &Problem) {}

    /// Keeps `u[..fixed]` and writes the best rest; `None` if the goal cannot be met. Whole steps
    /// may be taken in part.
    fn solve(
        &mut self,
        problem: &Problem,
        fixed: usize,
        goal: Goal,
        u: &mut [f64],
    ) -> Option<Point>;

    /// A quick lower bound on the cost of `gain`, if there is one.
    fn least_cost(&self, _gain: f64) -> Option<f64> {
        None
    }

    /// A lower bound on the cost of holding a column at `value` rather than at `relaxed`. It must
    /// add up over columns.
    fn extra(&self, _slope: f64, _price: f64, _relaxed: f64, _value: f64) -> f64 {
        0.0
    }

    /// The cost of the fixed columns, if it does not depend on the others.
    fn cost_alone(&self, _fixed: &[f64]) -> Option<f64> {
        None
    }

    /// Whether a solve since `prepare` stopped before it had an answer.
    fn gave_up(&self) -> bool {
        false
    }
}

/// `f64::floor` is a library call on plain x86-64.
#[inline]
pub fn floor(value: f64) -> f64 {
    let whole = value as i64 as f64;
    if value.abs() < 1e18 { whole - f64::from(whole > value) } else { value }
}

/// A column that a relaxation moves: its place among the game's features, and 1 or -1 for the
/// direction in which it raises the score.
pub type Direction = (usize, f64);
