"""The chance of the unfavorable outcome at each score, among rows as they are submitted."""

from dataclasses import replace
from typing import Any

import numpy as np

from glim_rs.errors import silenced
from glim_rs.model import Model
from glim_rs.policies import TreePolicy
from glim_rs.simulation import Simulation
from glim_rs.tables import Flags, Table, Vector
from glim_rs.tables.stream import Batch
from glim_rs.training.rows import TrainingSet, row_scales

ROWS = {"exact": 16_384, "searched": 8192}
MOST_BINS, EFFORT = 24, 1e-6
PILE = 1e-6
"""Against a line, all who move end this close to the cut-off."""
TRUTHFUL_SHARE = 1e-3
"""Some rows always count as they are, or no risk would be known at scores that everybody leaves."""


def calibrated(training: TrainingSet, model: Model, unseen: Flags | None = None) -> Model:
    """With its curve of risk, and its columns' ranges. `unseen` rows did not shape the policy."""
    rows = _sample(training, model, unseen)
    policy = model.policy
    threads = training.settings.threads
    policy = replace(policy, effort=EFFORT) if isinstance(policy, TreePolicy) else policy
    scales = row_scales(training.scales, rows)
    with silenced():
        simulation = Simulation(policy, rows.table, model.game, model.behavior, threads, scales)
        after = model.decision_function(simulation.respond().features, threads=threads)
    scores = np.concatenate([*map(simulation.behavior._mix, (simulation.scores(), after))])
    share = simulation.game._share_of(rows.qualified) * (1 - TRUTHFUL_SHARE)
    weights = rows.row_weights
    masses = np.concatenate([(1 - share) * weights, share * weights])
    kept, is_bad = masses > 0, np.tile(~rows.qualified, 2)
    counts = np.bincount(rows.qualified[rows.counted], minlength=2)
    buffers, numeric = simulation.setting.buffers, model._inputs.items()
    keys = enumerate(key for key, levels in numeric if levels is None)
    return replace(
        model,
        risk_curve=_curve(scores[kept], is_bad[kept], masses[kept], counts),
        ranges={key: _range(buffers.column(at), weights) for at, key in keys},
    )


def _sample(training: TrainingSet, model: Model, unseen: Flags | None) -> Batch[Table]:
    source = training.source
    if source.whole is not None and (training.on_graph or unseen is not None):
        return source.whole if unseen is None else source.whole.take(unseen)
    return source.balanced(ROWS[model.pace])


def _range(column: Any, weights: Vector) -> list[float]:
    """From the first percentile to the last; for a nearly constant column, all of it."""
    known = ~np.isnan(column) & (weights > 0)
    if not known.any():
        return [0.0, 0.0]
    values = column[known].astype(np.float64)
    ends = np.quantile(values, [0.01, 0.99], weights=weights[known], method="inverted_cdf")
    return [*map(float, ends if ends[0] < ends[1] else (values.min(), values.max()))]


def _curve(scores: Vector, is_bad: Flags, masses: Vector, counts: Any) -> list[list[float]]:
    """Scores, and the log-odds of the unfavorable outcome there, which never rise.

    `counts` are the unqualified rows and the qualified ones.
    """
    count = int(np.clip(1.5 * np.cbrt(counts.min()), 2, MOST_BINS))
    # Both classes place the bins alike, or a rare one would lie in a single bin.
    classes = np.bincount(~is_bad, masses, 2)
    even = masses / classes[(~is_bad).astype(np.intp)]
    edges = np.quantile(scores, np.arange(1, count) / count, weights=even, method="inverted_cdf")
    has_pile = even[(scores >= 0) & (scores < PILE)].sum() > 0.01
    edges = np.union1d(edges[np.abs(edges) > PILE], [0, PILE] if has_pile else [0])
    bins = np.unique(np.searchsorted(edges, scores, "right"), return_inverse=True)[1]
    mass = np.bincount(bins, masses)
    centers, risks = np.bincount(bins, masses * scores) / mass, _falling(bins, masses, is_bad)
    # No sample shows that a risk is 0 or 1: the outer bins get half a row of the other class.
    least = np.minimum(0.5 * classes / counts / np.maximum(mass[[-1, 0]], mass.mean()), 0.01)
    risks = risks.clip(least[0], 1 - least[1])
    points = [*zip(centers, np.log(risks / (1 - risks)), strict=True)]
    if has_pile and (above := int(np.searchsorted(centers, PILE))) < len(points):
        points.insert(above, (PILE, points[above][1]))
    (low, most), (high, fewest) = points[0], points[-1]
    if most > fewest:
        # Past the outer bins, it goes on at its mean slope for a unit of log-odds.
        span = (high - low) / (most - fewest)
        points = [(low - span, most + 1), *points, (high + span, fewest - 1)]
    return [[*map(float, own)] for own in zip(*points, strict=True)]


def _falling(bins: Any, masses: Vector, is_bad: Flags) -> Vector:
    """Isotonic regression, by its min-max formula."""
    total, bad = (np.append(0, np.cumsum(np.bincount(bins, masses * own))) for own in (1, is_bad))
    with np.errstate(all="ignore"):
        means = np.nan_to_num((bad[1:] - bad[:-1, None]) / (total[1:] - total[:-1, None]))
    return np.array([means[: k + 1, k:].max(axis=1).min() for k in range(len(means))])
