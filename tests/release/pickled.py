"""The objects in `pickles/`: how the release made them, and what is read from each."""

import contextlib
import os
import pickle
import tempfile
from unittest import mock

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from glim_rs import Feature, Game, StrategicClassifier, audit, evaluate, load, respond
from glim_rs.behaviors import Network, Prospect
from glim_rs.llm import LanguageModel
from llm.loopback import KEY, Server
from release.answers import FOLDER
from release.cases import GROUPS, INCOME_ONLY, metrics_of, response_of
from release.inputs import as_array, as_pandas, edges, game, linear, people

ESTIMATORS = [
    *("linear", "class-weight", "mlp", "trees", "gnn", "prospect", "loaded", "pipeline", "llm")
]
OTHERS = ["game", "linear-policy", "response", "evaluation", "audit"]


@contextlib.contextmanager
def sandbox():
    """An empty working folder, and a loopback server in place of the language model."""
    with (
        contextlib.closing(Server()) as server,
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.dict(
            os.environ,
            OPENAI_BASE_URL=f"{server.url}/openai",
            OPENAI_API_KEY=KEY,
            NO_PROXY="127.0.0.1",
        ),
    ):
        yield


def path_of(name):
    return FOLDER / "pickles" / f"{name}.pkl"


def unpickled(name):
    return pickle.loads(path_of(name).read_bytes())


def table_for(name):
    X, y = people(40 if name == "llm" else 200, seed=9)
    if name == "llm":
        # The loopback's model reads these two columns.
        return X.select("housing", skill=X["age"] // 7, savings=X["income"] * 8), y
    convert = {"pipeline": as_array, "class-weight": as_pandas}.get(name, lambda X: X)
    return convert(X), y


def make_estimator(name):
    X, y = table_for(name)
    llm = LanguageModel(
        "openai:gpt-4o-mini", examples=4, calibration_rows=8, batch=20, cache="cache"
    )
    settings = {
        "class-weight": {"class_weight": {"repaid": 2, "defaulted": 1}, "game": game(**GROUPS)},
        "mlp": {"policy": "mlp", "hidden_units": 2, "game": game(integer=False, choice=False)},
        "trees": {"policy": "trees", "game": INCOME_ONLY},
        "gnn": {"policy": "gnn", "behavior": Network(edges(table_for("gnn")[0]))},
        "prospect": {"behavior": Prospect(reference=0.3), "game": game(integer=False)},
        "loaded": {"solver": "attention", "false_accept_cost": 2},
        "pipeline": {"game": Game({0: Feature(0.8), 1: Feature(1.1)}), "favorable": "defaulted"},
        "llm": {"solver": "llm", "llm": llm, "game": Game({"savings": Feature(80, "up")})},
    }
    model = StrategicClassifier(game(participation=0.8), favorable="repaid")
    model.set_params(**settings.get(name, {}))
    if name == "pipeline":
        return make_pipeline(StandardScaler(), model).fit(X, y)
    model.fit(X, y)
    if name == "loaded":
        model.save("model.json")
        return load("model.json")
    return model


def make(name):
    if name in ESTIMATORS:
        return make_estimator(name)
    X, y = table_for(name)
    makers = {
        "game": lambda: game("mahalanobis", participation=0.7, cost_scale=0.8, **GROUPS),
        "linear-policy": linear,
        # On an array, so that the file does not depend on the version of Polars or pandas.
        "response": lambda: respond(linear(array=True), as_array(X), game(array=True)),
        "evaluation": lambda: evaluate(linear(), X, y, game(), favorable="repaid"),
        "audit": lambda: audit(linear(), X, y, game(), favorable="repaid", group="region"),
    }
    return makers[name]()


def strategic_step(model):
    return model if isinstance(model, StrategicClassifier) else model[-1]


def predictions(name, model):
    X, y = table_for(name)
    return {
        "predict": model.predict(X),
        "decision_function": model.decision_function(X),
        "predict_proba": model.predict_proba(X)[:, 1],
        "score": model.score(X, y),
        "classes": model.classes_,
        "favorable": strategic_step(model).favorable_,
        "n_features_in": model.n_features_in_,
    }


def observe(name, thing):
    if name in ESTIMATORS:
        return predictions(name, thing)
    X, y = table_for(name)
    if name == "game":
        result = metrics_of(evaluate(linear(), X, y, thing, favorable="repaid"))
        return {"metrics": result, "cost": thing.cost, "features": list(thing.features)}
    if name == "linear-policy":
        moves = response_of(respond(thing, X, game()))
        return {"scores": thing.decision_function(X), "bias": thing.bias, "response": moves}
    if name == "audit":
        return {"dict": thing.to_dict(), "counts": thing.counts, "cost": thing.game.cost}
    return {"response": response_of, "evaluation": metrics_of}[name](thing)
