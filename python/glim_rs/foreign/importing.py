"""Chooses between importing a model and probing it."""

from dataclasses import replace
from typing import Any

import numpy as np

from glim_rs.tables import Table, as_table
from glim_rs.errors import GlimError, warn
from glim_rs.foreign.exact import imported, sample_of
from glim_rs.foreign.features import NotExactError
from glim_rs.foreign.functions import function_subject
from glim_rs.foreign.judge import Judge
from glim_rs.foreign.recognition import subject_of
from glim_rs.foreign.subject import Link, Subject
from glim_rs.foreign.tables import Presenter
from glim_rs.policies import Policy


def subject_for(
    model: Any, columns: Table, favorable: Any, threshold: float | None
) -> tuple[Subject, bool]:
    """And whether the model is a plain function."""
    is_function = callable(model) and not hasattr(model, "predict") and not isinstance(model, type)
    if is_function:
        subject = function_subject(model, sample_of(columns, {}), favorable, threshold)
    else:
        subject = subject_of(model)
    if threshold is not None and subject.probabilities is None:
        raise GlimError(
            f"threshold is a probability, but the model ({subject.description}) gives none. "
            "Leave it out, or pass a function that applies your cut-off."
        )
    return subject, is_function


def rule_and_judge(
    subject: Subject,
    columns: Table,
    side: int,
    threshold: float | None,
    probe: bool,
    from_file: bool,
) -> tuple[Policy | None, Judge]:
    """The rule is None if the model must be probed."""
    presenter = Presenter(subject, columns, from_file)
    columns = as_table(columns.source, presenter.keys)
    on_probability = threshold is not None or (
        subject.boundary is not None and not subject.boundary_on_margin
    )
    if subject.read is not None and not probe:
        judge = Judge(presenter, subject.link, side, threshold)
        try:
            if on_probability and subject.link == "margin":
                raise NotExactError("its probabilities are not the logistic function of its score")
            return imported(judge, columns)._shifted(judge.boundary), judge
        except NotExactError as reason:
            warn(
                f"The model ({subject.description}) cannot be imported exactly, because {reason}. "
                "It is probed instead, which is slower and can miss moves."
            )
    link: Link = "logit" if subject.probabilities else "label"
    judge = Judge(
        presenter, "margin" if subject.margin and not on_probability else link, side, threshold
    )
    if judge.link != "label":
        sample = sample_of(columns, {})
        scores = judge.scores(sample)
        # A model may decide by a rule of its own.
        if ((np.abs(scores) > 1e-6) & ((scores >= 0) != judge.accepts(sample))).any():
            judge = replace(judge, link="label")
    return None, judge
