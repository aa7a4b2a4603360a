//! Linear formulas fold into the weights of a line, which leaves the ordinary problem for a linear
//! score. Its solver knows every cost, and proves whole steps far sooner than boxes do.

use super::{Effort, Goal, Solver, Task};
use crate::game::{Feature, Game};
use crate::policy::Linear;
use crate::search::linear::RowSolver;
use crate::simd::Lanes;
use crate::table::Tile;

/// Tangents that a coupled cost follows, where the formulas are not linear.
const TANGENTS: usize = 6;

impl Solver {
    /// Offers the moves that are best without the rules. Returns a bound on the value of any move.
    pub(super) fn fold(&mut self, task: &Task) -> f64 {
        let mut bound = if task.goal == Goal::Cheapest { 0.0 } else { f64::NEG_INFINITY };
        let (links, is_relaxed) = (self.person.links.clone(), task.effort == Effort::Relaxed);
        let has_steps = !is_relaxed && self.person.game.has_whole_steps();
        let is_useful = self.is_coupled() || (links.is_linear && has_steps);
        let Some(workers) = task.workers.filter(|_| is_useful) else { return bound };
        let (start, count) = (self.person.start.clone(), links.features.len());
        let own = |(k, feature): (usize, &Feature)| {
            let (reach, range) = (self.person.reaches[k], self.person.range(k, f64::INFINITY));
            let step = if feature.values.is_empty() { feature.step } else { 0.0 };
            let reach = if reach > 0.0 { reach } else { 1.0 };
            Feature { rank: feature.rank, step, ..Feature::new(k, reach, range.low, range.high) }
        };
        let features = links.features.iter().enumerate().map(own).collect();
        let budget = task.budget.max(1e-100);
        let Ok(game) = Game::new(features, vec![], self.person.game.cost.clone(), budget.recip())
        else {
            return bound;
        };
        let mut tile = Tile::new(count, 0);
        (0..count).for_each(|k| tile.numbers[k] = Lanes::splat(start[k]));
        let mut at = start.clone();
        links.whole.levels.iter().for_each(|&k| at[k] = self.bounds[k].low);
        for _ in 0..if links.is_linear { 1 } else { TANGENTS } {
            let weights = self.slopes(task.group, &at)[..count].to_vec();
            self.person.allows(task.group, &at);
            let back: f64 = (0..count).map(|k| weights[k] * (start[k] - at[k])).sum();
            let staying = self.demands[0].at(&self.person.values) + back;
            let size: f64 = (0..count).map(|k| (weights[k] * start[k]).abs()).sum();
            let Ok(line) = Linear::new(weights, vec![0.0; count], vec![], 0.0) else { break };
            let mut solver = RowSolver::new(workers, &game, &line, is_relaxed);
            solver.load(tile.view(), 0);
            let gap = self.demands[0].least - staying;
            let noise = 4.0 * self.person.epsilon * (size + gap.abs());
            let doubt = self.demands[0].doubt + 8.0 * f64::EPSILON * (size + gap.abs());
            for (turn, extra) in
                [-doubt, doubt + noise, 1e3 * (doubt + noise)].into_iter().enumerate()
            {
                let (least, is_found) = match task.goal {
                    Goal::Highest => (-staying - solver.best_affordable(), true),
                    Goal::Cheapest => {
                        let found = solver.cheapest(gap + extra);
                        let is_none = found.cost.is_none() && found.proven;
                        (
                            if is_none { f64::INFINITY } else { found.bound * budget },
                            found.cost.is_some(),
                        )
                    }
                };
                if turn == 0 && links.is_linear && !self.person.is_rounded {
                    bound = least;
                }
                at[..count].copy_from_slice(&start[..count]);
                // The solver may spend a trifle more than its budget.
                let share = if task.goal == Goal::Highest && is_relaxed { 1.0 - 4e-9 } else { 1.0 };
                for (k, from, to) in solver.found().numbers().filter(|_| is_found) {
                    at[k] = to + (1.0 - share) * (from - to);
                }
                if !is_found || self.offer_anywhere(task, &at) || task.goal == Goal::Highest {
                    break;
                }
            }
        }
        bound
    }

    /// As `offer`, outside the box too: that is only a guess where the cost is coupled.
    fn offer_anywhere(&mut self, task: &Task, x: &[f64]) -> bool {
        let bounds = self.bounds.clone();
        for &k in &task.group.features {
            self.bounds[k] = self.person.range(k, f64::INFINITY);
        }
        let is_met = self.offer(task, x);
        self.bounds = bounds;
        is_met
    }
}
