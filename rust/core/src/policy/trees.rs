//! A sum of decision trees.

use std::hint::select_unpredictable;

use super::{Kind, Policy};
use crate::parallel::Workers;
use crate::simd::{LANES, Lanes, Rows, tiles, vectorized};
use crate::table::{Table, Tile};
use crate::{Result, ensure};

/// The search recurses along a tree's paths.
pub const MAX_DEPTH: usize = 1000;
/// For so few rows at a node, comparing a whole tile is the slower way.
const FEW_ROWS: u32 = 3;
/// LightGBM takes anything up to this size for zero.
const ZERO: f64 = 1e-35_f32 as f64;

/// A node as it is given. Its children are counted from its own tree's root.
#[derive(Clone, Debug)]
pub enum Given {
    Leaf(f64),
    Split { column: usize, rule: Rule, missing_left: bool, children: [usize; 2] },
}

/// What goes left.
#[derive(Clone, Debug)]
pub enum Rule {
    AtMost { threshold: f64, zero_is_missing: bool },
    Codes(Vec<usize>),
}

/// Columns are counted through the numeric ones, and then the categorical ones.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub column: u32,
    pub children: [u32; 2],
    /// The threshold's place among its column's; or where the codes' sides start in `sides`.
    pub rank: u32,
    /// A leaf's value, or the threshold.
    pub value: f64,
    missing_left: bool,
}

impl Node {
    const LEAF: u32 = u32::MAX;

    #[inline(always)]
    pub fn is_leaf(&self) -> bool {
        self.column == Self::LEAF
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trees {
    pub nodes: Vec<Node>,
    pub roots: Vec<u32>,
    /// Each numeric column's distinct thresholds, in order.
    pub thresholds: Vec<Vec<f64>>,
    pub bias: f64,
    /// Multiplies the work that a search for one row's move may do.
    pub effort: f64,
    pub levels: Vec<usize>,
    /// For each split on a category, whether each code goes right.
    sides: Vec<bool>,
}

impl Trees {
    /// `levels` counts each categorical column's codes, of which the last means missing.
    pub fn new(
        trees: impl IntoIterator<Item = Vec<Given>>,
        (width, levels): (usize, Vec<usize>),
        bias: f64,
        effort: f64,
    ) -> Result<Self> {
        ensure!(bias.is_finite() && effort > 0.0, "bias must be finite, and effort positive");
        let (nodes, roots, sides, thresholds) = (vec![], vec![], vec![], vec![vec![]; width]);
        let mut all = Self { nodes, roots, thresholds, bias, effort, levels, sides };
        for tree in trees {
            check_shape(&tree)?;
            all.add(&tree)?;
        }
        ensure!(all.nodes.len().max(all.sides.len()) < 1 << 31, "the trees are too large");
        for node in all.nodes.iter().filter(|node| (node.column as usize) < width) {
            all.thresholds[node.column as usize].push(node.value);
        }
        for thresholds in &mut all.thresholds {
            thresholds.sort_unstable_by(f64::total_cmp);
            thresholds.dedup();
        }
        for node in all.nodes.iter_mut().filter(|node| (node.column as usize) < width) {
            let thresholds = &all.thresholds[node.column as usize];
            node.rank = thresholds.partition_point(|&other| other < node.value) as u32;
        }
        Ok(all)
    }

    fn add(&mut self, tree: &[Given]) -> Result<()> {
        let (root, width) = (self.nodes.len(), self.width());
        let leaf =
            Node { column: Node::LEAF, children: [0; 2], rank: 0, value: 0.0, missing_left: false };
        self.roots.push(root as u32);
        self.nodes.resize(root + tree.len(), leaf);
        for (index, given) in tree.iter().enumerate() {
            self.nodes[root + index] = match *given {
                Given::Leaf(value) => {
                    ensure!(value.abs() < 1e100, "a leaf's value is not a usable number");
                    Node { value, ..leaf }
                }
                Given::Split { column, ref rule, missing_left, children } => {
                    let children = children.map(|child| root.wrapping_add(child) as u32);
                    let split = Node { column: column as u32, children, missing_left, ..leaf };
                    match *rule {
                        Rule::AtMost { threshold, zero_is_missing } => {
                            ensure!(column < width, "a category is split by a threshold");
                            ensure!(!threshold.is_nan(), "a threshold is NaN");
                            let split = Node { value: threshold, ..split };
                            if zero_is_missing { self.diverting_zero(split) } else { split }
                        }
                        Rule::Codes(ref codes) => self.splitting_codes(split, codes)?,
                    }
                }
            };
        }
        Ok(())
    }

    /// Two plain splits that send zero where a missing value goes, and all else to `split`.
    fn diverting_zero(&mut self, split: Node) -> Node {
        let (usual, with_missing) =
            (self.nodes.len() as u32, split.children[usize::from(!split.missing_left)]);
        self.nodes.push(split);
        self.nodes.push(Node { value: ZERO, children: [with_missing, usual], ..split });
        let children = [usual, usual + 1];
        Node { value: (-ZERO).next_down(), children, missing_left: true, ..split }
    }

    fn splitting_codes(&mut self, split: Node, left: &[usize]) -> Result<Node> {
        let category = (split.column as usize).checked_sub(self.width());
        let count = category.and_then(|k| self.levels.get(k)).copied().unwrap_or(0);
        ensure!(count > 0 && left.iter().all(|&code| code < count - 1), "a split has a bad level");
        let start = self.sides.len();
        self.sides.resize(start + count, true);
        left.iter().for_each(|code| self.sides[start + code] = false);
        self.sides[start + count - 1] = !split.missing_left;
        Ok(Node { rank: start as u32, ..split })
    }

    /// The number of numeric columns.
    pub fn width(&self) -> usize {
        self.thresholds.len()
    }

    /// Whether a number, or a category's code, takes a split's second child.
    #[inline(always)]
    pub fn goes_right(&self, split: &Node, value: f64) -> bool {
        let as_number = (value > split.value) | (value.is_nan() & !split.missing_left);
        if self.sides.is_empty() {
            return as_number;
        }
        // The two kinds of split alternate at random, so both answers are worked out.
        let is_number = (split.column as usize) < self.width();
        let place = select_unpredictable(is_number, 0, split.rank.wrapping_add(value as u32));
        select_unpredictable(is_number, as_number, self.sides[place as usize])
    }

    /// Takes each of the nodes down to a leaf, given its lane's value in a column. They go side by
    /// side, so that none waits for a mispredicted branch.
    #[inline(always)]
    fn descend(&self, at: &mut [u32], value: impl Fn(usize, usize) -> f64) {
        let (mut open, mut count) = ([0; LANES], 0);
        for lane in 0..at.len() {
            open[count] = lane;
            count += usize::from(!self.nodes[at[lane] as usize].is_leaf());
        }
        while count > 0 {
            for index in 0..std::mem::take(&mut count) {
                let lane = open[index];
                let node = &self.nodes[at[lane] as usize];
                let right = self.goes_right(node, value(lane, node.column as usize));
                at[lane] = node.children[usize::from(right)];
                open[count] = lane;
                count += usize::from(!self.nodes[at[lane] as usize].is_leaf());
            }
        }
    }

    /// Of the `lanes`, given as bits, those that take a split's second child.
    #[inline(always)]
    fn lanes_going_right(&self, split: &Node, values: &Lanes<f64>, lanes: u32) -> u32 {
        if split.column as usize >= self.width() {
            let sides = &self.sides[split.rank as usize..];
            let bit = |lane: usize| u32::from(sides[values[lane] as u32 as usize]) << lane;
            return set_bits(lanes).fold(0, |right, lane| right | bit(lane));
        }
        let mut right = 0;
        for lane in 0..LANES {
            let is_missing = values[lane].is_nan() & !split.missing_left;
            right |= u32::from((values[lane] > split.value) | is_missing) << lane;
        }
        right & lanes
    }

    /// Hands `reached` each tree's number and the leaves that the rows end in.
    ///
    /// Rows that share a node are compared at once. Where few do, they go on one by one.
    fn each_tree(&self, tile: &Tile<f64>, mut reached: impl FnMut(usize, &[u32; LANES])) {
        let columns: Vec<_> = tile.numbers.iter().chain(&tile.codes).collect();
        vectorized(
            #[inline(always)]
            || {
                for (tree, &root) in self.roots.iter().enumerate() {
                    // Each group has a row of its own, so there are at most `LANES` of them.
                    let (mut groups, mut count) = ([(root, u32::MAX); LANES + 1], 1);
                    let mut at = [root; LANES];
                    while count > 0 {
                        count -= 1;
                        let (index, lanes) = groups[count];
                        let node = &self.nodes[index as usize];
                        if node.is_leaf() || lanes.count_ones() <= FEW_ROWS {
                            set_bits(lanes).for_each(|lane| at[lane] = index);
                            continue;
                        }
                        let values = columns[node.column as usize];
                        let right = self.lanes_going_right(node, values, lanes);
                        for group in [(node.children[0], lanes ^ right), (node.children[1], right)]
                        {
                            groups[count] = group;
                            count += usize::from(group.1 != 0);
                        }
                    }
                    self.descend(&mut at, |lane, column| columns[column][lane]);
                    reached(tree, &at);
                }
            },
        )
    }

    /// Row by row, the leaf of each tree, counted from that tree's root.
    pub fn leaves(&self, workers: &Workers, table: &Table) -> Result<Vec<u32>> {
        self.check(table)?;
        let (count, mut tile) = (self.roots.len(), table.tile());
        let mut out = vec![0; table.rows() * count];
        for span in tiles(0..table.rows()) {
            workers.check()?;
            table.load(&Rows::span(&span), &mut tile);
            self.each_tree(&tile, |tree, leaves| {
                for (row, leaf) in span.clone().zip(leaves) {
                    out[row * count + tree] = leaf - self.roots[tree];
                }
            });
        }
        Ok(out)
    }

    /// The score of one row: its numbers, and then its codes.
    pub fn score_row(&self, row: &[f64]) -> f64 {
        self.roots.chunks(LANES).fold(self.bias, |score, roots| {
            let at = &mut [0; LANES][..roots.len()];
            at.copy_from_slice(roots);
            self.descend(at, |_, column| row[column]);
            at.iter().fold(score, |score, &leaf| score + self.nodes[leaf as usize].value)
        })
    }
}

#[inline(always)]
fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Every node is reached at most once from the root, and not too deep.
fn check_shape(tree: &[Given]) -> Result<()> {
    let (mut seen, mut open) = (vec![false; tree.len()], vec![(0, 0)]);
    while let Some((index, depth)) = open.pop() {
        ensure!(seen.get(index) == Some(&false), "a tree's nodes do not form a tree");
        ensure!(depth <= MAX_DEPTH, "a tree is more than {MAX_DEPTH} levels deep");
        seen[index] = true;
        if let Given::Split { children, .. } = tree[index] {
            open.extend(children.map(|child| (child, depth + 1)));
        }
    }
    Ok(())
}

impl Policy for Trees {
    fn check(&self, table: &Table) -> Result<()> {
        let fits = table.width() == self.width() && table.levels() == self.levels;
        ensure!(fits, "the policy does not fit the table's columns");
        Ok(())
    }

    fn score(&self, tile: &Tile<f64>) -> Lanes<f64> {
        let mut score = Lanes::splat(self.bias);
        self.each_tree(tile, |_, leaves| {
            for lane in 0..LANES {
                score[lane] += self.nodes[leaves[lane] as usize].value;
            }
        });
        score
    }

    fn slopes(&self, _: &Tile<f64>, out: &mut [Lanes<f64>]) {
        out.fill(Lanes::zero());
    }

    fn kind(&self) -> Kind<'_> {
        Kind::Trees(self)
    }
}
