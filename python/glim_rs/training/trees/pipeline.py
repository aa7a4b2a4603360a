"""A user's Pipeline, whose own features are matched to the table's columns.

Trees split a column as they split any rising or falling function of it. So the last step can be
fitted on the matching columns instead, and the game then knows how each of them moves.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from glim_rs.checks import Key, joined, listing
from glim_rs.errors import GlimError, first_line, warn
from glim_rs.foreign.blackbox import quietly
from glim_rs.game.discovery import SAMPLE_ROWS, find_links, searchable
from glim_rs.tables import Vector, as_table
from glim_rs.training.rows import TrainingSet
from glim_rs.training.trees.learner import Learner
from glim_rs.training.trees.rows import TreeRows, learner_columns, tree_rows

MATCHED_ROWS = 20_000
LEAST_SHARE = 0.999
"""Of the rows, in a column's order, on which a feature must keep that order."""


class Output(NamedTuple):
    """A feature that a Pipeline hands its last step. `sign` is 1 if it rises with `column`, -1 if
    it falls, and 0 if it does neither."""

    name: str
    column: Key | None
    sign: int


def is_importable(pipeline: Any, training: TrainingSet) -> bool:
    """Whether its steps take a plain matrix, and can be followed exactly."""
    stump = Pipeline([*pipeline.steps[:-1], ("stump", DecisionTreeClassifier(max_depth=1))])
    try:
        with quietly():
            Learner(stump, training.layout.keys).grow(training.layout, _sample(training)[1])
    except GlimError:
        return False
    return True


def matched_outputs(pipeline: Any, training: TrainingSet) -> list[Output]:
    kept, rows = _sample(training)
    names, features = _transformed(pipeline, training, kept)
    inputs = dict(zip(training.layout.inputs, learner_columns(rows.table), strict=True))
    orders = {key: np.argsort(own)[: np.isfinite(own).sum()] for key, own in inputs.items()}
    outputs, unknown = [], {}
    for name, values in zip(names, features.T, strict=True):
        matches = [
            Output(name, key, sign)
            for key, order in orders.items()
            if (sign := _direction(inputs[key][order], values[order])) is not None
        ]
        if len(np.unique(values)) == 1:
            matches = [Output(name, None, 0)]
        elif not matches:
            unknown[name] = values
        outputs += sorted(matches, key=lambda own: (own.column != name, not own.sign))[:1]
    if unknown:
        raise GlimError(_undeclared(unknown, inputs))
    if dropped := [key for key in inputs if all(own.column != key for own in outputs)]:
        game = training.game
        if unused := [key for key in dropped if key not in game._columns]:
            warn(
                f"The Pipeline does not pass on {listing(unused)}, but the hardened trees may use "
                "any column of X. Drop those that they must not use."
            )
    return outputs


def _sample(training: TrainingSet) -> tuple[Any, TreeRows]:
    kept = np.sort(np.random.default_rng(0).permutation(training.count)[:MATCHED_ROWS])
    return kept, tree_rows(training.whole.take(kept))


def _transformed(pipeline: Any, training: TrainingSet, kept: Any) -> tuple[list[str], Vector]:
    assert training.source.whole is not None
    rows = training.source.whole.take(kept)
    labels = (rows.qualified == training.classes.favorable_index).astype(int)
    X, front = rows.table.replaced({}, {}, set()), clone(pipeline[:-1])
    try:
        with quietly():
            # A target encoder's fit_transform is no function of the row.
            found = front.fit(X, labels).transform(X)
        table = as_table(found.toarray() if issparse(found) else found)
        columns = [
            table.levels(at).places if table.dtype(at) is None else table.numbers(at)
            for at in range(len(table.keys))
        ]
    except Exception as error:
        reason = first_line(error)
        raise GlimError(f"The Pipeline's steps could not be fitted on X: {reason}") from error
    names = [key if isinstance(key, str) else f"feature_{key}" for key in table.keys]
    return names, np.column_stack(columns).astype(np.float64)


def _direction(column: Vector, feature: Vector) -> int | None:
    """For a sorted `column`. None unless trees on it could split as they do on `feature`."""
    is_tied, steps = np.diff(column) == 0, np.diff(np.nan_to_num(feature, nan=-1e300))
    steps[np.abs(steps) <= 1e-6 * np.abs(feature[1:])] = 0
    allowed = (1 - LEAST_SHARE) * np.count_nonzero(steps)
    if len(column) < 2 or np.count_nonzero(steps[is_tied]) > allowed:
        return None
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if min(rises, falls) <= allowed:
        return int(np.sign(rises - falls))
    # Any feature of a column with few values, such as one of its one-hot columns.
    return 0 if is_tied.mean() >= 0.8 else None


def _undeclared(features: dict[str, Vector], inputs: dict[Key, Vector]) -> str:
    """Says what to declare, with each formula that the rows show."""
    names = [name + "_" * (name in inputs) for name in features]
    keys, cells = [*inputs, *names], np.column_stack([*inputs.values(), *features.values()])
    table = as_table(cells[:SAMPLE_ROWS])
    given = range(len(inputs))
    links = find_links(table, searchable(table, range(len(keys))[::-1]), computed_from=given)
    found = {keys[link.column]: link.formula(keys, is_plain=True) for link in links}
    derived = joined([f'"{name}": "{found.get(name, "...")}"' for name in names], 5)
    return (
        f"The Pipeline computes {listing(features)} from several columns, and the game does not "
        f"say how. Declare each as a formula, as in Game(..., derived={{{derived}}})."
    )
