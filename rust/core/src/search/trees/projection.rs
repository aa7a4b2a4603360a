//! Branch and bound in a game with links. A box's cheapest point is no longer its corner: each group
//! of linked columns is placed at the cheapest allowed move inside the box.

use super::axis::{Axis, Span, bounds_of_cell, ends};
use super::leaves::Leaves;
use super::linked_axes::LinkedAxes;
use crate::cost::Combination;
use crate::game::{Links, Person};
use crate::policy::Trees;
use crate::search::linked::{Demand, Effort, Goal, Summand, Task};

/// Ways to combine the levels of one group's one-hot choices.
const MOST_COMBINATIONS: usize = 4096;
/// The steps of the tree search that one convex problem counts for.
const WORK: usize = 150;

/// As the search adds costs up.
#[derive(Clone, Copy, Default)]
struct GroupCost {
    found: f64,
    /// How much cheaper another move inside the box might be.
    doubt: f64,
}

pub struct Projection {
    /// For each axis, the linked group that it is in.
    group_of: Vec<Option<usize>>,
    costs: Vec<GroupCost>,
    /// The states that entering a smaller box has replaced.
    saved: Vec<(GroupCost, usize)>,
    saved_x: Vec<f64>,
    /// For each axis, the part of an option's least cost that the point has already paid.
    pub paid: Vec<f64>,
    /// The point's cost, and the sum of the groups' doubts.
    pub cost: f64,
    pub doubt: f64,
    /// The least cost that some box might hold, though it was given up.
    pub open: f64,
    pub has_floors: bool,
}

impl Projection {
    pub fn new(links: &Links, first_derived: usize) -> Self {
        let mut group_of = vec![None; first_derived + links.derived.len()];
        for (at, group) in links.groups.iter().enumerate().filter(|(_, own)| own.is_linked()) {
            let derived = group.derived.iter().map(|k| first_derived + k);
            group
                .features
                .iter()
                .chain(&group.levels)
                .copied()
                .chain(derived)
                .for_each(|axis| group_of[axis] = Some(at));
        }
        let (paid, costs) =
            (vec![0.0; group_of.len()], vec![GroupCost::default(); links.groups.len()]);
        let (saved, saved_x, cost, doubt, open, has_floors) = Default::default();
        Self { group_of, costs, saved, saved_x, paid, cost, doubt, open, has_floors }
    }

    pub fn places(&self, axis: usize) -> bool {
        self.group_of[axis].is_some()
    }

    /// Call this when the axes are opened anew.
    pub fn forget(&mut self) {
        self.has_floors = false;
    }

    /// Notes that the box of the point is given up.
    pub fn close(&mut self) {
        if self.doubt > 0.0 {
            self.open = self.open.min(self.cost - self.doubt);
        }
    }
}

impl LinkedAxes {
    /// Starts on the box of all options, with the point at home.
    pub fn begin(&mut self, leaves: &mut Leaves, trees: &Trees, spans: &[Span]) {
        if !std::mem::replace(&mut self.projection.has_floors, true) {
            self.open_floors(&mut leaves.axes, trees, leaves.cap);
        }
        self.x.clone_from(&self.solver.person.start);
        self.is_projecting = true;
        self.projection.costs.fill(GroupCost::default());
        self.projection.saved.clear();
        self.projection.saved_x.clear();
        self.add_up(leaves, spans);
    }

    /// Moves to the cheapest point of a box that was narrowed on one axis. False if that costs more
    /// than `limit`. [`LinkedAxes::leave`] takes it back either way.
    pub fn enter(
        &mut self,
        leaves: &mut Leaves,
        trees: &Trees,
        (spans, index): (&[Span], usize),
        limit: f64,
    ) -> bool {
        let Some(at) = self.projection.group_of[index] else {
            leaves.place(index, leaves.axes[index].nearest(spans[index]));
            self.add_up(leaves, spans);
            return true;
        };
        let own = &mut self.projection;
        own.saved.push((own.costs[at], own.saved_x.len()));
        own.saved_x.extend(&self.x);
        let others = own.cost - own.doubt - (own.costs[at].found - own.costs[at].doubt);
        let is_found = self.project(leaves, trees, (spans, at), (others, limit));
        self.add_up(leaves, spans);
        is_found
    }

    pub fn leave(
        &mut self,
        leaves: &mut Leaves,
        trees: &Trees,
        (spans, index): (&[Span], usize),
        corner: usize,
    ) {
        match self.projection.group_of[index]
            .and_then(|at| Some((at, self.projection.saved.pop()?)))
        {
            None => leaves.place(index, corner),
            Some((at, (cost, start))) => {
                self.x.copy_from_slice(&self.projection.saved_x[start..]);
                self.projection.saved_x.truncate(start);
                self.projection.costs[at] = cost;
                self.place(leaves, trees, at);
            }
        }
        self.add_up(leaves, spans);
    }

    /// Moves to the cheapest point that is in the same leaves as `row`. False if it finds none.
    pub fn enter_leaves_of(
        &mut self,
        leaves: &mut Leaves,
        trees: &Trees,
        (spans, row): (&mut [Span], &[f64]),
        limit: f64,
    ) -> bool {
        for index in 0..spans.len() {
            if let Some(&value) = row.get(leaves.axes[index].column) {
                leaves.place(index, leaves.axes[index].option_of(trees, value));
            }
        }
        for &(index, span) in leaves.current.iter().flat_map(|&leaf| leaves.needs(leaf as usize)) {
            let index = index as usize;
            spans[index] = leaves.axes[index].meet(spans[index], span).unwrap_or(spans[index]);
        }
        (0..spans.len())
            .for_each(|index| leaves.place(index, leaves.axes[index].nearest(spans[index])));
        let (links, open) = (self.links.clone(), self.projection.open);
        let mut linked = (0..links.groups.len()).filter(|&at| links.groups[at].is_linked());
        let is_found = linked.all(|at| self.project(leaves, trees, (spans, at), (0.0, limit)));
        self.projection.open = open;
        self.add_up(leaves, spans);
        is_found
    }

    /// Places one group, given what the `others` cost at least.
    fn project(
        &mut self,
        leaves: &mut Leaves,
        trees: &Trees,
        (spans, at): (&[Span], usize),
        (others, limit): (f64, f64),
    ) -> bool {
        let (links, solver) = (self.links.clone(), &mut self.solver);
        let (group, axes, cost) =
            (&links.groups[at], &leaves.axes, solver.person.game.cost.clone());
        let is_largest = cost.combination() == Combination::Largest;
        let (worth, share) = (
            solver.person.budget,
            if is_largest { links.features.len().max(1) as f64 } else { 1.0 },
        );
        let left = limit.min(leaves.cap) - if is_largest { 0.0 } else { others };
        solver.demands.clear();
        for &k in &group.derived {
            let (axis, node) = (self.first_derived + k, links.derived[k].1);
            let (floor, ceiling) = edges(&axes[axis], trees, spans[axis]);
            for (weight, least) in
                [(1.0, floor), (-1.0, -ceiling)].into_iter().filter(|own| own.1.is_finite())
            {
                let sum = vec![Summand::of(node, weight)];
                solver.demands.push(Demand { sum, least, is_strict: weight > 0.0, doubt: 0.0 });
            }
        }
        let demands = solver.demands.clone();
        let accepts =
            |person: &Person, _: &[f64]| demands.iter().all(|own| own.is_met(&person.values));
        let (mut best, mut bound) = (None, f64::INFINITY);
        let count = group
            .levels
            .iter()
            .fold(1, |count: usize, &k| count.saturating_mul(axes[k].values.len()));
        // Prices add to a cost and not to its key, so their best mix depends on the other groups.
        let is_mixed =
            count > 1 && !group.features.is_empty() && (is_largest || cost.key(2.0) != 2.0);
        for mut combination in 0..count.min(MOST_COMBINATIONS) {
            let mut price = 0.0;
            for &k in &group.levels {
                let option = combination % axes[k].values.len();
                combination /= axes[k].values.len();
                price += axes[k].costs[option];
                solver.bounds[k] = crate::formula::Interval::point(axes[k].values[option]);
            }
            let most = best.map_or(left, |best: f64| best * share).min(left) - price;
            let budget = cost.of_key(most) * worth;
            let is_possible = most >= 0.0
                && group.features.iter().all(|&k| {
                    let ((floor, ceiling), (first, last), axis) =
                        (edges(&axes[k], trees, spans[k]), ends(spans[k]), &axes[k]);
                    let low = if first > axis.home {
                        axis.values[first]
                    } else {
                        solver.person.allowed(k, floor.next_up(), 1.0)
                    };
                    let high = if last < axis.home {
                        axis.values[last]
                    } else {
                        solver.person.allowed(k, ceiling, -1.0)
                    };
                    let (range, start) = (solver.range(k, budget), solver.person.start[k]);
                    // Whole steps are counted with some slack, which must not cross a threshold.
                    let low = if low <= floor && floor.is_finite() {
                        solver.person.next(k, low, 1.0)
                    } else {
                        low
                    };
                    let own = &mut solver.bounds[k];
                    (own.low, own.high) = (range.low.max(low), range.high.min(high));
                    own.low <= own.high && start.is_finite()
                });
            if !is_possible {
                continue;
            }
            let (goal, effort) = (Goal::Cheapest, Effort::Proof(0.5 * trees.effort.max(0.1)));
            let found = solver.solve(
                &Task { group, goal, effort, budget, accepts: &accepts, workers: None },
                budget,
            );
            let summed = |own: f64| cost.key(own / worth) / share + price;
            bound = bound.min(found.bound.or(found.value).map_or(f64::INFINITY, summed));
            if let Some(own) =
                found.value.map(summed).filter(|&own| best.is_none_or(|best| own < best))
            {
                best = Some(own);
                group
                    .features
                    .iter()
                    .chain(&group.levels)
                    .for_each(|&k| self.x[k] = solver.best[k]);
            }
        }
        leaves.work += WORK * std::mem::take(&mut solver.work);
        let bound = if is_mixed || count > MOST_COMBINATIONS { 0.0 } else { bound };
        let Some(found) = best else {
            self.projection.open = self.projection.open.min(others + bound);
            return false;
        };
        self.projection.costs[at] = GroupCost { found, doubt: (found - bound).max(0.0) };
        self.place(leaves, trees, at);
        true
    }

    /// Puts a group's axes where its variables are.
    fn place(&mut self, leaves: &mut Leaves, trees: &Trees, at: usize) {
        let (group, person) = (&self.links.groups[at], &mut self.solver.person);
        person.allows(group, &self.x);
        let variables = group.features.iter().chain(&group.levels).map(|&k| (k, self.x[k]));
        let derived = group
            .derived
            .iter()
            .map(|&k| (self.first_derived + k, person.values[self.links.derived[k].1]));
        for (axis, value) in variables.chain(derived) {
            leaves.place(axis, leaves.axes[axis].option_of(trees, value));
        }
    }

    fn add_up(&mut self, leaves: &Leaves, spans: &[Span]) {
        let own = &mut self.projection;
        (own.cost, own.doubt) = (0.0, 0.0);
        for (index, axis) in leaves.axes.iter().enumerate() {
            own.paid[index] = axis.least_cost(spans[index]);
            own.cost += if own.group_of[index].is_none() { own.paid[index] } else { 0.0 };
        }
        for (group, cost) in
            self.links.groups.iter().zip(&own.costs).filter(|(own, _)| own.is_linked())
        {
            let least = cost.found - cost.doubt;
            let beyond_corner =
                (least - group.features.iter().map(|&k| own.paid[k]).sum::<f64>()).max(0.0);
            group.features.iter().for_each(|&k| own.paid[k] += beyond_corner);
            group.derived.iter().for_each(|&k| own.paid[self.first_derived + k] = least);
            (own.cost, own.doubt) = (own.cost + cost.found, own.doubt + cost.doubt);
        }
    }
}

/// The values in a span of options are above the first, and up to the second.
fn edges(axis: &Axis, trees: &Trees, span: Span) -> (f64, f64) {
    let ((first, last), thresholds) = (ends(span), &trees.thresholds[axis.column]);
    let cell = |option: usize| bounds_of_cell(thresholds, axis.cell_of(option));
    (
        if first > 0 { cell(first).0 } else { f64::NEG_INFINITY },
        if last + 1 < axis.values.len() { cell(last).1 } else { f64::INFINITY },
    )
}
