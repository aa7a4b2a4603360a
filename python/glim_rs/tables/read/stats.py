"""Read the files of SAS, SPSS and Stata."""

from pathlib import Path
from typing import Any

import polars as pl

from glim_rs import checks
from glim_rs.errors import import_extra
from glim_rs.tables.read.names import clean_names, match_names
from glim_rs.tables.read.numbers import whole_if_possible
from glim_rs.tables.read.options import Options, flag


def read_stats(path: Path, kind: str, options: Options, **part: Any) -> pl.DataFrame:
    """The stored values, or value labels in the columns that are wanted as text.

    `kind` names pyreadstat's reader, and `part` holds its arguments for some rows or columns.
    """
    frame, about = _read(path, kind, options, **part)
    names = clean_names(frame.columns, options)
    texts, columns, coded = match_names(options.text, names), [], []
    for name, stored in zip(names, frame, strict=True):
        column = whole_if_possible(stored).alias(name)
        labels = about.variable_value_labels.get(stored.name, {})
        if name in texts:
            column = _labeled(column, labels)
        elif labels and options.parse is None:
            coded.append(name)
        columns.append(column)
    if coded:
        options.notice(
            f"the value labels of {checks.listing(coded)} are not used; their codes are read. "
            f"For a category with the labels as levels, say {flag('text', coded[0])}."
        )
    return pl.DataFrame(columns)


def count_stats_rows(path: Path, kind: str, options: Options) -> int:
    about = _read(path, kind, options, metadataonly=True)[1]
    # Transport files do not store the count.
    first = about.column_names[:1]
    return about.number_rows or _read(path, kind, options, usecols=first)[0].height


def _read(path: Path, kind: str, options: Options, **part: Any) -> tuple[pl.DataFrame, Any]:
    pyreadstat = import_extra("pyreadstat", "stats", f"Reading {options.file}")
    # Only its length, in cards of 80 bytes, shows that a SAS transport file is whole.
    if kind == "xport" and path.stat().st_size % 80:
        raise options.error("is cut short, or no SAS transport file. Copy or export it again.")
    if (encoding := options.encoding or options.stored_encoding) and kind != "por":
        part["encoding"] = encoding
    with options.reading("a SAS, SPSS or Stata file"):
        frame, about = getattr(pyreadstat, f"read_{kind}")(
            str(path), output_format="polars", **part
        )
    return frame, about


def _labeled(column: pl.Series, labels: dict[Any, str]) -> pl.Series:
    text = column.cast(pl.String)
    if column.dtype.is_numeric():
        text = text.str.strip_suffix(".0")
        labels = {str(code).removesuffix(".0"): label for code, label in labels.items()}
    return text.replace(labels)
