//! An MLP as a function of the move alone: everything fixed is folded into each unit's input.

use super::{Effort, L, narrow};
use crate::game::Game;
use crate::policy::{Linear, Mlp, Policy};
use crate::random::Random;
use crate::simd::{Real, rough_tanh, vectorized};
use crate::table::Tile;

/// Up to this many movable columns, random probes cover the region well enough to be worth it.
const FEW_COLUMNS: usize = 4;

pub struct Network<'a> {
    /// The hidden units, and last the linear score.
    units: Vec<&'a Linear>,
    outputs: Vec<f32>,
    /// Each unit's input per reach of each feature, and the transpose.
    slopes: Vec<f32>,
    transposed: Vec<f32>,
    /// The units' inputs: as the row is; after its switches; after the held move too.
    own: Vec<L>,
    switched: Vec<L>,
    base: Vec<L>,
    inputs: Vec<L>,
    gates: Vec<L>,
    zeros: Vec<L>,
    noise: f32,
}

impl<'a> Network<'a> {
    pub fn new(game: &Game, policy: &'a Mlp) -> Self {
        let units: Vec<&Linear> = policy.units.iter().chain([&policy.linear]).collect();
        let slope = |unit: &Linear, k: usize| {
            (unit.weights[game.features[k].column] * game.features[k].reach).clamp(-1e15, 1e15)
                as f32
        };
        let columns = 0..game.features.len();
        let lanes = vec![L::zero(); units.len()];
        Self {
            slopes: units.iter().flat_map(|unit| columns.clone().map(|k| slope(unit, k))).collect(),
            transposed: columns
                .clone()
                .flat_map(|k| units.iter().map(move |unit| slope(unit, k)))
                .collect(),
            outputs: policy.outputs.iter().map(|&output| output as f32).collect(),
            noise: 2e-5
                * (1.0 + policy.outputs.iter().map(|output| output.abs()).sum::<f64>()) as f32,
            zeros: vec![L::zero(); units.len().max(columns.len())],
            units,
            own: lanes.clone(),
            switched: lanes.clone(),
            base: lanes.clone(),
            inputs: lanes.clone(),
            gates: lanes,
        }
    }

    /// A bound on how far this `f32` score strays from the policy's own.
    pub fn noise(&self) -> f32 {
        self.noise
    }

    /// Groups of points in the unit ball, the same for every row; each group gives one restart.
    pub fn probes(&self, effort: Effort) -> Vec<Vec<Vec<f32>>> {
        let columns = self.slopes.len() / self.units.len();
        let groups = if effort == Effort::Full { 3 } else { 1 };
        let scaled = |point: &[f32], length: f32| {
            let norm = point.iter().map(|value| value * value).sum::<f32>().sqrt().max(1e-30);
            point.iter().map(|value| value * length / norm).collect::<Vec<f32>>()
        };
        if columns == 0 {
            return Vec::new();
        }
        if columns <= FEW_COLUMNS {
            let (mut random, size) =
                (Random::new(0, 0), if effort == Effort::Full { 24 } else { 8 });
            let mut probe = |index: usize| {
                let point: Vec<f32> = (0..columns).map(|_| random.unit() as f32 - 0.5).collect();
                scaled(&point, [1.0, 0.7, 1.0, 0.4][index % 4])
            };
            return (0..groups).map(|_| (0..size).map(&mut probe).collect()).collect();
        }
        // In many dimensions, head straight for switching on each of the weightiest units.
        let mut units: Vec<(&[f32], f32)> =
            self.slopes.chunks(columns).zip(self.outputs.iter().copied()).collect();
        let sway = |(slopes, output): &(&[f32], f32)| {
            slopes.iter().map(|a| (a * output).powi(2)).sum::<f32>()
        };
        units.sort_by(|a, b| sway(b).total_cmp(&sway(a)));
        let toward =
            |group: &[(&[f32], f32)]| group.iter().map(|(a, v)| scaled(a, v.signum())).collect();
        units.chunks(2).take(groups).map(toward).collect()
    }

    pub fn open(&mut self, tile: &Tile<f64>) {
        for (own, unit) in self.own.iter_mut().zip(&self.units) {
            *own = narrow(unit.score(tile).map(|input| input.clamp(-1e30, 1e30)));
        }
        self.reset_levels();
    }

    pub fn reset_levels(&mut self) {
        self.switched.clone_from(&self.own);
        self.base.clone_from(&self.own);
    }

    pub fn switch(&mut self, lane: usize, column: usize, from: usize, to: usize) {
        for (j, unit) in self.units.iter().enumerate() {
            self.switched[j][lane] += (unit.levels[column][to] - unit.levels[column][from]) as f32;
            self.base[j][lane] = self.switched[j][lane];
        }
    }

    /// The score if a categorical column went from `codes` to `level`, and nothing else moved.
    pub fn score_with(&mut self, column: usize, codes: &L, level: usize) -> L {
        for (j, unit) in self.units.iter().enumerate() {
            let weights = &unit.levels[column];
            self.inputs[j] =
                self.base[j] + codes.map(|code| (weights[level] - weights[code as usize]) as f32);
        }
        self.activate()
    }

    /// Later moves are made on top of `fixed`; an empty slice lets go.
    pub fn hold(&mut self, fixed: &[L]) {
        match !is_zero(fixed) {
            true => multiply(&self.slopes, fixed, &self.switched, &mut self.base),
            false => self.base.clone_from(&self.switched),
        }
    }

    pub fn score(&mut self, u: &[L]) -> L {
        match is_zero(u) {
            true => self.inputs.clone_from(&self.base),
            false => multiply(&self.slopes, u, &self.base, &mut self.inputs),
        }
        self.activate()
    }

    /// The gradient at the point that was scored last.
    pub fn gradient(&self, out: &mut [L]) {
        multiply(&self.transposed, &self.gates, &self.zeros, out);
    }

    /// A share of `u` that just reaches `target`, if its `score` does.
    pub fn crossing(&mut self, u: &[L], score: L, target: L) -> L {
        let mut ray = self.inputs.clone();
        multiply(&self.slopes, u, &self.zeros, &mut ray);
        let mut over_at = |share: L| {
            vectorized(
                #[inline(always)]
                || {
                    for (input, (&base, &ray)) in
                        self.inputs.iter_mut().zip(self.base.iter().zip(&ray))
                    {
                        *input = base + ray * share;
                    }
                },
            );
            self.activate() - target
        };
        let (mut low, mut high) = (L::zero(), L::splat(1.0));
        let (mut under, mut over) = (over_at(low), score - target);
        high = L::zero().above(under, high, low);
        // Halving finds the stretch; secants that lean to the accepted side then close in.
        for round in 0..8 {
            let secant = (under / (under - over) + 0.002).map(|s| s.at_least(0.0).at_most(1.0));
            let middle = low + (high - low) * if round < 5 { L::splat(0.5) } else { secant };
            let value = over_at(middle);
            let short = |yes, no| L::zero().above(value, yes, no);
            (low, under, high, over) =
                (short(middle, low), short(value, under), short(high, middle), short(over, value));
        }
        high
    }

    #[inline(never)]
    fn activate(&mut self) -> L {
        vectorized(
            #[inline(always)]
            || {
                let hidden = self.outputs.len();
                let mut score = self.inputs[hidden];
                self.gates[hidden] = L::splat(1.0);
                for (j, &output) in self.outputs.iter().enumerate() {
                    let activation = rough_tanh(self.inputs[j]);
                    score += activation * output;
                    self.gates[j] = activation.map(|t| (1.0 - t * t) * output);
                }
                score
            },
        )
    }
}

fn is_zero(u: &[L]) -> bool {
    !u.iter().any(|lanes| lanes.any(|u| u != 0.0))
}

/// `out = start + matrix * vector`, with a row of `matrix` for each output.
#[inline(never)]
fn multiply(matrix: &[f32], vector: &[L], start: &[L], out: &mut [L]) {
    let width = vector.len();
    vectorized(
        #[inline(always)]
        || {
            // Two rows at once fill the registers, and halve the loads.
            for first in (0..out.len()).step_by(2) {
                let second = (first + 1).min(out.len() - 1);
                let (mut one, mut two): (L, L) = (start[first], start[second]);
                let rows =
                    matrix[first * width..][..width].iter().zip(&matrix[second * width..][..width]);
                for ((&a, &b), &values) in rows.zip(vector) {
                    one += values * a;
                    two += values * b;
                }
                (out[first], out[second]) = (one, two);
            }
        },
    );
}
