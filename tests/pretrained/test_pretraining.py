"""The core's forward passes beside JAX's, and the command that pretrains."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from glim_rs import Feature, Game, LinearPolicy, StrategicClassifier, metrics, respond
from glim_rs.research.attention.learned_moves import PREFIX, predicted_moves, tokens_of
from glim_rs.research.pretraining import games
from glim_rs.training.pretrained import PARTS, Columns, read_weights

jax = pytest.importorskip("jax")
from glim_rs.research.pretraining import inner, network  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")


@pytest.mark.parametrize("participation", [1, 0.4])
def test_the_policy_is_the_one_that_jax_writes(participation):
    rng = np.random.default_rng(0)
    numbers, levels = rng.normal(size=(300, 4)), rng.integers(3, size=300)
    numbers = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)
    y = numbers @ [1, -1, 0.5, 0] + levels + rng.normal(size=300) > 1
    table = pd.DataFrame(numbers, columns=[*"abcd"]).assign(e=np.array([*"xyz"])[levels])
    game = Game({"a": Feature(0.8, "up"), "b": Feature(1.5)}, participation=participation)
    model = StrategicClassifier(game, solver="pretrained", favorable=True).fit(table, y)

    # A category has two more levels, for unknown and missing values.
    X, places = np.hstack([numbers, np.eye(5)[levels], np.ones((300, 1))]), np.arange(10)
    reach, direction = 0.8 * (places == 0) + 1.5 * (places == 1), 1.0 * (places == 0)
    columns = Columns(reach, direction, (places > 3) & (places < 9), 0 * reach)
    rows = games.Rows(X, 2.0 * y - 1, np.ones(300), np.ones(300))

    def best_move(policy):
        slopes = policy * reach * (policy * direction >= 0)
        return reach * slopes / (jax.numpy.linalg.norm(slopes) + 1e-300)

    with jax.enable_x64():
        task = games.Task(rows, rows, None, columns, participation, 300.0)
        policy = network.forward({name: read_weights()[name] for name in PARTS}, task, best_move)
    np.testing.assert_allclose(model.decision_function(table), X @ np.array(policy)[-1], atol=1e-6)


def responses():
    X, policy = np.random.default_rng(0).normal(size=(400, 3)), LinearPolicy([1, -2, 0.5], -0.5)
    moves = respond(policy, X, Game({0: Feature(1), 1: Feature(0.6)})).features - X
    return X, policy.decision_function(X), moves


def test_the_predicted_moves_are_those_of_jax():
    X, scores, moves = responses()
    weights = {k.removeprefix(PREFIX): v for k, v in read_weights().items() if PREFIX in k}
    tokens, unit = tokens_of(X, scores, moves[:100], 1)
    with jax.enable_x64():
        expected = unit * np.array(inner.forward(weights, tokens, 100))
    np.testing.assert_allclose(predicted_moves(X, scores, moves[:100])[:, 1], expected, atol=1e-9)


def test_moves_are_predicted_without_the_costs():
    X, scores, moves = responses()
    assert metrics.cosine(predicted_moves(X, scores, moves[:100]), moves[100:]) > 0.9


@pytest.mark.parametrize("seed", range(40))
def test_a_generated_task_is_finite_and_has_both_classes(seed):
    task = games.task(np.random.default_rng(seed), 16, 12, 32 * (seed % 2))
    assert {*task.context.sign} == {-1, 1}
    assert all(np.isfinite(part).all() for part in jax.tree.leaves(task))


def test_the_command_writes_weights_and_goes_on_from_its_checkpoints(tmp_path):
    code = (
        "import runpy; from glim_rs.research.pretraining import inner, outer\n"
        "inner.SHAPES[:], outer.SHAPES[:] = [(8, 2)], [(16, 4, 16, 2)]\n"
        "runpy.run_module('glim_rs.research.pretraining', run_name='__main__')"
    )
    written = []
    for _ in range(2):
        command = [sys.executable, "-c", code, "--steps", "6", "--out", tmp_path]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        written.append(read_weights.__wrapped__(tmp_path / "pretrained.safetensors"))
    assert "0/6" not in done.stderr
    assert {k: v.shape for k, v in written[0].items()} == {
        k: v.shape for k, v in read_weights().items()
    }
    assert all((written[0][name] == written[1][name]).all() for name in written[0])
