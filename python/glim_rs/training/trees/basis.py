"""Trees whose splits are fixed, and whose leaves' values are a linear function of parameters.

The parameters are few and smooth, which is what keeps training from fitting noise. Each of them
moves the score one way in a column, so that their signs can keep it monotone.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from glim_rs.policies import Tree, TreePolicy
from glim_rs.policies.steps import table_tree
from glim_rs.tables import Vector
from glim_rs.tables.schema import KEPT_LEVELS
from glim_rs.training.layout import Layout
from glim_rs.training.monotone import split_signs
from glim_rs.training.trees.bins import Bins
from glim_rs.training.trees.rows import TreeRows

LEVEL_SIZE, TREE_SIZE, NODE_SIZE = 0.5, 3.0, 0.1
"""What a unit of each kind of parameter adds to the score, and so how fast it learns."""
LINE_RIDGE = 6
"""Unlike a ramp, a line also moves the far tails of a column, so it is held back more."""
NODES = 600
"""Every node is a chance for noise to open a way in, so larger ensembles learn more slowly."""


@dataclass(frozen=True)
class LeafBasis:
    """The nodes' values are `tree.value + basis @ at`.

    `limits` has a row for each parameter: its least value, its greatest, and its ridge.
    """

    tree: Tree
    basis: Any
    at: Vector
    limits: Vector

    @property
    def valued(self) -> Tree:
        return replace(self.tree, value=self.tree.value + self.basis @ self.at)


def step_functions(
    layout: Layout, bins: list[Bins], line: Vector, signs: Vector, ridge: float = 0
) -> list[LeafBasis]:
    """One tree a column. They start as the `line` with these parameters, less its bias."""
    found = []
    for index, own in enumerate(bins):
        # A missing value and each special code have a parameter to themselves.
        basis = sparse.block_diag([own.curves, LEVEL_SIZE * np.eye(len(own.codes) + 1)]).toarray()
        at, limited = np.zeros((2, basis.shape[1]))
        at[0], limited[: own.curves.shape[1]] = line[index] * (line[index] * signs[index] >= 0), 1
        cuts, cells = own.cells()
        limits = _limits(limited * signs[index], ridge)
        limits[0, 2] *= LINE_RIDGE
        found.append(_steps(index, cuts, (basis, cells), at, limits))
    for k, span in enumerate(layout.level_spans):
        count = span.stop - span.start
        basis, limits = LEVEL_SIZE * np.eye(count), _limits(np.zeros(count), ridge)
        cells = np.arange(count)
        # Unless rare levels are pooled there, no row shows what an unseen level is worth.
        cells[-2] += count - 2 < KEPT_LEVELS
        found.append(_steps(len(bins) + k, None, (basis, cells), line[span] / LEVEL_SIZE, limits))
    return found


def from_zero(
    layout: Layout, policy: TreePolicy, rows: TreeRows, signs: Vector, ridge: float = 0
) -> list[LeafBasis]:
    """The policy's trees, starting at 0. Each has a factor, and a term for each of its nodes."""
    leaves = rows.table.core.leaves(layout.core(policy)).reshape(rows.rows, -1)
    found, caution = [], min(1, NODES / sum(len(tree.column) for tree in policy.trees))
    for tree, reached in zip(policy.trees, leaves.T, strict=True):
        size, by_split = len(tree.column), split_signs(tree, signs)
        shares = np.bincount(reached, rows.weights, size) / rows.row_weights.sum()
        own = np.where(tree.column < 0, tree.value - shares @ np.nan_to_num(tree.value), 0)
        basis = sparse.hstack([TREE_SIZE * own[:, None], NODE_SIZE * _ancestry(tree)]) * caution
        limits = _limits(np.append(by_split.any(), np.zeros(size)), ridge)
        # A node on the better side of a monotone split may only gain, and one on the worse lose.
        for split in np.flatnonzero(by_split):
            sides = (tree.left[split], tree.right[split])[:: int(by_split[split])]
            worse, better = (1 + np.array(tree._below(side)) for side in sides)
            limits[worse, 1] = limits[better, 0] = 0
        silent = replace(tree, value=np.zeros(size))
        found.append(LeafBasis(silent, basis.tocsr(), np.zeros(size + 1), limits))
    return found


def _limits(signs: Vector, ridge: float) -> Vector:
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return np.column_stack([*bounds, np.full(len(signs), ridge)])


def _steps(column: int, cuts: Vector | None, rows: Any, at: Vector, limits: Vector) -> LeafBasis:
    """`rows` is a basis, and which row of it gives each value of the column's `Steps`."""
    tree = table_tree([(column, cuts)], rows[1])
    by_node = rows[0][tree.value.astype(np.intp)] * (tree.column < 0)[:, None]
    return LeafBasis(replace(tree, value=0 * tree.value), sparse.csr_array(by_node), at, limits)


def _ancestry(tree: Tree) -> Any:
    """For each leaf, a 1 at itself and at each node above it but the root."""
    size, splits = len(tree.column), np.flatnonzero(tree.column >= 0)
    parent = np.zeros(size, int)
    parent[tree.left[splits]] = parent[tree.right[splits]] = splits
    leaves = nodes = np.flatnonzero(tree.column < 0)
    pairs = [np.zeros((2, 0), int)]
    while nodes.any():
        leaves, nodes = leaves[nodes > 0], nodes[nodes > 0]
        pairs.append(np.array([leaves, nodes]))
        nodes = parent[nodes]
    places = np.hstack(pairs)
    return sparse.csr_array((np.ones(places.shape[1]), tuple(places)), shape=(size, size))
