"""`glim-rs sweep`."""

import json
from typing import Annotated, Any

from glim_rs.cli import options
from glim_rs.cli.apply import Data, ModelPath
from glim_rs.cli.options import Graph, Reading, grouped, option
from glim_rs.cli.terminal import progress, say, table

_SHOWN = {
    "accuracy_after": "accuracy",
    "balanced_accuracy_after": "balanced",
    "false_accept_after": "false accept",
    "false_reject_after": "false reject",
    "gamed": "gamed",
}


@grouped
def sweep(
    model: ModelPath,
    data: Data,
    label: options.Label = None,
    game_path: options.GamePath = None,
    cost_scale: Annotated[list[float] | None, option("Default: 0.25, 0.5, 1, 2, 4.", "L")] = None,
    participation: Annotated[list[float] | None, option("Default: 0.25, 0.5, 1.", "P")] = None,
    behavior: Annotated[list[str] | None, option("Default: the model's own.", "NAME")] = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    *,
    graph: Graph,
    reading: Reading,
) -> None:
    """Evaluate a model across cost scales, participations and behaviors; each may be repeated."""
    options.limit_threads(threads)
    from glim_rs import analysis
    from glim_rs.cli import inputs
    from glim_rs.game.patterns import expanded
    from glim_rs.model_file import read_model
    from glim_rs.tables.split import labeled

    saved = read_model(model)
    file = inputs.game_for(saved, game_path)
    game, reading = file.game, reading.after(file, saved)
    names: list[str | None] = [*behavior] if behavior else [None]
    behaviors = [inputs.behavior_for_model(saved, name, file.behavior) for name in names]
    with progress() as report:
        report(f"Reading {data}")
        source = inputs.open_for_model(saved, game, data, reading, label or saved.label)
        rows = labeled(source.table, label or saved.label, saved.classes.favorable, [])
        saved.classes.qualified(rows.classes.values, f"Column {rows.label!r}")
        report("Evaluating")
        ranges: dict[str, Any] = {"cost_scales": cost_scale, "participations": participation}
        results = analysis.sweep(
            saved.policy,
            rows.features,
            rows.qualified,
            expanded(game, rows.features),
            behaviors=[inputs.with_graph(each, graph, source) for each in behaviors],
            favorable=True,
            threads=threads,
            **{name: values for name, values in ranges.items() if values},
        ).to_dicts()
    if as_json:
        say(json.dumps({"version": 1, "results": results}, indent=2))
        return
    lines = [["behavior", "cost x", "respond", *_SHOWN.values(), "burden"]]
    for row in results:
        setting = [row["behavior"], f"{row['cost_scale']:g}", f"{row['participation']:.0%}"]
        lines.append([*setting, *(f"{row[key]:.1%}" for key in _SHOWN), f"{row['burden']:.2f}"])
    say(table(lines))
