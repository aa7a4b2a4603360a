//! One number for each row of a table.

use std::ops::Range;

use super::{Table, Tile};
use crate::parallel::{Workers, block_rows, blocks};
use crate::simd::{LANES, Lanes, Rows, tiles};
use crate::{Result, ensure};

/// Fills `out` with one number a row, from a tile function that `worker` makes for each block.
pub fn map_rows<F: FnMut(&Tile<f64>, &Rows) -> Result<Lanes<f64>>>(
    workers: &Workers,
    table: &Table,
    out: &mut [f64],
    worker: impl Fn() -> F + Sync,
) -> Result<()> {
    ensure!(out.len() == table.rows(), "the output must have one entry a row");
    let parts = blocks(table.rows()).zip(out.chunks_mut(block_rows(table.rows())));
    let fill = |(block, out): (Range<usize>, &mut [f64])| {
        let (mut tile, mut function) = (table.tile(), worker());
        for (span, out) in tiles(block).zip(out.chunks_mut(LANES)) {
            let rows = Rows::span(&span);
            workers.check()?;
            table.load(&rows, &mut tile);
            out.copy_from_slice(&function(&tile, &rows)?.0[..span.len()]);
        }
        Ok(())
    };
    workers.fold(parts, fill, drop)
}
