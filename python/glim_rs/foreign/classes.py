"""A Booster's classes are 0 and 1, whatever the label column calls them."""

import shlex
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.errors import GlimError, named, warn
from glim_rs.tables.labels import Classes, distinct, labels_of
from glim_rs.tables.levels import level_name


def label_names(classes: NDArray[Any], labels: Any, library: str | None) -> NDArray[Any]:
    """The label's two values if they must stand for the classes 0 and 1; else those classes."""
    if labels is None or library is None or classes.tolist() != [0, 1]:
        return classes
    values = distinct(labels_of(labels), "y")
    if len(values) != 2 or [*map(level_name, values)] in (["0", "1"], ["false", "true"]):
        return classes
    first, second = values.tolist()
    warn(
        f"The model's classes are 0 and 1, so 0 is taken for {first!r} and 1 for {second!r}. If it "
        f"was trained the other way round, give the labels as 0 and 1{_or_flag(first)}."
    )
    return values


def check_order(classes: Classes, labels: Any, scores: NDArray[np.float64]) -> None:
    """Refuses names under which the model is plainly worse than chance."""
    if len(labels) != len(scores):
        return
    qualified = classes.qualified(labels_of(labels, len(scores)))
    ranks = np.searchsorted(np.sort(scores), scores)
    if ranks.any() and np.corrcoef(ranks, qualified)[0, 1] * np.sqrt(len(ranks)) < -3:
        first, second = classes.values.tolist()
        raise GlimError(
            f"The model seems to have been trained with 1 for {first!r} and 0 for {second!r}, but "
            "it does not store that. Give the labels and favorable as those 0 and 1"
            f"{_or_flag(first)}."
        )


def _or_flag(positive: Any) -> str:
    return named("", f", or give the flag --positive {shlex.quote(str(positive))}")


def chosen(own: NDArray[Any], names: NDArray[Any], favorable: Any) -> Classes:
    """`favorable` is one of the classes' `names`, or failing that one of the model's `own`."""
    try:
        return Classes.of(names, favorable, "the model's classes")
    except GlimError:
        if favorable not in own.tolist() and str(favorable) not in map(str, own.tolist()):
            raise
        return Classes(names, Classes.of(own, favorable).favorable_index)
