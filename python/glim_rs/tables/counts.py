"""How often each value of a column occurs, in bounded memory."""

import numpy as np
import polars as pl

from glim_rs.tables.levels import MAX_LEVELS
from glim_rs.tables.of_polars import detached

_STAND_IN_ROWS = 200_000


def count_values(column: pl.Series) -> pl.DataFrame:
    """Columns `value` and `count`. Of more than `MAX_LEVELS` values, those with the lowest hashes
    are kept, one too many: a sample of the values, each with its full count."""
    counts = column.drop_nulls().alias("value").value_counts()
    return _bounded(counts.cast({"count": pl.Int64}))


def add_counts(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    return _bounded(pl.concat([first, second]).group_by("value").sum())


def is_complete(counts: pl.DataFrame) -> bool:
    return counts.height <= MAX_LEVELS


def stand_in(counts: pl.DataFrame, name: str) -> pl.Series:
    """A column with these values and counts; or, if that would be long, these proportions."""
    ordered = counts.sort("value")
    sizes = ordered["count"].to_numpy()
    sizes = np.ceil(sizes * min(1.0, _STAND_IN_ROWS / max(sizes.sum(), 1))).astype(np.int64)
    return ordered["value"].gather(np.arange(len(sizes)).repeat(sizes)).alias(name)


def _bounded(counts: pl.DataFrame) -> pl.DataFrame:
    if not is_complete(counts):
        counts = counts.bottom_k(MAX_LEVELS + 1, by=pl.col("value").hash())
    return detached(counts)
