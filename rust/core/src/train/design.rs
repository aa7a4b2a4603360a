//! The training rows as solvers see them: standardized and imputed a tile at a time, never copied.
//!
//! Parameters are laid out as: a weight for each numeric column, one for the indicator of each
//! column with gaps, one for each code of each categorical column, and the bias.

use std::ops::Range;

use crate::game::{Game, Unit};
use crate::parallel::blocks;
use crate::policy::Linear;
use crate::simd::{Lanes, Real, Rows, tiles, vectorized};
use crate::table::{Scaling, Table, Tile};
use crate::{Result, ensure};

#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Design<'a> {
    pub table: &'a Table<'a>,
    /// Whether the loss is computed in `f32`.
    pub is_single: bool,
    scalings: &'a [Scaling],
    /// The numeric columns that have missing values.
    gaps: &'a [usize],
    qualified: &'a [bool],
    weights: Option<&'a [f64]>,
}

impl<'a> Design<'a> {
    pub fn new(
        table: &'a Table<'a>,
        (scalings, gaps, is_single): (&'a [Scaling], &'a [usize], bool),
        qualified: &'a [bool],
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        ensure!(table.rows() > 0, "the table has no rows");
        ensure!(
            scalings.len() == table.width() && gaps.iter().all(|&k| k < table.width()),
            "the scalings do not fit the table's columns"
        );
        ensure!(
            qualified.len() == table.rows() && weights.is_none_or(|w| w.len() == table.rows()),
            "there must be one label and one weight a row"
        );
        Ok(Self { table, is_single, scalings, gaps, qualified, weights })
    }

    pub fn rows(&self) -> usize {
        self.table.rows()
    }

    pub fn blocks(&self) -> impl Iterator<Item = impl Iterator<Item = Range<usize>> + Send> {
        blocks(self.rows()).map(tiles)
    }

    /// The number of dense columns: the numbers and their indicators.
    pub fn dense(&self) -> usize {
        self.table.width() + self.gaps.len()
    }

    /// Where each categorical column's parameters start, and last where the bias is.
    pub fn offsets(&self) -> Vec<usize> {
        let mut offsets = vec![self.dense()];
        for levels in self.table.levels() {
            offsets.push(offsets[offsets.len() - 1] + levels);
        }
        offsets
    }

    pub fn parameters(&self) -> usize {
        self.dense() + self.table.levels().iter().sum::<usize>() + 1
    }

    pub fn policy(&self, parameters: &[f64]) -> Result<Linear> {
        let count = self.parameters();
        ensure!(parameters.len() == count, "expected {count} parameters, got {}", parameters.len());
        let levels = self.offsets().windows(2).map(|w| parameters[w[0]..w[1]].to_vec()).collect();
        let dense = parameters[..self.dense()].to_vec();
        Linear::new(dense, vec![0.0; self.dense()], levels, parameters[count - 1])
    }

    /// The same game in standardized units.
    pub fn standardize(&self, game: &Game) -> Result<Game> {
        game.check(self.table)?;
        let mut game = game.clone();
        let unit = |(column, &scaling): (usize, &Scaling)| {
            let gap = self.gaps.iter().position(|&other| other == column);
            Unit { scaling, gap_column: gap.map(|gap| self.table.width() + gap) }
        };
        let units: Vec<Unit> = self.scalings.iter().enumerate().map(unit).collect();
        for feature in &mut game.features {
            let Unit { scaling: Scaling { center, factor }, gap_column } = units[feature.column];
            feature.lower = (feature.lower - center) * factor;
            feature.upper = (feature.upper - center) * factor;
            feature.reach *= factor;
            feature.step *= factor;
            feature.codes.iter_mut().for_each(|code| *code = (*code - center) * factor);
            (feature.gap_column, feature.code_slack) = (gap_column, 1e-6);
        }
        let checked = Game::new(game.features, game.choices, game.cost, game.cost_scale)?;
        Ok(Game { links: game.links, units, ..checked })
    }

    pub fn tile<T: Real>(&self) -> Tile<T> {
        Tile::new(self.dense(), self.table.levels().len())
    }

    pub fn load<T: Real>(
        &self,
        rows: &Range<usize>,
        numbers: &mut [Lanes<T>],
        codes: &mut [Lanes<T>],
        multiplier: &mut Lanes<T>,
    ) {
        self.load_rows(&Rows::span(rows), numbers, codes, multiplier);
    }

    /// As `load`, for any rows of the whole table.
    pub fn load_rows<T: Real>(
        &self,
        rows: &Rows,
        numbers: &mut [Lanes<T>],
        codes: &mut [Lanes<T>],
        multiplier: &mut Lanes<T>,
    ) {
        self.table.load_numbers(rows, Some(self.scalings), numbers);
        self.table.load_others(rows, codes, multiplier);
        vectorized(
            #[inline(always)]
            || {
                for (indicator, &column) in (self.table.width()..).zip(self.gaps) {
                    let values = numbers[column];
                    numbers[indicator] =
                        values.map(|x| if x.is_nan() { T::one() } else { T::zero() });
                    numbers[column] = values.map(|x| if x.is_nan() { T::zero() } else { x });
                }
            },
        );
    }

    /// Each lane's label as +1 or -1, and its weight, which is 0 past the last row.
    #[inline(always)]
    pub fn labels<T: Real>(&self, rows: &Range<usize>) -> (Lanes<T>, Lanes<T>) {
        self.table.look_ahead(rows.start);
        let (mut sign, mut weight) = (Lanes::splat(T::one()), Lanes::zero());
        for (sign, &qualified) in sign.0.iter_mut().zip(&self.qualified[rows.clone()]) {
            *sign = T::of(f64::from(2 * i32::from(qualified) - 1));
        }
        match self.weights {
            Some(weights) => {
                weight.0.iter_mut().zip(&weights[rows.clone()]).for_each(|(w, &v)| *w = T::of(v))
            }
            None => weight.0[..rows.len()].fill(T::one()),
        }
        (sign, weight)
    }

    /// As `labels`, for any rows of the whole table.
    pub fn labels_of(&self, rows: &Rows) -> (Lanes<f64>, Lanes<f64>) {
        let weight = |lane| self.weights.map_or(1.0, |weights| weights[rows.at(lane)]);
        (
            Lanes::from_fn(|lane| if self.qualified[rows.at(lane)] { 1.0 } else { -1.0 }),
            Lanes::from_fn(|lane| if lane < rows.count() { weight(lane) } else { 0.0 }),
        )
    }

    pub fn total_weight(&self) -> f64 {
        let Some(weights) = self.weights else { return self.rows() as f64 };
        tiles(0..self.rows()).map(|rows| weights[rows].iter().sum::<f64>()).sum()
    }

    /// One row's label as 1 or 0, and its weight.
    pub fn label(&self, row: usize) -> (f64, f64) {
        (f64::from(self.qualified[row]), self.weights.map_or(1.0, |weights| weights[row]))
    }
}
