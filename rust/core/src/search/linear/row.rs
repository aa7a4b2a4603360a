//! One row's exact move in any game: a bundle of switches, then the numeric columns for the rest.

use super::knapsack::Target;
use super::pricing::{Pricing, Totals, bracket};
use super::switches::{Frontier, Menus, Narrowing};
use super::whole_steps::{Check, Search};
use super::{TINY_STEP, step_slack};
use crate::cost::{Combination, Goal, Problem, floor};
use crate::game::{BUDGET_SLACK, Feature, Game};
use crate::parallel::Workers;
use crate::policy::Linear;
use crate::search::Found;
use crate::simd::Real;
use crate::table::TileView;

/// A feature as the search sees it.
struct Item {
    feature: usize,
    /// The signed change of the column per unit of `u`.
    unit: f64,
    /// Its step in those units; 0 for a continuous column.
    step: f64,
    column: usize,
    gap_column: Option<usize>,
    has_codes: bool,
    /// Against the slope and along it; NaN where the column cannot go that way.
    bounds: [f64; 2],
    /// Whole steps, or else units of `u`, per change of the column.
    per_change: f64,
    value: f64,
}

pub struct RowSolver<'a> {
    game: &'a Game,
    items: Vec<Item>,
    /// The search sees gains divided by this.
    norm: f64,
    /// Whether moving against a slope can lower the cost.
    both_ways: bool,
    search: Search<'a>,
    menus: Menus,
    frontier: Frontier,
    /// Present if there are too many bundles to list, and a price can narrow them.
    pricing: Option<Pricing>,
    bundle: usize,
    /// What the gain is worth in the game's costs, and the same with its slack.
    worth: f64,
    budget: f64,
    queue: Vec<(f64, usize)>,
    scratch: Vec<f64>,
}

impl<'a> RowSolver<'a> {
    /// With `relaxed`, whole-number columns move continuously over the range that their steps span.
    pub fn new(workers: &'a Workers, game: &'a Game, policy: &Linear, relaxed: bool) -> Self {
        let both_ways = game.cost.combination() == Combination::Coupled;
        let item = |(k, feature): (usize, &Feature)| {
            let ties_by_length = game.cost.has_free_directions();
            let reach =
                feature.reach / if ties_by_length { 1.0 } else { game.surcharge(feature.rank) };
            let unit = if policy.weights[feature.column] < 0.0 { -reach } else { reach };
            let ends = [(feature.can_fall, feature.lower), (feature.can_rise, feature.upper)];
            let [lower, upper] = ends.map(|(open, bound)| if open { bound } else { f64::NAN });
            let stride = if feature.step > 0.0 { feature.step.copysign(unit) } else { unit };
            Item {
                feature: k,
                unit,
                step: feature.step / reach,
                column: feature.column,
                gap_column: feature.gap_column,
                has_codes: !feature.codes.is_empty(),
                bounds: if unit > 0.0 { [lower, upper] } else { [upper, lower] },
                per_change: stride.recip(),
                value: 0.0,
            }
        };
        let slope = |item: &Item| policy.weights[game.features[item.feature].column] * item.unit;
        let mut items: Vec<Item> = game.features.iter().enumerate().map(item).collect();
        let norm = items.iter().map(slope).fold(f64::MIN_POSITIVE, f64::max);
        items.retain(|item| {
            let feature = &game.features[item.feature];
            let open = if item.unit > 0.0 { feature.can_rise } else { feature.can_fall };
            both_ways || (open && slope(item) > 1e-100 * norm)
        });
        // Coarse steps first; of equal ones the earlier column, whose surcharge is smaller. Tiny
        // steps go by their gain, so that each can make up for the rounding of the one before.
        let coarseness = |item: &Item| {
            let Feature { step, reach, column, .. } = game.features[item.feature];
            let gain = (policy.weights[column] * step / norm).abs().max(f64::MIN_POSITIVE);
            if 0.0 < step && step < TINY_STEP * reach { gain } else { step / reach }
        };
        items.sort_by(|a, b| coarseness(b).total_cmp(&coarseness(a)));
        let slopes: Vec<f64> = items.iter().map(|item| slope(item).abs() / norm).collect();
        let columns: Vec<_> = items.iter().map(|item| (item.feature, item.unit.signum())).collect();
        let relaxation = game.cost.relaxation(&columns, &slopes);
        let steps = items.iter().map(|item| item.step).filter(|&step| step > 0.0 && !relaxed);
        let zeros = vec![0.0; items.len()];
        let (lower, upper) = (zeros.clone(), zeros);
        let problem = Problem { slopes, lower, upper, steps: steps.collect(), budget: 0.0 };
        let (pricing, menus) = (Pricing::new(game, &problem), Menus::new(game, &policy.levels));
        // Switches are priced in costs, and the numeric columns in keys.
        let narrows = menus.are_large && game.cost.key(2.0) == 2.0;
        Self {
            game,
            items,
            norm,
            both_ways,
            pricing: pricing.clone().filter(|_| narrows),
            search: Search::new(workers, problem, relaxation, pricing),
            menus,
            frontier: Frontier::default(),
            bundle: 0,
            worth: 0.0,
            budget: 0.0,
            queue: Vec::new(),
            scratch: vec![0.0; game.features.len()],
        }
    }

    pub fn load<T: Real>(&mut self, tile: TileView<T>, lane: usize) {
        self.worth = self.game.budget(tile.multiplier[lane].wide());
        self.budget = self.worth * (1.0 + BUDGET_SLACK);
        let problem = &mut self.search.problem;
        problem.budget = self.budget;
        for (k, item) in self.items.iter_mut().enumerate() {
            let missing = item.gap_column.is_some_and(|gap| tile.numbers[gap][lane] > T::zero());
            let value = tile.numbers[item.column][lane].wide();
            let is_code = item.has_codes && self.game.features[item.feature].is_code(value);
            item.value = if missing || is_code { f64::NAN } else { value };
            // A missing value has no room, as `at_least` turns NaN into 0.
            let units = |bound: f64, sign: f64| {
                let room = ((bound - item.value) * sign * item.per_change).at_least(0.0);
                match item.step > 0.0 {
                    true => floor(room + step_slack::<T>()) * item.step,
                    false => room,
                }
            };
            problem.upper[k] = units(item.bounds[1], 1.0);
            if self.both_ways {
                problem.lower[k] = -units(item.bounds[0], -1.0);
            }
        }
        self.search.begin();
        self.frontier.load(&self.menus, tile, lane, self.budget);
        match &mut self.pricing {
            Some(pricing) => pricing.open(&self.search.problem, self.budget),
            None => self.frontier.build(Narrowing::NONE),
        }
    }

    /// Calls `solve` with ever more bundles, until those that are left out cannot meet the target
    /// that it returns. If any were left out, returns a cost that no move which meets it is below.
    fn narrowed(&mut self, goal: Goal, mut solve: impl FnMut(&mut Self) -> Target) -> Option<f64> {
        let Some(pricing) = &self.pricing else {
            solve(self);
            return None;
        };
        let at = |rate: f64| {
            let numbers = pricing.at(rate * self.norm);
            self.frontier.add_best(rate, Totals { gain: numbers.gain * self.norm, ..numbers })
        };
        let guess = self.budget / (self.norm + self.frontier.most_gain).max(1e-100);
        let [_, (rate, best)] = bracket(goal, (guess, 4.0), at);
        let (noise, mut waste) = (1e-12 * (self.budget + rate * best.gain), 0.0);
        loop {
            self.frontier.build(Narrowing { rate, waste: waste + noise });
            let target = solve(self);
            let least = best.cost + rate * (target.gain - best.gain);
            let spare = target.cost - least;
            if spare <= waste || self.is_cut_short() {
                return Some(least - noise);
            }
            waste = spare.min((4.0 * waste).max(spare / 16.0));
        }
    }

    fn is_cut_short(&self) -> bool {
        self.search.cut_short() || self.frontier.thinned
    }

    /// Finds the cheapest affordable move that gains `gap`.
    pub fn cheapest(&mut self, gap: f64) -> Found {
        self.cheapest_within(gap, self.budget, None)
    }

    /// As `cheapest`, for a row on which rounding decides: of the moves that gain from `gap` to
    /// `gap + tie`, some are `accepted` and some are not. Only those that cost under `most` count.
    pub fn cheapest_accepted(
        &mut self,
        (tile, lane): (TileView<f64>, usize),
        (gap, tie): (f64, f64),
        most: Option<f64>,
        accepted: &dyn Fn(&Move) -> bool,
    ) -> Found {
        self.frontier.tie = tie;
        self.load(tile, lane);
        let bar = most.map_or(self.budget, |share| share * self.worth);
        let found = self.cheapest_within(gap, bar, Some(accepted));
        self.frontier.tie = 0.0;
        found
    }

    fn cheapest_within(
        &mut self,
        gap: f64,
        bar: f64,
        accepted: Option<&dyn Fn(&Move) -> bool>,
    ) -> Found {
        let rising = self.search.problem.slopes.iter().zip(&self.search.problem.upper);
        let most: f64 = rising.filter(|(slope, _)| **slope > 0.0).map(|(a, room)| a * room).sum();
        if most * self.norm + self.frontier.most_gain < gap {
            return Found::UNREACHABLE;
        }
        let mut cheapest = None;
        let least = self.narrowed(Goal::Gain(gap), |this| {
            cheapest = this.cheapest_of_bundles(gap, bar, accepted);
            Target { gain: gap, cost: cheapest.unwrap_or(bar) }
        });
        let cost = cheapest.map(|_| self.cost() / self.worth);
        let bound = self.is_cut_short().then(|| least.unwrap_or_else(|| self.bound(gap)));
        // Less what breaks ties between columns.
        let sure = |bound: f64| (bound * (1.0 - BUDGET_SLACK) - BUDGET_SLACK).max(0.0);
        Found::new(cost, bound.map(|bound| sure(bound) / self.worth))
    }

    /// The cost of the cheapest move with one of the frontier's bundles, if it is under `bar`.
    fn cheapest_of_bundles(
        &mut self,
        gap: f64,
        mut bar: f64,
        accepted: Option<&dyn Fn(&Move) -> bool>,
    ) -> Option<f64> {
        let Self { game, items, norm, search, frontier, queue, .. } = self;
        let (game, items, norm, frontier) = (*game, &*items, *norm, &*frontier);
        // This may be negative. Asking for exactly 0 would leave it to rounding whether staying
        // meets the goal.
        let rest = |gain: f64| (gap - gain) / norm;
        queue.clear();
        for (index, bundle) in frontier.bundles.iter().enumerate() {
            let least = match frontier.bundles.len() {
                1 => Some(0.0),
                _ if bundle.gain >= gap => Some(0.0),
                _ => search.least_cost(rest(bundle.gain)),
            };
            queue.extend(least.map(|key| (bundle.price + game.cost.of_key(key), index)));
            if bundle.gain >= gap + frontier.tie {
                break;
            }
        }
        queue.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut chosen = None;
        for &(least, index) in queue.iter() {
            if least >= bar {
                break;
            }
            let bundle = frontier.bundles[index];
            let passes = |problem: &Problem, u: &[f64]| {
                let candidate = Move { game, items, problem, u, frontier, bundle: index };
                accepted.is_some_and(|accepted| accepted(&candidate))
            };
            let check: Check = accepted.map(|_| &passes as _);
            let (goal, key) = (Goal::Gain(rest(bundle.gain)), game.cost.key(bar - bundle.price));
            if let Some(point) = search.run(goal, key, check) {
                (bar, chosen) = (bundle.price + game.cost.of_key(point.cost), Some(index));
            }
        }
        self.bundle = chosen.unwrap_or(0);
        chosen.map(|_| bar)
    }

    /// The least cost of `gap` if no step had to be whole.
    fn bound(&mut self, gap: f64) -> f64 {
        let Self { game, norm, search, frontier, queue, .. } = self;
        if frontier.thinned || search.relaxation_gave_up() {
            return 0.0;
        }
        let relaxed = queue.iter().filter_map(|&(_, index)| {
            let bundle = frontier.bundles[index];
            let point = search.relaxed(Goal::Gain((gap - bundle.gain) / *norm))?;
            Some(bundle.price + game.cost.of_key(point.cost))
        });
        relaxed.fold(f64::INFINITY, f64::min)
    }

    /// Finds the affordable move with the most gain, and returns that gain.
    pub fn best_affordable(&mut self) -> f64 {
        let mut gain = 0.0;
        self.narrowed(Goal::Budget(self.budget), |this| {
            gain = this.best_of_bundles();
            Target { gain, cost: this.budget }
        });
        gain
    }

    fn best_of_bundles(&mut self) -> f64 {
        let (game, budget) = (self.game, self.budget);
        let goal = |price: f64| Goal::Budget(game.cost.key(budget - price));
        self.queue.clear();
        for (index, bundle) in self.frontier.bundles.iter().enumerate() {
            let most = match self.frontier.bundles.len() {
                1 => f64::INFINITY,
                _ => self.search.relaxed(goal(bundle.price)).map_or(0.0, |point| point.gain),
            };
            self.queue.push((bundle.gain + most * self.norm, index));
        }
        self.queue.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.search.best.fill(0.0);
        self.bundle = 0;
        let mut best = 0.0;
        for &(most, index) in &self.queue {
            if most <= best {
                break;
            }
            let bundle = self.frontier.bundles[index];
            let bar = ((best - bundle.gain) / self.norm).max(-1.0);
            if let Some(point) = self.search.run(goal(bundle.price), bar, None) {
                (best, self.bundle) = (bundle.gain + point.gain * self.norm, index);
            }
        }
        best
    }

    /// The move of the last search.
    pub fn found(&self) -> Move<'_> {
        let Self { game, items, search, frontier, .. } = self;
        Move {
            game,
            items,
            problem: &search.problem,
            u: &search.best,
            frontier,
            bundle: self.bundle,
        }
    }

    /// Its cost, before `cost_scale` and the row's multiplier.
    fn cost(&mut self) -> f64 {
        self.scratch.fill(0.0);
        for (item, u) in self.items.iter().zip(&self.search.best) {
            self.scratch[item.feature] = u * item.unit / self.game.features[item.feature].reach;
        }
        let price = |(choice, level): (usize, usize)| self.game.choices[choice].prices[level];
        self.game.cost.of(&self.scratch) + self.found().switches().map(price).sum::<f64>()
    }
}

#[derive(Clone, Copy)]
pub struct Move<'a> {
    game: &'a Game,
    items: &'a [Item],
    problem: &'a Problem,
    u: &'a [f64],
    frontier: &'a Frontier,
    bundle: usize,
}

impl<'a> Move<'a> {
    /// The features that change, with their old and new values.
    pub fn numbers(self) -> impl Iterator<Item = (usize, f64, f64)> + 'a {
        let Self { game, items, problem, u, .. } = self;
        u.iter().enumerate().filter(|(_, u)| **u != 0.0).map(move |(k, &u)| {
            let item = &items[k];
            let feature = &game.features[item.feature];
            let change = if k < problem.steps.len() {
                floor(u / item.step + 0.5) * feature.step * item.unit.signum()
            } else if item.step == 0.0 && (u == problem.upper[k] || u == problem.lower[k]) {
                u * item.unit * f64::INFINITY
            } else {
                u * item.unit
            };
            (item.feature, item.value, feature.moved(item.value, change))
        })
    }

    /// The choices that switch, with their new levels.
    pub fn switches(self) -> impl Iterator<Item = (usize, usize)> + 'a {
        self.frontier.switches(self.bundle).map(|switch| (switch.choice, switch.level))
    }
}
