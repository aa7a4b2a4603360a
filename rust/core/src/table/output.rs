//! Where a changed table is written.

use std::ops::Range;

use super::{Column, Numbers, Table, Tile};
use crate::simd::{Lanes, Rows, write_rows};
use crate::{Result, ensure};

pub enum ValuesMut<'a> {
    F32(&'a mut [f32]),
    F64(&'a mut [f64]),
    I64(&'a mut [i64]),
}

impl ValuesMut<'_> {
    fn fits(&self, source: Column) -> bool {
        match (self, source) {
            (Self::F32(out), Column::F32(source)) => out.len() == source.len(),
            (Self::F64(out), Column::F64(source)) => out.len() == source.len(),
            (Self::I64(out), Column::I64(source)) => out.len() == source.len(),
            (Self::F64(out), Column::I64(source)) => out.len() == source.len(),
            _ => false,
        }
    }

    /// Copies `span` of a source that `fits`, where this starts at `origin`.
    fn copy(&mut self, source: Column, span: Range<usize>, origin: usize) {
        let here = span.start - origin..span.end - origin;
        match (self, source) {
            (Self::F32(out), Column::F32(source)) => out[here].copy_from_slice(&source[span]),
            (Self::F64(out), Column::F64(source)) => out[here].copy_from_slice(&source[span]),
            (Self::I64(out), Column::I64(source)) => out[here].copy_from_slice(&source[span]),
            (Self::F64(out), Column::I64(source)) => {
                out[here]
                    .iter_mut()
                    .zip(&source[span])
                    .for_each(|(out, &value)| *out = value as f64);
            }
            _ => {}
        }
    }

    fn split_front(&mut self, count: usize) -> Self {
        match self {
            Self::F32(values) => Self::F32(values.split_off_mut(..count).unwrap_or_default()),
            Self::F64(values) => Self::F64(values.split_off_mut(..count).unwrap_or_default()),
            Self::I64(values) => Self::I64(values.split_off_mut(..count).unwrap_or_default()),
        }
    }
}

/// Any of: a row-major table's whole matrix, some numeric columns, some categorical ones. Each has
/// the type that it has in the table, except that integers may become `f64`.
pub struct Output<'a> {
    matrix: Option<ValuesMut<'a>>,
    numbers: Vec<(usize, ValuesMut<'a>)>,
    codes: Vec<(usize, &'a mut [u32])>,
    /// The table's row at which these start.
    origin: usize,
}

impl<'a> Output<'a> {
    pub fn new(
        matrix: Option<ValuesMut<'a>>,
        numbers: Vec<(usize, ValuesMut<'a>)>,
        codes: Vec<(usize, &'a mut [u32])>,
    ) -> Self {
        Self { matrix, numbers, codes, origin: 0 }
    }

    pub fn check(&self, table: &Table) -> Result<()> {
        let fits = match &table.numbers {
            Numbers::Rows(all, _) => {
                self.numbers.is_empty() && self.matrix.iter().all(|out| out.fits(*all))
            }
            Numbers::Columns(columns) => {
                let fits =
                    |(k, out): &(usize, ValuesMut)| columns.get(*k).is_some_and(|c| out.fits(*c));
                self.matrix.is_none() && self.numbers.iter().all(fits)
            }
        };
        let mut codes = self.codes.iter();
        ensure!(
            fits && codes.all(|(k, out)| *k < table.categories.len() && out.len() == table.rows),
            "the output does not have the table's shape and types"
        );
        Ok(())
    }

    /// Hands over the first `rows` rows, of `width` numbers each.
    pub fn split_front(&mut self, rows: usize, width: usize) -> Self {
        let numbers = self.numbers.iter_mut().map(|(k, values)| (*k, values.split_front(rows)));
        let codes = self.codes.iter_mut();
        self.origin += rows;
        Self {
            matrix: self.matrix.as_mut().map(|values| values.split_front(rows * width)),
            numbers: numbers.collect(),
            codes: codes.map(|(k, c)| (*k, c.split_off_mut(..rows).unwrap_or_default())).collect(),
            origin: self.origin - rows,
        }
    }

    /// Copies rows bit for bit.
    pub fn copy(&mut self, table: &Table, rows: &Range<usize>) {
        match (&table.numbers, &mut self.matrix) {
            (Numbers::Rows(all, width), Some(out)) => {
                out.copy(*all, rows.start * width..rows.end * width, self.origin * width);
            }
            (Numbers::Rows(..), None) => {}
            (Numbers::Columns(columns), _) => {
                for (k, out) in &mut self.numbers {
                    out.copy(columns[*k], rows.clone(), self.origin);
                }
            }
        }
        for (k, out) in &mut self.codes {
            let here = rows.start - self.origin..rows.end - self.origin;
            out[here].copy_from_slice(&table.categories[*k].codes[rows.clone()]);
        }
    }

    pub fn store(&mut self, rows: &Rows, tile: &Tile<f64>) {
        let origin = self.origin;
        match &mut self.matrix {
            Some(ValuesMut::F32(out)) => write_rows(&tile.numbers, rows, origin, out),
            Some(ValuesMut::F64(out)) => write_rows(&tile.numbers, rows, origin, out),
            _ => {}
        }
        for (k, out) in &mut self.numbers {
            match out {
                // The change is added, as an integer may have more digits than a float.
                ValuesMut::I64(out) => scatter(&tile.numbers[*k], rows, origin, out, |old, new| {
                    old.saturating_add((new - old as f64) as i64)
                }),
                ValuesMut::F32(out) => {
                    scatter(&tile.numbers[*k], rows, origin, out, |_, new| new as f32)
                }
                ValuesMut::F64(out) => scatter(&tile.numbers[*k], rows, origin, out, |_, new| new),
            }
        }
        for (k, out) in &mut self.codes {
            scatter(&tile.codes[*k], rows, origin, out, |_, code| code as u32);
        }
    }
}

fn scatter<S: Copy>(
    lanes: &Lanes<f64>,
    rows: &Rows,
    origin: usize,
    out: &mut [S],
    change: impl Fn(S, f64) -> S,
) {
    for (lane, &value) in lanes.0[..rows.count()].iter().enumerate() {
        let cell = &mut out[rows.at(lane) - origin];
        *cell = change(*cell, value);
    }
}
