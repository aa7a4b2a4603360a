"""Trees over a model's own features, turned into trees over the table's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.checks import Key
from glim_rs.foreign.features import Level, NotExactError, Number, Source, as_categories, inputs_of
from glim_rs.foreign.ranges import with_ranges
from glim_rs.policies.trees import ZERO, Tree, TreePolicy
from glim_rs.tables import Vector
from glim_rs.tables.levels import LevelIndex


@dataclass(frozen=True)
class Ensemble:
    """`column` counts the model's features, and `left_codes` are values of a feature."""

    trees: Sequence[Tree]
    bias: float
    width: int
    codes: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """The whole numbers that each categorical feature is known to take."""
    numbered: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    """Features whose values the model first replaces by their index here, or else by a gap."""
    named: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    """Likewise, but an unknown value gets the index after the last."""
    hole: tuple[float, float] | None = None
    """A feature above the first and up to the second counts as missing."""


def over_columns(
    ensemble: Ensemble, sources: Sequence[Source], columns: Sequence[Key] | None
) -> TreePolicy:
    if len(sources) != ensemble.width:
        raise NotExactError(f"it reads {ensemble.width} features, not {len(sources)}")
    sources = [_categorical(s, ensemble.codes.get(at)) for at, s in enumerate(sources)]
    for at, categories in ensemble.numbered.items():
        sources[at] = _numbered(sources[at], categories, np.nan)
    for at, categories in ensemble.named.items():
        sources[at] = _numbered(sources[at], categories, len(categories))
    holes = {}
    if ensemble.hole is not None:
        low, high = ensemble.hole
        for at, source in enumerate(sources):
            if isinstance(source, Level):
                inside = (low < source.values) & (source.values <= high)
                sources[at] = replace(source, values=np.where(inside, np.nan, source.values))
            else:
                holes[at] = ensemble.hole
                if low < source.missing <= high:
                    sources[at] = replace(source, missing=np.nan)
    inputs, trees = inputs_of(sources), ensemble.trees
    binned = {at: s for at, s in enumerate(sources) if isinstance(s, Level) and s.cuts is not None}
    if holes or binned:
        trees = with_ranges(trees, partial(_ranges, holes, binned))
        sources = [Number(s.column) if at in binned else s for at, s in enumerate(sources)]
    places = {key: place for place, key in enumerate(inputs)}
    trees = _translated(trees, sources, np.array([places[s.column] for s in sources] + [-1]))
    return TreePolicy(inputs, trees, ensemble.bias, columns=tuple(columns or ()) or None)


def reachable(tree: Tree, width: int) -> Tree:
    """`tree` without the nodes that pruning left behind. Raises ValueError if it is no tree."""
    size = len(tree.column)
    arrays = (tree.threshold, tree.left, tree.right, tree.missing_left, tree.value)
    if not size or any(np.shape(array) != (size,) for array in (tree.column, *arrays)):
        raise ValueError("a tree's lists differ in length")
    column, left, right = tree.column.tolist(), tree.left.tolist(), tree.right.tolist()
    order, seen = [0], {0}
    for node in order:
        if column[node] != -1:
            children = (left[node], right[node])
            seen.update(children)
            order += children
            if len(seen) != len(order) or min(children) < 0 or max(children) >= size:
                raise ValueError("a tree's nodes do not form a tree")
            if not 0 <= column[node] < width:
                raise ValueError("a tree splits on a feature that the model lacks")
    kept = np.array(order)
    splits, place = tree.column[kept] >= 0, np.zeros(size, dtype=np.int64)
    place[kept] = np.arange(len(kept))
    threshold, value = tree.threshold[kept] * 1.0, np.where(splits, 0.0, tree.value[kept])
    threshold[~splits] = 0
    if np.isnan(threshold).any() or not (np.abs(value) < 1e100).all():
        raise ValueError("a tree holds a number that is not finite")
    return Tree(
        column=tree.column[kept],
        threshold=threshold,
        left=place[np.where(splits, tree.left[kept], 0)],
        right=place[np.where(splits, tree.right[kept], 0)],
        missing_left=tree.missing_left[kept],
        value=value,
        left_codes={int(place[n]): c for n, c in tree.left_codes.items() if n in seen},
        zero_is_missing=None if tree.zero_is_missing is None else tree.zero_is_missing[kept],
    )


def set_bits(words: Any) -> list[int]:
    """The members of a set that is stored as 32-bit words."""
    bits = np.unpackbits(np.asarray(words, dtype="<u4").view(np.uint8), bitorder="little")
    members: list[int] = np.flatnonzero(bits).tolist()
    return members


def _categorical(source: Source, codes: Sequence[int] | None) -> Source:
    if codes is None or isinstance(source, Level):
        return source
    level = as_categories(source, codes)
    # Any other whole number is in no split's set.
    return replace(level, values=np.array([*codes, -1, source.missing], dtype=np.float64))


def _numbered(source: Source, categories: Sequence[Any], other: float) -> Source:
    if isinstance(source, Number):
        return as_categories(source, categories, other)
    index = LevelIndex(categories)
    found = [index.find(value) if value == value else np.nan for value in source.values.tolist()]
    return replace(source, values=np.array([other if at is None else at for at in found], float))


def _ranges(
    holes: Mapping[int, tuple[float, float]], binned: Mapping[int, Level], tree: Tree, node: int
) -> tuple[Any, Any] | None:
    feature, limit = tree.column[node], tree.threshold[node]
    if feature in binned:
        cuts, values = binned[feature].cuts, binned[feature].values
    elif feature in holes and node not in tree.left_codes:
        cuts, (low, high) = np.unique([*holes[feature], limit]), holes[feature]
        values = np.append(cuts, [np.inf, np.nan])
        values[(low < values) & (values <= high)] = np.nan
    else:
        return None
    codes = tree.left_codes.get(node)
    is_left = values <= limit if codes is None else np.isin(np.trunc(values), codes)
    gaps = np.isnan(values) | (tree.zero_is_missing[node] & (np.abs(values) <= ZERO))
    return cuts, np.where(gaps, tree.missing_left[node], is_left)


def _translated(
    trees: Sequence[Tree], sources: Sequence[Source], places: NDArray[np.int64]
) -> list[Tree]:
    """All nodes are laid end to end, so that each feature is handled once."""
    starts = np.cumsum([0, *(len(tree.column) for tree in trees)])
    feature = np.concatenate([tree.column for tree in trees])
    threshold = np.concatenate([tree.threshold for tree in trees]).astype(np.float64)
    missing_left = np.concatenate([tree.missing_left for tree in trees]).astype(bool)
    zero = np.concatenate(
        [np.zeros(len(t.column)) if t.zero_is_missing is None else t.zero_is_missing for t in trees]
    ).astype(bool)
    sets = {
        start + node: codes
        for start, tree in zip(starts.tolist(), trees, strict=False)
        for node, codes in tree.left_codes.items()
    }
    owner = np.repeat(np.arange(len(trees)), np.diff(starts))
    left_codes: list[dict[int, list[int]]] = [{} for _ in trees]
    order = np.argsort(feature, kind="stable")
    edges = np.searchsorted(feature[order], np.arange(len(sources) + 1))
    for source, begin, end in zip(sources, edges, edges[1:], strict=False):
        nodes = order[begin:end]
        values = source.values if isinstance(source, Level) else np.array([source.missing], float)
        gaps = np.isnan(values) | (zero[nodes, None] & (np.abs(values) <= ZERO))
        left = values <= threshold[nodes, None]
        if isinstance(source, Level):
            for row, node in enumerate(nodes.tolist()):
                if node in sets:
                    left[row] = np.isin(np.trunc(values), sets[node], kind="sort")
        left = np.where(gaps, missing_left[nodes, None], left)
        missing_left[nodes] = left[:, -1]
        if isinstance(source, Number):
            threshold[nodes] = _thresholds(source, threshold[nodes], bool(zero[nodes].any()))
            continue
        threshold[nodes], zero[nodes] = 0, False
        for node, tree, goes in zip(nodes.tolist(), owner[nodes].tolist(), left, strict=True):
            left_codes[tree][int(node - starts[tree])] = goes[:-1].nonzero()[0].tolist()
    threshold[feature < 0] = 0
    return [
        replace(
            tree,
            column=places[tree.column],
            threshold=threshold[begin:end],
            missing_left=missing_left[begin:end],
            left_codes=codes,
            zero_is_missing=zero[begin:end] if zero[begin:end].any() else None,
        )
        for tree, codes, begin, end in zip(trees, left_codes, starts, starts[1:], strict=False)
    ]


def _thresholds(source: Number, limits: Vector, zero_is_missing: bool) -> Vector:
    if zero_is_missing and (source.steps or source.missing == source.missing):
        raise NotExactError(f"zero counts as missing after column {source.column!r} is changed")
    return source.last_up_to(limits) if len(limits) else limits
