"""The rows of a source, with their labels, as streams."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from operator import add
from typing import Any

import numpy as np
import polars as pl

from glim_rs import checks
from glim_rs.errors import GlimError, named
from glim_rs.shards.source import Part, Source
from glim_rs.tables import Flags, Table, as_table
from glim_rs.tables.labels import Classes, labels_of
from glim_rs.tables.split import Draw, Split, check_unlabeled
from glim_rs.tables.stream import Batch, Counts, Stream

_MOST_LABELS = 12

_Rows = Callable[[Part], tuple[pl.DataFrame, Flags]]
"""Gives the rows of a batch that belong to a stream, and which of them are qualified."""


class Outcomes:
    """The values of a table's label, and how many of each every batch has."""

    def __init__(self, source: Source, label: str, wanted_by: str = "") -> None:
        self.source, rows = source, sum(source.sizes)
        self.label = source.column(label, wanted_by + named("label", "--label"))
        source.keep()
        self._counts = source.parts([self.label]).map(partial(_count_labels, self.label)).fold(add)
        overall = sum((counts for _, counts in self._counts), Counter[Any]())
        check_unlabeled(rows - overall.total(), rows, self.label)
        self._values = pl.Series(self.label, [*overall], source.frame.schema[self.label])

    def preview(self) -> pl.DataFrame:
        """The labeled rows if they are in memory; else the columns, and a row for each label."""
        if self.source.budget is None:
            return self.source.sample([self.label])
        return self.source.frame.clear(len(self._values)).with_columns(self._values)

    def whole(
        self, classes: Classes, names: Sequence[str], group: str | None = None
    ) -> Stream[Table]:
        """The columns in `names`, with each row's value in the column `group`."""
        rows = partial(_labeled, self.label, classes)
        return _stream(self.source, rows, self._by_batch(classes), names, group, self.label)

    def split(self, classes: Classes, seed: int, names: Sequence[str], group: str | None) -> Split:
        """Training rows and test rows, which do not depend on where the batches end."""
        counts = self._by_batch(classes)
        draw, before = Draw(seed, self.label, counts.sum(axis=0).tolist()), _before(counts)
        held = np.zeros_like(counts)
        for at in np.ndindex(counts.shape):
            held[at] = draw.among(at[1], before.item(at), counts.item(at)).sum()
        side = partial(_drawn, partial(_labeled, self.label, classes), draw, before)
        return Split(
            _stream(self.source, partial(side, False), counts - held, names, None, self.label),
            _stream(self.source, partial(side, True), held, names, group, self.label),
        )

    def _by_batch(self, classes: Classes) -> Counts:
        name = f"Column {self.label!r} of {self.source.name}"
        sides = classes.qualified(labels_of(self._values, len(self._values), name), name)
        counts = np.zeros((len(self.source.sizes), 2), dtype=np.int64)
        for place, own in self._counts:
            for value, side in zip(self._values, sides, strict=True):
                counts[place, int(side)] += own[value]
        return counts


def unlabeled(source: Source, names: Sequence[str], group: str | None = None) -> Stream[Table]:
    """As `Outcomes.whole`, for every row. None is qualified."""
    source.keep()
    return _stream(source, _every, np.outer(source.sizes, [1, 0]), names, group)


def _stream(
    source: Source,
    rows: _Rows,
    counts: Counts,
    names: Sequence[str],
    group: str | None,
    label: str | None = None,
) -> Stream[Table]:
    parts = source.parts([*{*names, label or names[0], group or names[0]}])
    batches = parts.map(partial(_batch, rows, [*names], group, _before(counts)))
    if source.budget is None:
        return Stream.of(batches.fold(add))
    most_rows = max(source.budget.sample_bytes // (8 * len(names)), 32)
    return Stream(as_table(source.frame[:, [*names]]), batches, counts.sum(axis=0), most_rows)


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


def _every(part: Part) -> tuple[pl.DataFrame, Flags]:
    return part.frame, np.zeros(part.frame.height, dtype=bool)


def _labeled(label: str, classes: Classes, part: Part) -> tuple[pl.DataFrame, Flags]:
    frame = part.frame.drop_nulls([label]) if part.frame[label].has_nulls() else part.frame
    if not frame.height:
        return frame, np.zeros(0, dtype=bool)
    return frame, classes.qualified(labels_of(frame[label], frame.height))


def _drawn(
    rows: _Rows, draw: Draw, before: Counts, tested: bool, part: Part
) -> tuple[pl.DataFrame, Flags]:
    frame, qualified = rows(part)
    kept = draw.held_out(qualified, before[part.place].tolist()) == tested
    return frame.filter(kept), qualified[kept]


def _batch(
    rows: _Rows, names: list[str], group: str | None, before: Counts, part: Part
) -> Batch[Table] | None:
    frame, qualified = rows(part)
    if not frame.height:
        return None
    groups = None if group is None else frame[group]
    return Batch(as_table(frame[:, names].rechunk()), qualified, None, groups, before[part.place])
