//! A [`Program`] whose cost is the sum or the largest of the lengths, by the dual simplex method.
//! Its value is a valid bound at every step.

use super::program::Program;

/// A price on length, so that nobody moves needlessly where that is free.
const TRIFLE: f64 = 1e-10;
const PRECISION: f64 = 1e-12;

#[derive(Clone, Copy)]
struct Variable {
    low: f64,
    high: f64,
    /// Its place among the rises and falls; past those for the others.
    place: usize,
}

#[derive(Default)]
pub struct Simplex {
    /// The variables that follow from the others, each with a row of `table`.
    basic: Vec<Variable>,
    /// The others, each at one of its bounds and with a reduced cost.
    others: Vec<(Variable, f64, f64)>,
    table: Vec<f64>,
}

impl Simplex {
    /// The least cost; infinite if no point meets the rows. With a `budget`, the least `-gain . u`.
    pub fn solve(&mut self, p: &mut Program, is_largest: bool, budget: Option<f64>) -> f64 {
        let trifles = self.open(p, is_largest, budget);
        let width = self.others.len();
        for _ in 0..20 * (width + self.basic.len()) {
            let excess = |row: usize| {
                let (value, Variable { low, high, .. }) = (self.value(row), self.basic[row]);
                (value - value.max(low).min(high), row)
            };
            let worst =
                (0..self.basic.len()).map(excess).max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
            let Some((excess, row)) = worst.filter(|worst| worst.0.abs() > PRECISION) else {
                break;
            };
            let entries = &self.table[row * width..][..width];
            let helps = |&k: &usize| {
                let ((own, at, _), rate) = (self.others[k], -excess.signum() * entries[k]);
                (rate > 1e-11 && at < own.high) || (rate < -1e-11 && at > own.low)
            };
            let ratio = |&k: &usize| (self.others[k].2 / entries[k]).abs();
            match (0..width).filter(helps).min_by(|a, b| ratio(a).total_cmp(&ratio(b))) {
                Some(column) => self.pivot(row, column, excess > 0.0),
                None if excess.abs() < 1e-9 => break,
                None => return f64::INFINITY,
            }
        }
        p.u.clear();
        p.u.resize(p.lower.len(), 0.0);
        let basic = (0..self.basic.len()).map(|row| (self.basic[row], self.value(row)));
        for (own, value) in basic.chain(self.others.iter().map(|&(own, at, _)| (own, at))) {
            if let Some(u) = p.u.get_mut(own.place / 2) {
                *u += if own.place % 2 == 0 { value } else { -value };
            }
        }
        (0..p.u.len()).for_each(|k| p.u[k] = p.u[k].max(p.lower[k]).min(p.upper[k]));
        self.others.iter().map(|(_, at, cost)| at * cost).sum::<f64>() - trifles
    }

    /// Each column is a rise less a fall. Returns the most that the trifles add up to.
    fn open(&mut self, p: &Program, is_largest: bool, budget: Option<f64>) -> f64 {
        let count = p.lower.len();
        let has_cap = is_largest && budget.is_none();
        self.others.clear();
        for place in 0..2 * count {
            let (k, sign) = (place / 2, if place % 2 == 0 { 1.0 } else { -1.0 });
            let ends = [p.lower[k], p.upper[k]].map(|end| (sign * end).max(0.0));
            let own = Variable { low: ends[0].min(ends[1]), high: ends[0].max(ends[1]), place };
            let cost =
                TRIFLE + if budget.is_some() { -sign * p.gain[k] } else { f64::from(!is_largest) };
            self.others.push((own, if cost < 0.0 { own.high } else { own.low }, cost));
        }
        let trifles = TRIFLE * self.others.iter().map(|other| other.0.high).sum::<f64>();
        let at_least = |low: f64| Variable { low, high: f64::INFINITY, place: 2 * count };
        self.others.push((at_least(p.spent), p.spent, f64::from(has_cap)));
        self.basic.clear();
        self.table.clear();
        let mut add = |low: f64, entry: &dyn Fn(usize) -> f64, on_cap: f64| {
            self.basic.push(at_least(low));
            self.table.extend((0..2 * count).map(entry).chain([on_cap]));
        };
        for (row, &least) in p.least.iter().enumerate() {
            add(
                least,
                &|place| p.row(row)[place / 2] * if place % 2 == 0 { 1.0 } else { -1.0 },
                0.0,
            );
        }
        match budget {
            Some(budget) if !is_largest => add(-budget, &|_| -1.0, 0.0),
            None if is_largest => {
                (0..count).for_each(|k| add(0.0, &|place| -f64::from(place / 2 == k), 1.0));
            }
            _ => {}
        }
        trifles
    }

    fn value(&self, row: usize) -> f64 {
        let entries = &self.table[row * self.others.len()..];
        entries.iter().zip(&self.others).map(|(entry, other)| entry * other.1).sum()
    }

    /// The row's variable goes to one of its bounds, and the column's takes its place.
    fn pivot(&mut self, row: usize, column: usize, to_high: bool) {
        let width = self.others.len();
        let mut solved = self.table[row * width..][..width].to_vec();
        let pivot = std::mem::replace(&mut solved[column], -1.0);
        solved.iter_mut().for_each(|entry| *entry /= -pivot);
        for entries in self.table.chunks_mut(width) {
            let factor = std::mem::take(&mut entries[column]);
            entries.iter_mut().zip(&solved).for_each(|(entry, own)| *entry += factor * own);
        }
        self.table[row * width..][..width].copy_from_slice(&solved);
        let leaving = std::mem::replace(&mut self.basic[row], self.others[column].0);
        let at = if to_high { leaving.high } else { leaving.low };
        let (_, _, cost) = std::mem::replace(&mut self.others[column], (leaving, at, 0.0));
        self.others.iter_mut().zip(&solved).for_each(|(other, own)| other.2 += cost * own);
    }
}
