//! Branch-free `exp` and `log1p`: the standard library's do not vectorize.

use super::{Lanes, Real};

const INVERSE_FACTORIALS: [f64; 14] = {
    let mut terms = [1.0; 14];
    let mut n = 1;
    while n < terms.len() {
        terms[n] = terms[n - 1] / n as f64;
        n += 1;
    }
    terms
};

/// `exp(x)` for `x <= 0`, to rounding; results too small to be normal numbers are tiny, not zero.
#[inline(always)]
pub fn exp_negative<T: Real>(x: Lanes<T>) -> Lanes<T> {
    // ln 2 in two parts; the first has few bits, so that its product with `n` is exact.
    const LN_2_HIGH: f64 = 0.693359375;
    const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;
    let (floor, degree) = if T::SINGLE { (-50.0, 7) } else { (-600.0, 13) };
    let x = x.map(|x| x.at_least(T::of(floor)));
    let rounder = T::of(1.5) / T::epsilon();
    let shifted = x * T::of(std::f64::consts::LOG2_E) + rounder;
    let n = shifted - rounder;
    let rest = x - n * T::of(LN_2_HIGH) - n * T::of(LN_2_LOW);
    let mut series = Lanes::splat(T::of(INVERSE_FACTORIALS[degree]));
    for &term in INVERSE_FACTORIALS[..degree].iter().rev() {
        series = series * rest + T::of(term);
    }
    series * shifted.map(T::power_of_two)
}

#[inline(always)]
pub fn tanh<T: Real>(x: Lanes<T>) -> Lanes<T> {
    let decay = exp_negative(x.map(|x| x.abs() * T::of(-2.0)));
    let size = (-decay + T::one()) / (decay + T::one());
    Lanes::from_fn(|i| size[i].copysign(x[i]))
}

/// `tanh` to within 1e-5, by Lambert's continued fraction cut after ten terms.
#[inline(always)]
pub fn rough_tanh(x: Lanes<f32>) -> Lanes<f32> {
    x.map(|x| {
        let x = x.at_least(-7.0).at_most(7.0);
        let s = x * x;
        let top =
            (((55.0 * s + 25_740.0) * s + 2_837_835.0) * s + 91_891_800.0) * s + 654_729_075.0;
        let bottom = (((s + 1485.0) * s + 315_315.0) * s + 18_918_900.0) * s + 310_134_825.0;
        x * top / (bottom * s + 654_729_075.0)
    })
}

/// `ln(1 + x)` for `x` in `0..=1`, as `2 atanh(x / (2 + x))`.
#[inline(always)]
fn log1p_unit<T: Real>(x: Lanes<T>) -> Lanes<T> {
    let terms = if T::SINGLE { 7 } else { 16 };
    let ratio = x / (x + T::of(2.0));
    // Squaring a tiny ratio would give subnormal numbers, which are slow.
    let clamped = ratio.map(|ratio| ratio.at_least(T::epsilon()));
    let square = clamped * clamped;
    let mut series = Lanes::zero();
    for k in (0..terms).rev() {
        series = series * square + T::of(2.0 / f64::from(2 * k + 1));
    }
    series * ratio
}

/// The logistic loss of `score` for labels `sign` (+1 or -1), and its derivative in the score.
#[inline(always)]
pub fn logistic<T: Real>(score: Lanes<T>, sign: Lanes<T>) -> (Lanes<T>, Lanes<T>) {
    let wrongness = -(score * sign);
    let decay = exp_negative(wrongness.map(|z| -z.abs()));
    let loss = wrongness.map(|z| T::zero().at_least(z)) + log1p_unit(decay);
    let top = Lanes::from_fn(|i| if wrongness[i] > T::zero() { T::one() } else { decay[i] });
    (loss, -sign * top / (decay + T::one()))
}

/// For one score at a time.
pub fn sigmoid(score: f64) -> f64 {
    (1.0 + (score / 2.0).tanh()) / 2.0
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn agrees<T: Real>(score: f64, sign: f64, tolerance: f64) -> bool {
        let score = T::of(score);
        let (loss, slope) = logistic(Lanes::splat(score), Lanes::splat(T::of(sign)));
        let odds = (-score.wide() * sign).exp();
        let close = |ours: T, exact: f64| (ours.wide() - exact).abs() <= tolerance * exact.abs();
        close(loss[0], odds.ln_1p()) && close(slope[0], -sign * odds / (1.0 + odds))
    }

    proptest! {
        #[test]
        fn logistic_matches_the_standard_library(score in -45.0..45.0, qualified: bool) {
            let sign = if qualified { 1.0 } else { -1.0 };
            prop_assert!(agrees::<f64>(score, sign, 2e-15));
            prop_assert!(agrees::<f32>(score, sign, 1e-6));
        }
    }

    #[test]
    fn both_tanhs_match_the_standard_library() {
        for x in (-2000..2000).map(|step| f64::from(step) / 100.0) {
            assert!((tanh(Lanes::splat(x))[0] - x.tanh()).abs() < 1e-15);
            assert!((f64::from(rough_tanh(Lanes::splat(x as f32))[0]) - x.tanh()).abs() < 1e-5);
        }
    }

    #[test]
    fn huge_scores_stay_finite() {
        let (loss, slope) = logistic(Lanes::splat(-1e30f32), Lanes::splat(1.0));
        assert_eq!((loss[0], slope[0]), (1e30, -1.0));
    }
}
