//! The exact move over many whole-number columns, as a knapsack problem.
//!
//! At the right price, nearly every column's best value is its value in the optimum. So the search
//! starts from those, and admits single steps away from them, the least wasteful first. It keeps the
//! combinations that no other beats on both gain and cost, and drops those that cannot win
//! (the expanding core of Pisinger 1997). It ends when none is left, which is the proof.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::pricing::{Pricing, bracket};
use crate::cost::{Goal, Problem, floor};
use crate::game::TIE;

/// Combinations and columns looked at for one row before the search is cut short.
const WORK_LIMIT: usize = 2_000_000;
/// With more combinations than this, a step that dwarfs the others is decided by branching, as it
/// takes too many of them to make up for it.
const MANY_STATES: usize = 48;
const DWARFS: f64 = 4.0;
const MOST_BRANCHES: usize = 200;
const NO_STEP: u32 = u32::MAX;

/// What a better move must gain, and the most that it may cost.
#[derive(Clone, Copy)]
pub struct Target {
    pub gain: f64,
    pub cost: f64,
}

/// Is given whole steps, completes them with the other columns, and returns the target after that.
pub type Offer<'a> = &'a mut dyn FnMut(&[f64]) -> Target;

/// One step of a column, to `to` steps, in the direction `by`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Step {
    /// The bits of what it wastes for each unit of gain that it changes. They sort as the number does.
    waste: u64,
    column: usize,
    to: i64,
    by: i64,
}

/// A combination of steps.
#[derive(Clone, Copy)]
struct State {
    gain: f64,
    cost: f64,
    last: u32,
}

/// How cheaply the continuous columns lose gain, and add it: a change `d` wastes at least
/// `d^2 / steepness` or `waste * d`.
#[derive(Clone, Copy)]
struct Give {
    steepness: f64,
    waste: f64,
}

pub struct Knapsack {
    pub pricing: Pricing,
    target: Target,
    /// Since the row began.
    pub work: usize,
    price: f64,
    /// Gains this close are equal but for rounding.
    noise: f64,
    give: [Give; 2],
    base: Vec<f64>,
    trial: Vec<f64>,
    steps: BinaryHeap<Reverse<Step>>,
    /// By falling gain and cost.
    states: Vec<State>,
    merged: Vec<State>,
    /// Each step that a state took, and the one before it.
    taken: Vec<(Step, u32)>,
}

impl Knapsack {
    pub fn new(pricing: Pricing, problem: &Problem) -> Self {
        let zeros = vec![0.0; problem.slopes.len()];
        Self {
            pricing,
            target: Target { gain: 0.0, cost: 0.0 },
            work: 0,
            price: 1.0,
            noise: 0.0,
            give: [Give { steepness: 0.0, waste: 0.0 }; 2],
            base: zeros.clone(),
            trial: zeros,
            steps: BinaryHeap::new(),
            states: Vec::new(),
            merged: Vec::new(),
            taken: Vec::new(),
        }
    }

    /// `price` is that of the relaxation.
    pub fn open(&mut self, problem: &Problem, target: Target, price: f64) {
        self.pricing.open(problem, target.cost);
        (self.target, self.price) = (target, if price > 0.0 { price } else { 1.0 });
    }

    /// Offers every move that may meet the target. False if that was cut short.
    pub fn search(&mut self, goal: Goal, offer: Offer, depth: usize) -> bool {
        let Some(step) = self.expand(goal, offer) else { return self.work <= WORK_LIMIT };
        let (k, price, size) = (step.column, self.price, self.pricing.steps[step.column]);
        let (lower, upper) = (self.pricing.lower[k], self.pricing.upper[k]);
        let below = step.to.min(step.to - step.by) as f64;
        let sides = [(lower, below * size), ((below + 1.0) * size, upper)];
        let finished = sides.into_iter().all(|bounds| {
            ((self.pricing.lower[k], self.pricing.upper[k]), self.price) = (bounds, price);
            depth < MOST_BRANCHES && self.search(goal, offer, depth + 1)
        });
        (self.pricing.lower[k], self.pricing.upper[k]) = (lower, upper);
        finished
    }

    /// Searches within the present bounds, unless it returns a step to branch on.
    fn expand(&mut self, goal: Goal, offer: Offer) -> Option<Step> {
        self.work += 4 * self.base.len();
        let [(low, _), (price, totals)] = bracket(goal, (self.price, 1.1), |p| self.pricing.at(p));
        let start = State { gain: totals.gain, cost: totals.cost, last: NO_STEP };
        (self.price, self.noise) = (price, 1e-14 * totals.gain);
        if self.spare(&start) < 0.0 {
            return None;
        }
        for price in [low, price] {
            self.pricing.write(price, &mut self.base);
            self.target = offer(&self.base);
        }
        self.measure_give();
        self.steps.clear();
        self.taken.clear();
        self.states.clear();
        self.states.push(start);
        let spare = self.spare(&start);
        for k in 0..self.pricing.whole {
            let count = floor(self.base[k] * self.pricing.per_step[k] + 0.5) as i64;
            [-1, 1].into_iter().for_each(|by| self.queue(k, count + by, by, spare));
        }

        let (mut largest, mut total, mut count) = (None::<(f64, Step)>, 0.0, 0.0);
        while let Some(Reverse(step)) = self.steps.pop() {
            let mut states = std::mem::take(&mut self.states);
            states.retain(|state| self.excess(state, f64::from_bits(step.waste)) <= 0.0);
            self.states = states;
            self.work += self.states.len();
            if self.states.is_empty() || self.work > WORK_LIMIT {
                break;
            }
            let dwarfs = |(size, _): &(f64, Step)| size * (count - 1.0) > DWARFS * (total - size);
            if let Some((_, step)) = largest.filter(dwarfs)
                && self.states.len() > MANY_STATES
            {
                return Some(step);
            }
            let ((gain, cost), spare) = (self.change(&step), self.spare(&start));
            if cost - price * gain <= spare {
                self.admit(step, offer);
                self.queue(step.column, step.to + step.by, step.by, spare);
                largest = largest.filter(|most| most.0 >= gain.abs()).or(Some((gain.abs(), step)));
                (total, count) = (total + gain.abs(), count + 1.0);
            }
        }
        None
    }

    /// How much a move that starts from `state` may waste, against the price, and meet the target.
    fn spare(&self, state: &State) -> f64 {
        self.target.cost * (1.0 + 1e-15) - state.cost - self.price * self.lack(state)
    }

    fn lack(&self, state: &State) -> f64 {
        self.target.gain - state.gain - self.noise
    }

    /// By how much `state` must miss the target, if further steps waste at least `waste`.
    fn excess(&self, state: &State, waste: f64) -> f64 {
        let lack = self.lack(state);
        let give = self.give[usize::from(lack > 0.0)];
        let (change, waste) = (lack.abs(), waste.min(give.waste));
        let by_squares = change.min(0.5 * waste * give.steepness);
        let squares = if by_squares > 0.0 { by_squares * by_squares / give.steepness } else { 0.0 };
        squares + waste * (change - by_squares) - self.spare(state)
    }

    fn measure_give(&mut self) {
        // Gain that is not needed can always be left unused, which wastes its price.
        self.give = [self.price, 1e150].map(|waste| Give { steepness: 0.0, waste });
        for k in self.pricing.whole..self.base.len() {
            let (slope, u) = (self.pricing.slopes[k], self.base[k]);
            for (give, is_open) in self.give.iter_mut().zip([u > 0.0, u < self.pricing.upper[k]]) {
                if is_open && self.pricing.term.square > 0.0 {
                    give.steepness += slope * slope;
                } else if is_open {
                    give.waste = give.waste.min((slope.recip() - self.price).abs());
                }
            }
        }
    }

    /// Of the gain and of the cost.
    fn change(&self, step: &Step) -> (f64, f64) {
        let (pricing, size) = (&self.pricing, self.pricing.steps[step.column]);
        let [from, to] = [step.to - step.by, step.to].map(|count| count as f64 * size);
        let change = step.by as f64 * size;
        let cost = change * (pricing.term.square * (from + to) + pricing.term.up);
        (change * pricing.slopes[step.column], cost)
    }

    /// Lets a step wait its turn, if it is allowed and wastes no more than is `spare`.
    fn queue(&mut self, column: usize, to: i64, by: i64, spare: f64) {
        let (step, pricing) = (Step { waste: 0, column, to, by }, &self.pricing);
        let (gain, cost) = self.change(&step);
        let (wasted, value) = (cost - self.price * gain, to as f64 * pricing.steps[column]);
        if wasted <= spare && pricing.lower[column] <= value && value <= pricing.upper[column] {
            let waste = if wasted > 0.0 { wasted / gain.abs() } else { 0.0 };
            self.steps.push(Reverse(Step { waste: waste.to_bits(), ..step }));
        }
    }

    /// Adds each state with `step` taken, and offers those that may win as they are.
    fn admit(&mut self, step: Step, offer: Offer) {
        let ((gain, cost), first_new) = (self.change(&step), self.taken.len() as u32);
        let Self { states, merged, taken, noise, .. } = self;
        merged.clear();
        // Where only the order of the columns tells two costs apart, the greater gain is kept.
        let beats = |a: &State, b: &State| match a.gain - b.gain {
            more if more > *noise => a.cost <= b.cost * (1.0 + TIE),
            more => more >= -*noise && a.cost <= b.cost,
        };
        let (mut old, mut from) = (states.iter().peekable(), states.iter().peekable());
        loop {
            let next = from.peek().map_or(f64::NEG_INFINITY, |from| from.gain + gain);
            let (mut state, is_new) = match old.next_if(|state| state.gain >= next) {
                Some(state) => (*state, false),
                None => match from.next() {
                    Some(from) => (State { gain: next, cost: from.cost + cost, ..*from }, true),
                    None => break,
                },
            };
            if merged.last().is_some_and(|last| beats(last, &state)) {
                continue;
            }
            merged.pop_if(|last| beats(&state, last));
            if is_new {
                taken.push((step, state.last));
                state.last = taken.len() as u32 - 1;
            }
            merged.push(state);
        }
        std::mem::swap(states, merged);

        let mut hopeful = std::mem::take(&mut self.merged);
        let excess = |this: &Self, state: &State| this.excess(state, f64::INFINITY);
        let is_new = |state: &&State| (first_new..NO_STEP).contains(&state.last);
        hopeful.clear();
        hopeful.extend(self.states.iter().filter(is_new).filter(|s| excess(self, s) <= 0.0));
        hopeful.sort_by(|a, b| excess(self, a).total_cmp(&excess(self, b)));
        for state in &hopeful {
            if excess(self, state) <= 0.0 {
                self.write(state);
                self.target = offer(&self.trial);
                self.work += self.trial.len() / 4;
            }
        }
        self.merged = hopeful;
    }

    fn write(&mut self, state: &State) {
        self.trial.copy_from_slice(&self.base);
        let mut link = state.last;
        while let Some(&(Step { column: k, by, .. }, previous)) = self.taken.get(link as usize) {
            let count = floor(self.trial[k] * self.pricing.per_step[k] + 0.5);
            (self.trial[k], link) = ((count + by as f64) * self.pricing.steps[k], previous);
        }
    }
}
