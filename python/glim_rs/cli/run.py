"""`glim-rs run`."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from glim_rs import checks
from glim_rs.cli import llm, options
from glim_rs.cli.folder import RUN_FILES, Folder, Run, save_run
from glim_rs.cli.options import Graph, Job, Reading, grouped, option
from glim_rs.cli.terminal import progress, say
from glim_rs.errors import GlimError

if TYPE_CHECKING:
    import polars as pl

    from glim_rs.cli.inputs import Source
    from glim_rs.comparison import Settings
    from glim_rs.data.split import Labeled, Split


@grouped
def run(
    data: Annotated[str, typer.Argument(help="A file, a folder or a data set.")] = "loans",
    label: options.Label = None,
    favorable: options.Favorable = None,
    game_path: options.GamePath = None,
    test: Annotated[Path | None, option("Test rows; else a fifth is held out.", "FILE")] = None,
    ignore: options.Ignore = None,
    cost_scale: options.CostScale = None,
    participation: Annotated[float | None, option("The share of people who respond.", "P")] = None,
    solver: Annotated[
        list[str] | None, option("gradient, attention or llm; default the first two.", "NAME")
    ] = None,
    policy: Annotated[str | None, option("linear (default), trees, mlp or gnn.", "NAME")] = None,
    behavior: options.BehaviorName = None,
    train_cost_scale: Annotated[
        list[float] | None, option("Train for this multiple of the costs; may be repeated.", "L")
    ] = None,
    class_weight: Annotated[str | None, option("Count both classes equally.", "balanced")] = None,
    false_accept_cost: Annotated[float, option("Of accepting the unqualified.", "COST")] = 1.0,
    false_reject_cost: Annotated[float, option("Of rejecting the qualified.", "COST")] = 1.0,
    seed: Annotated[int, option("Picks the held-out rows.", "N")] = 0,
    threads: options.Threads = None,
    memory: options.Memory = None,
    scheduler: Annotated[str | None, option("Train on this Dask cluster.", "ADDRESS")] = None,
    out: Annotated[Path | None, option("A folder for the model and its report.", "DIR")] = None,
    group: Annotated[str | None, option("Report the burden on each group in it.", "COL")] = None,
    as_json: options.Json = False,
    *,
    graph: Graph,
    asking: llm.Flags,
    reading: Reading,
) -> None:
    """Train policies for a game, and compare them once people have responded."""
    options.limit_threads(threads)
    from glim_rs.cli import inputs, summary
    from glim_rs.comparison import POLICY_OF_SOLVER

    checks.whole(seed, "--seed", low=0, high=2**63)
    options.check_game_flags(cost_scale, participation)
    given = inputs.given_game(game_path)
    flagged, reading = reading.conventions, reading.after(given)
    stated = inputs.stated_behaviors(data, given)
    settings = dataclasses.replace(
        _settings(policy, solver, behavior, stated, graph),
        class_weight=class_weight and checks.one_of(class_weight, "--class-weight", ["balanced"]),
        false_accept_cost=checks.positive(false_accept_cost, "--false-accept-cost"),
        false_reject_cost=checks.positive(false_reject_cost, "--false-reject-cost"),
        cost_scales=train_cost_scale,
        threads=threads,
    )
    budget = None
    if memory is not None or scheduler is not None:
        from glim_rs.cli import large
        from glim_rs.shards.training import check_trainable

        check_trainable(settings.policy, solver or [], settings.behavior, train_cost_scale)
        budget = large.budget_for(data, graph, memory, scheduler)
    design = asking.design("llm" in (solver or []), seed, settings.behavior)
    changed = (cost_scale, participation, behavior) != (None,) * 3 or bool(flagged)
    folder = None if out is None else Folder(out.expanduser(), game_path, changed)
    if folder is not None:
        folder.check(RUN_FILES, [data, test, graph.graph])
    elif group is not None:
        raise GlimError("--group is for the report. Give --out DIR too.")

    changes = {"cost_scale": cost_scale, "participation": participation}
    job = Job(data, test, given, label, favorable, ignore or [], group, seed, changes)
    with progress() as report:
        report(f"Reading {data}")
        if budget is None:
            done, note = _in_memory(job, reading, graph, settings, report)
        else:
            done, note = large.run(job, reading, settings, budget, scheduler, report), ""
        comparison = done.comparison
        added = llm.extend(design, asking.dry_run, comparison, done.split, report)

    if added.plan is not None:
        say(added.plan_text(as_json))
        return
    results = json.dumps(added.results(comparison.to_dict()), indent=2, allow_nan=False)
    if folder is not None:
        model = added.model if solver and solver[0] == "llm" else None
        model = model or comparison.models[POLICY_OF_SOLVER[settings.solvers[0]]]
        conventions = {} if inputs.is_data_set(data) else reading.conventions
        save_run(folder, done, dataclasses.replace(model, reading=conventions), results)
    text = summary.describe(comparison, done.split, data, note, done.is_default_game, test)
    say(results if as_json else added.text(text))
    if budget is not None:
        budget.warn_if_exceeded()


def _in_memory(
    job: Job, reading: Reading, graph: Graph, settings: "Settings", report: Callable[[str], None]
) -> tuple[Run, str]:
    """The run, and a data set's note on itself."""
    from glim_rs.cli import inputs
    from glim_rs.comparison import compare
    from glim_rs.game import Game

    source, rows, game = inputs.open_labeled(
        job.data, reading, job.game_file, job.label, job.favorable, job.ignore, graph.node_id
    )
    manner = inputs.with_graph(settings.behavior, graph, source)
    if job.test is not None:
        texts = inputs.text_columns(rows.features)
        source = dataclasses.replace(source, test=reading.read(job.test, texts))
    split, groups = _split(source, rows, job.seed, settings.policy == "gnn", job.group)
    assumed = Game.from_data(split.train) if game is None else game
    assumed = inputs.adjusted(assumed, **job.game_changes)
    comparison = compare(split, assumed, dataclasses.replace(settings, behavior=manner), report)
    about = (rows.ignored, groups, game is None, settings.threads)
    return Run(job.data, comparison, split, manner, *about), source.note


def _settings(
    policy: str | None,
    solvers: Sequence[str] | None,
    behavior: str | None,
    stated: Sequence[Mapping[str, Any] | None],
    graph: Graph,
) -> "Settings":
    """The policy, its solvers and the behavior, each of which implies defaults for the others."""
    from glim_rs.behaviors import Network
    from glim_rs.cli.inputs import behavior_named
    from glim_rs.comparison import POLICY_OF_SOLVER, Settings
    from glim_rs.solvers.choose import check_pairing

    implied = "network" if policy == "gnn" or graph.graph else None
    manner = behavior_named(behavior or implied, *stated)
    policy = policy or ("gnn" if isinstance(manner, Network) else "linear")
    solvers = solvers or (Settings.solvers if policy == "linear" else ["gradient"])
    for name in solvers:
        check_pairing(policy, manner, checks.one_of(name, "--solver", [*POLICY_OF_SOLVER, "llm"]))
    # The language model plays against the gradient solver's rule.
    trained = ["gradient" if name == "llm" else name for name in solvers]
    return Settings(trained, manner, policy=policy)


def _split(
    source: "Source", rows: "Labeled", seed: int, on_graph: bool, group: str | None
) -> tuple["Split", "pl.Series | None"]:
    """The split, and the group of each test row."""
    from glim_rs.data.columns import columns_of
    from glim_rs.data.split import split_rows

    if on_graph and rows.features.height < source.table.height:
        raise GlimError(f"On a graph every row needs a value in {rows.label!r}.")
    split = split_rows(rows, source.test, seed, on_graph)
    if group is None:
        return split, None
    tested = split.test
    if source.test is None and columns_of(tested).find(group) is None:
        # An ignored column: the same seed holds out the same rows of the whole table.
        whole = source.table.filter(source.table[rows.label].is_not_null())
        tested = split_rows(dataclasses.replace(rows, features=whole), None, seed, on_graph).test
    return split, tested.to_series(columns_of(tested).position(group, "--group"))
