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
    numpy_type,
    series_of_objects,
)

_SHORT = 20_000
"""Up to so many rows, copying a column takes less time than pandas needs to hand it out."""


class PandasTable(Table):
    def __init__(self, frame: Any, keys: Sequence[Key]) -> None:
        super().__init__(frame, keys)
        self._frame, self._dtypes = frame, frame.dtypes.tolist()

    def dtype(self, position: int) -> np.dtype[Any] | None:
        if (stored := self._stored_type(position)) is not None or self._is_text(position):
            return stored
        return numpy_type(self.series(position).dtype)

    def check_order(self, values: Any, name: str) -> None:
        own, other = self._frame.index, getattr(values, "index", None)
        if not isinstance(other, _pandas().Index) or own.equals(other):
            return
        # As objects, indexes of any two types can be compared.
        own, other = (index.to_flat_index().astype(object) for index in (own, other))
        if not own.equals(other) and own.isin(other).all() and other.isin(own).all():
            warn(
                f"X and {name} have the same index in different orders, and their rows are paired "
                f"by position. If the index is what pairs them, pass {name}.loc[X.index]."
            )

    def replaced(self, numbers: NewNumbers, levels: NewLevels, widened: set[int]) -> Any:
        changed = {at: self._with_numbers(at, *numbers[at], at in widened) for at in numbers}
        changed |= {at: self._with_levels(at, *levels[at]) for at in levels}
        # Setting columns one by one would take time in the square of their number.
        columns = {
            at: changed[at] if at in changed else self._copy(at) for at in range(len(self.keys))
        }
        frame = self._frame._constructor(columns, index=self._frame.index, copy=False)
        frame.columns = self._frame.columns
        return frame.__finalize__(self._frame)

    def _copy(self, position: int) -> Any:
        if self.rows <= _SHORT and (values := self._plain(position)) is not None:
            return values.copy()
        # From version 3, pandas copies a shared column when it is written to.
        return self._column(position).copy(deep=int(_pandas().__version__.split(".")[0]) < 3)

    def _with_numbers(self, position: int, rows: Flags, new: Floats, is_widened: bool) -> Any:
        stored, is_plain = self._stored_type(position), self._plain(position) is not None
        if is_plain and not self._markers and new.dtype == (np.float64 if is_widened else stored):
            return new  # It has the rows that stay too.
        cells, places = self._column(position).array, np.flatnonzero(rows)
        moved: Any = new[places]
        if self._kind(position) == "string":
            # Numbers among markers of missing values.
            moved = moved.astype(str)
        elif self._markers and self.dtype(position) is None:
            cells = cells.astype(object)
        elif is_widened or stored is None:
            is_numpy = isinstance(self._dtypes[position], np.dtype)
            cells = self._column(position).astype("float64" if is_numpy else "Float64").array
        else:
            moved = self._new_numbers(position, moved, cells[places]).astype(stored)
        return self._with_cells(cells, places, moved)

    def _with_levels(self, position: int, rows: Flags, levels: Levels) -> Any:
        cells, new = self._column(position).array, self._new_values(position, levels)
        if cells.dtype.name == "category":
            cells = cells.add_categories(sorted({*new.tolist()} - {*cells.categories}))
        elif cells.dtype.name.startswith("dictionary"):
            # Setting cells of an Arrow dictionary in place would fill its missing values.
            objects = cells.to_numpy(object, copy=True, na_value=None)
            objects[rows] = new
            return _pandas().array(objects, cells.dtype)
        return self._with_cells(cells, np.flatnonzero(rows), new)

    def _with_cells(self, cells: Any, places: Rows, new: NDArray[Any]) -> Any:
        cells = cells.copy()
        cells[places] = new
        # Unless it is told the type, pandas turns objects that are text into its own text type.
        is_objects = cells.dtype.name == "object"
        return (
            _pandas().Series(cells, self._frame.index, object, copy=False) if is_objects else cells
        )

    def _take(self, rows: Rows | Flags) -> Table:
        return PandasTable(self._frame.iloc[rows], self.keys)

    def _column(self, position: int) -> Any:
        return self._once(("column", position), lambda: self._frame.iloc[:, position])

    def _plain(self, position: int) -> NDArray[Any] | None:
        """The column, if it is a NumPy array of numbers or flags."""
        dtype = self._dtypes[position]
        if not isinstance(dtype, np.dtype) or dtype.kind not in "fiub":
            return None

        def of_this_type() -> dict[int, NDArray[Any]]:
            alike = [at for at, other in enumerate(self._dtypes) if other == dtype]
            return dict(zip(alike, self._frame.iloc[:, alike].to_numpy().T, strict=True))

        if self.rows <= _SHORT:
            return self._once(("plain", dtype), of_this_type)[position]
        return np.asarray(self._column(position).array)

    def _kind(self, position: int) -> str:
        def infer() -> str:
            is_objects = self._dtypes[position] == np.dtype(object)
            cells = self._objects(position)[0] if is_objects else self._column(position)
            return str(_pandas().api.types.infer_dtype(cells))

        return self._once(("kind", position), infer)

    def _is_text(self, position: int) -> bool:
        is_numeric = self._stored_type(position) is not None
        return not is_numeric and self._kind(position) in ("string", "categorical")

    def _stored_type(self, position: int) -> np.dtype[Any] | None:
        dtype = getattr(self._dtypes[position], "numpy_dtype", self._dtypes[position])
        return dtype if isinstance(dtype, np.dtype) and dtype.kind in "fiub" else None

    def _numbers(self, position: int) -> Floats:
        if (values := self._plain(position)) is not None:
            return as_floats(values)
        if (stored := self._stored_type(position)) is None:
            return super()._numbers(position)
        values, absent = self._filled(position, stored)
        return as_floats(np.where(absent, np.nan, as_floats(values)) if absent.any() else values)

    def _integers(self, position: int) -> NDArray[np.int64] | None:
        if (stored := self._stored_type(position)) is None or stored != np.int64:
            return None
        values, absent = self._filled(position, stored)
        return None if absent.any() else np.ascontiguousarray(values)

    def _objects(self, position: int) -> tuple[NDArray[Any], Rows | None]:
        """A column of Python objects as fewer of them, and each row's place among those.

        Readers make one object for each distinct text, and addresses are far quicker to compare.
        """

        def find() -> tuple[NDArray[Any], Rows | None]:
            cells = np.asarray(self._column(position).array)
            if len({*map(id, cells[:1000])}) > 500:
                return cells, None
            places, addresses = _pandas().factorize(np.frombuffer(cells.tobytes(), np.intp))
            rows = np.empty(len(addresses), np.intp)
            rows[places] = np.arange(self.rows)
            return cells[rows], places

        return self._once(("objects", position), find)

    def _distinct(self, position: int) -> tuple[NDArray[Any], NDArray[np.uint32]]:
        """A text or category column's values, and each row's place among them."""

        def find() -> tuple[NDArray[Any], NDArray[np.uint32]]:
            cells, rows = self._column(position).array, None
            if isinstance(cells, _pandas().arrays.NumpyExtensionArray):
                cells, rows = self._objects(position)
            places, values = _pandas().factorize(cells)
            # A missing value has the place -1, which is the largest once it has no sign.
            places = np.minimum(places.astype(np.uint32), np.uint32(len(values)))
            return np.asarray(values.astype(object)), places if rows is None else places[rows]

        return self._once(("distinct", position), find)

    def _filled(self, position: int, dtype: np.dtype[Any]) -> tuple[NDArray[Any], Flags]:
        """Numbers or flags, with 0 for a null, though not for NaN; and where that is."""
        if (values := self._plain(position)) is not None:
            return values, np.zeros(self.rows, dtype=bool)
        cells = self._column(position).array
        return cells.to_numpy(dtype, na_value=dtype.type(0).item()), cells.isna()

    def _find_levels(self, position: int) -> Levels:
        if (stored := self._stored_type(position)) is not None:
            return Levels.of_numbers(*self._filled(position, stored))
        if not self._is_text(position):
            return super()._find_levels(position)
        values, places = self._distinct(position)
        return Levels([*map(level_name, values)], places)

    def _series(self, position: int) -> pl.Series:
        return self._once(("series", position), lambda: self._converted(position))

    def _converted(self, position: int) -> pl.Series:
        # Polars' own conversion needs pyarrow for anything but plain numbers.
        dtype = self._stored_type(position)
        if self._is_text(position):
            values, places = self._distinct(position)
            return series_of_objects(values).extend_constant(None, 1).gather(places)
        if dtype is not None and dtype.kind == "f":
            return pl.Series(self._numbers(position))
        if dtype is not None:
            values, absent = self._filled(position, dtype)
            return pl.Series(values).scatter(np.flatnonzero(absent), None)
        column = self._column(position)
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


def _pandas() -> Any:
    """It is no dependency, but whoever has a frame has imported it."""
    return sys.modules["pandas"]
