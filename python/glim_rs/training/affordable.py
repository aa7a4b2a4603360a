"""The best affordable scores of many rows against a line, with few searches for whole steps.

A cut-off needs a row's own score only if that lies close to it. So every row first gets its score
if steps could be taken in part, less the mean of what whole steps take from that. Only rows close
to the likely cut-off are then searched; and where those are many, one stands for its neighbors.
"""

import numpy as np

from glim_rs import _core
from glim_rs.tables import Rows, Vector
from glim_rs.tables.buffers import Buffers
from glim_rs.tables.stream import SEED, Batch

PILOT_ROWS = 512
SEARCHED_ROWS = 4096
"""The most of each class."""


def scores_for_cutoff(
    rows: Batch[Buffers],
    policy: _core.Policy,
    game: _core.Game,
    staying: list[tuple[Vector, float]],
) -> Vector:
    """`staying` has the scores of those who do not respond, with their share of people."""

    def searched(which: Rows) -> Vector:
        return rows.table.take(which).core.best_scores(policy, game)

    scores = rows.table.core.best_scores(policy, game, relaxed=True)
    pilot = np.random.default_rng(SEED).integers(rows.rows, size=PILOT_ROWS)
    lost = scores[pilot] - searched(pilot)
    if not lost.any():
        return scores
    scores -= lost.mean()
    populations = [*staying, (scores, 1 - sum(share for _, share in staying))]
    likely, _ = _core.best_cutoff(populations, rows.qualified, rows.weights, rows.table.threads)
    close = np.flatnonzero(np.abs(scores - likely) <= np.ptp(lost))
    for side in {*np.unique(rows.qualified[close])}:
        own = close[rows.qualified[close] == side]
        own, every = own[np.argsort(scores[own])], -(-len(own) // SEARCHED_ROWS)
        middles = np.minimum(np.arange(0, len(own), every) + every // 2, len(own) - 1)
        scores[own] = np.repeat(searched(own[middles]), every)[: len(own)]
    return scores
