"""Drop the rows and columns of a sheet or text file that are not data."""

import re

import polars as pl

from glim_rs.tables.cells import PADDING, is_word, shorten
from glim_rs.tables.read.layout import Layout
from glim_rs.tables.read.options import Options

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_LONGEST_FOOTER = 20


def keep_data(frame: pl.DataFrame, layout: Layout, options: Options) -> pl.DataFrame:
    frame = frame.drop(name for name in layout.unnamed if _is_empty(frame[name]).all())
    frame = _drop_notes(frame, options)
    blank = _blank_rows(frame)
    if blank is not None:
        frame = frame.filter(~blank)
    return _drop_total(_drop_repeated_header(frame, options), options)


def _is_empty(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return (column.str.strip_chars(PADDING) == "").fill_null(True)
    return column.is_null()


def _blank_rows(frame: pl.DataFrame) -> pl.Series | None:
    blank = None
    # Numbers are the cheapest to check, and one full column settles it.
    for column in sorted(frame, key=lambda column: column.dtype == pl.String):
        blank = _is_empty(column) if blank is None else blank & _is_empty(column)
        if not blank.any():
            return None
    return blank


def _filled(row: tuple[object, ...]) -> list[str]:
    cells = (str(cell).strip(PADDING) for cell in row if cell is not None)
    return [cell for cell in cells if cell]


def _drop_notes(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    """Drop lone sentences that follow an empty row at the foot of the table."""
    note, cut = "", None
    for count, row in enumerate(reversed(frame.tail(_LONGEST_FOOTER).rows()), 1):
        cells = _filled(row)
        if not cells:
            cut = (count, note) if note else None
        elif frame.width > 1 and cells == _filled(row[:1]) and " " in cells[0]:
            note = cells[0]
        else:
            break
    if cut is None:
        return frame
    options.notice(f"skipped the note below the table, {shorten(cut[1])}.")
    return frame.head(-cut[0])


def _drop_repeated_header(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    """Files joined end to end repeat their header."""
    if frame.width < 2 or any(dtype != pl.String for dtype in frame.dtypes):
        return frame
    repeated = pl.repeat(True, frame.height, eager=True)
    for column in frame:
        repeated &= column.str.strip_chars(PADDING).eq_missing(column.name)
        if not repeated.any():
            return frame
    options.notice(f"skipped {repeated.sum()} row(s) that repeat the header.")
    return frame.filter(~repeated)


def _drop_total(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    if frame.height < 3:
        return frame
    last = frame.row(-1)
    cells = _filled(last)
    if len(cells) < 2 or not _TOTAL.fullmatch(cells[0]) or any(map(is_word, cells[1:])):
        return frame
    labels = frame[:, next(i for i, cell in enumerate(last) if _filled((cell,)))]
    if (labels == labels[-1]).sum() > 1:
        return frame
    options.notice(f"skipped the last row, {shorten(', '.join(cells))}, as a row of totals.")
    return frame.head(-1)
