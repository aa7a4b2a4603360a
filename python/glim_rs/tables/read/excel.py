"""Read one sheet of a workbook."""

from typing import Any

import polars as pl

from glim_rs.errors import import_extra
from glim_rs.tables.levels import fold
from glim_rs.tables.read.columns import Cells
from glim_rs.tables.read.layout import HEAD_ROWS, Layout, find_layout
from glim_rs.tables.read.names import kept_as_text
from glim_rs.tables.read.numbers import whole_if_possible
from glim_rs.tables.read.options import Options, flag
from glim_rs.tables.read.rows import keep_data, spare_columns


def read_excel(data: bytes, options: Options) -> Cells:
    """The sheet's rows of data: numbers, dates and booleans as such, the rest as text."""
    fastexcel = import_extra("fastexcel", "excel", f"Reading {options.file}")
    with options.reading("a workbook without a password"):
        book = fastexcel.read_excel(data)
        sheet, head = _choose_sheet(book, options)
        layout = find_layout([list(row) for row in head.fill_null("").rows()], options)
        frame = _body(book, sheet, layout, kept_as_text(layout.names, options))
    if frame.is_empty():
        return Cells(frame)
    frame = pl.DataFrame([whole_if_possible(c) for c in keep_data(frame, layout, options)])
    return Cells(frame, frame.columns, None, spare_columns(frame, layout, options))


def _load(book: Any, sheet: str, skip_rows: int, **settings: Any) -> pl.DataFrame:
    loaded = book.load_sheet(
        sheet, header_row=None, skip_rows=skip_rows, schema_sample_rows=None, **settings
    )
    frame: pl.DataFrame = loaded.to_polars()
    return frame


def _head(book: Any, sheet: str) -> pl.DataFrame:
    return _load(book, sheet, 0, n_rows=HEAD_ROWS, dtypes="string")


def _choose_sheet(book: Any, options: Options) -> tuple[str, pl.DataFrame]:
    names: list[str] = book.sheet_names
    listed = ", ".join(map(repr, names))
    if options.sheet is not None:
        wanted = str(options.sheet)
        found = [
            *(name for name in names if name == options.sheet),
            *(name for name in names if fold(name) == fold(wanted)),
            *(name for number, name in enumerate(names, 1) if str(number) == wanted),
        ]
        if not found:
            raise options.error(
                f"has no sheet {options.sheet!r}. Give {flag('sheet')} one of {listed}, "
                "or its number, counting from 1."
            )
        return found[0], _head(book, found[0])

    heads = {name: head for name in names if not (head := _head(book, name)).is_empty()}
    if not heads:
        raise options.error("is empty.")
    # A cover sheet or a page of notes is no second table.
    tables = [name for name, head in heads.items() if min(head.shape) > 1] or list(heads)
    if len(tables) > 1:
        shown = [name for name in tables if book.load_sheet(name, n_rows=0).visible == "visible"]
        tables = shown or tables
    if len(tables) > 1:
        raise options.error(
            f"has tables in the sheets {', '.join(map(repr, tables))}. "
            f"Choose one with {flag('sheet')}."
        )
    return tables[0], heads[tables[0]]


def _body(book: Any, sheet: str, layout: Layout, kept: set[str]) -> pl.DataFrame:
    cells = _load(book, sheet, layout.start)
    numbers = texts = None
    columns = []
    for name, column in zip(layout.names, cells, strict=False):
        if name in kept and column.dtype != pl.String and column.has_nulls():
            # Words such as NA come as gaps, unless text is asked for.
            if texts is None:
                texts = _load(book, sheet, layout.start, dtypes="string")
            if texts[column.name].null_count() < column.null_count():
                column = whole_if_possible(column).cast(pl.String).fill_null(texts[column.name])
        elif column.dtype == pl.Null:
            column = column.cast(pl.String)
        elif (
            column.dtype == pl.String and (rounded := column.cast(pl.Float64, strict=False)).count()
        ):
            # Numbers in a column with some text come rounded to nine places.
            if numbers is None:
                numbers = _load(book, sheet, layout.start, dtypes="float")
            exact = numbers[column.name]
            column = exact.cast(pl.String).zip_with((exact != rounded).fill_null(False), column)
        columns.append(column.alias(name))
    return pl.DataFrame(columns)
