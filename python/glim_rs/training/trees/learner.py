"""A tree learner, fitted to the rows and imported."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from glim_rs.checks import Key
from glim_rs.errors import GlimError, first_line
from glim_rs.foreign.exact import tree_policy
from glim_rs.policies import TreePolicy
from glim_rs.tables import Vector
from glim_rs.training.layout import Layout
from glim_rs.training.monotone import made_monotone
from glim_rs.training.trees.rows import TreeRows, learner_columns

MONOTONE = ("monotone_constraints", "monotone_constraint", "monotonic_cst", "mc")


@dataclass(frozen=True)
class Learner:
    """An unfitted classifier, and how it is shown the rows.

    Attributes:
        columns: Those of its matrix; by default the rows' inputs. Any others are blank.
        favorable: The class, 0 or 1, that it knows the qualified rows by.
        hidden: Columns that are always blank.
        signs: As those of a `Layout`. The trees that it grows keep them.
    """

    model: Any
    columns: Sequence[Key] | None = None
    favorable: int = 1
    hidden: Collection[Key] = ()
    signs: Vector = field(default_factory=lambda: np.zeros(0))

    def monotone(self, layout: Layout, signs: Vector | None = None) -> "Learner":
        """With the layout's signs, and where that has none, these or else its own."""
        own = self.signs if signs is None else signs
        return replace(self, signs=np.where(layout.signs, layout.signs, own if len(own) else 0))

    def grow(self, layout: Layout, rows: TreeRows, without: Collection[Key] = ()) -> TreePolicy:
        """Fit a copy on all columns but those in `without`."""
        inputs, cells = layout.inputs, learner_columns(rows.table)
        shown = {key: inputs.get(key) for key in self.columns or inputs}
        matrix, places = np.zeros((rows.rows, len(shown))), {key: k for k, key in enumerate(shown)}
        for key, values in zip(inputs, cells, strict=True):
            if key not in without and key not in self.hidden and not np.isnan(values).all():
                matrix[:, places[key]] = values
        is_category = [levels is not None for levels in shown.values()]
        by_key = dict(zip(inputs, self.signs * (1 if self.favorable else -1), strict=False))
        signs = [int(by_key.get(key, 0)) for key in shown]
        found = tree_policy(self._fitted(matrix, is_category, signs, rows), shown)
        for key, levels in found.inputs.items():
            if levels is not None and shown[key] is None:
                raise GlimError(
                    f"The learner reads column {key!r} as categories, but it holds numbers. Give "
                    "the column a text or categorical type, and leave that setting out."
                )
        # The last entry is for the leaves.
        order = np.full(len(shown) + 1, -1)
        order[[places[key] for key in inputs]] = range(len(inputs))
        sign = 1 if self.favorable else -1
        trees = [replace(t, column=order[t.column], value=sign * t.value) for t in found.trees]
        trees = [made_monotone(tree, self.signs) for tree in trees]
        return TreePolicy(inputs, trees, sign * found.bias, columns=layout.columns)

    def _fitted(
        self, matrix: Any, is_category: list[bool], signs: list[int], rows: TreeRows
    ) -> Any:
        model = clone(self.model)
        _declare_signs(model, signs, bool(np.isnan(matrix).any()))
        options = _declare_categories(model, is_category)
        if (rows.row_weights != 1).any():
            options["sample_weight"] = rows.weights
        try:
            with threadpool_limits(rows.table.threads, user_api="openmp"):
                return model.fit(matrix, (rows.qualified == self.favorable).astype(int), **options)
        except Exception as error:
            reason = first_line(error)
            raise GlimError(f"{type(model).__name__} could not be fitted: {reason}") from error


def default_trees(**settings: Any) -> Learner:
    return Learner(HistGradientBoostingClassifier(early_stopping=False, random_state=0, **settings))


def small_trees() -> Learner:
    """Few splits leave few openings for training to close."""
    return default_trees(max_iter=40, max_leaf_nodes=8, learning_rate=0.15)


def _declare_signs(model: Any, signs: list[int], has_gaps: bool) -> None:
    """A learner that can keep them chooses better splits."""
    settings = model.get_params()
    name = next((name for name in MONOTONE if settings.get(name) is not None), None)
    if "monotonic_cst" in settings and (not has_gaps or "max_bins" in settings):
        name = "monotonic_cst"
    elif "enable_categorical" in settings or "num_leaves" in settings:
        name = name or "monotone_constraints"
    if name is not None and any(signs):
        model.set_params(**{name: tuple(signs)})


def _declare_categories(model: Any, is_category: list[bool]) -> dict[str, Any]:
    """Returns the arguments for `fit`. A learner that knows no categories splits their codes."""
    settings = model.get_params()
    if not any(is_category):
        return {}
    if "categorical_features" in settings:
        model.set_params(categorical_features=is_category)
    elif "enable_categorical" in settings:
        kinds = ["c" if category else "q" for category in is_category]
        model.set_params(enable_categorical=True, feature_types=kinds)
    elif "num_leaves" in settings:
        return {"categorical_feature": np.flatnonzero(is_category).tolist()}
    return {}
