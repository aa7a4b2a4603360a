"""The recourse tools, asked our question: the cheapest accepted point, by l1 distance in reaches.

Each is set up once, untimed, and gives back a row for each row: the same one if it found nothing.
"""

import io
import os
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from glim_rs.errors import import_extra

Rows = NDArray[np.float64]
Tool = Callable[[Rows], Rows]
DICE_DRAWS = 100
"""Over twice as fast as its default of 1,000, and it found no fewer affordable moves."""


def treecf(model: Any, X: Rows, movable: int, reach: float, bound: float, threads: int) -> Tool:
    """Its default search, which runs a batch in parallel. The first `movable` columns move."""
    package = import_extra("treecf", "bench", "The treecf baseline")
    names = model.booster_.feature_name()
    constraints = [package.Range(name, -bound, bound) for name in names[:movable]]
    constraints += [package.Freeze(name) for name in names[movable:]]
    explainer = package.Explainer(model, X, constraints, normalizers=np.full(len(names), reach))
    accepted = package.Target.raw(op=">=", value=1e-9)

    def search(rows: Rows) -> Rows:
        # Its threads are set by this variable, when it first runs.
        with mock.patch.dict(os.environ, RAYON_NUM_THREADS=str(threads)):
            records = explainer.explain_batch(rows, accepted)
        found = zip(rows, records, strict=True)
        return np.array([record.x_cf if record.feasible else row for row, record in found])

    return search


def dice(model: Any, X: Rows, movable: int, reach: float, bound: float) -> Tool:
    """Its fastest method, the random one, without the slow thinning of a move afterwards.

    It takes no cost, so each row is allowed one reach in every column, which holds all the
    affordable moves.
    """
    package = import_extra("dice_ml", "bench", "The DiCE baseline")
    pandas = import_extra("pandas", "bench", "The DiCE baseline")
    nothing_found = import_extra("raiutils.exceptions", "bench", "The DiCE baseline")
    names = model.booster_.feature_name()
    frame = pandas.DataFrame(X, columns=names).assign(label=model.booster_.predict(X) > 0.5)
    explainer = package.Dice(
        package.Data(dataframe=frame, continuous_features=names, outcome_name="label"),
        package.Model(model, backend="sklearn"),
        method="random",
    )

    def search_one(row: Rows) -> Any:
        ranges = {
            name: [max(value - reach, -bound), min(value + reach, bound)]
            for name, value in zip(names[:movable], row, strict=False)
        }
        with suppress(nothing_found.UserConfigValidationException):
            found = explainer.generate_counterfactuals(
                pandas.DataFrame([row], columns=names),
                total_CFs=1,
                desired_class=1,
                features_to_vary=names[:movable],
                permitted_range=ranges,
                posthoc_sparsity_param=None,
                sample_size=DICE_DRAWS,
                random_seed=0,
            )
            points = found.cf_examples_list[0].final_cfs_df[names].to_numpy(np.float64)
            # It returns float32, which would pass for a move of the fixed columns.
            points[:, movable:] = row[movable:]
            return points[0]
        return row

    def search(rows: Rows) -> Rows:
        chatter = io.StringIO()
        quiet = warnings.catch_warnings(action="ignore")
        with redirect_stdout(chatter), redirect_stderr(chatter), quiet:
            return np.array([search_one(row) for row in rows])

    return search
