"""Imports a model as one of our policies, and checks that against the model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glim_rs.checks import Key
from glim_rs.errors import GlimError, silenced
from glim_rs.foreign.blackbox import BlackBox, Coefficients
from glim_rs.foreign.ensembles import Ensemble, over_columns
from glim_rs.foreign.features import Level, NotExactError, Number, Source, as_categories, inputs_of
from glim_rs.foreign.from_lightgbm import lightgbm_ensemble
from glim_rs.foreign.from_sklearn import sklearn_reader
from glim_rs.foreign.from_xgboost import hole_at, xgboost_trees
from glim_rs.foreign.pipelines import trace, unknown_step
from glim_rs.foreign.recognition import library_of
from glim_rs.foreign.tables import own_categories
from glim_rs.odds import sigmoid
from glim_rs.policies import LinearPolicy
from glim_rs.policies.steps import table_tree
from glim_rs.policies.trees import TreePolicy
from glim_rs.tables import Table
from glim_rs.tables.levels import level_name

SAMPLE = 1000


def tree_policy(fitted: Any, inputs: Mapping[Key, Sequence[str] | None]) -> TreePolicy:
    """The trees of a model that was fitted on a float matrix with one column for each of `inputs`.

    A categorical one holds the index of its level, `len(levels)` for any other, or NaN. The score
    is the log-odds of the second class, a forest's share of votes less 0.5, or a regressor's raw
    prediction. Nothing is checked against the model.
    """
    sources: list[Source] = [
        Number(key) if levels is None else Level.coded(key, levels, other=len(levels))
        for key, levels in inputs.items()
    ]
    try:
        return over_columns(_ensemble(fitted), sources, None)
    except NotExactError as error:
        raise GlimError(f"This {type(fitted).__name__} cannot be imported: {error}.") from error


def imported(box: BlackBox, columns: Table) -> LinearPolicy | TreePolicy:
    """The policy that gives the model's raw scores. Raises NotExactError."""
    keys = box.inputs.keys
    if keys is None and box.steps:
        # A step that stores neither the names nor the number of its columns is the user's own.
        first = box.steps[0]
        while hasattr(first, "steps"):
            first = first.steps[0][1]
        raise unknown_step(first)
    if box.read is None or keys is None:
        raise NotExactError("it is of no kind that can be read")
    sources: list[Source] = [Number(key, _is_single(columns, key)) for key in keys]
    sparse = False
    for step in box.steps:
        sources, sparse = trace(step, sources, sparse)
    try:
        form = box.read()
        if callable(form):
            form = form(lambda at: _level_names(sources[at], columns))
    except GlimError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise NotExactError(f"its contents are not as expected ({error})") from error
    sign = 1.0 if box.side else -1.0
    has_bins = any(getattr(source, "cuts", None) is not None for source in sources)
    if isinstance(form, Coefficients) and has_bins:
        form, sources = _steps(form, sources)
    if isinstance(form, Coefficients):
        rule: LinearPolicy | TreePolicy = _linear(form, sources, sign, keys)
    else:
        coded: Mapping[int, Sequence[Any]] = {} if box.steps else box.inputs.categories
        if box.library and box.steps:
            own = [_categories(source, columns) for source in sources]
            coded = box.categories(own, lambda at: _numbers(sources[at], columns))
        for at, source in enumerate(sources):
            if at in coded and isinstance(source, Number):
                sources[at] = as_categories(source, coded[at])
        if sparse and box.library == "xgboost":
            if form.hole not in (None, hole_at(0)):
                raise NotExactError("both zeros and another number count as missing")
            # It takes the cells that a sparse matrix leaves out for missing.
            form = replace(form, hole=(-math.ulp(0.0), 0.0))
        trees = (
            [replace(tree, value=-tree.value) for tree in form.trees] if sign < 0 else form.trees
        )
        rule = over_columns(replace(form, trees=trees, bias=sign * form.bias), sources, keys)
    _verify(rule, box, sample_of(columns, rule._inputs))
    return rule


def sample_of(columns: Table, inputs: Mapping[Key, Sequence[str] | None]) -> Table:
    """Evenly spaced rows, and the first with each level and with a gap in each input."""
    if columns.rows <= SAMPLE:
        return columns
    rows = [np.linspace(0, columns.rows - 1, SAMPLE).astype(np.intp)]
    for key, levels in inputs.items():
        position = columns.position(key, "The model")
        if levels is None:
            rows.append(np.flatnonzero(np.isnan(columns.numbers(position)))[:1])
        else:
            rows.append(columns.series(position).arg_unique().head(SAMPLE).to_numpy())
    return columns.take(np.unique(np.concatenate(rows).astype(np.intp)))


def _ensemble(fitted: Any) -> Ensemble:
    library = library_of(fitted)
    if library == "lightgbm":
        return lightgbm_ensemble(getattr(fitted, "booster_", fitted).model_to_string())
    read = (lambda: xgboost_trees(fitted)) if library else sklearn_reader(fitted)[0]
    form = read() if read else None
    if not isinstance(form, Ensemble):
        raise NotExactError("it is no tree model of LightGBM, XGBoost or scikit-learn")
    return form


def _is_single(columns: Table, key: Key) -> bool:
    position = columns.find(key)
    return position is not None and columns.dtype(position) == np.float32


def _categories(source: Source, columns: Table) -> Sequence[Any] | None:
    if isinstance(source, Level):
        return None
    return own_categories(columns, columns.position(source.column, "The model"))


def _numbers(source: Source, columns: Table) -> Any:
    if isinstance(source, Level):
        return source.values
    return source(columns.numbers(columns.position(source.column, "The model")).astype(np.float64))


def _level_names(source: Source, columns: Table) -> list[str]:
    if isinstance(source, Level):
        return sorted({level_name(value) for value in source.values if value == value})
    return sorted({*columns.levels(columns.position(source.column, "The model")).names})


def _steps(form: Coefficients, sources: Sequence[Source]) -> tuple[Ensemble, list[Source]]:
    """A linear model on bins is a scorecard: one tree for each way that a column is read."""
    ways: dict[Any, Level] = {}
    for source, weight in zip(sources, form.weights, strict=True):
        if not isinstance(source, Level):
            raise NotExactError(f"it has bins, but reads column {source.column!r} as a line")
        way = source.column, source.levels, None if source.cuts is None else source.cuts.tobytes()
        earlier = ways[way].values if way in ways else 0
        ways[way] = replace(source, values=earlier + weight * np.nan_to_num(source.values))
    trees = [table_tree([(at, own.cuts)], own.values) for at, own in enumerate(ways.values())]
    levels = {at: own.levels for at, own in enumerate(ways.values()) if own.levels is not None}
    plain: list[Source] = [Number(own.column) for own in ways.values()]
    return Ensemble(trees, form.bias, len(trees), named=levels), plain


def _linear(
    form: Coefficients, sources: Sequence[Source], sign: float, keys: Sequence[Key]
) -> LinearPolicy:
    if len(sources) != len(form.weights):
        raise NotExactError(f"it reads {len(form.weights)} features, not {len(sources)}")
    inputs, bias = inputs_of(sources), sign * form.bias
    # For each column: its slope or its levels' weights, then any other level's, then a gap's.
    terms = {key: np.zeros(len([0] if v is None else v) + 2) for key, v in inputs.items()}
    for source, weight in zip(sources, sign * form.weights, strict=True):
        # Where a NaN reaches the model, it refuses the row itself.
        if isinstance(source, Level):
            terms[source.column] += weight * np.nan_to_num(source.values)
        elif source.line is None:
            raise NotExactError(f"column {source.column!r} is clipped")
        else:
            slope, intercept = source.line
            terms[source.column] += weight * np.nan_to_num([slope, 0, source.missing - intercept])
            bias += weight * intercept
    return LinearPolicy(
        {
            key: terms[key][0] if levels is None else dict(zip(levels, terms[key], strict=False))
            for key, levels in inputs.items()
        },
        bias,
        missing={key: term[-1] for key, term in terms.items()},
        other={key: term[-2] for key, term in terms.items() if inputs[key] is not None},
        columns=tuple(keys),
    )


def _verify(rule: LinearPolicy | TreePolicy, box: BlackBox, sample: Table) -> None:
    theirs = box.raw(sample)
    with silenced():
        ours = rule.decision_function(sample)
    # The libraries add in float32, and their probabilities saturate.
    if box.link == "logit":
        differs = np.abs(sigmoid(ours) - sigmoid(theirs)) > 2e-5
    elif box.link == "calibrated":
        differs = np.abs(sigmoid(ours) - sigmoid(theirs)) > 1e-4
    else:
        differs = np.abs(ours - theirs) > 1e-4 * (1 + np.abs(theirs).max())
    clear = np.abs(ours - box.boundary) > 1e-3
    differs |= clear & ((ours >= box.boundary) != box.accepts(sample))
    if differs.any():
        raise NotExactError(
            f"the imported copy disagrees with it on {differs.sum():,} of {sample.rows:,} rows"
        )
