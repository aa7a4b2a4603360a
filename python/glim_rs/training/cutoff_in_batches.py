"""The best cut-off among more scores than memory holds.

Scores are counted in bins, and each bin that could hide a better cut-off is split, until every
such bin holds one score. The core then chooses among the bins as it would among rows.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from glim_rs import _core
from glim_rs.errors import GlimError
from glim_rs.tables import Vector
from glim_rs.tables.batches import Batches
from glim_rs.training.affordable import Scored

NEW_BINS = 4096
ROUNDS = 24
"""Enough unless millions of cut-offs are equally good, and then any of them will do."""
TIE = 1e-9
"""The core takes scores that are relatively closer for equal."""


class Scores(NamedTuple):
    """Sorted scores of one class, each of which counts for `mass`."""

    values: Vector
    qualified: bool
    mass: float


class _Bins(NamedTuple):
    masses: Vector
    """Of the unqualified in each bin, and of the qualified."""
    lowest: Vector
    highest: Vector

    def merge(self, other: "_Bins") -> "_Bins":
        ends = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return _Bins(self.masses + other.masses, *ends)


def sorted_scores(masses: Vector, rows: Scored) -> list[Scores]:
    """Rows in several batches are weighted by class alone, with `masses`."""
    return [
        Scores(np.sort(scores[rows.qualified == side]), side, share * masses[int(side)])
        for scores, share in rows.populations
        for side in (False, True)
    ]


def best_cutoff_in_batches(batches: Batches[list[Scores]]) -> tuple[float, float]:
    """As `_core.best_cutoff`."""
    edges = np.zeros(0)
    for _ in range(ROUNDS):
        bins = batches.map(partial(_count, edges)).fold(_Bins.merge)
        filled = bins.masses.any(axis=0)
        bins = _Bins(bins.masses[:, filled], bins.lowest[filled], bins.highest[filled])
        if not np.isfinite([bins.lowest, bins.highest]).all():
            raise GlimError("a score is not finite")
        undecided = _undecided(bins)[: NEW_BINS // 4]
        if not len(undecided):
            break
        ends = bins.lowest[undecided], bins.highest[undecided]
        # Few bins are split finely, and many coarsely.
        inner = np.linspace(*ends, min(NEW_BINS // len(undecided), 1024) + 1)
        edges = np.union1d(bins.lowest, inner)
    # With its qualified rows below its unqualified, no cut-off inside a bin can win.
    scores = np.concatenate([bins.highest, bins.lowest])
    qualified = np.repeat([False, True], len(bins.lowest))
    return _core.best_cutoff([(scores, 1.0)], qualified, bins.masses.ravel(), 1)


def _undecided(bins: _Bins) -> np.ndarray[tuple[int, ...], np.dtype[np.intp]]:
    """The bins in which a cut-off might equal the best one between bins; likeliest first."""
    unqualified, qualified = bins.masses
    errors = unqualified.sum() + np.concatenate([[0], np.cumsum(qualified - unqualified)])
    tie = TIE * (1 + np.abs(bins.highest))
    apart = np.concatenate([[True], bins.lowest[1:] - bins.highest[:-1] > tie[:-1], [True]])
    bound = errors[:-1] - unqualified
    may_win = bound <= errors[apart].min() + 1e-11 * bins.masses.sum()
    found = np.flatnonzero(may_win & (bins.highest - bins.lowest > tie))
    return found[np.argsort(bound[found], kind="stable")]


def _count(edges: Vector, batch: Sequence[Scores]) -> _Bins:
    size = len(edges) + 1
    bins = _Bins(np.zeros((2, size)), np.full(size, np.inf), np.full(size, -np.inf))
    for values, qualified, mass in batch:
        stops = np.concatenate([[0], np.searchsorted(values, edges), [len(values)]])
        bins.masses[int(qualified)] += mass * np.diff(stops)
        filled = np.flatnonzero(np.diff(stops))
        bins.lowest[filled] = np.minimum(bins.lowest[filled], values[stops[filled]])
        bins.highest[filled] = np.maximum(bins.highest[filled], values[stops[filled + 1] - 1])
    return bins
