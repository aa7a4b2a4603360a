"""The user's own model has the last word on every move."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from glim_rs.data.columns import Columns, Rows, columns_of
from glim_rs.data.encoded import Encoded
from glim_rs.foreign.blackbox import BlackBox
from glim_rs.foreign.move_pricer import MovePricer
from glim_rs.foreign.probing import probe
from glim_rs.game.binding import BoundGame
from glim_rs.game.submitted import submitted
from glim_rs.response import STATUS, Moves

_MOVED = [STATUS["moved"], STATUS["moved_approximate"]]
_MARGINS = (1e-7, 1e-6, 1e-5, 1e-3)
"""How far past the boundary to aim, in turn, when the model rounds a move back over it."""


def confirmed(
    moves: Moves,
    box: BlackBox,
    table: Encoded,
    game: BoundGame,
    further: Callable[[Rows, float], Moves],
    is_linear: bool,
) -> Moves:
    """Refused moves are tried again, `further` by a margin, and in the end taken back."""

    def refused(rows: Rows) -> Rows:
        rows = rows[np.isin(moves.status[rows], _MOVED)]
        return rows[~_accepted(moves, box, table, game, rows)]

    rows = refused(np.arange(len(moves.status)))
    for margin in _MARGINS:
        if not len(rows):
            return moves
        again = further(rows, margin)
        for old, new in ((moves.numbers, again.numbers), (moves.codes, again.codes)):
            for position in old:
                old[position][rows] = new[position]
        # Something cheaper may lie between the boundary and the margin, unless on a line that
        # margin is no more than rounding.
        is_rounding = is_linear and margin == _MARGINS[0]
        moved = again.status if is_rounding else STATUS["moved_approximate"]
        moves.status[rows] = np.where(np.isin(again.status, _MOVED), moved, STATUS["not_found"])
        moves.cost[rows] = again.cost
        rows = refused(rows)
    for index, position in enumerate(table.schema.numeric):
        if position in moves.numbers:
            moves.numbers[position][rows] = table.numbers(index)[rows]
    for before, position in zip(table.codes, table.schema.levels, strict=True):
        if position in moves.codes:
            moves.codes[position][rows] = before[rows]
    moves.status[rows], moves.cost[rows] = STATUS["not_found"], 0
    return moves


def judged(moves: Moves, box: BlackBox, table: Encoded, game: BoundGame, is_probed: bool) -> Moves:
    """For people who may move and fail: the model says which did."""
    moved = np.isin(moves.status, [*_MOVED, STATUS["failed"]])
    rows = np.arange(len(moved)) if is_probed else np.flatnonzero(moved)
    accepted, moved, status = _accepted(moves, box, table, game, rows), moved[rows], moves.status
    status[rows[moved & ~accepted]] = STATUS["failed"]
    status[rows[accepted & (status[rows] == STATUS["failed"])]] = STATUS["moved"]
    status[rows[accepted & ~moved]] = STATUS["already_accepted"]
    return moves


def probed(pricer: MovePricer, box: BlackBox, columns: Columns, queries: int) -> Moves:
    """Rational moves against a model that can only be asked."""
    everyone = np.arange(columns.rows)
    points, accepted = pricer.start.at(everyone), box.accepts(columns)
    status = np.where(accepted, STATUS["already_accepted"], STATUS["not_found"]).astype(np.uint8)
    rows = everyone[~accepted]
    if len(rows):
        found = probe(
            pricer, box.scores, rows, box.scores(pricer.columns(rows, points.at(rows))), queries
        )
        rows, found = rows[np.isfinite(found.cost)], found.at(np.isfinite(found.cost))
    if len(rows):
        holds = box.accepts(pricer.columns(rows, found))
        points.put(rows[holds], found.at(holds))
        status[rows[holds]] = STATUS["moved"]
    return Moves(status, points.cost, *pricer.by_position(points))


def _accepted(
    moves: Moves, box: BlackBox, table: Encoded, game: BoundGame, rows: Rows
) -> NDArray[np.bool_]:
    if not len(rows):
        return np.zeros(0, dtype=bool)
    numbers = {position: values[rows] for position, values in moves.numbers.items()}
    codes = {position: values[rows] for position, values in moves.codes.items()}
    features = submitted(table, game, numbers, codes, rows)
    return box.accepts(columns_of(features, table.columns.keys))
