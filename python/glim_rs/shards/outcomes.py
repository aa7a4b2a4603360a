"""The rows of a source, with their labels, as streams."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from operator import add
from typing import Any

import numpy as np
import polars as pl

from glim_rs import checks
from glim_rs.errors import GlimError, named
from glim_rs.shards.source import Part, Source
from glim_rs.tables import Table, as_table
from glim_rs.tables.labeled import check_unlabeled
from glim_rs.tables.labels import Classes, labels_of
from glim_rs.tables.split import Split, split
from glim_rs.tables.stakes import Stakes
from glim_rs.tables.stream import Batch, Counts, Stream

_MOST_LABELS = 12


class Outcomes:
    """The values of a table's label, and how many of each every batch has."""

    def __init__(
        self, source: Source, label: str, wanted_by: str = "", stakes: Stakes | None = None
    ) -> None:
        self.stakes = stakes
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
        self.source.rechunk()
        return self._stream(classes, names, group)

    def split(
        self, classes: Classes, seed: int, names: Sequence[str], group: str | None, on_graph: bool
    ) -> Split:
        """The rows of `whole`, as training rows and test rows."""
        return split(self._stream(classes, names, group), seed, self.label, on_graph)

    def _stream(self, classes: Classes, names: Sequence[str], group: str | None) -> Stream[Table]:
        name = f"Column {self.label!r} of {self.source.name}"
        sides = classes.qualified(labels_of(self._values, len(self._values), name), name)
        counts = np.zeros((len(self.source.sizes), 2), dtype=np.int64)
        for place, own in self._counts:
            for value, side in zip(self._values, sides, strict=True):
                counts[place, int(side)] += own[value]
        return _stream(self.source, self._values.filter(sides), counts, names, group, self.stakes)


def unlabeled(source: Source, names: Sequence[str], group: str | None = None) -> Stream[Table]:
    """As `Outcomes.whole`, for every row. None is qualified."""
    source.keep()
    source.rechunk()
    return _stream(source, None, np.outer(source.sizes, [1, 0]), names, group)


def _stream(
    source: Source,
    favorable: pl.Series | None,
    counts: Counts,
    names: Sequence[str],
    group: str | None,
    stakes: Stakes | None = None,
) -> Stream[Table]:
    """`favorable` has the label's name, and the spellings of its favorable value."""
    label = names[0] if favorable is None else favorable.name
    amounts = [source.column(name, "--gain or --loss") for name in stakes.columns] if stakes else []
    parts = source.parts([*{*names, label, group or label, *amounts}])
    before = counts.cumsum(axis=0) - counts
    batches = parts.map(partial(_batch, favorable, [*names], group, stakes, before))
    if source.budget is None:
        return Stream.of(batches.fold(add))
    most_rows = max(source.budget.sample_bytes // (8 * len(names)), 32)
    head, measure = as_table(source.frame[:, [*names]]), stakes.measure if stakes else ""
    return Stream(head, batches, counts.sum(axis=0), most_rows, measure=measure)


def _batch(
    favorable: pl.Series | None,
    names: list[str],
    group: str | None,
    stakes: Stakes | None,
    before: Counts,
    part: Part,
) -> Batch[Table] | None:
    frame = part.frame
    if favorable is not None and frame[favorable.name].has_nulls():
        frame = frame.drop_nulls([favorable.name]).rechunk()
    if not frame.height:
        return None
    qualified = np.zeros(frame.height, dtype=bool)
    if favorable is not None:
        qualified = frame[favorable.name].is_in(favorable.implode()).to_numpy()
    groups = None if group is None else frame[group]
    rows = Batch(as_table(frame[:, names]), qualified, None, groups, before[part.place])
    return rows if stakes is None else stakes.added_to(rows, as_table(frame))


def _count_labels(label: str, part: Part) -> list[tuple[int, Counter[Any]]]:
    labels = part.frame[label].drop_nulls().alias("value")
    if labels.dtype.is_nested() or len(values := labels.unique()) > _MOST_LABELS:
        raise GlimError(
            f"Only binary classification is supported, but column {label!r} has values such as "
            f"{checks.listing(labels.unique(maintain_order=True).head(5).to_list())}. Map them "
            "to two."
        )
    counts = {value: int((labels == values[k : k + 1]).sum()) for k, value in enumerate(values)}
    return [(part.place, Counter(counts))]
