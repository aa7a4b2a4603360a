//! Gradient descent on the values of trees' leaves, against each row's best affordable score.
//!
//! That score is a maximum of sums of leaves, so its gradient counts the leaves that the row moves
//! to. The splits are fixed, and the values are a linear function of few parameters.

use super::adam::Adam;
use crate::game::Game;
use crate::parallel::Workers;
use crate::policy::{Policy, Trees};
use crate::search::trees::{Goal, Search};
use crate::simd::{LANES, Rows, sigmoid};
use crate::table::Table;
use crate::{Result, ensure};

/// For each row in a batch.
const RATE: f64 = 1e-4;

/// A unit of `parameter` adds `weight` to the value of `node`, which is counted from the root of
/// `tree`.
#[derive(Clone, Copy)]
pub struct Basis {
    pub tree: usize,
    pub node: usize,
    pub parameter: usize,
    pub weight: f64,
}

pub struct LeafTraining<'a> {
    pub workers: &'a Workers,
    pub table: &'a Table<'a>,
    pub qualified: &'a [bool],
    /// With a mean of 1.
    pub weights: &'a [f64],
    pub game: &'a Game,
    pub participation: f64,
}

/// A row as it is submitted, by those who respond or by those who do not.
struct Submitted {
    leaves: Vec<u32>,
    score: f64,
    label: f64,
    weight: f64,
}

impl LeafTraining<'_> {
    /// One step of Adam for each of the `batches` of rows, with steps that shrink to zero. Returns
    /// the parameters and the bias.
    pub fn run(
        &self,
        mut trees: Trees,
        (basis, count): (&[Basis], usize),
        batches: &[Vec<usize>],
    ) -> Result<(Vec<f64>, f64)> {
        self.check(&trees, (basis, count), batches)?;
        let nodes: Vec<usize> =
            basis.iter().map(|b| trees.roots[b.tree] as usize + b.node).collect();
        let (start, mut bias) = (trees.nodes.clone(), trees.bias);
        // Plain Adam would move a leaf that few rows reach as fast as any other.
        let (mut adam, mut here) = (Adam::new(count, 0.02, (0.3, 1e-12)), vec![0.0; count]);
        for (step, batch) in (1_u32..).zip(batches) {
            trees.nodes.copy_from_slice(&start);
            for (&node, entry) in nodes.iter().zip(basis) {
                trees.nodes[node].value += entry.weight * here[entry.parameter];
            }
            let mut rows = Vec::new();
            let respond = |rows| self.submitted(&trees, rows);
            self.workers.fold(batch.chunks(LANES), respond, |part| rows.extend(part))?;
            bias = best_bias(&rows, bias);

            let (mut by_node, mut gradient) = (vec![0.0; start.len()], vec![0.0; count]);
            for row in &rows {
                let slope =
                    row.weight * (sigmoid(row.score + bias) - row.label) / batch.len() as f64;
                row.leaves.iter().for_each(|&leaf| by_node[leaf as usize] += slope);
            }
            for (&node, entry) in nodes.iter().zip(basis) {
                gradient[entry.parameter] += entry.weight * by_node[node];
            }
            let (done, steps) = (f64::from(step), batches.len() as f64);
            let pace = (done / 10.0).min(1.0).min(2.0 * (1.0 - done / steps));
            adam.step(&mut here, &gradient, RATE * batch.len() as f64 * pace);
            self.workers.report(format!("step {step} of {steps}"));
        }
        Ok((here, bias))
    }

    fn check(&self, trees: &Trees, basis: (&[Basis], usize), batches: &[Vec<usize>]) -> Result<()> {
        self.game.check(self.table)?;
        trees.check(self.table)?;
        let rows = self.table.rows();
        ensure!([self.qualified.len(), self.weights.len()] == [rows; 2], "one label a row");
        let is_batch = |batch: &Vec<usize>| batch.is_sorted() && batch.last() < Some(&rows);
        ensure!(batches.iter().all(is_batch), "a batch must be rows in rising order");
        let is_leaf = |entry: &Basis| {
            let node = trees.roots.get(entry.tree).map(|&root| root as usize + entry.node);
            node.and_then(|node| trees.nodes.get(node)).is_some_and(|node| node.is_leaf())
        };
        ensure!(basis.0.iter().all(|b| is_leaf(b) && b.parameter < basis.1), "a bad basis");
        Ok(())
    }

    fn submitted(&self, trees: &Trees, rows: &[usize]) -> Result<Vec<Submitted>> {
        let epsilons = vec![f64::EPSILON; self.table.width()];
        let (mut search, mut tile) = (Search::new(self.game, trees, &epsilons), self.table.tile());
        self.table.load(&Rows::of(rows), &mut tile);
        let mut all = Vec::with_capacity(2 * rows.len());
        for (lane, &row) in rows.iter().enumerate() {
            self.workers.check()?;
            let mut add = |cells: &[f64], share: f64| {
                let leaves: Vec<u32> = trees.leaves_of(cells).collect();
                let score = leaves.iter().map(|&leaf| trees.nodes[leaf as usize].value).sum();
                let (label, weight) = (f64::from(self.qualified[row]), share * self.weights[row]);
                all.push(Submitted { leaves, score, label, weight });
            };
            if self.participation > 0.0 {
                search.run(&tile, lane, 0.0, Goal::Highest);
                add(search.row(), self.participation);
            }
            if self.participation < 1.0 {
                add(&tile.row(lane).collect::<Vec<_>>(), 1.0 - self.participation);
            }
        }
        Ok(all)
    }
}

/// Each step changes what everyone can afford, faster than a bias could learn to follow.
fn best_bias(rows: &[Submitted], mut bias: f64) -> f64 {
    for _ in 0..6 {
        let (mut slope, mut curvature) = (0.0, 1.0);
        for row in rows {
            let chance = sigmoid(row.score + bias);
            slope += row.weight * (row.label - chance);
            curvature += row.weight * chance * (1.0 - chance);
        }
        bias += (slope / curvature).clamp(-1.0, 1.0);
    }
    bias
}
