"""A file of delimited text in pieces.

Each piece is read, by the ordinary reader, behind a copy of the file's first rows. Those decide
the separator and the header, so every piece gets the same ones.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import polars as pl

from glim_rs.tables.read.columns import settle_columns
from glim_rs.tables.read.delimited import read_delimited
from glim_rs.tables.read.layout import HEAD_ROWS, Layout
from glim_rs.tables.read.options import Options
from glim_rs.tables.read.rows import keep_data
from glim_rs.tables.read.source import load
from glim_rs.errors import GlimError
from glim_rs.tables.messages import DATA_ROW, listening, shifted

_HEAD_BYTES = 1 << 20
_CELL_BYTES = 24
"""What a cell may take in memory beyond its text."""
_PACKED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04")


class _Span(NamedTuple):
    start: int
    stop: int
    lines_before: int


@dataclass(frozen=True)
class TextPiece:
    """The span at `index`. All but the first are read behind the bytes before `head.start`."""

    options: Options
    path: Path
    head: _Span
    spans: Sequence[_Span]
    index: int
    separator: str
    unnamed: frozenset[str]
    lead: int
    """How many rows of `cells` come from the head, and are not the piece's own."""

    def cells(self, names: Sequence[str] | None = None) -> pl.DataFrame:
        span = self.spans[self.index]
        with _opened(self.path, self.options) as file:
            data = file.read(self.head.start if self.index else 0)
            file.seek(span.start)
            data += file.read(span.stop - span.start)
        with self._placed():
            frame = _read(self.path, data, self.options)[0]
        return frame if names is None else frame[:, list(names)]

    def settle(self, cells: pl.DataFrame) -> pl.DataFrame:
        with self._placed():
            untyped = cells.columns
            return settle_columns(cells, self.options, untyped=untyped, separator=self.separator)

    @contextmanager
    def _placed(self) -> Iterator[None]:
        try:
            yield
        except GlimError as error:
            if not self.index:
                raise
            message = str(error)
            found = re.search(DATA_ROW, message)
            if found and int(found[1].replace(",", "")) > self.lead:
                # Blank lines are no rows, so only reading tells how many came before.
                before = (dataclasses.replace(self, index=k) for k in range(self.index))
                rows = sum(piece.cells().height - self.lead for piece in before)
                message = shifted(message, DATA_ROW, rows)
            lines = self.spans[self.index].lines_before - self.head.lines_before
            raise GlimError(shifted(message, r"line (\d+)", lines)) from error


def text_pieces(path: Path, options: Options, block_bytes: int) -> list[TextPiece]:
    with _opened(path, options) as file:
        start = file.read(_HEAD_BYTES)
        _check_plain(path, start, options)
        end = b"\n" if b"\n" in start else b"\r"
        head = _first_rows(start, end, is_all=len(start) < _HEAD_BYTES)
        with listening({}):
            first, layout, separator = _read(path, head, options)
        swelling = 1 + _CELL_BYTES * first.height * first.width / len(head)
        file.seek(len(head))
        behind = _Span(len(head), len(head), head.count(end))
        spans = [*_spans(file, behind, max(int(block_bytes / swelling), 1024), end)] or [behind]
    spans[0] = _Span(0, spans[0].stop, 0)
    about = (separator, layout.unnamed)
    return [
        TextPiece(options, path.absolute(), behind, spans, k, *about, first.height if k else 0)
        for k in range(len(spans))
    ]


def _read(path: Path, data: bytes, options: Options) -> tuple[pl.DataFrame, Layout, str]:
    frame, layout, separator = read_delimited(path, data, options)
    # Whether a column without a name is empty shows only in the whole file.
    named = dataclasses.replace(layout, unnamed=frozenset())
    return keep_data(frame, named, options), layout, separator


def _check_plain(path: Path, start: bytes, options: Options) -> None:
    if start.startswith(_PACKED):
        fault = "is compressed or a workbook"
    elif start[:2] in (b"\xff\xfe", b"\xfe\xff") or start[:4096].count(0) > len(start[:4096]) / 4:
        fault = "is not UTF-8 text"
    elif (kind := load(path, options)[0]) != "delimited":
        fault = f"is in the {kind} format"
    else:
        return
    raise options.error(
        f"{fault}, and cannot be read in pieces. Save it as Parquet or as plain CSV in UTF-8, or "
        "leave out --memory and --scheduler."
    )


def _first_rows(start: bytes, end: bytes, is_all: bool) -> bytes:
    at, rows, quotes = 0, 0, 0
    while rows < HEAD_ROWS and (stop := start.find(end, at) + 1):
        quotes += start.count(b'"', at, stop)
        at, rows = stop, rows + (quotes % 2 == 0)
    if rows >= HEAD_ROWS:
        return start[:at]
    return start if is_all else start[: _last_row_end(start, end) or None]


def _spans(file: BinaryIO, first: _Span, size: int, end: bytes) -> Iterator[_Span]:
    start, lines, rest = first.start, first.lines_before, b""
    while more := file.read(size):
        rest += more
        if stop := _last_row_end(rest, end, patient=len(rest) < size + _HEAD_BYTES):
            yield _Span(start, start + stop, lines)
            start, lines, rest = start + stop, lines + rest.count(end, 0, stop), rest[stop:]
    if rest:
        yield _Span(start, start + len(rest), lines)


def _last_row_end(data: bytes, end: bytes, patient: bool = False) -> int:
    """Just past the last line end outside quotes. Without one, 0 if `patient`; or else the quote
    is taken for a stray one, as in 5'10"."""
    stop = last = data.rfind(end) + 1
    quotes = data.count(b'"', 0, stop)
    while quotes % 2 and stop:
        before = data.rfind(end, 0, data.rfind(b'"', 0, stop)) + 1
        quotes, stop = quotes - data.count(b'"', before, stop), before
    return stop or (0 if patient else last)


@contextmanager
def _opened(path: Path, options: Options) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise options.error(f"cannot be read: {error.strerror or error}.") from error
