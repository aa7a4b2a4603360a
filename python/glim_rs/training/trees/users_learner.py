"""The user's learner, whose settings speak of the user's own labels and columns."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from glim_rs.errors import GlimError, warn
from glim_rs.tables.labels import Classes
from glim_rs.training.rows import TrainingSet
from glim_rs.training.trees.learner import Learner

_MONOTONE = ("monotone_constraints", "monotone_constraint", "monotonic_cst", "mc")


def users_learner(training: TrainingSet) -> Learner:
    """It is shown every column of the table, and the classes as 0 and 1 in their sorted order."""
    given, classes = training.settings.policy, training.classes
    if not is_classifier(given):
        raise GlimError(f"policy must be a tree classifier, not {type(given).__name__}.")
    model, settings = clone(given), given.get_params()
    if isinstance(weights := settings.get("class_weight"), Mapping):
        model.set_params(class_weight={_code(key, classes): w for key, w in weights.items()})
    for name in _MONOTONE:
        if settings.get(name) is not None:
            signs = _signs(settings[name], training, f"The learner's {name}")
            model.set_params(**{name: signs})
            if any(signs):
                warn(
                    f"The learner's {name} shapes its splits, but the hardened trees may break it."
                )
    return Learner(model, training.layout.keys, classes.favorable_index)


def _code(label: Any, classes: Classes) -> int:
    is_favorable = classes.qualified(np.array([label], object), "The learner's class_weight")[0]
    return classes.favorable_index if is_favorable else 1 - classes.favorable_index


def _signs(given: Any, training: TrainingSet, name: str) -> tuple[Any, ...]:
    """One for each column. LightGBM would end the process on one that it cannot use."""
    table = training.source.head
    if isinstance(given, Mapping):
        named = {table.position(key, name): sign for key, sign in given.items()}
        given = [named.get(at, 0) for at in range(len(table.keys))]
    elif isinstance(given, str):
        given = [*map(int, re.findall(r"-?\d+", given))]
    signs = tuple(np.ravel(given).tolist())
    if len(signs) != len(table.keys):
        raise GlimError(f"{name} needs one entry for each of the {len(table.keys)} columns of X.")
    for at in training.layout.schema.levels:
        if signs[at]:
            raise GlimError(f"{name} must be 0 for column {table.keys[at]!r}, a category.")
    return signs
