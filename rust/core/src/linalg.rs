//! Small symmetric positive definite systems, solved the same way at any thread count.

use ndarray::{Array2, s};

use crate::simd::vectorized;

/// The factor `L` of `L L'`. It can be refilled, so a search allocates once.
#[derive(Clone, Debug, Default)]
pub struct Cholesky {
    size: usize,
    lower: Vec<f64>,
}

impl Cholesky {
    /// `None` unless the matrix is positive definite.
    pub fn of(matrix: &Array2<f64>) -> Option<Self> {
        let mut factor = Self::default();
        factor.refill(matrix.nrows(), |i, j| matrix[(i, j)]).then_some(factor)
    }

    /// Factors the matrix with these entries; false unless it is positive definite.
    pub fn refill(&mut self, size: usize, entry: impl Fn(usize, usize) -> f64) -> bool {
        self.size = size;
        self.lower.resize(size * size, 0.0);
        for i in 0..size {
            for j in 0..=i {
                let known = long_dot(&self.lower[i * size..][..j], &self.lower[j * size..][..j]);
                let rest = entry(i, j) - known;
                if i == j && !(rest.is_finite() && rest > 1e-14 * entry(i, i)) {
                    return false;
                }
                self.lower[i * size + j] =
                    if i == j { rest.sqrt() } else { rest / self.lower[j * size + j] };
            }
        }
        true
    }

    /// Replaces `vector` by the matrix's inverse times it.
    pub fn solve(&self, vector: &mut [f64]) {
        self.substitute_from(0, vector);
        for i in (0..self.size).rev() {
            let row = &self.lower[i * self.size..];
            vector[i] /= row[i];
            let (earlier, known) = vector.split_at_mut(i);
            earlier.iter_mut().zip(row).for_each(|(value, entry)| *value -= entry * known[0]);
        }
    }

    /// The inverse of `L` times a vector that is zero before `first`, given from there on.
    #[inline]
    fn substitute_from(&self, first: usize, vector: &mut [f64]) {
        for i in 0..self.size - first {
            let row = &self.lower[(first + i) * self.size + first..];
            vector[i] = (vector[i] - long_dot(&row[..i], &vector[..i])) / row[i];
        }
    }

    pub fn inverse(&self) -> Array2<f64> {
        const BAND: usize = 128;
        // Each row becomes a column of the inverse of `L`.
        let (mut upper, size) = (Array2::eye(self.size), self.size);
        for (k, mut row) in upper.rows_mut().into_iter().enumerate() {
            let row = row.as_slice_mut().expect("a new array is row-major");
            self.substitute_from(k, &mut row[k..]);
        }
        let mut inverse = Array2::zeros((size, size));
        for start in (0..size).step_by(BAND) {
            let end = size.min(start + BAND);
            let (band, above) =
                (upper.slice(s![start..end, start..]), upper.slice(s![..end, start..]));
            inverse.slice_mut(s![start..end, ..end]).assign(&band.dot(&above.t()));
        }
        Array2::from_shape_fn((size, size), |(i, j)| inverse[(i.max(j), i.min(j))])
    }
}

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

/// As [`dot`], in sums that run side by side.
#[inline]
fn long_dot(left: &[f64], right: &[f64]) -> f64 {
    const WIDTH: usize = 16;
    if left.len() < 4 * WIDTH {
        return dot(left, right);
    }
    let [(left, left_end), (right, right_end)] = [left, right].map(<[f64]>::as_chunks::<WIDTH>);
    let sums = vectorized(
        #[inline(always)]
        || {
            let mut sums = [0.0; WIDTH];
            for (left, right) in left.iter().zip(right) {
                (0..WIDTH).for_each(|i| sums[i] += left[i] * right[i]);
            }
            sums
        },
    );
    sums.iter().sum::<f64>() + dot(left_end, right_end)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn inverts_a_known_matrix_and_refuses_an_indefinite_one() {
        let inverse = Cholesky::of(&array![[4.0, 2.0], [2.0, 3.0]]).unwrap().inverse();
        let error = inverse - array![[0.375, -0.25], [-0.25, 0.5]];
        assert!(error.iter().all(|value| value.abs() < 1e-15));
        assert!(Cholesky::of(&array![[1.0, 2.0], [2.0, 1.0]]).is_none());
    }

    #[test]
    fn inverts_a_matrix_of_several_bands() {
        let matrix = Array2::from_shape_fn((300, 300), |(i, j)| 0.9_f64.powi(i.abs_diff(j) as i32));
        let error = Cholesky::of(&matrix).unwrap().inverse().dot(&matrix) - Array2::<f64>::eye(300);
        assert!(error.iter().all(|value| value.abs() < 1e-12));
    }
}
