//! `sum(u^2)`.

use std::cell::OnceCell;

use super::{
    Bounds, Combination, Cost, Direction, Goal, Point, Problem, Relaxation, Singles, Term, clip,
};
use crate::Result;
use crate::linalg::dot;
use crate::simd::{Real, vectorized};

#[derive(Debug)]
pub struct Quadratic;

impl Cost for Quadratic {
    fn of(&self, u: &[f64]) -> f64 {
        dot(u, u)
    }

    fn degree(&self) -> u32 {
        2
    }

    fn term(&self, _: usize) -> Term {
        Term::SQUARE
    }

    fn combination(&self) -> Combination {
        Combination::Sum
    }

    fn relaxation(&self, _: &[Direction], slopes: &[f64]) -> Box<dyn Relaxation> {
        Box::new(Squares::new(slopes))
    }

    fn proximal_step(&self, u: &mut [f64], weight: f64) -> Result<()> {
        u.iter_mut().for_each(|u| *u /= 1.0 + 2.0 * weight);
        Ok(())
    }

    fn of_tile(&self, u: &[Singles]) -> Singles {
        vectorized(
            #[inline(always)]
            || {
                let mut cost = Singles::zero();
                for &u in u {
                    cost += u * u;
                }
                cost
            },
        )
    }

    /// `clip(t * u)`, by a few Newton steps in `t^2`.
    fn project(&self, u: &mut [Singles], bounds: &[Bounds], limit: Singles) {
        vectorized(
            #[inline(always)]
            || {
                let (zero, mut level) = (Singles::zero(), Singles::zero());
                for _ in 0..3 {
                    let (mut held, mut free) = (zero, zero);
                    for (&u, &bounds) in u.iter().zip(bounds) {
                        let (scaled, inside) = (u * level, clip(u * level, bounds));
                        held += inside * inside;
                        free += (scaled - inside).map(f32::abs).above(zero, zero, u * u);
                    }
                    let next = level * level + (limit - held) / free;
                    level = next.map(|t| t.at_most(1.0).at_least(0.0).sqrt());
                }
                for (u, &bounds) in u.iter_mut().zip(bounds) {
                    *u = clip(*u * level, bounds);
                }
            },
        );
    }

    fn radius(&self, limit: Singles, _: &[Bounds]) -> Singles {
        limit.map(f32::sqrt)
    }
}

/// Columns summed side by side.
const WIDTH: usize = 8;

/// Nobody moves against a slope, so `u >= 0`.
struct Squares {
    /// The problem's slopes and rooms, and the level at which each column meets its bound; all with
    /// `WIDTH` zeros at the end.
    slopes: Vec<f64>,
    rooms: Vec<f64>,
    stops: Vec<f64>,
    /// The sum of the squared slopes of the columns that have room, once it is asked for.
    steepness: OnceCell<f64>,
}

impl Squares {
    fn new(slopes: &[f64]) -> Self {
        let zeros = vec![0.0; slopes.len() + WIDTH];
        Self {
            slopes: [slopes, &[0.0; WIDTH]].concat(),
            rooms: zeros.clone(),
            stops: zeros,
            steepness: OnceCell::new(),
        }
    }

    /// From column `first` on: the gain and cost of those at their bounds at `level`, and the
    /// squared slopes of the others.
    #[inline(always)]
    fn sums(&self, first: usize, level: f64) -> [f64; 3] {
        let [slopes, rooms, stops] =
            [&self.slopes, &self.rooms, &self.stops].map(|all| all[first..].as_chunks::<WIDTH>().0);
        let [mut gain, mut cost, mut free] = [[0.0; WIDTH]; 3];
        for ((slopes, rooms), stops) in slopes.iter().zip(rooms).zip(stops) {
            for i in 0..WIDTH {
                // A mask, as no processor predicts which columns are at their bounds.
                let open = u64::from(stops[i] > level).wrapping_neg();
                let held = f64::from_bits(rooms[i].to_bits() & !open);
                let moving = f64::from_bits(slopes[i].to_bits() & open);
                gain[i] += slopes[i] * held;
                cost[i] += held * held;
                free[i] += moving * moving;
            }
        }
        let total =
            |v: [f64; WIDTH]| ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]));
        // Or the compiler pairs lanes of different sums, and the loop fills with shuffles.
        let [gain, cost, free] = std::hint::black_box([gain, cost, free]);
        [total(gain), total(cost), total(free)]
    }
}

impl Relaxation for Squares {
    fn prepare(&mut self, problem: &Problem) {
        self.steepness.take();
        self.rooms[..problem.upper.len()].copy_from_slice(&problem.upper);
        for (stop, (room, slope)) in
            self.stops.iter_mut().zip(problem.upper.iter().zip(&self.slopes))
        {
            *stop = room / slope;
        }
    }

    fn least_cost(&self, gain: f64) -> Option<f64> {
        Some(
            gain * gain
                / self.steepness.get_or_init(|| self.sums(0, 0.0)[2]).max(f64::MIN_POSITIVE),
        )
    }

    fn solve(&mut self, p: &Problem, fixed: usize, goal: Goal, u: &mut [f64]) -> Option<Point> {
        let (done, rest) = u.split_at_mut(fixed);
        let (spent, gained) = (dot(done, done), dot(done, &p.slopes));
        let mut level = 0.0;
        vectorized(
            #[inline(always)]
            || loop {
                let [gain, cost, free] = self.sums(fixed, level);
                let (gain, cost) = (gained + gain, spent + cost);
                let next = match goal {
                    Goal::Gain(wanted) if gain >= wanted => level,
                    Goal::Gain(_) if free == 0.0 => return None,
                    Goal::Gain(wanted) => (wanted - gain) / free,
                    Goal::Budget(budget) if spent > budget => return None,
                    Goal::Budget(_) if free == 0.0 => level,
                    Goal::Budget(budget) => ((budget - cost) / free).sqrt(),
                };
                if next > level {
                    level = next;
                    continue;
                }
                let columns = p.slopes[fixed..].iter().zip(&p.upper[fixed..]);
                for (value, (slope, &room)) in rest.iter_mut().zip(columns) {
                    *value = (slope * level).at_most(room);
                }
                let (gain, cost) = (gain + free * level, cost + free * level * level);
                return Some(Point { cost, gain, price: 2.0 * level });
            },
        )
    }

    fn extra(&self, slope: f64, price: f64, relaxed: f64, value: f64) -> f64 {
        (value - relaxed) * (value + relaxed - price * slope)
    }

    fn cost_alone(&self, fixed: &[f64]) -> Option<f64> {
        Some(dot(fixed, fixed))
    }
}
