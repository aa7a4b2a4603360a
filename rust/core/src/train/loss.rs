//! The mean loss of a linear score, with its ridge. Where the rows lie is the [`Source`]'s affair.

use ndarray::Array2;

use super::attention::{Blocks, attention_blocks};
use super::minimize::{Minimum, Smooth, Stop, gradient_descent, lbfgs};
use super::objective::{Objective, Sums};
use crate::parallel::Workers;
use crate::{Error, Result, ensure};

/// With more parameters than this, only the curvature's diagonal is formed.
const DENSE_CURVATURE_LIMIT: usize = 600;

/// Sums over all training rows.
pub trait Source {
    fn sums(&mut self, parameters: &[f64]) -> Result<Sums>;

    /// As [`attention_blocks`].
    fn attend(&mut self, _start: &[f64], _blocks: &Blocks) -> Result<(Vec<f64>, f64)> {
        Err(Error::Invalid("the attention solver cannot train on these rows".into()))
    }
}

pub struct InMemory<'a>(pub &'a Workers, pub &'a Objective<'a>);

impl Source for InMemory<'_> {
    fn sums(&mut self, parameters: &[f64]) -> Result<Sums> {
        self.1.pass(self.0, parameters, None)
    }

    fn attend(&mut self, start: &[f64], blocks: &Blocks) -> Result<(Vec<f64>, f64)> {
        attention_blocks(self.0, self.1, start, blocks)
    }
}

pub struct Loss<'a> {
    pub workers: &'a Workers,
    pub source: &'a mut dyn Source,
    /// The rows that the curvature is taken from.
    pub sample: &'a Objective<'a>,
    /// The penalty is `ridge / 2` times the squared parameters, the bias apart.
    pub ridge: f64,
    /// The least curvature. A sample can miss a rare level, which must not look like a flat valley.
    pub damping: f64,
    /// The other parameters are held where they start.
    pub free: &'a [bool],
    pub passes: usize,
}

impl Loss<'_> {
    /// L-BFGS or, with a `step`, plain gradient descent.
    pub fn minimize(&mut self, start: &[f64], stop: Stop, step: Option<f64>) -> Result<Minimum> {
        self.check(start)?;
        let mut found = match step {
            Some(step) => gradient_descent(self, start.to_vec(), step, stop)?,
            None => lbfgs(self, start.to_vec(), stop)?,
        };
        // Held parameters drift by 1e-200, and a search for moves would follow even that.
        for k in (0..start.len()).filter(|&k| !self.free[k]) {
            found.parameters[k] = start[k];
        }
        Ok(found)
    }

    pub fn check(&self, parameters: &[f64]) -> Result<()> {
        let count = self.sample.design.parameters();
        ensure!([parameters.len(), self.free.len()] == [count; 2], "expected {count} parameters");
        Ok(())
    }

    pub fn penalty(&self, at: &[f64]) -> f64 {
        at[..at.len() - 1].iter().map(|value| self.ridge * value * value).sum::<f64>() / 2.0
    }
}

impl Smooth for Loss<'_> {
    fn evaluate(&mut self, at: &[f64]) -> Result<(f64, Vec<f64>)> {
        if !at.iter().all(|value| value.abs() < 1e15) {
            return Ok((f64::INFINITY, vec![0.0; at.len()]));
        }
        let Sums { loss, mut gradient, weight } = self.source.sums(at)?;
        ensure!(gradient.len() == at.len(), "a gradient has the wrong shape");
        self.passes += 1;
        self.workers.report(format!("pass {}, loss {:.5}", self.passes, loss / weight));
        for (k, slope) in gradient.iter_mut().enumerate() {
            let ridge = if k + 1 < at.len() { self.ridge } else { 0.0 };
            *slope = if self.free[k] { *slope / weight + ridge * at[k] } else { 0.0 };
        }
        Ok((loss / weight + self.penalty(at), gradient))
    }

    fn curvature(&mut self, at: &[f64]) -> Result<Array2<f64>> {
        let diagonal = at.len() > DENSE_CURVATURE_LIMIT;
        let weight = self.sample.design.total_weight().max(1e-300);
        let mut gram = self.sample.curvature(self.workers, at, diagonal)? / weight;
        for (k, &free) in self.free.iter().enumerate() {
            // An all but infinite curvature holds a parameter still.
            gram[(if diagonal { 0 } else { k }, k)] += if free { self.damping } else { 1e200 };
        }
        Ok(gram)
    }
}
