//! Turns any intended move into an allowed one, and prices it. For behaviors that may fail.

use super::{Outcomes, Setting, Status};
use crate::Result;
use crate::policy::{Policy, finite_score};
use crate::simd::{LANES, Lanes, Rows};
use crate::table::Tile;

/// The moves made in one tile.
pub struct AllowedMoves<'a> {
    setting: Setting<'a>,
    moved: [bool; LANES],
    cost: Lanes<f64>,
    taken: Vec<f64>,
}

impl<'a> AllowedMoves<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        let taken = vec![0.0; setting.game.features.len()];
        Self { setting, moved: [false; LANES], cost: Lanes::zero(), taken }
    }

    /// Moves each feature to the allowed value nearest `aim(feature, value)`; NaN means stay.
    pub fn shift(&mut self, tile: &mut Tile<f64>, lane: usize, aim: impl Fn(usize, f64) -> f64) {
        let game = self.setting.game;
        for (k, feature) in game.features.iter().enumerate() {
            let from = tile.numbers[feature.column][lane];
            let to = self.setting.stored(feature.column, feature.nearest(from, aim(k, from)));
            let changed = to.is_finite() && to != from;
            self.taken[k] = if changed { (to - from) / feature.reach } else { 0.0 };
            tile.numbers[feature.column][lane] = if changed { to } else { from };
            self.moved[lane] |= changed;
        }
        self.cost[lane] += game.cost.of(&self.taken) / game.budget(tile.multiplier[lane]);
    }

    /// Switches a choice to `level`, if the game allows that.
    pub fn switch(&mut self, tile: &mut Tile<f64>, lane: usize, choice: usize, level: usize) {
        let game = self.setting.game;
        let choice = &game.choices[choice];
        let code = &mut tile.codes[choice.column][lane];
        if let Some(price) = choice.price(*code as usize, level) {
            *code = level as f64;
            self.moved[lane] = true;
            self.cost[lane] += price / game.budget(tile.multiplier[lane]);
        }
    }

    /// Lets the policy judge the tile, and starts on the next.
    pub fn judge(
        &mut self,
        policy: &dyn Policy,
        tile: &Tile<f64>,
        rows: &Rows,
    ) -> Result<Outcomes> {
        let after = finite_score(policy, tile, rows)?;
        let moved = self.moved;
        let status = std::array::from_fn(|lane| Status::judged(moved[lane], after[lane]));
        Ok(Outcomes::new(status, self.take_costs()))
    }

    /// What each lane has paid; starts on the next tile.
    pub fn take_costs(&mut self) -> Lanes<f64> {
        self.moved = [false; LANES];
        std::mem::take(&mut self.cost)
    }
}
