"""How often each value of a column occurs, in bounded memory."""

import numpy as np
import polars as pl

from glim_rs.tables.levels import MAX_LEVELS
from glim_rs.tables.of_polars import detached

_STAND_IN_ROWS = 200_000
_HASHES = 2**64


def count_values(column: pl.Series) -> pl.DataFrame:
    """Columns `value` and `count`. Of more than `MAX_LEVELS` values, those with the lowest hashes
    are kept, one too many: a sample of the values, each with its full count."""
    values = column.drop_nulls().alias("value")
    if len(values) > 4 * MAX_LEVELS:
        # Counting ids is slow, so leave only twice as many as are kept.
        hashes = values.hash()
        share = 2 * MAX_LEVELS / hashes.to_frame().select(pl.first().approx_n_unique()).item()
        values = values.filter(hashes < int(share * _HASHES)) if share < 1 else values
    return _bounded(values.value_counts().cast({"count": pl.Int64}))


def add_counts(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    return _bounded(pl.concat([first, second]).group_by("value").sum())


def is_complete(counts: pl.DataFrame) -> bool:
    return counts.height <= MAX_LEVELS


def distinct_values(counts: pl.DataFrame) -> float:
    """How many the column has. Past `MAX_LEVELS` it is an estimate, good to about 1%."""
    if is_complete(counts):
        return counts.height
    return MAX_LEVELS * _HASHES / float(counts["value"].hash().to_numpy().max())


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
