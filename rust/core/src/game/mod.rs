//! What can change, and at what cost. `Game::new` validates once; kernels trust the result.

mod links;
mod person;

pub use links::{Condition, Group, Links, OneHot, Relation};
pub use person::Person;

use std::sync::Arc;

use crate::cost::Cost;
use crate::simd::Real;
use crate::table::{Scaling, Table, TileView};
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
    /// Whether `reach` is a share of each person's own value.
    pub is_relative: bool,
    /// The only values that it can move to; empty if any will do.
    pub values: Vec<f64>,
    /// Values that nobody moves from, or to.
    pub codes: Vec<f64>,
    /// By what share of itself a code may be off, once it is standardized.
    pub code_slack: f64,
}

impl Feature {
    /// Continuous, and free to go either way.
    pub fn new(column: usize, reach: f64, lower: f64, upper: f64) -> Self {
        let (rank, can_rise, can_fall) = (column, true, true);
        let (step, gap_column, is_relative, values, codes, code_slack) = Default::default();
        Self {
            column,
            rank,
            reach,
            lower,
            upper,
            can_rise,
            can_fall,
            step,
            gap_column,
            is_relative,
            values,
            codes,
            code_slack,
        }
    }

    #[inline]
    pub fn is_code(&self, value: f64) -> bool {
        self.codes.iter().any(|code| (value - code).abs() <= self.code_slack * (1.0 + code.abs()))
    }

    pub fn is_discrete(&self) -> bool {
        self.step > 0.0 || !self.values.is_empty()
    }

    /// Whether everyone who can move it has one reach, and every step within the bounds.
    pub fn is_plain(&self) -> bool {
        let is_inside = |code: &f64| (self.lower..=self.upper).contains(code);
        !self.is_relative && self.values.is_empty() && !self.codes.iter().any(is_inside)
    }

    /// How far `value` may go down and up. A missing value and a code have no room.
    #[inline]
    pub fn room(&self, value: f64) -> (f64, f64) {
        let room = |allowed: bool, distance: f64| match allowed && distance > 0.0 {
            true => distance,
            false => 0.0,
        };
        let value = if self.is_code(value) { f64::NAN } else { value };
        (room(self.can_fall, value - self.lower), room(self.can_rise, self.upper - value))
    }

    /// The allowed value nearest to `aim`.
    pub fn nearest(&self, value: f64, aim: f64) -> f64 {
        if self.is_code(value) {
            return value;
        }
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

/// How a numeric column is standardized for training.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    pub scaling: Scaling,
    /// The column that is 1 where this one is missing.
    pub gap_column: Option<usize>,
}

impl Unit {
    /// A cell in the table's own units. Rules and codes need whole numbers to come back whole.
    fn read<T: Real>(&self, tile: TileView<T>, column: usize, lane: usize) -> f64 {
        let (Scaling { center, factor }, standardized) =
            (self.scaling, tile.numbers[column][lane].wide());
        let (value, noise) =
            (center + standardized / factor, 4e-7 * (standardized.abs() + 1e-6) / factor);
        let whole = crate::cost::floor(value + 0.5);
        match self.gap_column.is_some_and(|gap| tile.numbers[gap][lane] > T::zero()) {
            true => f64::NAN,
            false if (value - whole).abs() <= noise + 1e-14 * center.abs() => whole,
            false => value,
        }
    }

    /// A change in standardized units. A missing value keeps its column of its own.
    pub fn change(&self, from: f64, to: f64) -> f64 {
        if from.is_nan() { 0.0 } else { (to - from) * self.scaling.factor }
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Game {
    pub features: Vec<Feature>,
    pub choices: Vec<Choice>,
    pub cost: Arc<dyn Cost>,
    pub cost_scale: f64,
    /// Present if the columns cannot be searched each by itself.
    pub links: Option<Arc<Links>>,
    /// For each numeric column; empty unless the game is standardized.
    pub units: Vec<Unit>,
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
        Ok(Self { features, choices, cost, cost_scale, links: None, units: Vec::new() })
    }

    pub fn with_links(self, links: Links) -> Self {
        Self { links: (!links.are_needless()).then(|| Arc::new(links)), ..self }
    }

    /// The numeric columns that a move can change: the features, and then what follows from them.
    pub fn moved_columns(&self) -> impl Iterator<Item = usize> {
        let derived = self.links.iter().flat_map(|links| &links.derived).map(|own| own.0);
        self.features.iter().map(|feature| feature.column).chain(derived)
    }

    pub fn check(&self, table: &Table) -> Result<()> {
        let levels = table.levels();
        ensure!(
            self.features.iter().all(|feature| feature.column < table.width())
                && self.links.iter().all(|links| links.fit(table.width()))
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
