//! The axes of a game with links: its variables, its choices, and then its derived columns.
//!
//! In the local search, the variables move and the derived columns follow.

use std::sync::Arc;

use super::axis::{Axis, bounds_of_cell, entry};
use super::leaves::Leaves;
use super::projection::Projection;
use crate::cost::{Combination, Term};
use crate::formula::Interval;
use crate::game::{Game, Links, Person};
use crate::policy::Trees;
use crate::search::linked::Solver;
use crate::table::Tile;

/// Options on each side of a linked feature, beside those that cross its own thresholds.
const GRID: usize = 6;
/// The costs at which the range of a derived column is taken.
const FLOORS: usize = 5;
/// The gain of an option that breaks a rule.
const FORBIDDEN: f64 = -1e6;

pub struct LinkedAxes {
    pub solver: Solver,
    pub links: Arc<Links>,
    /// The variables at the point.
    pub x: Vec<f64>,
    /// The place of the first derived column among the axes.
    pub first_derived: usize,
    /// Present while branch and bound places the point.
    pub projection: Projection,
    pub is_projecting: bool,
    /// Has the nodes' values at the point.
    follower: Person,
    profiles: Vec<Vec<f64>>,
    options: Vec<f64>,
    trial: Vec<f64>,
}

impl LinkedAxes {
    /// `None` for a game without links.
    pub fn new(game: &Game, trees: &Trees, epsilons: &[f64]) -> Option<(Self, Vec<Axis>)> {
        let person = Person::new(game, epsilons)?;
        let links = person.links.clone();
        let mut axes: Vec<Axis> =
            game.features.iter().map(|own| Axis::new(own.column, false)).collect();
        axes.extend(links.one_hots.iter().map(|_| Axis::new(usize::MAX, true)));
        axes.extend(game.choices.iter().map(|own| Axis::new(trees.width() + own.column, true)));
        let first_derived = axes.len();
        axes.extend(links.derived.iter().map(|own| Axis::new(own.0, false)));
        let (x, profiles, options, trial) = Default::default();
        let (projection, follower) = (Projection::new(&links, first_derived), person.clone());
        let (solver, is_projecting) = (Solver::new(person), false);
        let own = Self {
            solver,
            links,
            x,
            first_derived,
            projection,
            is_projecting,
            follower,
            profiles,
            options,
            trial,
        };
        Some((own, axes))
    }

    pub fn open(&mut self, tile: &Tile<f64>, lane: usize) {
        self.solver.open(tile.view(), lane);
    }

    /// Hands over the range of each numeric axis, if each variable alone may cost `cap`.
    pub fn ranges(&mut self, cap: f64, mut found: impl FnMut(usize, Interval)) {
        let (links, solver) = (&self.links, &mut self.solver);
        let cost = solver.person.game.cost.of_key(cap) * solver.person.budget;
        for k in 0..links.features.len() {
            solver.bounds[k] = solver.range(k, cost);
            found(k, solver.bounds[k]);
        }
        for &k in &links.whole.levels {
            let levels = (0..links.one_hot(k).choice.prices.len()).map(|level| level as f64);
            let levels = levels
                .filter(|&level| solver.person.price(k, level).is_some_and(|price| price <= cost));
            solver.bounds[k] =
                levels.fold(Interval::NONE, |all, level| all.hull(Interval::point(level)));
        }
        let range = solver.ranges(&links.whole);
        (self.first_derived..)
            .zip(&links.derived)
            .for_each(|(axis, own)| found(axis, range(own.1)));
    }

    /// Opens all axes but the choices', and puts the point home. False if some move has no option.
    pub fn open_axes(
        &mut self,
        axes: &mut [Axis],
        trees: &Trees,
        epsilons: &[f64],
        cap: f64,
    ) -> bool {
        let (first, mut is_complete) = (self.first_derived, true);
        let mut ranges = vec![Interval::NONE; axes.len()];
        self.ranges(cap, |axis, range| ranges[axis] = range);
        let (links, person) = (self.links.clone(), &self.solver.person);
        let (cost, rate) = (&person.game.cost, person.budget.recip());
        let share = if cost.combination() == Combination::Largest {
            links.features.len() as f64
        } else {
            1.0
        };
        for (k, feature) in links.features.iter().enumerate() {
            let (start, range, thresholds) =
                (person.start[k], ranges[k], &trees.thresholds[feature.column]);
            let cell = |value: f64| thresholds.partition_point(|&threshold| threshold < value);
            let cells = (cell(range.low)..=cell(range.high)).filter(|&own| own != cell(start));
            let cells = cells.map(|own| bounds_of_cell(thresholds, own));
            let onward = |to: f64| person.allowed(k, to, (to - start).signum());
            self.options.clear();
            match feature.values.is_empty() {
                true => self.options.extend(
                    cells
                        .filter_map(|own| entry(feature, epsilons[feature.column], start, own))
                        .map(onward),
                ),
                false => self.options.extend(&feature.values),
            }
            for step in (1..=GRID).filter(|_| links.each[k].is_linked()) {
                let ends = [range.low, range.high]
                    .map(|end| end + (start - end) * (step - 1) as f64 / GRID as f64);
                self.options.extend(ends.map(onward));
            }
            let (Term { square, up, down }, key_rate) = (cost.term(k), cost.key(rate));
            let price = |to: f64| {
                let u = ((to - start) / person.reaches[k]).abs();
                key_rate * u * (square * u + if to > start { up } else { down })
            };
            self.options.retain(|&to| range.contains(to) && to != start && price(to) <= cap);
            axes[k].open_at(thresholds, person.row[feature.column], &mut self.options, |to| {
                price(to) / share
            });
        }
        for &k in &links.whole.levels {
            is_complete &=
                axes[k].open_choice(&links.one_hot(k).choice, person.start[k], rate, cap);
        }
        for (axis, &(column, _)) in (first..).zip(&links.derived) {
            // The trees send a missing value its own way, which no move is known to leave.
            is_complete &= ranges[axis].is_none() || !person.row[column].is_nan();
            axes[axis].open_cells(&trees.thresholds[column], person.row[column], ranges[axis]);
        }
        self.go_home();
        self.projection.forget();
        is_complete
    }

    /// Sets what it costs at least to bring each derived column to each of its cells.
    pub fn open_floors(&mut self, axes: &mut [Axis], trees: &Trees, cap: f64) {
        let (first, is_largest) = (
            self.first_derived,
            self.solver.person.game.cost.combination() == Combination::Largest,
        );
        for step in (1..FLOORS).filter(|_| !is_largest) {
            let floor = cap * (step as f64 / FLOORS as f64).powi(2);
            self.ranges(floor, |index, range| {
                if index >= first && !range.is_none() {
                    let axis = &mut axes[index];
                    let [low, high] = [range.low, range.high].map(|end| axis.option_of(trees, end));
                    let beyond =
                        (0..axis.floors.len()).filter(|option| !(low..=high).contains(option));
                    beyond.for_each(|option| axis.floors[option] = floor);
                }
            });
        }
    }

    pub fn go_home(&mut self) {
        self.x.clone_from(&self.solver.person.start);
        self.follower.copy_from(&self.solver.person);
        self.is_projecting = false;
    }

    /// Whether the local search has a reason to move along an axis, beside its own leaves.
    pub fn matters(&self, index: usize) -> Option<bool> {
        let is_linked = self.links.each.get(index).is_some_and(|group| group.is_linked());
        (is_linked || index >= self.first_derived).then_some(is_linked)
    }

    pub fn shift(&mut self, leaves: &mut Leaves, trees: &Trees, index: usize, to: usize) {
        if index >= self.first_derived || leaves.point[index] == to {
            return;
        }
        leaves.place(index, to);
        if let Some(group) = self.links.each.get(index) {
            self.x[index] = leaves.axes[index].values[to];
            self.follower.allows(group, &self.x);
            for &k in &group.derived {
                let (axis, value) =
                    (self.first_derived + k, self.follower.values[self.links.derived[k].1]);
                leaves.place(axis, leaves.axes[axis].option_of(trees, value));
            }
        }
    }

    /// Adds to an axis's `gains` what its derived columns gain, as if no leaf read two of them.
    pub fn profile(&mut self, leaves: &mut Leaves, trees: &Trees, index: usize, gains: &mut [f64]) {
        let Some(group) = self.links.each.get(index).filter(|group| group.is_linked()) else {
            return;
        };
        self.profiles.resize_with(self.profiles.len().max(group.derived.len()), Vec::new);
        for (&k, own) in group.derived.iter().zip(&mut self.profiles) {
            leaves.profile_alone(self.first_derived + k, own);
        }
        let here = leaves.point[index];
        // The point's own option is last, which leaves the nodes as they were.
        for option in (0..gains.len()).filter(|&option| option != here).chain([here]) {
            if gains.len() > 1 {
                self.x[index] = leaves.axes[index].values[option];
            }
            gains[option] += if self.follower.allows(group, &self.x) { 0.0 } else { FORBIDDEN };
            for (&k, own) in group.derived.iter().zip(&self.profiles) {
                let (axis, value) =
                    (self.first_derived + k, self.follower.values[self.links.derived[k].1]);
                gains[option] +=
                    own[leaves.axes[axis].option_of(trees, value)] - own[leaves.point[axis]];
            }
        }
        leaves.work += 4 * gains.len() * group.nodes.len();
    }

    /// Writes the point's numbers into `row`, and returns what its variables cost before
    /// `cost_scale`; infinite if the game does not allow it.
    pub fn write(&mut self, axes: &[Axis], point: &[usize], row: &mut [f64]) -> f64 {
        self.trial.clone_from(&self.solver.person.start);
        for (k, x) in self
            .trial
            .iter_mut()
            .enumerate()
            .filter(|(k, _)| axes[*k].values.len() > 1 || self.is_projecting)
        {
            match self.is_projecting && self.projection.places(k) {
                true => *x = self.x[k],
                false if point[k] != axes[k].home || axes[k].is_choice => {
                    *x = axes[k].values[point[k]]
                }
                false => {}
            }
        }
        let person = &mut self.solver.person;
        if !person.allows(&self.links.whole, &self.trial) {
            return f64::INFINITY;
        }
        person.changes(&self.trial, |column, value| row[column] = value);
        person.total_cost(&self.trial)
    }
}
