//! The inner problem for an MLP: projected ascent with restarts. A search, so it can miss moves.
//!
//! For each of a few bundles of switches it climbs from the row itself and from the best of some
//! probe points. Accepted peaks are pulled back to the boundary, and whole-number columns are then
//! rounded in several ways. Every candidate is scored and priced before it is kept, so what comes
//! back is always allowed. A lane's result depends on no other lane.

mod network;
mod region;

use network::Network;
use region::Region;

use crate::Result;
use crate::game::{BUDGET_SLACK, Game};
use crate::parallel::Workers;
use crate::policy::{Mlp, finite_score};
use crate::search::linked::{self, LinkedMlp};
use crate::simd::{LANES, Lanes, Real, Rows, vectorized};
use crate::table::{Table, Tile, map_rows};

type L = Lanes<f32>;

const CLIMB_STEPS: usize = 12;
/// A climb ends when a step changes the score by less.
const STALL: f32 = 1e-3;
const POLISH_ROUNDS: usize = 2;
/// Steps of at least this share of a reach are fixed before the other columns are settled.
const COARSE: f32 = 0.02;
const ROUNDINGS: [f32; 5] = [0.5, 0.0, 0.999, 0.25, 0.75];

/// How hard to search.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// For training steps: one restart, and whole steps relaxed.
    Light,
    Full,
}

/// The best move so far, in units of reach.
#[derive(Clone)]
pub struct BestMove {
    pub u: Vec<L>,
    /// The level that each of the game's choices ends at.
    pub levels: Vec<L>,
    pub score: L,
    /// Before `cost_scale`; infinite until a target has been reached.
    pub cost: L,
}

pub struct Ascent<'a> {
    game: &'a Game,
    effort: Effort,
    network: Network<'a>,
    region: Region<'a>,
    /// Groups of starting points in the unit ball.
    probes: Vec<Vec<Vec<f32>>>,
    budget: L,
    /// The score to reach most cheaply; without it, the highest score is sought.
    target: Option<L>,
    levels: Vec<L>,
    price: L,
    pub found: BestMove,
}

/// Where `better` exceeds `worse`, copies `new` into `kept`.
fn keep(better: L, worse: L, new: &[L], kept: &mut [L]) {
    vectorized(
        #[inline(always)]
        || {
            // A mask that the compiler cannot see through, or it uses slow masked stores.
            let mask = better.above(worse, L::splat(f32::from_bits(u32::MAX)), L::zero());
            let mask = std::hint::black_box(mask);
            for (kept, &new) in kept.iter_mut().zip(new) {
                let old = *kept;
                *kept = Lanes::from_fn(|i| {
                    let (old, new) = (old[i].to_bits(), new[i].to_bits());
                    f32::from_bits(old ^ ((old ^ new) & mask[i].to_bits()))
                });
            }
        },
    );
}

fn narrow(lanes: Lanes<f64>) -> L {
    lanes.map(f32::of)
}

impl<'a> Ascent<'a> {
    pub fn new(game: &'a Game, policy: &'a Mlp, effort: Effort) -> Self {
        let network = Network::new(game, policy);
        let zeros = |count| vec![L::zero(); count];
        let (u, levels) = (zeros(game.features.len()), zeros(game.choices.len()));
        Self {
            game,
            effort,
            probes: network.probes(effort),
            network,
            region: Region::new(game),
            budget: L::zero(),
            target: None,
            levels: levels.clone(),
            price: L::zero(),
            found: BestMove { u, levels, score: L::zero(), cost: L::zero() },
        }
    }

    /// Leaves in `found` the cheapest move seen that reaches `target`, or else the highest.
    pub fn run(&mut self, tile: &Tile<f64>, target: Option<Lanes<f64>>) {
        let slack = 1.0 + BUDGET_SLACK;
        self.budget =
            tile.multiplier.map(|multiplier| (self.game.budget(multiplier) * slack) as f32);
        self.network.open(tile);
        self.region.open(tile);
        self.target = target.map(|target| narrow(target) + self.network.noise());
        let own: Vec<L> = self.game.choices.iter().map(|c| narrow(tile.codes[c.column])).collect();
        self.found.u.fill(L::zero());
        self.found.levels.clone_from(&own);
        self.found.score = self.network.score(&self.found.u);
        self.found.cost = L::splat(f32::INFINITY);

        (self.levels, self.price) = (own.clone(), L::zero());
        self.search_numbers();
        let by_value: &[bool] = if self.effort == Effort::Full { &[true, false] } else { &[true] };
        for &by_value in by_value {
            (self.levels, self.price) = (own.clone(), L::zero());
            self.network.reset_levels();
            // Lanes that have run out of switches repeat their last search, which changes nothing.
            while self.add_switch(&own, by_value) {
                self.search_numbers();
            }
        }
    }

    /// Makes each lane's best further switch: by gain for its price, or by gain alone.
    fn add_switch(&mut self, own: &[L], by_value: bool) -> bool {
        let still = vec![L::zero(); self.game.features.len()];
        let before = self.network.score(&still);
        let mut best = [(0.0, 0, 0, 0.0); LANES];
        for (index, choice) in self.game.choices.iter().enumerate() {
            for level in (0..choice.prices.len()).filter(|&level| choice.prices[level].is_finite())
            {
                let gain = self.network.score_with(choice.column, &own[index], level) - before;
                for lane in (0..LANES).filter(|&lane| self.levels[index][lane] == own[index][lane])
                {
                    let Some(price) = choice.price(own[index][lane] as usize, level) else {
                        continue;
                    };
                    let price = price as f32;
                    let merit = if by_value { gain[lane] / (price + 1e-6) } else { gain[lane] };
                    if merit > best[lane].0 && self.price[lane] + price <= self.budget[lane] {
                        best[lane] = (merit, index, level, price);
                    }
                }
            }
        }
        for (lane, &(merit, index, level, price)) in best.iter().enumerate() {
            if merit > 0.0 {
                let column = self.game.choices[index].column;
                self.network.switch(lane, column, own[index][lane] as usize, level);
                self.levels[index][lane] = level as f32;
                self.price[lane] += price;
            }
        }
        best.iter().any(|&(merit, ..)| merit > 0.0)
    }

    fn search_numbers(&mut self) {
        let limit = (self.budget - self.price).map(|left| left.at_least(0.0));
        let zeros = vec![L::zero(); self.game.features.len()];
        let (mut peak, mut near, mut u) = (zeros.clone(), zeros.clone(), zeros.clone());
        let (mut highest, mut cheapest) = (L::splat(f32::NEG_INFINITY), L::splat(f32::INFINITY));
        let probes = std::mem::take(&mut self.probes);
        for start in 0..=probes.len() {
            u.fill(L::zero());
            if let Some(group) = start.checked_sub(1).map(|group| &probes[group]) {
                self.best_probe(group, limit, &mut u);
            }
            let score = self.climb(&zeros, &mut u, limit, CLIMB_STEPS);
            keep(score, highest, &u, &mut peak);
            highest = score.above(highest, score, highest);
            self.pull_back(&zeros, &mut u, score, (&mut near, &mut cheapest));
        }
        self.probes = probes;
        // The ray to a peak seldom crosses the boundary where that is cheapest.
        for _ in 0..POLISH_ROUNDS {
            if cheapest.any(f32::is_finite) {
                u.clone_from(&near);
                let spent =
                    Lanes::from_fn(|i| if cheapest[i].is_finite() { cheapest[i] } else { 0.0 });
                let score = self.climb(&zeros, &mut u, spent, CLIMB_STEPS / 2);
                self.pull_back(&zeros, &mut u, score, (&mut near, &mut cheapest));
            }
        }
        let whole = self.effort == Effort::Full && self.game.has_whole_steps();
        for point in [&peak, &near].into_iter().take(1 + usize::from(self.target.is_some())) {
            if whole { self.land(point, limit) } else { self.record(point) }
        }
    }

    fn best_probe(&mut self, group: &[Vec<f32>], limit: L, best: &mut [L]) {
        let (radius, mut u) = (self.region.radius(limit), best.to_vec());
        let mut highest = L::splat(f32::NEG_INFINITY);
        for probe in group {
            u.iter_mut().zip(probe).for_each(|(u, &share)| *u = radius * share);
            self.region.project(&mut u, limit);
            let score = self.network.score(&u);
            keep(score, highest, &u, best);
            highest = score.above(highest, score, highest);
        }
    }

    /// Raises the score of `fixed + u` by changing `u`, whose own cost stays within `limit`.
    fn climb(&mut self, fixed: &[L], u: &mut [L], limit: L, steps: usize) -> L {
        self.network.hold(fixed);
        let mut score = self.network.score(u);
        let (mut slope, mut trial, mut fresh) = (u.to_vec(), u.to_vec(), u.to_vec());
        self.network.gradient(&mut slope);
        let mut stride = self.region.radius(limit) * 2.0;
        for step in 0..steps {
            self.region.step(u, &slope, stride, &mut trial);
            self.region.project(&mut trial, limit);
            let tried = self.network.score(&trial);
            let rise = stride.above(L::zero(), tried - score, L::zero());
            keep(rise, L::zero(), &trial, u);
            score = rise.above(L::zero(), tried, score);
            let next = rise.above(L::zero(), stride, stride * 0.3);
            stride = rise.map(f32::abs).above(L::splat(STALL), next, L::zero());
            if step + 1 == steps || !stride.any(|stride| stride > 0.0) {
                break;
            }
            self.network.gradient(&mut fresh);
            keep(rise, L::zero(), &fresh, &mut slope);
        }
        self.network.hold(&[]);
        score
    }

    /// Shortens `u` to the target in lanes where `score` reaches it, and keeps it if it is cheaper.
    fn pull_back(
        &mut self,
        fixed: &[L],
        u: &mut [L],
        score: L,
        (near, cheapest): (&mut [L], &mut L),
    ) {
        let Some(target) = self.target.filter(|&target| (score - target).any(|over| over >= 0.0))
        else {
            return;
        };
        self.network.hold(fixed);
        let share = self.network.crossing(u, score, target);
        self.network.hold(&[]);
        u.iter_mut().for_each(|u| *u = *u * share);
        let cost = target.above(score, L::splat(f32::INFINITY), self.region.cost(u));
        keep(*cheapest, cost, u, near);
        *cheapest = cheapest.above(cost, cost, *cheapest);
    }

    /// Tries whole steps around a relaxed point; the finer columns make up the difference.
    fn land(&mut self, point: &[L], limit: L) {
        let steps = self.region.steps.clone();
        let coarse = |k: usize| steps[k] >= COARSE;
        let roundings = if (0..steps.len()).any(coarse) { &ROUNDINGS[..] } else { &ROUNDINGS[..1] };
        let (mut fixed, mut u) = (point.to_vec(), point.to_vec());
        for &rounding in roundings {
            for k in 0..steps.len() {
                let whole = self.region.rounded(k, point[k], rounding);
                (fixed[k], u[k]) =
                    if coarse(k) { (whole, L::zero()) } else { (L::zero(), point[k]) };
            }
            let left = self.region.left_after(&fixed, limit);
            self.region.freeze(coarse);
            self.region.project(&mut u, left);
            let score = self.climb(&fixed, &mut u, left, CLIMB_STEPS / 3);
            self.region.freeze(|_| false);
            let record = |ascent: &mut Self, u: &[L], rounding: f32| {
                let whole =
                    (0..u.len()).map(|k| fixed[k] + ascent.region.rounded(k, u[k], rounding));
                ascent.record(&whole.collect::<Vec<_>>());
            };
            record(self, &u, 0.0);
            let (mut near, mut cheapest) = (u.clone(), L::splat(f32::INFINITY));
            self.pull_back(&fixed, &mut u, score, (&mut near, &mut cheapest));
            if cheapest.any(f32::is_finite) {
                let pulled = (0..u.len()).map(|k| {
                    cheapest.above(
                        L::splat(f32::MAX),
                        self.region.rounded(k, near[k], 0.0),
                        near[k],
                    )
                });
                record(self, &pulled.collect::<Vec<_>>(), 0.999);
            }
        }
    }

    fn record(&mut self, u: &[L]) {
        let (score, cost) = (self.network.score(u), self.region.cost(u) + self.price);
        let found = &mut self.found;
        let better = Lanes::from_fn(|i| {
            let improves = match self.target {
                Some(target) => {
                    score[i] >= target[i] - self.network.noise() / 2.0 && cost[i] < found.cost[i]
                }
                None => score[i] > found.score[i],
            };
            f32::from(improves && cost[i] <= self.budget[i] * (1.0 + 1e-6))
        });
        keep(better, L::zero(), u, &mut found.u);
        keep(better, L::zero(), &self.levels, &mut found.levels);
        found.score = better.above(L::zero(), score, found.score);
        found.cost = better.above(L::zero(), cost, found.cost);
    }
}

/// The best score that the search finds for each row.
pub fn best_scores(
    workers: &Workers,
    table: &Table,
    game: &Game,
    policy: &Mlp,
    out: &mut [f64],
) -> Result<()> {
    map_rows(workers, table, out, || {
        let mut ascent = Ascent::new(game, policy, Effort::Full);
        let mut linked = LinkedMlp::new(workers, (game, &[]), policy, linked::Effort::Local);
        move |tile: &Tile<f64>, rows: &Rows| {
            let score = finite_score(policy, tile, rows)?;
            if let Some(linked) = &mut linked {
                return Ok(linked.highest(tile, [true; LANES], Lanes::splat(f64::INFINITY)).score);
            }
            ascent.run(tile, None);
            Ok(Lanes::from_fn(|lane| score[lane].max(f64::from(ascent.found.score[lane]))))
        }
    })
}
