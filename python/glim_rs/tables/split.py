"""A labeled table, cut into training and test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs import checks
from glim_rs.errors import GlimError, named, warn
from glim_rs.tables import Table, as_table
from glim_rs.tables.labels import Classes, distinct, labels_of
from glim_rs.tables.stream import Batch, Stream

TEST_SHARE = 0.2
RUN_ROWS = 1 << 20
"""A class is shuffled so many rows at a time, so that no table has to be seen whole."""


@dataclass(frozen=True)
class Labeled:
    """`features` holds neither the label nor the ignored columns."""

    features: pl.DataFrame
    qualified: NDArray[np.bool_]
    label: str
    classes: Classes
    ignored: list[str]


class Split(NamedTuple):
    """On a graph both have every row, and a weight of 0 for those of the other."""

    train: Stream[Table]
    test: Stream[Table]


class Draw:
    """The seeded fifth of each class. `totals` count the unqualified rows and the qualified."""

    def __init__(self, seed: int, label: str, totals: Sequence[int]) -> None:
        if min(totals) < 2:
            raise GlimError(
                f"One value of {label!r} occurs only once, so it cannot be in both the "
                "training and the test rows. Add rows, or give --test."
            )
        self._seed, self._totals = seed, tuple(totals)

    def held_out(
        self, qualified: NDArray[np.bool_], before: Sequence[int] = (0, 0)
    ) -> NDArray[np.bool_]:
        """For the rows that follow `before` rows of each class."""
        held_out = np.zeros(len(qualified), dtype=bool)
        for side, members in enumerate((~qualified, qualified)):
            held_out[members] = self.among(side, before[side], int(members.sum()))
        return held_out

    def among(self, side: int, first: int, count: int) -> NDArray[np.bool_]:
        """For `count` rows of one class, from its row `first`."""
        runs = range(first // RUN_ROWS, (first + count) // RUN_ROWS + 1)
        sizes = [[min(max(n - run * RUN_ROWS, 0), RUN_ROWS) for n in self._totals] for run in runs]
        drawn = [_run(self._seed, run, *n)[side] for run, n in zip(runs, sizes, strict=True)]
        return np.concatenate(drawn)[first % RUN_ROWS :][:count]


@lru_cache(maxsize=4)
def _run(seed: int, run: int, *sizes: int) -> list[NDArray[np.bool_]]:
    generator = np.random.default_rng([seed, run] if run else seed)
    masks = [np.zeros(size, dtype=bool) for size in sizes]
    for mask in masks:
        mask[generator.permutation(len(mask))[: max(1, round(TEST_SHARE * len(mask)))]] = True
    return masks


def labeled(
    table: pl.DataFrame, label: str | None, favorable: Any, ignore: Sequence[str]
) -> Labeled:
    if label is None:
        raise no_label(table)
    label = _name(table, label, named("label", "--label"))
    ignored = {_name(table, name, named("ignore", "--ignore")) for name in ignore} - {label}
    table, labels = _with_labels(table, label)
    if favorable is None:
        values = checks.listing(distinct(labels, f"Column {label!r}").tolist())
        raise GlimError(
            f"Say which value of {label!r} is the outcome that people want (repaid, not spam), "
            f"with --favorable VALUE. Its values are {values}."
        )
    classes = Classes.of(labels, favorable, f"column {label!r}")
    features = table[:, [name for name in table.columns if name != label and name not in ignored]]
    if not features.width:
        raise GlimError(f"The table has no column to learn from, beside the label {label!r}.")
    return Labeled(features, classes.qualified(labels), label, classes, sorted(ignored))


def split_rows(
    rows: Labeled,
    test: pl.DataFrame | None,
    seed: int,
    on_graph: bool = False,
    groups: pl.Series | None = None,
) -> Split:
    """Test on `test` or, without it, on a seeded fifth of each class. `groups` has a value for each
    row of the table that the test rows come from."""
    every = Batch(as_table(rows.features), rows.qualified)
    if test is not None and on_graph:
        raise GlimError("--test cannot go with a graph: a fifth of its nodes is held out.")
    if test is not None:
        label = _name(test, rows.label, "For the test table, --label")
        groups = None if groups is None else groups.filter(test[label].is_not_null())
        test, labels = _with_labels(test, label)
        qualified = rows.classes.qualified(labels, f"The test table's column {label!r}")
        return Split(Stream.of(every), Stream.of(Batch(as_table(test), qualified, None, groups)))
    totals = np.bincount(rows.qualified, minlength=2).tolist()
    held_out = Draw(seed, rows.label, totals).held_out(rows.qualified)
    if on_graph:
        train = Batch(every.table, rows.qualified & ~held_out, (~held_out).astype(np.float64))
        tested = Batch(every.table, rows.qualified, held_out.astype(np.float64), groups)
        return Split(Stream.of(train), Stream.of(tested))
    tested = replace(every, groups=groups).take(held_out)
    return Split(Stream.of(every.take(~held_out)), Stream.of(tested))


def no_label(table: pl.DataFrame) -> GlimError:
    return GlimError(
        f"Say which column holds the outcome, with {named('label=', '--label COLUMN')}. "
        f"The columns are {checks.listing(table.columns, 60)}."
    )


def check_unlabeled(absent: int, rows: int, label: str) -> None:
    if absent == rows:
        option = named("label=", "--label")
        raise GlimError(f"Column {label!r} is empty. Name the column of outcomes with {option}.")
    if absent:
        warn(f"Left out {absent:,} rows that have no value in {label!r}.")


def _name(table: pl.DataFrame, wanted: str, flag: str) -> str:
    return table.columns[as_table(table).position(wanted, flag)]


def _with_labels(table: pl.DataFrame, label: str) -> tuple[pl.DataFrame, NDArray[Any]]:
    absent = table[label].null_count()
    check_unlabeled(absent, table.height, label)
    if absent:
        table = table.filter(table[label].is_not_null())
    return table, labels_of(table[label], table.height, f"Column {label!r}")
