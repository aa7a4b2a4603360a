//! The inner step of Lv et al. (2025): one implicit gradient step on `score - lambda * cost`,
//! projected onto what the game allows. Levels do not switch, as a gradient says nothing of them.

use super::allowed_moves::AllowedMoves;
use super::{Outcomes, Responder, Setting};
use crate::Result;
use crate::policy::{Kind, Policy};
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
            moves,
        }
    }

    /// `argmin |u - eta a|^2 / 2 + eta lambda cost(u)`.
    fn plan(&mut self, lane: usize, lambda: f64) -> Result<()> {
        let (game, step) = (self.setting.game, &mut self.step);
        for (u, feature) in step.iter_mut().zip(&game.features) {
            *u = self.eta * self.slopes[feature.column][lane] * feature.reach;
        }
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
            if lambda != self.lambda || !matches!(self.policy.kind(), Kind::Linear(_)) {
                self.setting.workers.check()?;
                self.plan(lane, lambda)?;
            }
            self.moves.shift(tile, lane, |k, x| x + self.step[k] * game.features[k].reach);
        }
        self.moves.judge(self.policy, tile, rows)
    }
}
