//! Matrices that keep only the slots that they read and write.

use ndarray::{Array2, ArrayView2};

use super::dense::multiply;
use super::layers::{TileFunction, TokenWise};
use crate::Result;
use crate::simd::{Lanes, Real, vectorized};

/// The dense kernel is about this many times as fast for each weight, zeros included.
const DENSE_GAIN: usize = 3;

/// A matrix from slots to slots, without its zeros.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sparse {
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// For each output, (position in `inputs`, weight).
    terms: Vec<Vec<(usize, f64)>>,
}

impl Sparse {
    /// From (output, input, weight). An output whose weights are all zero is still written.
    pub fn new(entries: impl IntoIterator<Item = (usize, usize, f64)>) -> Self {
        let mut rows: Vec<Option<Vec<(usize, f64)>>> = Vec::new();
        let mut is_read = Vec::new();
        for (output, input, weight) in entries {
            rows.resize(rows.len().max(output + 1), None);
            let terms = rows[output].get_or_insert_default();
            if weight != 0.0 {
                terms.push((input, weight));
                is_read.resize(is_read.len().max(input + 1), false);
                is_read[input] = true;
            }
        }
        let inputs: Vec<usize> = (0..is_read.len()).filter(|&slot| is_read[slot]).collect();
        let mut places = vec![0; is_read.len()];
        inputs.iter().enumerate().for_each(|(place, &slot)| places[slot] = place);
        let written = rows.into_iter().enumerate().filter_map(|(slot, terms)| Some((slot, terms?)));
        let (outputs, mut terms): (Vec<_>, Vec<_>) = written.unzip();
        terms.iter_mut().flatten().for_each(|(input, _)| *input = places[*input]);
        Self { inputs, outputs, terms }
    }

    /// Writes every row of the matrix.
    pub(super) fn of_rows(matrix: ArrayView2<f64>) -> Self {
        Self::new(matrix.indexed_iter().map(|((i, j), &weight)| (i, j, weight)))
    }

    /// Writes the rows that are not all zero.
    pub(super) fn of_nonzeros(matrix: ArrayView2<f64>) -> Self {
        Self::new(matrix.indexed_iter().filter(|(_, w)| **w != 0.0).map(|((i, j), &w)| (i, j, w)))
    }

    /// This matrix times one with a row for each input.
    pub(super) fn times(&self, right: ArrayView2<f64>) -> Array2<f64> {
        let mut product = Array2::zeros((self.outputs.len(), right.ncols()));
        for (mut row, terms) in product.rows_mut().into_iter().zip(&self.terms) {
            match right.ncols() {
                1 => row[0] = terms.iter().map(|&(input, weight)| weight * right[(input, 0)]).sum(),
                _ => terms
                    .iter()
                    .for_each(|&(input, weight)| row.scaled_add(weight, &right.row(input))),
            }
        }
        product
    }

    /// The outputs for one token.
    pub fn apply(&self, token: &[f64]) -> Vec<f64> {
        let term = |&(input, weight): &(usize, f64)| weight * token[self.inputs[input]];
        self.terms.iter().map(|terms| terms.iter().map(term).sum()).collect()
    }
}

impl<T: Real> TokenWise<T> for Sparse {
    fn reads(&self) -> Vec<usize> {
        self.inputs.clone()
    }

    fn writes(&self) -> Vec<usize> {
        self.outputs.clone()
    }

    fn bind(&self, _shared: &[f64]) -> Result<TileFunction<'_, T>> {
        let mut product = Product::new(self);
        Ok(Box::new(move |slots| {
            let results = product.run(slots);
            vectorized(
                #[inline(always)]
                || self.outputs.iter().zip(results).for_each(|(&slot, lanes)| slots[slot] = *lanes),
            );
            Ok(())
        }))
    }
}

/// One thread's means of multiplying tiles by a matrix.
pub(super) struct Product<'a, T> {
    matrix: &'a Sparse,
    dense: Option<Array2<T>>,
    gathered: Vec<Lanes<T>>,
    /// One for each output of the matrix, from the latest `run`.
    pub results: Vec<Lanes<T>>,
}

impl<'a, T: Real> Product<'a, T> {
    pub fn new(matrix: &'a Sparse) -> Self {
        let (rows, columns) = (matrix.outputs.len(), matrix.inputs.len());
        let weights: usize = matrix.terms.iter().map(Vec::len).sum();
        let dense = (DENSE_GAIN * weights > rows * columns).then(|| {
            let mut dense = Array2::<f64>::zeros((rows, columns));
            for (row, terms) in matrix.terms.iter().enumerate() {
                terms.iter().for_each(|&(input, weight)| dense[(row, input)] += weight);
            }
            dense.mapv(T::of)
        });
        Self { matrix, dense, gathered: Vec::new(), results: vec![Lanes::zero(); rows] }
    }

    pub fn run(&mut self, slots: &[Lanes<T>]) -> &mut [Lanes<T>] {
        let Self { matrix: Sparse { inputs, terms, .. }, dense, gathered, results } = self;
        match (dense, &inputs[..]) {
            (Some(weights), &[first, .., last]) if last - first + 1 == inputs.len() => {
                multiply::<T, false>(weights.view(), &slots[first..=last], results);
            }
            (Some(weights), _) => {
                gathered.clear();
                gathered.extend(inputs.iter().map(|&slot| slots[slot]));
                multiply::<T, false>(weights.view(), gathered, results);
            }
            (None, _) => vectorized(
                #[inline(always)]
                || {
                    for (result, terms) in results.iter_mut().zip(terms) {
                        let mut sum = Lanes::zero();
                        for &(input, weight) in terms {
                            sum += slots[inputs[input]] * T::of(weight);
                        }
                        *result = sum;
                    }
                },
            ),
        }
        results
    }

    /// Adds the latest results to the slots that the matrix writes.
    pub fn add_to(&self, slots: &mut [Lanes<T>]) {
        vectorized(
            #[inline(always)]
            || {
                for (&slot, &result) in self.matrix.outputs.iter().zip(&self.results) {
                    slots[slot] += result;
                }
            },
        );
    }
}
