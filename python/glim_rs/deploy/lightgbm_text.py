"""A policy as a LightGBM model file, whose raw score is the policy's."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from glim_rs.checks import Key, listing
from glim_rs.errors import warn
from glim_rs.policies import LinearPolicy, Tree, TreePolicy
from glim_rs.policies.steps import Steps, table_tree

_CATEGORICAL, _GAP_LEFT, _ZERO_IS_GAP, _NAN_IS_GAP = 1, 2, 4, 8


def lightgbm_text(policy: LinearPolicy | TreePolicy) -> str:
    """A category is its level's index, and any other level the index after the last."""
    inputs = policy._inputs
    keys = [*dict.fromkeys([*(policy.columns or ()), *inputs])]
    places, levels = [keys.index(key) for key in inputs], [*inputs.values()]
    trees, blocks = [table_tree([], policy.bias)], []
    if isinstance(policy, TreePolicy):
        trees += policy.trees
    for at, (key, weight) in enumerate(getattr(policy, "weights", {}).items()):
        assert isinstance(policy, LinearPolicy)
        missing = policy.missing.get(key, 0.0)
        if isinstance(weight, Mapping):
            trees.append(table_tree([(at, None)], Steps.of_levels(policy, key).values))
            continue
        # A linear leaf falls back on its plain value where its feature is missing.
        leaf = _fields(table_tree([], missing), [], []) | {"is_linear": 1, "leaf_const": 0}
        blocks.append(leaf | {"num_features": 1, "leaf_features": places[at], "leaf_coeff": weight})
    blocks = [*(_fields(tree, places, levels) for tree in trees), *blocks]
    if apart := _telling_unseen_from_missing(trees, inputs):
        warn(
            f"LightGBM takes an unseen level of a pandas category for missing, but the model "
            f"scores the two differently in {listing(apart)}. Pass codes there, as the docs say."
        )
    known = {key: own for key in keys if (own := inputs.get(key)) is not None}
    infos = [":".join(map(str, range(len(known[k]) + 1))) if k in known else "[0:0]" for k in keys]
    names = [
        re.sub(r'[\s",:\[\]{}]', "_", k) if isinstance(k, str) else f"Column_{k}" for k in keys
    ]
    header = {"version": "v4", "num_class": 1, "num_tree_per_iteration": 1, "label_index": 0}
    header |= {"max_feature_idx": len(keys) - 1, "objective": "binary sigmoid:1"}
    header |= {"feature_names": names, "feature_infos": infos}
    parts = [_lines(header), *(_lines({"Tree": at} | own) for at, own in enumerate(blocks))]
    categories = json.dumps([*map(_as_pandas_has_them, known.values())] or None)
    return "tree\n" + "\n".join(parts) + f"\nend of trees\n\npandas_categorical:{categories}\n"


def _fields(tree: Tree, places: list[int], levels: list[Sequence[str] | None]) -> dict[str, Any]:
    order = tree._below()
    splits, leaves = ([n for n in order if (tree.column[n] < 0) == leaf] for leaf in (False, True))
    numbers = {node: at for at, node in enumerate(splits)} | {n: ~at for at, n in enumerate(leaves)}
    rows, words, edges = [], list[int](), [0]
    for node in splits:
        children = [numbers[tree.left[node]], numbers[tree.right[node]]]
        gap_left = tree.missing_left[node]
        threshold = float(np.clip(tree.threshold[node], -1e300, 1e300))
        kind = (_ZERO_IS_GAP if tree.zero_is_missing[node] else _NAN_IS_GAP) + _GAP_LEFT * gap_left
        if (own := levels[tree.column[node]]) is not None:
            # LightGBM sends a missing category right.
            bits = np.isin(np.arange(len(own) + 1), tree.left_codes[node]) != gap_left
            packed = np.packbits(np.pad(bits, (0, -len(bits) % 32)), bitorder="little")
            words += packed.view("<u4").tolist()
            kind, threshold = _CATEGORICAL + _NAN_IS_GAP, len(edges) - 1
            children = children[:: -1 if gap_left else 1]
            edges.append(len(words))
        rows.append((places[tree.column[node]], threshold, int(kind), *children))
    names = ("split_feature", "threshold", "decision_type", "left_child", "right_child")
    fields: dict[str, Any] = {"num_leaves": len(leaves), "num_cat": len(edges) - 1}
    fields |= {name: [row[at] for row in rows] for at, name in enumerate(names)}
    fields |= {"cat_boundaries": edges, "cat_threshold": words} if words else {}
    return fields | {"leaf_value": tree.value[leaves].tolist(), "is_linear": 0, "shrinkage": 1}


def _telling_unseen_from_missing(trees: Sequence[Tree], inputs: Mapping[Key, Any]) -> list[Key]:
    keys = [*inputs]
    return [
        *dict.fromkeys(
            key
            for tree in trees
            for node, codes in tree.left_codes.items()
            if (len(inputs[key := keys[tree.column[node]]]) in codes) != tree.missing_left[node]
        )
    ]


def _as_pandas_has_them(levels: Sequence[str]) -> list[Any]:
    """Levels are known by their spelling, but pandas matches them by type too."""
    is_typed = all(re.fullmatch(r"true|false|0|-?[1-9][0-9]{0,14}", level) for level in levels)
    return [json.loads(level) if is_typed else level for level in levels]


def _lines(fields: Mapping[str, Any]) -> str:
    texts = {k: " ".join(map(str, v)) if isinstance(v, list) else v for k, v in fields.items()}
    return "".join(f"{name}={text}\n" for name, text in texts.items())
