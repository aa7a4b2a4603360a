"""Step functions of columns, as trees, and back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from glim_rs.checks import Key
from glim_rs.policies.linear import LinearPolicy
from glim_rs.policies.trees import ZERO, Tree, TreePolicy
from glim_rs.tables import Vector


class ScorecardPolicy(TreePolicy):
    """Trees in which no leaf depends on two movable columns, so that best moves can be proven.

    The arguments are those of `TreePolicy`.

    Examples:
        >>> isinstance(scorecard.policy_, policies.ScorecardPolicy)
        True
    """


class Steps(NamedTuple):
    """What one column adds to the score.

    Attributes:
        cuts: A bin holds the numbers above one cut, and up to the next. None for a category.
        values: Of each bin, or of each level and then any other; and last of a missing value.
    """

    cuts: Vector | None
    values: Vector

    @classmethod
    def of_levels(cls, line: LinearPolicy, key: Key) -> "Steps":
        """Of a line's categorical column."""
        others = (own.get(key, 0.0) for own in (line.other, line.missing))
        return cls(None, np.array([*line.weights[key].values(), *others]))


def table_tree(columns: Sequence[tuple[int, Vector | None]], values: Any) -> Tree:
    """A balanced tree that looks up `values`, which has an axis as in `Steps` for each column.

    Each of `columns` is its place among the policy's inputs, and its cuts.
    """
    nodes: list[tuple[int, float, int, int, bool, float]] = []
    codes: dict[int, range] = {}

    def add(part: Any, axis: int, first: int, last: int) -> int:
        if first == last:
            part, axis, first = part[first], axis + 1, 0
            last = len(part) - 1 if axis < len(columns) else 0
        node = len(nodes)
        nodes.append((-1, 0.0, 0, 0, False, part))
        if axis < len(columns):
            (column, cuts), has_missing = columns[axis], last == len(part) - 1
            middle = last - 1 if has_missing else (first + last) // 2
            if cuts is None and has_missing and last > 1 and part[-1] == part[-2]:
                # Other programs cannot tell an unseen level from a missing one, and need not here.
                middle, last = last - 2, last - 1
            left, right = add(part, axis, first, middle), add(part, axis, middle + 1, last)
            threshold = np.inf if cuts is None or has_missing else cuts[middle]
            nodes[node] = (column, threshold, left, right, False, 0.0)
            codes.update({node: range(first, middle + 1)} if cuts is None else {})
        return node

    add([np.asarray(values, np.float64).tolist()], -1, 0, 0)
    column, threshold, left, right, missing_left, value = zip(*nodes, strict=True)
    return Tree(column, threshold, left, right, missing_left, value, codes)


def scorecard_of(steps: dict[Key, Steps], levels: dict[Key, Any], bias: float) -> ScorecardPolicy:
    """`levels` are those of the categorical columns."""
    trees = [table_tree([(at, own.cuts)], own.values) for at, own in enumerate(steps.values())]
    return ScorecardPolicy({key: levels.get(key) for key in steps}, trees, bias)


def steps_of(policy: TreePolicy) -> tuple[dict[Key, Steps], float] | None:
    """Each column's steps, and the constant. None if some leaf depends on two columns."""
    by_column: dict[int, list[Tree]] = {}
    for tree in policy.trees:
        if len(read := np.unique(tree.column[tree.column >= 0])) > 1:
            return None
        by_column.setdefault(read[0] if len(read) else -1, []).append(tree)
    bias = policy.bias + sum(float(tree.value[0]) for tree in by_column.get(-1, []))
    inputs = enumerate(policy.inputs.items())
    return {key: _summed(by_column.get(at, []), levels) for at, (key, levels) in inputs}, bias


def _summed(trees: Sequence[Tree], levels: Sequence[str] | None) -> Steps:
    trees = [replace(tree, column=np.minimum(tree.column, 0)) for tree in trees]
    if levels is not None:
        names = [*map(str, range(len(levels) + 1))]
        cells = np.array([*names, None], object)[:, None]
        return Steps(None, TreePolicy({0: names}, trees).decision_function(cells))
    cuts = np.unique(np.concatenate([[], *(own.threshold[own.column == 0] for own in trees)]))
    if any(tree.zero_is_missing.any() for tree in trees):
        cuts = np.union1d(cuts, [np.nextafter(-ZERO, -1), ZERO])
    cuts = cuts[np.abs(cuts) < 1e300]
    cells = np.append(cuts, [np.nextafter(cuts.max(initial=0), np.inf), np.nan])
    values = TreePolicy({0: None}, trees).decision_function(cells[:, None])
    differs = values[:-2] != values[1:-1]
    return Steps(cuts[differs], values[np.append(differs, [True, True])])
