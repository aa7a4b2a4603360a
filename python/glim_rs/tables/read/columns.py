"""Give each column its type, and check its values."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from glim_rs.tables.cells import is_number, shorten
from glim_rs.tables.conventions import without_markers
from glim_rs.tables.read.levels import as_booleans, as_written, distinct_cells, tidy_text
from glim_rs.tables.read.names import is_id_name, kept_as_text, match_names
from glim_rs.tables.read.numbers import (
    Numerals,
    find_numbers,
    may_be_numbers,
    plain_decimal_commas,
    plain_integers,
)
from glim_rs.tables.read.options import Options, flag

_SAMPLE = 20_000


class Cells(NamedTuple):
    """Rows of data as their file holds them."""

    frame: pl.DataFrame
    untyped: Collection[str] = ()
    """The columns whose type the file leaves open."""
    separator: str | None = None
    """None unless the cells come from delimited text."""
    spare: frozenset[str] = frozenset()
    """Columns to leave out, if they are spare in every batch."""


def settle_columns(cells: Cells, options: Options) -> pl.DataFrame:
    """Infer the types of the untyped text columns, and tidy every column."""
    frame, untyped, separator = cells.frame, set(cells.untyped), cells.separator
    guarded = separator is not None
    kept = kept_as_text(frame.columns, options)
    # What is not to be parsed is left as it is, if its file has given it a type.
    untouched = kept - match_names(options.text, frame.columns) - untyped
    columns: dict[str, pl.Series | Numerals] = {}
    for column in frame:
        name = column.name
        if name in untouched:
            continue
        if name in kept and not column.dtype.is_nested():
            columns[name] = as_written(_without_nan(column), options, guarded=guarded)
        elif column.dtype != pl.String:
            columns[name] = column
        elif name in untyped:
            columns[name] = _infer(column, options, guarded)
        else:
            columns[name] = _stored_text(column, options)

    shown = _marks_shown(columns.values(), guarded)
    settled = {}
    for name, found in columns.items():
        if isinstance(found, Numerals):
            found = found.parse(_decimal_mark(found, shown, separator, options))
        settled[name] = _check_numbers(found.alias(name), options)
    return pl.DataFrame([settled.get(column.name, column) for column in frame])


def _infer(column: pl.Series, options: Options, guarded: bool) -> pl.Series | Numerals:
    column = without_markers(column, options.missing)
    if (whole := plain_integers(column)) is not None:
        return whole
    if (commas := plain_decimal_commas(column, options)) is not None:
        return commas
    # The first cells can spare a column of numbers the search for its distinct cells.
    distinct = None if may_be_numbers(column.head(100)) else distinct_cells(column)
    if (booleans := as_booleans(column)) is not None:
        return booleans
    # Among so many distinct cells, numbers matter only if they are common.
    if distinct is None or may_be_numbers(distinct.sample(min(len(distinct), _SAMPLE), seed=0)):
        numbers = find_numbers(column, options)
        if numbers is not None:
            return numbers
    if distinct is None:
        distinct = distinct_cells(column)
    return tidy_text(column, distinct, options, guarded=guarded)


def _stored_text(column: pl.Series, options: Options) -> pl.Series:
    """A column that its file declares to be text stays so, but not silently if it is numbers."""
    text = tidy_text(column, distinct_cells(column), options, guarded=False)
    cells = text.drop_nulls().head(1000).to_list()
    is_id = is_id_name(text.name) or any(re.match(r"0\d|\d{19}", cell) for cell in cells)
    if not is_id and sum(map(is_number, cells)) > 0.9 * len(cells):
        options.notice(
            f"column {text.name!r} stores numbers such as {shorten(cells[0])} as text, and stays "
            f"text. Save it as numbers, or confirm with {flag('text', text.name)}."
        )
    return text


def _marks_shown(columns: Collection[pl.Series | Numerals], from_text: bool) -> set[str]:
    """The decimal marks that some column of the file proves."""
    shown = set()
    for column in columns:
        if isinstance(column, Numerals):
            if len(column.marks) == 1:
                shown.add(column.marks)
        elif from_text and column.dtype.is_float() and column.count():
            shown.add(".")
    return shown


def _decimal_mark(
    numerals: Numerals, shown: set[str], separator: str | None, options: Options
) -> str:
    row = numerals.first_ambiguous()
    if row is None:
        return numerals.marks[0]
    if len(shown) == 1:
        return next(iter(shown))
    bare = numerals.bare[row]
    # No program writes bare thousands points between commas, and JSON and Excel use the point.
    if separator in (",", None) and "," not in shown and "." in bare:
        return "."
    point, comma = (f"{numerals.parse(mark)[row]:g}" for mark in ".,")
    raise options.error(
        f"in column {numerals.written.name!r}, {shorten(numerals.written[row])} (data row "
        f"{row + 1:,}) is {point} with {flag('decimal', '.')} or {comma} with "
        f"{flag('decimal', ',')}, and the rest of the file does not tell which. Choose one."
    )


def _without_nan(column: pl.Series) -> pl.Series:
    return column.fill_nan(None) if column.dtype.is_float() else column


def _check_numbers(column: pl.Series, options: Options) -> pl.Series:
    if not (column.dtype.is_float() or column.dtype.is_integer()):
        return column
    column = without_markers(column, options.missing)
    # A sum is the quickest way to see that every value is finite.
    if column.dtype.is_integer() or math.isfinite(column.sum()):
        return column
    rows = column.is_infinite().arg_true()
    if len(rows):
        raise options.error(
            f"column {column.name!r} has an infinite value in data row {rows[0] + 1:,}. Correct "
            f"it, or mark it as a gap with {flag('missing', str(column[rows[0]]))}."
        )
    return _without_nan(column)
