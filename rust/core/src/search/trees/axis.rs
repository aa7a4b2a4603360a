//! Where one person can go in one column: the nearest point of each cell between thresholds, or
//! each level.

use std::ops::Range;

use crate::formula::Interval;
use crate::game::{BUDGET_SLACK, Choice, Feature};
use crate::policy::{Node, Trees};

/// A set of an axis's options: the ends of a range for a number, or a bit each for a category.
pub type Span = u64;

/// A category's further levels are left out of the search.
const MOST_LEVELS: usize = Span::BITS as usize;
/// A move passes a threshold by about this much of its size, which survives any reader of text.
const FINEST_MARGIN: f64 = 1.0 / (1u64 << 40) as f64;

#[derive(Clone, Default)]
pub struct Axis {
    /// As the trees count columns.
    pub column: usize,
    pub is_choice: bool,
    /// The options: numbers in rising order, or codes by rising price.
    pub values: Vec<f64>,
    /// Each option's cost, as a share of the gain.
    pub costs: Vec<f64>,
    /// For a derived column, whose options cost nothing of their own: what each costs at least.
    pub floors: Vec<f64>,
    /// The option of staying.
    pub home: usize,
    /// How many options lie below each cell from `first_cell` on; the last entry counts them all.
    below: Vec<u32>,
    first_cell: u32,
    is_missing: bool,
}

#[inline(always)]
pub fn range(first: usize, last: usize) -> Span {
    first as u64 | (last as u64) << 32
}

#[inline(always)]
pub fn ends(span: Span) -> (usize, usize) {
    (span as u32 as usize, (span >> 32) as usize)
}

impl Axis {
    pub fn new(column: usize, is_choice: bool) -> Self {
        Self { column, is_choice, ..Self::default() }
    }

    /// `epsilon` is that of the type which the column is stored in; `cost` prices a change.
    pub fn open_number(
        &mut self,
        (feature, epsilon): (&Feature, f64),
        thresholds: &[f64],
        value: f64,
        cost: impl Fn(f64) -> f64,
        limit: f64,
    ) {
        let own = thresholds.partition_point(|&threshold| threshold < value);
        let crossed = ranks_within(feature, (thresholds, own), value, &cost, limit);
        self.values.clear();
        self.costs.clear();
        self.below.clear();
        self.below.push(0);
        (self.first_cell, self.is_missing) = (crossed.start as u32, value.is_nan());
        for cell in crossed.start..=crossed.end {
            if cell == own {
                self.home = self.values.len();
                self.values.push(value);
                self.costs.push(0.0);
            } else if let Some(to) =
                entry(feature, epsilon, value, bounds_of_cell(thresholds, cell))
                && cost(to - value) <= limit
            {
                self.values.push(to);
                self.costs.push(cost(to - value));
            }
            self.below.push(self.values.len() as u32);
        }
    }

    /// With these `options` beside staying at `value`. A cell may have several.
    pub fn open_at(
        &mut self,
        thresholds: &[f64],
        value: f64,
        options: &mut Vec<f64>,
        cost: impl Fn(f64) -> f64,
    ) {
        options.push(value);
        options.sort_unstable_by(f64::total_cmp);
        options.dedup();
        self.values.clone_from(options);
        (self.home, self.is_missing) = (options.partition_point(|&to| to < value), value.is_nan());
        self.costs.clear();
        self.costs.extend(options.iter().map(|&to| cost(to)));
        self.costs[self.home] = 0.0;
        let mut cell = thresholds.partition_point(|&threshold| threshold < options[0]);
        self.first_cell = cell as u32;
        self.below.clear();
        self.below.push(0);
        for (count, &to) in (0..).zip(options.iter()) {
            while thresholds.get(cell).is_some_and(|&threshold| threshold < to) {
                cell += 1;
                self.below.push(count);
            }
        }
        self.below.push(options.len() as u32);
    }

    /// With a free option in each cell that `range` meets, for a derived column.
    pub fn open_cells(&mut self, thresholds: &[f64], value: f64, range: Interval) {
        let cell = |value: f64| thresholds.partition_point(|&threshold| threshold < value);
        let range =
            if value.is_nan() { Interval::NONE } else { range.hull(Interval::point(value)) };
        let (first, count) = (cell(range.low), cell(range.high) - cell(range.low) + 1);
        (self.first_cell, self.home, self.is_missing) =
            (first as u32, cell(value) - first, value.is_nan());
        for all in [&mut self.values, &mut self.costs, &mut self.floors] {
            all.clear();
            all.resize(count, 0.0);
        }
        self.below.clear();
        self.below.extend(0..=count as u32);
    }

    /// An option that the trees cannot tell from `value`, or else one beside it.
    pub fn option_of(&self, trees: &Trees, value: f64) -> usize {
        if self.is_choice || self.is_missing || value.is_nan() {
            return self.values.iter().position(|&own| own == value).unwrap_or(self.home);
        }
        let cell =
            trees.thresholds[self.column].partition_point(|&threshold| threshold < value) as u32;
        let (first, end) = self.options_in((cell, cell + 1));
        self.home.max(first).min(end.max(1) - 1)
    }

    pub fn cell_of(&self, option: usize) -> usize {
        self.first_cell as usize + self.below.partition_point(|&count| count as usize <= option) - 1
    }

    /// The first and the last option of the cell that a number's option is in.
    pub fn cell_around(&self, option: usize) -> (usize, usize) {
        let cell = self.cell_of(option) as u32;
        let (first, end) = self.options_in((cell, cell + 1));
        (first, end - 1)
    }

    /// Returns whether every affordable level is an option.
    pub fn open_choice(&mut self, choice: &Choice, code: f64, rate: f64, limit: f64) -> bool {
        let price = |to: usize| choice.price(code as usize, to).map(|price| price * rate);
        let mut levels: Vec<(f64, f64)> = (0..choice.prices.len())
            .filter_map(|to| Some((to as f64, price(to).filter(|&price| price <= limit)?)))
            .collect();
        levels.sort_by(|a, b| a.1.total_cmp(&b.1));
        levels.insert(0, (code, 0.0));
        (self.values, self.costs) = levels.iter().take(MOST_LEVELS).copied().unzip();
        levels.len() <= MOST_LEVELS
    }

    pub fn everything(&self) -> Span {
        match self.is_choice {
            true => Span::MAX >> (MOST_LEVELS - self.values.len()),
            false => range(0, self.values.len() - 1),
        }
    }

    /// A category's options that go left at a split, and those that go right.
    pub fn sides(&self, trees: &Trees, split: &Node) -> [Span; 2] {
        let bit = |(at, &code): (usize, &f64)| u64::from(trees.goes_right(split, code)) << at;
        let right: Span = self.values.iter().enumerate().map(bit).sum();
        [self.everything() & !right, right]
    }

    /// A number's options in the cells from `first` to before `end`, as the same kind of pair. A
    /// missing value takes its own way down a tree, and is in the cells of any leaf that it meets.
    #[inline(always)]
    pub fn options_in(&self, (first, end): (u32, u32)) -> (usize, usize) {
        let below = |cell: u32| {
            let index = cell.saturating_sub(self.first_cell) as usize;
            self.below[index.min(self.below.len() - 1)] as usize
        };
        if self.is_missing { (0, 1) } else { (below(first), below(end)) }
    }

    /// The options in both, if there are any.
    #[inline(always)]
    pub fn meet(&self, one: Span, other: Span) -> Option<Span> {
        if self.is_choice {
            return Some(one & other).filter(|&both| both != 0);
        }
        let (first, last) = (ends(one).0.max(ends(other).0), ends(one).1.min(ends(other).1));
        (first <= last).then_some(range(first, last))
    }

    #[inline(always)]
    pub fn contains(&self, span: Span, option: usize) -> bool {
        match self.is_choice {
            true => span >> option & 1 == 1,
            false => (ends(span).0 <= option) & (option <= ends(span).1),
        }
    }

    /// The cheapest option in a span that is not empty.
    #[inline(always)]
    pub fn nearest(&self, span: Span) -> usize {
        match self.is_choice {
            true => span.trailing_zeros() as usize,
            false => self.home.max(ends(span).0).min(ends(span).1),
        }
    }

    #[inline(always)]
    pub fn least_cost(&self, span: Span) -> f64 {
        self.costs[self.nearest(span)]
    }
}

/// The ranks of the thresholds that `value`, which is in the cell `own`, can come to within `limit`.
#[inline(always)]
pub fn ranks_within(
    feature: &Feature,
    (thresholds, own): (&[f64], usize),
    value: f64,
    cost: impl Fn(f64) -> f64,
    limit: f64,
) -> Range<usize> {
    let near = |threshold: f64, room: f64| {
        let change = threshold - value;
        room > 0.0 && change.abs() <= room * (1.0 + 1e-9) && cost(change) <= limit
    };
    let ((lower, higher), (down, up)) = (thresholds.split_at(own), feature.room(value));
    lower.partition_point(|&t| !near(t, down))..own + higher.partition_point(|&t| near(t, up))
}

/// A cell holds the values above the first, and up to the second.
#[inline(always)]
pub fn bounds_of_cell(thresholds: &[f64], index: usize) -> (f64, f64) {
    let floor = index.checked_sub(1).map_or(f64::NEG_INFINITY, |at| thresholds[at]);
    (floor, thresholds.get(index).copied().unwrap_or(f64::INFINITY))
}

/// The allowed value nearest `from` in the cell above `floor` and up to `ceiling`.
#[inline(always)]
pub fn entry(
    feature: &Feature,
    epsilon: f64,
    from: f64,
    (floor, ceiling): (f64, f64),
) -> Option<f64> {
    let rising = from <= floor;
    let allowed = |to: &f64| {
        floor < *to
            && *to <= ceiling
            && to.is_finite()
            && if rising { *to <= feature.upper } else { *to >= feature.lower }
    };
    // The spacing of the values that the column can hold near `value`.
    let spacing = |value: f64| {
        let least = if epsilon > f64::from(f32::EPSILON) { 1e-4 } else { 1e-20 };
        f64::from_bits(value.abs().max(least).to_bits() & 0x7ff << 52) * epsilon.max(FINEST_MARGIN)
    };
    let held = |value: f64| (value / spacing(value)).round_ties_even() * spacing(value);
    if feature.step > 0.0 {
        let (edge, step) = if rising { (floor, feature.step) } else { (ceiling, -feature.step) };
        // The edge may be lost in the subtraction, so the step before it is tried too.
        let steps = ((edge - from) / step).floor();
        let tried = [steps, steps + 1.0].map(|steps| from + steps * step);
        let tried = tried.map(|to| if epsilon > f64::EPSILON { held(to) } else { to });
        return tried.into_iter().find(allowed);
    }
    // A margin that shows in the cost could turn away a move that costs exactly the gain. A
    // threshold in whole quarters needs none, as text holds it exactly.
    let shows = 0.1 * BUDGET_SLACK * feature.reach..0.01;
    let to = match rising {
        true => held(floor + 1.5 * spacing(floor)).min(feature.upper),
        false if shows.contains(&spacing(ceiling)) && ceiling % 0.25 == 0.0 => ceiling,
        false => held(ceiling - 1.5 * spacing(ceiling)).max(feature.lower),
    };
    // A cell narrower than the margin, such as LightGBM's around zero, is entered at its middle.
    Some(to).filter(allowed).or_else(|| Some(held(floor.midpoint(ceiling))).filter(allowed))
}
