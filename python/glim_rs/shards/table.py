"""A table that is read a batch at a time, with each column as the whole table would have it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from glim_rs.errors import silenced, warn
from glim_rs.shards.budget import Budget
from glim_rs.shards.cluster import ClusterBatches, workers_of
from glim_rs.shards.source import Part, Source
from glim_rs.tables.batches import Batches, LocalBatches, T
from glim_rs.tables.counts import add_counts, count_values, is_complete, stand_in
from glim_rs.tables.covering import covering_sample
from glim_rs.tables.messages import counting_from, listening
from glim_rs.tables.read.batches import FileBatch, ParquetBatch, TextBatch, open_batches
from glim_rs.tables.read.columns import Cells
from glim_rs.tables.read.levels import tidy_text
from glim_rs.tables.read.names import kept_as_text
from glim_rs.tables.read.options import Options, flag
from glim_rs.tables.read.table import read_with

if TYPE_CHECKING:
    from glim_rs.foreign.reading import ModelReading

_ON_LEVELS = re.compile(r", read .* as |holds short codes")
"""Notices of what a batch cannot decide for itself."""


def open_table(
    path: Path,
    options: Options,
    budget: Budget | None = None,
    client: Any = None,
    decide: Callable[[Cells, Options], "ModelReading"] | None = None,
) -> Source:
    """A file or a folder: in batches if there is a `budget`, and else in memory.

    Args:
        client: Of a Dask cluster, whose workers then do the reading.
        decide: For another library's model: says how to read the table, from cells as written.
    """
    reader = None
    if decide is not None:
        options = replace(options, parse=())
        cells = _written(open_batches(path, options, budget.batch_bytes if budget else None))
        reading = decide(cells, options)
        if budget is None:
            return Source(reading.apply(cells), options.file)
        options = replace(options, text=(*options.text, *reading.text_columns), parse=None)
        reader = reading.apply
    if budget is None:
        return Source(read_with(path, options), options.file)
    return ShardedTable(path, options, budget, client, reader)


class ShardedTable(Source):
    """A first pass settles the types and the spellings. `frame` is one row without values."""

    def __init__(
        self,
        path: Path,
        options: Options,
        budget: Budget,
        client: Any = None,
        reader: Callable[[Cells], pl.DataFrame] | None = None,
    ) -> None:
        workers = {} if client is None else workers_of(client)
        batches = [
            replace(each, reader=reader) for each in open_batches(path, options, budget.batch_bytes)
        ]
        self._batches: Batches[tuple[int, FileBatch]] = LocalBatches([*enumerate(batches)])
        if workers:
            self._batches = ClusterBatches.of(client, [*workers], [*enumerate(batches)])
        self._is_parquet = isinstance(batches[0], ParquetBatch)
        self._kept: Batches[Part] | None = None

        survey = self._batches.map(_survey).fold(_Survey.merge)
        if not any(survey.rows):
            raise options.error("has no rows of data.")
        self._reader = _reader(survey, options, guarded=isinstance(batches[0], TextBatch))
        super().__init__(pl.DataFrame(schema=dict(self._reader.dtypes)).clear(1), options.file)
        self.budget, self.sizes = budget, survey.rows
        self.threads = min(workers.values(), default=None)

    def parts(self, names: Sequence[str] | None = None) -> Batches[Part]:
        if self._kept is not None:
            return self._kept
        return self._batches.map(partial(self._reader.read, names if self._is_parquet else None))

    def keep(self) -> None:
        if not self._is_parquet and self._kept is None:
            self._kept = self.parts().keep()

    def answers(self, answer: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        def numbered(part: Part) -> T:
            with counting_from(part.start):
                return answer(part.frame)

        answers = self.parts().map(numbered)
        assert isinstance(answers, LocalBatches)
        return iter(answers)

    def sample(self, present: Sequence[str]) -> pl.DataFrame:
        frames = self.answers(lambda frame: frame.drop_nulls(present))
        return covering_sample(frames, len(self.sizes))


def _written(batches: Sequence[FileBatch]) -> Cells:
    """The cells of a table that is one batch; of several, a sample."""
    cells = batches[0].cells() if len(batches) == 1 else _sampled(batches)
    if cells.frame.is_empty():
        raise batches[0].options.error("has no rows of data.")
    return cells._replace(frame=cells.frame.drop(cells.spare))


def _sampled(batches: Sequence[FileBatch]) -> Cells:
    seen: list[Cells] = []

    def own_rows(batch: FileBatch) -> pl.DataFrame:
        cells = batch.cells()
        seen.append(cells._replace(frame=pl.DataFrame()))
        return cells.frame[batch.lead :]

    # The survey will give the notices.
    with silenced():
        frame = covering_sample(map(own_rows, batches), len(batches))
    untyped = {name for cells in seen for name in cells.untyped}
    spare = frozenset.intersection(*(cells.spare for cells in seen))
    return Cells(frame, untyped, seen[0].separator, spare)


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


def _survey(numbered: tuple[int, FileBatch]) -> _Survey:
    notices: dict[str, str] = {}
    with listening(notices):
        survey = _look(numbered[1])
    for notice in notices.values():
        if not _ON_LEVELS.search(notice):
            warn(notice)
    return survey


def _look(batch: FileBatch) -> _Survey:
    if isinstance(batch, ParquetBatch) and batch.reader is None:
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

    def read(self, names: Sequence[str] | None, numbered: tuple[int, FileBatch]) -> Part | None:
        (place, batch), wanted = numbered, [*(self.dtypes if names is None else names)]
        # The survey has given the notices.
        with silenced():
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
