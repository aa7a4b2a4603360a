import json

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from glim_rs import (
    Feature,
    Game,
    GlimError,
    LinearPolicy,
    StrategicClassifier,
    evaluate,
    load,
    respond,
)
from glim_rs.behaviors import InTheDark, Network
from reference.games import random_case

GAME = Game({0: Feature(1.5), 1: Feature(0.5)})


def community(nodes=400):
    """Neighbors mostly share their label."""
    rng = np.random.default_rng(0)
    y = np.arange(nodes) < nodes // 2
    starts = rng.integers(nodes, size=2 * nodes)
    edges = np.c_[starts, (starts + rng.integers(1, 20, len(starts))) % nodes]
    return rng.normal(size=(nodes, 3)) + 0.8 * (2 * y[:, None] - 1), y, edges


def test_an_edgeless_graph_gives_rational():
    case = random_case(0, "quadratic", rows=200, whole=1, choices=1)
    arguments = (case.policy(), case.frame(), case.game())
    alone, rational = (
        respond(*arguments, Network(sparse.csr_array((200, 200)))),
        respond(*arguments),
    )
    assert alone.features.equals(rational.features)
    assert (alone.accepted == rational.accepted).all()


def test_rounds_equal_a_dense_simulation():
    X, _, edges = community()
    links = sparse.coo_array(
        (np.random.default_rng(1).uniform(0.5, 2, len(edges)), edges.T), shape=(400, 400)
    )
    mixing = links.toarray() + np.eye(400)
    mixing /= mixing.sum(axis=1, keepdims=True)
    weights, slopes = np.array([1.0, 2.0, 1.0]), np.array([1.5, 1.0])
    scores, cost, rounds = X @ weights - 1, np.zeros(400), 0
    at_once = mixing @ scores >= 0
    while True:
        need = -(mixing @ scores) / mixing.diagonal()
        goes = (cost == 0) & (need > 1e-9) & (need**2 <= slopes @ slopes)
        if not goes.any():
            break
        scores, cost[goes], rounds = (
            scores + goes * need,
            need[goes] ** 2 / (slopes @ slopes),
            rounds + 1,
        )
    result = respond(LinearPolicy(weights, -1), X, GAME, Network(links))
    assert rounds > 1
    np.testing.assert_allclose(result.cost, cost, atol=1e-8)
    carried = (mixing @ scores >= 0) & ~at_once & (cost == 0)
    assert ((result.status == "carried") == carried).all()


def test_a_chain_is_carried_or_moves_link_by_link():
    X = np.array([[-1.0], [0.9], [-0.5]])
    result = respond(LinearPolicy([1]), X, Game({0: Feature(0.11)}), Network([[0, 1]]))
    assert result.status.tolist() == ["moved", "moved", "too_costly"]
    game = Game({0: Feature(0.11, upper=0.5)})
    assert respond(LinearPolicy([1]), X, game, Network([[0, 1]])).status.tolist() == [
        "moved",
        "carried",
        "too_costly",
    ]


def test_participation_is_the_mean_of_draws():
    X, y, _ = community()
    game, policy = Game(GAME.features, participation=0.3), LinearPolicy([1, 1, 1])
    drawn = evaluate(policy, X, y, game, Network([], draws=200), favorable=True)
    assert drawn.gamed == pytest.approx(
        evaluate(policy, X, y, game, favorable=True).gamed, abs=0.005
    )


def test_a_gnn_trains_on_some_labels_and_its_file_holds_no_graph(tmp_path):
    X, y, edges = community()
    known, network = np.arange(400) % 2 == 0, Network(edges)
    naive, model, blind = (
        StrategicClassifier(game, "gnn", favorable=True, behavior=network).fit(X, labels, known)
        for game, labels in ((Game(), y), (GAME, y), (GAME, y & known))
    )
    assert blind.policy_ == model.policy_
    assert (
        model.score(X, y, ~known) > evaluate(naive, X, y, GAME, sample_weight=~known).accuracy_after
    )
    model.save(tmp_path / "gnn.json")
    loaded = load(tmp_path / "gnn.json")
    with pytest.raises(GlimError, match="needs a graph"):
        loaded.predict(X)
    assert (loaded.set_params(behavior=network).predict(X) == model.predict(X)).all()


@pytest.mark.parametrize(
    ("policy", "behavior", "solver", "message"),
    [
        ("mlp", Network([]), "gradient", "mlp policy does not go with the network behavior"),
        ("gnn", InTheDark(), "gradient", "gnn policy does not go with the in-the-dark"),
        ("mlp", None, "attention", "attention solver trains linear policies only"),
    ],
)
def test_other_pairs_are_refused_by_name_before_the_table_is_looked_at(
    policy, behavior, solver, message
):
    with pytest.raises(GlimError, match=message):
        StrategicClassifier(GAME, policy, solver, behavior=behavior).fit(None, None)


def test_the_commands_on_a_graph(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, edges = community()
    pl.DataFrame(X, ["a", "b", "c"], orient="row").with_columns(
        y=y, node=pl.int_range(400) + 50
    ).write_csv("nodes.csv")
    np.savetxt("edges.txt", edges + 50)
    graph = ["--graph", "edges.txt", "--node-id", "node"]
    status, out, err = cli(
        "run", "nodes.csv", "--label", "y", "--favorable", "true", *graph, "--out", ".", "--json"
    )
    assert status == 0, err
    assert json.loads(out)["data"]["test_rows"] == 80
    assert cli("respond", "model.json", "nodes.csv", *graph, "--out", "gamed.csv")[0] == 0
    assert cli("predict", "model.json", "gamed.csv", *graph, "--out", "again.csv")[0] == 0
    again = pl.read_csv("again.csv")
    assert (again["accepted"] == again["glim_accepted"]).all()
    assert "--graph" in cli("predict", "model.json", "nodes.csv", "--out", "x.csv")[2]


def test_cora(cli, real_data):
    real_data("cora")
    policies = json.loads(cli("run", "cora", "--json")[1])["policies"]
    assert policies["naive"]["accuracy_before"] > 0.85 > 0.6 > policies["naive"]["accuracy_after"]
    assert policies["strategic"]["accuracy_after"] > policies["shifted"]["accuracy_after"] + 0.02
