"""`glim-rs run`."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from glim_rs import checks
from glim_rs.cli import llm, options
from glim_rs.cli.folder import RUN_FILES, Folder, Run, save_run
from glim_rs.cli.options import Amounts, Graph, Reading, grouped, option
from glim_rs.cli.terminal import progress, say
from glim_rs.errors import GlimError

if TYPE_CHECKING:
    from glim_rs.behaviors import Behavior
    from glim_rs.cli.inputs import Opened
    from glim_rs.shards.source import Source
    from glim_rs.tables.split import Split
    from glim_rs.training import Settings


@grouped
def run(
    data: options.Data = "loans",
    label: options.Label = None,
    favorable: options.Favorable = None,
    game_path: options.GamePath = None,
    test: Annotated[Path | None, option("Test rows; else a fifth is held out.", "FILE")] = None,
    ignore: options.Ignore = None,
    cost_scale: options.CostScale = None,
    participation: options.Participation = None,
    solver: Annotated[
        list[str] | None,
        option("gradient, attention, pretrained or llm; default the first two.", "NAME"),
    ] = None,
    policy: Annotated[
        str | None, option("linear (default), scorecard, trees, mlp or gnn.", "NAME")
    ] = None,
    monotone: Annotated[
        list[str] | None,
        option("More never hurts (up) or never helps (down); may be repeated.", "COL=WAY"),
    ] = None,
    interactions: Annotated[
        bool, option("Add trees to a scorecard.", None, "--interactions")
    ] = False,
    behavior: options.BehaviorName = None,
    train_cost_scale: Annotated[
        list[float] | None, option("Train for this multiple of the costs; may be repeated.", "L")
    ] = None,
    class_weight: Annotated[str | None, option("Count both classes equally.", "balanced")] = None,
    approval_rate: options.ApprovalRate = None,
    seed: Annotated[int, option("Picks the held-out rows.", "N")] = 0,
    threads: options.Threads = None,
    memory: options.Memory = None,
    scheduler: Annotated[str | None, option("Train on this Dask cluster.", "ADDRESS")] = None,
    out: Annotated[Path | None, option("A folder for the model and its report.", "DIR")] = None,
    group: options.Group = None,
    as_json: options.Json = False,
    *,
    amounts: Amounts,
    graph: Graph,
    asking: llm.Flags,
    reading: Reading,
) -> None:
    """Train policies for a game, and compare them once people have responded."""
    options.limit_threads(threads)
    from glim_rs.auditing.calls import check_links
    from glim_rs.cli import inputs, summary
    from glim_rs.comparison import POLICY_OF_SOLVER, train_and_compare
    from glim_rs.shards.cluster import connected
    from glim_rs.shards.table import open_table
    from glim_rs.training import TrainingSet, check_trainable

    checks.whole(seed, "--seed", low=0, high=2**63)
    options.check_game_flags(cost_scale, participation)
    given = inputs.given_game(game_path)
    flagged, reading = reading.conventions, reading.after(given)
    stated = [file.behavior for file in inputs.game_files(data, given)]
    settings = dataclasses.replace(
        _settings(policy, solver, behavior, stated, graph),
        class_weight=class_weight and checks.one_of(class_weight, "--class-weight", ["balanced"]),
        false_accept_cost=amounts.false_accept_cost,
        false_reject_cost=amounts.false_reject_cost,
        approval_rate=approval_rate,
        cost_scales=train_cost_scale,
        monotone=options.pairs(monotone, "--monotone", "late_payments=down"),
        interactions=interactions,
        threads=threads,
    )
    check_trainable(settings, in_memory=memory is None and scheduler is None)
    budget = inputs.budget_for(data, graph, memory, scheduler)
    stakes = amounts.stakes
    if budget is not None and stakes is not None and stakes.columns:
        raise GlimError("Training on a column of gains or losses needs the table in memory.")
    design = asking.design("llm" in (solver or []), seed, settings.behavior)
    changed = (cost_scale, participation, behavior) != (None,) * 3 or bool(flagged or monotone)
    folder = None if out is None else Folder(out.expanduser(), game_path, changed)
    if folder is not None:
        folder.check(RUN_FILES, [data, test, graph.graph])
    elif group is not None:
        raise GlimError("--group is for the report. Give --out DIR too.")

    flags = {"cost_scale": cost_scale, "participation": participation}
    changes = {name: value for name, value in flags.items() if value is not None}
    with progress() as report, ExitStack() as cluster:
        report(f"Reading {data}")
        client = None if scheduler is None else cluster.enter_context(connected(scheduler))
        opener = partial(open_table, budget=budget, client=client)
        opened = inputs.open_labeled(
            data, reading, given, label, favorable, ignore or [], graph.node_id, opener, stakes
        )
        source, rows = opened.outcomes.source, opened.rows
        chosen = inputs.with_graph(settings.behavior, graph, source)
        settings = dataclasses.replace(settings, behavior=chosen, threads=threads or source.threads)
        # In the second file, the cells of a text column may all look like numbers.
        texts = [column.name for column in rows.features if column.dtype.to_python() is str]
        apart = source.test if test is None else reading.open(opener, test, texts, None)
        train, tested = _split(opened, apart, seed, group, chosen)
        game, classes, label, ignored = opened.game, rows.classes, rows.label, rows.ignored
        note, is_default = source.note, game is None
        # The two parts are copies, so the table that was read need not stay in memory.
        del opened, source, rows, apart
        report(f"Preparing {train.rows:,} training rows")
        training = TrainingSet(train, classes, game, settings, changes)
        links = check_links(train, training.game, training.layout.inputs)
        comparison = train_and_compare(
            training, tested, label, report, folder is not None and not design
        )
        comparison = dataclasses.replace(comparison, undeclared_links=links)
        added = llm.extend(design, asking.dry_run, comparison, training, tested, report)
        if added.plan is None:
            results = json.dumps(added.results(comparison.to_dict()), indent=2, allow_nan=False)
        if added.plan is None and folder is not None:
            model = added.model if settings.solvers[0] == "llm" else None
            saved = POLICY_OF_SOLVER[settings.solvers[0]]
            model = model or comparison.models[saved]
            conventions = {} if inputs.is_data_set(data) else reading.conventions
            done = Run(data, comparison, saved, tested, ignored, is_default, settings.threads)
            save_run(folder, done, dataclasses.replace(model, reading=conventions), results)

    if added.plan is not None:
        say(added.plan_text(as_json))
        return
    text = summary.describe(comparison, data, note, is_default, test)
    say(results if as_json else added.text(text))
    if budget is not None:
        budget.warn_if_exceeded()


def _split(
    opened: "Opened", test: "Source | None", seed: int, group: str | None, behavior: "Behavior"
) -> "Split":
    """Test on `test` or, without it, on a seeded fifth of each class."""
    from glim_rs.behaviors import Network
    from glim_rs.cli.inputs import check_graph_labels
    from glim_rs.shards.outcomes import Outcomes
    from glim_rs.tables.split import Split

    outcomes, rows, _ = opened
    check_graph_labels(behavior, outcomes)
    source, classes, names = test or outcomes.source, rows.classes, rows.features.columns
    group = None if group is None else source.column(group, "--group")
    on_graph = isinstance(behavior, Network)
    if test is None:
        train, tested = outcomes.split(classes, seed, names, group, on_graph)
    elif on_graph:
        raise GlimError("--test cannot go with a graph: a fifth of its nodes is held out.")
    else:
        train = outcomes.whole(classes, names)
        apart = Outcomes(test, rows.label, "For the test table, ", outcomes.stakes)
        tested = apart.whole(classes, test.frame.columns, group)
    return Split(train, dataclasses.replace(tested, batches=tested.batches.keep()))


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
    chosen = behavior_named(behavior or implied, *stated)
    policy = policy or ("gnn" if isinstance(chosen, Network) else "linear")
    solvers = solvers or (Settings.solvers if policy == "linear" else ["gradient"])
    return Settings(solvers, chosen, policy)
