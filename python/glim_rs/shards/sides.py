"""The labeled rows of a sharded table, as training rows and test rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs import checks
from glim_rs.tables import as_table
from glim_rs.tables.labels import Classes, labels_of
from glim_rs.tables.split import Draw, check_unlabeled
from glim_rs.errors import GlimError
from glim_rs.tables.batches import Batches
from glim_rs.shards.counts import detached
from glim_rs.shards.table import Part, ShardedTable

Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]
"""Of unqualified rows and of qualified ones, along the last axis."""

_MOST_LABELS = 12


class Rows(NamedTuple):
    """A block, and how many rows of each class come before it on its side."""

    before: Counts
    frame: pl.DataFrame
    qualified: Mask

    @property
    def start(self) -> int:
        return int(self.before.sum())

    def only(self, kept: Mask) -> "Rows":
        return Rows(self.before, self.frame.filter(kept), self.qualified[kept])

    def picked(self, kept: Mask) -> "list[Rows]":
        """A few rows to take away from the block, for `joined`."""
        # Any view of a kept block would hold all of it in memory.
        rows = Rows(self.before.copy(), detached(self.frame.filter(kept)), self.qualified[kept])
        return [rows] if kept.any() else []


def joined(parts: Sequence[Rows]) -> Rows:
    frame = pl.concat([part.frame for part in parts], rechunk=True)
    return Rows(np.zeros(2, np.int64), frame, np.concatenate([part.qualified for part in parts]))


@dataclass(frozen=True)
class Side:
    table: ShardedTable
    names: Sequence[str]
    blocks: Batches[Rows]
    totals: Counts

    @property
    def rows(self) -> int:
        return int(self.totals.sum())

    def most_rows(self, wanted: int) -> int:
        """As many of `wanted` as a sample may hold."""
        return max(min(wanted, self.table.budget.sample_bytes // (8 * len(self.names))), 32)

    def sample(self, rows: int, seed: int) -> Rows:
        """About so many rows at random, with each class in its share."""
        share = min(self.most_rows(rows) / self.rows, 1)
        chosen = by_class(self.totals, np.ceil(self.totals * share).astype(np.int64), seed)
        return joined(self.blocks.map(chosen).fold(add))


def by_class(totals: Counts, wanted: Counts, seed: int) -> Callable[[Rows], list[Rows]]:
    """Picks, from each block, its part of a random sample of each class."""
    ranks = [
        np.sort(np.random.default_rng(seed).choice(total, min(total, count), replace=False))
        for total, count in zip(totals, wanted, strict=True)
    ]
    return partial(_at_ranks, ranks)


def _at_ranks(ranks: Sequence[Counts], rows: Rows) -> list[Rows]:
    kept = np.zeros(len(rows.qualified), dtype=bool)
    for side, (chosen, first) in enumerate(zip(ranks, rows.before, strict=True)):
        members = np.flatnonzero(rows.qualified == side)
        kept[members[chosen[(first <= chosen) & (chosen < first + len(members))] - first]] = True
    return rows.picked(kept)


class Outcomes:
    """The values of a table's label, and how many of each every block has."""

    def __init__(self, table: ShardedTable, label: str, wanted_by: str = "--label") -> None:
        self.table, blank = table, table.blank()
        self.label = blank.columns[as_table(blank).position(label, wanted_by)]
        counting = table.parts([self.label]).map(partial(_count_labels, self.label))
        self._counts = counting.fold(add)
        overall = sum((counts for _, counts in self._counts), Counter[Any]())
        check_unlabeled(table.rows - overall.total(), table.rows, self.label)
        self._values = pl.Series(self.label, [*overall], table.schema[self.label])

    def preview(self) -> pl.DataFrame:
        """The table's columns, and a row for each value of the label."""
        return self.table.blank(len(self._values)).with_columns(self._values)

    def whole(self, classes: Classes, names: Sequence[str]) -> Side:
        return self._side(classes, names, self._by_block(classes))

    def split(
        self, classes: Classes, seed: int, train: Sequence[str], test: Sequence[str]
    ) -> tuple[Side, Side]:
        """With the columns named for each side; the rows are those of `split_rows`."""
        counts = self._by_block(classes)
        draw, before = Draw(seed, self.label, counts.sum(axis=0).tolist()), _before(counts)
        held = np.zeros_like(counts)
        for at in np.ndindex(counts.shape):
            held[at] = draw.among(at[1], before.item(at), counts.item(at)).sum()
        return (
            self._side(classes, train, counts - held, partial(_drawn, draw, before, False)),
            self._side(classes, test, held, partial(_drawn, draw, before, True)),
        )

    def _by_block(self, classes: Classes) -> Counts:
        name = f"Column {self.label!r} of {self.table.name}"
        sides = classes.qualified(labels_of(self._values, len(self._values), name), name)
        counts = np.zeros((self._counts[-1][0] + 1, 2), dtype=np.int64)
        for place, own in self._counts:
            for value, side in zip(self._values, sides, strict=True):
                counts[place, int(side)] += own[value]
        return counts

    def _side(
        self,
        classes: Classes,
        names: Sequence[str],
        counts: Counts,
        choose: Callable[[int, Mask], Mask] | None = None,
    ) -> Side:
        cut = partial(_cut, self.label, classes, [*names], _before(counts), choose)
        parts = self.table.parts([*{*names, self.label}])
        return Side(self.table, names, parts.map(cut), counts.sum(axis=0))


def _count_labels(label: str, part: Part) -> list[tuple[int, Counter[Any]]]:
    labels = part.frame[label].drop_nulls().alias("value")
    if labels.dtype.is_nested() or labels.n_unique() > _MOST_LABELS:
        raise GlimError(
            f"Only binary classification is supported, but column {label!r} has values such as "
            f"{checks.listing(labels.unique(maintain_order=True).head(5).to_list())}. Map them "
            "to two."
        )
    return [(part.place, Counter(dict(labels.value_counts().iter_rows())))]


def _before(counts: Counts) -> Counts:
    return np.cumsum(counts, axis=0) - counts


def _drawn(draw: Draw, before: Counts, tested: bool, place: int, qualified: Mask) -> Mask:
    return np.equal(draw.held_out(qualified, before[place].tolist()), tested)


def _cut(
    label: str,
    classes: Classes,
    names: list[str],
    before: Counts,
    choose: Callable[[int, Mask], Mask] | None,
    part: Part,
) -> Rows | None:
    frame = part.frame
    if frame[label].has_nulls():
        frame = frame.filter(frame[label].is_not_null())
    if not frame.height:
        return None
    qualified = classes.qualified(labels_of(frame[label], frame.height))
    rows = Rows(before[part.place], frame[:, names], qualified)
    if choose is not None:
        rows = rows.only(choose(part.place, qualified))
    return rows._replace(frame=rows.frame.rechunk()) if rows.frame.height else None
