//! Random moves around the best one so far, a tile of them at a time. They find what tangents miss:
//! peaks inside the budget, and the far side of a kink or a step in a formula.

use super::line::write;
use super::mlp::Peak;
use crate::game::Person;
use crate::policy::{Mlp, Policy};
use crate::random::Random;
use crate::simd::{LANES, Lanes, Real};
use crate::table::Tile;

const ROUNDS: usize = 24;
/// Of the range in which the affordable share of a move lies.
const HALVINGS: usize = 7;

/// The variables, and the levels of the game's choices.
type Move = (Vec<f64>, Vec<usize>);

/// Raises a row's peak to the score `target`, and from there lowers its cost.
pub fn scatter(
    policy: &Mlp,
    person: &mut Person,
    (tile, lane): (&Tile<f64>, usize),
    target: f64,
    peak: &mut Peak,
) {
    let mut read = |tile: &Tile<f64>| -> Move {
        person.open(tile.view(), lane);
        let levels = person.game.choices.iter().map(|own| tile.codes[own.column][lane].index());
        (person.start.clone(), levels.collect())
    };
    let (mut best, (_, own_levels)) = (read(&peak.tile), read(tile));
    let (links, mut random) = (person.links.clone(), Random::new(0, 0));
    let (mut moves, mut trial) = (vec![best.clone(); LANES], tile.clone());
    for round in 0..ROUNDS {
        let columns = trial.numbers.iter_mut().chain(&mut trial.codes);
        columns.zip(tile.row(lane)).for_each(|(column, value)| *column = Lanes::splat(value));
        let is_accepted = peak.score[lane] >= target;
        let mut cost = Lanes::splat(f64::INFINITY);
        for (at, own) in moves.iter_mut().enumerate() {
            own.0.copy_from_slice(&best.0);
            own.1.copy_from_slice(&best.1);
            vary(person, own, 2.0 * 0.6_f64.powi(round as i32 % 6), &mut random);
            let switches = person.game.choices.iter().zip(own_levels.iter().zip(&own.1));
            let switches =
                switches.map(|(c, (&from, &to))| (from == to).then_some(0.0).or(c.price(from, to)));
            let levels = links.whole.levels.iter().map(|&k| person.price(k, own.0[k]));
            let Some(price) = switches.chain(levels).sum::<Option<f64>>() else { continue };
            let share =
                if is_accepted { peak.cost[lane] * (1.0 - random.unit().powi(5)) } else { 1.0 };
            let most = share * person.budget - price;
            let spent = shorten(person, &mut own.0, most);
            if spent <= most && person.allows(&links.whole, &own.0) {
                write(person, (&own.0, &own.1), &mut trial, at);
                cost[at] = (spent + price) / person.budget;
            }
        }
        let score = policy.score(&trial);
        for at in (0..LANES).filter(|&at| cost[at].is_finite()) {
            let is_better = match peak.score[lane] >= target {
                true => score[at] >= target && cost[at] < peak.cost[lane],
                false => score[at] > peak.score[lane],
            };
            if is_better {
                (peak.score[lane], peak.cost[lane]) = (score[at], cost[at]);
                best.clone_from(&moves[at]);
                let columns = peak.tile.numbers.iter_mut().chain(&mut peak.tile.codes);
                columns.zip(trial.row(at)).for_each(|(column, value)| column[lane] = value);
            }
        }
    }
}

/// Changes about two columns, a feature by up to `radius` reaches or back to where it was.
fn vary(person: &Person, (x, levels): &mut Move, radius: f64, random: &mut Random) {
    let chance = (2.0 / (x.len() + levels.len()) as f64).min(0.7);
    for (k, value) in x.iter_mut().enumerate() {
        if random.unit() >= chance {
            continue;
        }
        *value = match person.reaches.get(k) {
            _ if random.below(6) == 0 => person.start[k],
            Some(reach) => person.nearest(k, *value + radius * reach * (2.0 * random.unit() - 1.0)),
            None => random.below(person.links.one_hot(k).choice.prices.len() - 1) as f64,
        };
    }
    for (level, choice) in levels.iter_mut().zip(&person.game.choices) {
        if random.unit() < chance {
            *level = random.below(choice.prices.len() - 1);
        }
    }
}

/// Takes back the continuous features' moves until all cost about `most`. Returns the cost.
fn shorten(person: &mut Person, x: &mut [f64], most: f64) -> f64 {
    let (links, aim) = (person.links.clone(), x.to_vec());
    let is_smooth = |&&k: &&usize| !links.features[k].is_discrete() && aim[k] != person.start[k];
    let smooth = Vec::from_iter(links.whole.features.iter().filter(is_smooth).copied());
    let (mut kept, mut refused) = (0.0_f64, 1.0);
    let mut share = 1.0;
    for halving in 0..=HALVINGS {
        smooth.iter().for_each(|&k| x[k] = person.start[k] + share * (aim[k] - person.start[k]));
        let is_affordable = person.cost(&links.whole.features, x) <= most;
        *(if is_affordable { &mut kept } else { &mut refused }) = share;
        share = kept.midpoint(refused);
        if is_affordable && halving == 0 {
            break;
        }
    }
    for &k in &smooth {
        x[k] = person.nearest(k, person.start[k] + kept * (aim[k] - person.start[k]));
    }
    person.cost(&links.whole.features, x)
}
