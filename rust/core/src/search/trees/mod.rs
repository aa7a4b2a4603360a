//! The inner problem for trees: a search over their split thresholds, pruned by the budget.
//!
//! For each person, the trees are cut down to the leaves within reach. A local search finds a good
//! move, branch and bound tries to prove or improve it, and any work that is left goes to more
//! local search. The problem is NP-hard, so the work is limited, and the result says if it sufficed.

mod axis;
mod branch;
mod incumbent;
mod knapsack;
mod leaves;
mod local_search;

pub use incumbent::Goal;

use super::Found;
use crate::Result;
use crate::cost::Combination;
use crate::game::Game;
use crate::parallel::Workers;
use crate::policy::{Trees, map_rows};
use crate::simd::{Lanes, Rows};
use crate::table::{Table, Tile};
use axis::Axis;
use branch::Branch;
use incumbent::Incumbent;
use leaves::Leaves;
use local_search::LocalSearch;

/// Steps for one row at an effort of 1, beyond the first local search: under a millisecond.
const WORK: f64 = 400_000.0;
/// Most who can get in need only this share of the budget, within which there are far fewer leaves.
const FIRST_CAP: f64 = 0.1;

/// Halvings of the range in which a cost is known to lie.
const HALVINGS: usize = 5;

pub struct Search<'a> {
    game: &'a Game,
    trees: &'a Trees,
    epsilons: &'a [f64],
    leaves: Leaves,
    incumbent: Incumbent<'a>,
    local_search: LocalSearch,
    branch: Branch,
    /// Whether the axes hold every affordable option.
    complete: bool,
}

impl<'a> Search<'a> {
    /// `epsilons` are those of the types that the numeric columns are returned in.
    pub fn new(game: &'a Game, trees: &'a Trees, epsilons: &'a [f64]) -> Self {
        let numbers = game.features.iter().map(|feature| Axis::new(feature.column, false));
        let choices = game.choices.iter().map(|c| Axis::new(trees.width() + c.column, true));
        let columns = trees.width() + trees.levels.len();
        let (leaves, incumbent) =
            (Leaves::new(numbers.chain(choices).collect(), columns), Incumbent::new(game, trees));
        let (local_search, branch) = Default::default();
        Self { game, trees, epsilons, leaves, incumbent, local_search, branch, complete: true }
    }

    /// Searches for the row in `lane`, which has `score`. Its move is then in [`Search::row`].
    pub fn run(&mut self, tile: &Tile<f64>, lane: usize, score: f64, goal: Goal) -> Found {
        let origin = &mut self.incumbent.origin;
        origin.clear();
        origin.extend(tile.row(lane));
        self.incumbent.start(goal, score, tile.multiplier[lane]);
        let is_cheapest = matches!(goal, Goal::Reach(_));
        if is_cheapest {
            self.search_locally(FIRST_CAP);
        }
        if self.incumbent.cost.is_none() {
            self.search_locally(self.incumbent.limit);
        }
        let combination = self.game.cost.combination();
        // Sums hardly tell such moves apart, so only a lower cap leads to a cheaper one.
        let by_cap = is_cheapest && combination == Combination::Largest;
        if by_cap && self.incumbent.cost.is_some() {
            self.lower_the_cap();
        }
        let settled = self.prove(by_cap);
        let is_complete = self.complete && combination != Combination::Coupled;
        let proven = self.incumbent.finish() && settled && is_complete;
        let bound = (!proven).then(|| if is_cheapest && is_complete { self.bound() } else { 0.0 });
        Found::new(self.incumbent.cost, bound)
    }

    /// The row after the last search: its numbers, and then its codes.
    pub fn row(&self) -> &[f64] {
        &self.incumbent.row
    }

    fn search_locally(&mut self, cap: f64) {
        self.gather(cap);
        self.local_search.ascend(&mut self.leaves, &mut self.incumbent);
    }

    fn lower_the_cap(&mut self) {
        let mut failed = 0.0_f64;
        for _ in 0..HALVINGS {
            let cap = failed.midpoint(self.incumbent.limit);
            self.search_locally(cap);
            if self.incumbent.limit > cap {
                failed = cap;
            }
        }
    }

    /// Branch and bound, and then more local search; true if nothing better can exist. With
    /// `by_cap`, each cheaper move starts it again among fewer leaves.
    fn prove(&mut self, by_cap: bool) -> bool {
        let work = (WORK * self.trees.effort) as usize;
        self.leaves.work = 0;
        loop {
            let limit = self.incumbent.limit;
            let slack = if by_cap { 1.0 } else { 0.7 };
            if !(slack * self.leaves.cap..=self.leaves.cap).contains(&limit) {
                self.gather(limit);
            }
            let Self { leaves, incumbent, local_search, branch, .. } = self;
            branch.until = if by_cap { limit } else { f64::NEG_INFINITY };
            if leaves.ceiling() < incumbent.wanted || branch.run(leaves, incumbent, work / 2) {
                return true;
            }
            if incumbent.limit >= branch.until || leaves.work > work / 2 {
                local_search.restart(leaves, incumbent, work);
                return false;
            }
        }
    }

    /// A cost within which even the best leaf of every tree does not add up to the goal.
    fn bound(&mut self) -> f64 {
        let (mut low, mut high) = (0.0_f64, self.incumbent.limit);
        for _ in 0..2 {
            let cap = low.midpoint(high);
            self.gather(cap);
            let falls_short = self.complete && self.leaves.ceiling() < self.incumbent.wanted;
            *(if falls_short { &mut low } else { &mut high }) = cap;
        }
        low * (1.0 - 1e-9)
    }

    /// Finds the leaves within `cap`.
    fn gather(&mut self, cap: f64) {
        let Self { game, trees, leaves, incumbent, .. } = self;
        let cap = cap.max(f64::MIN_POSITIVE);
        self.complete = true;
        let (numbers, choices) = leaves.axes.split_at_mut(game.features.len());
        for (k, (axis, feature)) in numbers.iter_mut().zip(&game.features).enumerate() {
            let (column, cost) = (feature.column, incumbent.solo_cost(k));
            let (stored, value) = ((feature, self.epsilons[column]), incumbent.origin[column]);
            axis.open_number(stored, &trees.thresholds[column], value, cost, cap);
            if game.cost.combination() == Combination::Largest {
                // The search adds the axes' costs up, and a mean is never more than the largest.
                axis.costs.iter_mut().for_each(|cost| *cost /= game.features.len() as f64);
            }
        }
        for (k, (axis, choice)) in choices.iter_mut().zip(&game.choices).enumerate() {
            let code = incumbent.origin[axis.column];
            self.complete &= axis.open_choice(choice, code, incumbent.price_rate(k), cap);
        }
        leaves.gather(trees, &incumbent.origin, cap);
        self.local_search.forget();
    }
}

/// The best score that the search finds each row can afford.
pub fn best_scores(
    workers: &Workers,
    table: &Table,
    game: &Game,
    trees: &Trees,
    out: &mut [f64],
) -> Result<()> {
    let epsilons = vec![f64::EPSILON; table.width()];
    map_rows(workers, table, out, || {
        let mut search = Search::new(game, trees, &epsilons);
        move |tile: &Tile<f64>, rows: &Rows| {
            let mut best = Lanes::zero();
            for lane in 0..rows.count() {
                workers.check()?;
                search.run(tile, lane, 0.0, Goal::Highest);
                best[lane] = trees.score_row(search.row());
            }
            Ok(best)
        }
    })
}
