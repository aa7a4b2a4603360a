"""scikit-learn's linear models, trees, forests and boosters."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import discriminant_analysis, ensemble, linear_model, svm, tree
from sklearn.dummy import DummyClassifier

from glim_rs.foreign.blackbox import Coefficients, Link
from glim_rs.foreign.ensembles import Ensemble, set_bits
from glim_rs.foreign.features import NotExactError, through_float32
from glim_rs.policies.trees import Tree

_LOGISTIC = (linear_model.LogisticRegression, discriminant_analysis.LinearDiscriminantAnalysis)
_VOTERS = (
    tree.DecisionTreeClassifier,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesClassifier,
)
_HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)

Reader = Callable[[], Ensemble | Coefficients]


def sklearn_reader(model: Any) -> tuple[Reader | None, Link, int]:
    """How to read the model, if that is possible; its link; and the class that a tie gets."""
    if isinstance(model, _VOTERS):
        return lambda: _forest(model), "share", 0
    if isinstance(model, ensemble.GradientBoostingClassifier):
        return lambda: _boosted(model), "logit", 1
    if isinstance(model, _HISTOGRAM):
        return lambda: _histogram(model), "logit", 0
    is_linear = type(model).__module__.startswith("sklearn.linear_model.") or isinstance(
        model, (*_LOGISTIC, svm.LinearSVC)
    )
    is_linear |= isinstance(model, svm.SVC | svm.NuSVC) and model.kernel == "linear"
    if not is_linear:
        return None, "logit", 0
    is_logistic = hasattr(model, "predict_proba") and (
        isinstance(model, (*_LOGISTIC, linear_model.LogisticRegressionCV))
        or getattr(model, "loss", None) == "log_loss"
    )
    return lambda: _line(model), "logit" if is_logistic else "margin", 0


def tree_count(model: Any) -> int | None:
    if isinstance(model, _HISTOGRAM):
        return int(model.n_iter_)
    is_many = isinstance(model, (*_VOTERS[1:], ensemble.GradientBoostingClassifier))
    return len(model.estimators_) if is_many else None


def histogram_levels(model: Any) -> dict[int, Any]:
    """By feature, the categories of a histogram booster; none for any other model."""
    if not isinstance(model, _HISTOGRAM) or model.is_categorical_ is None:
        return {}
    known = model._preprocessor.named_transformers_["encoder"].categories_
    return dict(zip(np.flatnonzero(model.is_categorical_).tolist(), known, strict=True))


def _line(model: Any) -> Coefficients:
    weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    return Coefficients(np.ravel(weights).astype(np.float64), float(np.ravel(model.intercept_)[0]))


def _tree(nodes: Any, value: Any) -> Tree:
    return Tree(
        column=np.where(nodes.children_left < 0, -1, nodes.feature),
        threshold=through_float32(nodes.threshold),
        left=nodes.children_left,
        right=nodes.children_right,
        missing_left=nodes.missing_go_to_left.astype(bool),
        value=np.where(nodes.children_left < 0, value, 0.0),
    )


def _forest(model: Any) -> Ensemble:
    members = [member.tree_ for member in getattr(model, "estimators_", [model])]
    trees = [_tree(nodes, nodes.value[:, 0, 1] / len(members)) for nodes in members]
    return Ensemble(trees, -0.5, model.n_features_in_)


def _boosted(model: Any) -> Ensemble:
    if model.init_ != "zero" and not isinstance(model.init_, DummyClassifier):
        raise NotExactError("it starts from another model's predictions")
    scale = 2.0 if model.loss == "exponential" else 1.0
    members = [member.tree_ for member in model.estimators_[:, 0]]
    trees = [_tree(nodes, nodes.value[:, 0, 0] * model.learning_rate * scale) for nodes in members]
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))
    return Ensemble(trees, scale * float(start[0, 0]), model.n_features_in_)


def _histogram(model: Any) -> Ensemble:
    width, flags = model.n_features_in_, model.is_categorical_
    # The model puts its categorical features first, and numbers the levels of each anew.
    order = np.arange(width) if flags is None else np.argsort(~flags, kind="stable")
    levels = {
        feature: [cell for cell in known.tolist() if cell is not None and cell == cell]
        for feature, known in histogram_levels(model).items()
    }
    trees = []
    for (predictor,) in model._predictors:
        nodes = predictor.nodes
        leaf, left_codes = nodes["is_leaf"].astype(bool), {}
        for node in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~leaf).tolist():
            left_codes[node] = set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
        trees.append(
            Tree(
                column=np.where(leaf, -1, order[nodes["feature_idx"]]),
                threshold=nodes["num_threshold"].copy(),
                left=nodes["left"].astype(np.int64),
                right=nodes["right"].astype(np.int64),
                missing_left=nodes["missing_go_to_left"].astype(bool),
                value=np.where(leaf, nodes["value"], 0.0),
                left_codes=left_codes,
            )
        )
    bias = float(np.ravel(model._baseline_prediction)[0])
    return Ensemble(trees, bias, width, numbered=levels)
