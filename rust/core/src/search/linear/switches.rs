//! The sets of level switches worth considering: those that no cheaper set gains as much as.

use crate::game::Game;
use crate::simd::Real;
use crate::table::TileView;

/// A longer frontier is thinned, and the row is reported as approximate.
const LONGEST_FRONTIER: usize = 4096;
const NO_SWITCH: u32 = u32::MAX;

/// For each `Choice`, the levels that beat every cheaper one.
pub struct Menus(Vec<Menu>);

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
        Self(menus.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Clone, Copy)]
pub struct Bundle {
    pub price: f64,
    pub gain: f64,
    last: u32,
}

#[derive(Clone, Copy)]
pub struct Switch {
    /// Its place among the game's choices.
    pub choice: usize,
    pub level: usize,
    previous: u32,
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
    switches: Vec<Switch>,
    base: Vec<Bundle>,
    merged: Vec<Bundle>,
}

impl Frontier {
    pub fn build<T: Real>(&mut self, menus: &Menus, tile: TileView<T>, lane: usize, budget: f64) {
        self.bundles.clear();
        self.switches.clear();
        self.bundles.push(Bundle { price: 0.0, gain: 0.0, last: NO_SWITCH });
        (self.most_gain, self.thinned) = (0.0, false);
        for (choice, menu) in menus.0.iter().enumerate() {
            let current = tile.codes[menu.column][lane].wide() as usize;
            if current + 1 == menu.weights.len() {
                continue;
            }
            let gain = |level: usize| menu.weights[level] - menu.weights[current];
            self.most_gain += menu.offers.last().map_or(0.0, |&(_, level)| gain(level).max(0.0));
            self.base.clone_from(&self.bundles);
            for &(price, level) in &menu.offers {
                if gain(level) > 0.0 && price <= budget {
                    self.merge(choice, level, (price, gain(level)), budget);
                }
            }
        }
    }

    /// Adds every bundle of `base` with one more switch, and drops what is then dominated.
    fn merge(&mut self, choice: usize, level: usize, (price, gain): (f64, f64), budget: f64) {
        let Self { bundles, base, merged, switches, .. } = self;
        let tie = self.tie;
        merged.clear();
        let improves =
            |merged: &[Bundle], gain: f64| merged.last().is_none_or(|b| gain > b.gain - tie);
        let mut old = bundles.iter().peekable();
        for from in base.iter().take_while(|from| from.price + price <= budget) {
            while let Some(bundle) = old.next_if(|bundle| bundle.price <= from.price + price) {
                if improves(merged, bundle.gain) {
                    merged.push(*bundle);
                }
            }
            if improves(merged, from.gain + gain) {
                let last = switches.len() as u32;
                switches.push(Switch { choice, level, previous: from.last });
                merged.push(Bundle { price: from.price + price, gain: from.gain + gain, last });
            }
        }
        for bundle in old {
            if improves(merged, bundle.gain) {
                merged.push(*bundle);
            }
        }
        std::mem::swap(bundles, merged);
        if bundles.len() > LONGEST_FRONTIER {
            *bundles = bundles.iter().step_by(2).copied().collect();
            self.thinned = true;
        }
    }

    pub fn switches(&self, bundle: usize) -> impl Iterator<Item = &Switch> {
        let at = |index: u32| self.switches.get(index as usize);
        std::iter::successors(at(self.bundles[bundle].last), move |switch| at(switch.previous))
    }
}
