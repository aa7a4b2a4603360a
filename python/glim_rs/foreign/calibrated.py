"""A `CalibratedClassifierCV` over one model decides by a cut-off on that model's own score."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from glim_rs.foreign.blackbox import BlackBox, Calibration
from glim_rs.odds import sigmoid
from glim_rs.tables import Vector


class _Echo(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for the base model, so that the calibrator can be asked about any score."""


def with_calibration(box: BlackBox, fold: Any, steps: Sequence[Any]) -> BlackBox:
    """`box` reads the base model of `fold`. `steps` come before the calibrated model."""
    base, link = fold.estimator, box.link
    has_margin, echo, asked = hasattr(base, "decision_function"), _Echo(), copy.copy(fold)
    echo.classes_, asked.estimator = base.classes_, echo
    setattr(echo, "decision_function" if has_margin else "predict_proba", _named(has_margin))

    def chance(raw: Vector) -> Any:
        given = raw if has_margin else sigmoid(raw) if link == "logit" else raw + 0.5
        return asked.predict_proba(given[:, None])[:, 1]

    def raw(table: Any) -> Any:
        for step in steps:
            table = step.transform(table)
        if has_margin:
            return base.decision_function(table)
        second = base.predict_proba(table)[:, 1].astype(np.float64).clip(1e-15, 1 - 1e-15)
        return np.log(second / (1 - second)) if link == "logit" else second - 0.5

    low, high = chance(np.array([-0.5, 0.5]) * (1 if link == "share" else 60))
    if box.read is None or low >= high:
        return replace(box, read=None)
    return replace(box, link="calibrated", tie=0, calibration=Calibration(raw, chance))


def _named(has_margin: bool) -> Any:
    """scikit-learn tells the two by their names."""

    def decision_function(scores: Any) -> Any:
        return scores[:, 0]

    def predict_proba(scores: Any) -> Any:
        return np.hstack([1 - scores, scores])

    return decision_function if has_margin else predict_proba
