//! The leaves that one person can afford to reach, and a point that moves among them.

use std::ops::Range;

use super::axis::{Axis, Span, ends};
use crate::policy::Trees;

#[derive(Clone)]
pub struct Leaf {
    /// Over the leaf of the same tree that the person is in now.
    pub gain: f64,
    pub tree: u32,
    /// Its place in `Leaves::needs`.
    needs: Range<u32>,
}

/// Trees in which only one leaf is within reach are left out.
#[derive(Default)]
pub struct Leaves {
    pub axes: Vec<Axis>,
    /// Tree by tree, the greatest gain first.
    pub all: Vec<Leaf>,
    /// Where each tree's leaves start, and the last one's end.
    pub starts: Vec<u32>,
    /// The most that any of these leaves costs.
    pub cap: f64,
    /// The option that the point is at on each axis.
    pub point: Vec<usize>,
    /// The leaf that the point is in, for each tree. It is stale while the point costs over `cap`.
    pub current: Vec<u32>,
    /// The point's gain in score.
    pub gain: f64,
    /// A count of elementary steps, which bounds the search the same way on every machine.
    pub work: usize,
    /// The options that a leaf needs, as (axis, span).
    needs: Vec<(u32, Span)>,
    /// The same for each axis, as (leaf, span).
    by_axis: Vec<Vec<(u32, Span)>>,
    /// How many of each leaf's needs the point fails.
    unmet: Vec<u16>,
    /// Each column's axis, if it has more than one option.
    axis_of: Vec<Option<u32>>,
    /// The needs of the path being walked.
    path: Vec<(u32, Span)>,
}

impl Leaves {
    pub fn new(axes: Vec<Axis>, columns: usize) -> Self {
        let (by_axis, axis_of) = (vec![vec![]; axes.len()], vec![None; columns]);
        Self { axes, by_axis, axis_of, ..Self::default() }
    }

    /// Finds the leaves that cost at most `cap`, once the axes are open, and puts the point home.
    pub fn gather(&mut self, trees: &Trees, row: &[f64], cap: f64) {
        (self.cap, self.gain) = (cap, 0.0);
        self.point.clear();
        for (index, axis) in self.axes.iter().enumerate() {
            self.axis_of[axis.column] = (axis.values.len() > 1).then_some(index as u32);
            self.point.push(axis.home);
            self.by_axis[index].clear();
        }
        self.all.clear();
        self.needs.clear();
        self.unmet.clear();
        self.current.clear();
        self.starts.clear();
        self.starts.push(0);
        for &root in &trees.roots {
            let (start, needs) = (self.all.len(), self.needs.len());
            self.walk(trees, row, root, 0.0);
            if self.all.len() == start + 1 {
                self.all.truncate(start);
                self.needs.truncate(needs);
            } else {
                self.index_tree(start);
            }
        }
    }

    fn walk(&mut self, trees: &Trees, row: &[f64], mut at: u32, spent: f64) {
        loop {
            let node = &trees.nodes[at as usize];
            if node.is_leaf() {
                let needs = self.needs.len() as u32..(self.needs.len() + self.path.len()) as u32;
                self.needs.extend_from_slice(&self.path);
                self.all.push(Leaf { gain: node.value, tree: self.current.len() as u32, needs });
                return;
            }
            let Some(index) = self.axis_of[node.column as usize] else {
                at = node.children[usize::from(trees.goes_right(node, row[node.column as usize]))];
                continue;
            };
            let axis = &self.axes[index as usize];
            let known = self.path.iter().position(|need| need.0 == index);
            let span = known.map_or(axis.everything(), |place| self.path[place].1);
            let [left, right] = axis.sides(trees, node);
            let (left, right) = match (axis.meet(span, left), axis.meet(span, right)) {
                (Some(left), Some(right)) => (left, right),
                (left, _) => {
                    at = node.children[usize::from(left.is_none())];
                    continue;
                }
            };
            let paid = axis.least_cost(span);
            let extras = [axis.least_cost(left) - paid, axis.least_cost(right) - paid];
            let (place, depth) = (known.unwrap_or(self.path.len()), self.path.len());
            self.path.extend(known.is_none().then_some((index, span)));
            for (side, narrowed) in [left, right].into_iter().enumerate() {
                if spent + extras[side] <= self.cap {
                    self.path[place].1 = narrowed;
                    self.walk(trees, row, node.children[side], spent + extras[side]);
                }
            }
            self.path[place].1 = span;
            self.path.truncate(depth);
            return;
        }
    }

    fn index_tree(&mut self, start: usize) {
        self.all[start..].sort_unstable_by(|a, b| b.gain.total_cmp(&a.gain));
        let mut own = start;
        for (leaf, Leaf { needs, .. }) in self.all.iter().enumerate().skip(start) {
            let mut unmet = 0;
            for &(index, span) in &self.needs[needs.start as usize..needs.end as usize] {
                let axis = &self.axes[index as usize];
                unmet += u16::from(!axis.contains(span, axis.home));
                self.by_axis[index as usize].push((leaf as u32, span));
            }
            self.unmet.push(unmet);
            own = if unmet == 0 { leaf } else { own };
        }
        let base = self.all[own].gain;
        self.all[start..].iter_mut().for_each(|leaf| leaf.gain -= base);
        self.current.push(own as u32);
        self.starts.push(self.all.len() as u32);
    }

    #[inline(always)]
    pub fn needs(&self, leaf: usize) -> &[(u32, Span)] {
        let needs = &self.all[leaf].needs;
        &self.needs[needs.start as usize..needs.end as usize]
    }

    /// No affordable point gains more.
    pub fn ceiling(&self) -> f64 {
        self.starts[..self.current.len()].iter().map(|&best| self.all[best as usize].gain).sum()
    }

    pub fn cost(&self) -> f64 {
        self.axes.iter().zip(&self.point).map(|(axis, &option)| axis.costs[option]).sum()
    }

    /// Whether any leaf depends on the axis.
    pub fn matters(&self, index: usize) -> bool {
        !self.by_axis[index].is_empty()
    }

    /// Moves the point along one axis.
    pub fn shift(&mut self, index: usize, to: usize) {
        let (axis, from) = (&self.axes[index], std::mem::replace(&mut self.point[index], to));
        if from == to {
            return;
        }
        self.work += self.by_axis[index].len();
        for &(leaf, span) in &self.by_axis[index] {
            let change = u16::from(axis.contains(span, from))
                .wrapping_sub(u16::from(axis.contains(span, to)));
            let before = self.unmet[leaf as usize];
            let after = before.wrapping_add(change);
            self.unmet[leaf as usize] = after;
            if (before == 0) != (after == 0) {
                let Leaf { gain, tree, .. } = self.all[leaf as usize];
                self.gain += if after == 0 { gain } else { -gain };
                if after == 0 {
                    self.current[tree as usize] = leaf;
                }
            }
        }
    }

    /// The gain at each option of one axis, while the others stay where the point is.
    pub fn profile(&mut self, index: usize, gains: &mut Vec<f64>) {
        let (axis, here) = (&self.axes[index], self.point[index]);
        self.work += self.by_axis[index].len() + 2 * axis.values.len();
        gains.clear();
        gains.resize(axis.values.len() + 1, 0.0);
        for &(leaf, span) in &self.by_axis[index] {
            if self.unmet[leaf as usize] == u16::from(!axis.contains(span, here)) {
                let gain = self.all[leaf as usize].gain;
                if axis.is_choice {
                    let options = (0..axis.values.len()).filter(|&at| axis.contains(span, at));
                    options.for_each(|at| gains[at] += gain);
                } else {
                    gains[ends(span).0] += gain;
                    gains[ends(span).1 + 1] -= gain;
                }
            }
        }
        gains.pop();
        if !axis.is_choice {
            (1..gains.len()).for_each(|at| gains[at] += gains[at - 1]);
        }
        let rest = self.gain - gains[here];
        gains.iter_mut().for_each(|gain| *gain += rest);
    }
}
