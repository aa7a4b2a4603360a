"""In a forked process, a call works or says at once what to do. It never hangs."""

import multiprocessing

import numpy as np
import pandas as pd
import polars as pl
import pytest

from glim_rs import (
    Choice,
    Feature,
    Game,
    GlimError,
    LinearPolicy,
    StrategicClassifier,
    analysis,
    audit,
    datasets,
    evaluate,
    read_table,
    respond,
    shards,
)

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]
SECONDS = 30


def in_a_fork(jobs):
    """Each job's result or error. They share one process, as finding Polars stuck takes seconds."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work():
        for job in jobs.values():
            try:
                sender.send(job())
            except Exception as error:
                sender.send(error)

    child, found = context.Process(target=work, daemon=True), {}
    child.start()
    try:
        for name in jobs:
            assert receiver.poll(SECONDS), f"{name} hangs"
            found[name] = receiver.recv()
    finally:
        child.kill()
        child.join()
    return found


@pytest.fixture(scope="module")
def cases():
    """A model, a table and labels for each kind of table. Fitting uses Polars in this process."""
    rng, rows = np.random.default_rng(0), 3000
    X = pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "cards": rng.integers(5, size=rows),
            "plan": rng.integers(3, size=rows),
            "listed": rng.random(rows) < 0.5,
            "home": rng.choice(["own", "rent"], rows),
        }
    )
    y = X["x"] + (X["home"] == "own") + X["plan"] + X["listed"] + rng.normal(size=rows) > 2
    terms = [Feature(1), Feature(2, integer=True), Choice(0.3), Choice(0.2), Choice(0.4)]
    nullable = X.convert_dtypes().astype({"home": "category"}).mask(rng.random(X.shape) < 0.1)
    tables = {"pandas": X, "nullable": nullable, "numpy": X.iloc[:, :4].to_numpy(float)}
    found = {}
    for name, table in tables.items():
        game = Game(dict(zip(getattr(table, "columns", range(4)), terms, strict=False)))
        found[name] = (StrategicClassifier(game, favorable=True).fit(table, y), table, y)
    return found


def test_responses_and_predictions_need_no_polars(cases):
    calls = {
        "respond": lambda model, X, _: pd.DataFrame(respond(model, X).features).to_csv(),
        "predict": lambda model, X, _: model.predict(X).tolist(),
        "score": lambda model, X, y: model.score(X, y),
        "evaluate": lambda model, X, y: evaluate(model, X, y).accuracy_after,
    }
    jobs = {
        f"{name} on {kind}": lambda call=call, case=case: call(*case)
        for name, call in calls.items()
        for kind, case in cases.items()
    }
    for name, result in in_a_fork(jobs).items():
        assert not isinstance(result, Exception), (name, result)
        is_same = result == jobs[name]()
        assert is_same, name


def test_the_core_s_threads_start_anew():
    X, game = np.random.default_rng(0).normal(size=(100_000, 2)), Game({0: Feature(1)})

    def moved():
        return respond(LinearPolicy([1, 1]), X, game, threads=2).moved.sum()

    in_the_parent, scores = moved(), X.sum(axis=1)
    assert in_a_fork({"respond": moved})["respond"] == in_the_parent
    assert in_the_parent == ((scores >= -1) & (scores < 0)).sum()


def test_whatever_needs_polars_works_or_names_the_remedy(cases, tmp_path):
    (model, X, y), (by_position, array, _) = cases["pandas"], cases["numpy"]
    frame, path = pl.DataFrame(X.to_dict("list")), tmp_path / "people.csv"
    frame.with_columns(y=y.to_numpy()).write_csv(path)
    words = pl.Series(np.where(y, "true", "false"))

    def estimator():
        return StrategicClassifier(favorable=True)

    jobs = {
        "fit": lambda: estimator().fit(X, y).n_iter_,
        "fit on an array": lambda: estimator().fit(array, y).n_iter_,
        "the default game": lambda: Game.from_data(X),
        "audit": lambda: audit(model, X, y).counts,
        "audit on an array": lambda: audit(by_position, array, y).counts,
        "a Polars frame": lambda: respond(model, frame).cost.sum(),
        "a lazy frame": lambda: model.predict(frame.lazy()).sum(),
        "Polars labels": lambda: model.score(X, words),
        "an array of objects": lambda: respond(model, X.to_numpy()).cost.sum(),
        "read_table": lambda: read_table(path).shape,
        "a data set": lambda: datasets.load("loans").table.shape,
        "shards": lambda: shards.fit(estimator(), path, "y", memory="64GiB").n_iter_,
        "sweep": lambda: analysis.sweep(model, X, y, cost_scales=[1]).shape,
        "frontier": lambda: analysis.frontier(model, X, y, points=2).shape,
        "by group": lambda: analysis.burden_by_group(model, X, y, "home").shape,
        "improvement": lambda: analysis.improvement(model, X, lambda rows: rows["x"]).shape,
        "retrain": lambda: analysis.retrain(array, y, Game(), favorable=True, rounds=1).shape,
    }
    for name, result in in_a_fork(jobs).items():
        if isinstance(result, Exception):
            assert isinstance(result, GlimError), (name, result)
            assert '"spawn"' in str(result), name
        else:
            assert result == jobs[name](), name
