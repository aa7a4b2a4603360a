"""Chooses between importing a model and probing it."""

from dataclasses import replace
from typing import Any

import numpy as np

from glim_rs.errors import GlimError, warn
from glim_rs.foreign.blackbox import BlackBox, Link
from glim_rs.foreign.exact import imported, sample_of
from glim_rs.foreign.features import NotExactError
from glim_rs.foreign.functions import function_black_box
from glim_rs.foreign.knowledge import fitted_to
from glim_rs.foreign.known_levels import warn_of_lost_levels, warn_of_spelling
from glim_rs.foreign.recognition import black_box_of, is_function
from glim_rs.foreign.tables import is_polars
from glim_rs.policies import Policy
from glim_rs.tables import Table, as_table


def black_box_for(
    model: Any, columns: Table, favorable: Any, threshold: float | None, from_file: bool
) -> BlackBox:
    """Any model or function, ready to be asked about tables like `columns`."""
    if is_function(model):
        box = function_black_box(model, sample_of(columns, {}), favorable, threshold)
    else:
        box = fitted_to(black_box_of(model), model, columns, from_file)
    if threshold is not None and box.probabilities is None:
        raise GlimError(
            f"threshold is a probability, but the model ({box.description}) gives none. "
            "Leave it out, or pass a function that applies your cut-off."
        )
    if is_polars(columns):
        warn_of_spelling(box.inputs.levels.values(), columns)
    warn_of_lost_levels(box.inputs.levels.values(), columns)
    return replace(box, threshold=threshold)


def import_or_probe(box: BlackBox, columns: Table, probe: bool) -> tuple[Policy | None, BlackBox]:
    """The imported rule, or None if the model must be probed; and the box that gives its scores."""
    columns = as_table(columns.source, box.inputs.keys)
    on_probability = box.threshold is not None or (
        box.wrapper_cutoff is not None and not box.cuts_margin
    )
    if box.read is not None and not probe:
        try:
            if on_probability and box.link == "margin":
                raise NotExactError("its probabilities are not the logistic function of its score")
            return imported(box, columns)._shifted(box.boundary), box
        except NotExactError as reason:
            warn(
                f"The model ({box.description}) cannot be imported exactly, because {reason}. "
                "It is probed instead, which is slower and can miss moves."
            )
    link: Link = "logit" if box.probabilities else "label"
    box = replace(box, link="margin" if box.margin and not on_probability else link)
    if box.link != "label":
        sample = sample_of(columns, {})
        scores = box.scores(sample)
        # A model may decide by a rule of its own.
        if ((np.abs(scores) > 1e-6) & ((scores >= 0) != box.accepts(sample))).any():
            box = replace(box, link="label")
    return None, box
