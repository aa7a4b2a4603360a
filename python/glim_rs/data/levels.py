"""Levels of categorical columns and labels. A level is known by its spelling as text."""

import numbers
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.checks import Key, listing
from glim_rs.data.cells import PADDING, TEXT_GAPS
from glim_rs.errors import GlimError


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


def level_codes(series: pl.Series, levels: Sequence[str]) -> tuple[NDArray[np.uint32], list[str]]:
    """Each row's index in `levels`, and the values that are not among them.

    Those get the code `len(levels)`, and missing values the one after it.
    """
    series, index = present(series), LevelIndex(levels)
    values = series.drop_nulls().unique(maintain_order=True)
    found = [index.find(value) for value in values]
    for at, value in enumerate(values):
        if found[at] is None and str(value).strip(PADDING).strip() in TEXT_GAPS:
            found[at] = len(levels) + 1
    codes = pl.Series([len(levels) if code is None else code for code in found], dtype=pl.UInt32)
    coded = series.replace_strict(values, codes, default=len(levels) + 1, return_dtype=pl.UInt32)
    unknown = [level_name(value) for value, code in zip(values, found, strict=True) if code is None]
    return np.ascontiguousarray(coded.to_numpy(), dtype=np.uint32), unknown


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
