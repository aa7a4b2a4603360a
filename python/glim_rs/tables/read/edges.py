"""Read an edge list."""

import re
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.errors import GlimError, warn
from glim_rs.tables.levels import level_name
from glim_rs.tables.read.encoding import to_utf8
from glim_rs.tables.read.options import Options
from glim_rs.tables.read.source import load

_MOST_HEADING_LINES = 4


def read_edges(path: Path, nodes: int, ids: pl.Series | None) -> NDArray[np.int64]:
    """An edge list as row numbers. Its nodes are the `ids`, or else row numbers from 0."""
    lines = _lines(path)
    cells = _cells(lines["text"])
    names = pl.int_range(nodes, eager=True).cast(pl.String) if ids is None else _names(ids)
    first, second = (_rows_of(cells.list.get(k, null_on_oob=True), names) for k in (0, 1))
    table = lines.with_columns(first=first, second=second, cells=cells.list.len())
    known = pl.col("first").is_not_null(), pl.col("second").is_not_null()
    is_words = ~known[0] & ~known[1] & pl.col("text").str.contains(r"^[\"\s,;]*\p{L}")
    is_heading = is_words.cum_min() & (pl.int_range(pl.len()) < _MOST_HEADING_LINES)
    table = table.filter(~is_heading)
    if table.is_empty():
        raise GlimError(f"{path} holds no edge between the table's nodes. Check --node-id.")
    # Unless a whole column is empty, a gap would make a node of the weight that follows it.
    has_gap = pl.col("text").str.contains(r"^([^,;]*[,;])?\s*[,;]")
    bad = table.filter(~(known[0] & known[1]) | (has_gap & ~has_gap.all()))
    if bad.height:
        kind = f"row numbers from 0 to {nodes - 1:,} (or give --node-id)"
        kind = kind if ids is None else f"values of column {ids.name!r}"
        raise GlimError(
            f"{path}, line {bad['line'][0]}: {bad['text'][0][:80]!r} is not an edge. "
            f"Each line needs two {kind}."
        )
    if (table["cells"] > 2).any():
        warn(f"{path} has more than two columns; only the first two are used.")
    return table.select("first", "second").to_numpy()


def _lines(path: Path) -> pl.DataFrame:
    """The text and number of each line that is neither empty nor a comment."""
    # Naming a separator lets any suffix pass for text.
    options = Options(str(path), separator=" ")
    kind, data = load(path.expanduser(), options)
    if kind != "delimited":
        raise options.error("is not a text file. Save the edges as CSV, one in each line.")
    text = to_utf8(data, options)[:].decode("utf-8-sig")
    lines = pl.DataFrame({"text": text.splitlines()}, schema={"text": pl.String})
    # A comment starts with #, but so does a spreadsheet's error such as #N/A.
    is_skipped = (
        pl.col("text").str.strip_chars(" \t,;").str.contains(r"^($|%|#($|[^A-Z]|[A-Z][a-z]))")
    )
    return lines.with_row_index("line", 1).filter(~is_skipped)


def _cells(text: pl.Series) -> pl.Series:
    # Spaces separate only in a file that has no other separator, as ids may hold them.
    text = text.str.strip_chars(" \t,;")
    head = re.sub(r'"[^"\n]*"', "", "\n".join(text.head(100)))
    bare = r"[^,;\t]+" if re.search(r"[,;\t]", head) else r"\S+"
    return text.str.extract_all(rf' *"[^"]*" *|{bare}')


def _rows_of(end: pl.Series, names: pl.Series) -> pl.Series:
    end = end.str.strip_chars(' "')
    # `numpy.savetxt` writes node 3 as 3.000e+00.
    number = end.cast(pl.Float64, strict=False)
    whole = number.cast(pl.Int64, strict=False)
    plain = whole.cast(pl.String).zip_with((whole == number).fill_null(False), end)
    end = end.zip_with(end.is_in(names.implode()).fill_null(False), plain)
    rows = pl.int_range(len(names), eager=True)
    return end.replace_strict(names, rows, default=None, return_dtype=pl.Int64)


def _names(ids: pl.Series) -> pl.Series:
    if ids.dtype.is_float():
        names = pl.Series([None if value is None else level_name(value) for value in ids])
    else:
        names = ids.cast(pl.String).str.strip_chars()
    if names.has_nulls() or names.n_unique() < len(names):
        raise GlimError(f"Column {ids.name!r} must give every row an id of its own.")
    return names
