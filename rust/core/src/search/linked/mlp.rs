//! Against an MLP, in a game with links: the best affordable move against the MLP's tangent, again
//! and again, from several starts. A search, so it can miss moves.

use super::scatter::scatter;
use super::{Effort, LinkedLine};
use crate::game::{Game, Person};
use crate::parallel::Workers;
use crate::policy::{Linear, Mlp};
use crate::random::Random;
use crate::simd::{LANES, Lanes};
use crate::table::Tile;

const STARTS: usize = 8;
const STEPS: usize = 4;
/// Of the range in which the least sufficient share of the budget lies.
const HALVINGS: usize = 11;

pub struct LinkedMlp<'a> {
    policy: &'a Mlp,
    line: LinkedLine<'a>,
    person: Person,
    effort: Effort,
    /// The score's slope in each unit's input: now, and where `best` was found.
    gates: Vec<Lanes<f64>>,
    best_gates: Vec<Lanes<f64>>,
    tangent: Linear,
}

/// The best move so far.
pub struct Peak {
    pub tile: Tile<f64>,
    pub score: Lanes<f64>,
    /// As a share of the gain.
    pub cost: Lanes<f64>,
}

impl<'a> LinkedMlp<'a> {
    /// `None` for a game without links.
    pub fn new(
        workers: &'a Workers,
        (game, epsilons): (&Game, &[f64]),
        policy: &'a Mlp,
        effort: Effort,
    ) -> Option<Self> {
        let (line, gates) =
            (LinkedLine::new(workers, game, epsilons)?, vec![Lanes::zero(); policy.units.len()]);
        Some(Self {
            policy,
            line,
            person: Person::new(game, epsilons)?,
            effort,
            best_gates: gates.clone(),
            gates,
            tangent: policy.linear.clone(),
        })
    }

    /// The highest affordable point of each of the `lanes`; any point will do from `target` on.
    pub fn highest(&mut self, tile: &Tile<f64>, lanes: [bool; LANES], target: Lanes<f64>) -> Peak {
        let mut peak = self.stay(tile);
        self.best_gates.clone_from(&self.gates);
        let mut random = Random::new(0, 0);
        for start in 0..if self.effort == Effort::Relaxed { 1 } else { STARTS } {
            for (gate, &output) in
                self.gates.iter_mut().zip(&self.policy.outputs).filter(|_| start > 0)
            {
                *gate = Lanes::splat(output * random.unit().powi(3));
            }
            let shares = Lanes::from_fn(|i| f64::from(lanes[i] && peak.score[i] < target[i]));
            self.climb(tile, shares, STEPS, &mut peak);
        }
        peak
    }

    /// As `highest`, and then the cheapest point that still has the score `target`.
    pub fn cheapest(&mut self, tile: &Tile<f64>, lanes: [bool; LANES], target: Lanes<f64>) -> Peak {
        let mut kept = self.highest(tile, lanes, target);
        let mut failed = Lanes::<f64>::zero();
        for _ in 0..HALVINGS {
            let middle = |i: usize| failed[i].sqrt().midpoint(kept.cost[i].sqrt()).powi(2);
            let shares = Lanes::from_fn(|i| {
                if lanes[i] && kept.score[i] >= target[i] { middle(i) } else { 0.0 }
            });
            let mut peak = self.stay(tile);
            self.climb(tile, shares, STEPS / 2, &mut peak);
            self.gates.clone_from(&self.best_gates);
            self.climb(tile, shares, STEPS / 2, &mut peak);
            for lane in (0..LANES).filter(|&lane| shares[lane] > 0.0) {
                if peak.score[lane] >= target[lane] {
                    kept.tile.copy_lane(&peak.tile, lane);
                    (kept.score[lane], kept.cost[lane]) = (peak.score[lane], peak.cost[lane]);
                } else {
                    failed[lane] = shares[lane];
                }
            }
        }
        for lane in (0..LANES).filter(|&lane| lanes[lane]) {
            scatter(self.policy, &mut self.person, (tile, lane), target[lane], &mut kept);
        }
        kept
    }

    fn stay(&mut self, tile: &Tile<f64>) -> Peak {
        Peak { tile: tile.clone(), score: self.follow(tile, 1.0), cost: Lanes::zero() }
    }

    /// Scores a tile, and moves the gates a `share` of the way to those there.
    fn follow(&mut self, tile: &Tile<f64>, share: f64) -> Lanes<f64> {
        self.policy.forward(tile, |j, activation| {
            let gate = activation.map(|t| (1.0 - t * t) * self.policy.outputs[j]);
            self.gates[j] = self.gates[j] * (1.0 - share) + gate * share;
        })
    }

    /// Each lane spends its share of the budget. The tangents are averaged, or they would swing.
    fn climb(&mut self, tile: &Tile<f64>, shares: Lanes<f64>, steps: usize, peak: &mut Peak) {
        for step in (0..steps).filter(|_| shares.any(|share| share > 0.0)) {
            let (mut trial, mut cost, gates) = (tile.clone(), Lanes::zero(), self.gates.clone());
            for lane in (0..LANES).filter(|&lane| shares[lane] > 0.0) {
                self.tangent.clone_from(&self.policy.linear);
                for (unit, gate) in self.policy.units.iter().zip(&gates) {
                    let Linear { weights, missing, levels, .. } = &mut self.tangent;
                    let sums = weights.iter_mut().chain(missing).chain(levels.iter_mut().flatten());
                    let own = unit
                        .weights
                        .iter()
                        .chain(&unit.missing)
                        .chain(unit.levels.iter().flatten());
                    sums.zip(own).for_each(|(sum, weight)| *sum += gate[lane] * weight);
                }
                self.line.open(&self.tangent, tile.view(), lane);
                self.line.highest(shares[lane], self.effort);
                self.line.write(&mut trial, lane);
                cost[lane] = self.line.cost();
            }
            let score = self.follow(&trial, 2.0 / (step as f64 + 3.0));
            for lane in 0..LANES {
                if score[lane] > peak.score[lane] {
                    peak.tile.copy_lane(&trial, lane);
                    (peak.score[lane], peak.cost[lane]) = (score[lane], cost[lane]);
                    self.best_gates
                        .iter_mut()
                        .zip(&gates)
                        .for_each(|(best, own)| best[lane] = own[lane]);
                }
            }
        }
    }
}
