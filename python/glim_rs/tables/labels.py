"""Labels, and which of their two values is favorable."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs import checks
from glim_rs.errors import GlimError, warn
from glim_rs.tables.forks import check_polars
from glim_rs.tables.levels import LevelIndex
from glim_rs.tables.table import Table


@dataclass(frozen=True)
class Classes:
    """The two values of a label, sorted, and which of them is favorable."""

    values: NDArray[Any]
    favorable_index: int

    @classmethod
    def of(cls, labels: NDArray[Any], favorable: Any, name: str = "y") -> "Classes":
        values = distinct(labels, name)
        if len(values) == 1:
            raise GlimError(
                f"{name} holds one class only, {values.tolist()[0]!r}; both outcomes are needed."
            )
        if len(values) > 2:
            raise GlimError(
                f"Only binary classification is supported, but {name} has {len(values):,} values: "
                f"{checks.listing(values.tolist())}. Map them to two."
            )
        if favorable is None:
            warn(
                f"favorable was not given, so {values.tolist()[1]!r} is taken as the outcome that "
                "people want. In spam, fraud and default tables it is usually the other one."
            )
            return cls(values, 1)
        index = index_of(favorable, values)
        if index is None:
            raise GlimError(
                f"The favorable value {favorable!r} is not a value of {name}. "
                f"Choose one of {checks.listing(values.tolist())}."
            )
        return cls(values, index)

    @property
    def favorable(self) -> Any:
        return self.values.tolist()[self.favorable_index]

    def qualified(self, labels: NDArray[Any], name: str = "y") -> NDArray[np.bool_]:
        qualified = np.zeros(len(labels), dtype=bool)
        for value in distinct(labels, name).tolist():
            index = index_of(value, self.values)
            if index is None:
                raise GlimError(
                    f"{name} holds {value!r}, but the classes are "
                    f"{checks.listing(self.values.tolist())}."
                )
            if index == self.favorable_index:
                qualified |= labels == value
        return qualified

    def decisions(self, accepted: NDArray[np.bool_]) -> NDArray[Any]:
        return self.values[np.where(accepted, self.favorable_index, 1 - self.favorable_index)]


def labels_of(y: Any, rows: int | None = None, name: str = "y") -> NDArray[Any]:
    labels = _array(y)
    if labels.ndim == 0:
        raise GlimError(
            f"{name} must hold one label for each row, and not be a {type(y).__name__}."
        )
    rows = len(labels) if rows is None else rows
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.shape != (rows,):
        raise GlimError(
            f"{name} must hold one label for each of the {rows:,} rows, but its shape is "
            f"{labels.shape}."
        )
    if hasattr(y, "isna"):
        absent = np.asarray(y.isna()).ravel()
    elif labels.dtype.kind == "O" and isinstance(y, pl.Series) and y.dtype != pl.Object:
        absent = y.is_null().to_numpy()
    elif labels.dtype.kind == "O":
        absent = (labels == None) | (labels != labels)  # noqa: E711
    else:
        absent = ~np.isfinite(labels) if labels.dtype.kind == "f" else np.zeros(0, dtype=bool)
    if absent.any():
        raise GlimError(
            f"{name} is missing, NaN or infinite in row {absent.argmax()} (counting from 0). "
            "Drop the rows that have no label."
        )
    return labels


def labels_for(table: Table, y: Any) -> NDArray[Any]:
    labels = labels_of(y, table.rows)
    table.check_order(y, "y")
    return labels


def _array(y: Any) -> NDArray[Any]:
    if isinstance(y, pl.Series | pl.DataFrame):
        check_polars()
    if isinstance(y, pl.Series) and y.dtype == pl.String and len(y) and not y.has_nulls():
        is_first = y == y[0]
        others = y.filter(~is_first)
        if len(others) and (others == others[0]).all():
            # Two Python strings, not one for each row.
            both: NDArray[Any] = np.array([others[0], y[0]], dtype=object)
            return np.asarray(both[is_first.to_numpy().astype(np.intp)])
    return np.asarray(y.to_numpy() if isinstance(y, pl.Series | pl.DataFrame) else y)


def distinct(labels: NDArray[Any], name: str) -> NDArray[Any]:
    """`np.unique`, without sorting every row when there are only two values."""
    others = labels[labels != labels[0]]
    few = bool((others == others[:1]).all())
    try:
        return np.unique(np.concatenate([labels[:1], others[:1]]) if few else labels)
    except TypeError as error:
        raise GlimError(f"{name} mixes numbers and text. Convert it to one type.") from error


def index_of(value: Any, values: NDArray[Any]) -> int | None:
    known = values.tolist()
    index = LevelIndex(known).find(value)
    if index is None:
        # True and 1 are the same label, also when one of them was typed.
        number = {"true": 1, "false": 0, "1": 1, "0": 0}.get(str(value).lower())
        return known.index(number) if number is not None and number in known else None
    return index
