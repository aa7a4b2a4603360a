"""The kernels on any labeled table: a user's, a data set, or a generated shape."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from glim_rs import evaluate, respond
from glim_rs.game import Game
from glim_rs.research.bench import baselines, command, convex, fitting, trees
from glim_rs.research.bench.labeled_table import LabeledTable
from glim_rs.research.bench.timed import Kernel, NotApplicableError, Timed, require, statuses
from glim_rs.research.training import training_set
from glim_rs.tables.schema import KEPT_LEVELS
from glim_rs.training import TrainingSet, trainer_for

LEAST_REJECTED = 0.1
CONTINUOUS = (
    "Here, against cvxpy and in the loss, the game's numeric columns move continuously under the "
    "quadratic cost. NumPy is handed them as a matrix, and the rest of each score, for free."
)
NUMPY = "NumPy, movable part only"
SAMPLE_ROWS = 50_000
"""Accuracy is measured on at most so many evenly spaced rows."""
MATRIX, PIPELINE = "LogisticRegression", "scikit-learn's pipeline"


@dataclass(frozen=True)
class Targets:
    """The most that each kernel should take, as a multiple of its baseline.

    scikit-learn's pipeline is timed only where it has a target, as it cannot take every table.
    """

    fit: float | None = None
    fit_on_matrix: float | None = None
    fit_memory: float | None = None
    respond: float | None = None
    run: float | None = None
    attention: float | None = None


def table_kernels(
    table: LabeledTable, threads: int | None, targets: Targets
) -> dict[str, Callable[[], Kernel]]:
    on = _Kernels(table, threads, targets)
    return {
        "fit": on.fit,
        "respond": on.response,
        "run": partial(command.in_process, table, threads, targets.run),
        "attention fit": on.attention_fit,
        "continuous respond": on.continuous_response,
        "respond, against cvxpy": on.response_against_cvxpy,
        "loss and gradient": on.loss_pass,
        "run, new process": partial(command.new_process, table, threads),
        "trees": partial(trees.on_table, table, threads),
    }


class _Kernels:
    def __init__(self, table: LabeledTable, threads: int | None, targets: Targets) -> None:
        self.X = table.features
        self.y = table.qualified
        self.threads = threads
        self.targets = targets
        self.game = table.game or Game.from_data(self.X)
        # Working out the default game is part of a fit.
        self._fit = partial(fitting.strategic, self.X, self.y, table.game, threads)
        step = -(-len(self.y) // SAMPLE_ROWS)
        self._sample = self.X[::step], self.y[::step]

    def fit(self) -> Kernel:
        prepare, targets = partial(_design, self.X, *self._roles), self.targets
        ours, matrix = Timed(self._fit, measure_memory=True), prepare()
        rivals = {
            MATRIX: Timed(partial(fitting.plain, matrix, self.y), target=targets.fit_on_matrix),
            "the same, with encoding": Timed(lambda: fitting.plain(prepare(), self.y)),
        }
        if targets.fit is not None:
            pipeline = partial(fitting.pipeline, self.X, self.y, *self._roles)
            rivals[PIPELINE] = Timed(pipeline, target=targets.fit)
        model, theirs = ours.answer(), rivals[MATRIX].answer()
        with warnings.catch_warnings(action="ignore"):
            training = training_set(self.X, self.y, self.game, self.threads)
        trainer = trainer_for("linear", "gradient")(training)
        naive, shifted = trainer.naive.policy, trainer.shifted.policy
        right = (naive.decision_function(self.X) >= 0) == self.y
        require(
            right.mean() > theirs.score(matrix, self.y) - 0.02, "the accuracy when nobody moves"
        )
        words, details = self._accuracies(ours=model.policy_, shifted=shifted, naive=naive)
        note, size = f"{fitting.steps(model, theirs)} {words}", int(self.X.estimated_size())
        return Kernel(ours, rivals, None, note, details, targets.fit_memory, size)

    def attention_fit(self) -> Kernel:
        ours = Timed(partial(self._fit, "attention"))
        gradient = Timed(self._fit, target=self.targets.attention)
        policies = {"attention": ours.answer().policy_, "gradient": gradient.answer().policy_}
        return Kernel(ours, {"gradient solver": gradient}, None, *self._accuracies(**policies))

    def response(self) -> Kernel:
        call = partial(respond, self._policy, self.X, self.game, threads=self.threads)
        ours, rivals = Timed(call, measure_memory=True), {"X.copy()": Timed(self._numbers().copy)}
        found = ours.answer()
        rescored = self._policy.decision_function(found.features) >= 0
        require(np.array_equal(rescored, found.accepted), "who is accepted afterwards")
        if self.targets.respond is not None:
            predict = partial(fitting.pipeline(*self._sample, *self._roles).predict, self.X)
            rivals[f"{PIPELINE}, predict"] = Timed(predict, target=self.targets.respond)
        return Kernel(ours, rivals, None, *statuses(found))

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

    def _accuracies(self, **policies: Any) -> tuple[str, dict[str, Any]]:
        """A kernel's note and details."""
        score = partial(evaluate, game=self.game, favorable=True, threads=self.threads)
        with warnings.catch_warnings(action="ignore"):
            after = {name: score(p, *self._sample).accuracy_after for name, p in policies.items()}
        listed = ", ".join(f"{name} {value:.2%}" for name, value in after.items())
        return f"Accuracy after the response: {listed}.", {"accuracy_after": after}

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
