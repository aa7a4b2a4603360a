"""The cells that `predict` and `respond` write: the input's own, except where a row has moved."""

from collections.abc import Collection, Iterable
from typing import Any

import polars as pl

from glim_rs.tables.cells import PADDING


def output_cells(
    written: pl.DataFrame, read: pl.DataFrame, moved: pl.DataFrame, as_text: bool
) -> pl.DataFrame:
    """`written` is the file's cells, `read` what they were taken to mean, and `moved` the movable
    columns after the response. `as_text` says that the output file has no types."""
    parsed = [c.name for c in read if written[c.name].dtype == pl.String and c.dtype != pl.String]
    if not as_text:
        written = written.with_columns(_with_markers(read[n], written[n]) for n in parsed)
    is_spelled = as_text and bool({*parsed} & {*moved.columns})
    has_comma = is_spelled and any(_has_decimal_comma(read[n], written[n]) for n in parsed)
    for after in moved:
        cells, changed = written[after.name], after.ne_missing(read[after.name])
        if as_text and after.name in parsed:
            after = _spelled_like(cells, after, has_comma)
        written = written.with_columns(after.zip_with(changed, cells.cast(after.dtype)))
    return written


def number_types(tables: Iterable[pl.DataFrame], names: Collection[str]) -> dict[str, Any]:
    """A numeric type for each of these text columns in which it would change no digit."""
    fitting: dict[str, list[Any]] = {name: [pl.Int64, pl.Float64] for name in names}

    def fits(column: pl.Series, dtype: Any) -> bool:
        parts = (column.head(100), column)
        return all(part.cast(dtype, strict=False).cast(pl.String).equals(part) for part in parts)

    for table in tables:
        fitting = {n: [t for t in types if fits(table[n], t)] for n, types in fitting.items()}
        if not any(fitting.values()):
            break
    return {name: types[0] for name, types in fitting.items() if types}


def _with_markers(values: pl.Series, cells: pl.Series) -> pl.Series:
    """A typed column can hold a marker such as -9, but not one such as NA."""
    if not (values.dtype.is_numeric() and values.has_nulls()):
        return values
    markers = cells.str.strip_chars(PADDING).cast(pl.Float64, strict=False).fill_nan(None)
    return values.zip_with(values.is_not_null(), markers.cast(values.dtype, strict=False))


def _has_decimal_comma(values: pl.Series, cells: pl.Series) -> bool:
    """Whether some cell would have another value if its point were the decimal mark."""
    if not values.dtype.is_numeric():
        return False
    odd = values.is_not_null() & cells.cast(pl.Float64, strict=False).ne_missing(values)
    cells, size = cells.filter(odd), values.filter(odd).abs().cast(pl.Float64)
    digits = cells.str.replace_all(r"[^0-9.eE-]|\B-|-$", "").cast(pl.Float64, strict=False)
    size = (size * 100).zip_with(cells.str.contains("%", literal=True), size)
    return not ((digits - size).abs() <= 1e-9 * size).fill_null(False).all()


def _spelled_like(cells: pl.Series, values: pl.Series, has_comma: bool) -> pl.Series:
    """New values with the decimal mark and the percent sign of the cells around them."""
    if not values.dtype.is_numeric():
        return values.cast(pl.String)
    is_percent = cells.str.contains("%", literal=True).any()
    text = (values * 100 if is_percent else values).cast(pl.String)
    # The mark in 1.234 could pass for one of thousands; that in 1.2340 cannot.
    text = text.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
    text = text.str.replace(".", ",", literal=True) if has_comma else text
    return text + "%" if is_percent else text
