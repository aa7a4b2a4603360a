"""Split CSV and its relatives into columns.

A regular file takes one pass of Polars. Any other is first rewritten as a regular one by the
standard library's slower, more forgiving reader, which also knows line numbers.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import polars as pl

from glim_rs.tables.cells import NUMBER_GAPS, is_word, shorten
from glim_rs.tables.levels import fold
from glim_rs.tables.read.buffer import Data, contains, count, has_bare_cr, lines, may_hold_codes
from glim_rs.tables.read.columns import Cells
from glim_rs.tables.read.encoding import to_utf8
from glim_rs.tables.read.layout import Layout, Row, find_layout, is_blank
from glim_rs.tables.read.names import kept_as_text
from glim_rs.tables.read.numbers import AMBIGUOUS
from glim_rs.tables.read.options import Options, flag
from glim_rs.tables.read.rows import announce_skipped, keep_data, spare_columns
from glim_rs.tables.read.separator import (
    declared_separator,
    find_separator,
    head_rows,
    split_rows,
)

Schema = dict[str, type[pl.DataType]]

_FLOAT = re.compile(r"-?\d+\.\d+(?:[eE][-+]?\d+)?")
_WHOLE = re.compile(r"-?\d{1,18}")
_PLAIN = re.compile(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?")
_FAILURE = re.compile(
    r"could not parse `(.*?)` as dtype `([if])64`(?:.*?column number (\d+)\))?", re.DOTALL
)
_EMPTY_LINE = re.compile(rb"\n(?=\r?\n)")
_END = "\ufdd0\ufdd1"  # Unicode sets these aside for a program's own use.


def read_delimited(path: Path, data: Data, options: Options, left_out: int = 0) -> Cells:
    """The cells, as text or plain numbers.

    For a part of a file, `left_out` is how many lines are missing behind its first rows.
    """
    data = to_utf8(data, options)
    if data[-64:] == b"\0" * 64:
        raise options.error("ends in zero bytes, so it is damaged. Copy or export it again.")
    if re.match(rb'\s*(?:<\?xml|<!doctype|<html|%PDF-|\[?\s*\{\s*")', data[:200], re.IGNORECASE):
        raise options.error(
            "holds HTML, XML, PDF or JSON, not delimited text. If it is JSON Lines, end its name "
            "in .jsonl; if it is a failed download, fetch it again."
        )
    declared, data = declared_separator(data)
    separator = options.separator or declared or find_separator(data, options)
    if separator is None:
        # One column: keep looking for commas only if no cell can hold one.
        whole = any(re.fullmatch(r"-?[\d.]+,\d+", "".join(row)) for _, row in head_rows(data, ";"))
        separator = ";" if whole else ","
    head = head_rows(data, separator)
    layout = find_layout([row for _, row in head], options, guarded=True)
    skipped = head[layout.start - 1][0] if layout.start else 0
    schema = _schema([row for _, row in head[layout.start :]], layout, options)

    has_quotes = contains(data, '"')
    bare_cr = has_bare_cr(data)
    if bare_cr and not has_quotes:
        data, bare_cr = data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n"), False
    # Polars reads 007 as 7. A few columns are checked sooner as text than by a scan of the file.
    whole_share = list(schema.values()).count(pl.Int64) / len(schema)
    if whole_share < 0.05 or may_hold_codes(data, separator):
        schema = _as_text(schema, pl.Int64)
    # Polars takes a quote after a space for text, and a bare CR for part of a cell.
    padded = separator == " " or (has_quotes and _has_spaced_quotes(data, separator))
    frame = None
    unpaired = has_quotes and count(data, '"') % 2 == 1
    if not (padded or bare_cr or unpaired):
        source = data if isinstance(data, bytes) else path
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            frame = _if_regular(
                _parse(source, skipped, separator, schema), data, skipped, separator
            )
    if frame is None:
        body = split_rows(
            chain(islice(lines(data), skipped, None), ["\n", _END]), separator, padded
        )
        regular = _rewrite(body, skipped + left_out, layout, options)
        with options.reading("delimited text"):
            frame = _parse(regular, 0, ",", schema)
    if not padded and _is_spaced(data, skipped, separator):
        texts = (column for column in frame[:, 1:] if column.dtype == pl.String)
        frame = frame.with_columns(text.str.strip_prefix(" ") for text in texts)
    frame = keep_data(frame, layout, options)
    return Cells(frame, frame.columns, separator, spare_columns(frame, layout, options))


def _has_spaced_quotes(data: Data, separator: str) -> bool:
    """Whether a space stands between a separator and an opening quote."""
    spaced = f'{separator} "'
    return contains(data, spaced) and contains(re.sub(rb'"[^"]*"', b'"', data), spaced)


def _is_spaced(data: Data, header_line: int, separator: str) -> bool:
    """Whether the header, as in `a, b, c`, shows that a space is part of each separator."""
    header = "".join(islice(lines(data), max(header_line - 1, 0), header_line))
    return header.count(separator) == header.count(f"{separator} ") > 0


def _schema(rows: list[Row], layout: Layout, options: Options) -> Schema:
    """Let Polars parse the columns that start with plain numbers."""
    names, uses = layout.names, Counter(layout.header)
    schema: Schema = dict.fromkeys(names, pl.String)
    # Columns that share a name are compared as they are written.
    shared = (name for name, cell in zip(names, layout.header, strict=True) if uses[cell] > 1)
    kept = kept_as_text(names, options).union(shared)
    full = [row for row in rows if len(row) == len(names)]
    for name, cells in zip(names, zip(*full, strict=True), strict=False):
        filled = [cell for cell in set(cells) if cell.lower() not in NUMBER_GAPS]
        if name in kept or not filled:
            continue
        if all(map(_WHOLE.fullmatch, filled)):
            schema[name] = pl.Int64
        elif (
            options.decimal != ","
            and any(_FLOAT.fullmatch(cell) and not re.match(AMBIGUOUS, cell) for cell in filled)
            and all(map(_PLAIN.fullmatch, filled))
        ):
            schema[name] = pl.Float64
    return schema


def _as_text(schema: Schema, *dtypes: type[pl.DataType]) -> Schema:
    return {name: pl.String if dtype in dtypes else dtype for name, dtype in schema.items()}


def _parse(
    source: bytes | Path,
    skipped: int,
    separator: str,
    schema: Schema,
    gap: str | None = None,
    repairs: int = 2,
) -> pl.DataFrame:
    """Parse; if a later cell is not what the first rows promised, allow more and try again.

    The first `repairs` times only that cell's column is left as text, and then all of its type.
    """
    numeric = [name for name, dtype in schema.items() if dtype != pl.String]
    try:
        return pl.read_csv(
            source,
            has_header=False,
            separator=separator,
            skip_lines=skipped,
            schema=schema,
            null_values=dict.fromkeys(numeric, gap) if gap and numeric else None,
            raise_if_empty=False,
            glob=False,
        )
    except pl.exceptions.ComputeError as error:
        failure = _FAILURE.match(str(error))
        if failure is None:
            raise
    if gap is None and failure[1].lower() in NUMBER_GAPS:
        # With one column left as text, a row of markers cannot pass for an empty row.
        if len(numeric) == len(schema):
            schema = schema | {numeric[0]: pl.String}
        return _parse(source, skipped, separator, schema, failure[1], repairs)
    if repairs and failure[3]:
        repaired = schema | {[*schema][int(failure[3]) - 1]: pl.String}
        return _parse(source, skipped, separator, repaired, gap, repairs - 1)
    failed = (pl.Int64,) if failure[2] == "i" else (pl.Int64, pl.Float64)
    return _parse(source, skipped, separator, _as_text(schema, *failed), gap, 0)


def _if_regular(
    frame: pl.DataFrame, data: Data, skipped: int, separator: str
) -> pl.DataFrame | None:
    """The frame, or None unless every line was empty or had the full number of cells."""
    tail = data[-1000:]
    blank_lines = max(tail[len(tail.rstrip(b"\r\n")) :].count(b"\n") - 1, 0)
    frame = frame.head(max(frame.height - blank_lines, 0))
    if frame.width == 1 or not frame[:, -1].has_nulls():
        return frame
    # Polars pads a short row with nulls, so count the separators to see that none is lacking.
    found = count(data, separator) - "".join(islice(lines(data), skipped)).count(separator)
    if contains(data, '"'):
        texts = (column for column in frame if column.dtype == pl.String)
        found -= sum(int(text.str.count_matches(separator, literal=True).sum()) for text in texts)
    empty, rest = divmod(frame.height * (frame.width - 1) - found, frame.width - 1)
    if empty or rest:
        # Empty lines lack all of theirs. One inside quotes would be no row of nulls.
        start = len("".join(islice(lines(data), skipped)).encode())
        seen = len(_EMPTY_LINE.findall(data, max(start - 1, 0))) - blank_lines
        nulls = frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
        if rest or not empty == seen == nulls:
            return None
    return frame


def _rewrite(
    rows: Iterable[tuple[int, Row]], lines_before: int, layout: Layout, options: Options
) -> bytes:
    """The rows as regular CSV, or an error that names the first ragged line.

    A short line is a title or a note if it is one text after an empty line, or if the header
    follows it.
    """
    output, width = io.StringIO(), len(layout.names)
    writer, header = csv.writer(output), list(map(fold, layout.header))
    short: tuple[int, Row] | None = None  # Ragged, unless the header comes next.
    title = note = ""
    after_gap, next_line = False, lines_before + 1
    for last_line, row in rows:
        line, next_line = next_line, lines_before + last_line + 1
        # An open quote swallows the end mark, which is how it shows.
        if row and _END in row[-1]:
            if row == [_END]:
                break
            raise options.error(
                f"a quote opened in line {line} is never closed. The file may be cut short."
            )
        if is_blank(row) or row == ["```"] or row == ["\x1a"]:
            after_gap = True
            row = [""] * width
        elif len(row) < width and len(row) <= 2:
            note = note or row[0]
            if not (len(row) == 1 and is_word(row[0]) and (after_gap or row[0].startswith("#"))):
                short = short or (line, row)
            continue
        elif (
            (note or short)
            and (cells := list(map(fold, row[:width]))) != header
            and (short or {*cells} == {*header})
        ):
            if short:
                raise _ragged(*short, width, options)
            raise options.error(
                f"line {line} repeats the header in another order. Give every section the same "
                "order of columns."
            )
        elif len(row) < width or not is_blank(row[width:]):
            raise _ragged(line, row, width, options)
        else:
            title, note, short, after_gap = title or note, "", None, False
        writer.writerow(row[:width])
    if short:
        raise _ragged(*short, width, options, is_last=True)
    for text, at_foot in ((title, False), (note, True)):
        if text:
            announce_skipped(text, at_foot, options)
    return output.getvalue().encode()


def _ragged(line: int, row: Row, width: int, options: Options, is_last: bool = False) -> Exception:
    if len(row) > width:
        remedy = (
            "Put quotes around cells that hold the separator, or name the right one with "
            f"{flag('separator')}."
        )
    elif is_word(row[0]) and len(row) <= 2 and not is_last:
        remedy = "Complete that line, or remove it if it is a title."
    else:
        remedy = "The file may be cut short; complete or remove that line."
    cells = "1 cell" if len(row) == 1 else f"{len(row)} cells"
    return options.error(
        f"line {line}, {shorten(', '.join(row))}, has {cells}, but the table has {width} "
        f"columns. {remedy}"
    )
