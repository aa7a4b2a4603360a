//! The inner problem in a game with links: branch and bound over boxes of moves.
//!
//! On each box the formulas are enclosed between planes, which leaves a convex problem and so a
//! bound. Tangent planes lead from its solution to a move that is truly allowed. Under a sum of
//! squares, any better move lies in a small ball around that solution, so most proofs only shrink
//! the box and never split it. The work is limited, and the result says if it sufficed.

mod folded;
mod line;
mod mlp;
mod planes;
mod program;
mod relaxation;
mod simplex;
mod squares;

pub use line::LinkedLine;
pub use mlp::LinkedMlp;

use crate::cost::Combination;
use crate::formula::Interval;
use crate::game::{BUDGET_SLACK, Condition, Group, Person};
use crate::parallel::Workers;
use crate::simd::Real;
use crate::table::TileView;
use planes::Planes;
use relaxation::{Part, Relaxation, Scene, UNDECIDED};

/// As a share of the gain: a move is proven the cheapest if none can be cheaper by more. The second
/// is for columns of `f32`.
const TOLERANCES: [f64; 2] = [1e-7, 1e-5];
/// The boxes that are visited while the gap to the bound is above each share.
const VISITS: [(f64, f64); 4] = [(f64::MAX, 1500.0), (1e-2, 400.0), (1e-4, 120.0), (0.0, 40.0)];
/// Tangent steps end when none moves by more reaches than this, or after so many.
const SETTLED: (f64, usize) = (2e-4, 8);
/// A coupled cost is searched as a sum of squares, over this many times its budget.
const STAND_IN: f64 = 16.0;

/// `weight` times a node, which counts as `missing` where it has no value.
#[derive(Clone, Copy)]
pub struct Summand {
    pub node: usize,
    pub weight: f64,
    pub missing: f64,
}

impl Summand {
    pub fn of(node: usize, weight: f64) -> Self {
        Self { node, weight, missing: f64::NAN }
    }

    fn at(&self, values: &[f64]) -> f64 {
        if values[self.node].is_nan() { self.missing } else { self.weight * values[self.node] }
    }

    fn range(&self, planes: &Planes) -> Interval {
        let (plane, missing) = (planes.all[self.node], Interval::point(self.missing));
        match plane.range.is_none() {
            true => missing,
            false if plane.is_partial => plane.range.scaled(self.weight).hull(missing),
            false => plane.range.scaled(self.weight),
        }
    }
}

/// A sum that a move must bring up to `least`, or with `is_strict` past it.
#[derive(Clone, Default)]
pub struct Demand {
    pub sum: Vec<Summand>,
    pub least: f64,
    pub is_strict: bool,
    /// How far short it may seem to fall through rounding, and still be accepted.
    pub doubt: f64,
}

impl Demand {
    pub fn at(&self, values: &[f64]) -> f64 {
        self.sum.iter().map(|own| own.at(values)).sum()
    }

    pub fn is_met(&self, values: &[f64]) -> bool {
        self.at(values) > self.least || (!self.is_strict && self.at(values) == self.least)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// The cheapest move that meets the demands. Its value is its cost.
    Cheapest,
    /// The affordable move with the most of the first demand's sum. Its value is minus that sum.
    Highest,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Tangent steps alone, with whole steps taken in part: for training.
    Relaxed,
    /// Tangent steps to an allowed move.
    Local,
    /// Branch and bound, with this multiple of the usual work.
    Proof(f64),
}

/// One search among the moves of a group's features.
pub struct Task<'a> {
    pub group: &'a Group,
    pub goal: Goal,
    pub effort: Effort,
    /// The most that the features may cost, before `cost_scale`.
    pub budget: f64,
    /// Has the last word on whether a move, which the person has just tried, meets the demands.
    pub accepts: &'a dyn Fn(&Person, &[f64]) -> bool,
    /// Present if the group is the whole game, and its one demand a linear score.
    pub workers: Option<&'a Workers>,
}

#[derive(Clone, Copy)]
pub struct Solution {
    /// That of the move in [`Solver::best`], if one was found.
    pub value: Option<f64>,
    /// Present unless the search ran to its end: no move has a lower value.
    pub bound: Option<f64>,
}

pub struct Solver {
    pub person: Person,
    pub demands: Vec<Demand>,
    /// Where the next search may go. It must hold each level at one value.
    pub bounds: Vec<Interval>,
    pub best: Vec<f64>,
    /// Counts the convex problems.
    pub work: usize,
    value: Option<f64>,
    /// A move must have a lower value than this to be worth finding.
    bar: f64,
    relaxation: Relaxation,
    /// The boxes that are left, each with its bound.
    open: Vec<(f64, Part)>,
    trial: Vec<f64>,
    spare: [Part; 2],
}

impl Solver {
    pub fn new(person: Person) -> Self {
        let relaxation = Relaxation::new(&person);
        let (demands, bounds, best, open, trial, spare) = Default::default();
        Self {
            person,
            demands,
            bounds,
            best,
            work: 0,
            value: None,
            bar: 0.0,
            relaxation,
            open,
            trial,
            spare,
        }
    }

    pub fn open<T: Real>(&mut self, tile: TileView<T>, lane: usize) {
        self.person.open(tile, lane);
        self.relaxation.planes.open(&self.person);
        self.bounds.clear();
        self.bounds.extend(self.person.start.iter().map(|&value| Interval::point(value)));
    }

    fn is_coupled(&self) -> bool {
        self.person.game.cost.combination() == Combination::Coupled
    }

    /// The key that the relaxation may spend for this cost.
    fn key(&self, cost: f64) -> f64 {
        if self.is_coupled() {
            STAND_IN * cost.max(cost * cost)
        } else {
            self.person.game.cost.key(cost)
        }
    }

    /// The values that feature `k` can take alone for this cost.
    pub fn range(&self, k: usize, cost: f64) -> Interval {
        let key = self.key(cost) * (1.0 + 1e-12);
        self.person.range(k, if self.relaxation.is_squares { key.sqrt() } else { key })
    }

    /// Encloses the group's nodes over `bounds`, and returns a function from each to its range.
    pub fn ranges(&mut self, group: &Group) -> impl Fn(usize) -> Interval {
        self.relaxation.planes.enclose(&self.person, group, &self.bounds, false);
        |node| self.relaxation.planes.all[node].range
    }

    /// The slope of the first demand's sum in each feature, at `at`.
    pub fn slopes(&mut self, group: &Group, at: &[f64]) -> &[f64] {
        let part = &mut self.spare[0];
        part.bounds.clone_from(&self.bounds);
        let scene = Scene { person: &self.person, group, part, at: Some(at) };
        self.relaxation.enclose(&scene);
        self.relaxation.sum(&scene, &self.demands[0].sum, 0.0);
        &self.relaxation.slopes
    }

    /// Searches `bounds` for a move with a value of at most `bar`.
    pub fn solve(&mut self, task: &Task, bar: f64) -> Solution {
        (self.value, self.bar) = (None, bar);
        let (_, mut root) = self.open.pop().unwrap_or_default();
        root.bounds.clone_from(&self.bounds);
        root.chosen.clear();
        root.chosen.resize(self.person.allowances.len(), UNDECIDED);
        let mut bound = self.fold(task);
        if let Effort::Proof(effort) = task.effort {
            bound = self.branch(task, (bound, root), effort);
        } else {
            if !self.is_settled(task, bound) {
                let mut at = std::mem::take(&mut self.trial);
                at.clear();
                let start = self.person.start.iter().zip(&root.bounds);
                at.extend(start.map(|(value, own)| value.clamp(own.low, own.high)));
                self.descend(task, &root, &mut at);
                self.trial = at;
            }
            self.open.push((bound, root));
        }
        Solution { value: self.value, bound: (!self.is_settled(task, bound)).then_some(bound) }
    }

    /// The scale of values: the person's budget, or what a reach gains.
    fn scale(&self, task: &Task) -> f64 {
        if task.goal == Goal::Cheapest {
            self.person.budget
        } else {
            1e3 * self.relaxation.gain_norm
        }
    }

    /// Whether no move with this bound on its value is worth finding.
    fn is_settled(&self, task: &Task, bound: f64) -> bool {
        let tolerance = TOLERANCES[usize::from(self.person.epsilon > f64::EPSILON)];
        self.value.map_or(bound > self.bar, |value| bound >= value - tolerance * self.scale(task))
    }

    /// Returns a bound on the value of every move that it has not ruled out.
    fn branch(&mut self, task: &Task, (known, root): (f64, Part), effort: f64) -> f64 {
        self.open.clear();
        self.open.push((known, root));
        for visits in 0.. {
            let lowest = (0..self.open.len())
                .rev()
                .min_by(|&a, &b| self.open[a].0.total_cmp(&self.open[b].0));
            let Some(lowest) = lowest else { break };
            let bound = self.open[lowest].0;
            let gap = self.value.map_or(f64::MAX, |value| (value - bound) / self.scale(task));
            let most = VISITS.iter().find(|limit| gap >= limit.0).map_or(0.0, |limit| limit.1);
            if self.is_settled(task, bound) || f64::from(visits) >= most * effort {
                return if self.is_coupled() { known } else { bound };
            }
            let (bound, part) = self.open.swap_remove(lowest);
            self.visit(task, bound, part, visits);
        }
        if self.is_coupled() { known } else { f64::INFINITY }
    }

    fn visit(&mut self, task: &Task, mut bound: f64, mut part: Part, visits: u32) {
        let mut has_descended = false;
        for round in 0.. {
            let most = self.key(if task.goal == Goal::Cheapest {
                self.value.unwrap_or(self.bar)
            } else {
                task.budget
            });
            let size = self.size(task, &part);
            self.work += 1;
            let mut scene =
                Scene { person: &self.person, group: task.group, part: &mut part, at: None };
            let Some(found) = self.relaxation.solve(&mut scene, &self.demands, task.goal, most)
            else {
                return;
            };
            bound = bound.max(match task.goal {
                Goal::Highest => {
                    self.relaxation.note_errors(
                        &scene,
                        &self.demands[0].sum,
                        self.relaxation.gain_norm,
                    );
                    found
                }
                Goal::Cheapest if self.is_coupled() => found / STAND_IN,
                Goal::Cheapest => self.person.game.cost.of_key(found),
            });
            let mut x = std::mem::take(&mut self.trial);
            x.clone_from(&self.relaxation.x);
            self.offer(task, &x);
            let is_first = round == 0 && (visits == 0 || self.value.is_none());
            let shrinks = |this: &Self, part: &mut Part| {
                if task.goal == Goal::Cheapest && this.relaxation.is_squares {
                    this.shrink(task, part, &x, this.key(this.value.unwrap_or(this.bar)) - found);
                }
                this.size(task, part) < 0.8 * size
            };
            let is_open = |this: &Self| !this.is_settled(task, bound);
            let is_due = is_first
                || (!has_descended && (visits < 4 || visits % 4 == 0) && !shrinks(self, &mut part));
            if is_open(self) && is_due && part.bounds.iter().all(|own| own.width() >= 0.0) {
                let (errors, mut at) = (self.relaxation.errors.clone(), x.clone());
                self.descend(task, &part, &mut at);
                (self.relaxation.errors, has_descended) = (errors, !is_first || visits > 0);
            }
            let is_smaller = shrinks(self, &mut part);
            let is_open = is_open(self) && part.bounds.iter().all(|own| own.width() >= 0.0);
            if is_open && !is_smaller {
                self.split(task, bound, &part, &x);
            }
            self.trial = x;
            if !(is_open && is_smaller) {
                return;
            }
        }
    }

    /// The sum of the box's sides, in reaches.
    fn size(&self, task: &Task, part: &Part) -> f64 {
        let sides =
            task.group.features.iter().map(|&k| part.bounds[k].width() / self.person.reaches[k]);
        sides.filter(|&side| side > 0.0).sum()
    }

    /// A move whose key is within `gap` of the relaxed one's is within its root of that move.
    fn shrink(&self, task: &Task, part: &mut Part, x: &[f64], gap: f64) {
        let radius = gap.max(0.0).sqrt() + 1e-9;
        for &k in &task.group.features {
            let (own, most) = (&mut part.bounds[k], radius * self.person.reaches[k]);
            if x[k] - most > own.low {
                own.low = self.person.allowed(k, x[k] - most, 1.0);
            }
            if x[k] + most < own.high {
                own.high = self.person.allowed(k, x[k] + most, -1.0);
            }
        }
    }

    /// Divides a box whose relaxed move `x` is not good enough.
    fn split(&mut self, task: &Task, bound: f64, part: &Part, x: &[f64]) {
        self.person.allows(task.group, x);
        let person = &self.person;
        if let Some((id, ways)) =
            task.group.rules.iter().find_map(|&rule| broken_or(person, part, rule))
        {
            for &way in ways {
                let mut child = part.clone();
                child.chosen[id] = way;
                self.open.push((bound, child));
            }
            return;
        }
        let off = |k: usize| {
            (person.allowed(k, x[k], 1.0) - x[k]).min(x[k] - person.allowed(k, x[k], -1.0))
        };
        let off = |k: usize| {
            if person.links.features[k].is_discrete() { off(k) / person.reaches[k] } else { 0.0 }
        };
        let need = |&k: &usize| {
            off(k).max(self.relaxation.errors[k])
                + 1e-12 * part.bounds[k].width() / person.reaches[k]
        };
        let is_wide = |&&k: &&usize| part.bounds[k].width() > 1e-13 * person.reaches[k];
        let Some(&k) =
            task.group.features.iter().filter(is_wide).max_by(|a, b| need(a).total_cmp(&need(b)))
        else {
            return;
        };
        let (whole, start) = (part.bounds[k], person.start[k]);
        let is_between =
            off(k) > self.relaxation.errors[k] && whole.low < x[k] && x[k] < whole.high;
        let ends = if !is_between && person.is_rounded && whole.contains(start) {
            // Staying keeps the stored values, and the least move replaces them.
            vec![person.next(k, start, -1.0), start, start, person.next(k, start, 1.0)]
        } else {
            let below = person.allowed(k, if is_between { x[k] } else { whole.middle() }, -1.0);
            let is_smooth =
                !person.links.features[k].is_discrete() && person.epsilon == f64::EPSILON;
            vec![below, if is_smooth { below.next_up() } else { person.next(k, below, 1.0) }]
        };
        for ends in [&[whole.low], &ends[..], &[whole.high]].concat().chunks(2) {
            if ends[0] <= ends[1] && ends != [whole.low, whole.high] {
                let mut child = part.clone();
                child.bounds[k] = Interval { low: ends[0], high: ends[1] };
                self.open.push((bound, child));
            }
        }
    }

    /// Follows tangents from `at`, fixes whole steps a few at a time, and then aims past whatever
    /// the point still falls short of.
    fn descend(&mut self, task: &Task, part: &Part, at: &mut Vec<f64>) {
        let [mut held, mut part_now] = std::mem::take(&mut self.spare);
        held.bounds.clone_from(&part.bounds);
        held.chosen.clone_from(&part.chosen);
        self.relaxation.pushes.clear();
        self.relaxation.pushes.resize(part.chosen.len() + self.demands.len(), 0.0);
        self.relaxation.is_pushing = false;
        let most = if task.goal == Goal::Cheapest {
            4.0 * self.key(self.bar)
        } else {
            self.key(task.budget)
        };
        let most =
            if task.goal == Goal::Highest && self.is_coupled() { most / STAND_IN } else { most };
        let mut pushes = 0;
        for round in 0..3 * SETTLED.1 {
            self.work += 1;
            part_now.bounds.clone_from(&held.bounds);
            std::mem::swap(&mut part_now.chosen, &mut held.chosen);
            let mut scene = Scene {
                person: &self.person,
                group: task.group,
                part: &mut part_now,
                at: Some(at),
            };
            let found = self.relaxation.solve(&mut scene, &self.demands, task.goal, most);
            std::mem::swap(&mut part_now.chosen, &mut held.chosen);
            if found.is_none() {
                break;
            }
            let (x, features) = (&self.relaxation.x, &task.group.features);
            let is_far = |&k: &usize| (x[k] - at[k]).abs() > SETTLED.0 * self.person.reaches[k];
            let is_moving = features.iter().any(is_far) && round < SETTLED.1;
            // Tangents can overshoot to and fro.
            let share = if is_moving && round >= SETTLED.1 / 2 { 0.5 } else { 0.0 };
            at.iter_mut().zip(x).for_each(|(at, &x)| *at = x + share * (*at - x));
            if is_moving || (task.effort != Effort::Relaxed && self.round_some(task, &mut held, at))
            {
                continue;
            }
            pushes += 1;
            if self.offer(task, at) || pushes > 4 {
                break;
            }
            self.relaxation.is_pushing = true;
        }
        if task.goal == Goal::Highest && self.value.is_none() && !self.offer(task, at) {
            self.person.retreat(at);
            self.offer(task, at);
        }
        self.spare = [held, part_now];
    }

    /// Holds the coarser half of the features that are between two allowed values. False if none is.
    fn round_some(&self, task: &Task, part: &mut Part, x: &mut [f64]) -> bool {
        let (person, mut between) = (&self.person, Vec::new());
        for &k in &task.group.features {
            let [below, above] = [-1.0, 1.0].map(|sign| person.allowed(k, x[k], sign));
            if person.links.features[k].is_discrete() && below < above {
                between.push(((above - below) / person.reaches[k], k, below, above));
            } else {
                x[k] = self.nearest(task, k, x[k]);
            }
        }
        between.sort_by(|a, b| b.0.total_cmp(&a.0));
        let is_smooth =
            |&k: &usize| !person.links.features[k].is_discrete() && x[k] != person.start[k];
        // Nothing makes up for the last one: it must not fall short, or overspend.
        let is_last = between.len() == 1 && !task.group.features.iter().any(is_smooth);
        for &(_, k, below, above) in &between[..between.len().div_ceil(2)] {
            let outward = (x[k] > person.start[k]) == (task.goal == Goal::Cheapest);
            let rises = if is_last { outward } else { above - x[k] < x[k] - below };
            x[k] =
                (if rises { above } else { below }).clamp(part.bounds[k].low, part.bounds[k].high);
            part.bounds[k] = Interval::point(x[k]);
        }
        !between.is_empty()
    }

    /// An allowed value next to `aim`. A move that spends its whole budget cannot round outwards.
    fn nearest(&self, task: &Task, k: usize, aim: f64) -> f64 {
        let [below, above] = [-1.0, 1.0].map(|sign| self.person.allowed(k, aim, sign));
        let is_inward = task.goal == Goal::Highest && !self.person.links.features[k].is_discrete();
        let falls = if is_inward { aim > self.person.start[k] } else { aim - below < above - aim };
        if falls { below } else { above }
    }

    /// Keeps the allowed move nearest `aim` if it is the best so far. True if it meets the task,
    /// or would if its cost did not count.
    fn offer(&mut self, task: &Task, aim: &[f64]) -> bool {
        let mut x = std::mem::take(&mut self.relaxation.x);
        x.copy_from_slice(aim);
        for &k in task.group.features.iter().filter(|_| task.effort != Effort::Relaxed) {
            x[k] = self.nearest(task, k, x[k]).clamp(self.bounds[k].low, self.bounds[k].high);
        }
        let is_met = self.person.allows(task.group, &x) && (task.accepts)(&self.person, &x);
        let cost = if is_met { self.person.cost(&task.group.features, &x) } else { f64::INFINITY };
        let rounding = if task.goal == Goal::Highest { BUDGET_SLACK / 2.0 } else { 1e-12 };
        let is_affordable = cost <= task.budget * (1.0 + rounding);
        let value = if task.goal == Goal::Cheapest {
            cost
        } else {
            -self.demands[0].at(&self.person.values)
        };
        if is_affordable && self.value.map_or(value <= self.bar, |best| value < best) {
            self.value = Some(value);
            self.best.clone_from(&x);
        }
        self.relaxation.x = x;
        is_met && (is_affordable || task.goal == Goal::Cheapest)
    }
}

/// An "or" within a condition that the last move breaks and the box leaves open, with its parts.
fn broken_or<'a>(person: &'a Person, part: &Part, id: usize) -> Option<(usize, &'a [usize])> {
    match &person.links.conditions[id] {
        Condition::Compare(..) => None,
        Condition::All(parts) => parts.iter().find_map(|&own| broken_or(person, part, own)),
        Condition::Any(_) if part.chosen[id] != UNDECIDED => {
            broken_or(person, part, part.chosen[id])
        }
        Condition::Any(parts) => (!person.holds(id)).then_some((id, parts)),
    }
}
