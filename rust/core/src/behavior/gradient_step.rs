//! The inner step of Lv et al. (2025): one implicit gradient step on `score - lambda * cost`,
//! projected onto what the game allows. Levels do not switch, as a gradient says nothing of them.

use super::allowed_moves::AllowedMoves;
use super::{Outcomes, Responder, Setting};
use crate::Result;
use crate::policy::{Kind, Linear, Policy};
use crate::search::linked::LinkedLine;
use crate::simd::{Lanes, Rows};
use crate::table::Tile;

pub struct GradientStep<'a> {
    setting: Setting<'a>,
    policy: &'a dyn Policy,
    eta: f64,
    gated: bool,
    /// The step in units of reach, for the last `lambda` asked for.
    step: Vec<f64>,
    lambda: f64,
    slopes: Vec<Lanes<f64>>,
    /// Each feature's reach, for the row of that step.
    reaches: Vec<f64>,
    /// In a game with links, takes the slopes through the formulas.
    linked: Option<LinkedLine<'a>>,
    moves: AllowedMoves<'a>,
}

impl<'a> GradientStep<'a> {
    pub fn new(setting: Setting<'a>, policy: &'a dyn Policy, eta: f64, gated: bool) -> Self {
        let (step, moves) = (vec![0.0; setting.game.features.len()], AllowedMoves::new(setting));
        Self {
            setting,
            policy,
            eta,
            gated,
            step,
            lambda: f64::NAN,
            slopes: setting.table.tile().numbers,
            reaches: setting.game.features.iter().map(|feature| feature.reach).collect(),
            linked: LinkedLine::new(setting.workers, setting.game, setting.epsilons),
            moves,
        }
    }

    /// `argmin |u - eta a|^2 / 2 + eta lambda cost(u)`.
    fn plan(&mut self, tile: &Tile<f64>, lane: usize, lambda: f64) -> Result<()> {
        let (game, step) = (self.setting.game, &mut self.step);
        step.iter_mut().zip(&game.features).for_each(|(u, own)| *u = self.slopes[own.column][lane]);
        if let Some(line) = &mut self.linked {
            let weights: Vec<f64> = self.slopes.iter().map(|own| own[lane]).collect();
            let zeros = |count: usize| vec![0.0; count];
            let (missing, levels) = (zeros(weights.len()), self.setting.table.levels());
            let tangent =
                Linear::new(weights, missing, levels.into_iter().map(zeros).collect(), 0.0)?;
            line.open(&tangent, tile.view(), lane);
            step.iter_mut().zip(line.slopes()).for_each(|(u, &slope)| *u = slope);
            self.reaches.clone_from(&line.found().0.reaches);
        }
        step.iter_mut().zip(&self.reaches).for_each(|(u, reach)| *u = self.eta * *u * reach);
        game.cost.proximal_step(step, self.eta * lambda)?;
        self.lambda = lambda;
        Ok(())
    }
}

impl Responder for GradientStep<'_> {
    fn respond(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        score: Lanes<f64>,
    ) -> Result<Outcomes> {
        let game = self.setting.game;
        self.policy.slopes(tile, &mut self.slopes);
        for lane in 0..rows.count() {
            if self.gated && score[lane] >= 0.0 {
                continue;
            }
            let lambda = game.cost_scale * tile.multiplier[lane];
            let is_shared = self.linked.is_none() && matches!(self.policy.kind(), Kind::Linear(_));
            if lambda != self.lambda || !is_shared {
                self.setting.workers.check()?;
                self.plan(tile, lane, lambda)?;
            }
            self.moves
                .shift(tile, lane, |k, x| self.step.get(k).map_or(x, |u| x + u * self.reaches[k]));
        }
        self.moves.judge(self.policy, tile, rows)
    }
}
