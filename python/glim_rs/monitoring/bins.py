"""Counts of reference rows and of live rows, by how far they are from acceptance."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from glim_rs.monitoring.people import People
from glim_rs.tables import Flags, Rows, Vector

ROWS_A_BIN, PAIRS_A_BIN, FEWEST_ROWS, MOST_BINS = 120, 20, 15, 40
ACCEPTED_EDGES = (0.02, 0.05, 0.1, 0.16, 0.24, 0.34, 0.46, 0.6, 0.8)
"""As shares of the accepted reference rows. Those who game land in the first bins."""
FURTHEST_SHARES = (0.1, 0.25, 0.5)
"""Where the furthest bin is cut again."""
POINTS = 5
"""Distances that stand for a bin."""


@dataclass(frozen=True)
class Bins:
    """From the rejected rows that are furthest from acceptance, to the best accepted ones.

    Attributes:
        reference, live: Each row's bin.
        rejected: The number of bins of rejected rows.
        distances: Some for each bin; infinite where nobody moves.
        ranks: The mean rank of each bin's scores, as a normal quantile.
        drift: The log-ratio of live to reference rows that the drift within bins predicts.
        strength: How much that log-ratio varies from row to row.
    """

    reference: Rows
    live: Rows
    is_paired: bool
    rejected: int
    distances: Vector
    ranks: Vector
    drift: Vector
    strength: float

    @classmethod
    def of(cls, reference: People, live: People, is_paired: bool) -> "Bins":
        places, rejected = _places(reference, live, is_paired)
        count, own = places[0].max() + 1, reference.distances
        order = np.lexsort((own, places[0]))
        sizes = np.bincount(places[0], minlength=count)
        spots = np.cumsum(sizes)[:, None] - 1 - sizes[:, None] * (np.arange(POINTS) + 0.5) // POINTS
        distances = own[order][spots.astype(np.intp)]
        distances[rejected:] = np.inf
        quantiles = np.array([*map(NormalDist().inv_cdf, (np.arange(200) + 0.5) / 200)])
        edges = np.quantile(reference.scores, np.arange(1, 200) / 200)
        low = edges.searchsorted(reference.scores)
        high = edges.searchsorted(reference.scores, "right")
        ranks = np.bincount(places[0], quantiles[(low + high) // 2]) / sizes
        drift = _drift(reference, live, places, rejected, count)
        return cls(*places, is_paired, rejected, distances, ranks, *drift)

    def counts(self, groups: Rows) -> tuple[Vector, Vector, Vector]:
        """With the bins joined into `groups`: the reference rows, the live ones, and the
        covariance of the logarithms of their ratios."""
        size, before, after = groups.max() + 1, groups[self.reference], groups[self.live]
        n, m = (np.bincount(own, minlength=size).astype(np.float64) for own in (before, after))
        # Where people have landed, the reference rows that they came from count too.
        apart = np.diag(1 / (m + 0.5) + 1 / np.maximum(n, m * len(before) / len(after)))
        if not self.is_paired:
            return n, m, apart
        flows = np.bincount(before * size + after, minlength=size**2).reshape(size, size)
        flows, scale = flows + flows.T, np.sqrt(n * (m + 0.5))
        paired = (np.diag(flows.sum(axis=1) + 1.0) - flows) / np.outer(scale, scale)
        return n, m, paired + 0.05 * apart


def standardized(reference: People, live: People) -> tuple[Vector, Vector]:
    """Both samples' values in the reference's standard deviations, without gaps or far tails."""
    known = np.ma.masked_invalid(reference.values[:4000])
    center, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0) + 1e-300
    with np.errstate(over="ignore"):
        one, other = ((own.values - center) / spread for own in (reference, live))
    return np.nan_to_num(one).clip(-5, 5), np.nan_to_num(other).clip(-5, 5)


def bin_means(values: Vector, places: Rows, count: int) -> tuple[Vector, Rows]:
    """Each bin's means, and its number of rows."""
    places = places[: len(values)]
    sizes = np.bincount(places, minlength=count)
    sums = np.array([np.bincount(places, column, count) for column in values.T]).T
    return sums.reshape(count, -1) / np.maximum(sizes, 1)[:, None], sizes


def _places(reference: People, live: People, is_paired: bool) -> tuple[tuple[Rows, Rows], int]:
    """Each row's bin, and the number of bins of rejected rows."""
    both, start = (reference, live), 0
    places = [np.zeros(len(own.scores), np.intp) for own in both]

    def add(members: list[Flags], keys: list[Vector], shares: Any) -> None:
        nonlocal start
        known, edges, last = np.sort(keys[0][members[0]]), [], 0
        for edge in np.unique(np.quantile(known, shares)) if len(known) else ():
            at = int(np.searchsorted(known, edge, "right"))
            if min(at - last, len(known) - at) >= FEWEST_ROWS:
                edges.append(edge)
                last = at
        for own, inside, key in zip(places, members, keys, strict=True):
            own[inside] = start + np.searchsorted(edges, key[inside])
        start += len(edges) + 1 if len(known) >= FEWEST_ROWS else 0

    scores = [own.scores for own in both]
    add([np.isinf(own.distances) for own in both], scores, [0.1, 0.25, 0.5, 0.75])
    near = [np.isfinite(own.distances) & ~own.accepted for own in both]
    rows = near[0].sum() * min(1, len(live.scores) / len(reference.scores))
    count = int(np.clip(rows / (PAIRS_A_BIN if is_paired else ROWS_A_BIN), 4, MOST_BINS))
    # Where nearly everyone can afford a move, only the furthest few show the reach.
    shares = np.r_[FURTHEST_SHARES, 1:count] / count
    add(near, [-own.distances for own in both], shares)
    # Rows too few for a bin of their own join the one beside them.
    rejected = start = max(start, 1)
    places = [np.minimum(own, rejected - 1) for own in places]
    add([own.accepted for own in both], scores, ACCEPTED_EDGES)
    return (places[0], places[1]), rejected


def _drift(
    reference: People, live: People, places: tuple[Rows, Rows], rejected: int, count: int
) -> tuple[Vector, float]:
    """A linear discriminant inside the bins where nobody lands, which gaming leaves as it is: its
    mean in each bin, and its standard deviation."""
    one, other = standardized(reference, live)
    middles = np.quantile(one[:4000], [0.25, 0.5, 0.75], axis=0)
    # Counts of quartiles follow the bulk of a column that has a heavy tail.
    values = [np.hstack([own, (own[:, None] > middles).sum(axis=1)]) for own in (one, other)]
    (before, n), (after, m) = (bin_means(*own, count) for own in zip(values, places, strict=True))
    weights, every = n * m / np.maximum(n + m, 1), np.arange(count)
    weights *= (every < rejected) | (every == count - 1)
    centered, total = values[0] - before[places[0][: len(one)]], max(weights.sum(), 1)
    within = centered.T @ centered / len(one)
    inverse = np.linalg.inv(within + 0.05 * np.eye(len(within)))
    slopes = inverse @ (weights @ (after - before)) / total
    by_chance = np.trace(inverse @ within @ inverse @ within) / total
    strength = max(float(slopes @ within @ slopes - by_chance), 0) ** 0.5
    return np.asarray((before - before.mean(axis=0)) @ slopes), strength
