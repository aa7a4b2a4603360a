"""The weights of rows and of classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from glim_rs import checks
from glim_rs.errors import GlimError
from glim_rs.tables.labels import Classes, index_of
from glim_rs.tables.table import Table
from glim_rs.tables.types import Vector


def sample_weights(sample_weight: Any, table: Table) -> Vector | None:
    if sample_weight is None:
        return None
    rows = table.rows
    try:
        weights = np.array(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise GlimError("sample_weight must hold numbers.") from error
    if weights.shape != (rows,):
        raise GlimError(f"sample_weight must have shape ({rows},), not {weights.shape}.")
    table.check_order(sample_weight, "sample_weight")
    bad = ~((weights >= 0) & (weights < 1e30))
    if bad.any():
        raise GlimError(
            f"sample_weight must be finite and not negative, but row {bad.argmax()} "
            f"(counting from 0) has {weights[bad.argmax()]}."
        )
    if not weights.any():
        raise GlimError("sample_weight is zero for every row; at least one must be non-zero.")
    return weights


def class_factors(
    classes: Classes, totals: Vector, class_weight: Any, error_costs: tuple[float, float]
) -> Vector | None:
    """What multiplies the weight of an unqualified row, and of a qualified one; None for 1 and 1.

    `totals` are the classes' weights, and `error_costs` those of a false accept and a false reject.
    """
    factors = np.array(
        [
            checks.positive(error_costs[0], "false_accept_cost"),
            checks.positive(error_costs[1], "false_reject_cost"),
        ]
    )
    # Only the ratio of the costs matters, not their currency.
    factors /= factors.min()
    if not totals.all():
        raise GlimError("sample_weight leaves one class only; both outcomes are needed.")
    if isinstance(class_weight, Mapping):
        for value, weight in class_weight.items():
            index = index_of(value, classes.values)
            if index is None:
                known = checks.listing(classes.values.tolist())
                raise GlimError(f"class_weight names {value!r}, but the classes are {known}.")
            side = int(index == classes.favorable_index)
            factors[side] *= checks.positive(weight, f"class_weight[{value!r}]")
    elif class_weight is not None:
        checks.one_of(class_weight, "class_weight (unless it is a dict)", ["balanced"])
        factors *= totals.sum() / (2 * totals)
    return None if (factors == 1).all() else factors
