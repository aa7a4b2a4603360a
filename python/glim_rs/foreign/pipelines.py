"""Follows columns through scikit-learn's transformers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sklearn
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils.fixes import parse_version

from glim_rs.foreign.binning import discretized, optimally_binned, process_of
from glim_rs.foreign.blackbox import quietly
from glim_rs.foreign.features import Level, NotExactError, Number, Source, stepped
from glim_rs.tables import Vector
from glim_rs.tables.cells import TEXT_GAPS
from glim_rs.tables.levels import level_name

_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.RobustScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
)
ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)
MAX_ENCODED_LEVELS = 5000


def trace(step: Any, sources: list[Source], sparse: bool = False) -> tuple[list[Source], bool]:
    """What `step` makes of `sources`, and whether that is a sparse matrix."""
    # Exact types: a subclass may compute something else.
    kind = type(step)
    if is_identity(step):
        return sources, sparse
    if kind is Pipeline:
        for _, inner in step.steps:
            sources, sparse = trace(inner, sources, sparse)
        return sources, sparse
    if kind is ColumnTransformer:
        return _side_by_side(step, sources, sparse), bool(step.sparse_output_)
    if kind in _SCALERS:
        single = all(source.single for source in sources)
        return [_scaled(step, at, s, single, sparse) for at, s in enumerate(sources)], sparse
    if kind is SimpleImputer:
        return _imputed(step, sources), sparse
    if kind in ENCODERS:
        return encoded(step, sources), bool(getattr(step, "sparse_output", False))
    if kind is preprocessing.KBinsDiscretizer:
        return discretized(step, sources), step.encode == "onehot"
    if process_of(step) is not None:
        return optimally_binned(step, sources, _cells), False
    if isinstance(step, SelectorMixin):
        return [sources[at] for at in step.get_support(indices=True)], sparse
    raise unknown_step(step)


def unknown_step(step: Any) -> NotExactError:
    function = getattr(getattr(step, "func", None), "__name__", None)
    detail = f" ({function})" if function else ""
    return NotExactError(f"it has a {type(step).__name__} step{detail}")


def is_identity(step: Any) -> bool:
    """Whether rows pass unchanged. imbalanced-learn's samplers act only in training."""
    if type(step) is preprocessing.FunctionTransformer:
        return step.func is None
    return step is None or step == "passthrough" or hasattr(step, "fit_resample")


def branches(step: Any) -> list[tuple[str, Any, list[int]]]:
    """A ColumnTransformer's live transformers, each with its name and its columns."""
    places = step._transformer_to_input_indices
    return [
        (name, inner, list(places[name]))
        for name, inner, _ in step.transformers_
        if not (isinstance(inner, str) and inner == "drop") and len(places[name])
    ]


def encoded(encoder: Any, sources: Sequence[Source]) -> list[Source]:
    """Asks the encoder itself about every level, so all of its options hold."""
    if sum(map(len, encoder.categories_)) > MAX_ENCODED_LEVELS:
        raise NotExactError(f"an encoder has more than {MAX_ENCODED_LEVELS:,} levels")
    numeric = all(known.dtype.kind in "fiub" for known in encoder.categories_)
    first = np.array([[known[0] for known in encoder.categories_]], float if numeric else object)
    outputs: dict[int, Source] = {}
    for at, (source, known) in enumerate(zip(sources, encoder.categories_, strict=True)):
        (levels, cells), cuts = _cells(source, known), getattr(source, "cuts", None)
        if getattr(encoder, "handle_unknown", None) == "error":
            # The model refuses such rows itself, whatever is put here.
            allowed = set(map(level_name, known))
            cells = [cell if level_name(cell) in allowed else known[0] for cell in cells]
        table = first.repeat(1 + len(cells), axis=0)
        table[1:, at] = cells
        with quietly():
            result = encoder.transform(table)
        values = np.asarray(result.toarray() if hasattr(result, "toarray") else result)
        single, values = values.dtype == np.float32, values.astype(np.float64)
        varies = ~((values == values[0]) | (np.isnan(values) & np.isnan(values[0]))).all(axis=0)
        # An output that never varies may as well belong to the first column.
        for output in np.flatnonzero(varies | (at == 0)).tolist():
            outputs[output] = Level(source.column, levels, values[1:, output].copy(), single, cuts)
    return [outputs[output] for output in range(len(outputs))]


def _cells(source: Source, known: Any) -> tuple[tuple[str, ...] | None, list[Any]]:
    """The column's levels, and what the encoder is given for each, any other, and a gap."""
    if isinstance(source, Level):
        return source.levels, source.values.tolist()
    if source.steps:
        raise NotExactError(f"column {source.column!r} is scaled and then read as categories")
    gaps = [cell for cell in known.tolist() if is_missing(cell)]
    named = [cell for cell in known.tolist() if not is_missing(cell)]
    is_text = any(isinstance(cell, str) for cell in named)
    other = "\0other" if is_text else 2 * float(max(map(abs, named), default=0)) + 1
    missing = [*gaps, other][0] if is_missing(source.missing) else source.missing
    return tuple(map(level_name, named)), [*named, other, missing]


def is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def _side_by_side(step: Any, sources: list[Source], sparse: bool) -> list[Source]:
    outputs = []
    for name, inner, places in branches(step):
        if (step.transformer_weights or {}).get(name, 1) != 1:
            raise NotExactError("its ColumnTransformer has transformer_weights")
        outputs += trace(inner, [sources[at] for at in places], sparse)[0]
    return outputs


def _imputed(imputer: Any, sources: list[Source]) -> list[Source]:
    gap = imputer.missing_values
    if not is_missing(gap) and gap not in TEXT_GAPS:
        raise NotExactError(f"its imputer takes {gap!r} for a missing value")
    outputs: list[Source] = []
    for source, fill in zip(sources, imputer.statistics_.tolist(), strict=True):
        if is_missing(fill):
            continue
        fill = float(np.float32(fill)) if all(each.single for each in sources) else fill
        if isinstance(source, Level):
            values = np.where(np.isnan(source.values), fill, source.values)
            outputs.append(replace(source, values=values))
        else:
            outputs.append(replace(source, missing=fill) if is_missing(source.missing) else source)
    for at in imputer.indicator_.features_ if imputer.add_indicator else ():
        source = sources[at]
        if isinstance(source, Level):
            outputs.append(replace(source, values=np.isnan(source.values).astype(np.float64)))
        else:
            flag = float(is_missing(source.missing))
            outputs.append(Number(source.column, True, (np.zeros_like,), (0.0, 0.0), flag))
    return outputs


def _scaled(scaler: Any, at: int, source: Source, single: bool, sparse: bool) -> Source:
    """The scaler's own operations in its own order and type, as the last bit matters to a tree."""
    dtype, kind = np.float32 if single else np.float64, type(scaler)
    scale = np.float64(1) if scaler.scale_ is None else scaler.scale_[at]
    center: Any = np.float64(0)
    if kind is preprocessing.StandardScaler:
        center = scaler.mean_[at] if scaler.with_mean else center
        # From 1.8 on, it first rounds its mean and scale to the type of dense data.
        if parse_version(sklearn.__version__).release >= (1, 8) and not sparse:
            center, scale = dtype(center), dtype(scale)
    elif kind is preprocessing.RobustScaler and scaler.with_centering:
        center = scaler.center_[at]
    is_range = kind is preprocessing.MinMaxScaler
    limits = getattr(scaler, "feature_range", (-1, 1)) if getattr(scaler, "clip", False) else None

    def step(cells: Vector) -> Vector:
        values: Any = cells.astype(dtype)
        if is_range:
            values *= scale
            values += scaler.min_[at]
        elif sparse:
            values *= 1 / scale
        else:
            values -= center
            values /= scale
        return np.asarray(values if limits is None else values.clip(*limits), dtype=np.float64)

    slope = float(scale) if is_range else 1 / float(scale)
    intercept = float(scaler.min_[at]) if is_range else -float(center) * slope
    return stepped(source, step, None if limits else (slope, intercept), single)
