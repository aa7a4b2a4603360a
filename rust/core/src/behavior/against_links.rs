//! Rational people in a game with links, against a line or an MLP.

use super::{Outcomes, Planner, Setting, Status};
use crate::Result;
use crate::game::Person;
use crate::policy::Linear;
use crate::search::Found;
use crate::search::linked::{LinkedLine, LinkedMlp};
use crate::simd::{LANES, Lanes, Rows};
use crate::table::Tile;

/// Rules only take moves away, so the search without them is right wherever its move keeps them.
pub struct RulesLast<'a> {
    pub plain: Box<dyn Planner + 'a>,
    pub linked: Box<dyn Planner + 'a>,
    pub person: Person,
    pub before: Tile<f64>,
}

impl Planner for RulesLast<'_> {
    fn screen(&mut self, tile: &Tile<f64>, gap: Lanes<f64>) -> [Option<Status>; LANES] {
        self.plain.screen(tile, gap)
    }

    fn plan(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        gap: Lanes<f64>,
        target: Lanes<f64>,
    ) -> Result<Outcomes> {
        self.before.clone_from(tile);
        let mut outcomes = self.plain.plan(rows, tile, gap, target)?;
        let (links, mut x, mut left) = (self.person.links.clone(), Vec::new(), Lanes::zero());
        for lane in (0..rows.count()).filter(|&lane| outcomes.status[lane].is_move()) {
            self.person.open(self.before.view(), lane);
            x.clear();
            x.extend(links.features.iter().map(|feature| tile.numbers[feature.column][lane]));
            if !self.person.allows(&links.whole, &x) {
                tile.copy_lane(&self.before, lane);
                left[lane] = gap[lane];
            }
        }
        if left.any(|gap| gap > 0.0) {
            let again = self.linked.plan(rows, tile, left, target)?;
            outcomes.open.retain(|&(lane, _)| left[lane] == 0.0);
            outcomes.open.extend(again.open);
            for lane in (0..LANES).filter(|&lane| left[lane] > 0.0) {
                (outcomes.status[lane], outcomes.cost[lane]) =
                    (again.status[lane], again.cost[lane]);
            }
        }
        Ok(outcomes)
    }
}

pub struct AgainstLinkedLine<'a> {
    pub setting: Setting<'a>,
    pub policy: &'a Linear,
    pub line: LinkedLine<'a>,
}

impl Planner for AgainstLinkedLine<'_> {
    fn plan(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        gap: Lanes<f64>,
        target: Lanes<f64>,
    ) -> Result<Outcomes> {
        let mut outcomes = Outcomes::new([Status::TooCostly; LANES], Lanes::zero());
        let mut spare = tile.clone();
        for lane in (0..rows.count()).filter(|&lane| gap[lane] > 0.0) {
            self.setting.workers.check()?;
            outcomes
                .set(lane, self.line.cheapest(self.policy, (tile, &mut spare), lane, target[lane]));
        }
        Ok(outcomes)
    }
}

impl Planner for LinkedMlp<'_> {
    fn plan(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        gap: Lanes<f64>,
        target: Lanes<f64>,
    ) -> Result<Outcomes> {
        let mut outcomes = Outcomes::new([Status::NotFound; LANES], Lanes::zero());
        let lanes = std::array::from_fn(|lane| lane < rows.count() && gap[lane] > 0.0);
        // A little past the boundary, which survives any reader of text.
        let peak = self.cheapest(tile, lanes, target + 1e-9);
        for lane in (0..LANES).filter(|&lane| lanes[lane]) {
            outcomes.set(lane, Found::UNKNOWN);
            if peak.score[lane] >= target[lane] {
                tile.copy_lane(&peak.tile, lane);
                (outcomes.status[lane], outcomes.cost[lane]) =
                    (Status::Moved, peak.cost[lane].min(1.0));
            }
        }
        Ok(outcomes)
    }
}
