"""The labeled rows of a sharded table, as streams of training rows and test rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from operator import add
from typing import Any

import numpy as np
import polars as pl

from glim_rs import checks
from glim_rs.errors import GlimError, named
from glim_rs.shards.table import Part, ShardedTable
from glim_rs.tables import Flags, Table, as_table
from glim_rs.tables.labels import Classes, labels_of
from glim_rs.tables.split import Draw, check_unlabeled
from glim_rs.tables.stream import Batch, Counts, Stream

_MOST_LABELS = 12


class Outcomes:
    """The values of a table's label, and how many of each every batch has."""

    def __init__(self, table: ShardedTable, label: str) -> None:
        self.table, blank = table, table.blank()
        self.label = blank.columns[as_table(blank).position(label, named("label", "--label"))]
        counting = table.parts([self.label]).map(partial(_count_labels, self.label))
        self._counts = counting.fold(add)
        overall = sum((counts for _, counts in self._counts), Counter[Any]())
        check_unlabeled(table.rows - overall.total(), table.rows, self.label)
        self._values = pl.Series(self.label, [*overall], table.schema[self.label])

    def preview(self) -> pl.DataFrame:
        """The table's columns, and a row for each value of the label."""
        return self.table.blank(len(self._values)).with_columns(self._values)

    def whole(
        self, classes: Classes, names: Sequence[str], group: str | None = None
    ) -> Stream[Table]:
        """The columns in `names`, with each row's value in the column `group`."""
        return self._stream(classes, names, group, self._by_batch(classes))

    def split(
        self, classes: Classes, seed: int, names: Sequence[str], group: str | None
    ) -> tuple[Stream[Table], Stream[Table]]:
        """Training rows and test rows, which are those of `split_rows`."""
        counts = self._by_batch(classes)
        draw, before = Draw(seed, self.label, counts.sum(axis=0).tolist()), _before(counts)
        held = np.zeros_like(counts)
        for at in np.ndindex(counts.shape):
            held[at] = draw.among(at[1], before.item(at), counts.item(at)).sum()
        return (
            self._stream(classes, names, None, counts - held, partial(_drawn, draw, before, False)),
            self._stream(classes, names, group, held, partial(_drawn, draw, before, True)),
        )

    def _by_batch(self, classes: Classes) -> Counts:
        name = f"Column {self.label!r} of {self.table.name}"
        sides = classes.qualified(labels_of(self._values, len(self._values), name), name)
        counts = np.zeros((self._counts[-1][0] + 1, 2), dtype=np.int64)
        for place, own in self._counts:
            for value, side in zip(self._values, sides, strict=True):
                counts[place, int(side)] += own[value]
        return counts

    def _stream(
        self,
        classes: Classes,
        names: Sequence[str],
        group: str | None,
        counts: Counts,
        choose: Callable[[int, Flags], Flags] | None = None,
    ) -> Stream[Table]:
        table = self.table
        cut = partial(_cut, self.label, classes, [*names], group, _before(counts), choose)
        batches = table.parts([*{*names, self.label, group or self.label}]).map(cut)
        most_rows = max(table.budget.sample_bytes // (8 * len(names)), 32)
        return Stream(as_table(table.blank()[:, [*names]]), batches, counts.sum(axis=0), most_rows)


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


def _drawn(draw: Draw, before: Counts, tested: bool, place: int, qualified: Flags) -> Flags:
    return np.equal(draw.held_out(qualified, before[place].tolist()), tested)


def _cut(
    label: str,
    classes: Classes,
    names: list[str],
    group: str | None,
    before: Counts,
    choose: Callable[[int, Flags], Flags] | None,
    part: Part,
) -> Batch[Table] | None:
    frame = part.frame
    if frame[label].has_nulls():
        frame = frame.filter(frame[label].is_not_null())
    if not frame.height:
        return None
    qualified = classes.qualified(labels_of(frame[label], frame.height))
    if choose is not None:
        kept = choose(part.place, qualified)
        frame, qualified = frame.filter(kept), qualified[kept]
    if not frame.height:
        return None
    groups = None if group is None else frame[group]
    return Batch(as_table(frame[:, names].rechunk()), qualified, None, groups, before[part.place])
