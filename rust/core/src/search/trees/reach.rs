//! The leaves that a tile's rows could reach if each column had the whole budget.
//!
//! The rows go down the trees together, so that a path is worked out once for all who take it.

use std::ops::Range;

use super::axis::Axis;
use super::{Mask, lanes_of};
use crate::policy::{Node, Trees};
use crate::table::Tile;

/// What the way to a leaf asks of one axis.
#[derive(Clone, Copy)]
pub struct Condition {
    pub axis: u32,
    /// For a number, its first cell and the one after its last. For a category, a place in
    /// `Reach::splits`, and the side that is taken there.
    pub terms: (u32, u32),
}

pub struct Reached {
    pub value: f64,
    pub rows: Mask,
    conditions: Range<u32>,
}

#[derive(Clone, Default)]
struct Column {
    axis: Option<u32>,
    /// For each threshold, the rows that can end at or below it, and those that can end above.
    sides: Vec<[Mask; 2]>,
    missing: Mask,
}

#[derive(Default)]
pub struct Reach {
    /// The splits on movable categories, each with its axis and the rows that come to it.
    pub splits: Vec<(u32, Node, Mask)>,
    /// Tree by tree, the greatest value first.
    leaves: Vec<Reached>,
    trees: Vec<Range<usize>>,
    conditions: Vec<Condition>,
    columns: Vec<Column>,
    path: Vec<Condition>,
}

impl Reach {
    /// For those `rows`. From an axis, a lane and the cell that it is in, `crossed` gives the ranks
    /// of the thresholds that it can cross.
    pub fn find(
        &mut self,
        (trees, axes): (&Trees, &[Axis]),
        (tile, rows): (&Tile<f64>, Mask),
        crossed: impl Fn(usize, usize, usize) -> Range<usize>,
    ) {
        self.columns.resize(trees.width() + trees.levels.len(), Column::default());
        for (index, axis) in (0..).zip(axes) {
            self.columns.get_mut(axis.column).into_iter().for_each(|own| own.axis = Some(index));
        }
        for (k, (column, thresholds)) in self.columns.iter_mut().zip(&trees.thresholds).enumerate()
        {
            let axis = column.axis.map(|axis| axis as usize);
            column.mark(thresholds.len(), rows, |lane| {
                let value = Some(tile.numbers[k][lane]).filter(|value| !value.is_nan())?;
                let own = thresholds.partition_point(|&threshold| threshold < value);
                Some(axis.map_or(own..own, |axis| crossed(axis, lane, own)))
            });
        }
        self.splits.clear();
        self.leaves.clear();
        self.trees.clear();
        self.conditions.clear();
        for &root in &trees.roots {
            let start = self.leaves.len();
            self.walk(trees, tile, root, rows);
            self.leaves[start..].sort_by(|a, b| b.value.total_cmp(&a.value));
            self.trees.push(start..self.leaves.len());
        }
    }

    pub fn trees(&self) -> impl Iterator<Item = &[Reached]> {
        self.trees.iter().map(|tree| &self.leaves[tree.clone()])
    }

    #[inline(always)]
    pub fn conditions(&self, leaf: &Reached) -> &[Condition] {
        &self.conditions[leaf.conditions.start as usize..leaf.conditions.end as usize]
    }

    fn walk(&mut self, trees: &Trees, tile: &Tile<f64>, at: u32, rows: Mask) {
        let node = &trees.nodes[at as usize];
        if node.is_leaf() {
            let start = self.conditions.len() as u32;
            self.conditions.extend_from_slice(&self.path);
            let conditions = start..self.conditions.len() as u32;
            self.leaves.push(Reached { value: node.value, rows, conditions });
            return;
        }
        let (sides, depth) = (self.sides(trees, tile, node, rows), self.path.len());
        let Some(axis) = self.columns[node.column as usize].axis else {
            for side in (0..2).filter(|&side| sides[side] != 0) {
                self.walk(trees, tile, node.children[side], sides[side]);
            }
            return;
        };
        let is_number = (node.column as usize) < trees.width();
        let known = self.path.iter().position(|known| is_number && known.axis == axis);
        self.path.extend(known.is_none().then_some(Condition { axis, terms: (0, u32::MAX) }));
        let place = known.unwrap_or(depth);
        let (first, end) = self.path[place].terms;
        let narrowed = match is_number {
            true => [(first, end.min(node.rank + 1)), (first.max(node.rank + 1), end)],
            false => [0, 1].map(|side| (self.splits.len() as u32, side)),
        };
        self.splits.extend((!is_number).then_some((axis, *node, rows)));
        for side in (0..2).filter(|&side| sides[side] != 0) {
            self.path[place].terms = narrowed[side];
            self.walk(trees, tile, node.children[side], sides[side]);
        }
        self.path[place].terms = (first, end);
        self.path.truncate(depth);
    }

    /// Those of the rows that can go left at a split, and those that can go right.
    #[inline(always)]
    fn sides(&self, trees: &Trees, tile: &Tile<f64>, split: &Node, rows: Mask) -> [Mask; 2] {
        let column = &self.columns[split.column as usize];
        let Some(category) = (split.column as usize).checked_sub(trees.width()) else {
            let mut sides = column.sides[split.rank as usize];
            sides[usize::from(trees.goes_right(split, f64::NAN))] |= column.missing;
            return sides.map(|side| side & rows);
        };
        if column.axis.is_some() {
            return [rows; 2];
        }
        let codes = &tile.codes[category];
        let bit = |lane: usize| Mask::from(trees.goes_right(split, codes[lane])) << lane;
        let right: Mask = lanes_of(rows).map(bit).sum();
        [rows & !right, right]
    }
}

impl Column {
    /// `crossed` gives the ranks of the thresholds that a row can cross, unless its value is missing.
    fn mark(&mut self, count: usize, rows: Mask, crossed: impl Fn(usize) -> Option<Range<usize>>) {
        self.sides.clear();
        self.sides.resize(count + 1, [0; 2]);
        self.missing = 0;
        for lane in lanes_of(if count == 0 { 0 } else { rows }) {
            match crossed(lane) {
                Some(ranks) => {
                    self.sides[ranks.start][0] |= 1 << lane;
                    self.sides[ranks.end][1] |= 1 << lane;
                }
                None => self.missing |= 1 << lane,
            }
        }
        let mut sides = [0, rows & !self.missing];
        for own in &mut self.sides {
            sides = [sides[0] | own[0], sides[1] & !own[1]];
            *own = sides;
        }
    }
}
