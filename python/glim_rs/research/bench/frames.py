"""A pandas frame beside the Polars frame with the same cells."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from glim_rs import respond
from glim_rs.errors import import_extra
from glim_rs.game import Game
from glim_rs.research.bench import fitting
from glim_rs.research.bench.shapes import Shape
from glim_rs.research.bench.timed import Kernel, Timed, require
from glim_rs.research.bench.workload import Workload

WIDE = Shape("a wide table", 500, {"amount": 2000}, 0.5)
MIXED = Shape("a mixed table", 200_000, {"count": 20, "amount": 20, "text": 10}, 0.5, missing=0.1)


def to_pandas(X: pl.DataFrame) -> Any:
    """With the types that `pandas.read_csv` gives, and without the need for PyArrow."""
    pandas = import_extra("pandas", "bench", "This benchmark")
    return pandas.DataFrame({column.name: column.to_numpy() for column in X})


def fit(shape: Shape, work: Workload, threads: int | None) -> Kernel:
    table = shape.generate(min(shape.rows, len(work.X)))
    call = partial(fitting.strategic, y=table.qualified, game=None, threads=threads)
    return _beside_polars(call, table.features, lambda m: m.decision_function(table.features))


def response(shape: Shape, work: Workload, threads: int | None) -> Kernel:
    table = shape.generate(min(shape.rows, len(work.X)))
    policy = fitting.strategic(table.features, table.qualified, Game(), threads).policy_
    call = partial(respond, policy, game=Game.from_data(table.features), threads=threads)
    return _beside_polars(call, table.features, lambda found: found.cost)


def _beside_polars(call: Callable[..., Any], X: pl.DataFrame, answer: Callable[..., Any]) -> Kernel:
    pandas, polars = Timed(partial(call, to_pandas(X))), Timed(partial(call, X), target=1.5)
    same = np.isclose(answer(pandas.answer()), answer(polars.answer()), atol=1e-2)
    require(same.mean() > 0.99, "the answer")
    return Kernel(pandas, {"Polars": polars}, X.height, f"On {X.height:,} x {X.width:,} cells.")
