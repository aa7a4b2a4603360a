"""95% intervals for shares of rows."""

import math
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]
_Z = NormalDist().inv_cdf(0.975)


def wilson(share: float, rows: int) -> Interval:
    pull = _Z**2 / rows
    center = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(center - half, 0.0), min(center + half, 1.0)


def rate_intervals(
    metrics: Mapping[str, float], rows: int, qualified: int | None
) -> dict[str, list[float]]:
    """Wilson's interval for each rate among `metrics`, over the rows that it is a share of."""
    sizes = {"accepted": rows, "accuracy": rows}
    if qualified is not None:
        sizes |= {"false_accept": rows - qualified, "false_reject": qualified}
    return {
        key: list(wilson(share, sizes[name]))
        for key, share in metrics.items()
        if (name := key.rpartition("_")[0]) in sizes
    }


def paired_interval(differences: NDArray[np.float64]) -> Interval:
    """Agresti and Min's: half a row in each cell keeps it open when two deciders always agree."""
    rows = len(differences) + 2
    center = float(differences.sum()) / rows
    half = _Z * math.sqrt(float((differences**2).sum()) + 1 - rows * center**2) / rows
    return max(center - half, -1.0), min(center + half, 1.0)
