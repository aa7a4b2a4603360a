"""From the arguments of `glim-rs audit` to a model and the rows to audit it on."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from glim_rs import checks, foreign
from glim_rs.behaviors import Behavior, Network
from glim_rs.cli import inputs
from glim_rs.cli.options import Graph, Reading
from glim_rs.data.columns import columns_of
from glim_rs.data.levels import LevelIndex, fold, level_name
from glim_rs.data.split import Labeled, labeled
from glim_rs.errors import GlimError, warn
from glim_rs.estimator import estimator_of
from glim_rs.foreign.recognition import subject_of
from glim_rs.game import Game
from glim_rs.game.file import GameFile, read_game_file
from glim_rs.game.patterns import expanded
from glim_rs.model import Model, read_model


@dataclass(frozen=True)
class Loaded:
    """`saved` is there for a model of ours. `columns` are those that it reads by name."""

    model: Any
    saved: Model | None
    columns: Sequence[Any]
    is_numbered: bool = False
    """Whether it is another library's model that knows its classes only as 0 and 1."""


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


def open_model(path: Path, allow_pickle: bool, cache: Path | None) -> Loaded:
    if (found := foreign.read_foreign(path, allow_pickle)) is not None:
        names: Sequence[str] = ()
        is_numbered = False
        # A function has none; any real fault comes up again when the model is adopted.
        with suppress(GlimError):
            subject = subject_of(found.model)
            names, is_numbered = subject.names or (), [*subject.classes] == [0, 1]
        # LightGBM stores names with underscores for spaces.
        spaced = [str(name).replace("_", " ") for name in names]
        return Loaded(found, None, [*names, *spaced], is_numbered)
    saved = read_model(path)
    estimator = estimator_of(saved, path)
    if saved.llm is not None:
        estimator.llm = dataclasses.replace(saved.llm.model, cache=cache)
    return Loaded(estimator, saved, list(saved.policy._inputs))


def open_case(loaded: Loaded, data: str, flags: Flags) -> Case:
    """Flags come first, then the user's game file, then the model's own, then the data set's."""
    saved, given = loaded.saved, inputs.given_game(flags.game_path)
    flags = dataclasses.replace(flags, reading=flags.reading.after(given, saved))
    own = None if saved is None else GameFile(saved.game, saved.label, saved.classes.favorable)
    files = [file for file in (given, own) if file is not None]
    if saved is None or inputs.is_data_set(data):
        unused = [*flags.ignore, *(given.ignore if given else ())]
        source = inputs.open_source(data, flags.reading, [*{*unused} - {flags.label}])
    else:
        label, _ = inputs.stated_outcome(flags.label, None, files)
        source = inputs.open_for_model(saved, files[0].game, data, flags.reading, label)
    files += [] if source.game_file is None else [read_game_file(source.game_file)]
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
        raise GlimError(
            "Say which of the model's classes people want, with --favorable VALUE (0 or 1 for a "
            "LightGBM or XGBoost file). If the table has the outcomes, give --label COLUMN too."
        )
    columns, ignored = columns_of(table), _ignored(table, flags, files, loaded.columns)
    features = table[:, [name for name in table.columns if name not in (label, *ignored)]]
    at = None if flags.group is None else columns.position(flags.group, "--group")
    groups = None if at is None else table.to_series(at)
    game = expanded(files[0].game, features) if files and files[0] is not own else None
    about = (groups, game, behavior, notes, flags.reading.conventions)
    return Case(features, label, labels, wanted, favorable, ignored, *about)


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
    columns = columns_of(table)
    if label is not None and (flags.label or columns.find(label) is not None):
        return table.columns[columns.position(label, "--label")], favorable
    if label is not None:
        warn(f"The table has no column {label!r}, so accuracy is unknown. If it has, give --label.")
    return None, favorable


def _ignored(
    table: pl.DataFrame, flags: Flags, files: Sequence[GameFile], needed: Sequence[Any]
) -> tuple[str, ...]:
    """What a game file ignores stays if the model reads it."""
    columns = columns_of(table)
    kept = {columns.find(key) for key in [*needed, *(files[0].game.features if files else ())]}
    typed = {columns.position(name, "--ignore") for name in flags.ignore}
    inherited = [*(name for file in files for name in file.ignore), flags.graph.node_id]
    places = typed | {columns.find(name) for name in inherited if name} - kept
    return tuple(name for at, name in enumerate(table.columns) if at in places)
