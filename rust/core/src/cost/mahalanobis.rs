//! `u'Mu`, for a positive definite matrix `M`.
//!
//! Against a linear score, the optimum lies on the path `u(t) = argmin u'Mu / 2 - t a.u`, which is
//! linear in `t` while the same columns are held at bounds. Block principal pivoting finds those
//! columns for one `t`, and a bracketed Newton's method finds the `t` that meets the goal.

use ndarray::{Array1, Array2};

use super::{
    Bounds, Combination, Cost, Direction, Goal, Point, Problem, Relaxation, Singles, Term, clip,
};
use crate::linalg::{Cholesky, dot};
use crate::simd::{self, vectorized};
use crate::{Error, Result, ensure};

#[derive(Debug)]
pub struct Mahalanobis {
    matrix: Array2<f64>,
    inverse: Array2<f64>,
    /// Both again, row by row in single precision.
    singles: [Vec<f32>; 2],
}

impl Mahalanobis {
    pub fn new(features: usize, weights: Vec<f64>) -> Result<Self> {
        let refusal = |what: &str| Error::Invalid(format!("cost_weights must be {what}"));
        let matrix = Array2::from_shape_vec([features; 2], weights)
            .map_err(|_| refusal("a matrix with a row per Feature"))?;
        let factor = Cholesky::of(&matrix).ok_or_else(|| refusal("a positive definite matrix"))?;
        let inverse = factor.inverse();
        let singles = [&matrix, &inverse].map(|all| all.iter().map(|&v| v as f32).collect());
        Ok(Self { matrix, inverse, singles })
    }
}

impl Cost for Mahalanobis {
    fn of(&self, u: &[f64]) -> f64 {
        self.matrix.indexed_iter().map(|((i, j), entry)| u[i] * entry * u[j]).sum()
    }

    fn degree(&self) -> u32 {
        2
    }

    fn term(&self, feature: usize) -> Term {
        Term { square: self.matrix[(feature, feature)], ..Term::SQUARE }
    }

    fn combination(&self) -> Combination {
        Combination::Coupled
    }

    fn relaxation(&self, columns: &[Direction], slopes: &[f64]) -> Box<dyn Relaxation> {
        let turned = Array2::from_shape_fn([columns.len(); 2], |(i, j)| {
            columns[i].1 * columns[j].1 * self.inverse[(columns[i].0, columns[j].0)]
        });
        Box::new(Pivoting::new(turned, slopes))
    }

    fn proximal_step(&self, u: &mut [f64], weight: f64) -> Result<()> {
        let entry = |i, j| f64::from(i == j) + 2.0 * weight * self.matrix[(i, j)];
        let mut factor = Cholesky::default();
        ensure!(factor.refill(u.len(), entry), "eta is too large for this cost");
        factor.solve(u);
        Ok(())
    }

    fn of_tile(&self, u: &[Singles]) -> Singles {
        vectorized(
            #[inline(always)]
            || {
                let mut cost = Singles::zero();
                for k in 0..u.len() {
                    cost += simd::dot(0.0, &self.singles[0][k * u.len()..], u) * u[k];
                }
                cost
            },
        )
    }

    fn project(&self, u: &mut [Singles], bounds: &[Bounds], _: Singles) {
        u.iter_mut().zip(bounds).for_each(|(u, &bounds)| *u = clip(*u, bounds));
    }

    fn radius(&self, limit: Singles, _: &[Bounds]) -> Singles {
        let widest = self.inverse.diag().fold(0.0, |most, &entry| (entry as f32).max(most));
        (limit * widest).map(f32::sqrt)
    }

    fn precondition(&self, slope: &mut [Singles]) {
        let given = slope.to_vec();
        for (k, out) in slope.iter_mut().enumerate() {
            *out = simd::dot(0.0, &self.singles[1][k * given.len()..], &given);
        }
    }
}

const PIVOT_LIMIT: usize = 5000;
const TOLERANCE: f64 = 1e-11;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Free,
    Lower,
    Upper,
    Pinned,
}

/// `constant + t * rate` for each column.
#[derive(Clone, Default)]
struct Line {
    constant: Vec<f64>,
    rate: Vec<f64>,
}

impl Line {
    fn at(&self, k: usize, t: f64) -> f64 {
        self.constant[k] + t * self.rate[k]
    }
}

struct Pivoting {
    inverse: Array2<f64>,
    /// The path's direction when no bound binds.
    open_rate: Vec<f64>,
    places: Vec<Place>,
    held: Vec<usize>,
    factor: Cholesky,
    path: Line,
    /// The force that each held column's bound exerts.
    forces: Line,
    wrong: Vec<(usize, Place)>,
    pivots: usize,
    gave_up: bool,
}

impl Pivoting {
    fn new(inverse: Array2<f64>, slopes: &[f64]) -> Self {
        let open_rate = inverse.dot(&Array1::from(slopes.to_vec())).to_vec();
        Self {
            inverse,
            open_rate,
            places: Vec::new(),
            held: Vec::new(),
            factor: Cholesky::default(),
            path: Line::default(),
            forces: Line::default(),
            wrong: Vec::new(),
            pivots: 0,
            gave_up: false,
        }
    }

    /// The piece of the path for the current places, and its cost at `t = 0`.
    fn trace(&mut self, p: &Problem, u: &[f64]) -> Option<f64> {
        let Self { inverse, open_rate, places, held, factor, path, forces, .. } = self;
        held.clear();
        held.extend((0..places.len()).filter(|&k| places[k] != Place::Free));
        self.pivots += 1;
        if self.pivots > PIVOT_LIMIT
            || !factor.refill(held.len(), |i, j| inverse[(held[i], held[j])])
        {
            self.gave_up = true;
            return None;
        }
        let value = |k: usize| match places[k] {
            Place::Lower => p.lower[k],
            Place::Upper => p.upper[k],
            Place::Pinned | Place::Free => u[k],
        };
        forces.constant.clear();
        forces.constant.extend(held.iter().map(|&k| value(k)));
        forces.rate.clear();
        forces.rate.extend(held.iter().map(|&k| -open_rate[k]));
        factor.solve(&mut forces.constant);
        factor.solve(&mut forces.rate);
        path.constant.clear();
        path.constant.resize(places.len(), 0.0);
        path.rate.clone_from(open_rate);
        for (i, &k) in held.iter().enumerate() {
            for (j, entry) in inverse.row(k).iter().enumerate() {
                path.constant[j] += entry * forces.constant[i];
                path.rate[j] += entry * forces.rate[i];
            }
        }
        let mut cost = 0.0;
        for (i, &k) in held.iter().enumerate() {
            (path.constant[k], path.rate[k]) = (value(k), 0.0);
            cost += value(k) * forces.constant[i];
        }
        Some(cost.max(0.0))
    }

    /// Lists the columns whose place is wrong at `t`; true if there is none.
    fn holds_at(&mut self, p: &Problem, t: f64) -> bool {
        self.wrong.clear();
        // Where the path's terms cancel, their rounding must not flip a column to and fro.
        let largest = |all: &[f64]| all.iter().fold(0.0, |most, v| v.abs().max(most));
        let residue = 1e-13 * (largest(&self.path.constant) + t * largest(&self.open_rate));
        let mut held = 0;
        for (k, &place) in self.places.iter().enumerate() {
            let (line, index) =
                if place == Place::Free { (&self.path, k) } else { (&self.forces, held) };
            held += usize::from(place != Place::Free);
            let value = line.at(index, t);
            let noise = TOLERANCE * (line.constant[index].abs() + (t * line.rate[index]).abs());
            let noise = if place == Place::Free { noise + residue } else { noise };
            match place {
                Place::Free if value < p.lower[k] - noise => self.wrong.push((k, Place::Lower)),
                Place::Free if value > p.upper[k] + noise => self.wrong.push((k, Place::Upper)),
                Place::Lower if value < -noise => self.wrong.push((k, Place::Free)),
                Place::Upper if value > noise => self.wrong.push((k, Place::Free)),
                _ => {}
            }
        }
        self.wrong.is_empty()
    }

    /// Pivots until the places are right at `t`. When flipping all wrong columns stops helping,
    /// only the last is flipped (Murty's rule), which cannot cycle.
    fn settle(&mut self, p: &Problem, u: &[f64], t: f64, mut base_cost: f64) -> Option<f64> {
        let (mut fewest, mut setbacks) = (usize::MAX, 0);
        while !self.holds_at(p, t) {
            setbacks = if self.wrong.len() < fewest { 0 } else { setbacks + 1 };
            fewest = fewest.min(self.wrong.len());
            let skipped = if setbacks > 3 { self.wrong.len() - 1 } else { 0 };
            for &(k, place) in &self.wrong[skipped..] {
                self.places[k] = place;
            }
            base_cost = self.trace(p, u)?;
        }
        Some(base_cost)
    }
}

impl Relaxation for Pivoting {
    fn prepare(&mut self, _problem: &Problem) {
        self.gave_up = false;
    }

    fn solve(&mut self, p: &Problem, fixed: usize, goal: Goal, u: &mut [f64]) -> Option<Point> {
        u[fixed..].fill(0.0);
        let rising = (fixed..u.len()).filter(|&k| p.slopes[k] > 0.0);
        let most = dot(u, &p.slopes) + rising.map(|k| p.slopes[k] * p.upper[k]).sum::<f64>();
        if matches!(goal, Goal::Gain(wanted) if wanted > most) {
            return None;
        }
        let pinned = |k: usize| k < fixed || p.lower[k] == p.upper[k];
        self.places.clear();
        self.places
            .extend((0..u.len()).map(|k| if pinned(k) { Place::Pinned } else { Place::Free }));
        self.pivots = 0;
        let mut base_cost = self.trace(p, u)?;
        let (mut low, mut high, mut t) = (-1.0, f64::INFINITY, None);
        for _ in 0..400 {
            let (base_gain, rate) =
                (dot(&self.path.constant, &p.slopes), dot(&self.path.rate, &p.slopes).max(0.0));
            let point = |t: f64| Point {
                cost: base_cost + t * t * rate,
                gain: base_gain + t * rate,
                price: 1.0,
            };
            let root = match goal {
                Goal::Gain(wanted) => (wanted - base_gain) / rate,
                Goal::Budget(budget) => ((budget - base_cost) / rate).sqrt(),
            }
            .max(0.0);
            let mut answer = (root.is_finite() && self.holds_at(p, root)).then_some(root);
            if let (Some(t), None) = (t, answer) {
                let too_far = match goal {
                    Goal::Gain(wanted) => point(t).gain >= wanted,
                    Goal::Budget(budget) => point(t).cost > budget,
                };
                *(if too_far { &mut high } else { &mut low }) = t;
                let saturated = !too_far && point(t).gain >= most - 1e-14 * most.abs();
                answer = (saturated || high - low <= 1e-15 * low || high == 0.0).then_some(t);
            }
            if let Some(t) = answer {
                for k in fixed..u.len() {
                    u[k] = self.path.at(k, t).clamp(p.lower[k], p.upper[k]);
                }
                let over = matches!(goal, Goal::Budget(b) if t == 0.0 && base_cost > b);
                return (!over).then_some(point(t));
            }
            let next = match (low < root && root < high, high.is_finite()) {
                (true, _) => root,
                (false, true) => (low.max(0.0) + high) / 2.0,
                (false, false) => (4.0 * low).max(1e-3),
            };
            base_cost = self.settle(p, u, next, base_cost)?;
            t = Some(next);
        }
        self.gave_up = true;
        None
    }

    fn gave_up(&self) -> bool {
        self.gave_up
    }
}
