"""The types of columns, between NumPy, Polars and Python's objects."""

import datetime
from numbers import Number
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.tables.levels import level_name

Floats = NDArray[np.floating[Any]]
Numbers = NDArray[Any]
"""A numeric column as the core reads and writes it: float32, float64 or int64."""
Vector = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.uint32]
Rows = NDArray[np.intp]
"""Row numbers."""


def as_floats(values: NDArray[Any]) -> Floats:
    dtype = np.float32 if is_single(values.dtype) else np.float64
    return np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def is_single(dtype: np.dtype[Any] | None) -> bool:
    return dtype is not None and dtype.kind == "f" and dtype.itemsize <= 4


def numpy_type(dtype: pl.DataType) -> np.dtype[Any] | None:
    if dtype == pl.Boolean:
        return np.dtype(bool)
    if not dtype.is_numeric():
        return None
    name = str(dtype).lower()
    return np.dtype(name if name in np.sctypeDict and "128" not in name else np.float64)


def series_of_objects(values: NDArray[Any]) -> pl.Series:
    """Python objects as a column of one type; a mixture of numbers and text is text."""
    numpy_kinds = (np.generic, np.ndarray)
    cells = [cell.tolist() if isinstance(cell, numpy_kinds) else cell for cell in values.tolist()]
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    if any(isinstance(cell, str) for cell in cells):
        return pl.Series(
            [None if cell is None else level_name(cell) for cell in cells], dtype=pl.String
        )
    known = (Number, datetime.date, datetime.time, datetime.timedelta, bytes, list, dict)
    if not all(cell is None or isinstance(cell, known) for cell in cells):
        # Such as the intervals of `pandas.cut`.
        return pl.Series([None if cell is None else str(cell) for cell in cells])
    return pl.Series(cells, strict=False)
