//! One row in a game with links: where it may go, what follows from a move, and what that costs.
//!
//! A move `x` has a value for each variable, in the table's own units.

use std::sync::Arc;

use super::{Condition, Game, Group, Links, Relation};
use crate::formula::{Interval, Node, chosen};
use crate::simd::Real;
use crate::table::TileView;

/// The share of a whole step by which rounding may miss it.
const STEP_SLACK: f64 = 1e-9;
/// Halvings of a move that breaks a rule.
const RETREATS: usize = 24;

#[derive(Clone)]
pub struct Person {
    pub game: Game,
    pub links: Arc<Links>,
    /// Those of the types that the numeric columns are returned in.
    epsilons: Vec<f64>,
    /// The largest of those among the columns that can change.
    pub epsilon: f64,
    /// The numeric columns before the move.
    pub row: Vec<f64>,
    /// The move of staying. A missing feature has 0 here.
    pub start: Vec<f64>,
    /// For each feature; 0 if this person cannot move it.
    pub reaches: Vec<f64>,
    /// The most that this person spends, before `cost_scale`.
    pub budget: f64,
    /// Each node's value before the move, and at the last move that was tried.
    pub before: Vec<f64>,
    pub values: Vec<f64>,
    /// Whether a node has a missing input, and so never changes.
    pub missing: Vec<bool>,
    /// How far each comparison may be off: as far as it was, if it is part of a broken rule.
    pub allowances: Vec<f64>,
    /// Whether a derived column's stored value is not quite that of its formula.
    pub is_rounded: bool,
    steps: Vec<f64>,
}

impl Person {
    /// `None` for a game without links. `epsilons` may be empty for a table of `f64`.
    pub fn new(game: &Game, epsilons: &[f64]) -> Option<Self> {
        let links = game.links.clone()?;
        let (nodes, zeros) = (links.nodes.len(), |count: usize| vec![0.0; count]);
        let moved = game.moved_columns().filter_map(|column| epsilons.get(column));
        Some(Self {
            game: game.clone(),
            epsilons: epsilons.to_vec(),
            epsilon: moved.fold(f64::EPSILON, |most, &own| most.max(own)),
            row: Vec::new(),
            start: zeros(links.each.len()),
            reaches: zeros(links.features.len()),
            budget: 0.0,
            before: zeros(nodes),
            values: zeros(nodes),
            missing: vec![false; nodes],
            allowances: zeros(links.conditions.len()),
            is_rounded: false,
            steps: zeros(links.features.len()),
            links,
        })
    }

    pub fn open<T: Real>(&mut self, tile: TileView<T>, lane: usize) {
        self.row.clear();
        match self.game.units.as_slice() {
            [] => self.row.extend(tile.numbers.iter().map(|column| column[lane].wide())),
            units => self.row.extend((0..).zip(units).map(|(k, unit)| unit.read(tile, k, lane))),
        }
        self.budget = self.game.budget(tile.multiplier[lane].wide());
        let (links, count) = (&*self.links, self.reaches.len());
        for (k, feature) in links.features.iter().enumerate() {
            // A standardized code comes back a little off.
            let is_near =
                |code: &&f64| (self.row[feature.column] - **code).abs() <= 1e-6 * code.abs();
            let code = feature.codes.iter().find(is_near).filter(|_| !self.game.units.is_empty());
            let value = code.copied().unwrap_or(self.row[feature.column]);
            let reach = feature.reach * if feature.is_relative { value.abs() } else { 1.0 };
            let stays = !value.is_finite() || feature.is_code(value) || reach < 1e-100;
            self.start[k] = if value.is_finite() { value } else { 0.0 };
            self.reaches[k] = if stays { 0.0 } else { reach };
            self.missing[k] = !value.is_finite();
        }
        for (level, one_hot) in self.start[count..].iter_mut().zip(&links.one_hots) {
            *level = one_hot.level(|column| self.row[column]) as f64;
        }
        self.is_rounded = false;
        for (at, node) in links.nodes.iter().enumerate() {
            let value = self.value(at, &self.start);
            self.values[at] = value;
            self.missing[at] = match *node {
                Node::Variable(_) => self.missing[at],
                Node::Given(_) => value.is_nan(),
                Node::Derived { formula, .. } => self.missing[formula] && value.is_nan(),
                _ => node.parts().any(|part| self.missing[part]),
            };
            if self.missing[at] {
                self.values[at] = f64::NAN;
            }
            self.before[at] = self.values[at];
        }
        self.is_rounded = links.derived.iter().any(|&(_, at)| {
            let formula = links.nodes[at].parts().next().unwrap_or(at);
            let error = (self.values[at] - self.values[formula]).abs();
            let agrees = error <= (4.0 * self.epsilon + 1e-13) * self.values[at].abs();
            !agrees && !self.missing[formula]
        });
        self.allowances.fill(0.0);
        let links = Arc::clone(&self.links);
        links
            .whole
            .rules
            .iter()
            .for_each(|&rule| self.excuse(&links, rule, self.lacks_input(rule)));
    }

    /// Takes over another's row, in the same game.
    pub fn copy_from(&mut self, other: &Self) {
        self.row.clone_from(&other.row);
        self.start.copy_from_slice(&other.start);
        self.before.copy_from_slice(&other.before);
        self.values.copy_from_slice(&other.before);
        self.missing.copy_from_slice(&other.missing);
        self.allowances.copy_from_slice(&other.allowances);
    }

    fn lacks_input(&self, condition: usize) -> bool {
        match &self.links.conditions[condition] {
            Condition::Compare(a, _, b) => self.missing[*a] || self.missing[*b],
            Condition::All(parts) | Condition::Any(parts) => {
                parts.iter().any(|&part| self.lacks_input(part))
            }
        }
    }

    /// A rule with a missing input says nothing, and a broken one may not get worse.
    fn excuse(&mut self, links: &Links, condition: usize, wholly: bool) {
        if !wholly && self.holds(condition) {
            return;
        }
        match &links.conditions[condition] {
            Condition::Compare(a, _, b) => {
                let off = (self.values[*a] - self.values[*b]).abs().max(f64::MIN_POSITIVE);
                let is_undefined = (self.values[*a] + self.values[*b]).is_nan();
                self.allowances[condition] =
                    if wholly || is_undefined { f64::INFINITY } else { off };
            }
            Condition::All(parts) | Condition::Any(parts) => {
                parts.iter().for_each(|&part| self.excuse(links, part, wholly));
            }
        }
    }

    /// At the last move that was tried.
    pub fn holds(&self, condition: usize) -> bool {
        match &self.links.conditions[condition] {
            &Condition::Compare(a, relation, b) => {
                let (a, b, allowance) =
                    (self.values[a], self.values[b], self.allowances[condition]);
                let rounding = (2.0 * self.epsilon).max(1e-11) * (a.abs() + b.abs());
                match relation {
                    _ if allowance == f64::INFINITY => true,
                    Relation::Equal => (a - b).abs() <= allowance + rounding,
                    Relation::Less if allowance == 0.0 => a < b,
                    _ => a - b <= allowance,
                }
            }
            Condition::All(parts) => parts.iter().all(|&part| self.holds(part)),
            Condition::Any(parts) => parts.iter().any(|&part| self.holds(part)),
        }
    }

    #[inline(always)]
    fn value(&self, at: usize, x: &[f64]) -> f64 {
        let values = &self.values;
        match self.links.nodes[at] {
            Node::Number(number) => number,
            Node::Given(column) => self.row[column],
            Node::Variable(k) => x[k],
            Node::Derived { column, formula } => {
                let is_kept = values[formula].is_nan() || !self.has_moved(at, x);
                if is_kept {
                    self.row[column]
                } else {
                    self.stored(column, values[formula], f64::round_ties_even)
                }
            }
            Node::Unary(function, a) => function.of(values[a]),
            Node::Binary(function, a, b) => function.of(values[a], values[b]),
            Node::If([condition, a, b]) => chosen(values[condition], values[a], values[b]),
        }
    }

    #[inline]
    fn has_moved(&self, node: usize, x: &[f64]) -> bool {
        self.links.sources[node].iter().any(|&at| match x.get(at) {
            Some(&value) => value != self.start[at],
            None => self.values[at].to_bits() != self.before[at].to_bits(),
        })
    }

    /// Works out the group's nodes at `x`. True if its rules hold, and no formula that had a value
    /// has lost it.
    pub fn allows(&mut self, group: &Group, x: &[f64]) -> bool {
        for &at in &group.nodes {
            if !self.missing[at] {
                self.values[at] = self.value(at, x);
            }
        }
        let is_defined = |&k: &usize| {
            let mut formula = self.links.nodes[self.links.derived[k].1].parts();
            formula.all(|at| !self.values[at].is_nan() || self.before[at].is_nan())
        };
        group.derived.iter().all(is_defined) && group.rules.iter().all(|&rule| self.holds(rule))
    }

    /// Takes back as little as it can of each group's move, until that is allowed.
    pub fn retreat(&mut self, x: &mut [f64]) {
        let (links, aim) = (Arc::clone(&self.links), x.to_vec());
        for group in &links.groups {
            let at = |person: &mut Self, share: f64, x: &mut [f64]| {
                for &k in &group.features {
                    let start = person.start[k];
                    x[k] = person.nearest(k, start + share * (aim[k] - start));
                }
                person.allows(group, x)
            };
            if self.allows(group, x) {
                continue;
            }
            if !at(self, 0.0, x) {
                group.levels.iter().for_each(|&k| x[k] = self.start[k]);
            }
            let (mut kept, mut refused) = (0.0_f64, 1.0);
            for _ in 0..RETREATS {
                let share = kept.midpoint(refused);
                *(if at(self, share, x) { &mut kept } else { &mut refused }) = share;
            }
            at(self, kept, x);
        }
    }

    /// Hands over each column that the last move tried, which was `x`, has changed.
    pub fn changes(&self, x: &[f64], mut set: impl FnMut(usize, f64)) {
        let features = self.links.features.iter().enumerate();
        features.filter(|(k, _)| x[*k] != self.start[*k]).for_each(|(k, f)| set(f.column, x[k]));
        for &(column, at) in &self.links.derived {
            if self.values[at].to_bits() != self.before[at].to_bits() {
                set(column, self.values[at]);
            }
        }
    }

    /// Of moving these features to `x`, before `cost_scale`.
    pub fn cost(&mut self, features: &[usize], x: &[f64]) -> f64 {
        self.steps.fill(0.0);
        for &k in features.iter().filter(|&&k| x[k] != self.start[k]) {
            self.steps[k] = (x[k] - self.start[k]) / self.reaches[k];
        }
        self.game.cost.of(&self.steps)
    }

    /// Of taking a variable that is a level to `level`; `None` if it cannot go there.
    pub fn price(&self, variable: usize, level: f64) -> Option<f64> {
        let (own, choice) = (self.start[variable], &self.links.one_hot(variable).choice);
        if level == own { Some(0.0) } else { choice.price(own as usize, level as usize) }
    }

    /// Of the whole move `x`, before `cost_scale`.
    pub fn total_cost(&mut self, x: &[f64]) -> f64 {
        let links = Arc::clone(&self.links);
        let prices = links.whole.levels.iter().map(|&k| self.price(k, x[k]).unwrap_or(0.0));
        prices.sum::<f64>() + self.cost(&links.whole.features, x)
    }

    /// The allowed values of feature `k` that are at most so many reaches away.
    pub fn range(&self, k: usize, reaches: f64) -> Interval {
        let (start, most) = (self.start[k], reaches * self.reaches[k]);
        if self.reaches[k] == 0.0 {
            return Interval::point(start);
        }
        let feature = &self.links.features[k];
        let [low, high] = [-most, most].map(|change| feature.moved(start, change));
        Interval {
            low: self.allowed(k, low, 1.0).min(start),
            high: self.allowed(k, high, -1.0).max(start),
        }
    }

    /// The first value from `value` on, upwards (`sign` 1) or downwards (-1), that feature `k` can
    /// have if its bounds are left aside. Infinite if there is none.
    pub fn allowed(&self, k: usize, value: f64, sign: f64) -> f64 {
        let (feature, start) = (&self.links.features[k], self.start[k]);
        if value == start || !value.is_finite() {
            return value;
        }
        let onward = |value: f64| sign * (sign * value).ceil();
        let mut found = if !feature.values.is_empty() {
            let later = feature.values.iter().chain([&start]).map(|other| sign * other);
            sign * later.filter(|&other| other >= sign * value).fold(f64::INFINITY, f64::min)
        } else if feature.step > 0.0 {
            let whole =
                start + onward((value - start) / feature.step - sign * STEP_SLACK) * feature.step;
            self.stored(feature.column, whole, onward)
        } else {
            self.stored(feature.column, value, onward)
        };
        while found != start && feature.codes.contains(&found) {
            found = self.stored(feature.column, found + sign * self.least_step(k, found), onward);
        }
        found
    }

    /// The allowed value after `value`, in the direction of `sign`.
    pub fn next(&self, k: usize, value: f64, sign: f64) -> f64 {
        let share = if self.links.features[k].step > 0.0 { 0.5 } else { 1.0 };
        self.allowed(k, value + sign * share * self.least_step(k, value), sign)
    }

    fn least_step(&self, k: usize, value: f64) -> f64 {
        self.links.features[k].step.max(1e-10 * self.reaches[k]).max(1e-15 * value.abs())
    }

    /// The allowed value of feature `k` that is nearest to `aim`; NaN means stay.
    pub fn nearest(&self, k: usize, aim: f64) -> f64 {
        let range = self.range(k, f64::INFINITY);
        let aim = if aim.is_finite() { aim.clamp(range.low, range.high) } else { self.start[k] };
        let (below, above) = (self.allowed(k, aim, -1.0), self.allowed(k, aim, 1.0));
        if aim - below <= above - aim { below } else { above }
    }

    /// `value` as the column's type can hold it.
    #[inline]
    fn stored(&self, column: usize, value: f64, round: impl Fn(f64) -> f64) -> f64 {
        match self.epsilons.get(column) {
            Some(&epsilon) if epsilon > f64::EPSILON => {
                let least = if epsilon > f64::from(f32::EPSILON) { 1e-4 } else { 2e-38 };
                let spacing =
                    f64::from_bits(value.abs().max(least).to_bits() & 0x7ff << 52) * epsilon;
                round(value / spacing) * spacing
            }
            _ => value,
        }
    }
}
