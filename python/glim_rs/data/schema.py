"""Which columns are features, and the levels of the categorical ones."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.checks import Key, listing
from glim_rs.data.columns import Columns
from glim_rs.data.leaks import warn_of_leaky_columns
from glim_rs.data.levels import LevelIndex, level_name, present
from glim_rs.data.screen import set_aside
from glim_rs.errors import GlimError, warn

MAX_LEVELS = 10_000
"""A categorical column with more distinct values is refused."""
KEPT_LEVELS = 100
"""Beyond the commonest this many, levels share one weight."""


@dataclass(frozen=True)
class Schema:
    """Positions in one table."""

    numeric: Sequence[int]
    levels: Mapping[int, Sequence[str]] = field(default_factory=dict)


def unusable(columns: Columns, keep: Collection[int] = ()) -> dict[int, str]:
    """The columns that are no features, with the reason. A bare matrix is taken as it is."""
    if not columns.is_named and None not in {*map(columns.dtype, range(len(columns.keys)))}:
        return {}
    positions = {str(key): position for position, key in enumerate(columns.keys)}
    frame = pl.DataFrame({name: columns.series(position) for name, position in positions.items()})
    reasons = set_aside(frame, keep=[name for name, at in positions.items() if at in keep])
    return {positions[name]: reason for name, reason in reasons.items()}


def warn_of_unusable(columns: Columns, reasons: Mapping[int, str]) -> None:
    if reasons:
        shown = [f"{columns.keys[at]!r} ({reason})" for at, reason in reasons.items()]
        more = f" and {len(shown) - 12} more" if len(shown) > 12 else ""
        warn(f"Set aside, not used as features: {', '.join(shown[:12])}{more}.")


def infer_schema(
    columns: Columns,
    numeric: Collection[int],
    categorical: Mapping[int, Sequence[str]],
    excluded: Collection[int],
) -> Schema:
    """Decide each column's role. The game has named the `numeric` and `categorical` ones."""
    reasons = unusable(columns, keep={*numeric, *categorical, *excluded})
    warn_of_unusable(columns, reasons)
    numbers, levels = [], {}
    for position, key in enumerate(columns.keys):
        if position in reasons or position in excluded:
            continue
        if position in categorical:
            levels[position] = _levels(columns.series(position), key, categorical[position])
        elif position in numeric or columns.dtype(position) is not None:
            numbers.append(position)
        else:
            _warn_if_numbers(columns.series(position), key)
            levels[position] = _levels(columns.series(position), key, [])
    if not numbers and not levels:
        raise GlimError("The table has no column that can be used as a feature.")
    return Schema(numbers, levels)


def warn_of_leaks(columns: Columns, schema: Schema, qualified: NDArray[np.bool_]) -> None:
    if not columns.is_named:
        return
    used = [*schema.numeric, *schema.levels]
    frame = pl.DataFrame({str(columns.keys[at]): columns.series(at) for at in used})
    warn_of_leaky_columns(frame, qualified)


def _levels(series: pl.Series, key: Key, named: Sequence[str]) -> list[str]:
    counts = present(series).drop_nulls().alias("level").value_counts()
    if counts.height > MAX_LEVELS:
        raise GlimError(
            f"Column {key!r} has {counts.height:,} distinct values; the limit for a category is "
            f"{MAX_LEVELS:,}. Group its values, or leave it out (--ignore)."
        )
    ranked = sorted((-count, level_name(level)) for level, count in counts.iter_rows())
    names = [name for _, name in ranked]
    index = LevelIndex(names)
    found = {level: index.find(level) for level in named}
    absent = [level for level, at in found.items() if at is None]
    if absent:
        warn(f"The game prices {listing(absent)} in column {key!r}, but no training row has that.")
    kept = {*names[:KEPT_LEVELS], *absent, *(names[at] for at in found.values() if at is not None)}
    if len(names) > KEPT_LEVELS:
        warn(
            f"Column {key!r} has {len(names):,} levels; those past the commonest {KEPT_LEVELS} "
            "share one weight."
        )
    return sorted(kept)


def _warn_if_numbers(series: pl.Series, key: Key) -> None:
    if series.dtype != pl.String:
        return
    cells = series.drop_nulls().head(10_000).str.strip_chars()
    numbers = cells.str.replace_all(",", "").cast(pl.Float64, strict=False)
    if numbers.count() > 0.8 * len(cells) and numbers.n_unique() > 2:
        warn(
            f"Column {key!r} is text that looks like numbers, and is used as categories. Convert "
            "it to numbers if it is a quantity."
        )
