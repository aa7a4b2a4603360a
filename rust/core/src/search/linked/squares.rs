//! A [`Program`] whose cost is a sum of squares, by ascent on its dual.
//!
//! For any multipliers of the rows, the best point is their weighted sum, clipped to the bounds. So
//! every step gives a valid bound, whether or not the ascent has converged.

use super::program::Program;
use crate::linalg::{Cholesky, dot};

const SWEEPS: usize = 100;
/// In reaches.
const PRECISION: f64 = 1e-13;
/// Rows that depend on each other then give a long step along their dependence.
const RIDGE: f64 = 1e-11;
/// The most weight on the gain, when the bounds stop a move before the budget does.
const MOST_WEIGHT: f64 = 1e4;

#[derive(Default)]
pub struct Squares {
    multipliers: Vec<f64>,
    /// The rows with a multiplier, and the direction in which those change.
    binding: Vec<usize>,
    changes: Vec<f64>,
    /// The point before it is clipped.
    sum: Vec<f64>,
    direction: Vec<f64>,
    factor: Cholesky,
}

impl Squares {
    /// The least `|u|^2`, or any value past `most`. With a `budget` on that, the least `-gain . u`.
    pub fn solve(&mut self, p: &mut Program, budget: Option<f64>, most: f64) -> f64 {
        let (count, rows) = (p.lower.len(), p.least.len());
        let zeros = |all: &mut Vec<f64>, count| {
            all.clear();
            all.resize(count, 0.0);
        };
        zeros(&mut self.multipliers, rows);
        zeros(&mut self.sum, count);
        let mut weight = 1.0;
        if budget.is_some() {
            self.sum.copy_from_slice(&p.gain);
        }
        for _ in 0..SWEEPS {
            let mut largest: f64 = 0.0;
            if let Some(budget) = budget {
                let factor =
                    stretch(p, &self.sum, budget).clamp(1e-12 / weight, MOST_WEIGHT / weight);
                self.sum.iter_mut().chain(&mut self.multipliers).for_each(|own| *own *= factor);
                weight *= factor;
            }
            for row in 0..rows {
                let step =
                    advance(p, &mut self.sum, p.row(row), p.least[row], -self.multipliers[row]);
                self.multipliers[row] += step;
                largest = largest.max(step.abs());
            }
            let size = self.multipliers.iter().fold(1.0, |size: f64, own| size.max(*own));
            if largest <= PRECISION * size || size > 1e9 || (rows == 1 && budget.is_none()) {
                break;
            }
            self.step_together(p);
            if budget.is_none() && self.bound(p) > most {
                break;
            }
        }
        let bound = self.bound(p);
        budget.map_or(bound, |budget| (bound - budget) / (2.0 * weight) - dot(&p.gain, &p.u))
    }

    /// A Newton step on the rows that bind. Alone, rows that lean on each other take many sweeps.
    fn step_together(&mut self, p: &Program) {
        let Self { multipliers, binding, changes, sum, direction, factor } = self;
        binding.clear();
        binding.extend((0..multipliers.len()).filter(|&row| multipliers[row] > 0.0));
        direction.clear();
        direction.extend(p.clipped(sum).zip(&*sum).map(|(u, &own)| f64::from(u == own)));
        let curvature = |i: usize, j: usize| {
            let products = p.row(binding[i]).iter().zip(p.row(binding[j])).zip(&*direction);
            products.map(|((a, b), is_free)| a * b * is_free).sum::<f64>()
                + RIDGE * f64::from(i == j)
        };
        if binding.len() < 2 || !factor.refill(binding.len(), curvature) {
            return;
        }
        // The direction points back, as `advance` limits steps from below.
        changes.clear();
        changes.extend(binding.iter().map(|&row| p.at(sum, p.row(row)) - p.least[row]));
        factor.solve(changes);
        direction.fill(0.0);
        let size = changes.iter().fold(1e-300, |size: f64, own| size.max(own.abs()));
        let (mut least, mut room) = (0.0, 1e9_f64);
        for (change, &row) in changes.iter_mut().zip(&*binding) {
            *change /= size;
            direction.iter_mut().zip(p.row(row)).for_each(|(sum, a)| *sum += *change * a);
            least += *change * p.least[row];
            room = if *change > 0.0 { room.min(multipliers[row] / *change) } else { room };
        }
        if p.at(sum, direction) > least + 1e-15 {
            let step = advance(p, sum, direction, least, -room);
            for (change, &row) in changes.iter().zip(&*binding) {
                multipliers[row] = (multipliers[row] + step * change).max(0.0);
            }
        }
    }

    /// Sets the point, and returns the dual value without the gain's part.
    fn bound(&self, p: &mut Program) -> f64 {
        let mut u = std::mem::take(&mut p.u);
        u.clear();
        u.extend(p.clipped(&self.sum));
        p.u = u;
        let slacks = self.multipliers.iter().enumerate().filter(|(_, own)| **own > 0.0);
        let priced = slacks.map(|(row, own)| own * (dot(p.row(row), &p.u) - p.least[row]));
        dot(&p.u, &p.u) - 2.0 * priced.sum::<f64>()
    }
}

/// Adds the multiple of `row` to `sum` at which the clipped point just meets `least`, but no less
/// than `lowest`. Returns that multiple.
#[inline]
fn advance(p: &Program, sum: &mut [f64], row: &[f64], least: f64, lowest: f64) -> f64 {
    let (mut step, mut sign) = (0.0, 0.0);
    for _ in 0..2 * sum.len() + 2 {
        let short = least - p.at(sum, row);
        sign = if sign == 0.0 { short.signum() } else { sign };
        if sign * short <= 1e-15 * (1.0 + least.abs()) * f64::from(step != 0.0)
            || (sign < 0.0 && step <= lowest)
        {
            break;
        }
        // Columns that reach a bound only flatten the slope, so a step need stop only where one leaves its bound.
        let (mut slope, mut next) = (0.0, f64::INFINITY);
        for k in 0..sum.len() {
            let rate = sign * row[k];
            let (first, last) =
                if rate > 0.0 { (p.lower[k], p.upper[k]) } else { (p.upper[k], p.lower[k]) };
            if (first - sum[k]) * rate > 1e-15 * rate.abs() * (1.0 + sum[k].abs()) {
                next = next.min((first - sum[k]) / rate);
            } else if (last - sum[k]) * rate > 0.0 {
                slope += rate * rate;
            }
        }
        let change = (sign * (sign * short / slope).min(next)).max(lowest - step);
        if !change.is_finite() {
            break;
        }
        sum.iter_mut().zip(row).for_each(|(sum, a)| *sum += change * a);
        step += change;
    }
    step.max(lowest)
}

/// The factor on `sum` at which the clipped point spends the budget; infinite if none does.
fn stretch(p: &Program, sum: &[f64], budget: f64) -> f64 {
    let mut square: f64 = 0.0;
    for _ in 0..2 * sum.len() + 2 {
        let (factor, mut short, mut slope, mut next) = (square.sqrt(), budget, 0.0, f64::INFINITY);
        for (k, &rate) in sum.iter().enumerate() {
            let (first, last) =
                if rate > 0.0 { (p.lower[k], p.upper[k]) } else { (p.upper[k], p.lower[k]) };
            short -= (factor * rate).max(p.lower[k]).min(p.upper[k]).powi(2);
            if first * rate > factor * rate * rate * (1.0 + 1e-12) {
                next = next.min((first / rate).powi(2));
            } else if last * rate > factor * rate * rate {
                slope += rate * rate;
            }
        }
        if short <= 1e-14 * budget {
            break;
        }
        square = next.min(square + short / slope);
        if square.is_infinite() {
            break;
        }
    }
    square.sqrt() * (1.0 - 1e-14)
}
