"""`glim-rs run`."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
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
    from glim_rs.cli.inputs import Opened
    from glim_rs.training import Settings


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
    from glim_rs.comparison import POLICY_OF_SOLVER, compare
    from glim_rs.training import TrainingSet, check_trainable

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
    budget, in_memory = None, memory is None and scheduler is None
    check_trainable(settings, in_memory)
    if not in_memory:
        from glim_rs.cli import large

        budget = large.budget_for(data, graph, memory, scheduler)
    design = asking.design("llm" in (solver or []), seed, settings.behavior)
    changed = (cost_scale, participation, behavior) != (None,) * 3 or bool(flagged)
    folder = None if out is None else Folder(out.expanduser(), game_path, changed)
    if folder is not None:
        folder.check(RUN_FILES, [data, test, graph.graph])
    elif group is not None:
        raise GlimError("--group is for the report. Give --out DIR too.")

    flags = {"cost_scale": cost_scale, "participation": participation}
    changes = {name: value for name, value in flags.items() if value is not None}
    job = Job(data, test, given, label, favorable, ignore or [], group, seed)
    with progress() as report, ExitStack() as cluster:
        report(f"Reading {data}")
        if budget is None:
            opened, settings = _in_memory(job, reading, graph, settings)
        else:
            opened, settings = large.open_run(job, reading, settings, budget, scheduler, cluster)
        rows, (train, tested) = opened.rows, opened.split
        report(f"Preparing {train.rows:,} training rows")
        training = TrainingSet(train, rows.classes, opened.game, settings, changes)
        comparison = compare(training, tested, rows.label, report)
        added = llm.extend(design, asking.dry_run, comparison, training, tested, report)
        if added.plan is None:
            results = json.dumps(added.results(comparison.to_dict()), indent=2, allow_nan=False)
        if added.plan is None and folder is not None:
            model = added.model if settings.solvers[0] == "llm" else None
            model = model or comparison.models[POLICY_OF_SOLVER[settings.solvers[0]]]
            conventions = {} if inputs.is_data_set(data) else reading.conventions
            done = Run(
                data, comparison, tested, rows.ignored, opened.game is None, settings.threads
            )
            save_run(folder, done, dataclasses.replace(model, reading=conventions), results)

    if added.plan is not None:
        say(added.plan_text(as_json))
        return
    text = summary.describe(comparison, data, opened.note, opened.game is None, test)
    say(results if as_json else added.text(text))
    if budget is not None:
        budget.warn_if_exceeded()


def _in_memory(
    job: Job, reading: Reading, graph: Graph, settings: "Settings"
) -> tuple["Opened", "Settings"]:
    """The rows; and the settings, with the graph in their behavior."""
    from glim_rs.cli import inputs
    from glim_rs.tables import as_table
    from glim_rs.tables.split import split_rows

    source, rows, game = inputs.open_labeled(
        job.data, reading, job.game_file, job.label, job.favorable, job.ignore, graph.node_id
    )
    behavior, on_graph = inputs.with_graph(settings.behavior, graph, source), settings.kind == "gnn"
    if on_graph and rows.features.height < source.table.height:
        raise GlimError(f"On a graph every row needs a value in {rows.label!r}.")
    test, groups = source.test, None
    if job.test is not None:
        test = reading.read(job.test, inputs.text_columns(rows.features))
    if job.group is not None:
        tested = source.table.drop_nulls(rows.label) if test is None else test
        groups = tested.to_series(as_table(tested).position(job.group, "--group"))
    split = split_rows(rows, test, job.seed, on_graph, groups)
    opened = inputs.Opened(rows, split, game, source.note)
    return opened, dataclasses.replace(settings, behavior=behavior)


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
    from glim_rs.training import Settings

    implied = "network" if policy == "gnn" or graph.graph else None
    manner = behavior_named(behavior or implied, *stated)
    policy = policy or ("gnn" if isinstance(manner, Network) else "linear")
    solvers = solvers or (Settings.solvers if policy == "linear" else ["gradient"])
    return Settings(solvers, manner, policy)
