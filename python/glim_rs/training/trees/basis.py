"""Trees whose splits are fixed, and whose leaves' values are a linear function of parameters.

The parameters are few and smooth, which is what keeps training from fitting noise.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from glim_rs.game import Feature
from glim_rs.game.binding import BoundGame
from glim_rs.policies import LinearPolicy, Tree, TreePolicy
from glim_rs.tables import Vector
from glim_rs.training.layout import Layout
from glim_rs.training.rows import TrainingSet
from glim_rs.training.trees.rows import TreeRows, weights_of

STEPS_A_REACH = 8
MOST_STEPS = 48
KNOTS = 4
"""A column's curve can bend at this many quantiles."""
LEVEL_SIZE, RAMP_SIZE, TREE_SIZE, NODE_SIZE = 0.5, 1.0, 3.0, 0.1
"""What a unit of each kind of parameter adds to the score, and so how fast it learns."""
NODES = 600
"""Every node is a chance for noise to open a way in, so larger ensembles learn more slowly."""


@dataclass(frozen=True)
class LeafBasis:
    """The nodes' values are `tree.value + basis @ parameters`."""

    tree: Tree
    basis: Any


def step_functions(training: TrainingSet, line: LinearPolicy, rows: TreeRows) -> list[LeafBasis]:
    """One tree a column. With `line.bias` they start as that line."""
    found, layout = [], training.layout
    features = BoundGame(training.game, training.source.head).features
    for index, (key, levels) in enumerate(layout.inputs.items()):
        weight, missing = line.weights[key], line.missing[key]
        if levels is not None:
            values = np.array([*weight.values(), line.other[key], missing])
            found.append(_step_tree(index, None, values, LEVEL_SIZE * np.eye(len(values))))
            continue
        column = np.asarray(rows.table.column(index), np.float64)
        column = column[~np.isnan(column)]
        if len(column) == 0:
            column = np.zeros(1)
        spread = layout.spreads[index]
        steps = _steps(column, spread, features.get(layout.schema.numeric[index]))
        basis = sparse.block_diag([_curves(steps, column, spread), [[LEVEL_SIZE]]]).toarray()
        cuts = steps[:-1] + np.diff(steps) / 2
        found.append(_step_tree(index, cuts, np.append(weight * steps, missing), basis))
    return found


def from_zero(layout: Layout, policy: TreePolicy, rows: TreeRows) -> list[LeafBasis]:
    """The policy's trees, starting at 0. Each has a factor, and a term for each of its nodes."""
    leaves = rows.table.core.leaves(layout.core(policy)).reshape(rows.rows, -1)
    found, caution = [], min(1, NODES / sum(len(tree.column) for tree in policy.trees))
    for tree, reached in zip(policy.trees, leaves.T, strict=True):
        size = len(tree.column)
        shares = np.bincount(reached, rows.weights, size) / weights_of(rows).sum()
        own = np.where(tree.column < 0, tree.value - shares @ np.nan_to_num(tree.value), 0)
        basis = sparse.hstack([TREE_SIZE * own[:, None], NODE_SIZE * _ancestry(tree)]) * caution
        found.append(LeafBasis(replace(tree, value=np.zeros(size)), basis))
    return found


def _steps(column: Vector, spread: float, feature: Feature | None) -> Vector:
    """Values that are common in the column, and that people can move to."""
    distinct, grid = np.unique(column), np.linspace(0, 1, 25)
    steps = [np.quantile(values, grid, method="lower") for values in (column, distinct)]
    least = spread / (2 * STEPS_A_REACH)
    if feature is not None:
        reach = feature.reach * (max(np.abs(column).mean(), least) if feature.relative else 1)
        lower = -np.inf if feature.lower is None else min(feature.lower, distinct[0])
        upper = np.inf if feature.upper is None else max(feature.upper, distinct[-1])
        low, high = np.quantile(column, [0.02, 0.98]) + 1.5 * reach * np.array([-1, 1])
        low, high = max(low, lower), min(high, upper)
        count = min(MOST_STEPS, int((high - low) / reach * STEPS_A_REACH) + 1)
        lattice = np.linspace(low, high, count + 1)
        steps.append(np.rint(lattice) if feature.integer else lattice)
    return _thinned(np.concatenate(steps), least)


def _thinned(values: Vector, least: float) -> Vector:
    kept = [values.min()]
    for value in np.unique(values):
        if value - kept[-1] > least:
            kept.append(value)
    return np.array(kept)


def _curves(steps: Vector, column: Vector, spread: float) -> NDArray[np.float64]:
    """At each step: a line, and a ramp between each two knots; all with a mean of 0."""
    above = column[column > column.min()]
    inner = np.quantile(above, (np.arange(KNOTS) + 0.5) / KNOTS) if len(above) else []
    knots = _thinned(np.append(inner, column.min()), 0.2 * spread)

    def at(values: Vector) -> NDArray[np.float64]:
        ramps = np.clip((values[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
        return np.column_stack([values / spread, RAMP_SIZE * ramps])

    curves: NDArray[np.float64] = at(steps) - at(column).mean(axis=0)
    return curves


def _step_tree(column: int, cuts: Vector | None, values: Vector, basis: Any) -> LeafBasis:
    """A balanced tree over ranges between `cuts`, or over codes. The last value is for a gap."""
    nodes: list[tuple[int, float, int, int, bool, int]] = []
    codes: dict[int, range] = {}

    def split(first: int, last: int, middle: int) -> int:
        node = len(nodes)
        nodes.append((-1, 0.0, 0, 0, False, first))
        if first < last:
            left = split(first, middle, (first + middle) // 2)
            right = split(middle + 1, last, (middle + 1 + last) // 2)
            threshold = np.inf if cuts is None or middle == len(cuts) else cuts[middle]
            nodes[node] = (column, threshold, left, right, False, 0)
            if cuts is None:
                codes[node] = range(first, middle + 1)
        return node

    split(0, len(values) - 1, len(values) - 2)
    inputs, thresholds, left, right, missing_left, step = map(np.array, zip(*nodes, strict=True))
    is_leaf = inputs < 0
    tree = Tree(inputs, thresholds, left, right, missing_left, values[step] * is_leaf, codes)
    return LeafBasis(tree, sparse.csr_array(basis[step] * is_leaf[:, None]))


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
