"""Splits that send several ranges of a feature one way, as plain splits.

They arise where XGBoost takes a number for missing, and where trees read a binned column.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from glim_rs.foreign.features import NotExactError
from glim_rs.policies.trees import Tree
from glim_rs.tables import Flags, Vector

MAX_NODES = 500_000
Ranges = Callable[[Tree, int], tuple[Vector, Flags] | None]
"""For a node: cuts, and whether each range and last a missing value go left. None if plain."""


def with_ranges(trees: Sequence[Tree], ranges: Ranges) -> list[Tree]:
    room, rebuilt = MAX_NODES, []
    for tree in trees:
        rebuilt.append(_rebuilt(tree, ranges, room))
        room -= len(rebuilt[-1].column)
    return rebuilt


def _rebuilt(tree: Tree, ranges: Ranges, room: int) -> Tree:
    nodes: list[tuple[Any, ...]] = []
    left_codes = {}
    # Each entry: a node to copy, and by feature the range that the path has left for it.
    waiting: list[tuple[int, dict[int, tuple[float, float]]]] = [(0, {})]
    for node, spans in waiting:
        if len(waiting) > room:
            raise NotExactError("its trees grow too large when they are split by ranges")
        while (feature := int(tree.column[node])) >= 0:
            cut, gap_left = float(tree.threshold[node]), bool(tree.missing_left[node])
            children, is_zero = [tree.left[node], tree.right[node]], tree.zero_is_missing[node]
            least, most = spans.get(feature, (-np.inf, np.inf))
            if (found := ranges(tree, node)) is None:
                if node in tree.left_codes:
                    left_codes[len(nodes)] = tree.left_codes[node]
                break
            cuts, is_left = found
            edges = cuts[(is_left[:-2] != is_left[1:-1]) & (least < cuts) & (cuts < most)]
            side = is_left[np.searchsorted(cuts, least, "right")]
            near, far = children[:: 1 if side else -1]
            if len(edges) or is_left[-1] != side:
                # One range is split off at a time, and the rest comes back to this node.
                cut, gap_left, is_zero = [*edges, np.inf][0], is_left[-1] == side, False
                children = [near, node if len(edges) > 1 else far]
                break
            node = near
        if feature < 0:
            nodes.append((-1, 0.0, 0, 0, False, tree.value[node], False))
            continue
        nodes.append((feature, cut, len(waiting), len(waiting) + 1, gap_left, 0.0, is_zero))
        sides = [(least, min(most, cut)), (max(least, cut), most)]
        waiting += zip(children, [spans | {feature: span} for span in sides], strict=True)
    column, threshold, left, right, missing_left, value, zero = zip(*nodes, strict=True)
    return Tree(column, threshold, left, right, missing_left, value, left_codes, zero)
