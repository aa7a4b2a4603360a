"""Training rows as a tree learner takes them, before and after they respond."""

from dataclasses import replace
from typing import Any

import numpy as np

from glim_rs import _core
from glim_rs.game import Game
from glim_rs.policies import TreePolicy
from glim_rs.tables.buffers import Buffers
from glim_rs.tables.stream import Batch, stacked_batches
from glim_rs.training.rows import TrainingSet

TreeRows = Batch[Buffers]
"""With float64 numbers, and weights whose mean is 1."""


def tree_rows(rows: Batch[Buffers]) -> TreeRows:
    table = rows.table
    numbers = np.empty((rows.rows, len(table.names)))
    for index in range(numbers.shape[1]):
        numbers[:, index] = table.column(index)
    weights = rows.row_weights / rows.row_weights.mean()
    return replace(rows, table=replace(table, numbers=numbers), weights=weights)


def learner_columns(table: Buffers) -> list[Any]:
    """The numbers and then the codes, with NaN for a missing level."""
    coded = zip(table.codes, table.code_counts, strict=True)
    levels = [np.where(codes == count - 1, np.nan, codes) for codes, count in coded]
    return [*map(table.column, range(len(table.names))), *levels]


def submitted(training: TrainingSet, game: Game, rows: TreeRows, policy: TreePolicy) -> TreeRows:
    """Those who respond, at their best affordable score, and then those who do not."""
    table, share = rows.table, game._share_of(rows.qualified)
    if not np.any(share):
        return rows
    rules = (training.layout.core(policy), _core.Game(*training.game_fields(game)))
    cells = table.core.best_moves(*rules).reshape(rows.rows, -1)
    numbers, codes = np.hsplit(cells, [len(table.names)])
    after = replace(table, numbers=numbers.copy(), codes=[c.astype(np.uint32) for c in codes.T])
    moved = replace(rows, table=after, weights=share * rows.row_weights)
    stayed = replace(rows, weights=(1 - share) * rows.row_weights)
    both = stacked_batches([moved, stayed])
    return both.take(both.counted)
