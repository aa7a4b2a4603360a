"""Cut a file of delimited text between its rows."""

import re
from typing import BinaryIO, NamedTuple

from glim_rs.tables.read.layout import HEAD_ROWS
from glim_rs.tables.read.rows import TOTAL

_HEAD_BYTES = 1 << 20
_LONGEST_BREAK = 30  # Lines between two sections.
# Three filled cells, or two of which the last is a number.
_DATA = re.compile(rb"(?:[^,;\t|\s][^,;\t|]*[,;\t|][,;\t|\s]*){2}[^,;\t|\s]|\S[,;\t| ]+[-\d.]+\s*$")
_TOTALS = re.compile(rf"\W*{TOTAL}".encode())


class Span(NamedTuple):
    start: int
    stop: int
    lines_before: int


def first_rows(file: BinaryIO) -> bytes:
    """Enough rows to show the file's layout."""
    start = file.read(_HEAD_BYTES)
    end, at, rows, quotes = _line_end(start), 0, 0, 0
    while rows < HEAD_ROWS + _LONGEST_BREAK and (stop := start.find(end, at) + 1):
        quotes += start.count(b'"', at, stop)
        at, rows = stop, rows + (quotes % 2 == 0)
    if rows < HEAD_ROWS + _LONGEST_BREAK and len(start) < _HEAD_BYTES:
        return start
    return start[: _cut(start[:at], end) or None]


def row_spans(file: BinaryIO, head: bytes, size: int) -> list[Span]:
    """What follows `head`, in one span or more of about `size` bytes."""
    end, spans = _line_end(head), []
    start, lines, rest = file.seek(len(head)), head.count(end), b""
    while more := file.read(size):
        rest += more
        if stop := _cut(rest, end, patient=len(rest) < size + _HEAD_BYTES):
            spans.append(Span(start, start + stop, lines))
            start, lines, rest = start + stop, lines + rest.count(end, 0, stop), rest[stop:]
    return [*spans, Span(start, start + len(rest), lines)] if rest or not spans else spans


def _line_end(data: bytes) -> bytes:
    return b"\n" if b"\n" in data else b"\r"


def _cut(data: bytes, end: bytes, patient: bool = False) -> int:
    """Just past a late row of data, as a title or a total is known only by the rows around it.

    If an open quote leaves no row, 0 if `patient`; or else it is a stray one, as in 5'10".
    """
    stop = last = _last_row_end(data, end, len(data))
    for _ in range(_LONGEST_BREAK):
        start = _last_row_end(data, end, max(stop - 1, 0))
        row = data[start:stop]
        if not stop or (_DATA.search(row[:1000]) and not _TOTALS.match(row)):
            break
        stop = start
    else:
        stop = last
    return stop or (0 if patient else last or data.rfind(end) + 1)


def _last_row_end(data: bytes, end: bytes, limit: int) -> int:
    """Just past the last line end before `limit` that is outside quotes, or 0."""
    stop = data.rfind(end, 0, limit) + 1
    quotes = data.count(b'"', 0, stop)
    while quotes % 2 and stop:
        before = data.rfind(end, 0, data.rfind(b'"', 0, stop)) + 1
        quotes, stop = quotes - data.count(b'"', before, stop), before
    return stop
