"""The files that a reproduction leaves: its results, its figures and one page."""

import base64
import json
from typing import Any

from glim_rs.errors import MissingExtraError, warn
from glim_rs.report.page import check_extra, render
from glim_rs.research.experiments.figures import draw
from glim_rs.research.experiments.findings import sections_of
from glim_rs.research.experiments.findings.section import VERDICT_RULE

PAGE, RESULTS = "report.html", "results.json"


def as_json(results: dict[str, Any]) -> str:
    return json.dumps(results, indent=1, allow_nan=False)


def output_files(results: dict[str, Any]) -> dict[str, str | bytes | None]:
    """By name; None for a file that an earlier run may have left and this one cannot make."""
    sections = sections_of(results)
    figures = [figure for section in sections.values() for figure in section.figures]
    files: dict[str, str | bytes | None] = {
        RESULTS: as_json(results) + "\n",
        **dict.fromkeys([PAGE, *(f"{figure.name}.svg" for figure in figures)]),
    }
    try:
        check_extra()
    except MissingExtraError as error:
        warn(f"Only results.json is written, without figures: {error}")
        return files
    charts = {figure.name: draw(figure) for figure in figures if not figure.is_empty}
    for name, chart in charts.items():
        files[f"{name}.svg"] = base64.b64decode(chart.source.partition(",")[2])
    values = {"results": results, "sections": sections, "charts": charts, "rule": VERDICT_RULE}
    return files | {PAGE: render("reproduction.html", **values)}
