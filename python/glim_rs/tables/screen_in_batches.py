"""Find the columns that are no features, without ever seeing a whole column.

Each is screened as a short column that has what matters of the whole one.
"""

from collections.abc import Sequence
from functools import partial

import polars as pl

from glim_rs.tables.buffers import Schema, Summary
from glim_rs.tables.counts import add_counts, count_values, is_complete, stand_in
from glim_rs.tables.levels import present
from glim_rs.tables.screen import set_aside
from glim_rs.tables.stream import Batch, Stream
from glim_rs.tables.table import Table

_PROBE_ROWS = 200

_Profile = tuple[Summary | None, pl.DataFrame | None]
"""A numeric column's summary; and the counts of levels, or of numbers that might be ids."""


def set_aside_in_batches(
    rows: Stream[Table], sample: Table, positions: Sequence[int]
) -> dict[int, str]:
    """Those of the columns at `positions` that are no features, each with a short reason."""
    profiles: list[_Profile] = rows.total(partial(_profiles, positions), _added)
    reasons = {
        at: _reason(sample.series(at), *profile, rows.rows)
        for at, profile in zip(positions, profiles, strict=True)
    }
    return {at: reason for at, reason in reasons.items() if reason}


def _reason(
    sample: pl.Series, summary: Summary | None, counts: pl.DataFrame | None, rows: int
) -> str | None:
    short = sample
    if counts is not None:
        has_gaps = summary.has_gaps if summary else counts["count"].sum() < rows
        short = stand_in(counts, sample.name).extend_constant(None, int(has_gaps))
    elif summary is not None:
        ends = [summary.lowest, summary.highest] * 3 if summary.weight else []
        short = pl.Series(sample.name, [*ends, *[None] * summary.has_gaps], pl.Float64)
    # A sample of a counter is too sparse to look like one.
    if counts is not None and summary and summary.whole and not is_complete(counts):
        dense = summary.highest - summary.lowest < 2 * summary.weight
        if dense and (counts["count"] == 1).all():
            return "an id"
    return set_aside(short.to_frame()).get(sample.name)


def _profiles(positions: Sequence[int], batch: Batch[Table]) -> list[_Profile]:
    table = batch.table
    numeric = [at for at in positions if table.dtype(at) is not None]
    summaries = dict(zip(numeric, table.encode(Schema(numeric), 1).summarize(), strict=True))
    return [(summaries.get(at), _counts(table.series(at), summaries.get(at))) for at in positions]


def _counts(column: pl.Series, summary: Summary | None) -> pl.DataFrame | None:
    dtype = column.dtype
    if dtype.is_nested() or dtype.is_temporal() or dtype in (pl.Binary, pl.Object):
        return None
    if summary is not None:
        spread_out = column.gather_every(max(len(column) // _PROBE_ROWS, 1)).drop_nulls()
        if not summary.whole or spread_out.n_unique() < len(spread_out) / 2:
            return None
    return count_values(present(column))


def _added(first: list[_Profile], second: list[_Profile]) -> list[_Profile]:
    return [*map(_merged, first, second)]


def _merged(first: _Profile, second: _Profile) -> _Profile:
    summary = first[0] and second[0] and first[0].merge(second[0])
    if first[1] is None or second[1] is None:
        return summary, None
    return summary, add_counts(first[1], second[1])
