"""The view of a pandas frame. Numbers and text do without Polars, so forked workers can use them."""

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
from glim_rs.tables.types import Floats, Rows, as_floats, is_single, numpy_type, series_of_objects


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
        is_index = isinstance(other, sys.modules["pandas"].Index)
        if is_index and not own.equals(other) and own.isin(other).all():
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
            else:
                rows, new = numbers[position][0], numbers[position][1][numbers[position][0]]
                if self._kind(position) == "string":
                    # Numbers among markers of missing values.
                    new = new.astype(str)
                elif position in widened or stored is None:
                    column = column.astype(
                        "float64" if isinstance(column.dtype, np.dtype) else "Float64"
                    )
                else:
                    new = self._new_numbers(position, new, column[rows]).astype(stored)
            column.iloc[np.flatnonzero(rows)] = new
            frame.isetitem(position, column)
        return frame

    def _take(self, rows: Rows) -> Table:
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

    def _find_levels(self, position: int) -> Levels:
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
            series = pl.Series(column.to_numpy(dtype, na_value=dtype.type(0).item()))
            return series.scatter(np.flatnonzero(column.isna().to_numpy()), None)
        if column.dtype.kind in "mM":
            unit = np.dtype(f"{column.dtype.kind}8[us]")
            return pl.Series(column.to_numpy(unit, na_value=unit.type("NaT", "us")))
        return series_of_objects(column.astype(object).where(column.notna(), None).to_numpy())

    def _new_values(self, position: int, new: Levels) -> NDArray[Any]:
        """`new` as the column holds its levels."""
        kind = self._kind(position)
        own: Any = self._column(position).cat.categories if kind == "categorical" else []
        known = {level_name(level): level for level in own}
        is_text = kind == "string" or (kind == "categorical" and own.inferred_type == "string")
        if not is_text and not {new.names[at] for at in np.unique(new.places)} <= known.keys():
            return self._new_levels(position, new).to_numpy()
        return np.array([known.get(name, name) for name in new.names], dtype=object)[new.places]
