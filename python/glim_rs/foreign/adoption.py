"""Turns any model into a policy."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from glim_rs import checks
from glim_rs.data.columns import Columns, columns_of
from glim_rs.errors import GlimError
from glim_rs.foreign.adopted import Adopted, ProbedPolicy, describe
from glim_rs.foreign.blackbox import BlackBox
from glim_rs.foreign.classes import check_order, chosen, label_names
from glim_rs.odds import log_odds
from glim_rs.policies import Policy
from glim_rs.policies.trees import TreePolicy

QUERIES = 500
"""How many changed copies of each row a model that cannot be imported is asked about."""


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
        effort: Against trees, multiplies the work that the search for each move may do.
        queries: For a model that is probed, the most copies of each row that it is asked about.
        labels: The label column. Its two values name classes 0 and 1 of LightGBM and XGBoost.
        probe: Ask the model even if it could be imported. For the llm solver this asks the
            language model, and not the published rule.
    """
    threshold = None if threshold is None else checks.finite(threshold, "threshold")
    if threshold is not None and not 0 < threshold < 1:
        raise GlimError(f"threshold is a probability between 0 and 1, not {threshold}.")
    effort = checks.within(effort, "effort", 1e-6, 1e6)
    queries = checks.whole(queries, "queries", high=10**6)
    if isinstance(model, Loaded) and isinstance(model.model, Adopted):
        model = model.model
    if isinstance(model, Policy) and not isinstance(model, Adopted) and not (threshold or probe):
        return _with_limits(model, effort, queries)
    if not isinstance(model, Adopted):
        policy = _adopted(model, X, favorable, threshold, probe, labels)
    elif (probe and not isinstance(model.rule, ProbedPolicy)) or threshold not in (
        None,
        model.threshold,
    ):
        policy = _again(model, X, threshold or model.threshold, probe).with_labels(labels, X)
    else:
        policy = model.with_labels(labels, X)
    policy.classes_for(favorable)
    rule = _with_limits(policy.rule, effort, queries)
    return policy if rule is policy.rule else replace(policy, rule=rule)


def foreign_model(model: Any) -> Any:
    """The user's own model or function within `model`; None if it is one of ours."""
    while isinstance(model, Loaded | Adopted):
        model = model.model
    best = getattr(model, "best_estimator_", model)
    return None if isinstance(getattr(best, "policy_", best), Policy) else model


def _adopted(
    model: Any, X: Any, favorable: Any, threshold: float | None, probe: bool, labels: Any = None
) -> Adopted:
    inner = model.model if isinstance(model, Loaded) else model
    if inner is not None and foreign_model(inner) is None:
        policy = _ours(getattr(inner, "best_estimator_", inner), threshold)
        return _probing_ours(policy, columns_of(X, policy.columns)) if probe else policy
    # scikit-learn takes a second to load, which our own policies do without.
    from glim_rs.foreign.importing import black_box_for, import_or_probe
    from glim_rs.foreign.recognition import is_function

    columns, classes = columns_of(X), None
    box = black_box_for(inner, columns, favorable, threshold, from_file=model is not inner)
    if not is_function(inner):
        own = np.array(box.classes)
        names = label_names(own, labels, box.library)
        classes = chosen(own, names, favorable)
        favorable, box = classes.favorable, replace(box, side=classes.favorable_index)
    rule, box = import_or_probe(box, columns, probe)
    layout = None if box.inputs.keys is None else tuple(box.inputs.keys)
    rule = rule or ProbedPolicy.of(columns_of(columns.source, layout), QUERIES, layout)
    policy = Adopted(model, rule, box.description, box, classes, favorable, threshold, layout)
    if classes is not None and names is not own:
        check_order(classes, labels, policy.decision_function(X))
    return policy


def _again(old: Adopted, X: Any, threshold: float | None, probe: bool) -> Adopted:
    """From the same model, with the same classes and limits."""
    favorable = old.favorable_
    if old.black_box is not None and old._classes is not None and not old.is_ours:
        favorable = old.black_box.classes[old.black_box.side]
    new = _adopted(old.model, X, favorable, threshold, probe or isinstance(old.rule, ProbedPolicy))
    limits = getattr(old.rule, "effort", 1.0), getattr(old.rule, "queries", QUERIES)
    rule = _with_limits(new.rule, *limits)
    return replace(new, rule=rule, _classes=old._classes, favorable_=old.favorable_)


def _ours(model: Any, threshold: float | None) -> Adopted:
    rule = getattr(model, "policy_", model)
    return Adopted(
        model,
        rule if threshold is None else rule._shifted(log_odds(threshold)),
        describe(rule)[0],
        _classes=getattr(model, "_classes", None),
        favorable_=getattr(model, "favorable_", None),
        threshold=threshold,
        columns=rule.columns,
        game_=getattr(model, "game_", None),
        behavior=getattr(model, "behavior", None),
        policy=getattr(model, "policy", None),
        seconds_=getattr(model, "seconds_", 0.0),
    )


def _probing_ours(policy: Adopted, columns: Columns) -> Adopted:
    box, rule = _black_box_of_ours(policy), ProbedPolicy.of(columns, QUERIES, policy.columns)
    return replace(policy, rule=rule, black_box=box, description=box.description)


def _black_box_of_ours(policy: Adopted) -> BlackBox:
    description, scores, cutoff = policy.description, policy.rule.decision_function, 0.0
    if (decider := getattr(policy.model, "_decider", None)) is not None:
        description, scores = f"The language model {decider.model.name}", policy.model._scores
        cutoff = log_odds(policy.threshold or 0.5)
    return BlackBox(
        description,
        lambda table: scores(columns_of(table, policy.columns)) >= cutoff,
        margin=lambda table: scores(columns_of(table, policy.columns)) - cutoff,
        link="margin",
        tie=1,
        rebuild=partial(_black_box_of_ours, policy),
    )


def _with_limits(rule: Policy, effort: float, queries: int) -> Policy:
    """The defaults leave a policy's own limits as they are."""
    if isinstance(rule, TreePolicy) and effort not in (1, rule.effort):
        return replace(rule, effort=effort)
    if isinstance(rule, ProbedPolicy) and queries not in (QUERIES, rule.queries):
        return replace(rule, queries=queries)
    return rule
