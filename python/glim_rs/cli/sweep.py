"""`glim-rs sweep`."""

import json
from typing import Annotated, Any

from glim_rs.cli import options
from glim_rs.cli.options import Adoption, Graph, Reading, Search, grouped, option
from glim_rs.cli.terminal import quiet_progress, say, table

_SHOWN = {
    "accuracy_after": "accuracy",
    "balanced_accuracy_after": "balanced",
    "false_accept_after": "false accept",
    "false_reject_after": "false reject",
    "gamed": "gamed",
}


@grouped
def sweep(
    model: options.ModelPath,
    data: options.Data,
    *,
    adoption: Adoption,
    search: Search,
    cost_scale: Annotated[list[float] | None, option("Default: 0.25, 0.5, 1, 2, 4.", "L")] = None,
    participation: Annotated[list[float] | None, option("Default: 0.25, 0.5, 1.", "P")] = None,
    behavior: Annotated[list[str] | None, option("Default: the model's own.", "NAME")] = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    graph: Graph,
    reading: Reading,
) -> None:
    """Evaluate a model across cost scales, participations and behaviors; each may be repeated."""
    options.limit_threads(threads)
    from glim_rs import analysis
    from glim_rs.cli.model_and_table import ModelAndTable

    with quiet_progress() as report:
        report(f"Reading {model} and {data}")
        given = ModelAndTable(
            "sweep", model, data, adoption, search, reading, graph, behavior or [None]
        )
        assert given.outcomes is not None
        rows = given.outcomes.preview()
        report("Evaluating")
        ranges: dict[str, Any] = {"cost_scales": cost_scale, "participations": participation}
        results = analysis.sweep(
            given.model,
            rows[:, given.features],
            rows[given.outcomes.label],
            given.game()[0],
            behaviors=given.behaviors,
            favorable=None if given.model.classes else given.favorable,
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
