"""From a fitted step to what the user is told, and to the estimated game."""

from dataclasses import replace
from typing import Any

import numpy as np

from glim_rs.checks import Key
from glim_rs.game import Game
from glim_rs.monitoring.bins import Bins, bin_means, standardized
from glim_rs.monitoring.pairs import with_reaches
from glim_rs.monitoring.people import FURTHEST, People
from glim_rs.monitoring.result import LEVEL, Monitoring
from glim_rs.monitoring.step import Estimate, Step

WIDEST_REACH, WIDEST_SHARE = 2.5, 0.5
"""An interval that is wider, as a ratio of reaches or in participation, gives no estimate."""
LARGEST_ERROR = 0.15
"""Likewise, the standard error of the logarithm of one column's reach."""


def with_step(found: Monitoring, step: Step, live: People, game: Game) -> Monitoring:
    """`found` has no estimates yet."""
    found = replace(found, gaming=step.p_value < LEVEL, p_value=step.p_value)
    if not found.gaming:
        return replace(found, unseen=step.unseen)
    degree, reach, share = game._degree, step.reach, step.participation
    scale = Estimate(*(own**-degree for own in (reach.value, reach.high, reach.low)))
    gamed = Estimate(*(min(own / max(live.accepted.mean(), 1e-9), 1.0) for own in step.moved))
    has_scale = reach.high < min(WIDEST_REACH * reach.low, 0.9 * FURTHEST)
    # If everyone could afford a move, the rows only cap the costs. Training stays near that cap.
    wide_range = [
        max(scale.low, scale.high / 4) if reach.high > FURTHEST / 2 else scale.low,
        scale.high,
    ]
    has_share = share.high - share.low < WIDEST_SHARE
    # Without labels, the rows cannot tell which class it is that tries.
    is_by_class = isinstance(game.participation, dict)
    # Five costs that are evenly spaced over 1.4 standard deviations each way have that spread.
    width = float(
        np.hypot(np.log(scale.high / scale.low) / 4, 1.4 * degree * max(step.spread - 0.05, 0))
    )
    game = replace(
        game,
        participation=round(share.value, 3)
        if has_share and not is_by_class
        else game.participation,
        cost_scale=_rounded(game.cost_scale * scale.value) if has_scale else game.cost_scale,
        cost_range=[*map(_rounded, np.exp([-width, width]) if has_scale else wide_range)],
    )
    estimates = {"participation": share, "cost_scale": scale, "gamed_share": gamed}
    return replace(
        found,
        participation=share.value if has_share else None,
        cost_scale=scale.value if has_scale else None,
        gamed_share=float(gamed.value) if gamed.high < 4 * gamed.low else None,
        intervals={key: [*map(float, own[1:])] for key, own in estimates.items()},
        game=game,
    )


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def with_paired_reaches(
    found: Monitoring, given: Game, fitted: Game, errors: dict[Key, float], step: Step
) -> Monitoring:
    """The scale goes into the reaches of the used columns. The others stay as they were given."""
    scale, reach, game = found.cost_scale, step.reach, found.game or given
    columns: list[dict[str, Any]] = [
        own | {"reach": None, "interval": None} for own in found.columns
    ]
    found = replace(found, columns=columns, cost=fitted.cost)
    if scale is None or not errors:
        return found
    factors = {k: fitted.numeric[k].reach * reach.value / given.numeric[k].reach for k in errors}
    game = replace(game, features=given.features, cost_scale=given.cost_scale)
    game, shared = with_reaches(game, factors, scale), np.log(reach.high / reach.low) / 3.92
    for record in columns:
        if (error := errors.get(record["column"], np.inf)) < LARGEST_ERROR:
            value, width = game.numeric[record["column"]].reach, np.exp(2 * np.hypot(error, shared))
            record |= {"reach": value, "interval": [float(value / width), float(value * width)]}
    # One multiple of the given costs would fit the reaches so, on average.
    weights = 1 / (np.array([*errors.values()]).clip(max=10) ** 2 + 0.01)
    overall = float(np.exp(-given._degree * np.average(np.log([*factors.values()]), 0, weights)))
    ends = [own * overall / scale for own in found.intervals["cost_scale"]]
    intervals = found.intervals | {"cost_scale": ends}
    return replace(found, game=game, cost_scale=overall, intervals=intervals)


def evidence_by_column(
    before: People, after: People, bins: Bins, step: Step
) -> list[dict[str, Any]]:
    """The rows just past the cut-off, against the reference rows that should have ended there."""
    zone, values = step.zone, standardized(before, after)
    old, n = bin_means(values[0], bins.reference, len(zone))
    new, m = bin_means(values[1], bins.live, len(zone))
    others, sources = n * m / np.maximum(n + m, 1) * ~zone, np.where(zone, 1, step.movers)
    sizes, landed = np.maximum([m @ zone, n @ sources, others.sum()], 1), n * step.trend * sources
    drift = others @ (new - old) / sizes[2]
    shifts = (m * zone) @ new / sizes[0] - landed @ old / landed.sum() - drift
    spreads = np.ma.masked_invalid(before.values).std(axis=0).filled(0)
    share = max(n * step.trend @ step.movers / landed.sum(), 1e-9)
    found: dict[Key, dict[str, Any]] = {}
    for at in np.argsort(-np.abs(shifts)):
        if (own := before.measurements[at]).is_movable and before.moves[:, at].any():
            record = {"column": own.column, "level": own.level}
            shift = shifts[at] * spreads[at] / share
            evidence = abs(shifts[at]) / (1 / sizes).sum() ** 0.5
            found.setdefault(
                own.column, record | {"shift": float(shift), "evidence": float(evidence)}
            )
    return [*found.values()]


def chart(bins: Bins, step: Step) -> list[dict[str, Any]]:
    """For the rejected rows that a move was found for."""
    keys = ("distance", "ratio", "fitted", "drift")
    fitted = np.where(step.zone, np.nan, step.fitted)
    rows = np.column_stack([bins.distances.mean(axis=1), step.ratios, fitted, step.trend])
    return [
        {key: None if np.isnan(value) else value for key, value in zip(keys, row, strict=True)}
        for row in rows[np.isfinite(rows[:, 0])].tolist()
    ]
