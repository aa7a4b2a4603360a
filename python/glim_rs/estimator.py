"""The scikit-learn estimator."""

import time
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from glim_rs import checks
from glim_rs.atomic import StrPath
from glim_rs.behaviors import Behavior
from glim_rs.behaviors.choose import behavior_for
from glim_rs.behaviors.named import BEHAVIORS, behavior_fields, behavior_from_fields
from glim_rs.data.columns import Columns, columns_of, is_frame
from glim_rs.data.conventions import without_markers
from glim_rs.data.labels import Classes, labels_of, sample_weights, training_weights
from glim_rs.encounter import Encounter
from glim_rs.errors import GlimError, warn
from glim_rs.game import Game
from glim_rs.llm.sample import TrainingData
from glim_rs.llm.settings import LanguageModel, language_model
from glim_rs.llm.solver import Decider
from glim_rs.model import Model, read_model
from glim_rs.policies import LinearPolicy
from glim_rs.population import fate_of
from glim_rs.solvers.choose import (
    HIDDEN_UNITS,
    SOLVERS,
    check_pairing,
    policy_name,
    solve,
)
from glim_rs.solvers.gradient import Optimizer
from glim_rs.solvers.training import Training


class StrategicClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that stays accurate after people have responded to it.

    Fit it on truthful rows. `predict` scores what it is given and never simulates, while `score`
    is the accuracy after the response, so that a grid search tunes the right thing.

    Args:
        game: What people can change; by default `Game.from_data(X)`.
        policy: "linear", "trees", "mlp", or "gnn", which needs `behavior=Network(graph)`; or a tree
            learner of your own to harden, such as `LGBMClassifier(num_leaves=15)`.
        solver: "gradient", "attention" or "llm".
        favorable: The label that people want. Without it, `classes_[1]`, with a warning.
        behavior: How people respond, in training and in `score`; by default `Rational()`.
        cost_scales: Train for all these multiples of the game's costs at once.
        hidden_units: The width of an mlp.
        llm: For the llm solver, a `glim_rs.llm.LanguageModel` or its name. That model decides,
            while people respond to `policy_`, the gradient solver's published rule.
        class_weight: "balanced", or a weight for each label.
        false_accept_cost, false_reject_cost: What each kind of error costs; the ratio counts.
        ridge: The penalty on standardized weights; by default the lesser of 1e-4 and 1 / rows.
        max_iter: The most steps of each gradient fit, or the most attention blocks.
        learning_rate: If given, the gradient solver takes plain steps of this size, as in the
            paper, rather than those of L-BFGS.
        threads: By default `RAYON_NUM_THREADS`, else `OMP_NUM_THREADS`, else every core.

    Attributes:
        policy_: The `LinearPolicy`, `TreePolicy` or `MLPPolicy`, in the table's units.
        game_: The game that it was trained for.
        classes_, favorable_: The two labels, sorted, and the favorable one.
        converged_, n_iter_, seconds_: How training went; `converged_` is None for an mlp, and
            for trees, whose `n_iter_` is the round that was kept, or 0 for a baseline.
    """

    _reading: dict[str, Any] | None = None
    """How the command line read the training table. Fitting again forgets it."""

    def __init__(
        self,
        game: Game | None = None,
        policy: Any = "linear",
        solver: str = "gradient",
        favorable: Any = None,
        *,
        behavior: Behavior | None = None,
        cost_scales: Sequence[float] | None = None,
        hidden_units: int = HIDDEN_UNITS,
        llm: LanguageModel | str | None = None,
        class_weight: Any = None,
        false_accept_cost: float = 1.0,
        false_reject_cost: float = 1.0,
        ridge: float | None = None,
        max_iter: int = 500,
        learning_rate: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.game = game
        self.policy = policy
        self.solver = solver
        self.favorable = favorable
        self.behavior = behavior
        self.cost_scales = cost_scales
        self.hidden_units = hidden_units
        self.llm = llm
        self.class_weight = class_weight
        self.false_accept_cost = false_accept_cost
        self.false_reject_cost = false_reject_cost
        self.ridge = ridge
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.threads = threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        started = time.perf_counter()
        solver = checks.one_of(self.solver, "solver", SOLVERS)
        behavior = behavior_for(None, self.behavior)
        check_pairing(self.policy, behavior, solver)
        llm = language_model(self.llm, "llm") if solver == "llm" else None
        optimizer = Optimizer.checked(self.max_iter, self.learning_rate)
        ridge = None if self.ridge is None else checks.within(self.ridge, "ridge", 0)

        columns = columns_of(X)
        labels = _labels(y, columns.rows)
        classes = Classes.of(labels, self.favorable)
        qualified = classes.qualified(labels)
        weights = training_weights(
            classes,
            qualified,
            sample_weights(sample_weight, columns.rows),
            self.class_weight,
            (self.false_accept_cost, self.false_reject_cost),
        )
        if weights is not None and not weights.all() and self.policy != "gnn":
            # Such rows must not widen the default game's bounds either.
            kept = weights > 0
            columns, qualified, weights = columns.subset(kept), qualified[kept], weights[kept]
        training = Training(
            columns, qualified, self.game, weights, ridge, self.threads, behavior, self.cost_scales
        )
        found = solve(training, solver, self.policy, optimizer, classes, self.hidden_units)
        policy, label = found.policy(training), getattr(y, "name", None)
        label = label if isinstance(label, str) and label else None
        decider = None
        if llm is not None and isinstance(policy, LinearPolicy):
            data = TrainingData(policy, training.game, columns, qualified, weights, classes, label)
            decider = Decider.fit(llm, data)
        fitted = (policy, training.game, classes, found.iterations, found.converged)
        self._adopt(Model(*fitted, label, llm=decider, behavior=behavior_fields(behavior)))
        self.seconds_ = time.perf_counter() - started
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The score of each row as it is given; positive toward `classes_[1]`."""
        scores = self._scores(X)
        return scores if self._classes.favorable_index == 1 else -scores

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The logistic function of the score, a column for each of `classes_`."""
        scores = self.decision_function(X)
        return np.asarray(expit(np.column_stack([-scores, scores])))

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row as it is given."""
        accepted = self._scores(X) >= 0
        return self._classes.decisions(accepted)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy after the truthful rows `X` have responded."""
        columns = self._columns(X)
        qualified = self._classes.qualified(labels_of(y, columns.rows))
        weights, share = sample_weights(sample_weight, columns.rows), self.game_.participation
        behavior = behavior_for(self, None)
        if self._decider is None or not isinstance(self.policy_, LinearPolicy):
            encounter = Encounter(self, columns, None, self.threads)
            return fate_of(encounter, behavior).accuracy(qualified, weights)
        accepted = self._decider.using(self.llm).outcomes(
            self.policy_, self.game_, columns, behavior
        )
        before, after = (np.average(each == qualified, weights=weights) for each in accepted)
        return float((1 - share) * before + share * after)

    def save(self, path: StrPath) -> None:
        """Write the model as versioned JSON, for `glim_rs.load` and the command line."""
        check_is_fitted(self)
        if getattr(self.behavior, "pool", None) is not None:
            warn("The behavior's pool is not saved. Set `behavior` again after loading.")
        settings = self.get_params(deep=False) | {"policy": policy_name(self.policy)}
        for name in ("game", "favorable", "threads", "llm", "behavior"):
            del settings[name]
        fitted = (self.policy_, self.game_, self._classes, self.n_iter_, self.converged_)
        about = (self._label, settings, self._decider, self._trained_for, self._reading or {})
        Model(*fitted, *about).save(path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        # The boundary is shifted on purpose, so it scores poorly on rows that have not responded.
        tags.classifier_tags.poor_score = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _adopt(self, model: Model) -> None:
        self.policy_, self.game_ = model.policy, model.game
        self._classes, self._label, self._decider = model.classes, model.label, model.llm
        self._trained_for, self._reading = model.behavior, model.reading
        self.classes_, self.favorable_ = model.classes.values, model.classes.favorable
        self.n_iter_, self.converged_ = model.iterations, model.converged
        keys = model.policy.columns or ()
        self.n_features_in_ = len(keys)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(key, str) for key in keys):
            self.feature_names_in_ = np.array(keys, dtype=object)

    def _columns(self, X: Any) -> Columns:
        check_is_fitted(self)
        shape: Any = () if is_frame(X) else getattr(X, "shape", ())
        if len(shape) == 2 and shape[1] != self.n_features_in_:
            raise GlimError(
                f"X has {shape[1]} features, but StrategicClassifier is expecting "
                f"{self.n_features_in_} features as input."
            )
        return columns_of(self._without_markers(X), self.policy_.columns)

    def _without_markers(self, X: Any) -> Any:
        """`X`, with missing values for the cells that `--missing` named in training."""
        markers = (self._reading or {}).get("missing")
        if not markers:
            return X
        columns = columns_of(X, self.policy_.columns)
        numeric = {columns.find(k) for k, levels in self.policy_._inputs.items() if levels is None}
        series = {
            str(key): without_markers(columns.series(at), markers, at in numeric)
            for at, key in enumerate(columns.keys)
        }
        return pl.DataFrame(series)

    def _scores(self, X: Any) -> NDArray[np.float64]:
        columns = self._columns(X)
        if self._decider is not None and isinstance(self.policy_, LinearPolicy):
            return self._decider.using(self.llm).scores(self.policy_, columns)
        scores = self.policy_.decision_function(columns, threads=self.threads)
        return behavior_for(self, None)._mix(scores)


def load(path: StrPath) -> StrategicClassifier:
    """Read a model that `StrategicClassifier.save` or `glim-rs run --out` wrote."""
    return estimator_of(read_model(path), path)


def estimator_of(model: Model, path: StrPath) -> StrategicClassifier:
    estimator = StrategicClassifier(model.game, favorable=model.classes.favorable)
    known = estimator.get_params().keys() - {"game", "favorable"}
    estimator.set_params(**{name: v for name, v in model.settings.items() if name in known})
    estimator.llm = None if model.llm is None else model.llm.model
    estimator.policy = model.kind
    if model.behavior["name"] not in BEHAVIORS:
        warn(f"{path} was trained for {model.behavior['name']}; set `behavior` to use that again.")
    elif model.behavior["name"] != "rational":
        estimator.behavior = behavior_from_fields(model.behavior)
    estimator._adopt(model)
    estimator.seconds_ = 0.0
    return estimator


def _labels(y: Any, rows: int) -> NDArray[Any]:
    """Labels, with the messages and warnings that scikit-learn's users know."""
    if y is None:
        raise GlimError("StrategicClassifier requires y to be passed, but the target y is None.")
    labels = labels_of(y, rows)
    if len(getattr(y, "shape", ())) == 2:
        column_or_1d(labels[:1, None], warn=True)
    if labels.dtype.kind == "f" and type_of_target(labels[:1000]) == "continuous":
        raise GlimError("Unknown label type: y is continuous. Turn it into two classes.")
    return labels
