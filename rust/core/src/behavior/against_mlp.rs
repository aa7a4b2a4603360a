//! Rational people against an MLP: the cheapest accepted point that the search finds.

use super::allowed_moves::AllowedMoves;
use super::{Outcomes, Planner, Setting, Status};
use crate::Result;
use crate::policy::{Mlp, Policy};
use crate::search::mlp::{Ascent, Effort};
use crate::simd::{LANES, Lanes, Rows};
use crate::table::Tile;

pub struct AgainstMlp<'a> {
    setting: Setting<'a>,
    policy: &'a Mlp,
    ascent: Ascent<'a>,
    moves: AllowedMoves<'a>,
    before: Tile<f64>,
}

impl<'a> AgainstMlp<'a> {
    pub fn new(setting: Setting<'a>, policy: &'a Mlp) -> Self {
        let ascent = Ascent::new(setting.game, policy, Effort::Full);
        Self {
            setting,
            policy,
            ascent,
            moves: AllowedMoves::new(setting).without_links(),
            before: setting.table.tile(),
        }
    }
}

impl Planner for AgainstMlp<'_> {
    fn plan(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        gap: Lanes<f64>,
        target: Lanes<f64>,
    ) -> Result<Outcomes> {
        let features = &self.setting.game.features;
        let mut outcomes = Outcomes::new([Status::NotFound; LANES], Lanes::zero());
        self.before.clone_from(tile);
        let mut unsolved: [bool; LANES] = std::array::from_fn(|i| i < rows.count() && gap[i] > 0.0);
        // This search proves nothing.
        outcomes.open.extend((0..LANES).filter(|&lane| unsolved[lane]).map(|lane| (lane, 0.0)));
        // Coarse stored types can round a move back over the boundary: then aim further in.
        for overshoot in [0.0, 0.01, 0.3] {
            self.setting.workers.check()?;
            self.ascent.run(&self.before, Some(target + overshoot));
            let found = &self.ascent.found;
            for lane in 0..LANES {
                unsolved[lane] &= found.cost[lane].is_finite();
                if unsolved[lane] {
                    let aim =
                        |k: usize, x: f64| x + f64::from(found.u[k][lane]) * features[k].reach;
                    self.moves.shift(tile, lane, aim);
                    for (choice, levels) in found.levels.iter().enumerate() {
                        self.moves.switch(tile, lane, choice, levels[lane] as usize);
                    }
                }
            }
            let (after, cost) = (self.policy.score(tile), self.moves.take_costs());
            for (lane, unsolved) in unsolved.iter_mut().enumerate().filter(|(_, open)| **open) {
                if after[lane] >= target[lane] && cost[lane] <= 1.0 + 1e-4 {
                    (outcomes.status[lane], outcomes.cost[lane]) =
                        (Status::Moved, cost[lane].min(1.0));
                    *unsolved = false;
                } else {
                    tile.copy_lane(&self.before, lane);
                }
            }
            if !unsolved.contains(&true) {
                break;
            }
        }
        Ok(outcomes)
    }
}
