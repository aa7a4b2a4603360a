"""`glim-rs audit`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

from glim_rs.cli import llm, options
from glim_rs.cli.folder import Folder, check_for_results, save_results
from glim_rs.cli.gates import Gates
from glim_rs.cli.options import Adoption, Amounts, Graph, Reading, Search, grouped, option
from glim_rs.cli.terminal import bar, quiet_progress, say


@grouped
def audit(
    model: options.ModelPath,
    data: Annotated[str, typer.Argument(help="Truthful rows: a file, a folder or a data set.")],
    *,
    adoption: Adoption,
    amounts: Amounts,
    search: Search,
    check_cost: Annotated[float | None, option("The price of verifying one person.", "N")] = None,
    check_budget: Annotated[float | None, option("The most checks; below 1, a share.", "N")] = None,
    verifiable: Annotated[
        list[str] | None, option("A column that a check restores; by default all.", "COL")
    ] = None,
    gates: Gates,
    group: options.Group = None,
    cost_scale: options.CostScale = None,
    participation: options.Participation = None,
    behavior: options.BehaviorName = None,
    cache: llm.CacheFolder = None,
    threads: options.Threads = None,
    memory: options.Memory = None,
    out: Annotated[Path | None, option("A folder for the report and results.", "DIR")] = None,
    as_json: options.Json = False,
    graph: Graph,
    reading: Reading,
) -> None:
    """Find who can game a model, through which columns, what it costs, and which remedy pays."""
    options.limit_threads(threads)
    from glim_rs.auditing.calls import audit_rows
    from glim_rs.auditing.cautions import cautions
    from glim_rs.auditing.checking import Checking
    from glim_rs.auditing.result import FORMAT
    from glim_rs.cli import inputs, summary
    from glim_rs.cli.model_and_table import ModelAndTable
    from glim_rs.game.file import GameFile
    from glim_rs.report.pages import audit_page
    from glim_rs.simulation.evaluation import METRICS

    gates.limits(METRICS)
    checking = Checking(check_cost, check_budget, verifiable)
    options.check_game_flags(cost_scale, participation)
    changed = (cost_scale, participation, behavior) != (None,) * 3
    folder = None if out is None else Folder(out.expanduser(), search.game_path, changed)
    if folder is not None:
        check_for_results(folder, FORMAT, [model, data, graph.graph])

    with quiet_progress() as report:
        report(f"Reading {model} and {data}")
        given = ModelAndTable(
            "audit",
            model,
            data,
            adoption,
            search,
            reading,
            graph,
            [behavior],
            memory,
            cache,
            stakes=amounts.stakes,
        )
        rows, (game, whose) = given.rows(group), given.game()
        game = inputs.adjusted(game, cost_scale=cost_scale, participation=participation)

        def searched(done: int) -> None:
            searching = f"Searching for the moves of {rows.rows:,} people {bar(done / rows.rows)}"
            report(searching if done < rows.rows else "Trying other costs and cut-offs")

        report(f"Searching for the moves of {rows.rows:,} people")
        (chosen,), is_labeled = given.behaviors, given.outcomes is not None
        result = audit_rows(
            given.model,
            rows,
            game,
            chosen,
            given.favorable,
            is_labeled,
            checking,
            threads,
            searched,
            (model, data),
        )
        whose = "given" if changed and whose == "model" else whose
        result = dataclasses.replace(result, game_source=whose)
        results = json.dumps(result.to_dict(), indent=2, allow_nan=False)
        which = "Every row is audited; any that the model was trained on flatter its accuracy."
        which = "These are the data set's own test rows." if given.is_held_out else which
        notes = [*filter(None, [given.source.note, which if is_labeled else None])]
        if folder is not None:
            report(f"Writing {out}")
            about = (given.label, given.favorable, given.ignored, result.behavior)
            stated = GameFile(game, *about, given.reading.conventions)
            subject = [model.name, Path(data).name]
            save_results(folder, stated, results, lambda: audit_page(result, subject, notes))
    say(results if as_json else summary.describe_audit(result, data, notes))
    given.source.warn_if_over_budget()
    gates.judge(METRICS, result.metrics, result.bounds, cautions(result))
