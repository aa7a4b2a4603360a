//! A convex problem in a few columns, in units of reach: bounds, and rows `row . u >= least`.

#[derive(Default)]
pub struct Program {
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// Each of length 1, one after another.
    pub rows: Vec<f64>,
    pub least: Vec<f64>,
    /// What a move within a budget seeks the most of; of length 1.
    pub gain: Vec<f64>,
    /// The key of the cost of the columns that are held, and so are not among these.
    pub spent: f64,
    /// The solution.
    pub u: Vec<f64>,
}

impl Program {
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.rows[row * self.lower.len()..][..self.lower.len()]
    }

    /// `row` times the clipped point.
    #[inline]
    pub fn at(&self, point: &[f64], row: &[f64]) -> f64 {
        self.clipped(point).zip(row).map(|(u, a)| u * a).sum()
    }

    #[inline]
    pub fn clipped<'a>(&'a self, point: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        use crate::simd::Real;
        let bounds = self.lower.iter().zip(&self.upper);
        point.iter().zip(bounds).map(|(u, (&low, &high))| u.at_least(low).at_most(high))
    }
}
