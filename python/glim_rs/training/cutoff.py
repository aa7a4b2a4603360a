"""The cut-off with the fewest errors once people have responded."""

from collections.abc import Callable
from functools import partial
from operator import add

import numpy as np

from glim_rs import _core
from glim_rs.behaviors import Prospect, Rational
from glim_rs.policies import Policy
from glim_rs.simulation import Simulation
from glim_rs.simulation.tally import accuracy
from glim_rs.tables import Flags
from glim_rs.tables.batches import Batches
from glim_rs.tables.stream import Batch
from glim_rs.training.affordable import Scored, scores_for_cutoff
from glim_rs.training.cutoff_in_batches import best_cutoff_in_batches, sorted_scores
from glim_rs.training.rows import TrainingSet, row_scales

SEARCH_ROWS, JUDGING_ROWS = 6000, 40_000


def best_cutoff(training: TrainingSet, policy: Policy) -> tuple[float, float]:
    """The cut-off, and the weighted share of errors that it leaves."""
    training.report("choosing the cut-off")
    among = partial(_best_among, training)
    found = among(scores_for_cutoff(training, policy, lambda scored: among(scored)[0]))
    if training.rows.whole is None or isinstance(training.settings.behavior, Rational):
        return found
    return by_simulation(training, policy, found[0])


def _best_among(training: TrainingSet, scored: Batches[Scored]) -> tuple[float, float]:
    if training.rows.whole is None:
        masses = training.class_weights / training.rows.totals
        return best_cutoff_in_batches(scored.map(partial(sorted_scores, masses)).keep())
    rows, settings = scored.fold(add), training.settings
    mixed = [(settings.behavior._mix(own), share) for own, share in rows.populations]
    return _core.best_cutoff(mixed, rows.qualified, rows.weights, settings.threads)


def by_simulation(
    training: TrainingSet, policy: Policy, guess: float, among: Flags | None = None
) -> tuple[float, float]:
    """Other people respond to the cut-off itself, so each one tried needs its own response."""
    # Prospect against any but a linear policy is two dozen searches a row.
    is_slow = isinstance(training.settings.behavior, Prospect) and not policy._is_linear
    error = _error_on_sample(training, policy, SEARCH_ROWS // (4 if is_slow else 1), among)
    step = max(abs(guess), 1.0) / 2
    errors = {k: error(guess + k * step) for k in (0.0, -1.0, 1.0, -2.0)}
    for stride in (1, 1, 1, 0.5, 0.25, 0.125):
        center = min(errors, key=errors.__getitem__)
        for k in {center - stride, center + stride} - errors.keys():
            errors[k] = error(guess + k * step)
    cutoff = guess + step * min(errors, key=errors.__getitem__)
    error = _error_on_sample(training, policy, JUDGING_ROWS // (4 if is_slow else 1), among)
    return cutoff, error(cutoff)


def _error_on_sample(
    training: TrainingSet, policy: Policy, size: int, among: Flags | None
) -> Callable[[float], float]:
    """As a function of the cut-off, on at most so many training rows; on a graph, on all."""
    kept = np.ones(training.count, dtype=bool) if among is None else among.copy()
    if not training.on_graph:
        kept[np.random.default_rng(0).permutation(np.flatnonzero(kept))[size:]] = False
    whole, settings = training.whole, training.settings
    rows = Batch(training.source.head, whole.qualified, whole.weights).take(kept)
    scales = row_scales(training.scales, whole)
    scales = None if scales is None else scales[kept]
    simulation = Simulation(
        policy, rows.table, training.game, settings.behavior, settings.threads, scales
    )

    def error(cutoff: float) -> float:
        accepted = simulation.varied(cutoff=cutoff).expected(rows.qualified).accepted
        return 1 - accuracy(rows.sums(), rows.sums(accepted))

    return error
