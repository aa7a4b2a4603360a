//! What an operation can give when its parts lie in intervals: a range, and a line with a bound on
//! its error. That error shrinks with the square of the intervals, so proofs need few splits. On
//! single points, the line is the tangent.

use super::{Binary, Unary};

/// NaN at both ends if no value is defined.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };
    pub const NONE: Self = Self::point(f64::NAN);

    pub const fn point(value: f64) -> Self {
        Self { low: value, high: value }
    }

    /// NaN is passed over.
    pub fn of(a: f64, b: f64) -> Self {
        Self { low: a.min(b), high: a.max(b) }
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    pub fn middle(self) -> f64 {
        0.5 * (self.low + self.high)
    }

    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn is_none(self) -> bool {
        self.low.is_nan()
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + other.high }
    }

    #[inline]
    pub fn scaled(self, factor: f64) -> Self {
        match factor {
            0.0 => Self::point(0.0),
            ..0.0 => Self { low: factor * self.high, high: factor * self.low },
            _ => Self { low: factor * self.low, high: factor * self.high },
        }
    }

    fn times(self, other: Self) -> Self {
        self.scaled(other.low).hull(self.scaled(other.high))
    }

    fn around(value: f64, radius: f64) -> Self {
        Self { low: value - radius, high: value + radius }
    }
}

/// The result lies in `range`, and in `slopes[0] * a + slopes[1] * b + error`.
#[derive(Clone, Copy, Debug)]
pub struct Enclosure {
    pub range: Interval,
    pub slopes: [f64; 2],
    pub error: Interval,
    /// Whether it is undefined for some of the parts' values.
    pub is_partial: bool,
}

impl Enclosure {
    const UNKNOWN: Self = Self { is_partial: true, ..Self::within(Interval::ALL) };

    pub const fn within(range: Interval) -> Self {
        Self { range, slopes: [0.0; 2], error: range, is_partial: false }
    }

    fn line(range: Interval, slopes: [f64; 2], error: Interval) -> Self {
        let is_usable = (slopes[0] + slopes[1] + error.width()).is_finite();
        if is_usable {
            Self { range, slopes, error, is_partial: false }
        } else {
            Self::within(range)
        }
    }

    pub fn unary(function: Unary, a: Interval) -> Self {
        match function {
            _ if a.is_none() => Self::within(a),
            Unary::Abs => Self::absolute(a),
            Unary::Log => Self::curve_from(0.0, a, f64::ln, f64::recip),
            Unary::Log1p => Self::curve_from(-1.0, a, f64::ln_1p, |x| (1.0 + x).recip()),
            Unary::Exp => Self::curve(a, f64::exp, f64::exp),
            Unary::Sqrt => Self::curve_from(0.0, a, f64::sqrt, |x| 0.5 / x.sqrt()),
            Unary::Round => Self::stairs(a, f64::round_ties_even, Interval::of(-0.5, 0.5)),
            Unary::Floor => Self::stairs(a, f64::floor, Interval::of(-1.0, 0.0)),
        }
    }

    #[inline]
    pub fn binary(function: Binary, a: Interval, b: Interval) -> Self {
        let (zero, difference) = (Interval::point(0.0), a.plus(b.scaled(-1.0)));
        let truth = |may_fail: bool, may_hold: bool| {
            Self::within(Interval::of(f64::from(!may_fail), f64::from(may_hold)))
        };
        match function {
            _ if a.is_none() || b.is_none() => Self::within(Interval::NONE),
            Binary::Add => Self::line(a.plus(b), [1.0, 1.0], zero),
            Binary::Subtract => Self::line(difference, [1.0, -1.0], zero),
            Binary::Multiply => Self::product(a, b),
            Binary::Divide => Self::quotient(a, b),
            Binary::Power => Self::power(a, b),
            Binary::Min | Binary::Max => {
                // Half the sum, less or plus half the distance.
                let (half, pick): (f64, fn(f64, f64) -> f64) =
                    if function == Binary::Max { (0.5, f64::max) } else { (-0.5, f64::min) };
                let Self { slopes: [slope, _], error, .. } = Self::absolute(difference);
                let range = Interval::of(pick(a.low, b.low), pick(a.high, b.high));
                Self::line(range, [0.5 + half * slope, 0.5 - half * slope], error.scaled(half))
            }
            Binary::Less => truth(a.high >= b.low, a.low < b.high),
            Binary::AtMost => truth(a.high > b.low, a.low <= b.high),
            Binary::Equal => truth(difference != zero, difference.contains(0.0)),
        }
    }

    /// `a` where `condition` is not 0, and else `b`.
    pub fn choice(condition: Interval, a: Interval, b: Interval) -> Self {
        let zero = Interval::point(0.0);
        let only = |range: Interval, slopes: [f64; 2]| match range.is_none() {
            true => Self::within(range),
            false => Self::line(range, slopes, zero),
        };
        match condition {
            _ if condition.is_none() => Self::within(condition),
            _ if condition == zero => only(b, [0.0, 1.0]),
            _ if !condition.contains(0.0) => only(a, [1.0, 0.0]),
            _ => Self { is_partial: a.is_none() || b.is_none(), ..Self::within(a.hull(b)) },
        }
    }

    fn absolute(a: Interval) -> Self {
        let (range, zero) = (Interval::of(a.low.abs(), a.high.abs()), Interval::point(0.0));
        if a.low >= 0.0 || a.high <= 0.0 {
            return Self::line(range, [if a.low >= 0.0 { 1.0 } else { -1.0 }, 0.0], zero);
        }
        let secant = (a.high + a.low) / a.width();
        Self::line(range.hull(zero), [secant, 0.0], Interval::of(0.0, a.high * (1.0 - secant)))
    }

    /// At a point it has the slope of the whole staircase, which is what a search should follow.
    fn stairs(a: Interval, function: fn(f64) -> f64, error: Interval) -> Self {
        let range = Interval::of(function(a.low), function(a.high));
        match (a.width(), range.width()) {
            (0.0, _) => Self::line(range, [1.0, 0.0], Interval::point(range.low - a.low)),
            (_, ..=1.0) => Self::within(range),
            _ => Self::line(range, [1.0, 0.0], error),
        }
    }

    /// For a function that is monotone on `a`, and convex or concave: it leaves its tangent at the
    /// middle furthest at the ends.
    #[inline]
    fn curve(a: Interval, function: impl Fn(f64) -> f64, slope: impl Fn(f64) -> f64) -> Self {
        let (ends, slope) = ([a.low, a.high].map(&function), slope(a.middle()));
        let errors = Interval::of(ends[0] - slope * a.low, ends[1] - slope * a.high);
        let error = errors.hull(Interval::point(function(a.middle()) - slope * a.middle()));
        let (range, is_partial) =
            (Interval::of(ends[0], ends[1]), !(ends[0] + ends[1]).is_finite());
        match is_partial {
            true if a.width() == 0.0 => Self::within(Interval::NONE),
            true => Self { is_partial, ..Self::within(range) },
            false => Self::line(range, [slope, 0.0], error),
        }
    }

    /// For a function that is undefined below `start`.
    fn curve_from(
        start: f64,
        a: Interval,
        function: impl Fn(f64) -> f64,
        slope: impl Fn(f64) -> f64,
    ) -> Self {
        if a.high < start {
            return Self::within(Interval::NONE);
        }
        let found = Self::curve(Interval { low: a.low.max(start), ..a }, function, slope);
        Self { is_partial: found.is_partial || a.low < start, ..found }
    }

    #[inline]
    fn product(a: Interval, b: Interval) -> Self {
        let (x, y) = (a.middle(), b.middle());
        Self::line(a.times(b), [y, x], Interval::around(-x * y, 0.25 * a.width() * b.width()))
    }

    #[inline]
    fn quotient(a: Interval, b: Interval) -> Self {
        if b.low < 0.0 && 0.0 < b.high {
            return Self::UNKNOWN;
        }
        // A zero at an end takes the sign of the side that the interval lies on.
        let b = Interval { low: b.low + 0.0, high: -(0.0 - b.high) };
        let inverse = Self::curve(b, f64::recip, |y| -(y * y).recip());
        if inverse.range.is_none() {
            return inverse;
        }
        let Self { range, slopes: [by_a, by_inverse], error, .. } = Self::product(a, inverse.range);
        let error = error.plus(inverse.error.scaled(by_inverse));
        let found = Self::line(range, [by_a, by_inverse * inverse.slopes[0]], error);
        Self { is_partial: inverse.is_partial, ..found }
    }

    fn power(a: Interval, b: Interval) -> Self {
        let (x, p) = (a.middle(), b.middle());
        if b.width() == 0.0 {
            let (function, slope) = (|x: f64| x.powf(p), |x: f64| p * x.powf(p - 1.0));
            let mut found = match p % 1.0 {
                0.0 if a.low < 0.0 && 0.0 < a.high && p < 0.0 => Self::UNKNOWN,
                0.0 if a.low < 0.0 && 0.0 < a.high => {
                    let ends = Interval::of(function(a.low), function(a.high));
                    let range = ends.hull(Interval::point(function(0.0)));
                    // An even power is convex throughout; an odd one is not.
                    let convex = Self { range, ..Self::curve(a, function, slope) };
                    if p % 2.0 == 0.0 { convex } else { Self::within(range) }
                }
                0.0 if a.contains(0.0) && p < 0.0 && a.width() > 0.0 => Self::UNKNOWN,
                0.0 => Self::curve(a, function, slope),
                _ => Self::curve_from(0.0, a, function, slope),
            };
            if a.width() == 0.0 && x > 0.0 && !found.range.is_none() {
                found.slopes[1] = function(x) * x.ln();
                found.error = found.error.plus(Interval::point(-found.slopes[1] * p));
            }
            return found;
        }
        if a.low <= 0.0 {
            return Self::UNKNOWN;
        }
        let logarithm = Self::unary(Unary::Log, a);
        let exponent = Self::product(logarithm.range, b);
        let Self { range, slopes: [outer, _], error, is_partial } =
            Self::unary(Unary::Exp, exponent.range);
        let inner = exponent.error.plus(logarithm.error.scaled(exponent.slopes[0]));
        let slopes = [exponent.slopes[0] * logarithm.slopes[0], exponent.slopes[1]];
        let found = Self::line(range, slopes.map(|s| s * outer), error.plus(inner.scaled(outer)));
        Self { is_partial, ..found }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn every_value_lies_in_the_range_and_near_the_line() {
        use {Binary::*, Unary::*};
        let mut random = Random::new(1, 0);
        let mut interval = || {
            let mut end = || match random.below(3) {
                0 => random.below(7) as f64 - 3.0,
                _ => 8.0 * random.unit() - 3.0,
            };
            let (a, b) = (end(), end());
            if random.below(3) == 0 { Interval::point(a) } else { Interval::of(a, b) }
        };
        let points = |i: Interval| {
            (0..=8).map(move |k| (i.low + i.width() * f64::from(k) / 8.0).min(i.high))
        };
        let check =
            |found: Enclosure, (x, y): (f64, f64), value: f64, what: &dyn std::fmt::Debug| {
                let has = |range: Interval, value: f64| {
                    range.plus(Interval::around(0.0, 1e-9 * (1.0 + value.abs()))).contains(value)
                };
                let error = value - found.slopes[0] * x - found.slopes[1] * y;
                let holds = match value.is_nan() {
                    true => found.is_partial || found.range.is_none(),
                    false => has(found.range, value) && has(found.error, error),
                };
                assert!(holds, "{what:?} at {x}, {y} is {value}, but {found:?}");
            };
        for _ in 0..3000 {
            let (a, b) = (interval(), interval());
            for f in [Abs, Log, Log1p, Exp, Sqrt, Round, Floor] {
                points(a).for_each(|x| check(Enclosure::unary(f, a), (x, 0.0), f.of(x), &(f, a)));
            }
            for f in [Add, Subtract, Multiply, Divide, Power, Min, Max, Less, AtMost, Equal] {
                for (x, y) in points(a).flat_map(|x| points(b).map(move |y| (x, y))) {
                    check(Enclosure::binary(f, a, b), (x, y), f.of(x, y), &(f, a, b));
                }
            }
        }
    }
}
