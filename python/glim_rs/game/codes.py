"""Negative values of an integer column that stand for something else, such as "no record"."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from operator import add

import numpy as np

from glim_rs.tables import Table, as_table
from glim_rs.tables.buffers import Schema, Summary, merged_summaries
from glim_rs.tables.stream import Batch, Stream

MOST_CODES, LEAST_ROWS = 5, 5
LONGEST_SCALE = 20
"""In a column that ends below this, -1 and -2 are taken for steps of an ordinal scale."""


def special_codes(
    rows: Stream[Table], summaries: Mapping[int, Summary], weighted: bool
) -> dict[int, tuple[list[float], Summary]]:
    """For each column that likely has codes, by position: those, and a summary of its other values.

    With `weighted`, the rows' weights count as repeats.
    """
    positions = [
        at
        for at, s in summaries.items()
        if s.whole and s.lowest < 0 < s.highest and (s.lowest < -6 or s.highest >= LONGEST_SCALE)
    ]
    if not positions:
        return {}
    counts = rows.total(partial(_count, positions, weighted), _added)
    likely = (_codes(own, summaries[at].highest) for at, own in zip(positions, counts, strict=True))
    codes = {at: own for at, own in zip(positions, likely, strict=True) if own}
    others = rows.total(partial(_others, codes, weighted), merged_summaries) if codes else []
    return {at: (codes[at], summary) for at, summary in zip(codes, others, strict=True)}


def _codes(counts: Counter[float], highest: float) -> list[float]:
    negative = sorted(value for value in counts if value < 0)
    if len(negative) > MOST_CODES:
        return []
    # A signed quantity would be 1 about as often as -1.
    is_frequent = any(counts[-size] >= 2 * max(LEAST_ROWS, counts[size]) for size in (1, 2))
    if is_frequent and highest >= LONGEST_SCALE:
        return negative
    apart = [value for value in negative if value < -2]
    is_usual = all(re.fullmatch(r"-([789]+|9+\d)", f"{value:.0f}") for value in apart)
    # Alone, -7 may be a week.
    return apart if is_usual and sum(counts[v] for v in apart if v != -7) >= LEAST_ROWS else []


def _count(positions: Sequence[int], weighted: bool, batch: Batch[Table]) -> list[Counter[float]]:
    """Of 1, 2 and the negative values; of the last, only enough to tell that there are too many."""
    found, columns = [], batch.table.encode(Schema(positions))
    for column in map(columns.column, range(len(positions))):
        column = column[batch.counted] if weighted and batch.weights is not None else column
        if len(values := np.unique(column[:4096].clip(max=0))) > MOST_CODES + 2:
            found.append(Counter(values[values < 0].tolist()))
            continue
        values, sizes = np.unique(column[column < 0], return_counts=True)
        counts = Counter(dict(zip(values[: MOST_CODES + 1].tolist(), sizes.tolist(), strict=False)))
        found.append(counts + Counter({size: np.count_nonzero(column == size) for size in (1, 2)}))
    return found


def _added(first: list[Counter[float]], second: list[Counter[float]]) -> list[Counter[float]]:
    return [*map(add, first, second)]


def _others(codes: Mapping[int, list[float]], weighted: bool, batch: Batch[Table]) -> list[Summary]:
    found = []
    for at, own in codes.items():
        column = batch.table.encode(Schema([at])).column(0)
        others = as_table(np.where(column > max(own), column, np.nan)[:, None])
        found += others.encode(Schema([0])).summarize(batch.weights if weighted else None)
    return found
