"""The rows that a command works on, in memory or in batches, behind one interface."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from glim_rs.shards.budget import Budget
from glim_rs.tables import as_table
from glim_rs.tables.batches import Batches, OneBatch, T


class Part(NamedTuple):
    """The rows of the batch at `place`; the first is row `start` of the table."""

    place: int
    start: int
    frame: pl.DataFrame


class Source:
    """A table in memory, which is one batch. `ShardedTable` is one that is not.

    Attributes:
        frame: The columns; and the rows, if they are in memory.
        test, note, edges: Those of a `Dataset`.
        sizes: The rows in each batch.
        budget: None in memory.
        threads: On a cluster, those of the smallest worker.
    """

    budget: Budget | None = None
    threads: int | None = None

    def __init__(
        self,
        frame: pl.DataFrame,
        name: str,
        test: pl.DataFrame | None = None,
        note: str = "",
        edges: Any = None,
    ) -> None:
        self.frame, self.name, self.sizes = frame, name, [frame.height]
        self.test = None if test is None else Source(test, name)
        self.note, self.edges = note, edges

    def column(self, name: str, wanted_by: str) -> str:
        """The table's own spelling of a column's name."""
        return self.frame.columns[as_table(self.frame).position(name, wanted_by)]

    def parts(self, names: Sequence[str] | None = None) -> Batches[Part]:
        """Every column, or at least those in `names`."""
        return OneBatch(Part(0, 0, self.frame))

    def keep(self) -> None:
        """Spare later passes the parsing."""

    def rechunk(self) -> None:
        """Put each column in one piece of memory, for rows that will be picked from often."""
        self.frame = self.frame.rechunk()

    def answers(self, answer: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        """The answer to each batch in turn, in this process."""
        yield answer(self.frame)

    def sample(self, present: Sequence[str]) -> pl.DataFrame:
        """Of the rows with a value in each of these columns, enough to show every level."""
        has_gaps = any(self.frame[name].has_nulls() for name in present)
        return self.frame.drop_nulls(present) if has_gaps else self.frame

    def warn_if_over_budget(self) -> None:
        if self.budget is not None:
            self.budget.warn_if_exceeded()
