"""Hands a model the kind of table that it expects."""

import importlib
import importlib.util
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.checks import Key
from glim_rs.data.columns import Columns, columns_of, is_frame
from glim_rs.data.levels import level_codes, level_name, present
from glim_rs.errors import GlimError
from glim_rs.foreign.subject import Call, Subject, quietly


class Presenter:
    """Calls the model on a table. `keys` are the model's columns; None if it takes them all."""

    def __init__(self, subject: Subject, columns: Columns, from_file: bool = False) -> None:
        self.subject, self.from_file, self.rows_asked = subject, from_file, 0
        self.keys = _keys(subject, columns)
        self.coded: Mapping[int, Sequence[Any]] = {}
        if self.keys is not None and subject.library and not subject.steps:
            columns = columns_of(columns.source, self.keys)
            places = self._places(columns)
            own = [own_categories(columns, at) for at in places]
            self.coded = subject.categories(own, lambda at: columns.numbers(places[at]))
        self._forms: dict[type, list[Callable[[Columns], Any]]] = {}

    def ask(self, call: Call, columns: Columns) -> Any:
        """A model does not say what it was trained on, so each likely form is tried."""
        forms = self._forms.setdefault(type(columns), self._likely_forms(columns))
        errors = []
        for form in forms:
            try:
                with quietly():
                    answer = call(form(columns))
            except GlimError:
                raise
            except Exception as error:
                errors.append(error)
            else:
                self._forms[type(columns)] = [form, *(other for other in forms if other != form)]
                self.rows_asked += columns.rows
                return answer
        reason = str(errors[0]).strip().partition("\n")[0][:300]
        raise GlimError(
            f"The model failed on rows of the table, or on moves that the game allows: "
            f"{type(errors[0]).__name__}: {reason}"
        ) from errors[0]

    def _likely_forms(self, columns: Columns) -> list[Callable[[Columns], Any]]:
        subject = self.subject
        if self.keys is None:
            return [self._own]
        if subject.library and not subject.steps:
            return [self._native, self._codes]
        has_pandas = importlib.util.find_spec("pandas") is not None
        pandas = [self._pandas, self._pandas_categories] if has_pandas else []
        if subject.names is None:
            return [self._array, self._own, *pandas]
        if not is_frame(columns.source) or (self.from_file and not _is_pandas(columns)):
            return [*pandas, self._polars, self._array]
        return [self._own, *pandas, self._polars]

    def _read(self, columns: Columns) -> list[Key]:
        keys, unread = self.keys or [], self.subject.unread
        return [key for key in keys if key not in unread or columns.find(key) is not None]

    def _places(self, columns: Columns) -> list[int]:
        return [columns.position(key, "The model") for key in self._read(columns)]

    def _own(self, columns: Columns) -> Any:
        table = columns.source
        if self.keys is None:
            return table
        places = self._places(columns)
        if not _is_pandas(columns):
            return table[:, places] if self.subject.names is None else self._polars(columns)
        table = table.iloc[:, places]
        return table if self.subject.names is None else table.set_axis(self._read(columns), axis=1)

    def _polars(self, columns: Columns) -> Any:
        pairs = zip(self._read(columns), self._places(columns), strict=True)
        return pl.DataFrame({str(key): columns.series(at) for key, at in pairs})

    def _pandas(self, columns: Columns) -> Any:
        pairs = zip(self._read(columns), self._places(columns), strict=True)
        cells = {key: _cells(columns, at) for key, at in pairs}
        return importlib.import_module("pandas").DataFrame(cells)

    def _pandas_categories(self, columns: Columns) -> Any:
        frame = self._pandas(columns)
        return frame.astype({key: "category" for key in frame if frame[key].dtype.kind == "O"})

    def _array(self, columns: Columns) -> Any:
        if isinstance(columns.source, np.ndarray):
            return self._whole_array(columns)
        return np.column_stack([_cells(columns, at) for at in self._places(columns)])

    def _whole_array(self, columns: Columns) -> Any:
        places = self._places(columns)
        in_order = places == list(range(len(columns.keys)))
        return columns.source if in_order else columns.source[:, places]

    def _native(self, columns: Columns) -> Any:
        """The table itself, where the library reads it as it did in training."""
        source = columns.source
        if isinstance(source, np.ndarray) and source.dtype.kind == "f" and not self.coded:
            return self._whole_array(columns)
        if _is_pandas(columns):
            kinds = [source.dtypes.iloc[at].name for at in self._places(columns)]
            if {at for at, kind in enumerate(kinds) if kind == "category"} == set(self.coded):
                return self._own(columns)
        return self._codes(columns)

    def _codes(self, columns: Columns) -> Any:
        matrix = np.empty((columns.rows, len(self.keys or [])))
        for feature, at in enumerate(self._places(columns)):
            if feature in self.coded:
                levels = [*map(level_name, self.coded[feature])]
                codes = level_codes(columns.series(at), levels)[0]
                matrix[:, feature] = np.where(codes < len(levels), codes, np.nan)
            else:
                matrix[:, feature] = columns.numbers(at)
        return matrix


def own_categories(columns: Columns, position: int) -> Sequence[Any] | None:
    """The levels of a column that holds no numbers, in the order that pandas gives them."""
    if columns.dtype(position) is not None:
        return None
    if _is_pandas(columns) and columns.source.dtypes.iloc[position].name == "category":
        return list(columns.source.dtypes.iloc[position].categories.tolist())
    series = columns.series(position)
    if isinstance(series.dtype, pl.Enum):
        return series.dtype.categories.to_list()
    return present(series).drop_nulls().unique().sort().to_list() or None


def _is_pandas(columns: Columns) -> bool:
    return hasattr(columns.source, "iloc")


def _cells(columns: Columns, position: int) -> NDArray[Any]:
    """A column as pandas would have read it: with NaN for a gap."""
    series = columns.series(position)
    if columns.dtype(position) is not None and (series.has_nulls() or series.dtype.is_decimal()):
        return columns.numbers(position)
    cells = series.to_numpy()
    if cells.dtype.kind == "O" and series.has_nulls():
        return np.where(series.is_null().to_numpy(), np.nan, cells)
    return cells


def _keys(subject: Subject, columns: Columns) -> list[Key] | None:
    if subject.names is None and subject.width is None:
        return None
    if subject.names is None or not columns.is_named:
        if len(columns.keys) != subject.width:
            raise GlimError(
                f"The table has {len(columns.keys)} columns, but the model expects "
                f"{subject.width}. Without names on both sides, columns are matched by position: "
                "leave out the label and any others (--ignore)."
            )
        by_position = subject.names is None or [*subject.names] == [*map(str, columns.keys)]
        return list(columns.keys if by_position else subject.names or [])
    if subject.library != "lightgbm" or subject.steps:
        return list(subject.names)
    # LightGBM stores names with underscores for spaces.
    spelled = {str(key).replace(" ", "_"): key for key in columns.keys}
    return [name if name in columns.keys else spelled.get(name, name) for name in subject.names]
