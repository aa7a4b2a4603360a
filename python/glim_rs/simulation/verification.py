"""The user's own model has the last word on every move."""

import numpy as np

from glim_rs.behaviors.base import CoreFields
from glim_rs.game.binding import BoundGame
from glim_rs.model import Verifier
from glim_rs.simulation.pricing import MovePricer
from glim_rs.simulation.probing import probe
from glim_rs.simulation.response import STATUS, Response
from glim_rs.simulation.setting import Setting
from glim_rs.tables import Flags, Rows, as_table

_RATIONAL = CoreFields("rational")
_MOVED = [STATUS["moved"], STATUS["moved_approximate"]]
_MARGINS = (1e-7, 1e-6, 1e-5, 1e-3)
"""How far past the boundary to aim, in turn, when the model rounds a move back over it."""


def confirmed(setting: Setting, verifier: Verifier) -> Response:
    """Rational moves. Those that the model refuses are aimed further, and in the end taken back."""
    moves = setting.moves(_RATIONAL)
    status, bounds = moves._status, moves.bound

    def refused(rows: Rows) -> Rows:
        rows = rows[np.isin(status[rows], _MOVED)]
        return rows[~_accepted(setting, verifier, moves, rows)]

    rows = refused(np.arange(len(status)))
    for margin in _MARGINS:
        if not len(rows):
            break
        again = _stricter(setting, rows, margin).moves(_RATIONAL)
        for old, new in ((moves._numbers, again._numbers), (moves._codes, again._codes)):
            for position in old:
                old[position][rows] = new[position]
        # Something cheaper may lie between the boundary and the margin, unless on a line that
        # margin is no more than rounding.
        is_rounding = setting.policy._is_linear and margin == _MARGINS[0]
        moved = again._status if is_rounding else STATUS["moved_approximate"]
        status[rows] = np.where(np.isin(again._status, _MOVED), moved, STATUS["not_found"])
        moves.cost[rows] = again.cost
        rows = refused(rows)
    for index, position in enumerate(setting.schema.numeric):
        if position in moves._numbers:
            moves._numbers[position][rows] = setting.buffers.column(index)[rows]
    for position, codes in moves._codes.items():
        codes[rows] = setting.codes(position)[rows]
    status[rows], moves.cost[rows] = STATUS["not_found"], 0
    left_open = np.flatnonzero(moves._has("moved_approximate", "not_found"))
    found = (moves._numbers, moves._codes)
    return Response(status, moves.cost, left_open, bounds[left_open], *found)


def judged(setting: Setting, verifier: Verifier, moves: Response, is_probed: bool) -> Response:
    """For people who may move and fail: the model says which did."""
    status, moved = moves._status, moves._has("moved", "moved_approximate", "failed")
    rows = np.arange(len(moved)) if is_probed else np.flatnonzero(moved)
    accepted, moved = _accepted(setting, verifier, moves, rows), moved[rows]
    status[rows[moved & ~accepted]] = STATUS["failed"]
    status[rows[accepted & (status[rows] == STATUS["failed"])]] = STATUS["moved"]
    status[rows[accepted & ~moved]] = STATUS["already_accepted"]
    return moves


def probed(setting: Setting, verifier: Verifier, queries: int) -> Response:
    """Rational moves against a model that can only be asked, and so proves nothing."""
    pricer, everyone = MovePricer(setting), np.arange(setting.table.rows)
    points, accepted = pricer.start.at(everyone), verifier.accepts(setting.table)
    status = np.where(accepted, STATUS["already_accepted"], STATUS["not_found"]).astype(np.uint8)
    rows = rejected = everyone[~accepted]
    if len(rows):
        scores = verifier.scores(pricer.submitted(rows, points.at(rows)))
        found = probe(pricer, verifier.scores, rows, scores, queries)
        rows, found = rows[np.isfinite(found.cost)], found.at(np.isfinite(found.cost))
    if len(rows):
        holds = verifier.accepts(pricer.submitted(rows, found))
        points.put(rows[holds], found.at(holds))
        status[rows[holds]] = STATUS["moved"]
    bounds = np.zeros(len(rejected))
    return Response(status, points.cost, rejected, bounds, *pricer.by_position(everyone, points))


def _stricter(setting: Setting, rows: Rows, margin: float) -> Setting:
    table = setting.table.take(rows)
    scales = None if setting.scales is None else setting.scales[rows]
    game = BoundGame(setting.game.game, table)
    return Setting(setting.policy._shifted(margin), game, table, setting.threads, scales)


def _accepted(setting: Setting, verifier: Verifier, moves: Response, rows: Rows) -> Flags:
    if not len(rows):
        return np.zeros(0, dtype=bool)
    submitted = setting.submitted(*moves._moves_of(rows), rows)
    return verifier.accepts(as_table(submitted, setting.table.keys))
