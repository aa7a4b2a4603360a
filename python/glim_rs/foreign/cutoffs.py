"""Cut-offs in points, by risk, and by the share of rows that is accepted."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import add, itemgetter
from typing import Any

import numpy as np

from glim_rs import checks
from glim_rs.behaviors import Behavior
from glim_rs.deploy.points import TIE, Scaling
from glim_rs.errors import GlimError, named, warn
from glim_rs.model import Model
from glim_rs.odds import log_odds, sigmoid
from glim_rs.tables import Table, Vector
from glim_rs.tables.selection import ranked
from glim_rs.tables.stream import Batch, Stream

CUTOFFS = ("threshold", "max_risk", "cutoff_points", "approval_rate")
NEAR = 1e-11
"""Closer scores differ only by how their sums were rounded."""


def probability_cutoff(
    threshold: Any = None,
    max_risk: Any = None,
    cutoff_points: Any = None,
    approval_rate: Any = None,
) -> float | None:
    """The probability of the favorable outcome from which to accept, if one is given."""
    values = zip(CUTOFFS, (threshold, max_risk, cutoff_points, approval_rate), strict=True)
    given = {named(k, f"--{k.replace('_', '-')}"): v for k, v in values if v is not None}
    if len(given) > 1:
        raise GlimError(f"{' and '.join(given)} each set the cut-off. Give only one.")
    for name, value in given.items():
        if not 0 < checks.finite(value, name) < 1 and cutoff_points is None:
            kind = "probability" if approval_rate is None else "share"
            raise GlimError(f"{name} is a {kind} between 0 and 1, not {float(value)}.")
    return 1 - float(max_risk) if max_risk else threshold and float(threshold)


def at_points(model: Model, points: float) -> Model:
    """For a model of ours, a points table, or a function that returns scores."""
    is_function = model.verifier is not None and model.classes is None
    if model.verifier is not None and not is_function:
        raise GlimError(
            "A cut-off in points needs a points table, an optbinning Scorecard, a function of "
            f"scores or a model of ours ({model.description} is none). Give it as a probability."
        )
    zero, unit = (0, 1) if is_function else model.scaling or Scaling.usual()
    return _moved(model, (points - zero) / unit - model.shift - TIE, points=points)


def at_risk(model: Model, most: float) -> Model:
    """With the lowest cut-off at which the calibrated risk is at most that."""
    scores, odds = np.array(model.risk_curve)
    if not (at := int(np.argmax(odds <= (wanted := log_odds(most))))):
        highest, lowest = sigmoid(odds[[0, -1]])
        raise GlimError(
            f"This model's risks run from {lowest:.3g} to {highest:.3g}. Give a "
            f"{named('max_risk', '--max-risk')} between them."
        )
    cutoff = np.interp(wanted, odds[[at, at - 1]], scores[[at, at - 1]])
    return _moved(model, float(cutoff) - model.shift)


def at_approval_rate(
    model: Model, rows: Stream[Table], rate: float, behavior: Behavior | None = None
) -> Model:
    """With the cut-off that accepts this share of the rows as they are, or the nearest to it."""
    # On a graph, the neighbors' scores count too.
    scored = rows.map(partial(_scored, model, model.behavior_for(behavior)._mix)).keep()
    if rows.whole is None:
        rank = min(int((1 - rate) * rows.rows), rows.rows - 1)
        tied = ranked(scored.map(itemgetter(0)), rows.rows, [rank])[0]
    else:
        scores, weights = scored.fold(add)
        tied = np.quantile(scores, 1 - rate, weights=weights, method="inverted_cdf")
    # Rows with one score are accepted or rejected together.
    parts = np.array(scored.map(partial(_around, tied)).fold(add))
    shares = parts[:, :2].sum(axis=0) / rows.sums().sum()
    cutoffs = (tied + np.array([parts[:, 2].max(), parts[:, 3].min()])) / 2
    if not np.isfinite(cutoffs).any():
        raise GlimError("The model gives every row one score, so no cut-off sets an approval rate.")
    side = np.where(np.isfinite(cutoffs), np.abs(shares - rate), np.inf).argmin()
    if abs(shares[side] - rate) > max(0.01, 1 / rows.rows):
        warn(f"Many rows share one score, so {shares[side]:.1%} are approved, and not {rate:.1%}.")
    return _moved(model, float(cutoffs[side]), rate=rate)


def _moved(
    model: Model, by: float, points: float | None = None, rate: float | None = None
) -> Model:
    """It forgets how any earlier cut-off was given."""
    return replace(model._shifted(by), threshold=None, points=points, approval_rate=rate)


def _scored(model: Model, mix: Callable[[Vector], Vector], rows: Batch[Table]) -> tuple[Any, Any]:
    return mix(model.decision_function(rows.table)), rows.row_weights


def _around(tied: float, scored: tuple[Vector, Vector]) -> list[list[float]]:
    """The weight from that score up and above it, and the nearest scores below it and above."""
    scores, weights = scored
    lower, higher = scores < tied - NEAR, scores > tied + NEAR
    nearest = scores[lower].max(initial=-np.inf), scores[higher].min(initial=np.inf)
    return [[weights[~lower].sum(), weights[higher].sum(), *nearest]]
