"""The scikit-learn estimator."""

import dataclasses
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from glim_rs.atomic import StrPath, write_text
from glim_rs.behaviors import Behavior
from glim_rs.behaviors.choose import checked_behavior
from glim_rs.deploy.export import export
from glim_rs.deploy.points import Scaling
from glim_rs.deploy.reasons import reasons
from glim_rs.errors import GlimError, warn
from glim_rs.game import Game
from glim_rs.llm.sample import TrainingData
from glim_rs.llm.settings import LanguageModel, language_model
from glim_rs.llm.solver import Decider
from glim_rs.model import Model
from glim_rs.model_file import model_json, read_model
from glim_rs.policies import LinearPolicy
from glim_rs.simulation import Simulation
from glim_rs.simulation.calls import labeled_rows
from glim_rs.simulation.tally import accuracy, warn_of_giving_up
from glim_rs.tables import Table, as_table, is_frame
from glim_rs.tables.labels import Classes, labels_for
from glim_rs.tables.stakes import Stakes
from glim_rs.tables.stream import Batch, Stream
from glim_rs.tables.viewing import without
from glim_rs.tables.weights import sample_weights
from glim_rs.training import Settings, TrainingSet, check_trainable, fit_model
from glim_rs.training.settings import HIDDEN_UNITS, policy_name

SHIFTED = (
    "Error costs, class weights or an approval rate have shifted predict_proba, so it is not the "
    "real chance of an outcome. Use predict_risk for that."
)


class StrategicClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that stays accurate after people have responded to it.

    Fit it on truthful rows. `predict` scores what it is given and never simulates, while `score`
    is the accuracy after the response, so that a grid search tunes the right thing.

    Args:
        game: What people can change; by default `Game.from_data(X)`.
        policy: "linear", "scorecard", "trees", "mlp", or "gnn", which needs a `Network` behavior;
            or a tree learner of your own to harden, such as `LGBMClassifier(num_leaves=15)`.
        solver: "gradient", "attention", "pretrained" or "llm".
        favorable: The label that people want. Without it, `classes_[1]`, with a warning.
        behavior: How people respond, in training and in `score`; by default `Rational()`.
        cost_scales: Train for all these multiples of the game's costs at once.
        monotone: By column, "up" if more must never hurt acceptance, or "down" if it must never
            help. It adds to the game's.
        interactions: Lets a scorecard have narrow bins and trees. Each branch reads at most one
            movable column, so every proof stays; but it is no longer a points table.
        hidden_units: The width of an mlp.
        llm: For the llm solver, a `glim_rs.llm.LanguageModel` or its name. That model decides,
            while people respond to `policy_`, the gradient solver's published rule.
        class_weight: "balanced", or a weight for each label.
        false_accept_cost, false_reject_cost: What each kind of error costs; the ratio counts.
        approval_rate: Sets the cut-off to accept this share of the training rows as they are.
        ridge: The penalty on standardized weights; by default 1e-4, less on over 10,000
            rows, and more on under 2,048.
        max_iter: The most steps of each gradient fit, or the most attention blocks.
        learning_rate: If given, the gradient solver takes plain steps of this size, as in the
            paper, rather than those of L-BFGS.
        threads: By default `RAYON_NUM_THREADS`, else `OMP_NUM_THREADS`, else every core.
        verbose: Whether `fit` tells its progress on standard error, about once a second.

    Attributes:
        policy_: One of the kinds in `glim_rs.policies`, in the table's units.
        game_: The game that it was trained for.
        classes_, favorable_: The two labels, sorted, and the favorable one.
        converged_, n_iter_, seconds_: How the fit that was kept went; `converged_` is None for an
            mlp, and for trees, whose `n_iter_` is the round that was kept, or 0 for a baseline.

    Examples:
        >>> model = StrategicClassifier(game, "scorecard", favorable="repaid").fit(X, y)
        >>> model.score(X, y) > line.score(X, y)
        True
    """

    _reading: dict[str, Any] | None = None
    """How the command line read the training table. Fitting again forgets it."""
    # For a pickle that is older than these.
    verbose = interactions = False
    approval_rate: float | None = None
    monotone: Mapping[Any, str] | None = None
    _deployment: Mapping[str, Any] = MappingProxyType({})
    _unsaid: list[str] | None = None

    def __init__(
        self,
        game: Game | None = None,
        policy: Any = "linear",
        solver: str = "gradient",
        favorable: Any = None,
        *,
        behavior: Behavior | None = None,
        cost_scales: Sequence[float] | None = None,
        monotone: Mapping[Any, str] | None = None,
        interactions: bool = False,
        hidden_units: int = HIDDEN_UNITS,
        llm: LanguageModel | str | None = None,
        class_weight: Any = None,
        false_accept_cost: float = 1.0,
        false_reject_cost: float = 1.0,
        approval_rate: float | None = None,
        ridge: float | None = None,
        max_iter: int = 500,
        learning_rate: float | None = None,
        threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.game = game
        self.policy = policy
        self.solver = solver
        self.favorable = favorable
        self.behavior = behavior
        self.cost_scales = cost_scales
        self.monotone = monotone
        self.interactions = interactions
        self.hidden_units = hidden_units
        self.llm = llm
        self.class_weight = class_weight
        self.false_accept_cost = false_accept_cost
        self.false_reject_cost = false_reject_cost
        self.approval_rate = approval_rate
        self.ridge = ridge
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.threads = threads
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, gain: Any = None, loss: Any = None
    ) -> Self:
        """Train on truthful rows `X` with labels `y`.

        `gain` is earned on an accepted qualified row, and `loss` is lost on an accepted unqualified
        one. With them, training is for profit. Each is a number, one value a row, or the name of a
        column, which is then no feature unless the game or `monotone` names it.
        """
        started, settings = time.perf_counter(), self._settings(in_memory=True)
        llm = language_model(self.llm, "llm") if self.solver == "llm" else None
        table = given = as_table(X)
        stakes = (
            None if gain is None and loss is None else Stakes.of(gain, loss, settings.error_costs)
        )
        if stakes is not None and stakes.columns:
            game = self.game if isinstance(self.game, Game) else Game()
            read = {*map(given.find, [*game._columns, *game.monotone, *settings.monotone])}
            table = as_table(without(X, [n for n in stakes.columns if given.find(n) not in read]))
        labels = _labels(y, table)
        classes = Classes.of(labels, self.favorable)
        rows = Batch(table, classes.qualified(labels), sample_weights(sample_weight, table))
        rows = rows if stakes is None else stakes.added_to(rows, given)
        if self.policy != "gnn" and rows.weights is not None:
            # Rows without weight must not widen the default game's bounds either.
            rows = rows.take(rows.counted)
        training = TrainingSet(Stream.of(rows), classes, self.game, settings)
        training.progress = _printer(started) if self.verbose else None
        label = getattr(y, "name", None)
        model = fit_model(training, label if isinstance(label, str) and label else None)
        if llm is not None:
            model = dataclasses.replace(
                model, llm=Decider.fit(llm, TrainingData.of(model, training))
            )
        self._keep(model, time.perf_counter() - started)
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The score of each row as it is given; positive toward `classes_[1]`."""
        scores = self._scores(X)
        return scores if self._classes.favorable_index == 1 else -scores

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The logistic function of the score, a column for each of `classes_`.

        It is 0.5 at the cut-off, wherever training has put that. For the probability that a row
        really has the unfavorable outcome, use `predict_risk`.
        """
        scores = self.decision_function(X)
        if self._unsaid:
            warn(self._unsaid.pop())
        return np.asarray(expit(np.column_stack([-scores, scores])))

    def predict_risk(self, X: Any) -> NDArray[np.float64]:
        """The calibrated probability of the unfavorable outcome, for rows as they are submitted."""
        check_is_fitted(self)
        return self._model().risk(self._scores(X))

    def reasons(self, X: Any, n: int = 4) -> pl.DataFrame:
        """The `n` columns that cost each rejected row the most points, as `reason_1` and so on.

        A column costs what its best value would add to the score. Accepted rows have nulls.
        """
        table = self._table(X)
        return reasons(self._model(), table, self._scores(table) < 0, n, self.threads)

    def export(
        self,
        path: StrPath,
        *,
        base_points: float = 600,
        base_odds: float = 50,
        points_to_double: float = 20,
    ) -> None:
        """Write the score as a points table (.csv), SQL (.sql), PMML (.pmml) or LightGBM (.txt).

        A points table gives `base_points` where `predict_proba` has `base_odds` for the favorable
        outcome, and `points_to_double` more for twice those odds.
        """
        check_is_fitted(self)
        export(self._model(), path, Scaling.usual(base_points, base_odds, points_to_double))

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row as it is given."""
        accepted = self._scores(X) >= 0
        return self._classes.decisions(accepted)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy after the truthful rows `X` have responded."""
        table, model = self._table(X), self._model()
        rows = labeled_rows(model, table, y, None, sample_weight)
        simulation = Simulation(model, table, threads=self.threads)
        if model.llm is None or not isinstance(model.policy, LinearPolicy):
            accepted = simulation.expected(rows.qualified).accepted
            warn_of_giving_up(model, [simulation.outcomes._counts().get("not_found", 0)])
        else:
            share = simulation.game._share_of(rows.qualified)
            each = model.llm.outcomes(model.policy, simulation.game, table, simulation.behavior)
            accepted = (1 - share) * each[0] + share * each[1]
        return accuracy(rows.sums(), rows.sums(accepted))

    def save(self, path: StrPath) -> None:
        """Write the model as versioned JSON, for `glim_rs.load` and the command line."""
        check_is_fitted(self)
        if getattr(self.behavior, "pool", None) is not None:
            warn("The behavior's pool is not saved. Set `behavior` again after loading.")
        settings = self.get_params(deep=False) | {"policy": policy_name(self.policy)}
        for name in ("game", "favorable", "threads", "llm", "behavior", "monotone"):
            del settings[name]
        model = dataclasses.replace(self._model(), settings=settings, llm=self._decider)
        write_text(path, model_json(model))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        # The boundary is shifted on purpose, so it scores poorly on rows that have not responded.
        tags.classifier_tags.poor_score = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _settings(self, in_memory: bool) -> Settings:
        arguments = self.get_params(deep=False) | {"behavior": checked_behavior(self.behavior)}
        names = (field.name for field in dataclasses.fields(Settings) if field.name != "solvers")
        settings = Settings([self.solver], **{name: arguments[name] for name in names})
        check_trainable(settings, in_memory)
        return settings

    def _model(self) -> Model:
        """From the attributes as they are now, which a user may have set."""
        return Model(
            self.policy_,
            self._classes,
            self.game_,
            self.behavior,
            trained_for=self._trained_for,
            label=self._label,
            iterations=self.n_iter_,
            converged=self.converged_,
            seconds=self.seconds_,
            llm=self._decider and self._decider.using(self.llm),
            reading=self._reading or {},
            **self._deployment,
        )

    def _keep(self, model: Model, seconds: float) -> None:
        assert model.classes is not None
        self.policy_, self.game_ = model.policy, model.game
        self._classes, self._label, self._decider = model.classes, model.label, model.llm
        self._trained_for, self._reading = model.trained_for, model.reading
        self.classes_, self.favorable_ = model.classes.values, model.classes.favorable
        self.n_iter_, self.converged_, self.seconds_ = model.iterations, model.converged, seconds
        self._deployment = {k: getattr(model, k) for k in ("risk_curve", "ranges", "is_shifted")}
        self._unsaid = [SHIFTED] * model.is_shifted
        keys = model.policy.columns or ()
        self.n_features_in_ = len(keys)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(key, str) for key in keys):
            self.feature_names_in_ = np.array(keys, dtype=object)

    def _table(self, X: Any) -> Table:
        check_is_fitted(self)
        shape: Any = () if is_frame(X) else getattr(X, "shape", ())
        if len(shape) == 2 and shape[1] != self.n_features_in_:
            raise GlimError(
                f"X has {shape[1]} features, but StrategicClassifier is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self._model().table(X)

    def _scores(self, X: Any) -> NDArray[np.float64]:
        table, model = self._table(X), self._model()
        if model.llm is not None and isinstance(model.policy, LinearPolicy):
            return model.llm.scores(model.policy, table)
        return model.behavior_for(None)._mix(model.decision_function(table, threads=self.threads))


def load(path: StrPath) -> StrategicClassifier:
    """Read a model that `StrategicClassifier.save` or `glim-rs run --out` wrote.

    Args:
        path: The model file.

    Returns:
        The fitted classifier.

    Examples:
        >>> line.save("model.json")
        >>> load("model.json").favorable_
        'repaid'
    """
    model = read_model(path)
    estimator = StrategicClassifier(model.game, favorable=model.favorable_)
    known = estimator.get_params().keys() - {"game", "favorable"}
    estimator.set_params(**{name: v for name, v in model.settings.items() if name in known})
    estimator.llm = None if model.llm is None else model.llm.model
    estimator.policy, estimator.monotone = model.kind, getattr(model.game, "monotone", None) or None
    if model.behavior is None:
        warn(
            f"{path} was trained for {model.trained_for['name']}; set `behavior` to use that again."
        )
    elif model.trained_for["name"] != "rational":
        estimator.behavior = model.behavior
    estimator._keep(model, 0.0)
    return estimator


def _labels(y: Any, table: Table) -> NDArray[Any]:
    """Labels, with the messages and warnings that scikit-learn's users know."""
    if y is None:
        raise GlimError("StrategicClassifier requires y to be passed, but the target y is None.")
    labels = labels_for(table, y)
    if len(getattr(y, "shape", ())) == 2:
        column_or_1d(labels[:1, None], warn=True)
    if labels.dtype.kind == "f" and type_of_target(labels[:1000]) == "continuous":
        raise GlimError("Unknown label type: y is continuous. Turn it into two classes.")
    return labels


def _printer(started: float) -> Callable[[str], None]:
    due = started

    def show(text: str) -> None:
        nonlocal due
        if (now := time.perf_counter()) >= due:
            print(f"{now - started:6.1f} s  {text}", file=sys.stderr, flush=True)
            due = now + 1

    return show
