//! Scores mix neighbors' features, and people move in rounds (Eilat et al. 2022).
//!
//! A round looks only at nodes whose neighbors have just moved, and a node moves once, so all the
//! rounds together take time linear in the edges.

use super::against_line::AgainstLine;
use super::{Outcomes, Planner, Responder, Setting, Status};
use crate::graph::Graph;
use crate::policy::{Linear, Policy, score_rows};
use crate::search::linear::best_scores;
use crate::simd::{LANES, Lanes, Rows};
use crate::table::Tile;
use crate::{Result, ensure};

const NODES_A_TASK: usize = 64 * LANES;

/// How the rounds ended.
pub struct Rounds {
    /// How much each node that moved had to raise its own score; 0 for the others.
    gaps: Vec<f64>,
    status: Vec<Status>,
    /// Whether the node's last search did not finish.
    open: Vec<bool>,
}

impl Rounds {
    /// Only the nodes flagged in `responds` ever move.
    pub fn play(
        setting: Setting,
        policy: &Linear,
        graph: Graph,
        responds: &[bool],
    ) -> Result<Self> {
        let Setting { workers, table, game, epsilons } = setting;
        let nodes = table.rows();
        ensure!(
            [graph.nodes(), responds.len()] == [nodes; 2],
            "the graph needs a node for each row"
        );
        ensure!(game.links.is_none(), "the Network behavior cannot honor linked columns");
        let (mut own, mut best) = (vec![0.0; nodes], vec![0.0; nodes]);
        score_rows(workers, table, policy, &mut own)?;
        game.check(table)?;
        best_scores(workers, table, game, policy, true, &mut best)?;
        let mut mixed = graph.mix(own.iter().copied());
        let at_once: Vec<bool> = mixed.iter().map(|&score| score >= 0.0).collect();
        let weights: Vec<f64> = (0..nodes).map(|node| graph.own_weight(node)).collect();
        // Movers go a little further, for the rounding in their neighbors' share of the score.
        let rounding = 1e3 * f64::EPSILON + 4.0 * epsilons.iter().fold(0.0, |most, &e| e.max(most));
        let sizes = graph.mix(own.iter().map(|score| score.abs() + policy.bias.abs()));
        let margin = |node: usize| if weights[node] < 1.0 { rounding * sizes[node] } else { 0.0 };

        let (mut gaps, mut open) = (vec![0.0; nodes], vec![false; nodes]);
        let (mut affected, mut is_affected): (Vec<usize>, _) =
            ((0..nodes).collect(), vec![false; nodes]);
        while !affected.is_empty() {
            let gap = |node: usize| (margin(node) - mixed[node]) / weights[node];
            let affordable = |node: usize| gap(node) <= (best[node] - own[node]) * (1.0 + 1e-5);
            affected.iter().for_each(|&node| is_affected[node] = false);
            affected.retain(|&node| {
                responds[node] && gaps[node] == 0.0 && mixed[node] < 0.0 && affordable(node)
            });
            affected.sort_unstable();
            let try_moving = |nodes: &[usize]| {
                let (mut planner, mut tile, mut moves) =
                    (AgainstLine::new(setting, policy), table.tile(), Vec::new());
                for nodes in nodes.chunks(LANES) {
                    let rows = Rows::of(nodes);
                    let (score, gap) =
                        (Lanes::from_fn(|i| own[rows.at(i)]), Lanes::from_fn(|i| gap(rows.at(i))));
                    table.load(&rows, &mut tile);
                    let outcomes = planner.plan(&rows, &mut tile, gap, score + gap)?;
                    let after = policy.score(&tile);
                    let tried = nodes.iter().enumerate();
                    moves.extend(
                        tried.map(|(i, &node)| (node, outcomes.status[i], gap[i], after[i])),
                    );
                }
                Ok(moves)
            };
            let mut moves = Vec::new();
            workers.fold(affected.chunks(NODES_A_TASK), try_moving, |part| moves.extend(part))?;
            affected.clear();
            for (node, status, gap, after) in moves {
                open[node] = matches!(status, Status::MovedApproximate | Status::NotFound);
                if !status.is_move() {
                    continue;
                }
                for (other, weight) in graph.influence(node) {
                    mixed[other] += weight * (after - own[node]);
                    affected.extend(
                        (!std::mem::replace(&mut is_affected[other], true)).then_some(other),
                    );
                }
                (gaps[node], own[node]) = (gap, after);
            }
        }
        let mixed = graph.mix(own.iter().copied());
        let status = (0..nodes).map(|node| match Status::judged(gaps[node] > 0.0, mixed[node]) {
            Status::AlreadyAccepted if !at_once[node] => Status::Carried,
            Status::Moved if open[node] => Status::MovedApproximate,
            Status::Stayed if open[node] => Status::NotFound,
            Status::Stayed if responds[node] => Status::TooCostly,
            status => status,
        });
        Ok(Self { status: status.collect(), gaps, open })
    }
}

/// Makes the rounds' moves again, in the order of the rows, so that they can be written out.
pub struct Replay<'a> {
    pub rounds: &'a Rounds,
    pub planner: AgainstLine<'a>,
}

impl Responder for Replay<'_> {
    fn screen(&mut self, rows: &Rows, _: &Tile<f64>, _: Lanes<f64>) -> [Option<Status>; LANES] {
        let Rounds { gaps, status, open } = self.rounds;
        let settled = |node: usize| (gaps[node] == 0.0 && !open[node]).then_some(status[node]);
        std::array::from_fn(|lane| settled(rows.at(lane)))
    }

    fn respond(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        score: Lanes<f64>,
    ) -> Result<Outcomes> {
        let gap = Lanes::from_fn(|lane| self.rounds.gaps[rows.at(lane)]);
        let cost = self.planner.plan(rows, tile, gap, score + gap)?.cost;
        let status = std::array::from_fn(|lane| self.rounds.status[rows.at(lane)]);
        let open = (0..LANES).filter(|&lane| self.rounds.open[rows.at(lane)]);
        Ok(Outcomes { status, cost, open: open.map(|lane| (lane, 0.0)).collect() })
    }
}
