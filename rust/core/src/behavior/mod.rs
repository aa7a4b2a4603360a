//! How people respond. A behavior changes one tile at a time; [`respond`] does the rest.

mod against_line;
mod against_links;
mod against_mlp;
mod against_trees;
mod allowed_moves;
mod gradient_step;
mod in_the_dark;

mod network;
mod proposed;
mod prospect;

mod svm;

pub use in_the_dark::Pool;
pub use network::Rounds;
pub use prospect::Attitude;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::game::{Game, Person};
use crate::parallel::{Workers, block_rows, blocks};
use crate::policy::{Kind, Policy, finite_score};
use crate::search::Found;
use crate::search::linear::check_slopes;
use crate::search::linked::{Effort, LinkedLine, LinkedMlp};
use crate::simd::{LANES, Lanes, Rows, tiles};
use crate::table::{Output, Table, Tile};
use crate::{Error, Result, ensure};
use against_line::AgainstLine;
use against_links::{AgainstLinkedLine, RulesLast};
use against_mlp::AgainstMlp;
use against_trees::AgainstTrees;

#[derive(Clone, Copy)]
pub enum Behavior<'a> {
    Rational,
    GradientStep { eta: f64, gated: bool },
    Proposed(&'a Table<'a>),
    Prospect(Attitude),
    InTheDark { pool: &'a Pool<'a>, samples: usize, seed: u64 },
    Network(&'a Rounds),
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Status {
    AlreadyAccepted,
    Moved,
    /// Accepted by an affordable move, but the search for a cheaper one was cut short.
    MovedApproximate,
    TooCostly,
    Unreachable,
    NotFound,
    Failed,
    Stayed,
    /// Accepted because neighbors moved.
    Carried,
}

impl Status {
    /// In the order of the variants.
    pub const NAMES: [&str; 9] = [
        "already_accepted",
        "moved",
        "moved_approximate",
        "too_costly",
        "unreachable",
        "not_found",
        "failed",
        "stayed",
        "carried",
    ];

    /// For behaviors that are not rational: by whether the row moved, and its score afterwards.
    fn judged(moved: bool, score: f64) -> Self {
        match (moved, score >= 0.0) {
            (true, true) => Self::Moved,
            (true, false) => Self::Failed,
            (false, true) => Self::AlreadyAccepted,
            (false, false) => Self::Stayed,
        }
    }

    /// For rational people, by how the search for their move ended.
    fn of(found: &Found) -> Self {
        match (found.cost, found.proven) {
            (Some(_), true) => Self::Moved,
            (Some(_), false) => Self::MovedApproximate,
            (None, true) if found.bound.is_infinite() => Self::Unreachable,
            (None, true) => Self::TooCostly,
            (None, false) => Self::NotFound,
        }
    }

    fn is_move(self) -> bool {
        matches!(self, Self::Moved | Self::MovedApproximate)
    }
}

/// What every behavior is given.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub workers: &'a Workers,
    pub table: &'a Table<'a>,
    pub game: &'a Game,
    /// The machine epsilon of the type that each numeric column is returned in.
    pub epsilons: &'a [f64],
}

impl Setting<'_> {
    fn is_single(&self, column: usize) -> bool {
        self.epsilons[column] > f64::EPSILON
    }

    /// `value` as the column will hold it.
    fn stored(&self, column: usize, value: f64) -> f64 {
        if self.is_single(column) { f64::from(value as f32) } else { value }
    }
}

struct Outcomes {
    status: [Status; LANES],
    /// The share of the gain that was paid.
    cost: Lanes<f64>,
    /// The lanes whose search did not finish, each with a cost that no better move is below.
    open: Vec<(usize, f64)>,
}

impl Outcomes {
    fn new(status: [Status; LANES], cost: Lanes<f64>) -> Self {
        Self { status, cost, open: Vec::new() }
    }

    fn set(&mut self, lane: usize, found: Found) {
        (self.status[lane], self.cost[lane]) = (Status::of(&found), found.cost.unwrap_or(0.0));
        self.open.extend((!found.proven).then_some((lane, found.bound)));
    }
}

trait Responder {
    /// The status of each row that plainly stays. The others are packed into full tiles for
    /// `respond`, so that no lane idles.
    fn screen(&mut self, _: &Rows, _: &Tile<f64>, _score: Lanes<f64>) -> [Option<Status>; LANES] {
        [None; LANES]
    }

    /// Changes `tile`, whose rows have `score`, in place.
    fn respond(&mut self, rows: &Rows, tile: &mut Tile<f64>, score: Lanes<f64>)
    -> Result<Outcomes>;
}

/// Finds the cheapest affordable move to a given score, for one kind of policy.
trait Planner {
    /// The status of each row that has no `gap`, or plainly cannot close it.
    fn screen(&mut self, _tile: &Tile<f64>, gap: Lanes<f64>) -> [Option<Status>; LANES] {
        gap.0.map(|gap| (gap <= 0.0).then_some(Status::AlreadyAccepted))
    }

    /// Raises each score by `gap`, to `target`, if that is affordable. A gap of 0 skips the row.
    fn plan(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        gap: Lanes<f64>,
        target: Lanes<f64>,
    ) -> Result<Outcomes>;
}

fn planner<'a>(setting: Setting<'a>, policy: &'a dyn Policy) -> Box<dyn Planner + 'a> {
    let Setting { workers, game, epsilons, table } = setting;
    let (plain, linked): (Box<dyn Planner>, Option<Box<dyn Planner>>) = match policy.kind() {
        Kind::Linear(policy) => {
            let line = LinkedLine::new(workers, game, epsilons);
            let linked =
                line.map(|line| Box::new(AgainstLinkedLine { setting, policy, line }) as _);
            (Box::new(AgainstLine::new(setting, policy)), linked)
        }
        Kind::Mlp(mlp) => {
            let linked = LinkedMlp::new(workers, (game, epsilons), mlp, Effort::Local);
            (Box::new(AgainstMlp::new(setting, mlp)), linked.map(|own| Box::new(own) as _))
        }
        Kind::Trees(trees) => (Box::new(AgainstTrees::new(setting, trees)), None),
    };
    let Some(linked) = linked else { return plain };
    match Person::new(game, epsilons).filter(|person| person.links.are_only_rules()) {
        Some(person) => Box::new(RulesLast { plain, linked, person, before: table.tile() }),
        None => linked,
    }
}

/// A rational person plans for a score of 0.
impl Responder for Box<dyn Planner + '_> {
    fn screen(&mut self, _: &Rows, tile: &Tile<f64>, score: Lanes<f64>) -> [Option<Status>; LANES] {
        self.as_mut().screen(tile, -score)
    }

    fn respond(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        score: Lanes<f64>,
    ) -> Result<Outcomes> {
        self.plan(rows, tile, -score, Lanes::zero())
    }
}

impl<'a> Behavior<'a> {
    fn responder(
        self,
        setting: Setting<'a>,
        policy: &'a dyn Policy,
    ) -> Result<Box<dyn Responder + 'a>> {
        let planner = || planner(setting, policy);
        let refuse = |reason: &str| Err(Error::Invalid(reason.into()));
        Ok(match (self, policy.kind()) {
            (Self::Rational, _) => Box::new(planner()),
            (Self::GradientStep { .. }, Kind::Trees(_)) => {
                return refuse("Trees have no slope for GradientStep. Choose another behavior.");
            }
            (Self::GradientStep { eta, gated }, _) => {
                Box::new(gradient_step::GradientStep::new(setting, policy, eta, gated))
            }
            (Self::Proposed(moves), _) => {
                Box::new(proposed::Proposed::new(setting, policy, moves)?)
            }
            (Self::Prospect(attitude), _) => {
                Box::new(prospect::Prospect::new(attitude, policy, planner()))
            }
            (Self::InTheDark { pool, samples, seed }, _) => {
                ensure!(samples > 0, "samples must be at least 1");
                Box::new(in_the_dark::InTheDark::new(setting, policy, pool, (samples, seed))?)
            }
            (Self::Network(rounds), Kind::Linear(linear)) => {
                Box::new(network::Replay { rounds, planner: AgainstLine::new(setting, linear) })
            }
            (Self::Network(_), _) => return refuse("Network needs a linear score"),
        })
    }
}

/// Writes every row's [`Status`] and cost, and its features as far as `output` asks for them.
/// Reports the number of rows that are done.
///
/// Returns the rows whose search did not finish, each with a cost that no better move is below.
pub fn respond(
    setting: Setting,
    policy: &dyn Policy,
    behavior: Behavior,
    mut output: Output,
    (status, cost): (&mut [u8], &mut [f64]),
) -> Result<Vec<(usize, f64)>> {
    let Setting { workers, table, game, epsilons } = setting;
    game.check(table)?;
    policy.check(table)?;
    output.check(table)?;
    if let Kind::Linear(linear) = policy.kind() {
        check_slopes(game, linear)?;
    }
    ensure!(epsilons.len() == table.width(), "there must be one epsilon a numeric column");
    ensure!([status.len(), cost.len()] == [table.rows(); 2], "the output needs an entry a row");

    let size = block_rows(table.rows());
    let per_row = status.chunks_mut(size).zip(cost.chunks_mut(size));
    let parts = blocks(table.rows())
        .zip(per_row)
        .map(|(block, per_row)| (output.split_front(block.len(), table.width()), block, per_row));
    type Part<'a> = (Output<'a>, Range<usize>, (&'a mut [u8], &'a mut [f64]));
    let done = AtomicUsize::new(0);
    let respond_block = |(mut output, block, (status, cost)): Part| {
        let mut responder = behavior.responder(setting, policy)?;
        cost.fill(0.0);
        let (mut tile, mut open) = (table.tile(), Vec::new());
        let (mut waiting, mut scores, mut count) = ([0; 2 * LANES], [0.0; 2 * LANES], 0);
        for span in tiles(block.clone()) {
            workers.check()?;
            let rows = Rows::span(&span);
            table.load(&rows, &mut tile);
            output.copy(table, &span);
            let score = finite_score(policy, &tile, &rows)?;
            table.look_ahead(span.start);
            let settled = responder.screen(&rows, &tile, score);
            for (lane, row) in span.clone().enumerate() {
                status[row - block.start] = settled[lane].map_or(0, |status| status as u8);
                (waiting[count], scores[count]) = (row, score[lane]);
                count += usize::from(settled[lane].is_none());
            }
            while count >= LANES || (count > 0 && span.end == block.end) {
                let rows = Rows::of(&waiting[..count.min(LANES)]);
                table.load(&rows, &mut tile);
                let score = Lanes::from_fn(|lane| scores[lane.min(count - 1)]);
                let outcomes = responder.respond(&rows, &mut tile, score)?;
                output.store(&rows, &tile);
                for lane in 0..rows.count() {
                    status[rows.at(lane) - block.start] = outcomes.status[lane] as u8;
                    cost[rows.at(lane) - block.start] = outcomes.cost[lane];
                }
                let own = outcomes.open.iter().filter(|(lane, _)| *lane < rows.count());
                open.extend(own.map(|&(lane, bound)| (rows.at(lane), bound)));
                waiting.copy_within(LANES.., 0);
                scores.copy_within(LANES.., 0);
                count -= rows.count();
            }
        }
        workers.report((done.fetch_add(block.len(), Ordering::Relaxed) + block.len()).to_string());
        Ok(open)
    };
    let mut open = Vec::new();
    workers.fold(parts, respond_block, |part| open.extend(part))?;
    Ok(open)
}
