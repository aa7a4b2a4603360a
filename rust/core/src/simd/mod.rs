//! Rows in SIMD lanes: a tile holds `LANES` rows as one `Lanes` value per column.
//!
//! Kernels are plain loops over lanes inside [`vectorized`], which picks the instruction set at run
//! time. None uses fused multiply-add, so every instruction set gives the same bits.

#[cfg(target_arch = "x86_64")]
mod avx;
mod math;
mod moments;
mod transpose;

use std::hint::select_unpredictable;
use std::ops::{Add, AddAssign, Div, Index, IndexMut, Mul, Neg, Range, Sub};

pub use math::{exp_negative, logistic, rough_tanh, sigmoid, tanh};
pub use moments::Moments;
pub use transpose::{Rows, prefetch, read_rows, write_rows};

pub const LANES: usize = 32;

/// Runs `kernel` compiled for the best instructions that this processor has.
///
/// The closure, and what it calls, must be `#[inline(always)]` to be compiled that way.
#[inline(always)]
pub fn vectorized<R>(kernel: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(kernel)
}

/// The tiles of a block of rows; the last may be short.
pub fn tiles(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(LANES).map(move |start| start..rows.end.min(start + LANES))
}

/// `f32` or `f64`.
pub trait Real: num_traits::Float + AddAssign + Default + Send + Sync + 'static {
    const SINGLE: bool;
    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    /// 2 to the whole number that adding `1.5 / epsilon` has left in the low bits of `self`.
    fn power_of_two(self) -> Self;

    /// A level's code, as an index.
    #[inline(always)]
    fn index(self) -> usize {
        // Adding 2^52 leaves a small whole number in the low bits, and is quicker than a cast.
        (self.wide() + (1_u64 << 52) as f64).to_bits() as u32 as usize
    }

    /// `min` as one instruction: `other` if either is NaN.
    #[inline(always)]
    fn at_most(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    /// `max` as one instruction: `other` if either is NaN.
    #[inline(always)]
    fn at_least(self, other: Self) -> Self {
        if self > other { self } else { other }
    }
}

impl Real for f32 {
    const SINGLE: bool = true;
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        f64::from(self)
    }
    #[inline(always)]
    fn power_of_two(self) -> Self {
        Self::from_bits(self.to_bits().wrapping_add(127) << 23)
    }
}

impl Real for f64 {
    const SINGLE: bool = false;
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }
    #[inline(always)]
    fn power_of_two(self) -> Self {
        Self::from_bits(self.to_bits().wrapping_add(1023) << 52)
    }
}

/// One column's values for the rows of a tile.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub struct Lanes<T>(pub [T; LANES]);

impl<T: Real> Lanes<T> {
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn zero() -> Self {
        Self::splat(T::zero())
    }

    #[inline(always)]
    pub fn from_fn(mut value: impl FnMut(usize) -> T) -> Self {
        let mut lanes = Self::zero();
        for lane in 0..LANES {
            lanes.0[lane] = value(lane);
        }
        lanes
    }

    #[inline(always)]
    pub fn map<U: Real>(self, function: impl Fn(T) -> U) -> Lanes<U> {
        Lanes::from_fn(|lane| function(self[lane]))
    }

    /// `yes` in the lanes where this exceeds `limit`, and `no` in the others.
    #[inline(always)]
    pub fn above(self, limit: Self, yes: Self, no: Self) -> Self {
        let mut chosen = no;
        for lane in 0..LANES {
            // An `if` may become a branch per lane.
            chosen[lane] = select_unpredictable(self[lane] > limit[lane], yes[lane], no[lane]);
        }
        chosen
    }

    /// Whether `test` holds in any lane, without a branch per lane.
    #[inline(always)]
    pub fn any(self, test: impl Fn(T) -> bool) -> bool {
        self.0.iter().fold(false, |found, &value| found | test(value))
    }

    pub fn sum(&self) -> f64 {
        self.0.iter().map(|value| value.wide()).sum()
    }
}

macro_rules! lane_operator {
    ($name:ident, $method:ident) => {
        impl<T: Real> $name for Lanes<T> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|lane| self[lane].$method(other[lane]))
            }
        }

        impl<T: Real> $name<T> for Lanes<T> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: T) -> Self {
                Self::from_fn(|lane| self[lane].$method(other))
            }
        }
    };
}
lane_operator!(Add, add);
lane_operator!(Sub, sub);
lane_operator!(Mul, mul);
lane_operator!(Div, div);

impl<T: Real> Neg for Lanes<T> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.map(|value| -value)
    }
}

impl<T: Real> AddAssign for Lanes<T> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<T> Index<usize> for Lanes<T> {
    type Output = T;
    #[inline(always)]
    fn index(&self, lane: usize) -> &T {
        &self.0[lane]
    }
}

impl<T> IndexMut<usize> for Lanes<T> {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut T {
        &mut self.0[lane]
    }
}

/// A running sum over tiles, a quarter of their width so that many fit in the first-level cache.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Tally<T>([T; LANES / 4]);

impl<T: Real> Tally<T> {
    #[inline(always)]
    pub fn add(&mut self, lanes: Lanes<T>) {
        const N: usize = LANES / 4;
        let mut sums = self.0;
        for i in 0..N {
            sums[i] += (lanes[i] + lanes[i + N]) + (lanes[i + 2 * N] + lanes[i + 3 * N]);
        }
        self.0 = sums;
        // Or the compiler vectorizes the caller's loop across columns, by slow gathers.
        std::hint::black_box(());
    }

    pub fn total(&self) -> f64 {
        self.0.iter().map(|value| value.wide()).sum()
    }
}

/// `start + sum(weights[k] * columns[k])` in every lane, added in column order.
#[inline(never)]
pub fn dot<T: Real>(start: T, weights: &[T], columns: &[Lanes<T>]) -> Lanes<T> {
    vectorized(
        #[inline(always)]
        || {
            let mut sum = Lanes::splat(start);
            for (&weight, &column) in weights.iter().zip(columns) {
                sum += column * weight;
            }
            sum
        },
    )
}
