//! People who know a linear score: a rejected one takes the cheapest accepted point, if it costs no
//! more than it gains.

use std::cell::RefCell;

use super::{Outcomes, Planner, Setting, Status};
use crate::Result;
use crate::policy::{Linear, Policy};
use crate::search::Found;
use crate::search::linear::{Move, RowSolver, WaterFilling};
use crate::simd::{LANES, Lanes, Real, Rows, vectorized};
use crate::table::Tile;

/// As a share of the gain: what going a few rounding errors past the boundary may add to a cost.
const NEGLIGIBLE: f64 = 1e-7;

/// A bound on how far a score moves when its terms are rounded, or added in another order.
struct Noise {
    per_value: Vec<f64>,
    per_gap: f64,
    constant: f64,
}

impl Noise {
    fn new(policy: &Linear, epsilon: impl Fn(usize) -> f64) -> Self {
        let factor = 1.0 + ((policy.weights.len() + policy.levels.len()) as f64).sqrt();
        let largest = |values: &Vec<f64>| values.iter().fold(0.0, |most, v| v.abs().max(most));
        let others: f64 = policy.levels.iter().chain([&policy.missing]).map(largest).sum();
        let weights = policy.weights.iter().enumerate();
        Self {
            per_value: weights.map(|(k, weight)| factor * epsilon(k) * weight.abs()).collect(),
            per_gap: factor * (0..policy.weights.len()).map(epsilon).fold(f64::EPSILON, f64::max),
            constant: factor * f64::EPSILON * (policy.bias.abs() + others),
        }
    }

    #[inline(never)]
    fn of(&self, tile: &Tile<f64>, gap: Lanes<f64>) -> Lanes<f64> {
        vectorized(
            #[inline(always)]
            || {
                let mut noise = gap.map(f64::abs) * self.per_gap + self.constant;
                for (&values, &weight) in tile.numbers.iter().zip(&self.per_value) {
                    noise += values.map(|value| value.abs().at_least(0.0)) * weight;
                }
                noise
            },
        )
    }
}

pub struct AgainstLine<'a> {
    setting: Setting<'a>,
    policy: &'a Linear,
    /// Present when whole tiles can be solved at once.
    filling: Option<WaterFilling<f64>>,
    solver: RowSolver<'a>,
    /// How far past the boundary a move goes, so that it is accepted in the returned types.
    margin: Noise,
    /// How far short of the boundary whole steps may seem to land, and still be on it.
    doubt: Noise,
    single: Vec<bool>,
    spare: Tile<f64>,
}

impl<'a> AgainstLine<'a> {
    pub fn new(setting: Setting<'a>, policy: &'a Linear) -> Self {
        let Setting { game, table, epsilons, .. } = setting;
        let continuous = game.choices.is_empty() && !game.has_whole_steps();
        Self {
            setting,
            policy,
            filling: continuous
                .then(|| WaterFilling::new(game, &policy.weights, f64::INFINITY))
                .flatten(),
            solver: RowSolver::new(setting.workers, game, policy, false),
            margin: Noise::new(policy, |column| epsilons[column]),
            doubt: Noise::new(policy, |_| f64::EPSILON),
            single: (0..table.width()).map(|column| setting.is_single(column)).collect(),
            spare: table.tile(),
        }
    }

    fn budgets(&self, tile: &Tile<f64>) -> Lanes<f64> {
        Lanes::splat(self.setting.game.budget(1.0)) / tile.multiplier
    }

    /// Solves one row, and keeps a move only once the policy itself has accepted it.
    fn search(&mut self, tile: &mut Tile<f64>, lane: usize, aim: Aim) -> Found {
        let writer =
            Writer { setting: self.setting, policy: self.policy, lane, target: aim.target };
        let (solver, before) = (&mut self.solver, &mut self.spare);
        solver.load(tile.view(), lane);
        // First the cheapest move that may be accepted. Nearly always it is.
        let (least_gain, extra) = (aim.gap - aim.doubt, aim.margin + aim.doubt);
        let first = solver.cheapest(least_gain);
        let Some(least) = first.cost else { return first };
        if writer.keeps(tile, before, solver.found(), extra) {
            return first;
        }

        // Rounding left it just outside. Next, the cheapest move that is clear of the boundary.
        let original = tile.clone();
        let mut clear = Found::UNKNOWN;
        for overshoot in [aim.margin, 1000.0 * aim.margin] {
            let found = solver.cheapest(aim.gap + overshoot);
            if found.cost.is_none() || writer.keeps(tile, before, solver.found(), 0.0) {
                clear = found;
                break;
            }
        }
        if clear.cost.is_some_and(|cost| cost <= least + NEGLIGIBLE) {
            return Found::new(clear.cost, (!first.proven).then_some(first.bound));
        }

        // Other moves onto the boundary may be rounded the other way.
        let trial = RefCell::new((original.clone(), original.clone()));
        let accepted = |candidate: &Move| {
            let (trial, before) = &mut *trial.borrow_mut();
            trial.copy_lane(&original, lane);
            writer.keeps(trial, before, *candidate, extra)
        };
        let row = (original.view(), lane);
        let tie = solver.cheapest_accepted(row, (least_gain, extra), clear.cost, &accepted);
        if tie.cost.is_some() {
            tile.copy_lane(&original, lane);
            writer.keeps(tile, before, solver.found(), extra);
        }
        match (tie.cost.or(clear.cost), tie.proven && clear.proven) {
            (None, true) => clear,
            (cost, proven) => Found::new(cost, (!proven).then_some(first.bound)),
        }
    }
}

/// Writes one row's move into its tile.
struct Writer<'a> {
    setting: Setting<'a>,
    policy: &'a Linear,
    lane: usize,
    target: f64,
}

impl Writer<'_> {
    /// Makes the move, with its continuous columns that have room gaining `extra`, and takes it back
    /// unless the policy accepts it. `before` is scratch space.
    fn keeps(&self, tile: &mut Tile<f64>, before: &mut Tile<f64>, found: Move, extra: f64) -> bool {
        let (Self { setting, policy, .. }, lane) = (self, self.lane);
        let (features, choices) = (&setting.game.features, &setting.game.choices);
        let slope = |k: usize, from: f64, to: f64| {
            let (feature, weight) = (&features[k], policy.weights[features[k].column]);
            // A column that went against its slope has room to go back, even if it is one-way.
            let free = feature.step == 0.0 && to != feature.moved(from, weight * f64::INFINITY);
            if free { weight * feature.reach } else { 0.0 }
        };
        let squares: f64 = found.numbers().map(|(k, from, to)| slope(k, from, to).powi(2)).sum();
        let level = if squares > 0.0 { extra / squares } else { 0.0 };
        for (k, from, to) in found.numbers() {
            let (feature, more) = (&features[k], level * slope(k, from, to) * features[k].reach);
            let to = if more == 0.0 { to } else { feature.moved(from, to - from + more) };
            tile.numbers[feature.column][lane] = setting.stored(feature.column, to);
        }
        for (choice, level) in found.switches() {
            let column = choices[choice].column;
            before.codes[column][lane] = tile.codes[column][lane];
            tile.codes[column][lane] = level as f64;
        }
        if policy.score_lane(tile, lane) >= self.target {
            return true;
        }
        found.numbers().for_each(|(k, from, _)| tile.numbers[features[k].column][lane] = from);
        for column in found.switches().map(|(choice, _)| choices[choice].column) {
            tile.codes[column][lane] = before.codes[column][lane];
        }
        false
    }
}

#[derive(Clone, Copy)]
struct Aim {
    target: f64,
    gap: f64,
    margin: f64,
    doubt: f64,
}

impl Planner for AgainstLine<'_> {
    fn screen(&mut self, tile: &Tile<f64>, gap: Lanes<f64>) -> [Option<Status>; LANES] {
        // A lookup rather than branches, which the processor could not predict.
        const BY_HOPE: [Option<Status>; 4] = [
            Some(Status::Unreachable),
            Some(Status::TooCostly),
            None,
            Some(Status::AlreadyAccepted),
        ];
        let hope = match &self.filling {
            Some(filling) => filling.screen(&tile.numbers, gap, self.budgets(tile)),
            None => gap.map(|gap| if gap > 0.0 { 2.0 } else { 3.0 }),
        };
        hope.0.map(|hope| BY_HOPE[hope as u8 as usize & 3])
    }

    fn plan(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        gap: Lanes<f64>,
        target: Lanes<f64>,
    ) -> Result<Outcomes> {
        let mut outcomes = Outcomes::new([Status::TooCostly; LANES], Lanes::zero());
        let margin = gap.above(Lanes::zero(), self.margin.of(tile, gap), Lanes::zero());
        let budget = self.budgets(tile);
        let mut unsolved = gap.0.map(|gap| gap > 0.0);
        if let Some(filling) = &mut self.filling {
            let share =
                filling.cross(&mut tile.numbers, &self.single, (gap, margin), budget) / budget;
            let after = self.policy.score(tile);
            for lane in 0..LANES {
                let moved = share[lane].is_finite();
                outcomes.status[lane] = if moved { Status::Moved } else { Status::TooCostly };
                outcomes.cost[lane] = if moved { share[lane].at_most(1.0) } else { 0.0 };
                // Rounding left it just outside: the careful search takes over.
                unsolved[lane] &= moved & !(target[lane]..f64::INFINITY).contains(&after[lane]);
            }
            if !unsolved.contains(&true) {
                return Ok(outcomes);
            }
            self.setting.table.load(rows, &mut self.spare);
            for lane in (0..LANES).filter(|&lane| unsolved[lane]) {
                tile.copy_lane(&self.spare, lane);
            }
        }
        let doubt = self.doubt.of(tile, gap);
        for lane in (0..rows.count()).filter(|&lane| unsolved[lane]) {
            self.setting.workers.check()?;
            let aim = Aim {
                target: target[lane],
                gap: gap[lane],
                margin: margin[lane],
                doubt: doubt[lane],
            };
            outcomes.set(lane, self.search(tile, lane, aim));
        }
        Ok(outcomes)
    }
}
