"""The columns that cost a rejected row the most points."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from glim_rs import checks
from glim_rs.checks import Key
from glim_rs.errors import GlimError, named
from glim_rs.model import Model
from glim_rs.policies import LinearPolicy, TreePolicy
from glim_rs.policies.base import BoundPolicy
from glim_rs.policies.steps import Steps
from glim_rs.tables import Flags, Table, Vector

CELLS = 2**22
"""Held at once."""


def reasons(
    model: Model, table: Table, rejected: Flags, n: int, threads: int | None
) -> pl.DataFrame:
    """A column costs what its best value would add to the score, with the others as they are."""
    n, policy = checks.whole(n, named("n", "--reasons"), high=100), model.policy
    if model.llm or model.kind == "gnn" or not isinstance(policy, LinearPolicy | TreePolicy):
        raise GlimError("Reasons need a linear policy, a scorecard, or trees that can be imported.")
    inputs = policy._inputs
    keys = sorted(inputs, key=lambda key: inputs[key] is not None)
    found, rows = np.full((table.rows, n), len(keys)), np.flatnonzero(rejected)
    for start in range(0, len(rows), size := max(CELLS // len(keys), 1)):
        part = rows[start : start + size]
        bound = BoundPolicy(policy, table.take(part))
        buffers = bound.table.encode(bound.schema, threads)
        if isinstance(policy, TreePolicy):
            lost = buffers.core.shortfalls(bound.core).reshape(len(part), -1)
        else:
            cells = [*map(buffers.column, range(len(buffers.names))), *buffers.codes]
            lost = np.column_stack(
                [_lost(model, policy, *own) for own in zip(keys, cells, strict=True)]
            )
        order = np.argsort(-lost.round(12), axis=1, kind="stable")[:, :n]
        is_loss = np.take_along_axis(lost, order, axis=1) > 1e-12
        found[part, : order.shape[1]] = np.where(is_loss, order, len(keys))
    names = pl.Series([*map(str, keys), None], dtype=pl.String)
    return pl.DataFrame({f"reason_{k + 1}": names.gather(found[:, k]) for k in range(n)})


def best_value(model: Model, key: Key, weight: float) -> float:
    """A line has no best value, so the better end of the column's usual range stands for it."""
    if weight and key not in model.ranges:
        raise GlimError(
            "Reasons for a linear policy need the range of its training rows, which this model "
            "does not store. Train it again with StrategicClassifier or `glim-rs run`."
        )
    return model.ranges[key][weight > 0] if weight else 0.0


def _lost(model: Model, line: LinearPolicy, key: Key, cells: Vector) -> Vector:
    weight, missing = line.weights[key], line.missing.get(key, 0.0)
    if isinstance(weight, Mapping):
        points = Steps.of_levels(line, key).values
        return np.asarray(points.max() - points[cells.astype(np.intp)])
    own = np.where(np.isnan(cells), missing, weight * cells.astype(np.float64))
    return np.asarray(weight * best_value(model, key, weight) - own)
