"""A table as batches of rows that can be read in any order, and in any process.

A table in memory is one batch.
"""

import dataclasses
import io
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import polars as pl

from glim_rs.errors import GlimError, named, silenced
from glim_rs.scratch import scratch_folder
from glim_rs.tables.read.buffer import Data
from glim_rs.tables.read.columns import Cells, settle_columns
from glim_rs.tables.read.delimited import read_delimited
from glim_rs.tables.read.excel import read_excel
from glim_rs.tables.read.options import Options
from glim_rs.tables.read.parquet import count_rows, scan_file, scan_folder
from glim_rs.tables.read.source import STATS, load
from glim_rs.tables.read.spans import Span, first_rows, row_spans
from glim_rs.tables.read.stats import count_stats_rows, read_stats
from glim_rs.tables.read.typed import read_arrow, read_jsonl

_CELL_BYTES = 24  # What a cell may take in memory beyond its text.
_COLUMNS_AT_ONCE = 64  # However few rows are wanted, a whole page of each column is read.
_PROBE_ROWS = 256


@dataclass(frozen=True)
class FileBatch:
    """A whole file, in any format; subclasses are parts of one."""

    options: Options
    path: Path
    lead: int
    """How many of the first rows in `cells` are there as context, and are not the batch's own."""
    reader: Callable[[Cells], pl.DataFrame] | None = dataclasses.field(default=None, kw_only=True)
    """Gives the cells their types, in place of the usual rules."""

    def cells(self, names: Sequence[str] | None = None) -> Cells:
        """Every column, or at least those in `names`."""
        kind, data = load(self.path, self.options)
        return _parse(kind, data, self.path, self.options)

    def rows_before(self) -> int:
        return 0

    def settle(self, cells: Cells, names: Sequence[str]) -> pl.DataFrame:
        """These columns with their types. An error counts rows from the start of the file."""

        def in_file(found: re.Match[str]) -> str:
            row = int(found[0].replace(",", ""))
            return f"{row + self.rows_before() - self.lead if row > self.lead else row:,}"

        cells = cells._replace(frame=cells.frame[:, [*names]])
        try:
            return self.reader(cells) if self.reader else settle_columns(cells, self.options)
        except GlimError as error:
            message = re.sub(r"(?<=data row )\d+(,\d{3})*", in_file, str(error), count=1)
            raise GlimError(message) from None


@dataclass(frozen=True)
class TextBatch(FileBatch):
    """Lines of delimited text. They are read behind the file's first rows, which decide
    the separator, the header and the types in the same way for every batch."""

    spans: Sequence[Span]
    index: int

    def cells(self, names: Sequence[str] | None = None) -> Cells:
        span = self.spans[self.index]
        with self.options.opening(), self.path.open("rb") as file:
            data = file.read(self.spans[0].start)
            file.seek(span.start)
            data += file.read(span.stop - span.start)
        left_out = span.lines_before - self.spans[0].lines_before
        return read_delimited(self.path, data, self.options, left_out)

    def rows_before(self) -> int:
        # Blank lines are no rows, so only reading tells.
        earlier = (dataclasses.replace(self, index=k) for k in range(self.index))
        return self.lead + sum(batch.cells().frame.height - self.lead for batch in earlier)


@dataclass(frozen=True)
class RowBatch(FileBatch):
    """`rows` rows from row `start`, of a format that can skip to a row."""

    start: int
    rows: int

    def rows_before(self) -> int:
        return self.start


@dataclass(frozen=True)
class ParquetBatch(RowBatch):
    scan: pl.LazyFrame
    schema: pl.Schema
    file: str
    """For messages: the file in the folder."""

    def cells(self, names: Sequence[str] | None = None) -> Cells:
        with dataclasses.replace(self.options, file=self.file).reading("Parquet"):
            wanted = [*(self.schema if names is None else names)]
            rows, step = self.scan.slice(self.start, self.rows), _COLUMNS_AT_ONCE
            parts = [
                rows.select(wanted[k : k + step]).collect() for k in range(0, len(wanted), step)
            ]
        return Cells(pl.DataFrame([column for part in parts for column in part]).rechunk())

    def settle(self, cells: Cells, names: Sequence[str]) -> pl.DataFrame:
        try:
            return super().settle(cells, names)
        except GlimError as error:
            raise GlimError(self.file + str(error).removeprefix(self.options.file)) from None


@dataclass(frozen=True)
class StatsBatch(RowBatch):
    kind: str

    def cells(self, names: Sequence[str] | None = None) -> Cells:
        part = {"row_offset": self.start, "row_limit": self.rows}
        return Cells(read_stats(self.path, self.kind, self.options, **part))


Rows = TypeVar("Rows", bound=RowBatch)


def open_batches(path: Path, options: Options, size: int | None = None) -> Sequence[FileBatch]:
    """Batches that take about `size` bytes of memory each; without a size, a single one."""
    path = path.expanduser().absolute()
    if os.path.isdir(path):
        return _parquet_batches(path, scan_folder(path, options), options, size)
    if size is None:
        return [FileBatch(options, path, 0)]
    if os.path.exists(path) and not path.is_file():
        raise options.error("can be read only once. Save it as a file first.")
    kind, data = load(path, options, unpack=False)
    if kind == "parquet":
        return _parquet_batches(path, {options.file: scan_file(path, options)}, options, size)
    start = data[:4096]
    is_wide = start[:2] in (b"\xff\xfe", b"\xfe\xff") or start.count(0) > len(start) / 4
    # The batches give their notices when they are read.
    with silenced():
        if kind in STATS:
            rows = count_stats_rows(path, kind, options)
            return _split(StatsBatch(options, path, 0, 0, rows, kind), size)
        if kind == "delimited" and not is_wide:
            return _text_batches(path, options, size)
    faults = {"packed": "compressed or a workbook", "delimited": "not UTF-8 text"}
    instead = named("read it whole with read_table", "leave out --memory and --scheduler")
    raise options.error(
        f"is {faults.get(kind, f'in the {kind} format')}, and cannot be read in pieces. Save it "
        f"as Parquet or as plain CSV in UTF-8, or {instead}."
    )


def _parse(kind: str, data: Data, path: Path, options: Options) -> Cells:
    if kind == "delimited":
        return read_delimited(path, data, options)
    if kind == "parquet":
        scan = scan_file(io.BytesIO(data) if isinstance(data, bytes) else path, options)
        with options.reading("Parquet"):
            return Cells(scan.collect())
    if kind not in STATS:
        readers = {"excel": read_excel, "jsonl": read_jsonl, "arrow": read_arrow}
        return readers[kind](data[:], options)
    if not isinstance(data, bytes):
        return Cells(read_stats(path, kind, options))
    with options.opening(), scratch_folder() as folder:  # pyreadstat wants a plain file.
        (folder / "table").write_bytes(data)
        return Cells(read_stats(folder / "table", kind, options))


def _text_batches(path: Path, options: Options, size: int) -> list[TextBatch]:
    with options.opening(), path.open("rb") as file:
        head = first_rows(file)
        first = read_delimited(path, head, options).frame
        swelling = 1 + _CELL_BYTES * first.height * first.width / len(head)
        spans = row_spans(file, head, max(int(size / swelling), 1024))
    return [TextBatch(options, path, first.height if k else 0, spans, k) for k in range(len(spans))]


def _parquet_batches(
    path: Path, scans: dict[str, pl.LazyFrame], options: Options, size: int | None
) -> list[ParquetBatch]:
    batches = []
    for file, scan in (scans if size else {options.file: pl.concat(scans.values())}).items():
        rows, schema = count_rows(scan, options), scan.collect_schema()
        whole = ParquetBatch(options, path, 0, 0, rows, scan, schema, file)
        batches += _split(whole, size) if size else [whole]
    return batches


def _split(whole: Rows, size: int) -> list[Rows]:
    """Equal parts of about `size` bytes, as judged by the first rows."""
    if not whole.rows:
        raise whole.options.error("has no rows of data.")
    head = dataclasses.replace(whole, rows=min(whole.rows, _PROBE_ROWS)).cells().frame
    row_bytes = sum(
        8 if column.dtype.is_numeric() else 16 + int(column.estimated_size()) // head.height
        for column in head
    )
    count = min(whole.rows, -(-whole.rows * row_bytes // size))
    bounds = pairwise(k * whole.rows // count for k in range(count + 1))
    return [dataclasses.replace(whole, start=start, rows=stop - start) for start, stop in bounds]
