"""A table that is read a batch at a time, with each column as the whole table would have it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from glim_rs.errors import warn
from glim_rs.shards.budget import Budget
from glim_rs.shards.cluster import ClusterBatches, workers_of
from glim_rs.tables.batches import Batches, LocalBatches, T
from glim_rs.tables.counts import add_counts, count_values, is_complete, stand_in
from glim_rs.tables.messages import counting_from, listening
from glim_rs.tables.read.batches import Batch, ParquetBatch, TextBatch, open_batches
from glim_rs.tables.read.columns import Cells
from glim_rs.tables.read.levels import tidy_text
from glim_rs.tables.read.names import kept_as_text
from glim_rs.tables.read.options import Options, flag

_ON_LEVELS = re.compile(r", read .* as |holds short codes")
"""Notices of what a batch cannot decide for itself."""


class Part(NamedTuple):
    """The rows of the batch at `place`; the first is row `start` of the table."""

    place: int
    start: int
    frame: pl.DataFrame


class ShardedTable:
    """With a Dask `client`, its workers do the reading.

    Attributes:
        schema, rows: Those of the whole table.
        threads: For work on one block; None leaves it to the core.
    """

    def __init__(
        self,
        path: Path,
        options: Options,
        budget: Budget,
        client: Any = None,
        threads: int | None = None,
    ) -> None:
        self.budget, self.threads, self.name = budget, threads, options.file
        workers = {} if client is None else workers_of(client)
        batches = open_batches(path, options, budget.block_bytes)
        self._batches: Batches[tuple[int, Batch]] = LocalBatches([*enumerate(batches)])
        if workers:
            self._batches = ClusterBatches.of(client, [*workers], [*enumerate(batches)])
            self.threads = threads or min(workers.values())
        self._is_parquet = isinstance(batches[0], ParquetBatch)
        self._kept: Batches[Part] | None = None

        survey = self._batches.map(_survey).fold(_Survey.merge)
        if not any(survey.rows):
            raise options.error("has no rows of data.")
        self._reader = _reader(survey, options, guarded=isinstance(batches[0], TextBatch))
        self.schema, self.rows = self._reader.dtypes, sum(survey.rows)

    def parts(self, names: Sequence[str] | None = None) -> Batches[Part]:
        """Every column, or at least those in `names`."""
        if self._kept is not None:
            return self._kept
        return self._batches.map(partial(self._reader.read, names if self._is_parquet else None))

    def keep(self) -> None:
        """Spare later passes the parsing."""
        if not self._is_parquet:
            self._kept = self.parts().keep()

    def answers(self, answer: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        """The answer to each block in turn, in this process."""

        def numbered(part: Part) -> T:
            with counting_from(part.start):
                return answer(part.frame)

        answers = self.parts().map(numbered)
        assert isinstance(answers, LocalBatches)
        return iter(answers)

    def blank(self, rows: int = 1) -> pl.DataFrame:
        """The columns, without values."""
        return pl.DataFrame(schema=dict(self.schema)).clear(rows)


@dataclass(frozen=True)
class _Survey:
    rows: list[int]
    kinds: dict[str, dict[pl.DataType, bool]]
    """The types that batches give each column, and whether any of those had a value."""
    cells: dict[str, pl.DataFrame]
    """The counts of text cells, as they are written."""
    spare: frozenset[str]

    def merge(self, other: "_Survey") -> "_Survey":
        kinds = {
            name: own | {k: own.get(k, False) or v for k, v in other.kinds[name].items()}
            for name, own in self.kinds.items()
        }
        both = self.cells.keys() & other.cells.keys()
        cells = {name: add_counts(self.cells[name], other.cells[name]) for name in both}
        cells = self.cells | other.cells | cells
        return _Survey(self.rows + other.rows, kinds, cells, self.spare & other.spare)


def _survey(numbered: tuple[int, Batch]) -> _Survey:
    notices: dict[str, str] = {}
    with listening(notices):
        survey = _look(numbered[1])
    for notice in notices.values():
        if not _ON_LEVELS.search(notice):
            warn(notice)
    return survey


def _look(batch: Batch) -> _Survey:
    if isinstance(batch, ParquetBatch):
        # The types are stored, so only text needs reading.
        blank = pl.DataFrame(schema=batch.schema)
        kept = kept_as_text(blank.columns, batch.options)
        texts = [c.name for c in blank if c.dtype == pl.String and c.name not in kept]
        cells, rows = batch.cells(texts), batch.rows
        batch.settle(Cells(cells.frame.head(1000)), texts)
        settled = batch.settle(Cells(blank), blank.columns)
    else:
        cells = batch.cells()
        settled, rows = batch.settle(cells, cells.frame.columns), cells.frame.height - batch.lead
    kept = kept_as_text(settled.columns, batch.options)
    return _Survey(
        [rows],
        {column.name: {column.dtype: column.count() > 0} for column in settled},
        {
            column.name: count_values(column[batch.lead :])
            for column in cells.frame
            if column.dtype == pl.String
            and column.name not in kept
            and (settled[column.name].dtype == pl.String or not settled[column.name].count())
        },
        cells.spare,
    )


@dataclass(frozen=True)
class _Reader:
    dtypes: Mapping[str, pl.DataType]
    spellings: Mapping[str, tuple[pl.Series, pl.Series]]
    """For columns of levels: the cells that tidying changes, and what they become."""
    starts: Sequence[int]

    def read(self, names: Sequence[str] | None, numbered: tuple[int, Batch]) -> Part | None:
        (place, batch), wanted = numbered, [*(self.dtypes if names is None else names)]
        # The survey has given the notices.
        with listening({}):
            cells = batch.cells(wanted)
            settled = batch.settle(cells, [n for n in wanted if n not in self.spellings])
        columns = [
            cells.frame[name].cast(pl.String).replace(*self.spellings[name])
            if name in self.spellings
            else settled[name].cast(self.dtypes[name])
            for name in wanted
        ]
        frame = pl.DataFrame(columns)[batch.lead :].rechunk()
        return Part(place, self.starts[place], frame) if frame.height else None


def _reader(survey: _Survey, options: Options, guarded: bool) -> _Reader:
    dtypes, spellings = {}, {}
    for name, kinds in survey.kinds.items():
        if name in survey.spare:
            continue
        found = {dtype for dtype, has_values in kinds.items() if has_values}
        if found == {pl.Int64, pl.Float64}:
            found = {pl.Float64()}
        if len(found) > 1:
            raise options.error(
                f"column {name!r} reads as {' in one part and as '.join(sorted(map(str, found)))} "
                f"in another. Keep it as text with {flag('text', name)}, or name its gaps with "
                f"{flag('missing')}."
            )
        dtypes[name] = next(iter(found or kinds))
        counts = survey.cells.get(name)
        if dtypes[name] == pl.String and counts is not None and is_complete(counts):
            # Which spelling wins, and whether NA is a level, depends on the whole column.
            cells = stand_in(counts, name)
            tidy = tidy_text(cells, cells.unique(), options, guarded=guarded)
            changed = cells.is_first_distinct() & cells.ne_missing(tidy)
            spellings[name] = (cells.filter(changed), tidy.filter(changed))
    return _Reader(dtypes, spellings, [*accumulate(survey.rows, initial=0)])
