"""The kernels on any labeled table: a user's, a data set, or a generated shape."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from glim_rs import respond
from glim_rs.game import Game
from glim_rs.research.bench import baselines, command, convex, fitting, trees
from glim_rs.research.bench.labeled_table import LabeledTable
from glim_rs.research.bench.timed import Kernel, NotApplicableError, Timed, require
from glim_rs.research.training import training_set
from glim_rs.tables.schema import KEPT_LEVELS
from glim_rs.training import TrainingSet, trainer_for

LEAST_REJECTED = 0.1
CONTINUOUS = (
    "Here, against cvxpy and in the loss, the game's numeric columns move continuously under the "
    "quadratic cost. NumPy is handed them as a matrix, and the rest of each score, for free."
)
NUMPY = "NumPy, movable part only"


def table_kernels(table: LabeledTable, threads: int | None) -> dict[str, Callable[[], Kernel]]:
    on = _Kernels(table, threads)
    return {
        "fit": on.fit,
        "respond": on.response,
        "continuous respond": on.continuous_response,
        "respond, against cvxpy": on.response_against_cvxpy,
        "loss and gradient": on.loss_pass,
        "run": partial(command.in_process, table, threads),
        "run, new process": partial(command.new_process, table, threads),
        "trees": partial(trees.on_table, table, threads),
    }


class _Kernels:
    def __init__(self, table: LabeledTable, threads: int | None) -> None:
        self.X, self.y, self.threads = table.features, table.qualified, threads
        self.game = table.game or Game.from_data(self.X)

    def fit(self) -> Kernel:
        ours = partial(fitting.strategic, self.X, self.y, self.game, self.threads)
        prepare = partial(_design, self.X, *self._roles)
        matrix = prepare()
        theirs = fitting.plain(matrix, self.y)
        nobody_moves = replace(self.game, participation=0)
        without_gaming = fitting.strategic(self.X, self.y, nobody_moves, self.threads)
        accuracy = (without_gaming.predict(self.X) == self.y).mean()
        require(accuracy > theirs.score(matrix, self.y) - 0.02, "the accuracy when nobody moves")
        rivals = {
            "LogisticRegression": Timed(partial(fitting.plain, matrix, self.y)),
            "the same, with encoding": Timed(lambda: fitting.plain(prepare(), self.y)),
        }
        return Kernel(Timed(ours, measure_memory=True), rivals, note=fitting.steps(ours(), theirs))

    def response(self) -> Kernel:
        ours = partial(respond, self._policy, self.X, self.game, threads=self.threads)
        found = ours()
        rescored = self._policy.decision_function(found.features) >= 0
        require(np.array_equal(rescored, found.accepted), "who is accepted afterwards")
        return Kernel(Timed(ours, measure_memory=True), {"X.copy()": Timed(self._numbers().copy)})

    def continuous_response(self) -> Kernel:
        numpy = partial(baselines.respond, self._problem)
        same = np.isclose(self._respond_continuously().cost, numpy()[1], atol=1e-2)
        require(same.mean() > 0.99, "the costs")
        return Kernel(Timed(self._respond_continuously), {NUMPY: Timed(numpy)}, note=CONTINUOUS)

    def response_against_cvxpy(self) -> Kernel:
        cvxpy = convex.per_row(self._problem, self._respond_continuously().cost)
        return Kernel(Timed(self._respond_continuously), {"cvxpy": cvxpy})

    def loss_pass(self) -> Kernel:
        share = self.game.participation
        ours = partial(self._training.objective(self._training.game).sums, self._parameters)
        numpy = partial(baselines.loss_and_gradient, self._problem, self.y, share)
        require(np.isclose(ours()[0], numpy()[0], rtol=1e-2, atol=1e-2), "the loss")
        numbers = self._numbers()
        read = partial(np.matmul, numbers, np.ones(numbers.shape[1], numbers.dtype))
        return Kernel(Timed(ours), {NUMPY: Timed(numpy), "one read (X @ w)": Timed(read)})

    @cached_property
    def _training(self) -> TrainingSet:
        """For the part of the game that the NumPy and cvxpy baselines can solve."""
        moves = {key: replace(term, integer=False) for key, term in self.game.numeric.items()}
        game = Game(moves, "quadratic", self.game.cost_scale, self.game.participation)
        with warnings.catch_warnings(action="ignore"):
            return training_set(self.X, self.y, game, self.threads)

    @cached_property
    def _parameters(self) -> Any:
        """The naive policy's, with its cut-off raised where it would leave nobody to respond."""
        naive = trainer_for("linear", "gradient")(self._training).naive
        parameters, scores = naive.parameters.copy(), naive.policy.decision_function(self.X)
        parameters[-1] -= max(0.0, np.quantile(scores, LEAST_REJECTED) + 1e-3)
        return parameters

    @cached_property
    def _policy(self) -> Any:
        return self._training.layout.policy(self._parameters)

    @property
    def _roles(self) -> tuple[list[int], list[int]]:
        schema = self._training.layout.schema
        return list(schema.numeric), list(schema.levels)

    def _respond_continuously(self) -> Any:
        return respond(self._policy, self.X, self._training.game, threads=self.threads)

    def _numbers(self) -> Any:
        """The used columns as one matrix, with a code for each level."""
        encoded = self._training.whole.table
        numbers = [*map(encoded.column, range(len(encoded.names)))]
        dtype = np.result_type(np.float32, *numbers)
        return np.stack([*numbers, *encoded.codes], dtype=dtype).T

    @cached_property
    def _problem(self) -> baselines.Linear:
        """The baselines are handed the columns that can gain, and the rest of the score, ready."""
        game, columns = self._training.game, self._training.source.head
        found = []
        for key, term in game.numeric.items():
            at = columns.position(key, "The game")
            unit, values = term.reach / game.cost_scale**0.5, columns.numbers(at)
            weight = self._policy.weights[columns.keys[at]] * unit
            if abs(weight) < 1e-9 or term.direction == ("down" if weight > 0 else "up"):
                continue
            center, sign = np.nanmean(values, dtype=np.float64), np.sign(weight)
            scaled, bound = (values - center) / unit, term.upper if weight > 0 else term.lower
            edge = sign * (np.nanmax(sign * scaled) + 2)
            if bound is not None:
                edge = sign * min(sign * edge, sign * (bound - center) / unit)
            # A value that is missing or beyond its bound has no room, like one on the bound.
            inside = np.where(sign * scaled < sign * edge, scaled, edge).astype(np.float32)
            found.append((inside, weight, edge))
        scores = self._policy.decision_function(self.X)
        if not found or (scores >= 0).all():
            raise NotApplicableError("No rejected row has a numeric column that it would move.")
        X, weights, edge = (np.array(part, np.float32) for part in zip(*found, strict=True))
        offset = (scores - weights @ X).astype(np.float32)
        return baselines.Linear(np.ascontiguousarray(X.T), weights, edge, offset)


def _design(X: pl.DataFrame, numeric: list[int], categorical: list[int]) -> Any:
    """Standardized numbers with gaps at the mean, and a column for each common level."""
    parts = []
    for at in numeric:
        values = pl.nth(at).cast(pl.Float64).fill_nan(None)
        parts.append(((values - values.mean()) / values.std()).fill_nan(0))
    for at in categorical:
        levels = X.to_series(at).alias("level").value_counts(sort=True).head(KEPT_LEVELS)
        parts += [pl.nth(at).eq_missing(level) for level in levels["level"]]
    named = (part.cast(pl.Float32).fill_null(0).alias(str(k)) for k, part in enumerate(parts))
    return X.select(named).to_numpy(order="c")
