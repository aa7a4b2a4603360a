//! People who weigh chances and losses as in prospect theory (Tversky and Kahneman 1992).
//!
//! Their utility rises with the score, so the best move is the cheapest one to some score. That
//! score is found on a grid, and then by golden section around the grid's best point.

use super::{Outcomes, Planner, Responder, Status};
use crate::Result;
use crate::policy::Policy;
use crate::simd::{LANES, Lanes, Rows};
use crate::table::Tile;

/// Scores to try, in temperatures.
const GRID: [f64; 14] =
    [-6.0, -4.0, -2.5, -1.5, -0.7, 0.0, 0.7, 1.5, 2.5, 4.0, 6.0, 9.0, 14.0, 24.0];
const REFINEMENTS: usize = 10;
/// Nobody moves for less.
const LEAST_GAIN: f64 = 1e-6;

#[derive(Clone, Copy)]
pub struct Attitude {
    pub reference: f64,
    pub temperature: f64,
    pub curvature: f64,
    pub loss_aversion: f64,
    pub gain_weighting: f64,
    pub loss_weighting: f64,
}

impl Attitude {
    fn value(&self, score: f64) -> f64 {
        let weight = |odds: f64, g: f64| {
            let (p, q) = ((1.0 + (-odds).exp()).powf(-g), (1.0 + odds.exp()).powf(-g));
            p / (p + q).powf(g.recip())
        };
        let odds = score / self.temperature;
        weight(odds, self.gain_weighting) * (1.0 - self.reference).powf(self.curvature)
            - weight(-odds, self.loss_weighting)
                * self.loss_aversion
                * self.reference.powf(self.curvature)
    }
}

pub struct Prospect<'a> {
    attitude: Attitude,
    policy: &'a dyn Policy,
    planner: Box<dyn Planner + 'a>,
}

/// One tile's search.
struct TileSearch<'a> {
    rows: &'a Rows,
    before: Tile<f64>,
    score: Lanes<f64>,
    trial: Tile<f64>,
    /// The best move so far is in `best`, with these.
    best: &'a mut Tile<f64>,
    utility: Lanes<f64>,
    cost: Lanes<f64>,
    aim: Lanes<f64>,
    moved: [bool; LANES],
    /// Whether some search did not finish, so that a better move may exist.
    open: [bool; LANES],
}

impl<'a> Prospect<'a> {
    pub fn new(attitude: Attitude, policy: &'a dyn Policy, planner: Box<dyn Planner + 'a>) -> Self {
        Self { attitude, policy, planner }
    }

    /// Tries the cheapest move to `target`, and keeps it where it is the best so far.
    fn consider(&mut self, state: &mut TileSearch, target: Lanes<f64>) -> Result<[bool; LANES]> {
        let ceiling = self.attitude.value(f64::INFINITY);
        // No move is worth more than what is left to gain.
        let worth = state.utility.map(|utility| (ceiling - utility).max(1e-12));
        state.trial.clone_from(&state.before);
        state.trial.multiplier = state.before.multiplier / worth;
        let gap =
            Lanes::from_fn(
                |i| if worth[i] > LEAST_GAIN { target[i] - state.score[i] } else { 0.0 },
            );
        let settled = self.planner.as_mut().screen(&state.trial, gap);
        let mut improved = [false; LANES];
        if settled.iter().all(Option::is_some) {
            return Ok(improved);
        }
        let gap = Lanes::from_fn(|i| if settled[i].is_none() { gap[i] } else { 0.0 });
        let outcomes = self.planner.plan(state.rows, &mut state.trial, gap, target)?;
        outcomes.open.iter().for_each(|&(lane, _)| state.open[lane] = true);
        let after = self.policy.score(&state.trial);
        for lane in (0..LANES).filter(|&lane| gap[lane] > 0.0 && outcomes.status[lane].is_move()) {
            let cost = outcomes.cost[lane] * worth[lane];
            let utility = self.attitude.value(after[lane]) - cost;
            if utility > state.utility[lane] + if state.moved[lane] { 0.0 } else { LEAST_GAIN } {
                state.best.copy_lane(&state.trial, lane);
                (state.utility[lane], state.cost[lane], state.aim[lane]) =
                    (utility, cost, target[lane]);
                (state.moved[lane], improved[lane]) = (true, true);
            }
        }
        Ok(improved)
    }
}

impl Responder for Prospect<'_> {
    fn respond(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        score: Lanes<f64>,
    ) -> Result<Outcomes> {
        let temperature = self.attitude.temperature;
        let mut state = TileSearch {
            rows,
            before: tile.clone(),
            score,
            trial: tile.clone(),
            best: tile,
            utility: score.map(|score| self.attitude.value(score)),
            cost: Lanes::zero(),
            aim: score,
            moved: [false; LANES],
            open: [false; LANES],
        };
        for point in GRID {
            self.consider(&mut state, Lanes::splat(point * temperature))?;
        }
        let grid = GRID.map(|point| point * temperature);
        let below =
            |i: usize| grid.iter().copied().filter(|&g| g < state.aim[i]).fold(score[i], f64::max);
        let above =
            |aim: f64| grid.iter().copied().find(|&g| g > aim).unwrap_or(aim + 8.0 * temperature);
        let (mut low, mut high) = (Lanes::from_fn(below), state.aim.map(above));
        for _ in 0..REFINEMENTS {
            let middle = state.aim;
            let upward = |i: usize| high[i] - middle[i] > middle[i] - low[i];
            let far = Lanes::from_fn(|i| if upward(i) { high[i] } else { low[i] });
            let target = middle + (far - middle) * 0.382;
            for (lane, improved) in self.consider(&mut state, target)?.into_iter().enumerate() {
                let end =
                    if (target[lane] > middle[lane]) == improved { &mut low } else { &mut high };
                end[lane] = if improved { middle[lane] } else { target[lane] };
            }
        }
        let after = self.policy.score(state.best);
        let status = std::array::from_fn(|lane| Status::judged(state.moved[lane], after[lane]));
        let open = (0..LANES).filter(|&lane| state.open[lane]).map(|lane| (lane, 0.0));
        Ok(Outcomes { status, cost: state.cost, open: open.collect() })
    }
}
