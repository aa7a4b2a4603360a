//! The best score that each row can afford, and the move that gets it.

use super::switches::{Frontier, Menus, Narrowing};
use super::{RowSolver, WaterFilling, check_slopes};
use crate::Result;
use crate::game::{BUDGET_SLACK, Game};
use crate::parallel::Workers;
use crate::policy::{Linear, finite_score};
use crate::search::linked::{Effort, LinkedLine};
use crate::simd::{LANES, Lanes, Real, Rows};
use crate::table::{Table, Tile, TileView, map_rows};

enum Method<'a, T> {
    Tiles { filling: WaterFilling<T>, menus: Menus, frontiers: Vec<Frontier> },
    Rows(Box<RowSolver<'a>>),
    Linked(Box<LinkedLine<'a>>, Linear, Effort),
}

pub struct BestAffordable<'a, T> {
    workers: &'a Workers,
    game: &'a Game,
    method: Method<'a, T>,
    /// Whether `changes` and `levels` need not be filled.
    gains_only: bool,
    /// The change of each of [`Game::moved_columns`].
    pub changes: Vec<Lanes<T>>,
    /// The level that each of the game's choices ends at.
    pub levels: Vec<Lanes<T>>,
}

impl<'a, T: Real> BestAffordable<'a, T> {
    /// With `relaxed`, whole-number columns move continuously, which is much faster.
    pub fn new(
        workers: &'a Workers,
        game: &'a Game,
        policy: &Linear,
        table: &Table,
        relaxed: bool,
    ) -> Self {
        let most_budget = if table.has_multipliers() { f64::INFINITY } else { game.budget(1.0) };
        let filling = WaterFilling::new(game, &policy.weights, most_budget);
        let menus = Menus::new(game, &policy.levels);
        let is_simple = (relaxed || !game.has_whole_steps()) && !menus.are_large;
        let effort = if relaxed { Effort::Relaxed } else { Effort::Proof(0.2) };
        let method = match (LinkedLine::new(workers, game, &[]), filling.filter(|_| is_simple)) {
            (Some(line), _) => Method::Linked(Box::new(line), policy.clone(), effort),
            (None, Some(filling)) => {
                Method::Tiles { filling, menus, frontiers: vec![Frontier::default(); LANES] }
            }
            (None, None) => Method::Rows(Box::new(RowSolver::new(workers, game, policy, relaxed))),
        };
        let lanes = |count| vec![Lanes::zero(); count];
        Self {
            workers,
            game,
            method,
            gains_only: false,
            changes: lanes(game.moved_columns().count()),
            levels: lanes(game.choices.len()),
        }
    }

    /// Returns each row's gain, and leaves its move in `changes` and `levels`.
    pub fn run(&mut self, tile: TileView<T>) -> Result<Lanes<T>> {
        let Self { workers, game, method, gains_only, changes, levels } = self;
        for (levels, choice) in levels.iter_mut().zip(&game.choices) {
            *levels = tile.codes[choice.column];
        }
        match method {
            Method::Tiles { filling, menus, frontiers } => {
                let budget = Lanes::splat(T::of(game.budget(1.0))) / *tile.multiplier;
                filling.open(tile.numbers);
                if menus.is_empty() {
                    return Ok(filling.spend(budget, changes));
                }
                for (lane, frontier) in frontiers.iter_mut().enumerate() {
                    let budget = game.budget(tile.multiplier[lane].wide()) * (1.0 + BUDGET_SLACK);
                    frontier.load(menus, tile, lane, budget);
                    frontier.build(Narrowing::NONE);
                }
                let mut gain_with = |bundles: [usize; LANES]| {
                    let bundle = |lane: usize| frontiers[lane].bundles[bundles[lane]];
                    let left = budget - Lanes::from_fn(|lane| T::of(bundle(lane).price));
                    let gain = filling.spend(left.map(|left| left.at_least(T::zero())), changes);
                    gain + Lanes::from_fn(|lane| T::of(bundle(lane).gain))
                };
                let (mut chosen, mut best) = ([0; LANES], Lanes::splat(T::neg_infinity()));
                let last = |lane: usize| frontiers[lane].bundles.len() - 1;
                for rank in 0..=(0..LANES).map(last).max().unwrap_or(0) {
                    let gain = gain_with(std::array::from_fn(|lane| rank.min(last(lane))));
                    for lane in 0..LANES {
                        if gain[lane] > best[lane] {
                            (chosen[lane], best[lane]) = (rank.min(last(lane)), gain[lane]);
                        }
                    }
                }
                for lane in 0..LANES {
                    for switch in frontiers[lane].switches(chosen[lane]) {
                        levels[switch.choice][lane] = T::of(switch.level as f64);
                    }
                }
                Ok(gain_with(chosen))
            }
            Method::Linked(line, policy, effort) => {
                let (mut gain, columns) = (Lanes::zero(), Vec::from_iter(game.moved_columns()));
                changes.fill(Lanes::zero());
                for lane in 0..LANES {
                    workers.check()?;
                    line.open(policy, tile, lane);
                    gain[lane] = T::of(line.highest(1.0, *effort));
                    let (person, x, found) = line.found();
                    person.changes(x, |column, to| {
                        let from = person.row[column];
                        let change =
                            game.units.get(column).map_or(to - from, |own| own.change(from, to));
                        let place = columns.iter().position(|&own| own == column);
                        place.into_iter().for_each(|at| changes[at][lane] = T::of(change));
                    });
                    levels
                        .iter_mut()
                        .zip(found)
                        .for_each(|(own, &to)| own[lane] = T::of(to as f64));
                }
                Ok(gain)
            }
            Method::Rows(solver) => {
                changes.fill(Lanes::zero());
                let mut gain = Lanes::zero();
                for lane in 0..LANES {
                    workers.check()?;
                    solver.load(tile, lane);
                    gain[lane] = T::of(solver.best_affordable());
                    if *gains_only {
                        continue;
                    }
                    for (feature, from, to) in solver.found().numbers() {
                        changes[feature][lane] = T::of(to - from);
                    }
                    for (choice, level) in solver.found().switches() {
                        levels[choice][lane] = T::of(level as f64);
                    }
                }
                Ok(gain)
            }
        }
    }
}

/// The best score that each row can afford; with `relaxed`, a bound on it from above.
pub fn best_scores(
    workers: &Workers,
    table: &Table,
    game: &Game,
    policy: &Linear,
    relaxed: bool,
    out: &mut [f64],
) -> Result<()> {
    check_slopes(game, policy)?;
    map_rows(workers, table, out, || {
        let mut best_affordable = BestAffordable {
            gains_only: true,
            ..BestAffordable::new(workers, game, policy, table, relaxed)
        };
        move |tile: &Tile<f64>, rows: &Rows| {
            Ok(finite_score(policy, tile, rows)? + best_affordable.run(tile.view())?)
        }
    })
}
