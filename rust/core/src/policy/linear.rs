//! A weighted sum of the columns.

use super::{Kind, Policy};
use crate::simd::{LANES, Lanes, Real, dot, vectorized};
use crate::table::{Table, Tile};
use crate::{Result, ensure};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Linear {
    pub weights: Vec<f64>,
    /// What each numeric column adds to the score where it is missing.
    pub missing: Vec<f64>,
    /// What each code of each categorical column adds.
    pub levels: Vec<Vec<f64>>,
    pub bias: f64,
}

impl Linear {
    pub fn new(
        weights: Vec<f64>,
        missing: Vec<f64>,
        levels: Vec<Vec<f64>>,
        bias: f64,
    ) -> Result<Self> {
        ensure!(weights.len() == missing.len(), "a policy needs one missing term for each weight");
        let mut all = weights.iter().chain(&missing).chain(levels.iter().flatten());
        ensure!(all.all(|v| v.is_finite()) && bias.is_finite(), "weights must be finite numbers");
        Ok(Self { weights, missing, levels, bias })
    }

    /// Adds what the categorical columns contribute.
    pub fn add_levels<T: Real>(&self, codes: &[Lanes<T>], score: &mut Lanes<T>) {
        for (weights, codes) in self.levels.iter().zip(codes) {
            for lane in 0..LANES {
                score[lane] += T::of(weights[codes[lane].index()]);
            }
        }
    }

    /// One lane of [`Policy::score`], bit for bit.
    pub fn score_lane(&self, tile: &Tile<f64>, lane: usize) -> f64 {
        let terms = self.weights.iter().zip(&self.missing).zip(&tile.numbers);
        let numeric = terms.fold(self.bias, |sum, ((&weight, &missing), values)| {
            sum + if values[lane].is_nan() { missing } else { values[lane] * weight }
        });
        let levels = self.levels.iter().zip(&tile.codes);
        levels.fold(numeric, |sum, (weights, codes)| sum + weights[codes[lane].index()])
    }

    fn score_with_gaps(&self, tile: &Tile<f64>) -> Lanes<f64> {
        vectorized(
            #[inline(always)]
            || {
                let mut sum = Lanes::splat(self.bias);
                for (k, &values) in tile.numbers.iter().enumerate() {
                    let (weight, missing) = (self.weights[k], self.missing[k]);
                    sum += values.map(|x| if x.is_nan() { missing } else { x * weight });
                }
                sum
            },
        )
    }
}

impl Policy for Linear {
    fn check(&self, table: &Table) -> Result<()> {
        ensure!(
            self.weights.len() == table.width()
                && self.levels.iter().map(Vec::len).eq(table.levels()),
            "the policy does not fit the table's columns"
        );
        Ok(())
    }

    fn score(&self, tile: &Tile<f64>) -> Lanes<f64> {
        let mut score = dot(self.bias, &self.weights, &tile.numbers);
        if score.any(f64::is_nan) {
            score = self.score_with_gaps(tile);
        }
        self.add_levels(&tile.codes, &mut score);
        score
    }

    fn slopes(&self, _tile: &Tile<f64>, out: &mut [Lanes<f64>]) {
        out.iter_mut().zip(&self.weights).for_each(|(out, &weight)| *out = Lanes::splat(weight));
    }

    fn kind(&self) -> Kind<'_> {
        Kind::Linear(self)
    }
}
