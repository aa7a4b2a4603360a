"""A function of rows as a model. The type of what it returns says what that means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs import checks
from glim_rs.tables import Table
from glim_rs.tables.levels import LevelIndex
from glim_rs.errors import GlimError
from glim_rs.foreign.subject import Subject
from glim_rs.foreign.tables import Presenter


def function_subject(
    function: Any, sample: Table, favorable: Any, threshold: float | None
) -> Subject:
    """Its second class is "accepted"."""
    name = getattr(function, "__name__", type(function).__name__)
    description = "A function" if name == "<lambda>" else f"The function {name}"

    def answers(table: Any) -> NDArray[Any]:
        values = np.asarray(function(table))
        if values.shape not in ((len(table),), (len(table), 1)):
            raise GlimError(
                f"The function must return one value for each of {len(table):,} rows, not the "
                f"shape {values.shape}. Of predict_proba, take the favorable class's column."
            )
        return values.ravel()

    def probabilities(table: Any) -> NDArray[np.float64]:
        chances = answers(table).astype(np.float64)
        if ((chances < 0) | (chances > 1)).any():
            raise GlimError(
                "With a threshold the function must return probabilities, from 0 to 1. For scores, "
                "leave threshold out and subtract your cut-off in the function."
            )
        return np.column_stack([1 - chances, chances])

    def is_favorable(table: Any) -> NDArray[np.bool_]:
        labels, index = answers(table).tolist(), LevelIndex([favorable])
        wanted = {label: index.find(label) == 0 for label in set(labels)}
        return np.array([wanted[label] for label in labels])

    first = Presenter(Subject(description, answers), sample).ask(answers, sample)
    if first.dtype.kind == "b":
        return Subject(description, answers)
    if first.dtype.kind != "f":
        seen = set(first.tolist())
        if (
            favorable is None
            or len(seen - {v for v in seen if LevelIndex([favorable]).find(v) == 0}) > 1
        ):
            raise GlimError(
                f"The function returns labels, such as {checks.listing(sorted(map(str, seen)), 3)}."
                " There must be two, and favorable must name one. Or return booleans, or scores "
                "as floats."
            )
        return Subject(description, is_favorable)
    if threshold is not None:
        return Subject(description, answers, probabilities)
    if ((first >= 0) & (first <= 1)).all():
        raise GlimError(
            "The function returns only numbers from 0 to 1, which as scores would all be accepted. "
            "If they are probabilities of the favorable outcome, pass threshold=0.5."
        )

    def decisions(table: Any) -> Any:
        return np.heaviside(answers(table), 1)

    return Subject(description, decisions, margin=answers, tie=1)
