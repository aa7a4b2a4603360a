"""A table that is read a piece at a time, with each column as the whole table would have it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from glim_rs.tables.read.folder import is_parquet
from glim_rs.tables.read.levels import tidy_text
from glim_rs.tables.read.names import kept_as_text
from glim_rs.tables.read.options import Options, flag
from glim_rs.errors import warn
from glim_rs.tables.batches import Batches, LocalBatches, T
from glim_rs.shards.budget import Budget
from glim_rs.shards.cluster import ClusterBatches, workers_of
from glim_rs.shards.counts import add_counts, count_values, is_complete, stand_in
from glim_rs.tables.messages import counting_from, listening
from glim_rs.shards.parquet import ParquetPiece, parquet_pieces
from glim_rs.shards.text import TextPiece, text_pieces

Piece = ParquetPiece | TextPiece

_ON_LEVELS = re.compile(r", read .* as |holds short codes")
"""Notices of what a piece cannot decide for itself."""


class Part(NamedTuple):
    """The rows of the piece at `place`; the first is row `start` of the table."""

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
        pieces = _pieces(path.expanduser(), options, budget)
        self._pieces: Batches[tuple[int, Piece]] = LocalBatches([*enumerate(pieces)])
        if workers:
            self._pieces = ClusterBatches.of(client, [*workers], [*enumerate(pieces)])
            self.threads = threads or min(workers.values())
        self.is_text = isinstance(pieces[0], TextPiece)
        self._kept: Batches[Part] | None = None

        survey = self._pieces.map(_survey).fold(_Survey.merge)
        if not any(survey.rows):
            raise options.error("has no rows of data.")
        self._reader = _reader(survey, pieces[0], options)
        self.schema, self.rows = self._reader.dtypes, sum(survey.rows)

    def parts(self, names: Sequence[str] | None = None) -> Batches[Part]:
        """Every column, or at least those in `names`."""
        if self._kept is not None:
            return self._kept
        return self._pieces.map(partial(self._reader.read, None if self.is_text else names))

    def keep(self) -> None:
        """Spare later passes the parsing of text."""
        if self.is_text:
            self._kept = self.parts().keep()

    def answers(self, answer: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        """The answer to each block in turn, in this process."""

        def numbered(part: Part) -> T:
            with counting_from(part.start):
                return answer(part.frame)

        answers = self.parts().map(numbered)
        assert isinstance(answers, LocalBlocks)
        return iter(answers)

    def blank(self, rows: int = 1) -> pl.DataFrame:
        """The columns, without values."""
        return pl.DataFrame(schema=dict(self.schema)).clear(rows)


def _pieces(path: Path, options: Options, budget: Budget) -> Sequence[Piece]:
    try:
        if not path.exists():
            raise options.error("no such file or folder.")
        if not (path.is_dir() or path.is_file()):
            raise options.error("can be read only once. Save it as a file first.")
        typed = path.is_dir() or is_parquet(path)
    except OSError as error:
        raise options.error(f"cannot be read: {error.strerror or error}.") from error
    return (parquet_pieces if typed else text_pieces)(path, options, budget.block_bytes)


@dataclass(frozen=True)
class _Survey:
    rows: list[int]
    kinds: dict[str, dict[pl.DataType, bool]]
    """The types that pieces give each column, and whether any of those had a value."""
    cells: dict[str, pl.DataFrame]
    """The counts of text cells, as they are written."""

    def merge(self, other: "_Survey") -> "_Survey":
        kinds = {
            name: own | {k: own.get(k, False) or v for k, v in other.kinds[name].items()}
            for name, own in self.kinds.items()
        }
        both = self.cells.keys() & other.cells.keys()
        cells = {name: add_counts(self.cells[name], other.cells[name]) for name in both}
        return _Survey(self.rows + other.rows, kinds, self.cells | other.cells | cells)


def _survey(numbered: tuple[int, Piece]) -> _Survey:
    notices: dict[str, str] = {}
    with listening(notices):
        survey = _look(numbered[1])
    for notice in notices.values():
        if not _ON_LEVELS.search(notice):
            warn(notice)
    return survey


def _look(piece: Piece) -> _Survey:
    if isinstance(piece, TextPiece):
        cells = piece.cells()
        settled, rows = piece.settle(cells), cells.height - piece.lead
    else:
        # The types are stored, so only text needs reading.
        kept = kept_as_text([*piece.dtypes], piece.options)
        texts = [name for name, t in piece.dtypes.items() if t == pl.String and name not in kept]
        cells, rows = piece.cells(texts) if texts else pl.DataFrame(), piece.rows
        piece.settle(cells.head(1000))
        settled = piece.settle(pl.DataFrame(schema=dict(piece.dtypes)))
    kept = kept_as_text(settled.columns, piece.options)
    return _Survey(
        [rows],
        {column.name: {column.dtype: column.count() > 0} for column in settled},
        {
            column.name: count_values(column[piece.lead :])
            for column in cells
            if column.dtype == pl.String
            and column.name not in kept
            and (settled[column.name].dtype == pl.String or not settled[column.name].count())
        },
    )


@dataclass(frozen=True)
class _Reader:
    dtypes: Mapping[str, pl.DataType]
    spellings: Mapping[str, tuple[pl.Series, pl.Series]]
    """For columns of levels: the cells that tidying changes, and what they become."""
    starts: Sequence[int]

    def read(self, names: Sequence[str] | None, numbered: tuple[int, Piece]) -> Part | None:
        (place, piece), wanted = numbered, [*(self.dtypes if names is None else names)]
        # The survey has given the notices.
        with listening({}):
            cells = piece.cells(wanted)
            settled = piece.settle(cells[:, [n for n in wanted if n not in self.spellings]])
        columns = [
            cells[name].cast(pl.String).replace(*self.spellings[name])
            if name in self.spellings
            else settled[name].cast(self.dtypes[name])
            for name in wanted
        ]
        frame = pl.DataFrame(columns)[piece.lead :].rechunk()
        return Part(place, self.starts[place], frame) if frame.height else None


def _reader(survey: _Survey, first: Piece, options: Options) -> _Reader:
    is_text, dtypes, spellings = isinstance(first, TextPiece), {}, {}
    for name, kinds in survey.kinds.items():
        found = {dtype for dtype, has_values in kinds.items() if has_values}
        if not found and isinstance(first, TextPiece) and name in first.unnamed:
            continue
        if found == {pl.Int64, pl.Float64}:
            found = {pl.Float64()}
        if len(found) > 1:
            raise options.error(
                f"column {name!r} reads as {' in one part and as '.join(sorted(map(str, found)))} "
                f"in another. Keep it as text with {flag('text', name)}, or name its gaps with "
                "--missing (missing=)."
            )
        dtypes[name] = next(iter(found or kinds))
        counts = survey.cells.get(name)
        if dtypes[name] == pl.String and counts is not None and is_complete(counts):
            # Which spelling wins, and whether NA is a level, depends on the whole column.
            cells = stand_in(counts, name)
            tidy = tidy_text(cells, cells.unique(), options, guarded=is_text)
            changed = cells.is_first_distinct() & cells.ne_missing(tidy)
            spellings[name] = (cells.filter(changed), tidy.filter(changed))
    return _Reader(dtypes, spellings, [*accumulate(survey.rows, initial=0)])
