"""Calls of the public API whose answers are held to those of the first release."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import expit
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from glim_rs import (
    Choice,
    Feature,
    Game,
    StrategicClassifier,
    analysis,
    audit,
    evaluate,
    respond,
    shards,
)
from glim_rs.behaviors import GradientStep, InTheDark, Network, Prospect, Rational
from release import inputs
from release.answers import TIGHT, TRAINED_LINEAR, TRAINED_OTHER
from release.inputs import COSTS, RoundUp, as_array, as_pandas, edges, game, linear, people

# Each name has a function without arguments, and the tolerance for what it returns.
CASES = {}
METRICS = [
    *("accuracy_before", "accuracy_after", "balanced_accuracy_after"),
    *("false_accept_after", "false_reject_after", "moved", "gamed", "burden"),
]
POLICIES = {"linear": linear, "trees": inputs.trees, "mlp": inputs.mlp}
GROUPS = {"cost_column": "region", "cost_groups": {"north": 0.8, "south": 2.5}}
# Trees are trained many times faster when one column moves.
INCOME_ONLY = Game({"income": Feature(9.3, "up")}, participation=0.6)
BEHAVIORS = {
    "rational": lambda X: Rational(),
    "gradient-step": lambda X: GradientStep(eta=0.7),
    "ungated-step": lambda X: GradientStep(gated=False),
    "in-the-dark": lambda X: InTheDark(samples=16, seed=4),
    "prospect": lambda X: Prospect(reference=0.3),
    "network": lambda X: Network(edges(X), draws=4, seed=5),
    "proposed": lambda X: RoundUp(),
}
PAIRS = [
    *(("linear", name) for name in BEHAVIORS),
    *(("trees", name) for name in ("rational", "in-the-dark", "prospect", "proposed")),
    *(("mlp", name) for name in ("rational", "gradient-step", "in-the-dark", "prospect")),
]


def add(name, tolerance, function, *arguments, **settings):
    assert name not in CASES
    CASES[name] = (partial(function, *arguments, **settings), tolerance)


def columns_of(table):
    if isinstance(table, np.ndarray):
        return dict(enumerate(table.T))
    if isinstance(table, pd.DataFrame):
        text = table.select_dtypes(exclude="number").astype(object).fillna("None")
        return {name: (text if name in text else table)[name].to_numpy() for name in table}
    return {column.name: column.to_numpy() for column in table}


def response_of(response):
    table = response.features
    movable = ("income", "debt", "accounts", "housing", 0, 1, 2)
    columns = columns_of(table)
    return {
        "status": response.status,
        "cost": response.cost,
        "moved": response.moved.sum(),
        "accepted": response.accepted.sum(),
        "table": type(table).__module__.partition(".")[0],
        "types": {name: str(columns[name].dtype) for name in columns},
        "features": {name: columns[name] for name in columns if name in movable},
    }


def metrics_of(evaluation):
    return {name: getattr(evaluation, name) for name in METRICS}


# Given policies


def scores(policy):
    X = people()[0].with_columns(pl.col("housing").replace("family", "unseen"))
    return POLICIES[policy]().decision_function(X)


def responses(policy, rules, behavior="rational", convert=lambda X: X):
    X = people()[0]
    return response_of(respond(POLICIES[policy](), convert(X), rules, BEHAVIORS[behavior](X)))


def array_responses(cost, order, dtype):
    X, policy = as_array(people()[0], order, dtype), linear(array=True)
    response = respond(policy, X, game(cost, array=True))
    return response_of(response) | {"scores": policy.decision_function(X)}


def default_game():
    X = people()[0]
    rules = Game.from_data(X.drop("effort"))
    terms = {name: terms_of(feature) for name, feature in rules.features.items()}
    return response_of(respond(linear(), X, rules)) | {"game": terms}


def terms_of(feature):
    return {n: getattr(feature, n) for n in ("reach", "direction", "lower", "upper", "integer")}


def evaluation(policy, rules, behavior="rational", weighted=False):
    X, y = people(300, seed=1)
    settings = {"favorable": "repaid", "sample_weight": X["effort"] if weighted else None}
    return metrics_of(evaluate(POLICIES[policy](), X, y, rules, BEHAVIORS[behavior](X), **settings))


def narrow(X):
    return X.cast({"income": pl.Float32, "accounts": pl.UInt8, "housing": pl.Categorical})


for policy in POLICIES:
    add(f"scores/{policy}", TIGHT, scores, policy)
    add(f"respond/{policy}/pandas", TIGHT, responses, policy, game(**GROUPS), convert=as_pandas)
    add(f"respond/{policy}/narrow-types", TIGHT, responses, policy, game(), convert=narrow)
    add(f"evaluate/{policy}/weighted", TIGHT, evaluation, policy, game(**GROUPS), weighted=True)
for policy, behavior in PAIRS:
    add(f"respond/{policy}/{behavior}", TIGHT, responses, policy, game(), behavior)
    rules = game(participation=0.6)
    add(f"evaluate/{policy}/{behavior}", TIGHT, evaluation, policy, rules, behavior)
for cost in COSTS:
    rules = game(cost, integer=False, choice=False)
    add(f"respond/linear/{cost}/continuous", TIGHT, responses, "linear", rules)
    rules = game(cost, cost_column="effort", cost_scale=0.7)
    add(f"respond/linear/{cost}/cost-column", TIGHT, responses, "linear", rules)
    add(f"respond/array/{cost}/C", TIGHT, array_responses, cost, "C", np.float64)
    for policy in POLICIES:
        add(f"evaluate/{policy}/{cost}", TIGHT, evaluation, policy, game(cost, cost_scale=1.3))
for cost in ("l2", "l1"):
    add(f"respond/trees/{cost}", TIGHT, responses, "trees", game(cost))
for order, dtype in [("F", "float64"), ("C", "float32"), ("F", "float32")]:
    add(
        f"respond/array/quadratic/{order}-{dtype}",
        TIGHT,
        array_responses,
        "quadratic",
        order,
        dtype,
    )
rules = Game({"housing": Choice(0.35), "debt": Feature(2, "down", lower=0.3)})
add("respond/linear/one-price", TIGHT, responses, "linear", rules)
add("respond/linear/default-game", TIGHT, default_game)


# Imported and probed models

LEARNERS = {
    "logistic": partial(LogisticRegression, solver="newton-cholesky", tol=1e-12),
    "tree": partial(DecisionTreeClassifier, max_depth=4, min_samples_leaf=10, random_state=0),
    "forest": partial(RandomForestClassifier, 5, max_depth=3, random_state=0),
    "boosting": partial(GradientBoostingClassifier, n_estimators=10, max_depth=2, random_state=0),
}


def complete(rows, seed):
    X, y = people(rows, seed)
    return as_array(X.with_columns(pl.col("debt").fill_null(0.5))), y


def imported(learner, rules=None, **settings):
    model, (X, _) = LEARNERS[learner]().fit(*complete(400, seed=2)), complete(120, seed=0)
    return response_of(respond(model, X, rules or game(array=True), **settings))


def probed(decisions_only):
    policy, (X, _) = linear(array=True), complete(80, seed=0)

    def model(rows):
        scores = policy.decision_function(rows) + 0.3 * np.sin(rows[:, 0] / 4)
        return scores >= 0 if decisions_only else scores

    response = respond(model, X, game(array=True), queries=200)
    return {
        "already_accepted": (response.status == "already_accepted").sum(),
        "moved": {"at_least": response.moved.sum()},
    }


add("imported/logistic", TIGHT, imported, "logistic", favorable="repaid", threshold=0.7)
add("imported/tree", TIGHT, imported, "tree", favorable="repaid")
add("imported/forest", TIGHT, imported, "forest", favorable="repaid", threshold=0.6)
rules = Game({0: Feature(9.3), 1: Feature(0.37, "up", upper=1)})
add("imported/boosting", TIGHT, imported, "boosting", rules, favorable="defaulted")
add("probed/scores", TIGHT, probed, decisions_only=False)
add("probed/decisions", TIGHT, probed, decisions_only=True)


# Training


def scaled_weights(policy, X):
    """In score units: a weight times its column's standard deviation, and the mean score."""
    columns, scaled = columns_of(X), {"mean score": policy.decision_function(X).mean()}
    for name, weight in policy.weights.items():
        if hasattr(weight, "items"):
            scaled |= {f"{name}={level}": value for level, value in weight.items()}
        else:
            scaled[name] = weight * np.nanstd(columns[name].astype(float))
    return scaled


def fitted_linear(model, convert=lambda X: X):
    X, y = people(2000, seed=4)
    X = convert(X)
    return {
        "scaled_weights": scaled_weights(model.policy_, X),
        "metrics": metrics_of(evaluate(model, X, y)),
        "score": model.score(X, y),
        "classes": model.classes_,
        "favorable": model.favorable_,
    }


def linear_fit(rules, convert=lambda X: X, weighted=False, favorable="repaid", **settings):
    X, y = people(1000, seed=3)
    weights = X["effort"].to_numpy() if weighted else None
    model = StrategicClassifier(rules, favorable=favorable, **settings)
    return fitted_linear(model.fit(convert(X), y, weights), convert)


def other_fit(policy, rules, rows, **settings):
    X, y = people(rows, seed=3)
    model = StrategicClassifier(rules, policy, favorable="repaid", **settings)
    return {"accuracy_after": model.fit(X, y).score(*people(1000, seed=4))}


def graph_fit():
    X, y = people(600, seed=3)
    model = StrategicClassifier(game(), "gnn", favorable="repaid", behavior=Network(edges(X)))
    return {"accuracy_after": model.fit(X, y, np.arange(600) % 4 > 0).score(X, y)}


def add_fit(name, rules, **settings):
    add(f"fit/{name}", TRAINED_LINEAR, linear_fit, rules, **settings)


half = game(participation=0.5)
for cost in COSTS:
    add_fit(f"gradient/{cost}", game(cost, participation=0.8))
add_fit("attention/choice", half, solver="attention")
add_fit("attention/array", game("l2", array=True), convert=as_array, solver="attention")
add_fit("default-game", None)
add_fit("pandas-groups", game(**GROUPS), convert=as_pandas)
add_fit("cost-column", game(cost_column="effort"))
add_fit("array-F-float32", game(array=True), convert=partial(as_array, order="F", dtype="float32"))
add_fit("first-class-favorable", Game({"debt": Feature(0.3)}), favorable="defaulted")
add_fit("sample-weights", half, weighted=True)
add_fit("balanced", half, class_weight="balanced")
add_fit("class-weights", half, class_weight={"repaid": 1, "defaulted": 2.5})
add_fit("error-costs", half, false_accept_cost=3)
add_fit("cost-scales", game(), cost_scales=[0.5, 1, 2])
add_fit("ridge", half, ridge=0.02)
add_fit("plain-descent", half, learning_rate=0.5, max_iter=60)
add_fit("gradient-step", game(), behavior=GradientStep(eta=0.7))
add_fit("prospect", game(integer=False, choice=False), behavior=Prospect(reference=0.3))
add("fit/gnn", TRAINED_OTHER, graph_fit)
add("fit/mlp", TRAINED_OTHER, other_fit, "mlp", game(integer=False), 300, hidden_units=3)
# With fewer rows, accuracy depends by over 0.02 on which ones are kept for validation.
add("fit/trees", TRAINED_OTHER, other_fit, LEARNERS["tree"](max_depth=2), INCOME_ONLY, 1500)


# Analyses and audits


def analysed(function, policy, *arguments, **settings):
    X, y = people(200, seed=5)
    rules = game(participation=0.7)
    table = function(POLICIES[policy](), X, y, *arguments, rules, favorable="repaid", **settings)
    return table.to_dict(as_series=False)


def improvement():
    def outcome(X):
        return expit(X["income"].to_numpy() / 10 + X["accounts"].to_numpy() / 5 - 6)

    return analysis.improvement(linear(), people()[0], outcome, game()).to_dict(as_series=False)


def retraining():
    rules, test = game(participation=0.7), people(2000, seed=4)
    table = analysis.retrain(*people(600, seed=3), rules, favorable="repaid", rounds=2, test=test)
    return table.to_dict(as_series=False)


def audited(policy, rules, behavior="rational", labels=True, convert=lambda X: X, group=None):
    X, y = people(200, seed=6)
    settings = {"behavior": BEHAVIORS[behavior](X), "group": group}
    outcomes, settings["favorable"] = (y, "repaid") if labels else (None, None)
    return audit(POLICIES[policy](), convert(X), outcomes, rules, **settings).to_dict()


def audited_learner(learner, rows, rules, **settings):
    model, (X, y) = LEARNERS[learner]().fit(*complete(400, seed=2)), complete(rows, seed=7)
    return audit(model, X, y, rules, favorable="repaid", **settings).to_dict()


def audited_logistic():
    """The last cut-off is one row's score, so that row's fate turns on the processor's rounding."""
    found = audited_learner("logistic", 200, None)
    return found | {"cutoffs": found["cutoffs"][:-1]}


for policy in ("linear", "trees"):
    grid = {"cost_scales": [0.5, 2], "participations": [0.3, 1]}
    grid["behaviors"] = [Rational(), InTheDark(samples=16)]
    add(f"sweep/{policy}", TIGHT, analysed, analysis.sweep, policy, **grid)
    add(f"frontier/{policy}", TIGHT, analysed, analysis.frontier, policy, points=6)
    add(f"burden-by-group/{policy}", TIGHT, analysed, analysis.burden_by_group, policy, "housing")
add("improvement", TIGHT, improvement)
add("retrain", TRAINED_LINEAR, retraining)

add("audit/linear/text-group", TIGHT, audited, "linear", game(participation=0.7), group="housing")
add("audit/linear/number-group", TIGHT, audited, "linear", game("l1", **GROUPS), group="age")
add("audit/linear/no-labels", TIGHT, audited, "linear", game("l2"), labels=False, group="region")
add("audit/linear/gradient-step", TIGHT, audited, "linear", game(), "gradient-step")
add("audit/linear/network", TIGHT, audited, "linear", half, "network")
add("audit/trees/pandas", TIGHT, audited, "trees", game(), convert=as_pandas, group="accounts")
add("audit/mlp", TIGHT, audited, "mlp", game(integer=False))
add("audit/sklearn-logistic/default-game", TIGHT, audited_logistic)
add("audit/sklearn-tree", TIGHT, audited_learner, "tree", 200, game(array=True), threshold=0.6)
add("audit/sklearn-boosting/sampled", TIGHT, audited_learner, "boosting", 2600, game(array=True))


# Files

GAME_FILE = """
version = 1
label = "outcome"
favorable = "repaid"
participation = 0.7
cost_column = "effort"

[features]
income = { reach = 9.3, direction = "up", upper = 66 }
debt = { reach = 0.37, direction = "down", lower = 0.1 }
accounts = { reach = 3.1, lower = 0, integer = true }
housing = { cost = { own = 0.43, family = 0.17 } }
"""


def run(file, *flags, game_file=True):
    X, y = people(4000, seed=8)
    table = X.with_columns(outcome=pl.Series(y))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (table.write_csv if file.endswith(".csv") else table.write_parquet)(folder / file)
        (folder / "game.toml").write_text(GAME_FILE)
        labels = ["--label", "outcome", "--favorable", "repaid"]
        rules = ["--game", folder / "game.toml"] if game_file else labels
        # In a process of its own, because --memory counts what the process already holds.
        command = [sys.executable, "-m", "glim_rs", "run", folder / file, *rules, *flags, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def streamed_fit(**settings):
    X, y = people(1500, seed=3)
    table = X.with_columns(outcome=pl.Series(y))
    model = StrategicClassifier(half, favorable="repaid", **settings)
    with tempfile.TemporaryDirectory() as folder:
        for at, part in enumerate(table.iter_slices(600)):
            part.write_parquet(Path(folder) / f"part-{at}.parquet")
        # The cap includes what this process already holds, so it is generous.
        shards.fit(model, folder, label="outcome", ignore=["region"], memory="16GiB")
    return fitted_linear(model)


add("run/game-file", TRAINED_LINEAR, run, "people.csv", "--seed", "3")
add("run/default-game", TRAINED_LINEAR, run, "people.parquet", game_file=False)
add("run/memory", TRAINED_LINEAR, run, "people.csv", "--memory", "2GiB", "--false-accept-cost", "2")
add("shards/gradient", TRAINED_LINEAR, streamed_fit)
add("shards/attention", TRAINED_LINEAR, streamed_fit, solver="attention", class_weight="balanced")
