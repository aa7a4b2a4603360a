//! People who know a policy's trees.

use super::{Outcomes, Planner, Setting, Status};
use crate::Result;
use crate::parallel::Workers;
use crate::policy::Trees;
use crate::search::trees::{Goal, Search};
use crate::simd::{LANES, Lanes, Rows};
use crate::table::Tile;

pub struct AgainstTrees<'a> {
    workers: &'a Workers,
    search: Search<'a>,
}

impl<'a> AgainstTrees<'a> {
    pub fn new(setting: Setting<'a>, trees: &'a Trees) -> Self {
        let search = Search::new(setting.game, trees, setting.epsilons);
        Self { workers: setting.workers, search }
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
        let aim = |lane: usize| {
            let goal = (target[lane] - gap[lane], Goal::Reach(target[lane]));
            (lane < rows.count() && gap[lane] > 0.0).then_some(goal)
        };
        let mut outcomes = Outcomes::new([Status::NotFound; LANES], Lanes::zero());
        self.search.run(self.workers, tile, aim, |lane, found| outcomes.set(lane, found))?;
        Ok(outcomes)
    }
}
