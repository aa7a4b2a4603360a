"""Levels of categorical columns and labels. A level is known by its spelling as text."""

import numbers
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.checks import Key, listing
from glim_rs.errors import GlimError
from glim_rs.tables.cells import PADDING, TEXT_GAPS

MAX_LEVELS = 10_000
"""A categorical column with more distinct values is refused."""
FIRST_ROWS = 4096


def level_name(value: Any) -> str:
    """30, 30.0 and "30" are one level."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real) and float(value).is_integer():
        return str(int(float(value)))
    return str(value)


def fold(text: str) -> str:
    """A name or a level without its case and padding."""
    return unicodedata.normalize("NFC", text).strip(PADDING).strip().casefold()


class LevelIndex:
    """Finds a level by its exact spelling, or else without regard to case and padding."""

    def __init__(self, levels: Iterable[Any]) -> None:
        names = [level_name(level) for level in levels]
        self._exact = {name: index for index, name in enumerate(names)}
        self._loose = {_loose(name): index for index, name in reversed(list(enumerate(names)))}

    def find(self, value: Any) -> int | None:
        name = level_name(value)
        found = self._exact.get(name, self._exact.get(name.strip(PADDING)))
        return self._loose.get(_loose(name)) if found is None else found


def _loose(name: str) -> str:
    whole, point, fraction = fold(name).partition(".")
    is_whole = point and whole.lstrip("-").isdigit() and not fraction.strip("0")
    return whole if is_whole else fold(name).removesuffix(".") or fold(name)


def present(series: pl.Series) -> pl.Series:
    """The column with NaN as missing, in a type whose values Python can spell."""
    if series.dtype == pl.Float32:
        # Through text, so that 0.1 is spelled as it was written.
        return series.fill_nan(None).cast(pl.String).cast(pl.Float64)
    if series.dtype.is_float():
        return series.fill_nan(None)
    return series.cast(pl.String) if series.dtype in (pl.Categorical, pl.Enum, pl.Null) else series


class Levels(NamedTuple):
    """A column's distinct values by name, and each row's place among them. The place after the
    last is for a missing value."""

    names: list[str]
    places: NDArray[np.uint32]

    @classmethod
    def of(cls, series: pl.Series) -> "Levels":
        if series.dtype in (pl.String, pl.Categorical, pl.Enum):
            # The first rows have most levels, and a lookup is quicker than hashing twice.
            names = series.head(FIRST_ROWS).drop_nulls().unique(maintain_order=True).cast(pl.String)
            places = series.cast(pl.Enum(names), strict=False).to_physical().cast(pl.UInt32)
            if places.null_count() > series.null_count():
                late = np.flatnonzero((places.is_null() & series.is_not_null()).to_numpy())
                others = cls._of_any(series.gather(late))
                places.scatter(late, others.places + len(names))
                names = pl.concat([names, pl.Series(others.names, dtype=pl.String)])
            return cls(names.to_list(), places.fill_null(len(names)).to_numpy())
        return cls._of_any(series)

    @classmethod
    def _of_any(cls, series: pl.Series) -> "Levels":
        series = present(series)
        values = series.drop_nulls().unique(maintain_order=True)
        order = pl.int_range(len(values), dtype=pl.UInt32, eager=True)
        places = series.replace_strict(values, order, default=len(values), return_dtype=pl.UInt32)
        return cls([*map(level_name, values)], places.to_numpy())

    @classmethod
    def of_numbers(cls, values: NDArray[Any], absent: Any = False) -> "Levels":
        """As `of`, without Polars. NaN is missing too."""
        absent = absent | (values != values)
        own = np.unique(values[~absent])
        places = np.where(absent, len(own), np.searchsorted(own, values))
        return cls([*map(level_name, own)], places.astype(np.uint32))

    def counts(self) -> Counter[str]:
        """The rows of each level that occurs."""
        counts, sizes = Counter[str](), np.bincount(self.places).tolist()
        for name, size in zip(self.names, sizes, strict=False):
            counts[name] += size
        return +counts

    def coded(self, levels: Sequence[str]) -> tuple[NDArray[np.uint32], list[str]]:
        """Each row's index in `levels`, and the names that are not among them.

        Those get the code `len(levels)`, and missing values the one after it.
        """
        index, other, missing = LevelIndex(levels), len(levels), len(levels) + 1

        def code(name: str) -> int:
            found, is_gap = index.find(name), name.strip(PADDING).strip() in TEXT_GAPS
            return (missing if is_gap else other) if found is None else found

        by_place = np.array([*map(code, self.names), missing], dtype=np.uint32)
        codes = by_place.take(self.places)
        unknown = np.unique(self.places[codes == other]).tolist() if other in by_place else []
        return codes, [self.names[at] for at in unknown]


def typed_levels(text: pl.Series, dtype: pl.DataType, column: Key) -> pl.Series:
    """Level names as values of a column's own type."""
    if dtype == pl.Boolean:
        return text.str.to_lowercase() == "true"
    typed = text.cast(dtype, strict=False)
    if typed.null_count():
        levels = listing(text.filter(typed.is_null()).unique(maintain_order=True))
        raise GlimError(
            f"People switch to {levels} in column {column!r}, which its type {dtype} cannot hold. "
            "Convert the column to text."
        )
    return typed
