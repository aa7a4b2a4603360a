"""How each feature that a model sees comes from one column of the table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.checks import Key
from glim_rs.tables import Vector
from glim_rs.tables.levels import level_name

Step = Callable[[Vector], Vector]
LARGEST = float(np.finfo(np.float64).max)


class NotExactError(Exception):
    """The model cannot be imported exactly. The text completes "because ..."."""


@dataclass(frozen=True)
class Number:
    """A column after `steps`, none of which ever falls."""

    column: Key
    single: bool = False
    """Whether it is held as float32."""
    steps: tuple[Step, ...] = ()
    line: tuple[float, float] | None = (1.0, 0.0)
    """The slope and intercept of the steps together, if they have them."""
    missing: Any = np.nan
    """What a missing cell has become."""

    def __call__(self, values: Vector) -> Vector:
        with np.errstate(all="ignore"):
            for step in self.steps:
                values = step(values)
        return values

    def last_up_to(self, limits: Vector) -> Vector:
        """For each limit, the largest cell whose feature does not exceed it."""
        if not self.steps:
            return np.clip(limits, -LARGEST, LARGEST)
        limits, back = np.unique(limits, return_inverse=True)
        # Floats are ordered as their bits are, so 64 halvings settle the last bit.
        top = np.float64(LARGEST).view(np.int64)
        low, high = np.full(len(limits), -top), np.full(len(limits), top + 1)
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            within = self(_float_at(middle)) <= limits
            low, high = np.where(within, middle, low), np.where(within, high, middle)
        return _float_at(low)[back]


@dataclass(frozen=True)
class Level:
    """A column of categories: `values` has the feature for each level, any other, and a gap.

    Or numbers in bins, each up to one of the `cuts`: `values` has each bin's, and a gap's.
    """

    column: Key
    levels: tuple[str, ...] | None
    values: Vector
    single: bool = False
    cuts: Vector | None = None

    @classmethod
    def coded(cls, column: Key, categories: Sequence[Any], other: float = np.nan) -> "Level":
        """Each category becomes its index."""
        codes = np.array([*range(len(categories)), other, np.nan])
        return cls(column, tuple(map(level_name, categories)), codes)


Source = Number | Level


def stepped(source: Source, step: Step, line: tuple[float, float] | None, single: bool) -> Source:
    """`source` after a step that has the slope and intercept `line`."""
    if isinstance(source, Level):
        return replace(source, values=step(source.values), single=single)
    both = None
    if line is not None and source.line is not None:
        both = (line[0] * source.line[0], line[0] * source.line[1] + line[1])
    missing = float(step(np.array([source.missing], dtype=np.float64))[0])
    return Number(source.column, single, (*source.steps, step), both, missing)


def as_categories(source: Number, categories: Sequence[Any], other: float = np.nan) -> Level:
    """A column that the model reads as `categories`; each becomes its index."""
    if source.steps:
        raise NotExactError(f"column {source.column!r} is scaled and then read as categories")
    level = Level.coded(source.column, categories, other)
    names = [*map(level_name, categories)]
    if source.missing == source.missing and level_name(source.missing) in names:
        level.values[-1] = names.index(level_name(source.missing))
    return level


def inputs_of(sources: Sequence[Source]) -> dict[Key, tuple[str, ...] | None]:
    """The levels of each column that is read; None for a number."""
    inputs: dict[Key, tuple[str, ...] | None] = {}
    for source in sources:
        levels = source.levels if isinstance(source, Level) else None
        if inputs.setdefault(source.column, levels) != levels:
            raise NotExactError(f"column {source.column!r} is encoded in two different ways")
        if levels is not None and len(set(levels)) < len(levels):
            raise NotExactError(f"column {source.column!r} has two levels with one spelling")
    return inputs


def through_float32(limits: Any) -> Vector:
    """The largest float64 that is at most each limit once it is rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = np.asarray(limits).astype(np.float32)
        below = np.where(below > limits, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) <= below, middle, np.nextafter(middle, -np.inf))


def _float_at(ranks: NDArray[np.int64]) -> Vector:
    return np.copysign(np.abs(ranks).view(np.float64), ranks)
