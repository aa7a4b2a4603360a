//! Turns any intended move into an allowed one, and prices it. For behaviors that may fail.

use super::{Outcomes, Setting, Status};
use crate::Result;
use crate::game::Person;
use crate::policy::{Policy, finite_score};
use crate::simd::{LANES, Lanes, Rows};
use crate::table::Tile;

/// The moves made in one tile.
pub struct AllowedMoves<'a> {
    setting: Setting<'a>,
    moved: [bool; LANES],
    cost: Lanes<f64>,
    taken: Vec<f64>,
    /// Present in a game with links.
    person: Option<Person>,
}

impl<'a> AllowedMoves<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        let taken = vec![0.0; setting.game.features.len()];
        let person = Person::new(setting.game, setting.epsilons);
        Self { setting, moved: [false; LANES], cost: Lanes::zero(), taken, person }
    }

    /// For a caller that checks the rules itself.
    pub fn without_links(self) -> Self {
        Self { person: None, ..self }
    }

    /// Moves each feature to the allowed value nearest `aim(feature, value)`; NaN means stay. The
    /// levels of one-hot choices count on from the features. A move that breaks a rule is shortened.
    pub fn shift(&mut self, tile: &mut Tile<f64>, lane: usize, aim: impl Fn(usize, f64) -> f64) {
        let game = self.setting.game;
        if let Some(person) = &mut self.person {
            person.open(tile.view(), lane);
            let allowed = |(k, &from): (usize, &f64)| match aim(k, from) {
                to if k < game.features.len() => person.nearest(k, to),
                to if to >= 0.0 && person.price(k, to.floor()).is_some() => to.floor(),
                _ => from,
            };
            let mut x: Vec<f64> = person.start.iter().enumerate().map(allowed).collect();
            person.retreat(&mut x);
            person.changes(&x, |column, value| tile.numbers[column][lane] = value);
            self.moved[lane] |= x != person.start;
            self.cost[lane] += person.total_cost(&x) / person.budget;
            return;
        }
        for (k, feature) in game.features.iter().enumerate() {
            let from = tile.numbers[feature.column][lane];
            let to = self.setting.stored(feature.column, feature.nearest(from, aim(k, from)));
            let changed = to.is_finite() && to != from;
            self.taken[k] = if changed { (to - from) / feature.reach } else { 0.0 };
            tile.numbers[feature.column][lane] = if changed { to } else { from };
            self.moved[lane] |= changed;
        }
        self.cost[lane] += game.cost.of(&self.taken) / game.budget(tile.multiplier[lane]);
    }

    /// Switches a choice to `level`, if the game allows that.
    pub fn switch(&mut self, tile: &mut Tile<f64>, lane: usize, choice: usize, level: usize) {
        let game = self.setting.game;
        let choice = &game.choices[choice];
        let code = &mut tile.codes[choice.column][lane];
        if let Some(price) = choice.price(*code as usize, level) {
            *code = level as f64;
            self.moved[lane] = true;
            self.cost[lane] += price / game.budget(tile.multiplier[lane]);
        }
    }

    /// Lets the policy judge the tile, and starts on the next.
    pub fn judge(
        &mut self,
        policy: &dyn Policy,
        tile: &Tile<f64>,
        rows: &Rows,
    ) -> Result<Outcomes> {
        let after = finite_score(policy, tile, rows)?;
        let moved = self.moved;
        let status = std::array::from_fn(|lane| Status::judged(moved[lane], after[lane]));
        Ok(Outcomes::new(status, self.take_costs()))
    }

    /// What each lane has paid; starts on the next tile.
    pub fn take_costs(&mut self) -> Lanes<f64> {
        self.moved = [false; LANES];
        std::mem::take(&mut self.cost)
    }
}
