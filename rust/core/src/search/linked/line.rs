//! One row against a linear score, in a game with links: each worthwhile bundle of switches, and
//! then the features for the rest.

use std::cell::RefCell;

use super::{Demand, Effort, Goal, Solver, Summand, Task};
use crate::formula::Interval;
use crate::game::{BUDGET_SLACK, Game, Person};
use crate::parallel::Workers;
use crate::policy::Linear;
use crate::search::Found;
use crate::simd::Real;
use crate::table::{Tile, TileView};

/// More bundles are thinned, and the row is reported as approximate.
const MOST_BUNDLES: usize = 512;

/// A level for each of the game's choices, and then for each one-hot choice.
#[derive(Clone, Default)]
struct Bundle {
    price: f64,
    gain: f64,
    levels: Vec<usize>,
}

pub struct LinkedLine<'a> {
    workers: &'a Workers,
    solver: Solver,
    bundles: Vec<Bundle>,
    is_thinned: bool,
    /// The move of the last search, and the place of its bundle.
    x: Vec<f64>,
    bundle: usize,
}

impl<'a> LinkedLine<'a> {
    /// `None` for a game without links.
    pub fn new(workers: &'a Workers, game: &Game, epsilons: &[f64]) -> Option<Self> {
        let mut solver = Solver::new(Person::new(game, epsilons)?);
        solver.demands.push(Demand::default());
        Some(Self { workers, solver, bundles: vec![], is_thinned: false, x: vec![], bundle: 0 })
    }

    pub fn open<T: Real>(&mut self, policy: &Linear, tile: TileView<T>, lane: usize) {
        self.solver.open(tile, lane);
        let Solver { person, demands, .. } = &mut self.solver;
        let (links, units) = (&person.links, &person.game.units);
        let weight = |column: usize| {
            policy.weights[column] * units.get(column).map_or(1.0, |own| own.scaling.factor)
        };
        let features = links.features.iter().enumerate().map(|(k, feature)| (feature.column, k));
        let is_level =
            |column: &usize| links.one_hots.iter().any(|own| own.columns.contains(column));
        let summands =
            features.chain(links.derived.iter().copied().filter(|own| !is_level(&own.0)));
        // In training, a missing value has a column of its own, which no move changes.
        let is_known = |&(_, node): &(usize, usize)| {
            !person.missing[node] && (units.is_empty() || !person.before[node].is_nan())
        };
        let summands = summands.filter(is_known).map(|(column, node)| {
            let missing =
                if person.before[node].is_nan() { policy.missing[column] } else { f64::NAN };
            Summand { node, weight: weight(column), missing }
        });
        demands[0].sum.clear();
        demands[0].sum.extend(summands.filter(|own| own.weight != 0.0 || own.missing.abs() > 0.0));

        self.bundles.resize_with(1, Bundle::default);
        let (own, first) = (&mut self.bundles[0], person.game.choices.len());
        own.levels.clear();
        own.levels.extend(
            person.game.choices.iter().map(|choice| tile.codes[choice.column][lane].index()),
        );
        own.levels.extend(links.whole.levels.iter().map(|&k| person.start[k] as usize));
        self.is_thinned = false;
        let budget = person.budget * (1.0 + BUDGET_SLACK);
        let mut add = |place: usize,
                       choice: &crate::game::Choice,
                       worth: &dyn Fn(usize) -> f64,
                       is_read: bool| {
            let (from, count) = (self.bundles[0].levels[place], self.bundles.len());
            for to in (0..choice.prices.len()).filter(|&to| is_read || worth(to) > worth(from)) {
                for at in 0..count {
                    let price = choice.price(from, to).map(|price| price + self.bundles[at].price);
                    let Some(price) = price.filter(|&price| price <= budget) else { continue };
                    let Bundle { gain, mut levels, .. } = self.bundles[at].clone();
                    levels[place] = to;
                    self.bundles.push(Bundle {
                        price,
                        gain: gain + worth(to) - worth(from),
                        levels,
                    });
                }
            }
            self.bundles[1..]
                .sort_by(|a, b| a.price.total_cmp(&b.price).then(b.gain.total_cmp(&a.gain)));
            let mut most = f64::NEG_INFINITY;
            self.bundles
                .retain(|own| is_read || (own.gain > most).then(|| most = own.gain).is_some());
            while self.bundles.len() > MOST_BUNDLES {
                self.bundles = self.bundles.iter().step_by(2).cloned().collect();
                self.is_thinned = true;
            }
        };
        for (place, choice) in person.game.choices.iter().enumerate() {
            add(place, choice, &|level| policy.levels[choice.column][level], false);
        }
        // A level that formulas or rules read is worth more than its gain, so those come last.
        for last in [false, true] {
            for (place, (&k, own)) in (first..).zip(links.whole.levels.iter().zip(&links.one_hots))
            {
                let is_read = !links.each[k].rules.is_empty()
                    || links.each[k].derived.len() > own.columns.len();
                if is_read == last {
                    add(
                        place,
                        &own.choice,
                        &|level| own.columns.get(level).map_or(0.0, |&c| weight(c)),
                        is_read,
                    );
                }
            }
        }
        self.x.clone_from(&person.start);
        self.bundle = 0;
    }

    /// Sets the solver's box to a bundle's levels, and what `budget` buys of each feature.
    fn take(&mut self, bundle: usize, budget: f64) {
        let (count, first) =
            (self.solver.person.reaches.len(), self.solver.person.game.choices.len());
        (0..count).for_each(|k| self.solver.bounds[k] = self.solver.range(k, budget));
        let levels =
            self.solver.bounds[count..].iter_mut().zip(&self.bundles[bundle].levels[first..]);
        levels.for_each(|(own, &level)| *own = Interval::point(level as f64));
    }

    /// Moves a row to the cheapest affordable point that has the score `target`, if there is one.
    /// `spare` is working space.
    pub fn cheapest(
        &mut self,
        policy: &Linear,
        (tile, spare): (&mut Tile<f64>, &mut Tile<f64>),
        lane: usize,
        target: f64,
    ) -> Found {
        self.open(policy, tile.view(), lane);
        let (links, worth) = (self.solver.person.links.clone(), self.solver.person.budget);
        let gap = target - policy.score_lane(tile, lane);
        let least = self.solver.demands[0].at(&self.solver.person.before) + gap;
        let terms = policy
            .weights
            .iter()
            .zip(&tile.numbers)
            .map(|(weight, own)| (weight * own[lane]).abs());
        let size = terms.filter(|term| !term.is_nan()).sum::<f64>() + policy.bias.abs() + gap.abs();
        self.solver.demands[0].doubt = 8.0 * f64::EPSILON * size;
        let (mut cheapest, mut bound) = (None, if self.is_thinned { Some(0.0_f64) } else { None });
        let spare = RefCell::new(spare);
        for at in 0..self.bundles.len() {
            let bar =
                cheapest.map_or(worth * (1.0 + BUDGET_SLACK), |cost: f64| cost * (1.0 - 1e-12));
            let budget = bar - self.bundles[at].price;
            if budget < 0.0 {
                break;
            }
            self.take(at, budget);
            let Bundle { price, gain, levels } = &self.bundles[at];
            self.solver.demands[0].least = least - gain;
            let accepts = |person: &Person, x: &[f64]| {
                let spare = &mut **spare.borrow_mut();
                spare.copy_lane(tile, lane);
                write(person, (x, levels), spare, lane);
                policy.score_lane(spare, lane) >= target
            };
            let (goal, effort, workers) = (Goal::Cheapest, Effort::Proof(1.0), Some(self.workers));
            let found = self.solver.solve(
                &Task { group: &links.whole, goal, effort, budget, accepts: &accepts, workers },
                budget,
            );
            if let Some(cost) = found.value {
                (cheapest, self.bundle) = (Some(price + cost), at);
                self.x.clone_from(&self.solver.best);
            }
            bound = bound.into_iter().chain(found.bound.map(|own| own + price)).reduce(f64::min);
        }
        self.write(tile, lane);
        let bound = bound.filter(|&bound| cheapest.is_none_or(|cost| bound < cost));
        Found::new(cheapest.map(|cost| cost / worth), bound.map(|bound| bound / worth))
    }

    /// Finds the open row's move with the most gain for a `share` of its budget, and returns that gain.
    pub fn highest(&mut self, share: f64, effort: Effort) -> f64 {
        let links = self.solver.person.links.clone();
        let (staying, mut most) = (self.solver.demands[0].at(&self.solver.person.before), 0.0);
        let worth = share * self.solver.person.budget * (1.0 + BUDGET_SLACK / 4.0);
        for at in (0..self.bundles.len()).take_while(|&at| at == 0 || worth > 0.0) {
            let Bundle { price, gain, .. } = self.bundles[at];
            let (goal, budget, workers) = (Goal::Highest, worth - price, Some(self.workers));
            if budget < 0.0 {
                break;
            }
            self.take(at, budget);
            let task =
                Task { group: &links.whole, goal, effort, budget, accepts: &|_, _| true, workers };
            if let Some(value) = self.solver.solve(&task, gain - staying - most).value {
                (most, self.bundle) = (gain - value - staying, at);
                self.x.clone_from(&self.solver.best);
            }
        }
        most
    }

    /// The share of the gain that the last move costs.
    pub fn cost(&mut self) -> f64 {
        let (person, price) = (&mut self.solver.person, self.bundles[self.bundle].price);
        (person.cost(&person.links.clone().whole.features, &self.x) + price) / person.budget
    }

    /// The last move, for [`Person::changes`], and the levels of the game's choices.
    pub fn found(&mut self) -> (&Person, &[f64], &[usize]) {
        let links = self.solver.person.links.clone();
        self.solver.person.allows(&links.whole, &self.x);
        (&self.solver.person, &self.x, &self.bundles[self.bundle].levels)
    }

    pub fn write(&mut self, tile: &mut Tile<f64>, lane: usize) {
        let (person, x, levels) = self.found();
        write(person, (x, levels), tile, lane);
    }

    /// The open row's slope in each feature, through the formulas too.
    pub fn slopes(&mut self) -> &[f64] {
        let links = self.solver.person.links.clone();
        self.solver.slopes(&links.whole, &self.x)
    }
}

pub(super) fn write(
    person: &Person,
    (x, levels): (&[f64], &[usize]),
    tile: &mut Tile<f64>,
    lane: usize,
) {
    person.changes(x, |column, value| match person.game.units.get(column) {
        None => tile.numbers[column][lane] = value,
        Some(unit) => tile.numbers[column][lane] += unit.change(person.row[column], value),
    });
    for (choice, &level) in person.game.choices.iter().zip(levels) {
        tile.codes[choice.column][lane] = level as f64;
    }
}
