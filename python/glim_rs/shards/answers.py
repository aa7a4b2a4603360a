"""Writes a table with an answer for each row, a batch at a time."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from glim_rs.errors import warn
from glim_rs.shards.source import Source
from glim_rs.tables.output import number_types, output_cells
from glim_rs.tables.write import is_text, write_batches


class Answer(NamedTuple):
    """For one batch: the movable columns afterwards, the columns to add, and counts of rows."""

    moved: pl.DataFrame
    added: Mapping[str, Any]
    counts: Mapping[str, int]


def write_answers(
    source: Source,
    written: Source | None,
    answer: Callable[[pl.DataFrame], Answer],
    out: Path,
    untyped: Collection[str],
    report: Callable[[str], None],
) -> Counter[str]:
    """Write the answers, and add up their counts.

    Args:
        written: The same table with no cell interpreted, if that differs.
        untyped: Columns that were left as text, though they may hold numbers.
    """
    totals, numbers = Counter[str](), {}
    taken = {name.casefold() for name in source.frame.columns}
    if untyped and not is_text(out):
        numbers = number_types((written or source).answers(lambda frame: frame), untyped)

    def frames() -> Iterator[pl.DataFrame]:
        names, rows = dict[str, str](), 0
        answers = source.answers(lambda frame: (frame, answer(frame)))
        batches = repeat(None) if written is None else written.answers(lambda frame: frame)
        for (read, (moved, added, counts)), cells in zip(answers, batches, strict=False):
            names = names or {wanted: _free_name(wanted, taken) for wanted in added}
            totals.update(counts)
            rows += read.height
            report(f"Writing {out}: {rows:,} rows")
            table = read.with_columns(moved)
            if cells is not None and cells.shape == read.shape:
                table = output_cells(cells, read, moved, is_text(out))
            ours = [pl.Series(names[wanted], values) for wanted, values in added.items()]
            yield table.with_columns(table[n].cast(t) for n, t in numbers.items()).hstack(ours)

    write_batches(frames(), out)
    source.warn_if_over_budget()
    return totals


def _free_name(wanted: str, taken: Collection[str]) -> str:
    name = wanted
    while name in taken:
        name = f"glim_{name}"
    if name != wanted:
        warn(f"The table already has a column {wanted!r}, so ours is named {name!r}.")
    return name
