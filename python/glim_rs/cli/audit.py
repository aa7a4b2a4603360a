"""`glim-rs audit`."""

import dataclasses
import io
import json
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from glim_rs import checks
from glim_rs.cli import llm, options
from glim_rs.cli.folder import Folder, check_for_audit, save_audit
from glim_rs.cli.options import Graph, Reading, grouped, option
from glim_rs.cli.terminal import progress, say


@grouped
def audit(
    model: Annotated[
        Path, typer.Argument(help="A model.json of ours, a LightGBM or XGBoost file, or a pickle.")
    ],
    data: Annotated[str, typer.Argument(help="A file of truthful rows, or a data set's name.")],
    label: options.Label = None,
    favorable: options.Favorable = None,
    positive: Annotated[
        str | None, option("The outcome that was 1 in training, if the model has 0 and 1.", "VALUE")
    ] = None,
    game_path: options.GamePath = None,
    threshold: Annotated[
        float | None, option("Accept from this probability of the favorable class.", "P")
    ] = None,
    group: Annotated[str | None, option("Report the burden on each group in it.", "COL")] = None,
    ignore: options.Ignore = None,
    cost_scale: options.CostScale = None,
    participation: Annotated[float | None, option("The share of people who respond.", "P")] = None,
    behavior: options.BehaviorName = None,
    effort: Annotated[float, option("Multiplies the length of a search in trees.", "X")] = 1.0,
    queries: Annotated[
        int | None, option("Tries for each row, if the model is probed.", "N")
    ] = None,
    allow_pickle: Annotated[
        bool, option("Load a pickle. That runs any code in the file.", None, "--allow-pickle")
    ] = False,
    cache: llm.CacheFolder = None,
    threads: options.Threads = None,
    out: Annotated[Path | None, option("A folder for the report and results.", "DIR")] = None,
    as_json: options.Json = False,
    *,
    graph: Graph,
    reading: Reading,
) -> None:
    """Find how far a model can be gamed, through which columns, and what to do about it."""
    options.limit_threads(threads)

    from glim_rs.auditing.examine import adopted, game_for
    from glim_rs.auditing.examine import audit as audit_rows
    from glim_rs.cli import inputs, summary
    from glim_rs.cli.audited import Flags, open_case
    from glim_rs.cli.model_file import open_model
    from glim_rs.game.file import GameFile
    from glim_rs.tables.stream import Stream

    options.check_game_flags(cost_scale, participation)
    checks.positive(effort, "--effort")
    if queries is not None:
        checks.whole(queries, "--queries")
    changed = (cost_scale, participation, behavior) != (None,) * 3
    folder = None if out is None else Folder(out.expanduser(), game_path, changed)
    if folder is not None:
        check_for_audit(folder, [model, data, graph.graph])

    # LightGBM prints its remarks to stdout, which is for the results.
    with progress() as report, redirect_stdout(io.StringIO()):
        report(f"Reading {model}")
        loaded = open_model(model, allow_pickle, cache)
        report(f"Reading {data}")
        outcome = (label, favorable, positive)
        flags = Flags(*outcome, game_path, ignore or [], group, behavior, graph, reading)
        case = open_case(loaded, data, flags)
        report(f"Searching for the moves of {case.features.height:,} people")
        policy = adopted(
            loaded.model, case.features, case.labels, case.wanted, threshold, effort, queries
        )
        rows = Stream.unlabeled(policy.table(case.features))
        game, source = game_for(policy, rows, case.game)
        source = "given" if changed and source == "model" else source
        game = inputs.adjusted(game, cost_scale=cost_scale, participation=participation)
        result = audit_rows(
            policy,
            case.features,
            case.labels,
            game,
            favorable=case.wanted,
            behavior=case.behavior,
            group=case.groups,
            threads=threads,
        )
        named = {} if positive is None else {"favorable": case.favorable}
        result = dataclasses.replace(result, game_source=source, model=result.model | named)
        results = json.dumps(result.to_dict(), indent=2, allow_nan=False)
        if folder is not None:
            report(f"Writing {out}")
            stated = GameFile(game, case.label, case.favorable, case.ignored, result.behavior)
            stated = dataclasses.replace(stated, reading=case.reading)
            save_audit(folder, result, stated, results, [model.name, Path(data).name], case.notes)
    say(results if as_json else summary.describe_audit(result, data, case.notes))
