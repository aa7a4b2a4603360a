"""The view of a pandas frame. Numbers and text do without Polars, for forked workers."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.checks import Key
from glim_rs.errors import warn
from glim_rs.tables.levels import Levels, level_name
from glim_rs.tables.table import NewLevels, NewNumbers, Table
from glim_rs.tables.types import (
    Flags,
    Floats,
    Rows,
    as_floats,
    is_single,
    numpy_type,
    series_of_objects,
)


class PandasTable(Table):
    def __init__(self, frame: Any, keys: Sequence[Key]) -> None:
        super().__init__(frame, keys)
        self._frame = frame

    def dtype(self, position: int) -> np.dtype[Any] | None:
        if self._kind(position) in ("string", "categorical"):
            return None
        return self._stored_type(position) or numpy_type(self.series(position).dtype)

    def check_order(self, values: Any, name: str) -> None:
        own, other = self._frame.index, getattr(values, "index", None)
        if not isinstance(other, sys.modules["pandas"].Index) or own.equals(other):
            return
        # As objects, indexes of any two types can be compared.
        own, other = (index.to_flat_index().astype(object) for index in (own, other))
        if not own.equals(other) and own.isin(other).all() and other.isin(own).all():
            warn(
                f"X and {name} have the same index in different orders, and their rows are paired "
                f"by position. If the index is what pairs them, pass {name}.loc[X.index]."
            )

    def replaced(self, numbers: NewNumbers, levels: NewLevels, widened: set[int]) -> Any:
        frame = self._frame.copy()
        for position in [*numbers, *levels]:
            column, stored = self._column(position).copy(), self._stored_type(position)
            if position in levels:
                rows, new = levels[position][0], self._new_values(position, levels[position][1])
                if column.dtype.name == "category":
                    absent = set(new.tolist()) - set(column.cat.categories)
                    column = column.cat.add_categories(sorted(absent))
                elif column.dtype.name.startswith("dictionary"):
                    # Setting cells of an Arrow dictionary in place would fill its missing values.
                    cells = column.to_numpy(object, copy=True, na_value=None)
                    cells[rows] = new
                    frame.isetitem(position, sys.modules["pandas"].array(cells, column.dtype))
                    continue
            else:
                rows, new = numbers[position][0], numbers[position][1][numbers[position][0]]
                if self._kind(position) == "string":
                    # Numbers among markers of missing values.
                    new = new.astype(str)
                elif self._markers and self.dtype(position) is None:
                    column = column.astype(object)
                elif position in widened or stored is None:
                    column = column.astype(
                        "float64" if isinstance(column.dtype, np.dtype) else "Float64"
                    )
                else:
                    new = self._new_numbers(position, new, column[rows]).astype(stored)
            column.iloc[np.flatnonzero(rows)] = new
            frame.isetitem(position, column)
        return frame

    def _take(self, rows: Rows | Flags) -> Table:
        return PandasTable(self._frame.iloc[rows], self.keys)

    def _column(self, position: int) -> Any:
        return self._once(("column", position), lambda: self._frame.iloc[:, position])

    def _kind(self, position: int) -> str:
        infer = sys.modules["pandas"].api.types.infer_dtype
        return self._once(("kind", position), lambda: str(infer(self._column(position))))

    def _stored_type(self, position: int) -> np.dtype[Any] | None:
        dtype = self._column(position).dtype
        dtype = getattr(dtype, "numpy_dtype", dtype)
        return dtype if isinstance(dtype, np.dtype) and dtype.kind in "fiub" else None

    def _numbers(self, position: int) -> Floats:
        if (stored := self._stored_type(position)) is None:
            return super()._numbers(position)
        column, wanted = self._column(position), np.float32 if is_single(stored) else np.float64
        if not isinstance(column.dtype, np.dtype):
            column = column.astype("Float32" if is_single(stored) else "Float64")
        return as_floats(column.to_numpy(wanted, na_value=np.nan))

    def _distinct(self, position: int) -> tuple[NDArray[Any], NDArray[np.uint32]]:
        """A text or category column's values, and each row's place among them."""

        def find() -> tuple[NDArray[Any], NDArray[np.uint32]]:
            places, values = self._column(position).factorize()
            places = np.where(places < 0, len(values), places).astype(np.uint32)
            return values.astype(object).to_numpy(), places

        return self._once(("distinct", position), find)

    def _filled(self, position: int, dtype: np.dtype[Any]) -> tuple[NDArray[Any], Flags]:
        """Numbers or flags, with 0 where they are missing; and where that is."""
        column = self._column(position)
        return column.to_numpy(dtype, na_value=dtype.type(0).item()), column.isna().to_numpy()

    def _find_levels(self, position: int) -> Levels:
        if (stored := self._stored_type(position)) is not None:
            return Levels.of_numbers(*self._filled(position, stored))
        if self._kind(position) not in ("string", "categorical"):
            return super()._find_levels(position)
        values, places = self._distinct(position)
        return Levels([*map(level_name, values)], places)

    def _series(self, position: int) -> pl.Series:
        return self._once(("series", position), lambda: self._converted(position))

    def _converted(self, position: int) -> pl.Series:
        # Polars' own conversion needs pyarrow for anything but plain numbers.
        column, dtype = self._column(position), self._stored_type(position)
        if self._kind(position) in ("string", "categorical"):
            values, places = self._distinct(position)
            return series_of_objects(values).extend_constant(None, 1).gather(places)
        if dtype is not None and dtype.kind == "f":
            return pl.Series(self._numbers(position))
        if dtype is not None:
            values, absent = self._filled(position, dtype)
            return pl.Series(values).scatter(np.flatnonzero(absent), None)
        if column.dtype.kind in "mM" and self._kind(position) != "date":
            unit = np.dtype(f"{column.dtype.kind}8[us]")
            return pl.Series(column.to_numpy(unit, na_value=unit.type("NaT", "us")))
        return series_of_objects(column.astype(object).where(column.notna(), None).to_numpy())

    def _new_values(self, position: int, new: Levels) -> NDArray[Any]:
        """`new` as the column holds its levels."""
        kind, column = self._kind(position), self._column(position)
        own: Any = column.cat.categories if kind == "categorical" else []
        if kind == "string" or (kind == "categorical" and own.inferred_type == "string"):
            return np.array(new.names, dtype=object)[new.places]
        if (stored := self._stored_type(position)) is not None:
            own = column.dropna().unique().astype(stored)
        return self._new_level_values(position, new, np.asarray(own, stored or object))
