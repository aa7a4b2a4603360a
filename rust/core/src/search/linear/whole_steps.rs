//! Branch and bound over whole steps, for any cost that can solve its continuous relaxation.
//!
//! Columns are fixed one at a time, coarsest first, at values that go outward from the relaxed
//! optimum. The relaxed cost is convex in that value, so a side ends at its first hopeless one.
//! Many columns go to the [`Knapsack`] instead, if the cost allows.

use super::knapsack::{Knapsack, Target};
use super::pricing::Pricing;
use crate::cost::{Goal, Point, Problem, Relaxation, floor};
use crate::parallel::Workers;

/// Relaxations solved for one row before the search is cut short; fewer where the cost couples the
/// columns, as each takes far longer.
const NODE_LIMIT: usize = 100_000;
const COUPLED_NODE_LIMIT: usize = 20_000;
/// With more columns than this, so many moves nearly tie that branching has no proof in reach, while
/// the first ones found are close. Where costs add up, it then stops ever sooner once it has one.
const MANY_COLUMNS: f64 = 64.0;
/// Up to this many columns, branching is the quicker. The tests' games are small.
const FEW_COLUMNS: usize = if cfg!(test) { 1 } else { 12 };
/// Searches this long start to remember their states, which tames scorecards' many equal sums.
const MEMORY_AFTER: usize = 200;
/// Steps below this share of a reach give astronomically many moves that cost almost the same.
const FINE_STEP: f64 = 0.01;
/// With fine steps, a move within this share of the optimum counts as optimal.
const FINE_TOLERANCE: f64 = 1e-6;

/// Has the last word on whether a move reaches the goal.
pub type Check<'c> = Option<&'c dyn Fn(&Problem, &[f64]) -> bool>;

pub struct Search<'a> {
    workers: &'a Workers,
    pub problem: Problem,
    /// The move of the last search that found one.
    pub best: Vec<f64>,
    relaxation: Box<dyn Relaxation>,
    knapsack: Option<Box<Knapsack>>,
    goal: Goal,
    /// The cost to stay under, or the gain to exceed.
    bar: f64,
    found: Option<Point>,
    tolerance: f64,
    nodes: usize,
    /// The most nodes before any move has been found, and after.
    node_limits: [usize; 2],
    /// Whether the knapsack is asking, which leaves few columns to branch on.
    completes: bool,
    stopped: bool,
    u: Vec<f64>,
    trial: Vec<f64>,
    /// For each depth, the undominated (gain, cost) of the fixed columns, both rising.
    seen: Vec<Vec<(f64, f64)>>,
}

impl<'a> Search<'a> {
    pub fn new(
        workers: &'a Workers,
        problem: Problem,
        relaxation: Box<dyn Relaxation>,
        pricing: Option<Pricing>,
    ) -> Self {
        let pricing = pricing.filter(|pricing| pricing.whole > FEW_COLUMNS);
        let zeros = vec![0.0; problem.slopes.len()];
        let fine = problem.steps.iter().any(|&step| step < FINE_STEP);
        let share = (MANY_COLUMNS / problem.steps.len() as f64).min(1.0).powi(6);
        let additive = ((NODE_LIMIT as f64 * share) as usize).max(8);
        let enough = relaxation.cost_alone(&[]).map_or(COUPLED_NODE_LIMIT, |_| additive);
        Self {
            seen: vec![Vec::new(); problem.steps.len()],
            node_limits: [enough.max(4 * problem.steps.len()), enough],
            completes: false,
            stopped: false,
            knapsack: pricing.map(|pricing| Box::new(Knapsack::new(pricing, &problem))),
            workers,
            problem,
            relaxation,
            goal: Goal::Gain(0.0),
            bar: 0.0,
            found: None,
            tolerance: if fine { FINE_TOLERANCE } else { 1e-14 },
            nodes: 0,
            u: zeros.clone(),
            trial: zeros.clone(),
            best: zeros,
        }
    }

    /// Starts on the row whose bounds are in `problem`.
    pub fn begin(&mut self) {
        (self.nodes, self.stopped) = (0, false);
        self.knapsack.iter_mut().for_each(|knapsack| knapsack.work = 0);
        self.relaxation.prepare(&self.problem);
    }

    pub fn cut_short(&self) -> bool {
        self.stopped || self.relaxation.gave_up()
    }

    pub fn relaxation_gave_up(&self) -> bool {
        self.relaxation.gave_up()
    }

    /// The optimum if no step had to be whole.
    pub fn relaxed(&mut self, goal: Goal) -> Option<Point> {
        self.relaxation.solve(&self.problem, 0, goal, &mut self.u)
    }

    /// A lower bound on the cost of `gain`; `None` if no move gains that much.
    pub fn least_cost(&mut self, gain: f64) -> Option<f64> {
        let quick = self.relaxation.least_cost(gain);
        quick.or_else(|| self.relaxed(Goal::Gain(gain)).map(|point| point.cost))
    }

    /// The optimum among the moves that pass `check`, if it beats `bar`.
    pub fn run(&mut self, goal: Goal, bar: f64, check: Check) -> Option<Point> {
        (self.goal, self.bar, self.found) = (goal, bar, None);
        self.seen.iter_mut().for_each(Vec::clear);
        self.descend(0, check);
        self.found
    }

    /// How much more than `point` a move may cost and still beat the bar.
    fn slack(&self, point: &Point) -> f64 {
        match self.goal {
            Goal::Gain(_) => self.bar - point.cost,
            Goal::Budget(_) => (point.gain - self.bar) * point.price.max(f64::MIN_POSITIVE),
        }
    }

    fn record(&mut self, point: Point) {
        self.best.copy_from_slice(&self.u);
        self.found = Some(point);
        self.bar = match self.goal {
            Goal::Gain(_) => point.cost * (1.0 - self.tolerance),
            Goal::Budget(_) => point.gain + point.gain.abs() * self.tolerance,
        };
    }

    /// Searches below the node that fixes `u[..depth]`. False if even its relaxation is hopeless.
    fn descend(&mut self, depth: usize, check: Check) -> bool {
        self.nodes += 1;
        let limit = self.node_limits[usize::from(self.found.is_some())];
        let spent = self.nodes > if self.completes { NODE_LIMIT } else { limit };
        self.stopped |= spent;
        if spent || self.workers.check().is_err() {
            return false;
        }
        let solved = self.relaxation.solve(&self.problem, depth, self.goal, &mut self.u);
        let Some(point) = solved.filter(|point| self.slack(point) > 0.0) else { return false };
        let whole = self.problem.steps.len();
        let (mut rounding, mut integral) = (0.0, true);
        for k in depth..whole {
            let nearest = self.nearest(k) * self.problem.steps[k];
            integral &= nearest == self.u[k];
            rounding += self.extra(k, &point, self.u[k], nearest);
        }
        if integral && check.is_none_or(|passes| passes(&self.problem, &self.u)) {
            self.record(point);
            return true;
        }
        if depth == whole {
            return true;
        }
        // A check can tell apart moves of equal gain, which these shortcuts take for alike.
        let shortcuts = check.is_none();
        if let Some(mut knapsack) = self.knapsack.take_if(|_| shortcuts) {
            knapsack.open(&self.problem, self.target(), point.price);
            let (fixed, nodes) = (knapsack.pricing.whole, std::mem::take(&mut self.nodes));
            self.completes = true;
            let finished = knapsack.search(self.goal, &mut |steps| self.offer(steps, fixed), 0);
            self.stopped |= !finished;
            (self.knapsack, self.completes, self.nodes) = (Some(knapsack), false, nodes);
            return true;
        }
        if shortcuts && depth == 0 && whole < self.u.len() {
            self.try_rounding();
        }
        let spare = self.slack(&point) - rounding;
        if spare <= 0.0 || (shortcuts && self.seen_better(depth)) {
            return true;
        }
        let mut open = depth;
        while open < whole && !self.has_rival(open, &point, spare) {
            self.u[open] = self.nearest(open) * self.problem.steps[open];
            open += 1;
        }
        if open > depth {
            self.descend(open, check);
        } else {
            self.branch(depth, &point, rounding, check);
        }
        true
    }

    fn branch(&mut self, k: usize, point: &Point, rounding: f64, check: Check) {
        let (step, relaxed) = (self.problem.steps[k], self.u[k]);
        let others = rounding - self.extra(k, point, relaxed, self.nearest(k) * step);
        let below = floor(relaxed / step);
        let (mut down, mut up) = (Some(below), Some(below + 1.0));
        loop {
            let (side, stride) = match (down, up) {
                (Some(d), Some(u)) if relaxed / step - d < u - relaxed / step => (&mut down, -1.0),
                (_, Some(_)) => (&mut up, 1.0),
                (Some(_), None) => (&mut down, -1.0),
                (None, None) => return,
            };
            let count = side.take().unwrap_or_default();
            let value = count * step;
            if self.allows(k, value)
                && others + self.extra(k, point, relaxed, value) < self.slack(point)
            {
                self.u[k] = value;
                if self.descend(k + 1, check) {
                    *side = Some(count + stride);
                }
            }
        }
    }

    /// Rounds every step and lets the continuous columns make up the difference: usually optimal.
    fn try_rounding(&mut self) {
        let whole = self.problem.steps.len();
        self.trial.copy_from_slice(&self.u);
        for k in 0..whole {
            self.u[k] = self.nearest(k) * self.problem.steps[k];
        }
        let solved = self.relaxation.solve(&self.problem, whole, self.goal, &mut self.u);
        if let Some(point) = solved.filter(|point| self.slack(point) > 0.0) {
            self.record(point);
        }
        std::mem::swap(&mut self.u, &mut self.trial);
    }

    fn offer(&mut self, steps: &[f64], fixed: usize) -> Target {
        self.u.copy_from_slice(steps);
        self.descend(fixed, None);
        self.target()
    }

    fn target(&self) -> Target {
        match self.goal {
            Goal::Gain(gain) => Target { gain, cost: self.bar },
            Goal::Budget(cost) => Target { gain: self.bar, cost },
        }
    }

    /// Whether any value but the nearest could still win.
    fn has_rival(&self, k: usize, point: &Point, spare: f64) -> bool {
        let (step, count) = (self.problem.steps[k], self.nearest(k));
        let extra = |value: f64| self.extra(k, point, self.u[k], value);
        let rivals = [(count - 1.0) * step, (count + 1.0) * step];
        rivals.iter().any(|&v| self.allows(k, v) && extra(v) - extra(count * step) < spare)
    }

    /// Whether an earlier node at this depth had gained as much for no more; else notes this one.
    fn seen_better(&mut self, depth: usize) -> bool {
        let fixed = &self.u[..depth];
        let cost = (self.nodes > MEMORY_AFTER).then(|| self.relaxation.cost_alone(fixed)).flatten();
        let Some(cost) = cost else { return false };
        let gain = crate::linalg::dot(fixed, &self.problem.slopes);
        let stairs = &mut self.seen[depth];
        let above = stairs.partition_point(|state| state.0 < gain * (1.0 - 1e-14));
        if stairs.get(above).is_some_and(|state| state.1 <= cost) {
            return true;
        }
        let dearer = stairs[..above].partition_point(|state| state.1 < cost);
        let end = above + stairs[above..].partition_point(|state| state.0 <= gain);
        stairs.splice(dearer..end, [(gain, cost)]);
        false
    }

    fn nearest(&self, k: usize) -> f64 {
        floor(self.u[k] / self.problem.steps[k] + 0.5)
    }

    fn allows(&self, k: usize, value: f64) -> bool {
        self.problem.lower[k] <= value && value <= self.problem.upper[k]
    }

    fn extra(&self, k: usize, point: &Point, relaxed: f64, value: f64) -> f64 {
        self.relaxation.extra(self.problem.slopes[k], point.price, relaxed, value)
    }
}
