"""From the arguments of `glim-rs audit` to the rows to audit a model on."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from glim_rs import checks
from glim_rs.behaviors import Behavior, Network
from glim_rs.cli import inputs
from glim_rs.cli.model_file import ModelFile, open_for_foreign
from glim_rs.cli.options import Graph, Reading
from glim_rs.datasets.loading import game_file_of
from glim_rs.errors import GlimError, warn
from glim_rs.game import Game
from glim_rs.game.file import GameFile, read_game_file
from glim_rs.game.patterns import expanded
from glim_rs.tables import as_table
from glim_rs.tables.levels import LevelIndex, fold, level_name
from glim_rs.tables.split import Labeled, labeled

_NO_FAVORABLE = (
    "Say which of the model's classes people want, with --favorable VALUE (0 or 1 for a LightGBM "
    "or XGBoost file). If the table has the outcomes, give --label COLUMN too."
)


@dataclass(frozen=True)
class Flags:
    label: str | None
    favorable: str | None
    positive: str | None
    game_path: Path | None
    ignore: Sequence[str]
    group: str | None
    behavior: str | None
    graph: Graph
    reading: Reading


@dataclass(frozen=True)
class Case:
    """`labels` and `wanted` are in the model's terms, and `favorable` in the table's. `game` is
    None where no file states one. `notes` say which rows these are."""

    features: pl.DataFrame
    label: str | None
    labels: Any
    wanted: Any
    favorable: Any
    ignored: tuple[str, ...]
    groups: pl.Series | None
    game: Game | None
    behavior: Behavior
    notes: list[str]
    reading: dict[str, Any]


def open_case(loaded: ModelFile, data: str, flags: Flags) -> Case:
    """Flags come first, then the user's game file, then the model's own, then the data set's."""
    saved, given = loaded.saved, inputs.given_game(flags.game_path)
    flags = dataclasses.replace(flags, reading=flags.reading.after(given, saved))
    own = None if saved is None else GameFile(saved.game, saved.label, saved.classes.favorable)
    files = [file for file in (given, own) if file is not None]
    files += [read_game_file(game_file_of(data))] if inputs.is_data_set(data) else []
    source = _open_rows(loaded, data, flags, files)
    stated = inputs.stated_behaviors(data, given)
    if saved is None:
        behavior = inputs.behavior_named(flags.behavior, *stated)
    else:
        behavior = inputs.behavior_for_model(
            saved, flags.behavior, given.behavior if given else None
        )
    behavior = inputs.with_graph(behavior, flags.graph, source)

    table = source.table if source.test is None else source.test
    label, favorable = _outcome(table, flags, files)
    labels, wanted, notes = None, favorable, [source.note] * bool(source.note)
    if flags.positive is not None and not (loaded.is_numbered and label):
        raise GlimError(
            "--positive goes only with a label column, and a model that knows its classes as 0 "
            "and 1. Leave it out, and name the model's class that people want with --favorable."
        )
    if label is not None:
        rows = labeled(table, label, favorable, [])
        if isinstance(behavior, Network) and rows.features.height < table.height:
            raise GlimError(f"On a graph every row needs a value in {label!r}.")
        table = table.filter(table[label].is_not_null())
        favorable, (labels, wanted) = rows.classes.favorable, _for_the_model(rows, flags.positive)
        notes.append(
            "These are the data set's own test rows."
            if source.test is not None
            else "Every row is audited; any that the model was trained on flatter its accuracy."
        )
    elif favorable is None or (loaded.is_numbered and _is_a_name(favorable)):
        raise GlimError(_NO_FAVORABLE)
    columns, ignored = as_table(table), _ignored(table, flags, files, loaded.columns)
    features = table[:, [name for name in table.columns if name not in (label, *ignored)]]
    at = None if flags.group is None else columns.position(flags.group, "--group")
    groups = None if at is None else table.to_series(at)
    game = expanded(files[0].game, features) if files and files[0] is not own else None
    about = (groups, game, behavior, notes, flags.reading.conventions)
    return Case(features, label, labels, wanted, favorable, ignored, *about)


def _open_rows(
    loaded: ModelFile, data: str, flags: Flags, files: Sequence[GameFile]
) -> inputs.Source:
    label, favorable = inputs.stated_outcome(flags.label, flags.favorable, files)
    if label is None and favorable is None and flags.positive is None:
        raise GlimError(_NO_FAVORABLE)

    def features_of(table: pl.DataFrame) -> list[str]:
        columns, ignored = as_table(table), _ignored(table, flags, files, loaded.columns)
        at = columns.position(flags.label, "--label") if flags.label else columns.find(label or "")
        return [name for k, name in enumerate(table.columns) if k != at and name not in ignored]

    if loaded.saved is None:
        inherited = {name for file in files for name in file.ignore} - {*loaded.columns}
        unused = [*{*flags.ignore, *inherited} - {label}]
        return open_for_foreign(loaded, data, flags.reading, unused, features_of)
    if inputs.is_data_set(data):
        return inputs.open_source(data, flags.reading)
    return inputs.open_for_model(loaded.saved, files[0].game, data, flags.reading, label)


def _for_the_model(rows: Labeled, positive: str | None) -> tuple[Any, Any]:
    """The labels and the favorable one; with `positive`, as the 0 and 1 of the model's training."""
    classes = rows.classes
    if positive is None:
        return classes.decisions(rows.qualified), classes.favorable
    values = classes.values.tolist()
    at = LevelIndex([*map(level_name, values)]).find(positive)
    if at is None:
        raise GlimError(
            f"--positive {positive!r} is not a value of column {rows.label!r}. "
            f"Choose one of {checks.listing(values)}."
        )
    wanted = int(at == classes.favorable_index)
    return np.where(rows.qualified, wanted, 1 - wanted), wanted


def _is_a_name(value: Any) -> bool:
    return fold(level_name(value)) not in ("0", "1", "0.0", "1.0", "false", "true")


def _outcome(table: pl.DataFrame, flags: Flags, files: Sequence[GameFile]) -> tuple[Any, Any]:
    """The label's column, if the table has it, and the favorable value."""
    label, favorable = inputs.stated_outcome(flags.label, flags.favorable, files)
    columns = as_table(table)
    if label is not None and (flags.label or columns.find(label) is not None):
        return table.columns[columns.position(label, "--label")], favorable
    if label is not None:
        warn(f"The table has no column {label!r}, so accuracy is unknown. If it has, give --label.")
    return None, favorable


def _ignored(
    table: pl.DataFrame, flags: Flags, files: Sequence[GameFile], needed: Sequence[Any]
) -> tuple[str, ...]:
    """What a game file ignores stays if the model reads it."""
    columns = as_table(table)
    kept = {columns.find(key) for key in [*needed, *(files[0].game.features if files else ())]}
    typed = {columns.position(name, "--ignore") for name in flags.ignore}
    inherited = [*(name for file in files for name in file.ignore), flags.graph.node_id]
    places = typed | {columns.find(name) for name in inherited if name} - kept
    return tuple(name for at, name in enumerate(table.columns) if at in places)
