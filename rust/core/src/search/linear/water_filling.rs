//! Continuous moves, with rows in SIMD lanes, where the cost is a sum of squares or of lengths.
//!
//! With squares, column `k` moves `a_k * min(t, room_k)` reaches for one level `t` a row:
//! water filling, where Newton's method from below is exact after a few steps. With lengths, columns
//! fill one after another, the steepest first.

use super::whole_steps;
use crate::cost::{Combination, Term};
use crate::game::{BUDGET_SLACK, Feature, Game};
use crate::simd::{Lanes, Real, vectorized};

/// A column whose move raises the score. Its "units" are those of the level, or reaches under l1.
struct Column<T> {
    feature: usize,
    column: usize,
    gap_column: Option<usize>,
    /// The bound in the direction that gains.
    bound: T,
    /// The signed change of the column per unit, and its inverse.
    change: T,
    per_change: T,
    /// Gain per unit, as a share of `norm`; also the cost per squared unit.
    gain: T,
    /// For a whole-number column: its step, and the most steps that anyone can afford.
    steps: Option<(T, T)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Quadratic,
    L2,
    L1,
}

pub struct WaterFilling<T> {
    shape: Shape,
    norm: T,
    columns: Vec<Column<T>>,
    /// Each code with its slack, and its column's place among these.
    codes: Vec<(T, T, usize)>,
    /// How many units each column can move.
    rooms: Vec<Lanes<T>>,
}

impl<T: Real> WaterFilling<T> {
    /// `None` if the cost is not one of these. Whole steps are relaxed to the range that they span,
    /// which `most_budget` may narrow.
    pub fn new(game: &Game, weights: &[f64], most_budget: f64) -> Option<Self> {
        let cost = &game.cost;
        let all = |term: Term| (0..game.features.len()).all(|k| cost.term(k) == term);
        let shape = match (cost.combination(), cost.degree()) {
            (Combination::Sum, 2) if all(Term::SQUARE) => Shape::Quadratic,
            (Combination::Sum, 1) if all(Term::SQUARE) => Shape::L2,
            (Combination::Sum, 1) if all(Term::LENGTH) => Shape::L1,
            _ => return None,
        };
        let mut slopes: Vec<(usize, f64)> = (game.features.iter().enumerate())
            .map(|(k, feature)| (k, weights[feature.column] * feature.reach))
            .filter(
                |&(k, a)| {
                    if a > 0.0 { game.features[k].can_rise } else { game.features[k].can_fall }
                },
            )
            .collect();
        let norm = slopes.iter().fold(0.0, |norm: f64, (_, a)| norm.hypot(*a));
        slopes.retain(|(_, a)| a.abs() > norm * if T::SINGLE { 1e-15 } else { 1e-100 });
        let merit = |&(k, a): &(usize, f64)| a.abs() / game.surcharge(game.features[k].rank);
        slopes.sort_by(|left, right| merit(right).total_cmp(&merit(left)));
        let most_reaches = if shape == Shape::Quadratic { most_budget.sqrt() } else { most_budget };
        let column = |&(k, a): &(usize, f64)| {
            let (feature, share) = (&game.features[k], a / norm);
            let reaches = if shape == Shape::L1 { share.signum() } else { share };
            let change = reaches * feature.reach;
            let most_steps = whole_steps(most_reaches * feature.reach / feature.step);
            Column {
                feature: k,
                column: feature.column,
                gap_column: feature.gap_column,
                bound: T::of(if a > 0.0 { feature.upper } else { feature.lower }),
                change: T::of(change),
                per_change: T::of(1.0 / change),
                gain: T::of(share * reaches),
                steps: (feature.step > 0.0)
                    .then(|| (T::of(feature.step / change.abs()), T::of(most_steps))),
            }
        };
        let columns: Vec<_> = slopes.iter().map(column).collect();
        let rooms = vec![Lanes::zero(); columns.len()];
        let norm = T::of(if columns.is_empty() { 1.0 } else { norm });
        let codes = columns.iter().enumerate().flat_map(|(at, column)| {
            let Feature { codes, code_slack, .. } = &game.features[column.feature];
            codes.iter().map(move |&code| (T::of(code), T::of(code_slack * (1.0 + code.abs())), at))
        });
        Some(Self { shape, norm, codes: codes.collect(), columns, rooms })
    }

    /// Measures the rooms of a tile, for [`WaterFilling::spend`].
    #[inline(never)]
    pub fn open(&mut self, numbers: &[Lanes<T>]) {
        vectorized(
            #[inline(always)]
            || {
                self.measure(numbers);
                for (column, room) in self.columns.iter().zip(&mut self.rooms) {
                    if let Some((step, most)) = column.steps {
                        let per_step = step.recip();
                        *room = room.map(|u| whole_steps(u * per_step).at_most(most) * step);
                    }
                }
            },
        );
    }

    /// One loop for each kind of work, as lanes that are carried across a branch lose their vectors.
    #[inline(always)]
    fn measure(&mut self, numbers: &[Lanes<T>]) {
        for (column, room) in self.columns.iter().zip(&mut self.rooms) {
            *room = column.room(numbers);
        }
        for (column, room) in self.columns.iter().zip(&mut self.rooms) {
            if let Some(column) = column.gap_column {
                *room = numbers[column].above(Lanes::zero(), Lanes::zero(), *room);
            }
        }
        for &(code, slack, at) in &self.codes {
            let distance = (numbers[self.columns[at].column] - code).map(T::abs);
            self.rooms[at] = distance.above(Lanes::splat(slack), self.rooms[at], Lanes::zero());
        }
    }

    /// The most gain that `budget` buys in the open tile. Writes the change of each feature that
    /// can gain into `changes`.
    #[inline(never)]
    pub fn spend(&self, budget: Lanes<T>, changes: &mut [Lanes<T>]) -> Lanes<T> {
        let is_squared = self.shape == Shape::Quadratic;
        let mut state = Level::at(if is_squared { budget.map(T::sqrt) } else { budget });
        if self.shape == Shape::L1 {
            return self.pour::<true>(budget, changes);
        }
        self.fill::<true>(if is_squared { budget } else { budget * budget }, &mut state);
        self.pour::<false>(state.level, changes)
    }

    /// Moves every column to `level`, or with `IN_TURN` as far as the earlier ones have left of it.
    #[inline(never)]
    fn pour<const IN_TURN: bool>(&self, level: Lanes<T>, changes: &mut [Lanes<T>]) -> Lanes<T> {
        vectorized(
            #[inline(always)]
            || {
                let (mut gain, mut level) = (Lanes::zero(), level);
                for (column, &room) in self.columns.iter().zip(&self.rooms) {
                    let units = Lanes::from_fn(|i| room[i].at_most(level[i]));
                    gain += units * column.gain;
                    changes[column.feature] = units * column.change;
                    if IN_TURN {
                        level = level - units;
                    }
                }
                gain * self.norm
            },
        )
    }

    /// Raises the level, which must start low enough, until the columns cost `target` (with `COST`)
    /// or gain it (without).
    #[inline(never)]
    fn fill<const COST: bool>(&self, target: Lanes<T>, state: &mut Level<T>) {
        let (zero, ceiling) = (Lanes::zero(), T::of(if T::SINGLE { 1e18 } else { 1e140 }));
        let columns = self.columns.iter().zip(&self.rooms);
        vectorized(
            #[inline(always)]
            || loop {
                let Level { level, held, free } = *state;
                let solved = ((target - held) / free).map(|t| if COST { t.sqrt() } else { t });
                let level = Lanes::from_fn(|i| solved[i].at_least(level[i]).at_most(ceiling));
                state.level = level;
                let mut still_free = zero;
                for (column, &room) in columns.clone() {
                    still_free += room.above(level, Lanes::splat(column.gain), zero);
                }
                if !(free - still_free).any(|fall| fall > T::zero()) {
                    return;
                }
                let mut now_held = zero;
                for (column, &room) in columns.clone() {
                    let units = room.above(level, zero, room);
                    now_held +=
                        if COST { units * column.gain * units } else { units * column.gain };
                }
                // A row that has settled keeps its bits, however long the others take.
                state.held = free.above(still_free, now_held, held);
                state.free = still_free;
            },
        )
    }
}

/// A level for each row; the share of the columns that are at their bounds, and the others' gains.
#[derive(Clone, Copy)]
struct Level<T> {
    level: Lanes<T>,
    held: Lanes<T>,
    free: Lanes<T>,
}

impl<T: Real> Level<T> {
    /// Before any column is known to be held. The gains add up to 1, which `free` exceeds so that
    /// the first step sums them.
    #[inline(always)]
    fn at(level: Lanes<T>) -> Self {
        Self { level, held: Lanes::zero(), free: Lanes::splat(T::of(2.0)) }
    }
}

impl<T: Real> Column<T> {
    /// A value that is NaN has none; a gap that was filled in is for the caller to mind.
    #[inline(always)]
    fn room(&self, numbers: &[Lanes<T>]) -> Lanes<T> {
        let (bound, per_change) = (self.bound, self.per_change);
        numbers[self.column].map(|x| ((bound - x) * per_change).at_least(T::zero()))
    }
}

impl WaterFilling<f64> {
    /// For each row: 0 if no move closes its gap, 1 if none that it can afford does even without
    /// bounds, 2 if [`WaterFilling::cross`] must decide, and 3 if it has no gap.
    #[inline(never)]
    pub fn screen(
        &self,
        numbers: &[Lanes<f64>],
        gap: Lanes<f64>,
        budget: Lanes<f64>,
    ) -> Lanes<f64> {
        vectorized(
            #[inline(always)]
            || {
                let gap = gap * ((1.0 - 1e-12) / self.norm);
                // Who falls short by no more than rounding might is left to the policy itself.
                let mut short = gap * (1.0 - 1e-7);
                for columns in self.columns.chunks(4) {
                    for column in columns {
                        short = short - column.room(numbers) * column.gain;
                    }
                    if !short.any(|short| short > 0.0) {
                        break;
                    }
                }
                let length = if self.shape == Shape::Quadratic { gap * gap } else { gap };
                let most = budget * (1.0 + BUDGET_SLACK);
                Lanes::from_fn(|i| {
                    let hope = if length[i] <= most[i] { 2.0 } else { 1.0 };
                    if gap[i] <= 0.0 {
                        3.0
                    } else if short[i] > 0.0 {
                        0.0
                    } else {
                        hope
                    }
                })
            },
        )
    }

    /// Moves each row that can afford its `gap` by the cheapest way, and `margin` further. Columns
    /// flagged in `single` are rounded to `f32`. Returns the cost, infinite for rows that stay.
    #[inline(never)]
    pub fn cross(
        &mut self,
        numbers: &mut [Lanes<f64>],
        single: &[bool],
        (gap, margin): (Lanes<f64>, Lanes<f64>),
        budget: Lanes<f64>,
    ) -> Lanes<f64> {
        vectorized(
            #[inline(always)]
            || {
                self.measure(numbers);
                let (gap, margin) = (gap / self.norm, margin / self.norm);
                let mut state = Level::at(gap);
                let cost = self.price(gap, &mut state);
                let goes = |i| cost[i] <= budget[i] * (1.0 + BUDGET_SLACK);
                let only_goers =
                    |all: Lanes<f64>| Lanes::from_fn(|i| if goes(i) { all[i] } else { 0.0 });
                if self.shape != Shape::L1 {
                    self.fill::<false>(gap + margin, &mut state);
                }
                let level = if self.shape == Shape::L1 { gap + margin } else { state.level };
                self.advance(numbers, single, only_goers(level));
                Lanes::from_fn(|i| if goes(i) { cost[i] } else { f64::INFINITY })
            },
        )
    }

    /// The cost of gaining `wanted`, for which `state` is raised.
    #[inline(always)]
    fn price(&self, wanted: Lanes<f64>, state: &mut Level<f64>) -> Lanes<f64> {
        let mut cost = Lanes::zero();
        if self.shape == Shape::L1 {
            let mut left = wanted;
            for k in 0..self.columns.len() {
                cost += self.take_turn(k, &mut left);
            }
            return cost;
        }
        self.fill::<false>(wanted, state);
        let level = state.level;
        for (column, &room) in self.columns.iter().zip(&self.rooms) {
            let units = Lanes::from_fn(|i| room[i].at_most(level[i]));
            cost += units * column.gain * units;
        }
        if self.shape == Shape::L2 { cost.map(f64::sqrt) } else { cost }
    }

    /// Under l1: how far column `k` moves toward the gain that is `left`.
    #[inline(always)]
    fn take_turn(&self, k: usize, left: &mut Lanes<f64>) -> Lanes<f64> {
        let (room, wanted) = (self.rooms[k], *left * self.columns[k].gain.recip());
        *left = (*left - room * self.columns[k].gain).map(|rest| rest.at_least(0.0));
        Lanes::from_fn(|i| room[i].at_most(wanted[i]))
    }

    /// Moves to `level`, which under l1 is the gain to make.
    #[inline(always)]
    fn advance(&self, numbers: &mut [Lanes<f64>], single: &[bool], mut level: Lanes<f64>) {
        let in_turn = self.shape == Shape::L1;
        for (k, column) in self.columns.iter().enumerate() {
            let units = if in_turn { self.take_turn(k, &mut level) } else { level };
            match single[column.column] {
                true => column.pull(&units, &self.rooms[k], numbers, |x| f64::from(x as f32)),
                false => column.pull(&units, &self.rooms[k], numbers, |x| x),
            }
        }
    }
}

impl Column<f64> {
    #[inline(always)]
    fn pull(
        &self,
        units: &Lanes<f64>,
        room: &Lanes<f64>,
        numbers: &mut [Lanes<f64>],
        round: impl Fn(f64) -> f64,
    ) {
        let (bound, change, before) = (self.bound, self.change, numbers[self.column]);
        let (units, room) = (*units, *room);
        numbers[self.column] = Lanes::from_fn(|i| {
            // Subtracting +0 keeps every bit of a value that stays, even the sign of a zero.
            let aim = before[i] - (units[i].at_most(room[i]) * -change + 0.0);
            // Whoever is within rounding of the bound lands exactly on it.
            let lands = (units[i] >= room[i] * (1.0 - 1e-14)) & (room[i] > 0.0);
            round(if lands { bound } else { aim })
        });
    }
}
