"""One view of any table, which converts each column once."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs import checks
from glim_rs.checks import Key
from glim_rs.errors import GlimError
from glim_rs.tables.buffers import Buffers, Schema
from glim_rs.tables.conventions import without_markers
from glim_rs.tables.forks import check_polars
from glim_rs.tables.levels import Levels, fold, level_name, typed_levels
from glim_rs.tables.types import Codes, Flags, Floats, Numbers, Rows, as_floats, is_single

MAX_COLUMNS = 10_000
T = TypeVar("T")

NewNumbers = Mapping[int, tuple[Flags, Numbers]]
"""For each column that may change: the rows that do, and the whole column afterwards."""
NewLevels = Mapping[int, tuple[Flags, Levels]]
"""The same, with the new levels of only the rows that change."""


class Table(ABC):
    """The user's array or frame, which is `source`, with its columns known by position.

    It never changes. Whatever a policy or a game asks of it is converted once, and kept.
    """

    def __init__(self, source: Any, keys: Sequence[Key]) -> None:
        rows = len(source)
        if len(keys) > MAX_COLUMNS:
            raise GlimError(
                f"The table has {len(keys):,} columns; the limit is {MAX_COLUMNS:,}. Drop some."
            )
        if rows == 0 or not keys:
            lacking = "feature(s)" if rows else "rows"
            raise GlimError(
                f"The table is empty: 0 {lacking} (shape={rows, len(keys)}) while a minimum of 1 "
                "is required."
            )
        for key, count in Counter(keys).items():
            refuse_pattern(str(key))
            if count > 1:
                raise GlimError(f"The table has {count} columns named {key!r}. Rename one.")
        self.keys = list(keys)
        self.source, self.rows = source, rows
        self._markers: Sequence[str] = ()
        self._levels: dict[int, Levels] = {}
        self._kept: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    @property
    def given_keys(self) -> list[Key]:
        """Those of the user's own columns."""
        return self.keys

    @property
    def is_named(self) -> bool:
        return self.keys != list(range(len(self.keys)))

    @cached_property
    def _positions(self) -> dict[Key, int]:
        folded = Counter(fold(str(key)) for key in self.keys)
        positions: dict[Key, int] = {}
        for position, key in enumerate(self.keys):
            if folded[fold(str(key))] == 1:
                positions[fold(str(key))] = position
            positions[position] = position
        return positions | {key: position for position, key in enumerate(self.keys)}

    def find(self, key: Key) -> int | None:
        """By name or position; failing that, by name without regard to case or padding."""
        return self._positions.get(key, self._positions.get(fold(str(key))))

    def position(self, key: Key, wanted_by: str) -> int:
        position = self.find(key)
        if position is not None:
            return position
        hint = checks.suggestion(key, self.keys, "columns")
        if not self.is_named:
            hint = f"Its columns are the positions 0 to {len(self.keys) - 1}."
        raise GlimError(f"{wanted_by} names the column {key!r}, which the table lacks. {hint}")

    @abstractmethod
    def dtype(self, position: int) -> np.dtype[Any] | None:
        """The type of a numeric column's values; None for any other column."""

    def series(self, position: int) -> pl.Series:
        check_polars()
        series = self._series(position)
        return without_markers(series, self._markers) if self._markers else series

    def numbers(self, position: int) -> Floats:
        """A float32 or float64 column, with NaN where it is missing."""
        if (matrix := self._kept.get("matrix")) is not None:
            return matrix[:, position]  # type: ignore[no-any-return]
        # The quicker ways of a kind of table know nothing of markers.
        read = (Table if self._markers else type(self))._numbers
        return self._once(("numbers", position), lambda: read(self, position))

    def levels(self, position: int) -> Levels:
        if position not in self._levels:
            find = (Table if self._markers else type(self))._find_levels
            self._levels[position] = find(self, position)
        return self._levels[position]

    def coded(self, position: int, levels: Sequence[str]) -> tuple[Codes, list[str]]:
        """As `Levels.coded`."""
        return self._once(("codes", position, *levels), lambda: self.levels(position).coded(levels))

    def encode(self, schema: Schema, threads: int | None = None, compact: bool = False) -> Buffers:
        """The columns of `schema` as the core reads them. Where it can, it borrows them.

        With `compact`, a copy may be of a narrower type that holds the same values.
        """
        is_whole = [*schema.numeric] == [*range(len(self.keys))] and not self._markers

        def encode() -> Buffers:
            matrix = self._once("matrix", self._matrix) if is_whole else None
            made = self._compact(schema.numeric) if compact and not self._markers else {}
            columns = (made[at] if at in made else self._buffer(at) for at in schema.numeric)
            numbers = [*columns] if matrix is None else matrix
            codes = [self.coded(at, levels)[0] for at, levels in schema.levels.items()]
            names = [repr(self.keys[at]) for at in schema.numeric]
            return Buffers(self.rows, numbers, codes, schema.code_counts, names, None, threads)

        levels = [(at, *names) for at, names in schema.levels.items()]
        key = ("buffers", checks.threads(threads), compact, *schema.numeric, *levels)
        return self._once(key, encode)

    def take(self, rows: Rows | Flags) -> "Table":
        """These rows: a mask, or row numbers in any order and with any repeats."""
        if rows.dtype == bool and rows.all():
            return self
        taken = self._take(rows)
        taken._markers = self._markers
        taken._levels = {
            at: Levels(own.names, own.places[rows]) for at, own in self._levels.items()
        }
        return taken

    def with_missing(self, markers: Sequence[str]) -> "Table":
        """The same source, with these cells read as missing values."""
        if not markers or markers == self._markers:
            return self
        marked = copy.copy(self)
        marked._markers, marked._levels, marked._kept = markers, {}, {}
        return marked

    def detached(self) -> Self:
        """The same rows, holding on to no memory of a table that they were taken from."""
        return self

    def check_order(self, values: Any, name: str) -> None:  # noqa: B027
        """Warn if `values`, one a row, say of themselves that they are in another order."""

    @abstractmethod
    def replaced(self, numbers: NewNumbers, levels: NewLevels, widened: set[int]) -> Any:
        """A copy of the table in its own kind. Columns in `widened` become float64."""

    @abstractmethod
    def _series(self, position: int) -> pl.Series: ...

    @abstractmethod
    def _take(self, rows: Rows | Flags) -> "Table": ...

    def _once(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        kept: T = self._kept[key]
        return kept

    def _numbers(self, position: int) -> Floats:
        series = self.series(position)
        if self._markers and series.dtype == pl.String:
            # A marker such as "n/a" made text of the whole column.
            numbers = series.str.strip_chars().cast(pl.Float64, strict=False)
            series = numbers if numbers.count() == series.count() else series
        if self.dtype(position) is None and not series.dtype.is_float() and series.count():
            raise GlimError(
                f"Column {self.keys[position]!r} must hold numbers, but it holds values such as "
                f"{series.drop_nulls()[0]!r}. Convert it, or treat it as a category (a Choice)."
            )
        single = is_single(self.dtype(position))
        return as_floats(series.cast(pl.Float32 if single else pl.Float64).to_numpy())

    def _buffer(self, position: int) -> Numbers:
        read = partial(self._integers, position)
        integers = None if self._markers else self._once(("integers", position), read)
        return as_floats(self.numbers(position)) if integers is None else integers

    def _integers(self, position: int) -> NDArray[np.int64] | None:
        """The column, if it is stored as int64 and has no missing value."""
        return None

    def _compact(self, positions: Sequence[int]) -> dict[int, Floats]:
        """Copies of the columns with missing values, in the narrowest float type that is exact."""
        return {}

    def _find_levels(self, position: int) -> Levels:
        return Levels.of(self.series(position))

    def _matrix(self) -> Floats | None:
        """All columns as one row-major matrix, if that is how they are stored."""
        return None

    def _new_levels(self, position: int, new: Levels) -> pl.Series:
        """`new` in the column's type."""
        check_polars()
        dtype = self._series(position).dtype
        names = pl.Series(new.names, dtype=pl.String).gather(new.places)
        return typed_levels(names, dtype, self.keys[position])

    def _new_level_values(self, position: int, new: Levels, own: NDArray[Any]) -> NDArray[Any]:
        """As `_new_levels`. Polars is needed only for levels that are not among `own`."""
        known = {level_name(value): at for at, value in enumerate(own)}
        places = np.array([known.get(name, -1) for name in new.names], np.intp)[new.places]
        return own[places] if (places >= 0).all() else self._new_levels(position, new).to_numpy()

    def _new_numbers(self, position: int, new: Numbers, old: Any) -> Any:
        """`new` in the column's type. Whole numbers get the step added, and so keep every digit."""
        dtype = self.dtype(position)
        if dtype is None or dtype.kind == "f" or new.dtype == dtype:
            return new
        step = np.rint(new - np.asarray(old, dtype=np.float64)).astype(np.int64)
        return (np.asarray(old).astype(np.int64) + step).astype(dtype)


def refuse_pattern(name: str) -> None:
    """Polars takes such a name for a pattern that selects other columns."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        raise GlimError(f"A column cannot be named {name!r}. Rename it.")
