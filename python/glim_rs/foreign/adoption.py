"""Turns any model into a policy."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from glim_rs import checks
from glim_rs.errors import GlimError, named, warn
from glim_rs.foreign.binning import is_optbinning
from glim_rs.foreign.blackbox import BlackBox
from glim_rs.foreign.classes import check_order, chosen, label_names
from glim_rs.foreign.cutoffs import at_approval_rate, at_points, at_risk, probability_cutoff
from glim_rs.model import Model
from glim_rs.odds import log_odds
from glim_rs.policies import Policy
from glim_rs.policies.probed import QUERIES, ProbedPolicy
from glim_rs.policies.trees import TreePolicy
from glim_rs.tables import Table, as_table
from glim_rs.tables.labels import Classes
from glim_rs.tables.stream import Stream


@dataclass(frozen=True)
class Loaded:
    """A model from a file, which may have been trained on another kind of table."""

    model: Any


def adopt(
    model: Any,
    X: Any,
    *,
    favorable: Any = None,
    threshold: float | None = None,
    max_risk: float | None = None,
    cutoff_points: float | None = None,
    approval_rate: float | None = None,
    effort: float = 1.0,
    queries: int = QUERIES,
    labels: Any = None,
    probe: bool = False,
) -> Policy:
    """The policy that `model` sets for tables like `X`. Adopt once to ask several questions.

    Args:
        model: A fitted binary classifier, a Booster, a function of rows, or a policy.
        favorable: The class that people want; by default the second, with a warning.
        threshold: Accept when the probability of the favorable class is at least this.
        max_risk: Or accept when the probability of the other class is at most this. For a
            model of ours, that is the one from `predict_risk`.
        cutoff_points: Or, with a points table, an optbinning `Scorecard`, a function of scores or
            a model of ours, accept from so many points on.
        approval_rate: Or accept this share of the rows of `X`.
        effort: Against trees, multiplies the work that the search for each move may do.
        queries: For a model that is probed, the most copies of each row that it is asked about.
        labels: The label column. Its two values name classes 0 and 1 of LightGBM and XGBoost.
        probe: Ask the model even if it could be imported. For the llm solver this asks the
            language model, and not the published rule.

    Returns:
        A policy, which `respond`, `evaluate`, `audit`, `compare` and `monitor` take.

    Examples:
        >>> strict = foreign.adopt(line, X, approval_rate=0.25)
        >>> round(evaluate(strict, X, y).accepted_before, 2)
        0.25
    """
    threshold = probability_cutoff(threshold, max_risk, cutoff_points, approval_rate)
    effort = checks.within(effort, "effort", 1e-6, 1e6)
    queries = checks.whole(queries, "queries", high=10**6)
    if isinstance(model, Loaded) and isinstance(model.model, Model):
        model = model.model
    if max_risk is not None and foreign_model(model) is None:
        limits: Any = {"effort": effort, "queries": queries, "labels": labels, "probe": probe}
        if (own := Model.of(adopt(model, X, favorable=favorable, **limits))).risk_curve:
            return at_risk(own, max_risk)
        warn(
            f"This model has no calibrated risk, so {named('max_risk', '--max-risk')} takes its "
            "score for the log-odds. A points table does not store the risk; its model.json does."
        )
    is_moved = (threshold, cutoff_points, approval_rate) != (None,) * 3
    if isinstance(model, Policy) and not isinstance(model, Model) and not (is_moved or probe):
        return _with_limits(model, effort, queries)
    if not isinstance(model, Model):
        model = _adopted(model, X, favorable, threshold, probe, labels, cutoff_points)
    else:
        if (probe and not model.is_probed) or threshold not in (None, model.threshold):
            model = _again(model, X, threshold or model.threshold, probe)
        model = _with_labels(model, labels, X)
    _check_favorable(model, favorable)
    limited = _with_limits(model.policy, effort, queries)
    adopted: Model = model if limited is model.policy else replace(model, policy=limited)
    if cutoff_points not in (None, adopted.points):
        return at_points(adopted, float(cutoff_points))
    if approval_rate is not None:
        return at_approval_rate(adopted, Stream.unlabeled(adopted.table(X)), approval_rate)
    return adopted


def describe(policy: Any) -> tuple[str, str]:
    """What a policy is, in a few words, and how moves against it are found.

    The method is "exact" (a linear score), "trees" (a search that proves its answers or says that
    it gave up) or "probed" (a search that can miss moves, as against an MLP).

    Returns:
        The description and the method.

    Examples:
        >>> foreign.describe(line.policy_)[1]
        'exact'
    """
    policy = getattr(policy, "policy_", policy)
    if not isinstance(policy, Policy):
        raise GlimError(
            f"describe takes a policy, such as adopt(model, X), not {type(policy).__name__}."
        )
    return Model.of(policy).description, Model.of(policy).method


def foreign_model(model: Any) -> Any:
    """The user's own model or function within `model`; None if it is one of ours."""
    while isinstance(model, Loaded | Model):
        model = model.model if isinstance(model, Loaded) else _original(model)
    best = getattr(model, "best_estimator_", model)
    return None if isinstance(getattr(best, "policy_", best), Policy) else model


def _adopted(
    given: Any,
    X: Any,
    favorable: Any,
    threshold: float | None,
    probe: bool,
    labels: Any = None,
    points: float | None = None,
) -> Model:
    inner = given.model if isinstance(given, Loaded) else given
    if inner is not None and foreign_model(inner) is None:
        model = _ours(getattr(inner, "best_estimator_", inner), threshold)
        return _probing_ours(model, model.table(X)) if probe else model
    # scikit-learn takes a second to load, which our own policies do without.
    from glim_rs.foreign.importing import black_box_for, import_or_probe
    from glim_rs.foreign.recognition import is_function, points_black_box

    table, classes = as_table(X), None
    box = black_box_for(inner, table, favorable, threshold, from_file=given is not inner)
    if not is_function(inner):
        own = np.array(box.classes)
        names = label_names(own, labels, box.library)
        classes = chosen(own, names, favorable)
        box = replace(box, side=classes.favorable_index)
    points = points if is_optbinning(inner, "Scorecard") else None
    if points is not None:
        box = replace(points_black_box(inner, points, box.side), inputs=box.inputs, side=box.side)
    policy, box = import_or_probe(box, table, probe)
    layout = None if box.inputs.keys is None else tuple(box.inputs.keys)
    model = Model(
        policy or ProbedPolicy.of(as_table(table.source, layout), QUERIES, layout),
        classes,
        columns=layout,
        original=given,
        verifier=box,
        description=box.description,
        favorable_=favorable,
        threshold=threshold,
        points=points,
    )
    if classes is not None and names is not own:
        check_order(classes, labels, model.decision_function(X))
    return model


def _again(old: Model, X: Any, threshold: float | None, probe: bool) -> Model:
    """From the same original, with the same classes and limits."""
    favorable, original = old.favorable_, old if old.original is None else old.original
    if old.classes is not None and (box := _black_box(old)) is not None:
        favorable = box.classes[box.side]
    points = None if threshold else old.points
    new = _adopted(original, X, favorable, threshold, probe or old.is_probed, points=points)
    limits = getattr(old.policy, "effort", 1.0), getattr(old.policy, "queries", QUERIES)
    policy = _with_limits(new.policy, *limits)
    return replace(new, policy=policy, classes=old.classes, favorable_=old.favorable_)


def _original(model: Model) -> Any:
    return model.policy if model.original is None else model.original


def _black_box(model: Model) -> BlackBox | None:
    """Of a model from another library."""
    box = model.verifier
    return box if isinstance(box, BlackBox) and foreign_model(model) is not None else None


def _with_labels(model: Model, labels: Any, X: Any) -> Model:
    """With the label's values as the names of the classes, if those have none."""
    if model.classes is None or (box := _black_box(model)) is None:
        return model
    names = label_names(model.classes.values, labels, box.library)
    if names is model.classes.values:
        return model
    classes = Classes(names, model.classes.favorable_index)
    check_order(classes, labels, model.decision_function(X))
    return replace(model, classes=classes)


def _check_favorable(model: Model, favorable: Any) -> None:
    if (known := model.classes) is None or favorable is None:
        return
    own = known.values if (box := _black_box(model)) is None else np.array(box.classes)
    if chosen(own, known.values, favorable).favorable_index != known.favorable_index:
        how = "trained" if box is None else "adopted"
        raise GlimError(f"The model was {how} with favorable={known.favorable!r}; leave it out.")


def _ours(given: Any, threshold: float | None) -> Model:
    """`given` is a policy or a fitted estimator."""
    model = Model.of(given) if isinstance(given, Policy) else given._model()
    model = model if threshold is None else model._shifted(log_odds(threshold) - model.shift)
    return replace(model, original=given, threshold=threshold)


def _probing_ours(model: Model, table: Table) -> Model:
    box, policy = _black_box_of_ours(model), ProbedPolicy.of(table, QUERIES, model.columns)
    return replace(model, policy=policy, verifier=box, description=box.description)


def _black_box_of_ours(model: Model) -> BlackBox:
    description, scores, cutoff = model.description, model.policy.decision_function, 0.0
    if model.llm is not None:
        description = f"The language model {model.llm.model.name}"
        published = _ours(model.original, None).policy
        scores, cutoff = partial(model.llm.scores, published), log_odds(model.threshold or 0.5)
    return BlackBox(
        description,
        lambda table: scores(model.table(table)) >= cutoff,
        margin=lambda table: scores(model.table(table)) - cutoff,
        link="margin",
        tie=1,
        rebuild=partial(_black_box_of_ours, model),
    )


def _with_limits(rule: Policy, effort: float, queries: int) -> Policy:
    """The defaults leave a policy's own limits as they are."""
    if isinstance(rule, TreePolicy) and effort not in (1, rule.effort):
        return replace(rule, effort=effort)
    if isinstance(rule, ProbedPolicy) and queries not in (QUERIES, rule.queries):
        return replace(rule, queries=queries)
    return rule
