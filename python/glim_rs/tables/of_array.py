"""The view of a NumPy array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.checks import Key
from glim_rs.tables.levels import Levels
from glim_rs.tables.table import NewLevels, NewNumbers, Table
from glim_rs.tables.types import Flags, Floats, Rows, as_floats, numpy_type, series_of_objects


class ArrayTable(Table):
    def __init__(self, array: NDArray[Any], keys: Sequence[Key]) -> None:
        super().__init__(array, keys)
        self._array = array

    def _take(self, rows: Rows | Flags) -> Table:
        return ArrayTable(self._array[rows], self.keys)

    def dtype(self, position: int) -> np.dtype[Any] | None:
        if self._array.dtype.kind in "fiub":
            return self._array.dtype
        return numpy_type(self.series(position).dtype)

    def _series(self, position: int) -> pl.Series:
        values = self._array[:, position]
        if values.dtype.kind in "iub":
            return pl.Series(values.astype(values.dtype.newbyteorder("=")))
        return (
            pl.Series(as_floats(values)) if values.dtype.kind == "f" else series_of_objects(values)
        )

    def _numbers(self, position: int) -> Floats:
        numeric = self._array.dtype.kind in "fiub"
        return as_floats(self._array[:, position]) if numeric else super()._numbers(position)

    def _find_levels(self, position: int) -> Levels:
        if self._array.dtype.kind not in "fiub":
            return super()._find_levels(position)
        return Levels.of_numbers(self._array[:, position])

    def _matrix(self) -> Floats | None:
        by_column = self._array.flags.f_contiguous and not self._array.flags.c_contiguous
        return None if by_column or self._array.dtype.kind not in "fiub" else as_floats(self._array)

    def replaced(self, numbers: NewNumbers, levels: NewLevels, widened: set[int]) -> Any:
        numeric = self._array.dtype.kind in "fiub"
        copy = self._array.astype(
            (np.float64 if widened else self._array.dtype) if numeric else "O"
        )
        for position, (rows, column) in numbers.items():
            new = column[rows]
            if numeric and position not in widened:
                new = self._new_numbers(position, new, self._array[rows, position])
            copy[rows, position] = new
        for position, (rows, names) in levels.items():
            own = np.unique(self._array[:, position]) if numeric else np.zeros(0)
            copy[rows, position] = self._new_level_values(position, names, own)
        return copy
