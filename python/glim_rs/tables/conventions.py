"""The options of `read_table` that change what cells mean, as model and game files store them.

A separator, a sheet and column names are not among them: they describe one file's layout, and a
file that needs them is refused without them.
"""

import codecs
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from glim_rs import checks
from glim_rs.errors import GlimError
from glim_rs.tables.cells import PADDING

KEYS = ("missing", "text", "decimal", "encoding")


def checked_conventions(fields: Any) -> dict[str, Any]:
    """The options in a file's `reading` table, without empty ones."""
    if not isinstance(fields, Mapping):
        raise GlimError('reading must be a table of options, such as missing = ["-9"].')
    checked: dict[str, Any] = {}
    for name, value in fields.items():
        checks.one_of(name, "A key of reading", KEYS)
        if name == "decimal":
            checked[name] = checks.one_of(value, "reading.decimal", [".", ","])
        elif name == "encoding":
            try:
                codecs.lookup(value)
            except (LookupError, TypeError, ValueError) as error:
                raise GlimError(f"reading.encoding names no known encoding: {value!r}.") from error
            checked[name] = value
        elif not isinstance(value, list) or any(type(v) not in (str, int, float) for v in value):
            raise GlimError(f"reading.{name} must be a list of text or numbers, not {value!r}.")
        elif value:
            checked[name] = [str(item) for item in value]
    return checked


def without_markers(column: pl.Series, markers: Sequence[str]) -> pl.Series:
    """The column with nulls for `markers`."""
    if markers and column.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = column.cast(pl.String)
        return text.set(text.str.strip_chars(PADDING).is_in(markers).fill_null(False), None)
    if column.dtype.is_integer() or column.dtype.is_float():
        for marker in markers:
            with suppress(ValueError):
                # As a float, a long whole number would match its neighbors too.
                value = int(marker) if re.fullmatch(r"-?\d{1,18}", marker) else float(marker)
                column = column.set(column.eq_missing(value), None)
    return column
