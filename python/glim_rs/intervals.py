"""95% intervals."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]
_Z = NormalDist().inv_cdf(0.975)


def wilson(share: float, rows: float) -> Interval:
    if not rows:
        return 0.0, 1.0
    pull = _Z**2 / rows
    center = (share + pull / 2) / (1 + pull)
    half = math.sqrt(max(pull * share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    return max(center - half, 0.0), min(center + half, 1.0)


def newcombe(shares: NDArray[np.float64], rows: NDArray[np.float64]) -> Interval:
    """For the second of two independent shares less the first."""
    (first, second), (one, other) = shares, map(wilson, shares, rows)
    below = math.hypot(second - other[0], one[1] - first)
    above = math.hypot(other[1] - second, first - one[0])
    return second - first - below, second - first + above


def around(value: float, variance: float) -> Interval:
    half = _Z * math.sqrt(max(variance, 0))
    return value - half, value + half


def paired_interval(differences: NDArray[np.float64]) -> Interval:
    """Agresti and Min's: half a row in each cell keeps it open when two deciders always agree."""
    rows = len(differences) + 2
    center = float(differences.sum()) / rows
    half = _Z * math.sqrt(float((differences**2).sum()) + 1 - rows * center**2) / rows
    return max(center - half, -1.0), min(center + half, 1.0)
