"""The view of a Polars frame."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.checks import Key
from glim_rs.tables.forks import check_polars
from glim_rs.tables.table import NewLevels, NewNumbers, Table
from glim_rs.tables.types import Flags, Floats, Rows, numpy_type

_CELLS_AT_ONCE = 1 << 22
_SMALL_INTEGER = 1 << 20
"""float32 holds these exactly, with digits to spare for centering them."""


class PolarsTable(Table):
    def __init__(self, frame: pl.DataFrame, keys: Sequence[Key]) -> None:
        check_polars()
        super().__init__(frame, keys)
        self._frame = frame

    def _take(self, rows: Rows | Flags) -> Table:
        if rows.dtype != bool:
            return PolarsTable(self._frame[rows].rechunk(), self.keys)
        mask = pl.Series(rows)
        parts = (self._frame[:, span] for span in self._spans(len(self.keys)))
        columns = [column for part in parts for column in part.filter(mask).rechunk()]
        return PolarsTable(pl.DataFrame(columns), self.keys)

    def detached(self) -> Self:
        return type(self)(detached(self._frame), self.keys)

    def dtype(self, position: int) -> np.dtype[Any] | None:
        return numpy_type(self._series(position).dtype)

    def _series(self, position: int) -> pl.Series:
        return self._frame.to_series(position)

    def _integers(self, position: int) -> NDArray[np.int64] | None:
        series = self._series(position)
        return series.to_numpy() if series.dtype == pl.Int64 and not series.has_nulls() else None

    def _compact(self, positions: Sequence[int]) -> dict[int, Floats]:
        gapped = {at: own for at in positions if (own := self._series(at)).has_nulls()}
        whole = [at for at, own in gapped.items() if own.dtype.is_integer()]
        sizes = self._frame.select(
            pl.max_horizontal(pl.nth(at).max().cast(float), -pl.nth(at).min().cast(float))
            for at in whole
        )
        small = {
            at for at, size in zip(whole, sizes, strict=True) if (size[0] or 0) < _SMALL_INTEGER
        }
        chosen = [at for at, own in gapped.items() if at in small or own.dtype == pl.Float64]
        filled = [
            pl.nth(at).cast(pl.Float32 if at in small else pl.Float64).fill_null(np.nan)
            for at in chosen
        ]
        parts = (self._frame.select(filled[span]).rechunk() for span in self._spans(len(filled)))
        return dict(zip(chosen, (own.to_numpy() for part in parts for own in part), strict=True))

    def _spans(self, columns: int) -> list[slice]:
        """A few columns at a time, so that the copies in between use the same memory again."""
        step = max(_CELLS_AT_ONCE // self.rows, pl.thread_pool_size())
        return [slice(k, k + step) for k in range(0, columns, step)]

    def replaced(self, numbers: NewNumbers, levels: NewLevels, widened: set[int]) -> Any:
        changed = []
        for position, (rows, new) in numbers.items():
            series = self._series(position)
            if series.dtype == pl.String:
                # Numbers among markers of missing values.
                changed.append(_scattered(series, rows, pl.Series(new[rows])))
                continue
            if position in widened or (self.dtype(position) == np.float64):
                series = series.cast(pl.Float64)
            is_alike = series.dtype.is_float() == (new.dtype.kind == "f")
            if series.has_nulls() or self._markers or not is_alike:
                places = np.flatnonzero(rows)
                moved = new[places]
                if not series.dtype.is_float():
                    moved = self._new_numbers(position, moved, series.gather(places).to_numpy())
                changed.append(series.clone().scatter(places, pl.Series(moved).cast(series.dtype)))
            else:
                # Rows that stay are already in `new`.
                changed.append(pl.Series(series.name, new).cast(series.dtype))
        for position, (rows, names) in levels.items():
            typed = self._new_levels(position, names)
            changed.append(_scattered(self._series(position), rows, typed))
        return self._frame.with_columns(changed)


def stacked(tables: Sequence[Table]) -> Table:
    """The rows of tables with the same columns."""
    keys = tables[0].keys
    frames = [pl.DataFrame({str(k): t.series(at) for at, k in enumerate(keys)}) for t in tables]
    return PolarsTable(pl.concat(frames, how="vertical_relaxed", rechunk=True), keys)


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """Text that is picked from a frame can keep all of that frame's text in memory."""
    texts = (column for column in frame if column.dtype == pl.String)
    return frame.with_columns(pl.Series(text.name, text.to_list(), pl.String) for text in texts)


def _scattered(series: pl.Series, rows: NDArray[np.bool_], values: pl.Series) -> pl.Series:
    if not rows.any():
        return series
    places = np.zeros(len(rows), np.uint32)
    places[np.flatnonzero(rows)] = np.arange(len(values), dtype=np.uint32)
    spread = values.cast(series.dtype).gather(places)
    return spread.zip_with(pl.Series(rows), series).alias(series.name)
