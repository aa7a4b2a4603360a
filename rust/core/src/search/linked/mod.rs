//! The inner problem in a game with links: branch and bound over boxes of moves.
//!
//! On each box the formulas are enclosed between planes, which leaves a convex problem and so a
//! bound. Tangent planes lead from its solution to a move that is truly allowed. Under a sum of
//! squares, any better move lies in a small ball around that solution, so most proofs only shrink
//! the box and never split it. The work is limited, and the result says if it sufficed.

mod branching;
mod descent;
mod folded;
mod line;
mod mlp;
mod planes;
mod program;
mod relaxation;
mod scatter;
mod simplex;
mod squares;

pub use line::LinkedLine;
pub use mlp::LinkedMlp;

use crate::cost::Combination;
use crate::formula::Interval;
use crate::game::{Group, Person};
use crate::parallel::Workers;
use crate::simd::Real;
use crate::table::TileView;
use planes::Planes;
use relaxation::{Part, Relaxation, Scene, UNDECIDED};

/// As a share of the gain: a move is proven the cheapest if none can be cheaper by more. The second
/// is for columns of `f32`.
const TOLERANCES: [f64; 2] = [1e-7, 1e-5];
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
}
