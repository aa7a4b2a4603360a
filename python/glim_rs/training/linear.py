"""The trainers of a linear score: by gradient, by attention, and on a graph."""

from typing import Any

import numpy as np

from glim_rs import _core
from glim_rs.behaviors import Network
from glim_rs.errors import GlimError
from glim_rs.game import Game
from glim_rs.tables import Flags, Vector
from glim_rs.training.trainer import Fit, Trainer

TOLERANCE, WARM_START_TOLERANCE, ATTENTION_TOLERANCE, GRAPH_TOLERANCE = 1e-7, 1e-5, 2e-5, 2e-4
WARM_START_ROWS = 32_768


class LinearTrainer(Trainer):
    """L-BFGS or, with a learning rate, plain gradient descent."""

    streams = True

    def _minimize(self, game: Game, start: Vector, free: Flags) -> Fit:
        if self.settings.learning_rate is None and self.training.count >= 4 * WARM_START_ROWS:
            rough = self.training.problem(game, free, WARM_START_ROWS)
            start = self._descend(rough, start, WARM_START_TOLERANCE).parameters
        return self._descend(self.training.problem(game, free), start, TOLERANCE)

    def _descend(
        self, problem: _core.Problem, start: Vector, tolerance: float, graph: Any = None
    ) -> Fit:
        limits = (self.settings.max_iter, tolerance, self.settings.learning_rate)
        parameters, loss, iterations, converged = problem.minimize(start.tolist(), *limits, graph)
        if not np.isfinite(loss):
            raise GlimError(
                "Training diverged. Rescale extreme reaches or costs, or lower any learning_rate."
            )
        return self._fit(parameters, iterations, converged)


class GraphTrainer(LinearTrainer):
    """Through a few soft rounds of the neighbors' moves (Eilat et al. 2022)."""

    streams, needs_graph = False, True

    def _minimize(self, game: Game, start: Vector, free: Flags) -> Fit:
        network = self.settings.behavior
        assert isinstance(network, Network)
        links = network._links(self.training.count)
        return self._descend(self.training.problem(game, free), start, GRAPH_TOLERANCE, links)


class AttentionTrainer(Trainer):
    """The weights are slots of the tokens, and only a forward pass changes them."""

    streams, stand_ins = True, ()

    def _minimize(self, game: Game, start: Vector, free: Flags) -> Fit:
        problem, limits = self.training.problem(game, free), self.settings.max_iter
        parameters, _, blocks, converged = problem.attend(
            start.tolist(), limits, ATTENTION_TOLERANCE
        )
        return self._fit(parameters, blocks, converged)
