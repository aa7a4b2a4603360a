//! The searches against brute force, in games of small whole numbers. There, moves often end exactly
//! on the boundary, cost exactly the gain, or tie with each other.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::best_scores;
use crate::behavior::{Behavior, Setting, Status, respond};
use crate::cost::tests::{config, example};
use crate::cost::{COSTS, Combination, named};
use crate::game::{Choice, Feature, Game};
use crate::parallel::Workers;
use crate::policy::{Given, Linear, Policy, Rule, Trees};
use crate::table::{Category, Column, Numbers, Output, Table, ValuesMut};

const WIDTH: usize = 3;
const CHOICES: usize = 2;
/// The last code means missing.
const CODES: usize = 4;
const TOLERANCE: f64 = 1e-6;

/// The numbers, and then the codes.
type Row = [f64; WIDTH + CHOICES];

#[derive(Debug)]
struct Person {
    game: Game,
    row: Row,
    multiplier: f64,
}

/// What brute force found: a move's cost, and its score.
type Tried = (f64, f64);

struct Answer {
    status: u8,
    cost: f64,
    /// Present if the search did not finish.
    bound: Option<f64>,
    row: Row,
    best_score: f64,
}

fn whole(range: std::ops::RangeInclusive<i32>) -> impl Strategy<Value = f64> {
    range.prop_map(f64::from)
}

prop_compose! {
    fn feature()(
        reach in whole(1..=5),
        (lower, upper) in (whole(0..=1), whole(1..=4)),
        (can_rise, can_fall) in select(&[(true, true), (true, true), (true, false), (false, true)]),
        step in select(&[1.0, 1.0, 0.0]),
    ) -> Feature {
        Feature { column: 0, rank: 0, reach, lower, upper, can_rise, can_fall, step, ..Feature::new(0, 1.0, 0.0, 0.0) }
    }
}

prop_compose! {
    fn person()(
        (cost, weights) in (0..COSTS.len(), vec(whole(-2..=4), WIDTH * WIDTH)),
        features in vec(feature(), 1..=WIDTH),
        prices in vec(vec(select(&[0.0, 0.1, 0.25, 0.5, 1.0, f64::INFINITY]), CODES - 1), 0..=CHOICES),
        numbers in vec(prop_oneof![19 => whole(0..=3), 1 => Just(f64::NAN)], WIDTH),
        codes in vec(whole(0..=CODES as i32 - 1), CHOICES),
        multiplier in select(&[0.5, 1.0, 1.0, 2.0]),
    ) -> Person {
        let cost = example(COSTS[cost].0, features.len(), &weights);
        let features = features.into_iter().enumerate();
        let features = features.map(|(column, feature)| Feature { column, rank: column, ..feature });
        let choices = prices.into_iter().enumerate().map(|(column, mut prices)| {
            prices.push(f64::INFINITY);
            Choice { column, rank: WIDTH + column, prices }
        });
        let game = Game::new(features.collect(), choices.collect(), cost, 1.0).unwrap();
        Person { game, row: [numbers, codes].concat().try_into().unwrap(), multiplier }
    }
}

prop_compose! {
    /// Weights in tenths leave the boundary to rounding.
    fn line()(
        weights in vec(whole(-7..=7), WIDTH),
        levels in vec(vec(whole(-3..=6), CODES), CHOICES),
        bias in whole(-16..=0),
        parts in select(&[1.0, 10.0]),
    ) -> Linear {
        let divided = |all: Vec<f64>| all.into_iter().map(|weight| weight / parts).collect();
        let levels = levels.into_iter().map(divided).collect();
        Linear::new(divided(weights), vec![0.0; WIDTH], levels, bias / parts).unwrap()
    }
}

prop_compose! {
    /// Trees of two levels, with thresholds at whole numbers and halves.
    fn trees()(
        splits in vec((0..WIDTH + CHOICES, 0..8_usize, any::<bool>()), 3..=18),
        leaves in vec(whole(-3..=3), 24),
        bias in whole(-6..=0),
        parts in select(&[1.0, 10.0]),
        effort in select(&[1.0, 1.0, 1e-5]),
    ) -> Trees {
        let split = |(at, &(column, cut, missing_left)): (usize, &(usize, usize, bool))| {
            let rule = match column < WIDTH {
                true => Rule::AtMost { threshold: cut as f64 / 2.0, zero_is_missing: false },
                false => Rule::Codes((0..CODES - 1).filter(|code| cut >> code & 1 == 1).collect()),
            };
            Given::Split { column, rule, missing_left, children: [2 * at + 1, 2 * at + 2] }
        };
        let trees = splits.chunks_exact(3).zip(leaves.chunks(4)).map(|(splits, leaves)| {
            let leaves = leaves.iter().map(|value| Given::Leaf(value / parts));
            splits.iter().enumerate().map(split).chain(leaves).collect()
        });
        Trees::new(trees, (WIDTH, vec![CODES; CHOICES]), bias / parts, effort).unwrap()
    }
}

impl Person {
    /// As a share of the gain; `None` if the game does not allow the move.
    fn cost_of(&self, to: &Row) -> Option<f64> {
        let Game { features, choices, cost, .. } = &self.game;
        let (mut u, mut prices) = ([0.0; WIDTH], 0.0);
        for (k, (&from, &to)) in self.row.iter().zip(to).enumerate() {
            if from.to_bits() == to.to_bits() {
                continue;
            }
            if k >= WIDTH {
                prices += choices.get(k - WIDTH)?.prices[to as usize];
                ((from as usize) < CODES - 1 && prices.is_finite()).then_some(())?;
                continue;
            }
            let feature = features.get(k)?;
            let rises = to > from && feature.can_rise && to <= feature.upper;
            let falls = to < from && feature.can_fall && to >= feature.lower;
            ((rises || falls) && (feature.step == 0.0 || to.fract() == 0.0)).then_some(())?;
            u[k] = (to - from) / feature.reach;
        }
        Some((cost.of(&u[..features.len()]) + prices) * self.multiplier)
    }

    /// Every allowed move to whole numbers or halves.
    fn try_all(&self, score: impl Fn(&Row) -> f64) -> Vec<Tried> {
        let mut rows = vec![self.row];
        for k in 0..self.row.len() {
            let values = (0..=8).map(|n| f64::from(n) / 2.0);
            let values = values.filter(|&to| k < WIDTH || (to < 3.0 && to.fract() == 0.0));
            let changed = |mut row: Row, to: f64| {
                row[k] = to;
                row
            };
            let earlier = rows.len();
            for to in values.filter(|&to| to != self.row[k]) {
                if self.cost_of(&changed(self.row, to)).is_some() {
                    (0..earlier).for_each(|at| rows.push(changed(rows[at], to)));
                }
            }
        }
        rows.iter().map(|row| (self.cost_of(row).unwrap(), score(row))).collect()
    }

    fn answer(&self, policy: &dyn Policy) -> Answer {
        let (workers, game) = (&Workers::new(Some(1)).unwrap(), &self.game);
        let (numbers, codes) = self.row.split_at(WIDTH);
        let codes: Vec<u32> = codes.iter().map(|&code| code as u32).collect();
        let categories = codes.chunks(1).map(|codes| Category { codes, levels: CODES }).collect();
        let (numbers, multipliers) =
            (Numbers::Rows(Column::F64(numbers), WIDTH), [self.multiplier]);
        let table = &Table::new(1, numbers, categories, Some(&multipliers)).unwrap();

        let (mut row, mut new_codes, mut status, mut cost) = (self.row, [0; CHOICES], [0], [0.0]);
        let matrix = Some(ValuesMut::F64(&mut row[..WIDTH]));
        let output = Output::new(matrix, vec![], new_codes.chunks_mut(1).enumerate().collect());
        let setting = Setting { workers, table, game, epsilons: &[f64::EPSILON; WIDTH] };
        let open = respond(setting, policy, Behavior::Rational, output, (&mut status, &mut cost));
        row[WIDTH..].copy_from_slice(&new_codes.map(f64::from));
        let mut best = [0.0];
        best_scores(workers, table, game, (policy, false), &mut best).unwrap();
        let bound = open.unwrap().first().map(|open| open.1);
        Answer { status: status[0], cost: cost[0], bound, row, best_score: best[0] }
    }

    /// With `finishes`, the search must also prove its answer, and find the best affordable score.
    fn check(&self, policy: &dyn Policy, score: impl Fn(&Row) -> f64, finishes: bool) {
        let (tried, answer) = (self.try_all(&score), self.answer(policy));
        let accepted = tried.iter().filter(|(_, score)| *score >= 0.0);
        let known = accepted.fold(f64::INFINITY, |least, (cost, _)| cost.min(least));
        let is = |status: Status| answer.status == status as u8;
        let (status, paid) = (Status::NAMES[answer.status as usize], self.cost_of(&answer.row));
        let told = format!("{status} to {:?} for {}, not {known}", answer.row, answer.cost);

        assert!(paid.is_some_and(|paid| (paid - answer.cost).abs() < TOLERANCE), "{told}");
        assert_eq!(is(Status::AlreadyAccepted), score(&self.row) >= 0.0, "{told}");
        let gets_in =
            is(Status::AlreadyAccepted) || is(Status::Moved) || is(Status::MovedApproximate);
        assert_eq!(gets_in, score(&answer.row) >= 0.0, "{told}");
        assert_eq!(answer.bound.is_some(), is(Status::NotFound) || is(Status::MovedApproximate));
        assert!(answer.cost <= 1.0 && answer.bound.unwrap_or(0.0) <= known, "{told}");
        assert!(!is(Status::Moved) || answer.cost <= known + TOLERANCE, "{told}");
        assert!(!is(Status::TooCostly) || known > 1.0 + 1e-12, "{told}");
        assert!(!is(Status::Unreachable) || known.is_infinite(), "{told}");
        if !finishes {
            return;
        }
        assert!(answer.bound.is_none(), "{told}");
        let affordable = tried.iter().filter(|(cost, _)| *cost <= 1.0 + 1e-12);
        let best = affordable.fold(f64::NEG_INFINITY, |best, (_, score)| score.max(best));
        let is_exhaustive = self.game.features.iter().all(|feature| feature.step > 0.0);
        let excess = answer.best_score - best;
        assert!(excess > -1e-3 && (excess < TOLERANCE || !is_exhaustive), "{excess} over {best}");
    }
}

fn score_by(line: &Linear, row: &Row) -> f64 {
    let numbers = line.weights.iter().zip(row).map(|(w, x)| if x.is_nan() { 0.0 } else { w * x });
    let levels = line.levels.iter().zip(&row[WIDTH..]).map(|(all, &code)| all[code as usize]);
    numbers.chain(levels).fold(line.bias, |sum, term| sum + term)
}

/// The second column has no weight, and its best change of 0 is also its bound.
#[test]
fn a_coupled_search_finishes_where_an_optimum_lies_on_a_bound() {
    let matrix = vec![2.75, 0.5, 1.125, 0.5, 1.5625, 0.0, 1.125, 0.0, 1.625];
    let feature = |(column, step)| Feature {
        column,
        rank: column,
        reach: 1.0,
        lower: 0.0,
        upper: 1.0,
        can_rise: true,
        can_fall: true,
        step,
        ..Feature::new(0, 1.0, 0.0, 0.0)
    };
    let features = [1.0, 0.0, 1.0].into_iter().enumerate().map(feature).collect();
    let game = Game::new(features, vec![], named("mahalanobis", WIDTH, matrix).unwrap(), 1.0);
    let person = Person { game: game.unwrap(), row: [1.0, 2.0, 0.0, 1.0, 2.0], multiplier: 0.5 };
    let levels = vec![vec![0.0; CODES]; CHOICES];
    let line = Linear::new(vec![-3.0, 0.0, 5.0], vec![0.0; WIDTH], levels, -1.0).unwrap();
    person.check(&line, |row| score_by(&line, row), true);
}

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn the_search_against_a_line_agrees_with_brute_force(person in person(), line in line()) {
        person.check(&line, |row| score_by(&line, row), true);
    }

    #[test]
    fn the_search_against_trees_agrees_with_brute_force(person in person(), trees in trees()) {
        let is_coupled = person.game.cost.combination() == Combination::Coupled;
        person.check(&trees, |row| trees.score_row(row), trees.effort == 1.0 && !is_coupled);
    }
}
