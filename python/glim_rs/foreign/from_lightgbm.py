"""LightGBM models, read from their text form."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from glim_rs.checks import counted
from glim_rs.errors import GlimError
from glim_rs.foreign.blackbox import BlackBox, refuse
from glim_rs.foreign.ensembles import Ensemble, reachable, set_bits
from glim_rs.foreign.features import NotExactError
from glim_rs.policies.trees import ZERO, Tree
from glim_rs.tables import Vector
from glim_rs.tables.levels import LevelIndex

_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NO_GAPS, _ZERO_GAPS = 0, 1


def lightgbm_black_box(model: Any) -> BlackBox:
    booster = getattr(model, "booster_", model)
    # Like `predict`, this stops at the best iteration.
    text = booster.model_to_string()
    header = _fields(text.partition("\nTree=")[0])
    objective = header.get("objective", "custom").split()[0]
    if int(header["num_class"]) > 2:
        refuse("LightGBM model", "for more than two classes")
    if objective not in ("binary", "cross_entropy"):
        refuse("LightGBM model", f"trained for the objective {objective!r}")
    names = header["feature_names"].split(" ")
    trees = text.count("\nTree=")

    def probabilities(table: Any) -> Any:
        second = booster.predict(table)
        return np.column_stack([1 - second, second])

    def predict(table: Any) -> Any:
        return booster.predict(table) > 0.5

    return BlackBox(
        f"LightGBM, {counted(trees, 'tree')}",
        predict,
        probabilities,
        names=None if names == [f"Column_{at}" for at in range(len(names))] else names,
        width=len(names),
        read=lambda: lightgbm_ensemble(text),
        library="lightgbm",
        categories=lambda own, numbers: _categories(
            booster.pandas_categorical, header, own, numbers
        ),
    )


def lightgbm_ensemble(text: str) -> Ensemble:
    """Damage raises KeyError, IndexError, OverflowError or ValueError."""
    head, *blocks = text.partition("\nend of trees")[0].split("\nTree=")
    header = _fields(head)
    width = int(header["max_feature_idx"]) + 1
    if not blocks or header["num_tree_per_iteration"] != "1":
        raise ValueError("it does not have one tree an iteration")
    sigmoid = re.search(r"sigmoid:(\S+)", header.get("objective", ""))
    scale = float(sigmoid[1]) if sigmoid else 1.0
    scale /= len(blocks) if "average_output" in header else 1
    stored = [*map(_fields, blocks)]
    trees = [reachable(_tree(fields, scale), width) for fields in stored]
    if any(fields.get("is_linear", "0") != "0" for fields in stored):
        used = (int(at) for fields in stored for at in fields.get("leaf_features", "").split())
        if not all(0 <= at < width for at in used):
            raise ValueError("a leaf reads a feature that the model lacks")
        raise NotExactError("its leaves hold linear models")
    codes = {at: set(_known_codes(info)) for at, info in _categorical_infos(header).items()}
    for tree in trees:
        for node, members in tree.left_codes.items():
            codes.setdefault(int(tree.column[node]), set()).update(members)
    return Ensemble(trees, 0.0, width, {at: sorted(known) for at, known in codes.items()})


def _fields(block: str) -> dict[str, str]:
    return {name: value for name, _, value in (line.partition("=") for line in block.split("\n"))}


def _categorical_infos(header: dict[str, str]) -> dict[int, str]:
    infos = enumerate(header["feature_infos"].split(" "))
    return {at: info for at, info in infos if info != "none" and not info.startswith("[")}


def _known_codes(info: str) -> list[int]:
    return [code for code in map(int, info.split(":")) if code >= 0]


def _tree(fields: dict[str, str], scale: float) -> Tree:
    leaves = np.array(fields["leaf_value"].split(), dtype=np.float64)
    splits = len(leaves) - 1

    def per_node(name: str, dtype: Any, at_leaves: float = 0) -> Any:
        """Leaves follow the splits."""
        values = np.array(fields[name].split() if splits else [], dtype=dtype)
        return np.concatenate([values, np.full(len(leaves), at_leaves, dtype)])

    rule, threshold = per_node("decision_type", np.int64), per_node("threshold", np.float64)
    left, right = (per_node(name, np.int64) for name in ("left_child", "right_child"))
    categorical, gaps = rule & _CATEGORICAL > 0, rule >> 2 & 3
    left_codes = {}
    if categorical.any():
        words, edges = (
            np.array(fields[name].split(), dtype=np.uint32)
            for name in ("cat_threshold", "cat_boundaries")
        )
        for node in np.flatnonzero(categorical).tolist():
            at = int(threshold[node])
            if at < 0 or not edges[at] <= edges[at + 1] <= len(words):
                raise ValueError("a split names categories that are not there")
            left_codes[node] = set_bits(words[edges[at] : edges[at + 1]])
    # The library rounds the tiniest values to 0 before it compares them.
    tiny = (threshold >= -ZERO) & (threshold < ZERO)
    threshold[tiny] = np.where(threshold[tiny] < 0, np.nextafter(-ZERO, -1), ZERO)
    return Tree(
        column=per_node("split_feature", np.int64, -1),
        threshold=threshold,
        left=np.where(left < 0, splits + ~left, left),
        right=np.where(right < 0, splits + ~right, right),
        missing_left=~categorical
        & np.where(gaps == _NO_GAPS, threshold >= 0, rule & _DEFAULT_LEFT > 0),
        value=np.concatenate([np.zeros(max(splits, 0)), leaves * scale]),
        left_codes=left_codes,
        zero_is_missing=~categorical & (gaps == _ZERO_GAPS),
    )


def _categories(
    stored: Sequence[Sequence[Any]] | None,
    header: dict[str, str],
    own: Sequence[Sequence[Any] | None],
    numbers: Callable[[int], Vector],
) -> dict[int, Sequence[Any]]:
    """The model lists its pandas categories in order, but not the columns that they belong to.

    Those need not be its categorical features: an ordered one is split like a number. So the lists
    go to the columns whose values they explain best.
    """
    if not stored:
        return {}
    in_table = [at for at, categories in enumerate(own) if categories is not None]
    if len(in_table) == len(stored):
        return dict(zip(in_table, stored, strict=True))
    distinct = cache(lambda at: np.unique(numbers(at)))
    # For each count of lists that are placed, the two best ways to place them.
    best: list[list[tuple[float, tuple[int, ...]]]] = [[(0, ())], *([] for _ in stored)]
    for at, info in enumerate(header["feature_infos"].split(" ")):
        for count, levels in reversed(list(enumerate(stored))):
            if best[count] and _could_be_codes(info, len(levels)):
                fit = 1000 if own[at] is not None else _fit(info, levels, distinct(at))
                longer = [(total + fit, (*places, at)) for total, places in best[count]]
                best[count + 1] = sorted(best[count + 1] + longer, reverse=True)[:2]
    totals = [round(total, 9) for total, _ in best[-1]]
    if not totals or totals.count(totals[0]) > 1:
        raise GlimError(
            f"The model was trained on {counted(len(stored), 'pandas categorical column')}, and "
            "the table's values do not show which. Pass more rows, or give those columns, and no "
            "others, a categorical or text type."
        )
    return dict(zip(best[-1][0][1], stored, strict=True))


def _trained_range(info: str) -> tuple[float, float]:
    """The least and the greatest value that a feature took in training."""
    ends = [*map(float, info.strip("[]").split(":"))] if info[0] == "[" else _known_codes(info)
    return min(ends, default=0), max(ends, default=0)


def _could_be_codes(info: str, count: int) -> bool:
    return info == "none" or all(end % 1 == 0 and 0 <= end < count for end in _trained_range(info))


def _fit(info: str, levels: Sequence[Any], values: Vector) -> float:
    """How much better a column's distinct values fit `levels` than the range of training."""
    values, index = values[~np.isnan(values)][:1000], LevelIndex(levels)
    listed = np.array([index.find(value) is not None for value in values.tolist()])
    if info == "none":
        # No tree reads the feature, and its range is not stored.
        return float(listed.sum() / max(len(values), 1) - 1)
    low, high = _trained_range(info)
    gain = (listed.sum() - ((low <= values) & (values <= high)).sum()) / max(len(values), 1)
    # Lesser signs: the range spans the codes; and, where levels equal their codes and so fit any
    # count, the feature is categorical.
    spans = (low, high) == (0, len(levels) - 1)
    is_declared = info[0] != "[" and list(levels) == list(range(len(levels)))
    return float(gain + 1e-5 * spans + 1e-4 * is_declared)
