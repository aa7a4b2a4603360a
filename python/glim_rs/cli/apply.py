"""`glim-rs predict` and `glim-rs respond`: a saved model on a table."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from glim_rs.atomic import refuse_overwrite
from glim_rs.cli import llm, options
from glim_rs.cli.options import Graph, Reading, grouped, option
from glim_rs.cli.terminal import printable, progress, say
from glim_rs.errors import GlimError, warn

if TYPE_CHECKING:
    import polars as pl

    from glim_rs.behaviors import Behavior
    from glim_rs.game import Game
    from glim_rs.model import Model
    from glim_rs.shards.table import ShardedTable

ModelPath = Annotated[Path, typer.Argument(help="A model.json, as `run --out` writes.")]
Data = Annotated[str, typer.Argument(help="A file, a folder or a data set.")]
Out = Annotated[Path, option("The file to write: .csv, .parquet and others.", "FILE")]


class _Answer(NamedTuple):
    read: "pl.DataFrame"
    moved: "pl.DataFrame"
    added: Mapping[str, Any]
    counts: Mapping[str, int]


@dataclass(frozen=True)
class _Input:
    """`table` has every row or, beside `shards`, only the columns."""

    table: "pl.DataFrame"
    shards: "ShardedTable | None" = None

    def each(self, answer: Callable[["pl.DataFrame"], Any]) -> Iterator[Any]:
        return iter([answer(self.table)]) if self.shards is None else self.shards.answers(answer)


@grouped
def predict(
    model: ModelPath,
    data: Data,
    out: Out,
    threads: options.Threads = None,
    memory: options.Memory = None,
    cache: llm.CacheFolder = None,
    max_cost: llm.MaxCost = None,
    *,
    graph: Graph,
    reading: Reading,
) -> None:
    """Write each row with its decision and score, as it is given."""
    options.limit_threads(threads)
    from glim_rs.cli import inputs
    from glim_rs.model_file import read_model

    saved = read_model(model)
    manner = inputs.behavior_named(None, saved.trained_for if saved.kind == "gnn" else None)
    _check_out(out, data, [model, graph.graph])

    def answer(table: "pl.DataFrame") -> _Answer:
        features = _features(saved, table)
        if saved.llm is None:
            scores = saved.policy.decision_function(features, threads=threads)
            scores = manner._mix(scores)
            decisions = saved.classes.decisions(scores >= 0)
            added: dict[str, Any] = {
                "decision": decisions,
                "accepted": scores >= 0,
                "score": scores,
            }
        else:
            added = llm.predictions(saved, features, cache, max_cost, report)
        counts = {"accepted": added["accepted"].sum(), "rows": table.height}
        return _Answer(table, table.select(), added, counts)

    with progress() as report:
        report(f"Reading {data}")
        reading = reading.after(saved)
        given, manner = _open(saved, None, manner, data, (reading, graph), memory)
        counts = _write(given, data, reading, answer, out, report)
    say(printable(f"Wrote {out}: {counts['accepted']:,} of {counts['rows']:,} rows accepted."))


@grouped
def respond(
    model: ModelPath,
    data: Data,
    out: Out,
    game_path: options.GamePath = None,
    cost_scale: options.CostScale = None,
    behavior: options.BehaviorName = None,
    threads: options.Threads = None,
    memory: options.Memory = None,
    *,
    graph: Graph,
    reading: Reading,
) -> None:
    """Write the table after every row has responded, with each row's status and cost."""
    options.limit_threads(threads)
    from glim_rs import _core
    from glim_rs.cli import inputs
    from glim_rs.game.patterns import expanded
    from glim_rs.model_file import read_model
    from glim_rs.simulation import Simulation
    from glim_rs.tables import as_table

    saved = read_model(model)
    file = inputs.game_for(saved, game_path)
    game, reading = inputs.adjusted(file.game, cost_scale=cost_scale), reading.after(file, saved)
    manner = inputs.behavior_for_model(saved, behavior, file.behavior)
    _check_out(out, data, [model, game_path, graph.graph])

    def answer(table: "pl.DataFrame") -> _Answer:
        features = _features(saved, table)
        result = Simulation(saved.policy, features, game, manner, threads).respond()
        added = {"status": result.status, "accepted": result.accepted, "cost": result.cost}
        return _Answer(table, result.features[:, movable], added, result._counts())

    with progress() as report:
        report(f"Reading {data}")
        given, manner = _open(saved, game, manner, data, (reading, graph), memory)
        game = expanded(game, given.table.drop(saved.label or [], strict=False))
        columns = as_table(_features(saved, given.table))
        movable = [str(columns.keys[columns.position(key, "The game")]) for key in game.features]
        report("Responding")
        counts = _write(given, data, reading, answer, out, report, movable)
    shown = (f"{counts[name]:,} {name}" for name in _core.STATUS_NAMES if counts[name])
    say(printable(f"Wrote {out}: {', '.join(shown)}."))


def _check_out(out: Path, data: str, others: list[Path | None]) -> None:
    from glim_rs.tables.write import check_writable

    refuse_overwrite(out, [data, *filter(None, others)])
    check_writable(out)
    folder = Path(data).expanduser().resolve()
    if folder in out.expanduser().resolve().parents and out.suffix.lower() == ".parquet":
        raise GlimError(
            f"The output {out} would become part of the table {data}. Put it elsewhere."
        )


def _open(
    model: "Model",
    game: "Game | None",
    behavior: "Behavior",
    data: str,
    flags: tuple[Reading, Graph],
    memory: str | None,
) -> tuple[_Input, "Behavior"]:
    """The table as the model reads it, and the behavior with its graph."""
    from glim_rs.cli import inputs

    reading, graph = flags
    if memory is None:
        source = inputs.open_for_model(model, game, data, reading)
        return _Input(source.table), inputs.with_graph(behavior, graph, source)
    from glim_rs.cli import large

    budget = large.budget_for(data, graph, memory)
    shards = large.open_for_model(model, game, behavior, data, reading, budget)
    return _Input(shards.blank(), shards), behavior


def _as_written(given: _Input, data: str, reading: Reading) -> _Input | None:
    """The file once more, with no cell interpreted; None where that is needless or impossible."""
    import polars as pl

    from glim_rs.cli.inputs import is_data_set

    path = Path(data).expanduser()
    if _is_typed(data) and not reading.missing and pl.String not in given.table.dtypes:
        return None
    if is_data_set(data) or not (path.is_file() or path.is_dir()):
        return None
    reading = dataclasses.replace(reading, missing=None, text=None)
    if given.shards is None:
        return _Input(reading.read(Path(data), parse=()))
    opening = partial(type(given.shards), budget=given.shards.budget)
    shards = reading.open(opening, Path(data), (), ())
    return _Input(shards.blank(), shards)


def _is_typed(data: str) -> bool:
    from glim_rs.tables.read.source import has_typed_suffix

    return has_typed_suffix(data) or Path(data).expanduser().is_dir()


def _features(model: "Model", table: "pl.DataFrame") -> "pl.DataFrame":
    """A model that knows its columns by position must not count the label among them."""
    by_position = all(isinstance(key, int) for key in model.policy.columns or ())
    return (
        table[:, [name for name in table.columns if name != model.label]] if by_position else table
    )


def _write(
    given: _Input,
    data: str,
    reading: Reading,
    answer: Callable[["pl.DataFrame"], _Answer],
    out: Path,
    report: Callable[[str], None],
    movable: Collection[str] = (),
) -> Counter[str]:
    """Write the answers, and add up their counts."""
    import polars as pl

    from glim_rs.cli.output import number_types, output_cells
    from glim_rs.tables.write import is_text, write_blocks

    written, totals, numbers = _as_written(given, data, reading), Counter[str](), {}
    taken = {name.casefold() for name in given.table.columns}
    texts = [n for n, t in given.table.schema.items() if t == pl.String and n not in movable]
    if texts and not is_text(out) and not _is_typed(data):
        # Columns that the model does not use were read as text.
        numbers = number_types((written or given).each(lambda table: table), texts)

    def frames() -> Iterator[pl.DataFrame]:
        names, rows = dict[str, str](), 0
        blocks = repeat(None) if written is None else written.each(lambda table: table)
        for (read, moved, added, counts), cells in zip(given.each(answer), blocks, strict=False):
            names = names or {wanted: _free_name(wanted, taken) for wanted in added}
            totals.update(counts)
            rows += read.height
            report(f"Writing {out}: {rows:,} rows")
            table = read.with_columns(moved)
            if cells is not None and cells.shape == read.shape:
                table = output_cells(cells, read, moved, is_text(out))
            ours = [pl.Series(names[wanted], values) for wanted, values in added.items()]
            yield table.with_columns(table[n].cast(t) for n, t in numbers.items()).hstack(ours)

    write_blocks(frames(), out)
    if given.shards is not None:
        given.shards.budget.warn_if_exceeded()
    return totals


def _free_name(wanted: str, taken: Collection[str]) -> str:
    name = wanted
    while name in taken:
        name = f"glim_{name}"
    if name != wanted:
        warn(f"The table already has a column {wanted!r}, so ours is named {name!r}.")
    return name
