"""XGBoost models, read from their JSON form."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from glim_rs.checks import counted, listing
from glim_rs.errors import GlimError, warn
from glim_rs.foreign.blackbox import BlackBox, refuse
from glim_rs.foreign.ensembles import Ensemble, reachable
from glim_rs.foreign.features import NotExactError, through_float32
from glim_rs.policies.trees import Tree
from glim_rs.tables import Vector

_LOGISTIC = ("binary:logistic", "reg:logistic")


def xgboost_black_box(model: Any) -> BlackBox:
    booster, learner, rounds = _opened(model)
    objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
    if int(sizes["num_class"]) > 2 or int(sizes.get("num_target", 1)) > 1:
        refuse("XGBoost model", "for more than two classes")
    if objective not in _LOGISTIC and not objective.startswith("binary:"):
        refuse("XGBoost model", f"trained for the objective {objective!r}")
    trees, missing = len(_trees(learner, rounds)), _missing(model, learner)

    def output(table: Any) -> Any:
        kinds = booster.feature_types if isinstance(table, np.ndarray) else None
        matrix = sys.modules["xgboost"].DMatrix(
            table, missing=missing, feature_types=kinds, enable_categorical=True
        )
        return booster.predict(matrix, iteration_range=(0, rounds), validate_features=False)

    def probabilities(table: Any) -> Any:
        second = output(table).astype(np.float64)
        return np.column_stack([1 - second, second])

    def read() -> Ensemble:
        ensemble = xgboost_ensemble(learner, rounds)
        if objective not in _LOGISTIC:
            raise NotExactError(f"its objective is {objective}")
        return replace(ensemble, hole=_hole(missing))

    is_raw = objective == "binary:logitraw"
    # XGBClassifier cuts even raw scores at 0.5.
    cutoff = 0.0 if is_raw and not _estimator_settings(learner) else 0.5
    return BlackBox(
        f"XGBoost, {counted(trees, 'tree')}" if trees else "XGBoost, linear",
        lambda table: output(table) > cutoff,
        probabilities if objective in _LOGISTIC else None,
        (lambda table: output(table) - cutoff) if is_raw else None,
        names=booster.feature_names,
        width=int(sizes["num_feature"]),
        read=read,
        library="xgboost",
        categories=lambda own, numbers: _categories(learner, own, numbers),
    )


def xgboost_trees(model: Any) -> Ensemble:
    _, learner, rounds = _opened(model)
    return replace(xgboost_ensemble(learner, rounds), hole=_hole(_missing(model, learner)))


def xgboost_ensemble(learner: dict[str, Any], rounds: int) -> Ensemble:
    """Damage raises KeyError, IndexError, OverflowError, TypeError or ValueError."""
    if learner["gradient_booster"]["name"] == "gblinear":
        raise NotExactError("it uses the gblinear booster")
    sizes, stored = learner["learner_model_param"], _trees(learner, rounds)
    width, bias = int(sizes["num_feature"]), float(np.float32(sizes["base_score"].strip("[]")))
    if learner["objective"]["name"] in _LOGISTIC:
        if not 0 < bias < 1:
            raise ValueError("its base_score is no probability")
        bias = float(np.log(bias / (1 - bias)))
    if not stored:
        raise ValueError("it has no trees")
    _check_categories(_model(learner).get("cats"), width)
    # The weights of DART are beside the model before XGBoost 3.3, and in it since.
    weights = (learner["gradient_booster"] | _model(learner)).get("weight_drop")
    weights = weights or [1.0] * len(stored)
    trees = [reachable(_tree(tree, weights[at]), width) for at, tree in enumerate(stored)]
    kinds = learner.get("feature_types", [])
    highest = {at: 0 for at, kind in enumerate(kinds) if kind == "c"}
    for tree in trees:
        for node, members in tree.left_codes.items():
            feature = int(tree.column[node])
            highest[feature] = max(highest.get(feature, 0), *members)
    if max(highest.values(), default=0) > 100_000:
        raise NotExactError("it has a category with a code above 100,000")
    return Ensemble(trees, bias, width, {at: range(code + 1) for at, code in highest.items()})


def hole_at(value: float) -> tuple[float, float]:
    """The numbers that XGBoost takes for `value`."""
    single = np.float32(value)
    low, high = through_float32(np.array([np.nextafter(single, np.float32(-np.inf)), single]))
    return float(low), float(high)


def _hole(missing: float) -> tuple[float, float] | None:
    return None if np.isnan(missing) else hole_at(missing)


def _missing(model: Any, learner: dict[str, Any]) -> float:
    """The number that stands for a missing value. Only the files of XGBoost 1.x hold it."""
    missing = getattr(model, "missing", _estimator_settings(learner).get("missing"))
    return np.nan if missing is None else float(missing)


def _estimator_settings(learner: dict[str, Any]) -> dict[str, Any]:
    """Empty unless an estimator saved the model."""
    return dict(json.loads(learner.get("attributes", {}).get("scikit_learn", "{}")))


def _opened(model: Any) -> tuple[Any, dict[str, Any], int]:
    """The booster, its contents, and how many rounds predict; 0 for all."""
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    learner, best = json.loads(booster.save_raw("json"))["learner"], booster.attr("best_iteration")
    # A bare Booster predicts with every round, but the estimator stops at the best.
    stops = booster is not model or _estimator_settings(learner)
    return booster, learner, int(best) + 1 if stops and best is not None else 0


def _model(learner: dict[str, Any]) -> Any:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _trees(learner: dict[str, Any], rounds: int) -> Any:
    model = _model(learner)
    if "trees" not in model or not rounds:
        return model.get("trees", [])
    return model["trees"][: rounds * int(model["gbtree_model_param"]["num_parallel_tree"])]


def _tree(stored: dict[str, Any], weight: float) -> Tree:
    left, right = (np.array(stored[f"{side}_children"], np.int64) for side in ("left", "right"))
    with np.errstate(over="ignore"):
        numbers = np.array(stored["split_conditions"], dtype=np.float32)
    missing_left, left_codes = np.array(stored["default_left"], dtype=bool), {}
    column = np.where(left == -1, -1, np.array(stored["split_indices"], np.int64))
    parts = (stored.get(f"categories_{part}", []) for part in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*parts, strict=True):
        if column[node] >= 0:
            # Its sets hold those that go right.
            left[node], right[node] = right[node], left[node]
            missing_left[node] = not missing_left[node]
            left_codes[node], numbers[node] = stored["categories"][start : start + size], 0
    return Tree(
        column=column,
        threshold=through_float32(np.nextafter(numbers, np.float32(-np.inf))),
        left=left,
        right=right,
        missing_left=missing_left,
        value=numbers.astype(np.float64) * weight,
        left_codes=left_codes,
    )


def _categories(
    learner: dict[str, Any],
    own: Sequence[Sequence[Any] | None],
    numbers: Callable[[int], Vector],
) -> dict[int, Sequence[Any]]:
    """By feature, the categories that its codes stand for. One that holds codes has no entry."""
    stored, kinds = _model(learner).get("cats", {}).get("enc", []), learner.get("feature_types", [])
    names = learner.get("feature_names") or range(len(kinds))
    # The type "q" is given by hand, beside columns of codes; pandas gives "int" and "float".
    is_from_pandas = bool(learner.get("feature_names")) and "q" not in kinds
    found: dict[int, Sequence[Any]] = {}
    assumed = []
    for at in (at for at, kind in enumerate(kinds) if kind == "c"):
        entry, categories = stored[at] if at < len(stored) else {}, own[at]
        if entry.get("offsets"):
            found[at] = _names(entry, categories or [], at)
        elif entry.get("values"):
            found[at] = entry["values"]
        elif categories is not None or (is_from_pandas and not stored):
            levels = _levels_in_table(learner, at, names[at], categories, numbers)
            if levels is not None:
                found[at] = levels
                assumed.append(names[at])
    if assumed:
        warn(
            "XGBoost before 3.1 does not store its categories, so those of training are taken to "
            f"be the ones in the table, for {listing(assumed)}. If they differ, results are wrong."
        )
    return found


def _levels_in_table(
    learner: dict[str, Any],
    feature: int,
    name: Any,
    categories: Sequence[Any] | None,
    numbers: Callable[[int], Vector],
) -> Sequence[Any] | None:
    """The table's levels, if they can be those of training; None if they are their own codes."""
    trees = (_tree(stored, 1.0) for stored in _trees(learner, 0))
    sets = (c for t in trees for node, c in t.left_codes.items() if t.column[node] == feature)
    used = max((max(codes, default=-1) for codes in sets), default=-1) + 1
    levels = categories
    if levels is None:
        values = np.unique(numbers(feature))
        levels = values[~np.isnan(values)].tolist()
        if levels == list(range(len(levels))) or not used:
            return None
    # With more numbers than the splits tell apart, they could as well be codes.
    if len(levels) < used or (categories is None and len(levels) > used):
        raise GlimError(
            f"XGBoost before 3.1 does not store its categories. The model's splits on {name!r} "
            f"tell of {used}, but the table has {len(levels)}. Pass a table with every category "
            "of training, and give the column a categorical type that lists them."
        )
    return levels


def _check_categories(stored: dict[str, Any] | None, width: int) -> None:
    """The library trusts these lists, and aborts on a wrong one when it meets a pandas frame."""
    if not stored or not stored["enc"]:
        return
    edges, order = stored["feature_segments"], stored["sorted_idx"]
    sound = len(stored["enc"]) == width == len(edges) - 1
    sound = sound and (edges[0], edges[-1]) == (0, len(order))
    for entry, (start, end) in zip(stored["enc"], pairwise(edges), strict=False):
        offsets, size = entry.get("offsets"), len(entry["values"])
        if offsets:
            sound &= offsets == sorted(offsets) and offsets[0] == 0 and offsets[-1] <= size
            size = len(offsets) - 1
        sound &= end - start == size and sorted(order[start:end]) == list(range(size))
    if not sound:
        raise ValueError("its lists of categories do not fit together")


def _names(entry: dict[str, Any], own: Sequence[Any], feature: int) -> Sequence[Any]:
    text, spans = bytes(byte & 255 for byte in entry["values"]), [*pairwise(entry["offsets"])]
    if text.isascii():
        return [text[start:end].decode() for start, end in spans]
    # XGBoost counts characters where it needs bytes, so the end of such a list is lost.
    names = [str(name) for name in own]
    sizes = [end - start for start, end in spans]
    fits = sizes in ([len(name) for name in names], [len(name.encode()) for name in names])
    if fits and "".join(names).encode().startswith(text):
        return names
    raise GlimError(
        f"XGBoost stored the categories of feature {feature} incompletely, as they are not ASCII. "
        "Pass a table whose column has exactly the categories of training."
    )
