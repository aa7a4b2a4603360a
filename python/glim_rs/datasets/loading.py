"""Load a data set from the files at hand."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.datasets.catalog import FOLDER, SAMPLE, Entry, look_up
from glim_rs.datasets.description import instructions
from glim_rs.datasets.storage import find_files
from glim_rs.errors import GlimError
from glim_rs.tables.forks import check_polars
from glim_rs.tables.read.edges import read_edges


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table and the game that is played on it.

    Examples:
        >>> read_game(datasets.load("loans").game_file).participation
        0.5
    """

    name: str
    table: pl.DataFrame
    """The features and the label, with the columns that the game file ignores."""
    test: pl.DataFrame | None
    """The later rows, where the set must be split by time."""
    game_file: Path
    """Also names the label and its favorable value."""
    note: str
    """What a reader of the results should know; may be empty."""
    edges: NDArray[np.int64] | None = None
    """For a graph, two row numbers for each edge."""


def load(name: str) -> Dataset:
    """Load a data set. This never downloads anything: see `fetch`.

    Args:
        name: One of `names()`.

    Returns:
        A `Dataset`. Its `table` is a Polars frame with the label and the ignored columns, `test`
        has the later rows of cisfraud, and `edges` the row numbers that cora links.

    Examples:
        >>> datasets.load("loans").table.height
        20000
    """
    check_polars()
    entry = look_up(name)
    paths = find_files(entry)
    if entry.files and not paths:
        raise GlimError(f"The data set {name!r} was not found. {instructions(entry)}")
    table, test = entry.read(*paths), None
    note = f"{entry.note} {_size_note(entry, paths, table.height)}".strip()
    if entry.time_column:
        table, test = _split_by_time(table, entry.time_column)
    edges = read_edges(paths[-1], table.height, table[entry.node_id]) if entry.node_id else None
    return Dataset(name, table, test, game_file_of(name), note, edges)


def game_file_of(name: str) -> Path:
    return FOLDER / name / "game.toml"


def _size_note(entry: Entry, paths: list[Path], rows: int) -> str:
    if paths and paths[0].name == SAMPLE:
        return f"Only a sample of {rows:,} rows was found; the full set has {entry.rows:,}."
    if rows != entry.rows:
        return f"Found {rows:,} rows, where the published set has {entry.rows:,}."
    return ""


def _split_by_time(table: pl.DataFrame, column: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Hold out the latest fifth. The time is dropped, as its later values are never trained on."""
    if not table[column].dtype.is_numeric() or table[column].has_nulls():
        raise GlimError(f"The column {column!r} must hold a number in every row.")
    if not table[column].is_sorted():
        table = table.sort(column, maintain_order=True)
    times = table[column]
    # Rows of the same moment stay together.
    earlier = int((times < times[len(times) * 4 // 5]).sum())
    if earlier == 0:
        raise GlimError(f"The column {column!r} has too few different times to split by.")
    table = table.drop(column)
    return table.head(earlier), table.slice(earlier)
