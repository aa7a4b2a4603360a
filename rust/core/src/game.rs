//! What can change, and at what cost. `Game::new` validates once; kernels trust the result.

use std::sync::Arc;

use crate::cost::Cost;
use crate::table::Table;
use crate::{Result, ensure};

/// A move that costs exactly the whole gain is taken, however its cost happens to round.
pub const BUDGET_SLACK: f64 = 1e-9;

/// Costs within this share of each other may differ by [`Game::surcharge`] alone.
pub const TIE: f64 = 0.2 * BUDGET_SLACK;

/// A numeric column that can move.
#[derive(Clone, Debug)]
pub struct Feature {
    /// Its place among the table's numeric columns.
    pub column: usize,
    /// Its place among all movable columns, for ties.
    pub rank: usize,
    pub reach: f64,
    pub lower: f64,
    pub upper: f64,
    pub can_rise: bool,
    pub can_fall: bool,
    /// The size of a whole step; 0 for a continuous column.
    pub step: f64,
    /// The numeric column that is 1 where this one is missing, in tiles that hold no NaN.
    pub gap_column: Option<usize>,
}

impl Feature {
    /// How far `value` may go down and up. NaN, a missing value, has no room.
    #[inline]
    pub fn room(&self, value: f64) -> (f64, f64) {
        let room = |allowed: bool, distance: f64| match allowed && distance > 0.0 {
            true => distance,
            false => 0.0,
        };
        (room(self.can_fall, value - self.lower), room(self.can_rise, self.upper - value))
    }

    /// The allowed value nearest to `aim`.
    pub fn nearest(&self, value: f64, aim: f64) -> f64 {
        let (down, up) = self.room(value);
        let change = aim - value;
        if self.step > 0.0 {
            let [down, up] = [down, up].map(|room| (room / self.step + 1e-9).floor());
            return self.moved(value, (change / self.step).round().clamp(-down, up) * self.step);
        }
        if (-down < change && change < up) || change == 0.0 {
            aim
        } else {
            self.moved(value, change * f64::INFINITY)
        }
    }

    /// `value + change`, never further outside the bounds than `value` is.
    #[inline]
    pub fn moved(&self, value: f64, change: f64) -> f64 {
        if change > 0.0 && self.can_rise && value < self.upper {
            (value + change).min(self.upper)
        } else if change < 0.0 && self.can_fall && value > self.lower {
            (value + change).max(self.lower)
        } else {
            value
        }
    }
}

/// A categorical column that can switch level. Its last code means missing, and never moves.
#[derive(Clone, Debug)]
pub struct Choice {
    /// Its place among the table's categorical columns.
    pub column: usize,
    pub rank: usize,
    /// The price of switching to each code; infinite where that is not possible.
    pub prices: Vec<f64>,
}

impl Choice {
    /// `None` unless going from one code to the other is a switch that the game allows.
    pub fn price(&self, from: usize, to: usize) -> Option<f64> {
        let movable = from != to && from + 1 < self.prices.len();
        self.prices.get(to).copied().filter(|price| movable && price.is_finite())
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Game {
    pub features: Vec<Feature>,
    pub choices: Vec<Choice>,
    pub cost: Arc<dyn Cost>,
    pub cost_scale: f64,
}

impl Game {
    pub fn new(
        features: Vec<Feature>,
        choices: Vec<Choice>,
        cost: Arc<dyn Cost>,
        cost_scale: f64,
    ) -> Result<Self> {
        let positive = |value: f64| value.is_finite() && value > 0.0;
        ensure!(positive(cost_scale), "cost_scale must be a positive number");
        for feature in &features {
            ensure!(positive(feature.reach), "reach must be a positive number");
            ensure!(feature.step == 0.0 || positive(feature.step), "a step must be positive");
            ensure!(!(feature.lower.is_nan() || feature.upper.is_nan()), "a bound is NaN");
        }
        let mut prices = choices.iter().flat_map(|choice| &choice.prices);
        ensure!(prices.all(|&price| price >= 0.0), "a Choice's cost must not be negative");
        let bounded = |f: &Feature| {
            (!f.can_rise || f.upper.is_finite()) && (!f.can_fall || f.lower.is_finite())
        };
        ensure!(
            !cost.has_free_directions() || features.iter().all(bounded),
            "this cost needs finite bounds"
        );
        Ok(Self { features, choices, cost, cost_scale })
    }

    pub fn check(&self, table: &Table) -> Result<()> {
        let levels = table.levels();
        ensure!(
            self.features.iter().all(|feature| feature.column < table.width())
                && self.choices.iter().all(|c| levels.get(c.column) == Some(&c.prices.len())),
            "the game does not fit the table's columns"
        );
        Ok(())
    }

    /// The most that a person with this multiplier spends, before `cost_scale`.
    #[inline(always)]
    pub fn budget(&self, multiplier: f64) -> f64 {
        1.0 / (self.cost_scale * multiplier)
    }

    pub fn has_whole_steps(&self) -> bool {
        self.features.iter().any(|feature| feature.step > 0.0)
    }

    /// A factor on a column's cost, far inside the budget's slack, that sends ties to the earlier.
    pub fn surcharge(&self, rank: usize) -> f64 {
        let columns = self.features.len() + self.choices.len();
        1.0 + 0.1 * BUDGET_SLACK * rank.min(columns) as f64 / columns as f64
    }
}
