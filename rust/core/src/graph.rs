//! A sparse matrix that mixes each node's score with its neighbors'.

use crate::{Result, ensure};

/// Compressed rows. Row `j` lists the nodes that `j` influences, itself among them, and how much.
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    starts: &'a [i64],
    targets: &'a [i64],
    weights: &'a [f64],
}

impl<'a> Graph<'a> {
    pub fn new(starts: &'a [i64], targets: &'a [i64], weights: &'a [f64]) -> Result<Self> {
        let nodes = starts.len() as i64 - 1;
        ensure!(
            starts.first() == Some(&0)
                && starts.is_sorted()
                && starts.last() == Some(&(targets.len() as i64))
                && targets.iter().all(|target| (0..nodes).contains(target))
                && weights.len() == targets.len()
                && weights.iter().all(|weight| (0.0..=1.0).contains(weight)),
            "the graph is not a valid sparse matrix"
        );
        Ok(Self { starts, targets, weights })
    }

    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn influence(&self, node: usize) -> impl Iterator<Item = (usize, f64)> {
        let span = self.starts[node] as usize..self.starts[node + 1] as usize;
        self.targets[span.clone()]
            .iter()
            .zip(&self.weights[span])
            .map(|(&to, &weight)| (to as usize, weight))
    }

    /// The weight of a node's own score in its mixed one.
    pub fn own_weight(&self, node: usize) -> f64 {
        self.influence(node).filter(|&(to, _)| to == node).map(|(_, weight)| weight).sum()
    }

    /// The transpose of [`Graph::mix`]: what each node's influence adds up to.
    pub fn gather(&self, values: &[f64]) -> Vec<f64> {
        let total = |node| self.influence(node).map(|(to, weight)| weight * values[to]).sum();
        (0..self.nodes()).map(total).collect()
    }

    pub fn mix(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut mixed = vec![0.0; self.nodes()];
        for (node, value) in values.enumerate() {
            self.influence(node).for_each(|(to, weight)| mixed[to] += weight * value);
        }
        mixed
    }
}
