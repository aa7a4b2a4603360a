//! Moves that were chosen elsewhere, as by a language model, held to the rules of the game.

use super::allowed_moves::AllowedMoves;
use super::{Outcomes, Responder, Setting};
use crate::policy::Policy;
use crate::simd::{Lanes, Rows};
use crate::table::{Table, Tile};
use crate::{Result, ensure};

pub struct Proposed<'a> {
    policy: &'a dyn Policy,
    /// A numeric column for each feature of the game and for the level of each one-hot choice, and a
    /// categorical one for each other choice.
    proposals: &'a Table<'a>,
    wanted: Tile<f64>,
    moves: AllowedMoves<'a>,
}

impl<'a> Proposed<'a> {
    pub fn new(setting: Setting<'a>, policy: &'a dyn Policy, proposals: &'a Table) -> Result<Self> {
        let game = setting.game;
        let variables = game.links.as_ref().map_or(game.features.len(), |links| links.each.len());
        ensure!(
            (proposals.rows(), proposals.width()) == (setting.table.rows(), variables)
                && game.choices.iter().map(|choice| choice.prices.len()).eq(proposals.levels()),
            "the proposed moves do not fit the game"
        );
        Ok(Self { policy, proposals, wanted: proposals.tile(), moves: AllowedMoves::new(setting) })
    }
}

impl Responder for Proposed<'_> {
    fn respond(
        &mut self,
        rows: &Rows,
        tile: &mut Tile<f64>,
        _score: Lanes<f64>,
    ) -> Result<Outcomes> {
        self.proposals.load(rows, &mut self.wanted);
        for lane in 0..rows.count() {
            self.moves.shift(tile, lane, |feature, _| self.wanted.numbers[feature][lane]);
            for (choice, levels) in self.wanted.codes.iter().enumerate() {
                self.moves.switch(tile, lane, choice, levels[lane] as usize);
            }
        }
        self.moves.judge(self.policy, tile, rows)
    }
}
