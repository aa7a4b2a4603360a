"""Pictures of the findings: means over seeds, with their standard deviations."""

import re
import textwrap
from typing import Any

import numpy as np

from glim_rs.report.page import COLORS, MUTED, Chart, chart
from glim_rs.research.experiments.findings.section import Figure, Series

_MARKERS = "osD^v<>P"
_WIDTH = 4.6


def draw(figure: Figure) -> Chart:
    series = {name: points for name, points in figure.series.items() if points}
    names = list(dict.fromkeys(name for points in series.values() for name in points))
    columns = 2 if max(map(len, series)) <= 28 else 1
    legend = 0.24 * -(-len(series) // columns)
    height = 2.9 if figure.along else 0.7 + len(names) * max(0.42, 0.1 * len(series))

    def paint(canvas: Any) -> None:
        from matplotlib.patches import Rectangle

        # The file may be shown on a dark page.
        canvas.add_artist(Rectangle((0, 0), 1, 1, color="white", zorder=-1, in_layout=False))
        canvas.suptitle(textwrap.fill(figure.caption.rstrip("."), 54), fontsize=10.5)
        axes = canvas.subplots()
        if figure.along:
            _lines(axes, figure, series)
        else:
            _dots(axes, figure, series, names)
        canvas.legend(loc="outside lower center", ncols=columns, fontsize=9.5)

    return chart(paint, figure.caption, (_WIDTH, height + legend + 0.3))


def _lines(axes: Any, figure: Figure, series: dict[str, Series]) -> None:
    for number, (name, points) in enumerate(series.items()):
        means, deviations = _summary(points)
        # Lines often coincide, so each later marker is hollow and larger.
        style = _style(number, name) | {"markersize": 4 + 1.5 * number, "fillstyle": "none"}
        line = ":" if name.startswith(("control", "published")) else "-"
        axes.errorbar(list(points), means, deviations, linestyle=line, linewidth=1.2, **style)
    axes.set(xlabel=figure.along, ylabel=figure.value, xscale="log" if figure.log else "linear")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    axes.ticklabel_format(axis="y", useOffset=False)
    if not figure.log:
        axes.locator_params(axis="x", integer=True)


def _dots(axes: Any, figure: Figure, series: dict[str, Series], names: list[str]) -> None:
    for number, (name, points) in enumerate(series.items()):
        means, deviations = _summary(points)
        offset = 0.7 * ((number + 0.5) / len(series) - 0.5)
        places = [names.index(key) + offset for key in points]
        style = _style(number, name) | {"markersize": 4.5, "linestyle": "none"}
        axes.errorbar(means, places, xerr=deviations, elinewidth=1, **style)
    axes.set_yticks(range(len(names)), [_wrapped(name) for name in names], fontsize=9.5)
    axes.set_yticks(np.arange(len(names)) + 0.5, minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(False, axis="y")
    axes.grid(True, axis="y", which="minor")
    axes.set(xlabel=figure.value, ylim=(len(names) - 0.5, -0.5))


def _wrapped(name: str) -> str:
    """Broken before a bracket or after the first comma, where there is one."""
    lines = re.split(r" (?=\()|(?<=,) ", name, maxsplit=1)
    return "\n".join(textwrap.fill(line, 24) for line in lines)


def _style(number: int, name: str) -> dict[str, Any]:
    color = MUTED if name.startswith(("control", "nobody")) else COLORS[number % 4]
    return {"label": name, "color": color, "marker": _MARKERS[number % len(_MARKERS)]}


def _summary(points: Series) -> tuple[list[float], list[float]]:
    values = list(points.values())
    deviations = [float(np.std(each, ddof=1)) if len(each) > 1 else 0.0 for each in values]
    return [float(np.mean(each)) for each in values], deviations
