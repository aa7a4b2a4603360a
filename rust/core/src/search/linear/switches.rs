//! The sets of level switches worth considering: those that no cheaper set gains as much as.

use std::ops::Range;

use super::pricing::Totals;
use crate::game::{Game, TIE};
use crate::simd::Real;
use crate::table::TileView;

/// A longer frontier is thinned, and the row is reported as approximate.
const LONGEST_FRONTIER: usize = 4096;
/// Up to this many ways to combine the offers, all are listed. The tests' games are small.
const FEW_BUNDLES: f64 = if cfg!(test) { 4.0 } else { 256.0 };
const NO_SWITCH: u32 = u32::MAX;

/// For each `Choice`, the levels that beat every cheaper one.
pub struct Menus {
    menus: Vec<Menu>,
    pub are_large: bool,
}

struct Menu {
    column: usize,
    weights: Vec<f64>,
    /// (price with its surcharge, level), both price and weight rising.
    offers: Vec<(f64, usize)>,
}

impl Menus {
    pub fn new(game: &Game, levels: &[Vec<f64>]) -> Self {
        let menus = game.choices.iter().map(|choice| {
            let weights = levels[choice.column].clone();
            // A free switch costs a trifle, so that nobody makes one needlessly.
            let charge = |price: f64| {
                price.max(1e-13 * game.budget(1.0).min(1.0)) * game.surcharge(choice.rank)
            };
            let prices = choice.prices.iter().map(|&price| charge(price));
            let mut offers: Vec<_> = prices.zip(0..).filter(|offer| offer.0.is_finite()).collect();
            offers.sort_by(|a: &(f64, usize), b| {
                a.0.total_cmp(&b.0).then(weights[b.1].total_cmp(&weights[a.1]))
            });
            let mut best = f64::NEG_INFINITY;
            offers.retain(|&(_, level)| {
                let better = weights[level] > best;
                best = best.max(weights[level]);
                better
            });
            Menu { column: choice.column, weights, offers }
        });
        let menus: Vec<Menu> = menus.collect();
        let bundles: f64 = menus.iter().map(|menu| menu.offers.len() as f64 + 1.0).product();
        Self { menus, are_large: bundles > FEW_BUNDLES }
    }

    pub fn is_empty(&self) -> bool {
        self.menus.is_empty()
    }
}

#[derive(Clone, Copy)]
pub struct Bundle {
    pub price: f64,
    pub gain: f64,
    last: u32,
}

impl Bundle {
    const EMPTY: Self = Self { price: 0.0, gain: 0.0, last: NO_SWITCH };
}

#[derive(Clone, Copy)]
pub struct Switch {
    /// Its place among the game's choices.
    pub choice: usize,
    pub level: usize,
    price: f64,
    gain: f64,
}

/// Leaves out the bundles whose `price - rate * gain` is more than `waste` above the least.
#[derive(Clone, Copy)]
pub struct Narrowing {
    pub rate: f64,
    pub waste: f64,
}

impl Narrowing {
    pub const NONE: Self = Self { rate: 0.0, waste: f64::INFINITY };
}

/// One row's affordable bundles of switches, by rising price and gain. The first is empty.
#[derive(Clone, Default)]
pub struct Frontier {
    pub bundles: Vec<Bundle>,
    /// The gain of the best level in every column, whatever the price.
    pub most_gain: f64,
    pub thinned: bool,
    /// A dearer bundle is kept unless a cheaper one gains this much more.
    pub tie: f64,
    /// Prices within this share of each other count as equal.
    price_tie: f64,
    budget: f64,
    /// The row's affordable switches that gain, and where each column has its own.
    switches: Vec<Switch>,
    columns: Vec<Range<usize>>,
    /// Each switch that a bundle made, and the link before it.
    links: Vec<(u32, u32)>,
    /// Each with the switch that it adds.
    candidates: Vec<(Bundle, u32)>,
}

impl Frontier {
    pub fn load<T: Real>(&mut self, menus: &Menus, tile: TileView<T>, lane: usize, budget: f64) {
        self.switches.clear();
        self.columns.clear();
        // Among many equally priced switches, the order of the columns would be a knapsack of its own.
        self.price_tie = if menus.are_large { TIE } else { 0.0 };
        (self.most_gain, self.budget) = (0.0, budget);
        for (choice, menu) in menus.menus.iter().enumerate() {
            let current = tile.codes[menu.column][lane].index();
            if current + 1 == menu.weights.len() {
                continue;
            }
            let gain = |level: usize| menu.weights[level] - menu.weights[current];
            self.most_gain += menu.offers.last().map_or(0.0, |&(_, level)| gain(level).max(0.0));
            let first = self.switches.len();
            for &(price, level) in &menu.offers {
                if gain(level) > 0.0 && price <= budget {
                    self.switches.push(Switch { choice, level, price, gain: gain(level) });
                }
            }
            self.columns
                .extend((first < self.switches.len()).then_some(first..self.switches.len()));
        }
    }

    /// Adds each column's best switch, if a unit of gain is worth `rate`.
    pub fn add_best(&self, rate: f64, mut totals: Totals) -> Totals {
        for column in &self.columns {
            let (mut least, mut price, mut gain, mut rank) = (0.0, 0.0, 0.0, 0.0);
            for switch in &self.switches[column.clone()] {
                let net = switch.price - rate * switch.gain;
                (least, price, gain, rank) = std::hint::select_unpredictable(
                    net < least,
                    (net, switch.price, switch.gain, rank + 1.0),
                    (least, price, gain, rank),
                );
            }
            totals.cost += price;
            totals.gain += gain;
            totals.count += rank.at_most(1.0);
        }
        totals
    }

    pub fn build(&mut self, Narrowing { rate, waste }: Narrowing) {
        self.bundles.clear();
        self.links.clear();
        self.bundles.push(Bundle::EMPTY);
        self.thinned = false;
        let (net, mut most) = (|price: f64, gain: f64| price - rate * gain, waste);
        for column in 0..self.columns.len() {
            let Self { bundles, candidates, switches, budget, .. } = self;
            let own = self.columns[column].clone();
            let least =
                switches[own.clone()].iter().map(|s| net(s.price, s.gain)).fold(0.0, f64::min);
            most += least;
            let is_kept = |b: &Bundle| b.price <= *budget && net(b.price, b.gain) <= most;
            let mut open = own
                .filter(|&k| net(switches[k].price, switches[k].gain) <= least + waste)
                .peekable();
            if open.peek().is_none() {
                continue;
            }
            candidates.clear();
            candidates.extend(bundles.iter().filter(|b| is_kept(b)).map(|&b| (b, NO_SWITCH)));
            for k in open {
                let Switch { price, gain, .. } = switches[k];
                let with =
                    |b: &Bundle| Bundle { price: b.price + price, gain: b.gain + gain, ..*b };
                candidates.extend(bundles.iter().map(with).filter(is_kept).map(|b| (b, k as u32)));
            }
            self.keep_undominated();
        }
        if self.bundles.first().is_none_or(|bundle| bundle.last != NO_SWITCH) {
            self.bundles.insert(0, Bundle::EMPTY);
        }
    }

    fn keep_undominated(&mut self) {
        let Self { bundles, candidates, links, tie, price_tie, .. } = self;
        candidates.sort_by(|a, b| a.0.price.total_cmp(&b.0.price));
        bundles.clear();
        for &(mut bundle, switch) in candidates.iter() {
            if bundles.last().is_some_and(|last| bundle.gain <= last.gain - *tie) {
                continue;
            }
            bundles.pop_if(|last| {
                bundle.price <= last.price * (1.0 + *price_tie) && bundle.gain > last.gain + *tie
            });
            if switch != NO_SWITCH {
                links.push((switch, bundle.last));
                bundle.last = links.len() as u32 - 1;
            }
            bundles.push(bundle);
        }
        while bundles.len() > LONGEST_FRONTIER {
            *bundles = bundles.iter().step_by(2).copied().collect();
            self.thinned = true;
        }
    }

    pub fn switches(&self, bundle: usize) -> impl Iterator<Item = &Switch> {
        let at = |index: u32| self.links.get(index as usize);
        let links = std::iter::successors(at(self.bundles[bundle].last), move |link| at(link.1));
        links.map(|link| &self.switches[link.0 as usize])
    }
}
