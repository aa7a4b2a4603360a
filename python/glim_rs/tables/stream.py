"""Labeled rows as a stream of batches. A table in memory is the stream with one batch."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.tables.batches import Batches, OneBatch
from glim_rs.tables.buffers import Buffers, stacked_buffers
from glim_rs.tables.messages import counting_from
from glim_rs.tables.of_polars import stacked
from glim_rs.tables.table import Table
from glim_rs.tables.types import Flags, Rows, Vector

T = TypeVar("T", Table, Buffers)
U = TypeVar("U", Table, Buffers)
R = TypeVar("R")
Counts = NDArray[np.int64]
"""Of unqualified rows and of qualified ones, along the last axis."""

SEED = 0


@dataclass(frozen=True, eq=False)
class Batch(Generic[T]):
    """Some rows, with what is known of them beside their features.

    Attributes:
        qualified: Whether the label is the favorable one. Without labels, no row's is.
        weights: Of the rows in training and in figures. On a graph, 0 hides a row's label.
        groups: For comparing burdens.
        before: The rows of each class in the earlier batches.
        stakes, measure: What accepting each row earns, or loses if negative; and as in `Stakes`.
    """

    table: T
    qualified: Flags
    weights: Vector | None = None
    groups: pl.Series | None = None
    before: Counts = field(default_factory=lambda: np.zeros(2, np.int64))
    stakes: Vector | None = None
    measure: str = ""

    @staticmethod
    def unlabeled(table: Table) -> "Batch[Table]":
        return Batch(table, np.zeros(table.rows, dtype=bool))

    @property
    def rows(self) -> int:
        return len(self.qualified)

    @property
    def start(self) -> int:
        """The number of its first row in the stream."""
        return int(self.before.sum())

    @property
    def counted(self) -> Flags:
        """The rows that figures are about."""
        return np.ones(self.rows, dtype=bool) if self.weights is None else self.weights > 0

    @property
    def row_weights(self) -> Vector:
        """`weights`, or else 1 for each row."""
        return np.ones(self.rows) if self.weights is None else self.weights

    def sums(self, values: NDArray[Any] | None = None) -> Vector:
        """The weighted sum, or else the weight, of the unqualified rows and of the qualified."""
        if self.weights is not None:
            values = self.weights if values is None else values * self.weights
        if values is None or values.dtype == bool:
            # Far quicker than adding up weights of 1.
            classes = (~self.qualified, self.qualified)
            counts = [np.count_nonzero(c if values is None else c & values) for c in classes]
            return np.array(counts, np.float64)
        return np.bincount(self.qualified, values, minlength=2).astype(np.float64)

    def take(self, rows: Rows | Flags) -> "Batch[T]":
        return Batch(
            self.table.take(rows),
            self.qualified[rows],
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else self.groups.gather(np.arange(self.rows)[rows]),
            self.before.copy(),
            None if self.stakes is None else self.stakes[rows],
            self.measure,
        )

    def picked(self, kept: Rows | Flags, detach: bool) -> "Batch[T]":
        """With `detach`, the rows hold on to none of this batch's memory."""
        part = self.take(kept)
        return replace(part, table=part.table.detached()) if detach else part


def stacked_batches(parts: Sequence[Batch[T]]) -> Batch[T]:
    if len(parts) == 1:
        return replace(parts[0], before=np.zeros(2, np.int64))
    stack: Any = stacked if isinstance(parts[0].table, Table) else stacked_buffers
    weights = [part.weights for part in parts if part.weights is not None]
    groups = [part.groups for part in parts if part.groups is not None]
    stakes = [part.stakes for part in parts if part.stakes is not None]
    return Batch(
        stack([part.table for part in parts]),
        np.concatenate([part.qualified for part in parts]),
        np.concatenate(weights) if weights else None,
        pl.concat(groups) if groups else None,
        stakes=np.concatenate(stakes) if stakes else None,
        measure=parts[0].measure,
    )


@dataclass(frozen=True)
class Stream(Generic[T]):
    """Whatever trains on rows or measures them takes one, and so works from memory, disk and Dask.

    Attributes:
        head: A table with the rows' columns.
        totals: The rows of each class.
        most_rows: That a sample may hold.
        whole: The only batch, if the rows are in memory.
        measure: As that of its batches.
    """

    head: Table
    batches: Batches[Batch[T]]
    totals: Counts
    most_rows: int = sys.maxsize
    whole: Batch[T] | None = None
    measure: str = ""

    @staticmethod
    def of(batch: Batch[Table]) -> "Stream[Table]":
        totals = replace(batch, weights=None).sums().astype(np.int64)
        return Stream(batch.table, OneBatch(batch), totals, whole=batch, measure=batch.measure)

    @staticmethod
    def unlabeled(table: Table) -> "Stream[Table]":
        return Stream.of(Batch.unlabeled(table))

    @property
    def rows(self) -> int:
        return int(self.totals.sum())

    def map(self, step: Callable[[Batch[T]], R | None]) -> Batches[R]:
        """An error in `step` names its row in the whole stream."""
        return self.batches.map(partial(_counting, step))

    def total(self, step: Callable[[Batch[T]], R], merge: Callable[[R, R], R] = add) -> R:
        return self.map(step).fold(merge)

    def sums(self) -> Vector:
        """The weight of each class. Only rows in memory have weights of their own."""
        return self.totals.astype(np.float64) if self.whole is None else self.whole.sums()

    def kept(self, step: Callable[[Batch[T]], Batch[U]]) -> "Stream[U]":
        """The same rows after `step`, which is done once however often they are visited."""
        batches = self.map(step).keep()
        whole = None if self.whole is None else batches.fold(add)
        return Stream(self.head, batches, self.totals, self.most_rows, whole)

    def picked(self, choose: Callable[[Batch[T]], Rows | Flags]) -> Batch[T]:
        """The chosen rows of every batch, in memory. There must be some."""
        return stacked_batches(self.total(partial(_picked, choose, self.whole is None)))

    def spaced(self, every: int, run: int = 1) -> Batch[T]:
        """One in `every` runs of so many rows."""
        return self.picked(partial(_spaced, every, run))

    def sample(self, size: int) -> Batch[T]:
        """A seeded choice of about `size` rows, in which both classes keep their shares."""
        return self.picked(partial(at_ranks, sampled_ranks(self.totals, min(size, self.most_rows))))

    def balanced(self, size: int, seed: int = SEED) -> Batch[T]:
        """At most `size` rows, half from each class, as a rare class's rows tell the most. They are
        weighted to stand for all."""
        ranks = balanced_ranks(self.totals, min(size, self.most_rows), seed)
        return standing_for(self.totals, self.picked(partial(at_ranks, ranks)))


def standing_for(totals: Counts, rows: Batch[T]) -> Batch[T]:
    """Weighted up to so many rows of each class."""
    weights = totals / np.maximum(np.bincount(rows.qualified, minlength=2), 1)
    return replace(rows, weights=weights[rows.qualified.astype(np.intp)] * rows.row_weights)


def balanced_ranks(totals: Counts, size: int, seed: int = SEED) -> list[Rows]:
    return [_drawn(np.random.default_rng(seed), total, size // 2) for total in totals]


def sampled_ranks(totals: Counts, size: int) -> list[Rows]:
    """For each class, which of its rows are in a sample of about `size`."""
    generator = np.random.default_rng(SEED)
    if size >= totals.sum():
        return [*map(np.arange, totals)]
    wanted = [max(1, round(size * total / totals.sum())) for total in totals]
    return [_drawn(generator, totals[side], wanted[side]) for side in (1, 0)][::-1]


def at_ranks(ranks: Sequence[Rows], batch: Batch[T]) -> Flags:
    """The rows of a batch that have these places in their class."""
    kept = np.zeros(batch.rows, dtype=bool)
    for side, (chosen, first) in enumerate(zip(ranks, batch.before, strict=True)):
        members = np.flatnonzero(batch.qualified == side)
        kept[members[chosen[(first <= chosen) & (chosen < first + len(members))] - first]] = True
    return kept


def _drawn(generator: np.random.Generator, total: int, count: int) -> Rows:
    return generator.choice(total, min(total, count), replace=False)


def _counting(step: Callable[[Batch[T]], R], batch: Batch[T]) -> R:
    with counting_from(batch.start):
        return step(batch)


def _picked(
    choose: Callable[[Batch[T]], Rows | Flags], detach: bool, batch: Batch[T]
) -> list[Batch[T]]:
    kept = choose(batch)
    is_any = kept.any() if kept.dtype == bool else len(kept)
    return [batch.picked(kept, detach)] if is_any else []


def _spaced(every: int, run: int, batch: Batch[T]) -> Rows | Flags:
    if every == 1:
        return np.ones(batch.rows, dtype=bool)
    starts = np.arange(-(batch.start % (every * run)), batch.rows, every * run)
    rows: Rows = np.add.outer(starts, np.arange(run)).ravel()
    return rows[(rows >= 0) & (rows < batch.rows)]
