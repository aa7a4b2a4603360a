"""Hands a model the kind of table that it expects."""

import importlib
import importlib.util
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.checks import Key
from glim_rs.errors import GlimError, named
from glim_rs.foreign.known_levels import KnownLevels
from glim_rs.tables import Table, is_frame
from glim_rs.tables.levels import Levels, level_name, present

Form = Callable[[Table], Any]


@dataclass(frozen=True)
class InputFormat:
    """What a model expects of a table. It holds for any batch of rows."""

    keys: Sequence[Key] | None = None
    """The model's columns; None if it takes them all."""
    is_named: bool = False
    unread: Collection[str] = ()
    is_booster: bool = False
    """Whether the table goes straight to LightGBM or XGBoost."""
    from_file: bool = False
    levels: Mapping[Key, KnownLevels] = field(default_factory=dict)

    @property
    def categories(self) -> dict[int, Sequence[Any]]:
        """By feature, the pandas categories of training."""
        return {
            feature: self.levels[key].values
            for feature, key in enumerate(self.keys or ())
            if key in self.levels and self.levels[key].is_pandas_category
        }

    def forms(self, columns: Table) -> dict[str, Form]:
        """The ways to give the model these rows, from the likeliest."""
        has_pandas = importlib.util.find_spec("pandas") is not None
        pandas: list[Form] = [self._pandas, self._pandas_categories] if has_pandas else []
        forms: list[Form]
        if self.keys is None:
            forms = [self._own]
        elif self.is_booster:
            forms = [self._native, self._codes]
        elif self.categories:
            forms = [*pandas, self._own]
        elif not self.is_named:
            forms = [self._array, self._own, *pandas]
        elif _is_pandas(columns) or (is_polars(columns) and not (self.from_file or self.levels)):
            forms = [self._own, *pandas, self._polars]
        else:
            # Only with pandas can we choose between None and NaN for a missing level.
            forms = [*pandas, self._polars, self._array]
        return {f"{form.__name__} of {type(columns).__name__}": form for form in forms}

    def _places(self, columns: Table) -> dict[Key, int]:
        return {
            key: columns.position(key, "The model")
            for key in self.keys or ()
            if key not in self.unread or columns.find(key) is not None
        }

    def _series(self, columns: Table, key: Key, position: int) -> pl.Series:
        """A Polars table may have been tidied by its reader, so it gets the model's spelling."""
        series, known = columns.series(position), self.levels.get(key)
        return known.matched(series) if known and known.is_text and is_polars(columns) else series

    def _cells(self, columns: Table, key: Key, position: int) -> NDArray[Any]:
        """A column as pandas would have read it."""
        series = self._series(columns, key, position)
        is_flag = series.dtype == pl.Boolean and key not in self.levels
        is_number = series.dtype.is_numeric() or is_flag
        if is_number and (series.has_nulls() or series.dtype.is_decimal()):
            return columns.numbers(position)
        cells = series.to_numpy()
        if cells.dtype.kind == "O" and series.has_nulls():
            missing = self.levels[key].missing if key in self.levels else np.nan
            return np.where(series.is_null().to_numpy(), np.array(missing, dtype=object), cells)
        return cells

    def _own(self, columns: Table) -> Any:
        table = columns.source
        if self.keys is None:
            return table
        places = self._places(columns)
        if not _is_pandas(columns):
            return self._polars(columns) if self.is_named else table[:, [*places.values()]]
        table = table.iloc[:, [*places.values()]]
        return table.set_axis([*places], axis=1) if self.is_named else table

    def _polars(self, columns: Table) -> Any:
        places = self._places(columns).items()
        return pl.DataFrame({str(key): self._series(columns, key, at) for key, at in places})

    def _pandas(self, columns: Table) -> Any:
        pandas, frame = importlib.import_module("pandas"), {}
        for key, at in self._places(columns).items():
            known = self.levels.get(key)
            if known and known.is_pandas_category:
                codes = np.nan_to_num(self._coded(columns, key, at), nan=-1).astype(np.intp)
                frame[key] = pandas.Categorical.from_codes(codes, known.values)
            else:
                cells = self._cells(columns, key, at)
                # pandas would turn the model's own missing value into NaN.
                frame[key] = pandas.Series(cells, dtype=cells.dtype) if known else cells
        return pandas.DataFrame(frame)

    def _pandas_categories(self, columns: Table) -> Any:
        frame = self._pandas(columns)
        return frame.astype({key: "category" for key in frame if frame[key].dtype.kind == "O"})

    def _array(self, columns: Table) -> Any:
        places = self._places(columns)
        if not isinstance(columns.source, np.ndarray):
            return np.column_stack([self._cells(columns, *place) for place in places.items()])
        in_order = [*places.values()] == list(range(len(columns.keys)))
        return columns.source if in_order else columns.source[:, [*places.values()]]

    def _native(self, columns: Table) -> Any:
        """The table itself, where the library reads it as it did in training."""
        source, coded = columns.source, self.categories
        if isinstance(source, np.ndarray) and source.dtype.kind == "f" and not coded:
            return self._array(columns)
        if _is_pandas(columns) and all(known.is_certain for known in self.levels.values()):
            kinds = [source.dtypes.iloc[at].name for at in self._places(columns).values()]
            if {at for at, kind in enumerate(kinds) if kind == "category"} == set(coded):
                return self._own(columns)
        return self._codes(columns)

    def _codes(self, columns: Table) -> Any:
        matrix, coded = np.empty((columns.rows, len(self.keys or []))), self.categories
        for feature, (key, at) in enumerate(self._places(columns).items()):
            is_coded = feature in coded
            matrix[:, feature] = self._coded(columns, key, at) if is_coded else columns.numbers(at)
        return matrix

    def _coded(self, columns: Table, key: Key, position: int) -> NDArray[np.float64]:
        """The index of each cell's level, or NaN."""
        names = [*map(level_name, self.levels[key].values)]
        codes = Levels.of(self._series(columns, key, position)).coded(names)[0]
        return np.where(codes < len(names), codes, np.nan)


def own_categories(columns: Table, position: int) -> Sequence[Any] | None:
    """The levels of a column that holds no numbers, in the order that pandas gives them."""
    if columns.dtype(position) is not None:
        return None
    if _is_pandas(columns) and columns.source.dtypes.iloc[position].name == "category":
        return list(columns.source.dtypes.iloc[position].categories.tolist())
    series = columns.series(position)
    if isinstance(series.dtype, pl.Enum):
        return series.dtype.categories.to_list()
    return present(series).drop_nulls().unique().sort().to_list() or None


def _is_pandas(columns: Table) -> bool:
    return hasattr(columns.source, "iloc")


def is_polars(columns: Table) -> bool:
    return is_frame(columns.source) and not _is_pandas(columns)


def model_keys(names: Sequence[str] | None, width: int | None, columns: Table) -> list[Key] | None:
    """The table's columns that a model with these `names`, or this `width`, reads."""
    if names is None and width is None:
        return None
    if names is None or not columns.is_named:
        if len(columns.keys) != width:
            raise GlimError(
                f"The table has {len(columns.keys)} columns, but the model expects {width}. "
                "Without names on both sides, columns are matched by position: leave out the label "
                f"and any others{named('', ' (--ignore)')}."
            )
        by_position = names is None or [*names] == [*map(str, columns.keys)]
        return list(columns.keys if by_position else names or [])
    return [table_key(name, columns) for name in names]


def table_key(name: Key, columns: Table) -> Key:
    """LightGBM stores names with underscores for spaces, and its wrappers pass those on."""
    if columns.find(name) is not None or "_" not in str(name):
        return name
    return next((key for key in columns.keys if str(key).replace(" ", "_") == name), name)
