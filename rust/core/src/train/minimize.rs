//! Minimizers. They see only a function, so its rows may be in memory, on disk or elsewhere.

use std::collections::VecDeque;

use ndarray::Array2;

use crate::Result;
use crate::linalg::{Cholesky, dot};
use crate::simd::Real;

const MEMORY: usize = 30;
const LINE_TRIALS: usize = 20;
/// The loss must fall by the tolerance within this many steps.
const PATIENCE: usize = 5;

pub trait Smooth {
    /// The value and the gradient.
    fn evaluate(&mut self, at: &[f64]) -> Result<(f64, Vec<f64>)>;

    /// A positive definite stand-in for the Hessian, or its diagonal as one row.
    fn curvature(&mut self, at: &[f64]) -> Result<Array2<f64>>;

    /// Whether the curvature still serves after the value has fallen from `then` to `now`.
    fn keeps_curvature(&self, _then: f64, _now: f64) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub struct Stop {
    pub iterations: usize,
    /// Converged when no more than this is left to gain.
    pub tolerance: f64,
}

#[derive(Clone)]
pub struct Minimum {
    pub parameters: Vec<f64>,
    pub loss: f64,
    pub gradient: Vec<f64>,
    pub iterations: usize,
    pub converged: bool,
}

impl Minimum {
    fn at<F: Smooth>(function: &mut F, parameters: Vec<f64>) -> Result<Self> {
        let (loss, gradient) = function.evaluate(&parameters)?;
        Ok(Self { parameters, loss, gradient, iterations: 0, converged: false })
    }

    fn step<F: Smooth>(&self, function: &mut F, direction: &[f64], size: f64) -> Result<Self> {
        let moved = self.parameters.iter().zip(direction).map(|(x, d)| x + size * d);
        Ok(Self { iterations: self.iterations + 1, ..Self::at(function, moved.collect())? })
    }
}

/// Plain gradient descent with a fixed step, as in the paper.
pub fn gradient_descent<F: Smooth>(
    function: &mut F,
    start: Vec<f64>,
    step: f64,
    stop: Stop,
) -> Result<Minimum> {
    let mut here = Minimum::at(function, start)?;
    loop {
        here.converged = dot(&here.gradient, &here.gradient) <= stop.tolerance;
        if here.converged || here.iterations == stop.iterations {
            return Ok(here);
        }
        here = here.step(function, &here.gradient, -step)?;
    }
}

/// L-BFGS that starts each direction from the function's own curvature rather than the identity.
///
/// The loss has kinks, and minima on them, where the gradient stays large. So it also counts as
/// converged when steps stop lowering the loss.
pub fn lbfgs<F: Smooth>(function: &mut F, start: Vec<f64>, stop: Stop) -> Result<Minimum> {
    let mut here = Minimum::at(function, start)?;
    let mut metric = Metric::Diagonal(Vec::new());
    let mut history: VecDeque<Pair> = VecDeque::new();
    let (mut losses, mut measured_at) = (vec![here.loss], f64::INFINITY);
    while here.iterations < stop.iterations {
        // Curvature changes quickly at first, and later hardly at all.
        let is_due = here.iterations < 4 || here.iterations.is_power_of_two();
        if is_due && (here.iterations > 8 || !function.keeps_curvature(measured_at, here.loss)) {
            measured_at = here.loss;
            metric = Metric::new(function.curvature(&here.parameters)?);
            if here.iterations <= 4 {
                history.clear();
            }
        }
        let direction = descent_direction(&here.gradient, &history, &metric);
        let promised = -dot(&direction, &here.gradient);
        let stalled = losses.len() > PATIENCE
            && losses[losses.len() - 1 - PATIENCE] - here.loss <= stop.tolerance;
        if stalled || promised <= stop.tolerance {
            return Ok(Minimum { converged: true, ..here });
        }
        let Some(next) = line_search(function, &here, &direction, stop.tolerance)? else {
            return Ok(Minimum { converged: true, ..here });
        };
        let minus = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect::<Vec<_>>();
        let (step, change) =
            (minus(&next.parameters, &here.parameters), minus(&next.gradient, &here.gradient));
        let bend = dot(&step, &change);
        if bend > 1e-10 * (dot(&step, &step) * dot(&change, &change)).sqrt() {
            history.push_front(Pair { step, change, bend });
            history.truncate(MEMORY);
        }
        here = next;
        losses.push(here.loss);
    }
    Ok(here)
}

struct Pair {
    step: Vec<f64>,
    change: Vec<f64>,
    bend: f64,
}

enum Metric {
    Dense(Cholesky),
    Diagonal(Vec<f64>),
}

impl Metric {
    fn new(curvature: Array2<f64>) -> Self {
        if !curvature.is_square() {
            return Self::Diagonal(curvature.into_iter().collect());
        }
        Cholesky::of(&curvature)
            .map_or_else(|| Self::Diagonal(curvature.diag().to_vec()), Self::Dense)
    }

    fn solve(&self, vector: &mut [f64]) {
        match self {
            Self::Dense(factor) => factor.solve(vector),
            Self::Diagonal(diagonal) => vector.iter_mut().zip(diagonal).for_each(|(v, d)| *v /= d),
        }
    }
}

/// The two-loop recursion; `history` has the newest pair first.
fn descent_direction(gradient: &[f64], history: &VecDeque<Pair>, metric: &Metric) -> Vec<f64> {
    let add = |to: &mut [f64], factor: f64, vector: &[f64]| {
        to.iter_mut().zip(vector).for_each(|(to, value)| *to += factor * value);
    };
    let mut direction: Vec<f64> = gradient.iter().map(|value| -value).collect();
    let mut shares = Vec::with_capacity(history.len());
    for pair in history {
        let share = dot(&pair.step, &direction) / pair.bend;
        add(&mut direction, -share, &pair.change);
        shares.push(share);
    }
    metric.solve(&mut direction);
    if let (Metric::Diagonal(_), Some(newest)) = (metric, history.front()) {
        // A diagonal misses the correlations, and so the overall scale.
        let mut solved = newest.change.clone();
        metric.solve(&mut solved);
        let scale = newest.bend / dot(&newest.change, &solved);
        direction.iter_mut().for_each(|value| *value *= scale);
    }
    for (pair, share) in history.iter().zip(shares).rev() {
        let correction = share - dot(&pair.change, &direction) / pair.bend;
        add(&mut direction, correction, &pair.step);
    }
    direction
}

/// A step that meets the weak Wolfe conditions, which unlike the strong ones can hold across a kink
/// (Lewis and Overton 2013); failing that, the last that lowered the loss.
fn line_search<F: Smooth>(
    function: &mut F,
    here: &Minimum,
    direction: &[f64],
    tolerance: f64,
) -> Result<Option<Minimum>> {
    let slope = dot(direction, &here.gradient);
    let (mut short, mut long, mut size, mut lower) = (0.0, f64::INFINITY, 1.0, None);
    for _ in 0..LINE_TRIALS {
        let trial = here.step(function, direction, size)?;
        let rise = trial.loss - here.loss;
        if rise <= 1e-4 * size * slope {
            if dot(direction, &trial.gradient) >= 0.9 * slope {
                return Ok(Some(trial));
            }
            (short, lower) = (size, Some(trial));
            size = if long.is_finite() { short.midpoint(long) } else { 3.0 * size };
        } else {
            long = size;
            // The minimum of the parabola through what is known, kept well inside the bracket.
            let vertex = -slope * size / (2.0 * (rise - slope * size));
            size = short
                + (long - short)
                    * if short > 0.0 { 0.5 } else { vertex.at_least(0.1).at_most(0.5) };
        }
        if -slope * (long - short) <= 0.01 * tolerance {
            break;
        }
    }
    Ok(lower)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rosenbrock's valley with a kink along its floor, if asked; the minimum is at (1, 1).
    struct Valley {
        kinked: bool,
    }

    impl Smooth for Valley {
        fn evaluate(&mut self, at: &[f64]) -> Result<(f64, Vec<f64>)> {
            let height = at[1] - at[0] * at[0];
            let (wall, slope) = match self.kinked {
                true => (height.abs(), height.signum()),
                false => (100.0 * height * height, 200.0 * height),
            };
            let gradient = vec![2.0 * (at[0] - 1.0) - 2.0 * at[0] * slope, slope];
            Ok(((1.0 - at[0]).powi(2) + wall, gradient))
        }

        fn curvature(&mut self, _: &[f64]) -> Result<Array2<f64>> {
            Ok(Array2::eye(2))
        }
    }

    #[test]
    fn gradient_descent_finds_the_smooth_minimum_and_says_when_it_did_not() {
        let run = |iterations| {
            let stop = Stop { iterations, tolerance: 1e-8 };
            gradient_descent(&mut Valley { kinked: false }, vec![0.5, 0.5], 1e-3, stop).unwrap()
        };
        let found = run(50_000);
        assert!(found.converged && found.parameters.iter().all(|x| (x - 1.0).abs() < 1e-3));
        assert!(!run(3).converged);
    }

    #[test]
    fn lbfgs_finds_smooth_and_kinked_minima_and_says_when_it_did_not() {
        for kinked in [false, true] {
            let run = |iterations| {
                let stop = Stop { iterations, tolerance: 1e-12 };
                lbfgs(&mut Valley { kinked }, vec![-1.2, 1.0], stop).unwrap()
            };
            let found = run(500);
            assert!(found.converged && found.parameters.iter().all(|x| (x - 1.0).abs() < 1e-3));
            assert!(!run(3).converged);
        }
    }
}
