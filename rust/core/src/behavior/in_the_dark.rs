//! People who see only some decisions, guess a line, and best respond to it (Ghalme et al. 2021).

use super::allowed_moves::AllowedMoves;
use super::svm::Svm;
use super::{Outcomes, Responder, Setting};
use crate::Result;
use crate::parallel::Workers;
use crate::policy::{Linear, Policy, score_rows};
use crate::random::Random;
use crate::search::linear::RowSolver;
use crate::search::linked::LinkedLine;
use crate::simd::{LANES, Lanes, Rows, vectorized};
use crate::table::{Scaling, Table, Tile, summarize};

/// The rows that people learn from, with the policy's decisions on them.
pub struct Pool<'a> {
    table: &'a Table<'a>,
    accepted: Vec<bool>,
    /// Margins are measured in standard deviations, so that units do not matter.
    scalings: Vec<Scaling>,
    has_gaps: bool,
}

impl<'a> Pool<'a> {
    pub fn new(workers: &Workers, table: &'a Table<'a>, policy: &dyn Policy) -> Result<Self> {
        let mut scores = vec![0.0; table.rows()];
        score_rows(workers, table, policy, &mut scores)?;
        let summaries = summarize(workers, table, None)?;
        let scaling = |summary: &crate::table::Summary| {
            let factor = (summary.weight / summary.scatter).sqrt();
            Scaling { center: summary.mean, factor: if factor < 1e30 { factor } else { 0.0 } }
        };
        Ok(Self {
            table,
            accepted: scores.iter().map(|&score| score >= 0.0).collect(),
            scalings: summaries.iter().map(scaling).collect(),
            has_gaps: summaries.iter().any(|summary| summary.has_gaps),
        })
    }
}

pub struct InTheDark<'a> {
    setting: Setting<'a>,
    policy: &'a dyn Policy,
    pool: &'a Pool<'a>,
    seed: u64,
    seen: Vec<usize>,
    svm: Svm,
    guess: Linear,
    aims: Vec<f64>,
    linked: Option<LinkedLine<'a>>,
    moves: AllowedMoves<'a>,
}

impl<'a> InTheDark<'a> {
    pub fn new(
        setting: Setting<'a>,
        policy: &'a dyn Policy,
        pool: &'a Pool,
        (samples, seed): (usize, u64),
    ) -> Result<Self> {
        let zeros = |count: usize| vec![0.0; count];
        let (width, levels) = (pool.table.width(), pool.table.levels().into_iter().map(zeros));
        Ok(Self {
            setting,
            policy,
            pool,
            seed,
            seen: vec![0; samples],
            svm: Svm::new(pool.table.tile(), samples),
            guess: Linear::new(zeros(width), zeros(width), levels.collect(), 0.0)?,
            aims: zeros(setting.game.features.len()),
            linked: LinkedLine::new(setting.workers, setting.game, setting.epsilons),
            moves: AllowedMoves::new(setting),
        })
    }

    /// Sets `guess` to what the person in `row` believes; false if they saw one decision only.
    fn learn(&mut self, row: usize) -> bool {
        let (pool, mut random) = (self.pool, Random::new(self.seed, row));
        self.seen.fill_with(|| random.below(pool.table.rows()));
        self.seen.sort_unstable();
        for (sign, &seen) in self.svm.signs.iter_mut().zip(&self.seen) {
            *sign = if pool.accepted[seen] { 1.0 } else { -1.0 };
        }
        if self.svm.signs.iter().all(|&sign| sign == self.svm.signs[0]) {
            return false;
        }
        for (tile, seen) in self.svm.tiles.iter_mut().zip(self.seen.chunks(LANES)) {
            let rows = Rows::of(seen);
            pool.table.load_numbers(&rows, Some(&pool.scalings), &mut tile.numbers);
            pool.table.load_others(&rows, &mut tile.codes, &mut tile.multiplier);
            if pool.has_gaps {
                let filled = |values: &mut Lanes<f64>| {
                    *values = values.map(|x| if x.is_nan() { 0.0 } else { x })
                };
                vectorized(
                    #[inline(always)]
                    || tile.numbers.iter_mut().for_each(filled),
                );
            }
        }
        let guess = &mut self.guess;
        self.svm.fit(guess);
        for (k, scaling) in pool.scalings.iter().enumerate() {
            guess.weights[k] *= scaling.factor;
            guess.missing[k] = guess.weights[k] * scaling.center;
            guess.bias -= guess.missing[k];
        }
        true
    }
}

impl Responder for InTheDark<'_> {
    fn respond(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        _score: Lanes<f64>,
    ) -> Result<Outcomes> {
        let mut open = Vec::new();
        for lane in 0..rows.count() {
            self.setting.workers.check()?;
            let gap =
                if self.learn(rows.at(lane)) { -self.guess.score_lane(tile, lane) } else { 0.0 };
            if !(gap > 0.0 && gap.is_finite()) {
                continue;
            }
            if let Some(line) = &mut self.linked {
                let found =
                    line.cheapest(&self.guess, (&mut tile.clone(), &mut tile.clone()), lane, 0.0);
                open.extend((!found.proven).then_some((lane, found.bound)));
                let (_, x, levels) = line.found();
                self.moves.shift(tile, lane, |k, _| x[k]);
                let switches = levels.iter().take(self.setting.game.choices.len()).enumerate();
                switches.for_each(|(choice, &level)| self.moves.switch(tile, lane, choice, level));
                continue;
            }
            let mut solver =
                RowSolver::new(self.setting.workers, self.setting.game, &self.guess, false);
            solver.load(tile.view(), lane);
            let found = solver.cheapest(gap);
            open.extend((!found.proven).then_some((lane, found.bound)));
            if found.cost.is_some() {
                self.aims.fill(f64::NAN);
                solver.found().numbers().for_each(|(feature, _, to)| self.aims[feature] = to);
                self.moves.shift(tile, lane, |feature, _| self.aims[feature]);
                solver
                    .found()
                    .switches()
                    .for_each(|(choice, level)| self.moves.switch(tile, lane, choice, level));
            }
        }
        Ok(Outcomes { open, ..self.moves.judge(self.policy, tile, rows)? })
    }
}
