"""The arrays that the core reads a table from."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from glim_rs import _core
from glim_rs.tables.types import Codes, Flags, Floats, Numbers, Rows, Vector


@dataclass(frozen=True)
class Schema:
    """The columns that are read as numbers, and as which levels, by their positions in a table."""

    numeric: Sequence[int]
    levels: Mapping[int, Sequence[str]] = field(default_factory=dict)

    @property
    def code_counts(self) -> list[int]:
        """Two more than the levels: for any other level, and for a missing one."""
        return [len(levels) + 2 for levels in self.levels.values()]


class Summary(NamedTuple):
    """A numeric column's values, the missing ones apart."""

    weight: float
    mean: float
    spread: float
    lowest: float
    highest: float
    has_gaps: bool
    whole: bool
    over_two_values: bool

    def merge(self, other: "Summary") -> "Summary":
        weight, mean, spread = self.weight + other.weight, 0.0, 0.0
        if weight:
            share, shift = other.weight / weight, other.mean - self.mean
            mean = self.mean + share * shift
            within = (1 - share) * self.spread**2 + share * other.spread**2
            spread = math.sqrt(within + share * (1 - share) * shift**2)
        lowest, highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        ends = (self.lowest, self.highest, other.lowest, other.highest)
        between = any(lowest < end < highest for end in ends)
        return Summary(
            weight,
            mean,
            spread,
            lowest,
            highest,
            self.has_gaps or other.has_gaps,
            self.whole and other.whole,
            self.over_two_values or other.over_two_values or between,
        )


def merged_summaries(first: Sequence[Summary], second: Sequence[Summary]) -> list[Summary]:
    return [*map(Summary.merge, first, second)]


@dataclass(frozen=True, eq=False)
class Buffers:
    """Made by `Table.encode`, in the order of its schema.

    Attributes:
        numbers: A row-major matrix, or a list of columns.
        names: Of the numeric columns, for messages.
        multipliers: Of each row's costs.
    """

    rows: int
    numbers: Floats | list[Numbers]
    codes: list[Codes]
    code_counts: Sequence[int]
    names: Sequence[str]
    multipliers: Vector | None = None
    threads: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "core"}

    @cached_property
    def core(self) -> _core.Table:
        # An array that came over the network lies wherever its message did.
        own = self._with(lambda array: np.require(array, requirements=["C", "ALIGNED"]))
        codes = [*zip(own.codes, self.code_counts, strict=True)]
        return _core.Table(self.rows, own.numbers, self.names, codes, own.multipliers, self.threads)

    def column(self, index: int) -> Numbers:
        return self.numbers[index] if isinstance(self.numbers, list) else self.numbers[:, index]

    def summarize(self, weights: Vector | None = None) -> list[Summary]:
        return [Summary(*fields) for fields in self.core.summarize(weights)]

    def with_multipliers(self, multipliers: Vector | None) -> Self:
        return self if multipliers is None else replace(self, multipliers=multipliers)

    def with_rows(self, numbers: Floats, codes: Codes, multipliers: Vector | None) -> Self:
        """Other rows of the same columns, from a matrix of numbers and one of codes."""
        rows = {"rows": len(numbers), "numbers": numbers, "codes": [*codes.T]}
        return replace(self, multipliers=multipliers, **rows)  # type: ignore[arg-type]

    def take(self, rows: Rows | Flags) -> Self:
        if rows.dtype == bool and rows.all():
            return self
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self._with(lambda array: array[rows]), rows=len(rows))

    def detached(self) -> Self:
        """Taken rows are copies already."""
        return self

    def _with(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Self:
        numbers, multipliers = self.numbers, self.multipliers
        return replace(
            self,
            numbers=[*map(change, numbers)] if isinstance(numbers, list) else change(numbers),
            codes=[*map(change, self.codes)],
            multipliers=None if multipliers is None else change(multipliers),
        )


def stacked_buffers(parts: Sequence[Buffers]) -> Buffers:
    first, width = parts[0], len(parts[0].names)
    multipliers = [part.multipliers for part in parts if part.multipliers is not None]
    return replace(
        first,
        rows=sum(part.rows for part in parts),
        numbers=[np.concatenate([part.column(k) for part in parts]) for k in range(width)],
        codes=[*map(np.concatenate, zip(*(part.codes for part in parts), strict=True))],
        multipliers=np.concatenate(multipliers) if multipliers else None,
    )
