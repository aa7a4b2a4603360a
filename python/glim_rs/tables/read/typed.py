"""Read the formats that carry their own types: Arrow and JSON Lines."""

import codecs
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress

import polars as pl

from glim_rs.errors import GlimError
from glim_rs.tables.read.columns import Cells
from glim_rs.tables.read.encoding import to_utf8
from glim_rs.tables.read.names import check_width, clean_names
from glim_rs.tables.read.options import Options

Record = dict[str, object]


def read_arrow(data: bytes, options: Options) -> Cells:
    with options.reading("Arrow"):
        if data.startswith(b"\xff\xff\xff\xff"):
            return Cells(_named(pl.read_ipc_stream(data), options))
        check_width(len(pl.read_ipc_schema(io.BytesIO(data))), options)
        return Cells(_named(pl.read_ipc(data), options))


def read_jsonl(data: bytes, options: Options) -> Cells:
    """Columns that mix JSON numbers or booleans with strings are left untyped."""
    data = to_utf8(data, options)[:].removeprefix(codecs.BOM_UTF8).strip()
    if data.startswith(b"[") and data.endswith(b"]"):
        with suppress(ValueError, RecursionError):  # One array of records.
            data = "\n".join(map(json.dumps, json.loads(data))).encode()
    # Polars would keep one of two equal keys without a word.
    check_width(len(next(_records(data, options), {})), options)
    try:
        frame = pl.read_ndjson(data, infer_schema_length=None)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        frame = _read_leniently(data, options)
    mixed = [column.dtype == pl.String and _has_bare_values(column, data) for column in frame]
    # Past Int64, digits are an account number.
    frame = _named(frame.cast({pl.Int128: pl.String, pl.UInt64: pl.String}), options)
    return Cells(frame, [*compress(frame.columns, mixed)])


def _named(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    frame.columns = clean_names(frame.columns, options)
    return frame


def _has_bare_values(column: pl.Series, data: bytes) -> bool:
    keys = {json.dumps(column.name, ensure_ascii=escaped).encode() for escaped in (False, True)}
    return any(re.search(re.escape(key) + rb"\s*:\s*[-\dtf]", data) for key in keys)


def _records(data: bytes, options: Options) -> Iterator[Record]:
    def distinct(pairs: list[tuple[str, object]]) -> Record:
        record = dict(pairs)
        if len(record) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise options.error(f"the key {key!r} is repeated in a record. Rename one.")
        return record

    decoder = json.JSONDecoder(object_pairs_hook=distinct)
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")
    for number, line in enumerate(text, 1):
        if line.isspace():
            continue
        try:
            record = decoder.decode(line)
            if "\\ud" in line.lower():  # Half of a surrogate pair is no text.
                json.dumps(record, ensure_ascii=False).encode()
        except GlimError:
            raise
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise options.error(
                f"line {number} is not a whole JSON object. JSON Lines has one object in each "
                "line; this file is cut short, damaged or another kind of JSON."
            )
        yield record


def _read_leniently(data: bytes, options: Options) -> pl.DataFrame:
    """Python writes NaN and Infinity, which are not JSON; its reader also finds a bad line."""
    records = list(_records(data, options))
    names = list(dict.fromkeys(name for record in records for name in record))
    check_width(len(names), options)
    columns = []
    for name in names:
        values = [record.get(name) for record in records]
        kinds = {type(value) for value in values if value is not None}
        large = any(isinstance(value, int) and abs(value) >= 2**63 for value in values)
        if kinds == {int, float}:
            columns.append(pl.Series(name, values, pl.Float64, strict=False))
        elif len(kinds) <= 1 and not kinds & {list, dict} and not large:
            columns.append(pl.Series(name, values))
        else:
            texts = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
            columns.append(pl.Series(name, texts, pl.String))
    return pl.DataFrame(columns)
