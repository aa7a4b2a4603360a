"""The trainers of a linear score: by gradient, by attention, and on a graph."""

from typing import Any

import numpy as np

from glim_rs import _core
from glim_rs.behaviors import Network
from glim_rs.errors import GlimError
from glim_rs.game import Game
from glim_rs.tables import Flags, Vector
from glim_rs.training.problem import linear_problem
from glim_rs.training.trainer import Fit, Trainer

WARM_START_TOLERANCE = 1e-5
WARM_START_ROWS, ROWS_PER_PARAMETER = 32_768, 100
PRECISION = 0.05
"""With many rows, training stops when this share of the loss's sampling error is left to gain."""
FLATTENING = 0.1
"""What is left of the `Choice` levels' weights at a second start, where few people switch."""


class LinearTrainer(Trainer):
    """L-BFGS or, with a learning rate, plain gradient descent."""

    streams, tolerance = True, 1e-7

    def _minimize(self, game: Game, start: Vector, free: Flags) -> Fit:
        training, tolerance = self.training, self.tolerance
        is_slow = training.is_large or training.has_many_prices(game)
        if is_slow and self.settings.learning_rate is None:
            rows = min(max(WARM_START_ROWS, ROWS_PER_PARAMETER * len(free)), training.count // 4)
            enough = PRECISION * training.sampling_error * free.sum()
            rough = max(WARM_START_TOLERANCE, tolerance, enough * training.count / rows)
            start = self._solve(linear_problem(training, game, free, rows), start, rough).parameters
            tolerance = max(tolerance, enough)
        return self._solve(linear_problem(training, game, free), start, tolerance)

    def _starts(self, game: Game) -> list[Vector]:
        starts = super()._starts(game)
        if max(game._shares) < 1 or not self.training.has_many_prices(game):
            return starts
        # A level that everybody leaves has no gradient, so training may stop before it comes back.
        flat = np.where(self.layout.choice_levels, FLATTENING, 1) * self.naive.parameters
        return [*starts, self._with_cutoff(self._fit(flat, 0, None)).parameters]

    def _solve(self, problem: _core.Problem, start: Vector, tolerance: float) -> Fit:
        limits = (self.settings.max_iter, tolerance, self.settings.learning_rate)
        parameters, loss, iterations, converged = problem.minimize(
            start.tolist(), *limits, self._links()
        )
        if not np.isfinite(loss):
            raise GlimError(
                "Training diverged. Rescale extreme reaches or costs, or lower any learning_rate."
            )
        return self._fit(parameters, iterations, converged)

    def _links(self) -> Any:
        """The graph that couples the rows, if one does."""
        return None


class GraphTrainer(LinearTrainer):
    """Through a few soft rounds of the neighbors' moves (Eilat et al. 2022)."""

    streams, needs_graph, tolerance = False, True, 2e-4

    def _links(self) -> Any:
        network = self.settings.behavior
        assert isinstance(network, Network)
        return network._links(self.training.count)


class AttentionTrainer(LinearTrainer):
    """The weights are slots of the tokens, and only a forward pass changes them."""

    stand_ins, tolerance = (), 2e-5

    def _solve(self, problem: _core.Problem, start: Vector, tolerance: float) -> Fit:
        found = problem.attend(start.tolist(), self.settings.max_iter, tolerance)
        parameters, _, blocks, converged = found
        return self._fit(parameters, blocks, converged)
