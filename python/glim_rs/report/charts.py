"""The reports' charts. Each one's text alternative gives its main figures."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glim_rs.auditing import Audit, wording
from glim_rs.auditing.remedies import best_cutoff
from glim_rs.checks import Key
from glim_rs.deploy.points import Scaling, bins_of
from glim_rs.model import Model
from glim_rs.policies import TreePolicy
from glim_rs.policies.steps import Steps, steps_of
from glim_rs.report.page import COLORS, MUTED, Chart, chart, finish
from glim_rs.simulation.evaluation import AMOUNTS

BLUE, ORANGE, GREEN, PURPLE, _ = COLORS
POINTS_PANELS, SHOWN_LEVELS = 12, 8
_SHADES = ("#86aedb", "#3f7dc2", "#174a85", "#0b2545")


def sensitivity(audit: Audit, rate: str, limits: tuple[float, float] | None = None) -> Chart:
    """One line for each participation, over the multiples of the assumed cost."""
    key = f"{rate}_after"
    before = audit.metrics[f"{rate}_before"]
    name = wording.rate_names(audit)[rate]
    lines: dict[str, list[Any]] = {}
    for row in audit.sensitivity:
        share = row["participation"]
        lines.setdefault(
            "as assumed" if isinstance(share, dict) else f"{100 * share:g}% try", []
        ).append(row)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for (label, rows), color, marker in zip(lines.items(), _SHADES, "so^D", strict=False):
            scales, values = [row["cost_scale"] for row in rows], [row[key] for row in rows]
            axes.plot(scales, values, color=color, marker=marker, markersize=4.5, label=label)
            if rows[0]["participation"] == audit.game.participation:
                _ring(axes, 1, values[scales.index(1)])
        axes.axhline(before, color=MUTED, linestyle="--", linewidth=1, label="nobody")
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.set_xticks(scales, [f"{scale:g}\N{MULTIPLICATION SIGN}" for scale in scales])
        axes.set(xlabel="Cost of changes, against the assumed cost", ylim=limits)
        if rate == "false_accept":
            axes.set_ylim(0, 1.08 * max(before, *(row[key] for row in audit.sensitivity), 0.01))
        finish(figure, axes, name, len(lines) + 1, partial(_tick, audit, rate))

    values = sorted(row[key] for row in audit.sensitivity)
    low, high, plain = (wording.shown(rate, own) for own in (values[0], values[-1], before))
    return chart(
        draw,
        f"Line chart. {name} lies between {low} and {high} over the costs and participations "
        f"tried, against {plain} if nobody games.",
    )


def tradeoff(audit: Audit, others: Mapping[str, Mapping[str, float]]) -> Chart:
    """The measure against burden along the cut-offs; `others` are more policies, by label."""
    measure, key = audit.judged_by, f"{audit.judged_by.key}_after"
    own, best = best_cutoff(audit.cutoffs, measure)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        points = [(row["burden"], row[key]) for row in audit.cutoffs]
        label = "ordinary, by cut-off" if others else "other cut-offs"
        axes.plot(*zip(*points, strict=True), color=BLUE, marker="o", markersize=3.5, label=label)
        _ring(axes, own["burden"], own[key], "its own cut-off")
        for (label, row), color, marker in zip(others.items(), (GREEN, PURPLE), "Ds", strict=False):
            axes.plot(row["burden"], row[key], marker, color=color, label=label)
        axes.set_xlabel(f"Burden on {audit.words.qualified}")
        burden = audit.words.burden if audit.game.worth else partial(_tick, audit, "burden")
        axes.xaxis.set_major_formatter(lambda value, _: burden(value))
        axes.locator_params(axis="x", nbins=5)
        title = f"{measure.name.capitalize()} after gaming"
        finish(figure, axes, title, 2, partial(_tick, audit, key))

    return chart(
        draw,
        f"Line chart of {measure.name} against burden. The model's own cut-off gives "
        f"{measure.text(own)} at a burden of {own['burden']:.0%}; the best one tried gives "
        f"{measure.text(best)} at {best['burden']:.0%}.",
    )


def verification(audit: Audit) -> Chart:
    """What still gets in, against the checks that are made."""
    key = "loss" if audit.measure == "profit" else "false_accept"
    name = wording.rate_names(audit)[key]
    checks, values = (
        [row[own] for row in audit.verification] for own in ("checks", f"{key}_after")
    )

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.plot(checks, values, color=BLUE, marker="o", markersize=3, label="with checks")
        axes.axhline(
            audit.metrics[f"{key}_before"], color=MUTED, ls="--", lw=1, label="nobody games"
        )
        if audit.band is not None:
            _ring(axes, audit.band["checks"], audit.band[f"{key}_after"], "best band")
        axes.set(xlabel="People checked", xlim=(0, None), ylim=(0, None))
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.0f}")
        axes.locator_params(axis="x", nbins=5, integer=True)
        finish(figure, axes, name, 3, partial(_tick, audit, key))

    first, last = (wording.shown(key, values[at]) for at in (0, -1))
    return chart(
        draw, f"Line chart. {name} falls from {first} to {last} with {checks[-1]:,.0f} checks."
    )


def points(ordinary: Model, hardened: Model, names: Callable[[Key], str]) -> Chart:
    """For the columns with the widest spread of points in either scorecard."""
    both, unit = [_own_steps(model) for model in (ordinary, hardened)], Scaling.usual().unit
    curves = {key: [_curve(hardened, key, own[key]) for own in both] for key in both[1]}
    keys = sorted(curves, key=lambda key: -max(np.ptp(y) for _, y in curves[key]))[:POINTS_PANELS]
    lines = -(-len(keys) // 3)

    def draw(figure: Any) -> None:
        for place, key in enumerate(keys, 1):
            axes, levels = figure.add_subplot(lines, 3, place), hardened._inputs[key]
            for (x, y), color, name in zip(
                curves[key], (BLUE, ORANGE), ("ordinary", "hardened"), strict=True
            ):
                style = {"drawstyle": "steps-post"} if levels is None else {"marker": "o", "ls": ""}
                axes.plot(x, unit * y, color=color, label=name if place == 1 else None, **style)
            if levels is not None:
                shown = [level[:12] for level in levels[: len(x)]]
                axes.set_xticks(
                    x, shown, rotation=35 * (len(x) > 3), ha="right" if len(x) > 3 else "center"
                )
            else:
                axes.locator_params(axis="x", nbins=4)
            axes.tick_params(labelsize=8.5)
            axes.set_title(names(key)[:32], loc="left", fontsize=10, fontweight="bold")
        figure.supylabel("Points", fontsize=10, color=MUTED)
        figure.legend(loc="outside upper right", ncols=2)

    alt = (
        f"The points of {', '.join(map(names, keys))}, in the ordinary and the hardened scorecard."
    )
    return chart(draw, alt, (8.6, 0.4 + 2.1 * lines))


def _own_steps(model: Model) -> dict[Key, Steps]:
    """Without the trees that read several columns."""
    assert isinstance(model.policy, TreePolicy)
    trees = [tree for tree in model.policy.trees if len({*tree.column} - {-1}) == 1]
    return (steps_of(replace(model.policy, trees=trees)) or ({}, 0))[0]


def _curve(model: Model, key: Key, steps: Steps) -> tuple[Any, Any]:
    """Over the column's usual range. Special codes are left out."""
    if steps.cuts is None:
        values = steps.values[: min(max(len(steps.values) - 2, 1), SHOWN_LEVELS)]
        return np.arange(len(values)), values
    ranges = [own for own in bins_of(steps, None) if own.kind == "range"]
    (low, high) = model.ranges[key]
    cuts = np.array([own.up_to for own in ranges[:-1]], np.float64)
    edges = np.array([low - 0.02 * (high - low), *cuts[(low <= cuts) & (cuts < high)], high])
    places = np.searchsorted(cuts, np.append(edges[1:], high))
    return edges, np.array([own.score for own in ranges])[places]


def _tick(audit: Audit, key: str, value: float) -> str:
    if key.startswith(AMOUNTS):
        return wording.shown(key, value, audit.words.currency)
    return f"{100 * value:.4g}%"


def _ring(axes: Any, x: float, y: float, label: str | None = None) -> None:
    style = {"markersize": 12, "markerfacecolor": "none", "markeredgewidth": 2, "zorder": 3}
    axes.plot(x, y, "o", color=ORANGE, label=label, clip_on=False, **style)
