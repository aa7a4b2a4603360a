"""How alike the changes are that two solvers bring about."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.metrics import cosine
from glim_rs.model import Model
from glim_rs.odds import sigmoid
from glim_rs.simulation import Simulation
from glim_rs.tables import Table, Vector
from glim_rs.tables.stream import Batch, Stream

AGREEMENT_ROWS = 50_000
_Pairs = dict[str, Vector]
"""For each measure of agreement, two rows whose cosine it is."""


def agreement(
    models: Sequence[Model], test: Stream[Table], threads: int | None
) -> dict[str, float]:
    """On evenly spaced rows. `models` are the naive one, and those of the two solvers."""
    stride = -(-test.rows // AGREEMENT_ROWS)
    pairs = test.map(partial(_pairs, models, threads, stride)).fold(_joined)
    return {name: cosine(*pair) for name, pair in pairs.items()}


def _pairs(
    models: Sequence[Model], threads: int | None, stride: int, rows: Batch[Table]
) -> _Pairs | None:
    if not (kept := (rows.start + np.arange(rows.rows)) % stride == 0).any():
        return None
    table = rows.table.take(kept)
    simulations = [Simulation(model, table, threads=threads) for model in models]
    naive, *chances = [sigmoid(simulation.scores()) for simulation in simulations]
    return {
        "cosine_dx": _shortened(_changes(*simulations[1:])),
        "cosine_dy": _shortened([chance - naive for chance in chances]),
    }


def _changes(first: Simulation, second: Simulation) -> list[NDArray[Any]]:
    """Both policies' moves as vectors: numbers in reaches, and each switch of length 1."""
    vectors: list[list[NDArray[Any]]] = [[np.zeros(0)], [np.zeros(0)]]
    for at in first.setting.game.features:
        for vector, each in zip(vectors, (first, second), strict=True):
            steps = each.moves._numbers[at] - first.table.numbers(at)
            vector.append(np.nan_to_num(steps / first.setting.game.reaches(at)))
    for at, one in first.moves._codes.items():
        before, two = first.setting.codes(at), second.moves._codes[at]
        # Switches to different levels lie along different axes.
        vectors[0] += [one != before, np.zeros(len(one))]
        vectors[1] += [(two != before) & (two == one), (two != before) & (two != one)]
    return [np.concatenate(vector) for vector in vectors]


def _joined(first: _Pairs, second: _Pairs) -> _Pairs:
    return {name: _shortened(np.hstack([first[name], second[name]])) for name in first}


def _shortened(pair: Any) -> Vector:
    """Two vectors in a plane, with the same lengths and the same angle between them."""
    one, two = pair
    square = float((one * one).sum())
    along = float((one * two).sum()) / square if square else 0.0
    across = np.sqrt(((two - along * one) ** 2).sum())
    return np.array([[np.sqrt(square), 0], [along * np.sqrt(square), across]])
