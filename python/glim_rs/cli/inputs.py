"""From the command line's arguments to tables and games."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from glim_rs import checks, datasets
from glim_rs.behaviors import Behavior, Network
from glim_rs.behaviors.named import BEHAVIORS, behavior_from_fields, canonical_name
from glim_rs.cli.options import Graph, Reading
from glim_rs.datasets.loading import game_file_of
from glim_rs.errors import GlimError, warn
from glim_rs.game import Game
from glim_rs.game.file import GameFile, read_game_file
from glim_rs.game.patterns import expanded
from glim_rs.model import Model
from glim_rs.tables import as_table
from glim_rs.tables.levels import fold
from glim_rs.tables.read.edges import read_edges
from glim_rs.tables.split import Labeled, Split, labeled
from glim_rs.training import Settings, check_trainable


@dataclass(frozen=True)
class Source:
    """A file, or a data set with its own game and perhaps its own test rows."""

    table: pl.DataFrame
    test: pl.DataFrame | None = None
    game_file: Path | None = None
    note: str = ""
    edges: Any = None


@dataclass(frozen=True)
class Opened:
    """The rows of a run. `game` is None where no file states one."""

    rows: Labeled
    split: Split
    game: Game | None
    note: str = ""


def open_source(
    data: str, reading: Reading, text: Sequence[str] = (), parse: Sequence[str] | None = None
) -> Source:
    if is_data_set(data):
        found = datasets.load(data)
        return Source(found.table, found.test, found.game_file, found.note, found.edges)
    if not Path(data).expanduser().exists() and data.isalnum():
        hint = checks.suggestion(data, datasets.names(), "data sets")
        raise GlimError(f"There is no file or data set named {data!r}. {hint}")
    return Source(reading.read(Path(data), text, parse))


def given_game(path: Path | None) -> GameFile | None:
    """Call this once a command: the file may be a pipe."""
    return None if path is None else read_game_file(path)


def stated_behaviors(data: str, given: GameFile | None) -> list[Mapping[str, Any] | None]:
    """What the user's game file says, and then the data set's own; the table is not yet read."""
    own = read_game_file(game_file_of(data)) if is_data_set(data) else None
    return [file.behavior for file in (given, own) if file is not None]


def stated_outcome(
    label: str | None, favorable: Any, files: Sequence[GameFile]
) -> tuple[str | None, Any]:
    """The label and its favorable value: by the flags, or else by the first file that has them."""
    label = _first([label, *(file.label for file in files)])
    # A favorable value belongs to its own label.
    about = [file for file in files if file.label is None or fold(file.label) == fold(label or "")]
    return label, _first([favorable, *(file.favorable for file in about)])


def open_labeled(
    data: str,
    reading: Reading,
    given: GameFile | None,
    label: str | None,
    favorable: str | None,
    ignore: Sequence[str],
    node_id: str | None = None,
) -> tuple[Source, Labeled, Game | None]:
    """Flags come first, then the user's game file, then the data set's own."""
    unused = [*ignore, *filter(None, [node_id]), *(given.ignore if given else ())]
    source = open_source(data, reading, [name for name in unused if name != label])
    own = None if source.game_file is None else read_game_file(source.game_file)
    files = [file for file in (given, own) if file is not None]
    label, favorable = stated_outcome(label, favorable, files)
    columns, game = as_table(source.table), files[0].game if files else None
    ignore = [*ignore, *filter(None, [node_id]), *_still_ignored(files, game, source.table)]
    rows = labeled(source.table, label, favorable, ignore)
    if game is not None:
        role = {columns.find(name): "is ignored" for name in rows.ignored}
        role[columns.find(rows.label)] = "is the label"
        dropped = {k: role[columns.find(k)] for k in game.features if columns.find(k) in role}
        if dropped and (game.cost_weights is not None or "is the label" in dropped.values()):
            key = min(dropped, key=lambda key: dropped[key] != "is the label")
            raise GlimError(f"The game moves {key!r}, which {dropped[key]}. Edit the game file.")
        if dropped:
            warn(f"Left out of the game, as they are ignored: {checks.listing(dropped)}.")
            kept = {key: term for key, term in game.features.items() if key not in dropped}
            game = dataclasses.replace(game, features=kept)
    return source, rows, game and expanded(game, rows.features)


def adjusted(game: Game, **flags: float | None) -> Game:
    """The game with those of its fields replaced for which a flag was given."""
    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    return dataclasses.replace(game, **given)


def behavior_named(name: str | None, *stated: Mapping[str, Any] | None) -> Behavior:
    """By the flag, or else by the first file that states one. Parameters come from the first file
    that states the same behavior."""
    files = [fields for fields in stated if fields is not None]
    name = canonical_name(name or (files[0]["name"] if files else "rational"))
    same = [fields for fields in files if canonical_name(fields["name"]) == name]
    return behavior_from_fields(same[0] if same else {"name": name})


def behavior_for_model(
    model: Model, name: str | None, stated: Mapping[str, Any] | None
) -> Behavior:
    if model.trained_for["name"] not in BEHAVIORS and name is None and stated is None:
        raise GlimError(f"The model was trained for {model.trained_for['name']}. Give --behavior.")
    own = model.trained_for if model.trained_for["name"] in BEHAVIORS else None
    behavior = behavior_named(name, stated, own)
    check_trainable(Settings(["gradient"], behavior, model.kind))
    return behavior


def game_for(model: Model, path: Path | None) -> GameFile:
    """The game file; or else the model's own game."""
    assert model.game is not None
    return GameFile(model.game) if path is None else read_game_file(path)


def with_graph(behavior: Behavior, flags: Graph, source: Source) -> Behavior:
    if not isinstance(behavior, Network):
        if flags.graph is not None or flags.node_id is not None:
            raise GlimError("--graph and --node-id go only with the gnn policy.")
        return behavior
    edges, table = source.edges, source.table
    if flags.graph is not None:
        at = None if flags.node_id is None else as_table(table).position(flags.node_id, "--node-id")
        edges = read_edges(flags.graph, table.height, None if at is None else table.to_series(at))
    if edges is None:
        raise GlimError("The gnn policy and the network behavior need --graph EDGES.")
    return dataclasses.replace(behavior, graph=edges)


def open_for_model(
    model: Model, game: Game | None, data: str, reading: Reading, label: str | None = None
) -> Source:
    """What the model does not use must come back as written, and levels must not be taken for
    numbers."""
    inputs = model.policy._inputs
    used = [*inputs, *([*game.features, game.cost_column] if game else []), label]
    worded = [
        key
        for key, levels in inputs.items()
        if levels is not None and not all(level.lstrip("-").isdigit() for level in levels)
    ]
    # A key that is a position or a pattern could mean any column.
    by_name = not any(
        isinstance(key, int) or (key not in inputs and "*" in str(key)) for key in used
    )
    parse = [str(key) for key in used if key is not None] if by_name else None
    source = open_source(data, reading, [str(key) for key in worded], parse)
    if source.test is None:
        return source
    return dataclasses.replace(source, table=source.table.vstack(source.test), test=None)


def is_data_set(data: str) -> bool:
    """A file of the same name comes first."""
    return data in datasets.names() and not Path(data).is_file()


def _still_ignored(files: Sequence[GameFile], game: Game | None, table: pl.DataFrame) -> list[str]:
    """A data set's leaks stay ignored under the user's game, unless that game moves them."""
    if not files or game is None:
        return []
    inherited = [name for file in files[1:] for name in file.ignore if name not in game.features]
    names, columns = [*files[0].ignore, *inherited], as_table(table)
    for name in names:
        columns.position(name, "The game file's ignore")
    return names


def _first(values: Sequence[Any]) -> Any:
    return next((value for value in values if value is not None), None)


def text_columns(table: pl.DataFrame) -> list[str]:
    """Columns to read as text in a second file, where their cells may all look like numbers."""
    return [name for name, dtype in table.schema.items() if dtype == pl.String]
