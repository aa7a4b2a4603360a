"""A sample of a large table in which every level of every column occurs."""

from collections.abc import Iterable

import polars as pl

from glim_rs.tables.levels import MAX_LEVELS
from glim_rs.tables.of_polars import detached

SPACED_ROWS = 5000
MOST_CODES = 1000
"""A column with more numbers than this is no category."""
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$"


def covering_sample(frames: Iterable[pl.DataFrame], count: int) -> pl.DataFrame:
    """Evenly spaced rows of `count` frames; then the first row with each level, with a missing
    value, and with each cell that is written otherwise than as a plain number."""
    spaced: list[pl.DataFrame] = []
    firsts: list[pl.DataFrame] = []
    for frame in frames:
        spaced.append(detached(frame.gather_every(frame.height * count // SPACED_ROWS or 1)))
        firsts = [detached(_firsts(pl.concat([*firsts, frame], how="vertical_relaxed")))]
    return pl.concat([*spaced, *firsts], how="vertical_relaxed", rechunk=True)


def _firsts(frame: pl.DataFrame) -> pl.DataFrame:
    rows = [_told_apart(column).arg_unique().head(MAX_LEVELS + 1) for column in frame]
    return frame[pl.concat(rows).unique().sort()]


def _told_apart(column: pl.Series) -> pl.Series:
    """The column, in which numbers that are too many to be levels count as one."""
    if column.dtype.is_nested():
        return column.is_null()
    if all(part.n_unique() <= MOST_CODES for part in (column.head(2 * MOST_CODES), column)):
        return column
    if column.dtype == pl.String:
        return column.str.replace(_PLAIN_NUMBER, "0")
    return column.is_null() if column.dtype.is_numeric() else column
