"""A test for a jump in the density of scores at a cut-off (after McCrary 2008).

Four windows of one width lie side by side, two on each side of the cut-off. The third difference of
their counts is 0 for a smooth density. Real scores are lumpy, so it is judged against the same
difference at other places, above all at other heaps.
"""

import math
from typing import NamedTuple

import numpy as np

from glim_rs.errors import warn
from glim_rs.simulation.ranking import Ranking
from glim_rs.tables import Vector

FEWEST_ROWS, FEWEST_SCORES = 200, 8
WIDTHS = (0.01, 0.1, 0.35)
"""In standard deviations of the scores, for 20,000 rows."""
PLACEBOS, HEAPS = 200, 16
LUMPY = 1.5
"""Few other places show how lumpy scores are, so what they show is multiplied by this."""
BLURRED, NEAR = 0.1, 2.5
"""The width of a blurred pile, in standard deviations; and how near it is, in log-odds."""
SURE, LEAST_SHARE = 1e-5, 0.01
"""What it takes to say that rows which were given as truthful are not."""


class PileUp(NamedTuple):
    """`share` of all rows is in the window past the cut-off, beyond what the next one holds."""

    p_value: float
    share: float


def can_test(ranking: Ranking) -> bool:
    scores, is_large = ranking.scores, ranking.count >= FEWEST_ROWS
    return is_large and len(scores) >= FEWEST_SCORES and bool(scores[0] < 0 <= scores[-1])


def pile_up(ranking: Ranking) -> PileUp:
    scores, masses = ranking.scores, ranking.masses.sum(axis=0)
    if not can_test(ranking):
        return PileUp(1.0, 0.0)
    counts = masses * (ranking.count / masses.sum())
    below = np.append(0, np.cumsum(counts))
    places = scores[np.searchsorted(below[1:], below[-1] * np.linspace(0.02, 0.98, PLACEBOS))]
    size = float(places.std()) * (ranking.count / 20_000) ** (-1 / 7)
    gap = float(np.median(np.diff(scores)))
    widths = {gap * max(round(own * size / gap), 1) for own in WIDTHS}
    found = [_test(scores, counts, places, width) for width in widths]
    jump, share = max(found)
    return PileUp(min(len(found) * math.erfc(jump / 2**0.5) / 2, 1.0), share)


def already_gamed(ranking: Ranking) -> float | None:
    """The share of rows that pile up at the cut-off, if that is beyond doubt."""
    found = pile_up(ranking)
    return found.share if found.p_value < SURE and found.share >= LEAST_SHARE else None


def warn_of_pile(share: float | None) -> float | None:
    for text in pile_caution(share):
        warn(text)
    return share


def pile_caution(share: float | None) -> list[str]:
    if share is None:
        return []
    return [
        f"The rows look already gamed: about {share:.0%} of them pile up just past a cut-off. They "
        "are taken for truthful all the same, so those who gamed count as honest. Use rows from "
        "before the model was in use, or measure the gaming with `monitor`."
    ]


def gamed_before(ranking: Ranking) -> float | None:
    """As `already_gamed`, where the old cut-off is not known. A score that was trained on gamed
    rows resembles the old one: it has a blurred pile near its own cut-off, and a hollow below."""
    shares = np.cumsum(ranking.masses.sum(axis=0)) / ranking.masses.sum()
    if ranking.count < 5 * FEWEST_ROWS or len(ranking.scores) < 100:
        return None
    places = ranking.scores[np.searchsorted(shares, np.linspace(0.01, 0.99, PLACEBOS))]
    width, near = BLURRED * places.std(), places[np.abs(places) < NEAR]
    edges = near[:, None] + width * (np.array([-3, -1, 0, 1, 2, 4]) - 0.5)
    windows = np.diff(np.append(0, shares)[np.searchsorted(ranking.scores, edges)])
    far_below, _, pile, _, far_above = (windows / [2, 1, 1, 1, 2]).T
    is_pile = (pile > 3 * far_above) & (far_above > 0.005) & (pile > 4 * far_below) & (pile > 0.08)
    # Many equal rows make a heap too, but not with so few rows below it.
    is_pile &= far_below < 0.75 * far_above
    return float((pile - far_above)[is_pile].max()) if is_pile.any() else None


def _test(scores: Vector, counts: Vector, places: Vector, width: float) -> tuple[float, float]:
    """The jump in standard errors, and the share of rows that piles up."""
    below = np.append(0, np.cumsum(counts))

    def jumps(at: Vector) -> tuple[Vector, Vector, Vector]:
        """Each as a share of the density around it, with its sampling variance; and the counts."""
        edges = at[:, None] + width * (np.arange(-2, 3) - 1e-7 * (np.arange(5) != 2))
        windows = np.diff(below[np.searchsorted(scores, edges)])
        mean = windows.mean(axis=1) + 0.5
        return np.sqrt(windows + 0.375) @ [1, -3, 3, -1] / np.sqrt(mean), 5 / mean, windows

    (jump,), (variance,), (windows,) = jumps(np.zeros(1))
    lumps = 0.0
    if len(others := places[np.abs(places) > 2 * width]):
        elsewhere, noise, _ = jumps(others)
        # The median of a squared standard normal is 0.455.
        lumps = max(float(np.median(elsewhere**2 / 0.455 - 1.3 * noise)), 0) ** 0.5
    heaps = np.flatnonzero((counts >= 5) & (np.abs(scores) > 2 * width))
    if len(heaps := heaps[np.argsort(counts[heaps])[-HEAPS:]]):
        elsewhere, noise, _ = jumps(scores[heaps])
        beyond = elsewhere - np.sqrt(noise)
        high = np.quantile(beyond, 0.75, weights=counts[heaps] ** 2, method="inverted_cdf")
        # Small heaps say nothing of a pile that is far larger.
        alike = min(1, 2 * counts[heaps].max() / max(windows[2] - windows[3], 1))
        lumps = max(lumps, float(high * alike) / LUMPY)
    error = math.sqrt(variance + (LUMPY * lumps) ** 2)
    return float(jump) / error, float(max(windows[2] - windows[3], 0) / below[-1])
