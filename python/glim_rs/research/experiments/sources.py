"""The data sets of the reproduction, each under a label that says what was really at hand."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from glim_rs import Game, datasets
from glim_rs.datasets.catalog import look_up
from glim_rs.datasets.loading import game_file_of
from glim_rs.datasets.storage import find_files
from glim_rs.errors import GlimError
from glim_rs.game.file import read_game_file
from glim_rs.game.patterns import expanded
from glim_rs.tables import Flags, as_table
from glim_rs.tables.labeled import Labeled, labeled
from glim_rs.tables.split import Split, split
from glim_rs.tables.stream import Batch, Stream

TABLES = {
    "adult": "Adult",
    "spam": "Spam",
    "credit": "Credit",
    "phiusiil": "PhiUSIIL",
    "paysim": "PaySim",
    "cisfraud": "CISFraud",
}
SMALL_SETS = ("adult", "spam", "credit")
GRAPH = "cora"
TITLES = {**TABLES, GRAPH: "Cora"}
STAND_IN, STAND_IN_ROWS = "loans", 800
"""What a quick run measures on."""


@dataclass(frozen=True)
class Frames:
    """Training and test rows, with who among them is qualified."""

    train: pl.DataFrame
    train_qualified: Flags
    test: pl.DataFrame
    test_qualified: Flags


@dataclass(frozen=True)
class Source:
    name: str
    rows: Labeled
    later: pl.DataFrame | None
    """The test rows, where the set is split by time."""
    game: Game
    edges: Any = None

    def split(self, seed: int, on_graph: bool = False) -> Split:
        """The rows that `glim-rs run NAME --seed N` trains and tests on."""
        rows = self.rows
        every = Stream.of(Batch(as_table(rows.features), rows.qualified))
        if self.later is None:
            return split(every, seed, rows.label, on_graph)
        later = labeled(self.later, rows.label, rows.classes.favorable, rows.ignored)
        return Split(every, Stream.of(Batch(as_table(later.features), later.qualified)))

    def frames(self, seed: int) -> Frames:
        """The rows of `split`, as the public API takes them."""
        train, test = (stream.whole for stream in self.split(seed))
        assert train is not None
        assert test is not None
        return Frames(train.table.source, train.qualified, test.table.source, test.qualified)

    def graph(self) -> Any:
        """The stand-in has no graph, so it joins each row to the next of its class."""
        if self.edges is not None:
            return self.edges
        chain = np.argsort(self.rows.qualified, kind="stable")
        return np.column_stack([chain[:-1], chain[1:]])

    def describe(self) -> dict[str, Any]:
        count = self.rows.features.height + (0 if self.later is None else self.later.height)
        if self.name == STAND_IN:
            return {"label": f"generated ({count:,} rows)", "rows": count, "whole": False}
        whole = count == look_up(self.name).rows
        label = TITLES[self.name] + ("" if whole else f" (sample of {count:,})")
        return {"label": label, "rows": count, "whole": whole}


def open_source(name: str) -> Source:
    found = datasets.load(name)
    rules = read_game_file(found.game_file)
    table = found.table.head(STAND_IN_ROWS) if name == STAND_IN else found.table
    rows = labeled(table, rules.label, rules.favorable, rules.ignore)
    # Neither the paper's games nor the baselines for speed have rules between columns.
    game = replace(expanded(rules.game, rows.features), rules=())
    return Source(name, rows, found.test, game, found.edges)


def fingerprint(name: str) -> str | None:
    """A digest of the set's files and its game, or None if the files are not at hand."""
    entry = look_up(name)
    paths, digest = find_files(entry), hashlib.sha256()
    if entry.files and not paths:
        return None
    for path in [*paths, game_file_of(name)]:
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise GlimError(f"Cannot read {path}: {error.strerror}.") from error
    return digest.hexdigest()[:16]
