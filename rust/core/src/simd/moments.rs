//! Sums over rows of the products of two sets of columns.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, s};

use super::{LANES, Lanes, Real, Tally, vectorized};

/// Tiles gathered for one matrix product.
const BATCH: usize = 8;
/// The triangle is formed so many rows at a time.
const BAND: usize = 64;

pub enum Moments<T> {
    /// One column on the left.
    Sums(Vec<Tally<T>>),
    /// The same columns on both sides. Entries above the diagonal may be left at 0.
    Products { left: Array2<T>, right: Array2<T>, filled: usize, total: Array2<T> },
}

impl<T: Real> Moments<T> {
    pub fn new(left: usize, right: usize) -> Self {
        if left == 1 {
            return Self::Sums(vec![Tally::default(); right]);
        }
        let batch = |count| Array2::zeros((count, BATCH * LANES));
        let total = Array2::zeros((left, right));
        Self::Products { left: batch(left), right: batch(right), filled: 0, total }
    }

    /// Adds `weight * columns[i] * columns[j]` for each `i` in `left` and `j` in `right`.
    #[inline(never)]
    pub fn add(&mut self, weight: Lanes<T>, columns: &[Lanes<T>], left: &[usize], right: &[usize]) {
        match self {
            Self::Sums(tallies) => vectorized(
                #[inline(always)]
                || {
                    let factor = weight * columns[left[0]];
                    for (tally, &j) in tallies.iter_mut().zip(right) {
                        tally.add(factor * columns[j]);
                    }
                },
            ),
            Self::Products { left: left_batch, right: right_batch, filled, .. } => {
                let put = |batch: &mut Array2<T>, row: usize, lanes: Lanes<T>| {
                    let batch = batch.as_slice_mut().expect("a new array is row-major");
                    batch[(row * BATCH + *filled) * LANES..][..LANES].copy_from_slice(&lanes.0);
                };
                left.iter().enumerate().for_each(|(n, &i)| put(left_batch, n, weight * columns[i]));
                right.iter().enumerate().for_each(|(n, &j)| put(right_batch, n, columns[j]));
                *filled += 1;
                if *filled == BATCH {
                    self.flush();
                }
            }
        }
    }

    fn flush(&mut self) {
        if let Self::Products { left, right, filled, total } = self {
            let used = *filled * LANES;
            for start in (0..left.nrows()).step_by(BAND) {
                let end = left.nrows().min(start + BAND);
                let (a, b) = (left.slice(s![start..end, ..used]), right.slice(s![..end, ..used]));
                let sums = &mut total.slice_mut(s![start..end, ..end]);
                general_mat_mul(T::one(), &a, &b.t(), T::one(), sums);
            }
            *filled = 0;
        }
    }

    pub fn finish(mut self) -> Array2<f64> {
        self.flush();
        match self {
            Self::Sums(tallies) => {
                Array2::from_shape_fn((1, tallies.len()), |(_, j)| tallies[j].total())
            }
            Self::Products { total, .. } => total.mapv(T::wide),
        }
    }
}
