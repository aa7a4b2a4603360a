//! Every leaf as a box: for each column on its path, the cells that lead to it.
//!
//! A numeric column has a cell between each two thresholds, and a category one for each code. The
//! last cell is for missing values. Sets of a tile's rows are bits, so all rows are tested at once.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Mask;
use crate::policy::{Node, Trees};
use crate::simd::{LANES, Lanes};
use crate::table::Tile;

/// The cell that each lane is in.
pub type Cells = [u32; LANES];
/// Ranges of cells, each as its first and the one after its last.
type Ranges = Vec<(u32, u32)>;

/// A leaf, and the place among `Column::sides` of the cells that it needs.
#[derive(Clone, Copy)]
pub struct Need {
    pub leaf: u32,
    pub side: u32,
}

/// Some of a column's cells: its place in `Column::ranges`, and whether the last cell is one.
struct Side {
    ranges: Range<u32>,
    has_missing: bool,
}

pub struct Column {
    pub cells: usize,
    pub needs: Vec<Need>,
    sides: Vec<Side>,
    ranges: Ranges,
}

pub struct Boxes {
    /// Each leaf's place among the trees' nodes.
    pub nodes: Vec<u32>,
    pub columns: Vec<Column>,
}

impl Boxes {
    pub fn new(trees: &Trees) -> Self {
        let numeric = trees.thresholds.iter().map(|thresholds| thresholds.len() + 2);
        let cells: Vec<usize> = numeric.chain(trees.levels.iter().copied()).collect();
        let (mut nodes, mut sides) = (vec![], vec![BTreeMap::<_, Vec<u32>>::new(); cells.len()]);
        let mut open: Vec<(u32, BTreeMap<usize, Ranges>)> =
            trees.roots.iter().map(|&root| (root, BTreeMap::new())).collect();
        while let Some((at, path)) = open.pop() {
            let (node, leaf) = (&trees.nodes[at as usize], nodes.len() as u32);
            if node.is_leaf() {
                path.into_iter().for_each(|(k, own)| sides[k].entry(own).or_default().push(leaf));
                nodes.push(at);
                continue;
            }
            let column = node.column as usize;
            for (child, own) in node.children.into_iter().zip(parted(trees, node, cells[column])) {
                let mut path = path.clone();
                path.entry(column).and_modify(|known| *known = shared(known, &own)).or_insert(own);
                open.push((child, path));
            }
        }
        Self { nodes, columns: cells.into_iter().zip(sides).map(Column::new).collect() }
    }

    /// For each leaf, the tile's rows that are in its box on all of these columns.
    pub fn rows_inside(
        &self,
        trees: &Trees,
        tile: &Tile<f64>,
        columns: impl Iterator<Item = usize>,
    ) -> Vec<Mask> {
        let (mut inside, mut sides) = (vec![Mask::MAX; self.nodes.len()], RowsBySide::default());
        for k in columns.filter(|&k| !self.columns[k].needs.is_empty()) {
            sides.narrow(&self.columns[k], &cells_of(trees, tile, k), &mut inside);
        }
        inside
    }
}

impl Column {
    fn new((cells, leaves): (usize, BTreeMap<Ranges, Vec<u32>>)) -> Self {
        let (mut needs, mut sides, mut ranges) = (vec![], vec![], Ranges::new());
        for (side, (own, leaves)) in (0..).zip(leaves) {
            needs.extend(leaves.into_iter().map(|leaf| Need { leaf, side }));
            let (start, missing) = (ranges.len() as u32, cells as u32 - 1);
            ranges.extend(shared(&own, &vec![(0, missing)]));
            let has_missing = own.last().is_some_and(|range| range.1 > missing);
            sides.push(Side { ranges: start..ranges.len() as u32, has_missing });
        }
        Self { cells, needs, sides, ranges }
    }

    /// A side's cells, but for that of missing values.
    #[inline(always)]
    pub fn ranges(&self, side: u32) -> &[(u32, u32)] {
        let Range { start, end } = self.sides[side as usize].ranges;
        &self.ranges[start as usize..end as usize]
    }
}

/// The cells that the tile's rows are in.
pub fn cells_of(trees: &Trees, tile: &Tile<f64>, column: usize) -> Cells {
    let Some(thresholds) = trees.thresholds.get(column) else {
        return tile.codes[column - trees.width()].0.map(|code| code as u32);
    };
    let Lanes(values) = tile.numbers[column];
    values.map(|value| match value.is_nan() {
        true => thresholds.len() as u32 + 1,
        false => thresholds.partition_point(|&threshold| threshold < value) as u32,
    })
}

/// Working space for one column at a time.
#[derive(Default)]
pub struct RowsBySide {
    /// For each cell, the rows that are in an earlier one.
    below: Vec<Mask>,
    rows: Vec<Mask>,
}

impl RowsBySide {
    /// Leaves in each leaf's mask only the rows whose cell in this column leads to it.
    pub fn narrow(&mut self, column: &Column, cells: &Cells, inside: &mut [Mask]) {
        self.below.clear();
        self.below.resize(column.cells + 1, 0);
        let (below, mut rows) = (&mut self.below[..], 0);
        (0..LANES).for_each(|lane| below[cells[lane] as usize + 1] |= 1 << lane);
        for own in below.iter_mut() {
            rows |= *own;
            *own = rows;
        }
        let between = |&(first, end): &(u32, u32)| below[first as usize] ^ below[end as usize];
        let missing = !below[column.cells - 1];
        self.rows.clear();
        self.rows.extend((0..).zip(&column.sides).map(|(at, side)| {
            let rows = missing * Mask::from(side.has_missing);
            column.ranges(at).iter().map(between).fold(rows, |rows, more| rows | more)
        }));
        let rows = &self.rows[..];
        for need in &column.needs {
            inside[need.leaf as usize] &= rows[need.side as usize];
        }
    }
}

/// The cells that go left at a split, and those that go right.
fn parted(trees: &Trees, split: &Node, count: usize) -> [Ranges; 2] {
    let mut sides = [Ranges::new(), Ranges::new()];
    let mut add = |right: bool, first: u32, end: u32| match sides[usize::from(right)].last_mut() {
        Some(last) if last.1 == first => last.1 = end,
        _ => sides[usize::from(right)].push((first, end)),
    };
    let missing = count as u32 - 1;
    if (split.column as usize) < trees.width() {
        add(false, 0, split.rank + 1);
        add(true, split.rank + 1, missing);
        add(trees.goes_right(split, f64::NAN), missing, missing + 1);
    } else {
        (0..=missing).for_each(|code| add(trees.goes_right(split, code.into()), code, code + 1));
    }
    sides
}

fn shared(one: &Ranges, other: &Ranges) -> Ranges {
    let pairs = one.iter().flat_map(|a| other.iter().map(|b| (a.0.max(b.0), a.1.min(b.1))));
    pairs.filter(|(first, end)| first < end).collect()
}
