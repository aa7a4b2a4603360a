"""Opens a table as a model was trained on it."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from glim_rs.any_model import ModelFile
from glim_rs.checks import Key
from glim_rs.cli import inputs
from glim_rs.cli.options import Reading
from glim_rs.foreign.adoption import foreign_model
from glim_rs.shards.budget import Budget
from glim_rs.shards.source import Source
from glim_rs.shards.table import open_table
from glim_rs.tables.read.columns import Cells
from glim_rs.tables.read.options import Options


def open_for_model(
    file: ModelFile,
    data: str,
    reading: Reading,
    budget: Budget | None,
    needed: Sequence[Key],
    unused: Sequence[str],
    features_of: Callable[[pl.DataFrame], list[str]],
) -> Source:
    """The table, with the cells that the model was trained to see.

    Args:
        needed: Columns to read as usual, whether or not the model takes them.
        unused: Columns to leave as written.
        features_of: Names the columns that may reach the model.
    """
    if (original := foreign_model(file.model)) is None and file.own is not None:
        # What the model does not use comes back as written, and levels are not taken for numbers.
        known = file.own._inputs
        text = [str(key) for key, levels in known.items() if not all(map(_is_whole, levels or ()))]
        # A key that is a position or a pattern could mean any column.
        is_vague = any(isinstance(key, int) for key in (*known, *needed))
        is_vague |= any("*" in str(key) and key not in known for key in needed)
        parse = None if is_vague else [*map(str, (*known, *needed))]
        return inputs.open_source(data, reading, text, parse, partial(open_table, budget=budget))
    from glim_rs.foreign.reading import ModelReading, reading_for, with_markers_restored

    def decide(cells: Cells, options: Options) -> ModelReading:
        features = cells.frame[:, features_of(cells.frame)]
        return reading_for(original, cells._replace(frame=features), options)

    opener = partial(open_table, budget=budget, decide=decide)
    source = inputs.open_source(data, reading, unused, opener=opener)
    # A data set comes from a reader of its own.
    for part in filter(None, [source, source.test] if inputs.is_data_set(data) else []):
        decided = decide(Cells(part.frame), Options(data))
        part.frame = with_markers_restored(decided.apply(Cells(part.frame)), decided)
    return source


def _is_whole(level: str) -> bool:
    return level.lstrip("-").isdigit()
