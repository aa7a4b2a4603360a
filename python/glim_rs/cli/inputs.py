"""From the command line's arguments to tables and games."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from glim_rs import checks, datasets
from glim_rs.behaviors import Behavior, Network
from glim_rs.behaviors.named import behavior_from_fields, canonical_name
from glim_rs.cli.options import Graph, Reading
from glim_rs.datasets.loading import game_file_of
from glim_rs.errors import GlimError, warn
from glim_rs.game import Game
from glim_rs.game.file import GameFile, read_game_file
from glim_rs.game.patterns import expanded
from glim_rs.shards.budget import Budget
from glim_rs.shards.outcomes import Outcomes
from glim_rs.shards.source import Source
from glim_rs.shards.table import open_table
from glim_rs.tables import as_table
from glim_rs.tables.labeled import Labeled, labeled, no_label
from glim_rs.tables.levels import LevelIndex, fold
from glim_rs.tables.read.edges import read_edges
from glim_rs.tables.read.options import Options
from glim_rs.tables.stakes import Stakes

Opener = Callable[[Path, Options], Source]
"""`open_table`, with its other arguments given."""


class Opened(NamedTuple):
    """`rows` are those of `outcomes.preview`. `game` is None where no file states one."""

    outcomes: Outcomes
    rows: Labeled
    game: Game | None


def is_data_set(data: str) -> bool:
    """A file of the same name comes first."""
    return data in datasets.names() and not Path(data).is_file()


def budget_for(
    data: str, graph: Graph, memory: str | None, scheduler: str | None = None
) -> Budget | None:
    """None if the table is to be in memory."""
    if memory is None and scheduler is None:
        return None
    if graph != Graph():
        raise GlimError("A graph needs the table in memory. Leave out --memory and --scheduler.")
    if memory is not None and scheduler is not None:
        raise GlimError(
            "--memory cannot go with --scheduler: the workers hold the rows. Give them "
            "--memory-limit."
        )
    if is_data_set(data):
        raise GlimError(
            f"{data!r} names a data set, which is read whole: leave out --memory and --scheduler. "
            f"For a folder of that name, write ./{data}."
        )
    return Budget() if memory is None else Budget.of(memory, "--memory")


def open_source(
    data: str,
    reading: Reading,
    text: Sequence[str] = (),
    parse: Sequence[str] | None = None,
    opener: Opener = open_table,
) -> Source:
    if is_data_set(data):
        found = datasets.load(data)
        return Source(found.table, data, found.test, found.note, found.edges)
    if not Path(data).expanduser().exists() and data.isalnum():
        hint = checks.suggestion(data, datasets.names(), "data sets")
        raise GlimError(f"There is no file or data set named {data!r}. {hint}")
    return reading.open(opener, Path(data), text, parse)


def given_game(path: Path | None) -> GameFile | None:
    """Call this once a command: the file may be a pipe."""
    return None if path is None else read_game_file(path)


def game_files(data: str, *first: GameFile | None) -> list[GameFile]:
    """Those of `first` that there are, and then the data set's own."""
    own = read_game_file(game_file_of(data)) if is_data_set(data) else None
    return [file for file in (*first, own) if file is not None]


def stated_outcome(
    label: str | None, favorable: Any, files: Sequence[GameFile]
) -> tuple[str | None, Any]:
    """The label and its favorable value: by the flags, or else by the first file that has them."""
    label = _first([label, *(file.label for file in files)])
    # A favorable value belongs to its own label.
    about = [file for file in files if file.label is None or fold(file.label) == fold(label or "")]
    stated = _first([file.favorable for file in about])
    if None not in (favorable, stated) and LevelIndex([stated]).find(favorable) is None:
        warn(f"--favorable is {favorable}, but the game or model says that people want {stated}.")
    return label, _first([favorable, *(file.favorable for file in about)])


def open_labeled(
    data: str,
    reading: Reading,
    given: GameFile | None,
    label: str | None,
    favorable: str | None,
    ignore: Sequence[str],
    node_id: str | None = None,
    opener: Opener = open_table,
    stakes: Stakes | None = None,
) -> Opened:
    """Flags come first, then the user's game file, then the data set's own."""
    files, ignore = game_files(data, given), [*ignore, *filter(None, [node_id])]
    label, favorable = stated_outcome(label, favorable, files)
    unused = [name for name in (*ignore, *(given.ignore if given else ())) if name != label]
    amounts = stakes.columns if stakes else []
    source = open_source(data, reading, [n for n in unused if n not in amounts], opener=opener)
    if label is None:
        raise no_label(source.frame)
    outcomes, columns = Outcomes(source, label, stakes=stakes), as_table(source.frame)
    game = files[0].game if files else None
    read = {*map(columns.find, [*game._columns, *game.monotone])} if game else set()
    ignore += [source.column(n, "--gain or --loss") for n in amounts if columns.find(n) not in read]
    rows = labeled(outcomes.preview(), label, favorable, [*ignore, *_still_ignored(files, source)])
    if game is not None:
        role = {columns.find(name): "is ignored" for name in rows.ignored}
        role[columns.find(rows.label)] = "is the label"
        named = (key for key in game._columns if key != game.cost_column)
        dropped = {key: role[at] for key in named if (at := columns.find(key)) in role}
        expressions = (*game._formulas.values(), *game._conditions)
        linked = {name for expression in expressions for name in expression.names()}
        for key in dropped.keys() & {*linked, *({*game._movable} - {*game.features})}:
            raise GlimError(f"The game links {key!r}, which {dropped[key]}. Edit the game file.")
        if dropped and (game.cost_weights is not None or "is the label" in dropped.values()):
            key = min(dropped, key=lambda key: dropped[key] != "is the label")
            raise GlimError(f"The game moves {key!r}, which {dropped[key]}. Edit the game file.")
        if dropped:
            warn(f"Left out of the game, as they are ignored: {checks.listing(dropped)}.")
            kept = {key: term for key, term in game.features.items() if key not in dropped}
            derived = {key: text for key, text in game.derived.items() if key not in dropped}
            game = dataclasses.replace(game, features=kept, derived=derived)
    return Opened(outcomes, rows, game and expanded(game, rows.features))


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


def with_graph(behavior: Behavior, flags: Graph, source: Source) -> Behavior:
    if not isinstance(behavior, Network):
        if flags.graph is not None or flags.node_id is not None:
            raise GlimError("--graph and --node-id go only with the gnn policy.")
        return behavior
    edges, frame = source.edges, source.frame
    if flags.graph is not None:
        names = None if flags.node_id is None else frame[source.column(flags.node_id, "--node-id")]
        edges = read_edges(flags.graph, frame.height, names)
    if edges is None:
        raise GlimError("The gnn policy and the network behavior need --graph EDGES.")
    return dataclasses.replace(behavior, graph=edges)


def check_graph_labels(behavior: Behavior, outcomes: Outcomes) -> None:
    if isinstance(behavior, Network) and outcomes.source.frame[outcomes.label].has_nulls():
        raise GlimError(f"On a graph every row needs a value in {outcomes.label!r}.")


def _still_ignored(files: Sequence[GameFile], source: Source) -> list[str]:
    """A data set's leaks stay ignored under the user's game, unless that game moves them."""
    if not files:
        return []
    moved = files[0].game._columns
    inherited = [name for file in files[1:] for name in file.ignore if name not in moved]
    return [source.column(n, "The game file's ignore") for n in (*files[0].ignore, *inherited)]


def _first(values: Sequence[Any]) -> Any:
    return next((value for value in values if value is not None), None)
