//! People who know a policy's trees.

use super::{Outcomes, Planner, Responder, Setting, Status};
use crate::Result;
use crate::policy::Trees;
use crate::search::trees::{Goal, Search};
use crate::simd::{LANES, Lanes, Rows};
use crate::table::Tile;

/// As a planner it finds cheapest moves; as a responder, the highest affordable scores.
pub struct AgainstTrees<'a> {
    setting: Setting<'a>,
    trees: &'a Trees,
    search: Search<'a>,
}

impl<'a> AgainstTrees<'a> {
    pub fn new(setting: Setting<'a>, trees: &'a Trees) -> Self {
        Self { setting, trees, search: Search::new(setting.game, trees, setting.epsilons) }
    }

    /// `aim` gives a lane's score and goal, unless it is to be skipped.
    fn search_each(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        aim: impl Fn(usize) -> Option<(f64, Goal)>,
    ) -> Result<Outcomes> {
        let mut outcomes = Outcomes::new([Status::NotFound; LANES], Lanes::zero());
        for (lane, (score, goal)) in (0..rows.count()).filter_map(|at| Some((at, aim(at)?))) {
            self.setting.workers.check()?;
            outcomes.set(lane, self.search.run(tile, lane, score, goal));
            let columns = tile.numbers.iter_mut().chain(&mut tile.codes);
            for (column, &value) in columns.zip(self.search.row()) {
                column[lane] = value;
            }
        }
        Ok(outcomes)
    }
}

impl Planner for AgainstTrees<'_> {
    fn plan(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        gap: Lanes<f64>,
        target: Lanes<f64>,
    ) -> Result<Outcomes> {
        let aim = |i: usize| (gap[i] > 0.0).then_some((target[i] - gap[i], Goal::Reach(target[i])));
        self.search_each(rows, tile, aim)
    }
}

impl Responder for AgainstTrees<'_> {
    fn respond(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        score: Lanes<f64>,
    ) -> Result<Outcomes> {
        let mut outcomes =
            self.search_each(rows, tile, |lane| Some((score[lane], Goal::Highest)))?;
        let after = crate::policy::Policy::score(self.trees, tile);
        for (lane, status) in outcomes.status.iter_mut().enumerate() {
            *status = Status::judged(status.is_move(), after[lane]);
        }
        Ok(outcomes)
    }
}
