"""The charts of the monitor's report."""

from typing import Any

from glim_rs.monitoring import Monitoring
from glim_rs.monitoring.wording import headline, share_name
from glim_rs.report.page import COLORS, MUTED, Chart, chart, finish

BLUE, ORANGE, *_ = COLORS


def evidence(found: Monitoring) -> Chart:
    if found.method == "pile-up":
        return chart(
            lambda figure: _histogram(figure, found),
            f"Histogram of the live scores around the cut-off. {headline(found)}.",
        )

    def draw(figure: Any) -> None:
        axes, bins = figure.subplots(), found.bins
        x, drift, fitted = ([own[key] for own in bins] for key in ("distance", "drift", "fitted"))
        axes.plot(
            x, [own["ratio"] for own in bins], "o", color=BLUE, markersize=4, label="observed"
        )
        axes.plot(x, drift, color=MUTED, linestyle="--", linewidth=1, label="drift alone")
        if found.gaming:
            axes.plot(x, fitted, color=ORANGE, label="with gaming")
        axes.set(xlabel="Distance from acceptance, in reaches", xlim=(0, None), ylim=(0, None))
        finish(figure, axes, "Live rows, against earlier ones", 3, "{:.0%}".format)

    return chart(
        draw, f"The ratio of live to earlier rows, by distance from acceptance. {headline(found)}."
    )


def trend(found: Monitoring) -> Chart:
    name = share_name(found)

    def draw(figure: Any) -> None:
        axes, periods = figure.subplots(), [*enumerate(found.trend)]
        for at, own in periods:
            if own["interval"]:
                axes.plot([at, at], own["interval"], color=BLUE, linewidth=2, alpha=0.4)
        known = {at: own["share"] for at, own in periods if own["share"] is not None}
        quiet = [at for at, own in periods if own["enough"] and not own["gaming"]]
        axes.plot(list(known), list(known.values()), "o", color=BLUE, label="estimate")
        hollow = {"color": MUTED, "mfc": "none", "clip_on": False}
        axes.plot(quiet, [0] * len(quiet), "o", label="no evidence", **hollow)
        shown = {at: own["period"][:12] for at, own in periods[:: -(-len(periods) // 8)]}
        axes.set_xticks(list(shown), list(shown.values()), rotation=30, ha="right")
        axes.set(xlim=(-0.5, len(periods) - 0.5), ylim=(0, None if known else 1))
        finish(figure, axes, name, 2, lambda value: f"{100 * value:.3g}%")

    count = sum(own["gaming"] for own in found.trend)
    return chart(
        draw,
        f"{name} over time. There is evidence of gaming in {count} of {len(found.trend)} periods.",
    )


def _histogram(figure: Any, found: Monitoring) -> None:
    axes = figure.subplots()
    for label, color, bins in (
        ("rejected", MUTED, found.bins[:20]),
        ("accepted", BLUE, found.bins[20:]),
    ):
        starts, counts = ([own[key] for own in bins] for key in ("from", "rows"))
        axes.bar(starts, counts, bins[0]["to"] - starts[0], align="edge", color=color, label=label)
    axes.set_xlabel("Score, from the cut-off")
    finish(figure, axes, "Live rows", 2, "{:,.0f}".format)
