"""The network that predicts moves, in JAX, and the generated responses that it is trained on."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from glim_rs import Feature, Game, LinearPolicy, respond
from glim_rs.behaviors import Behavior, GradientStep, InTheDark, Prospect, Rational
from glim_rs.research.attention.learned_moves import ATTENTION, HEADS, WIDTH, tokens_of
from glim_rs.research.pretraining.games import Array, task

LAYERS, HIDDEN = 4, 48
ROWS, COLUMNS, QUERIES = 320, 8, 32
SHAPES = [(24, 32), (64, 16), (160, 8)]
"""The examples of a task, and the tasks in a step."""


class Task(NamedTuple):
    tokens: Array
    moves: Array


def random_weights(random: Generator) -> dict[str, Array]:
    shapes = dict.fromkeys(ATTENTION, (WIDTH, WIDTH))
    shapes |= {"hidden": (HIDDEN, WIDTH), "output": (WIDTH, HIDDEN)}
    sizes = {"projection": 0.05, "output": 0.05}
    weights = {k: random.normal(size=(LAYERS, *v)) * sizes.get(k, 0.2) for k, v in shapes.items()}
    return weights | {"bias": np.zeros((LAYERS, HIDDEN))}


def forward(weights: dict[str, Array], tokens: Array, examples: int) -> Array:
    """As the attention engine runs these layers."""

    def layer(tokens: Array, own: dict[str, Array]) -> tuple[Array, None]:
        query, key, value = (
            (tokens @ own[name].T).reshape(len(tokens), HEADS, -1) for name in ATTENTION[:3]
        )
        attention = jax.nn.softmax(jnp.einsum("ihw,jhw->hij", query, key[:examples]))
        read = jnp.einsum("hij,jhw->ihw", attention, value[:examples]).reshape(tokens.shape)
        tokens += read @ own["projection"].T
        return tokens + jax.nn.relu(tokens @ own["hidden"].T + own["bias"]) @ own["output"].T, None

    return jax.lax.scan(layer, tokens, weights)[0][examples:, -1]


def loss(weights: dict[str, Array], task: Task) -> Array:
    predicted = forward(weights, task.tokens, len(task.tokens) - QUERIES)
    return jnp.sqrt(((predicted - task.moves) ** 2).mean() + 1e-3)


def drawing(random: Generator, games: int) -> Callable[[Generator, int], list[Task]]:
    """Draws a step's tasks from the responses in so many games."""
    responses = [own for own in (_response(random) for _ in range(games)) if own[2].any()]

    def draw(random: Generator, step: int) -> list[Task]:
        (examples, count), tasks = SHAPES[step % len(SHAPES)], list[Task]()
        while len(tasks) < count:
            rows = random.permutation(ROWS)[: examples + QUERIES]
            X, scores, moves = (own[rows] for own in responses[random.integers(len(responses))])
            if len(columns := np.flatnonzero(moves[:examples].any(axis=0))):
                column = random.choice(columns)
                tokens, unit = tokens_of(X, scores, moves[:examples], column)
                tasks.append(Task(tokens, (moves[examples:, column] / unit).clip(-6, 6)))
        return tasks

    return draw


def _response(random: Generator) -> tuple[Array, Array, Array]:
    """Rows, their scores and their moves."""
    X = task(random, ROWS, COLUMNS, 0).context.X[:, :-1].astype(np.float64)
    weights = random.normal(size=COLUMNS) * random.uniform(0.2, 1.5)
    policy = LinearPolicy(weights, -np.quantile(X @ weights, random.uniform(0.2, 0.9)) + 1e-3)
    size, is_bounded = np.exp(random.normal(-0.2, 0.6)), random.random() < 0.6
    features = {
        k: Feature(size * np.exp(random.normal() / 2), lower=X[:, k].min() if is_bounded else None)
        for k in range(random.integers(2, COLUMNS + 1))
    }
    behaviors: list[Behavior] = [
        Rational(),
        Rational(),
        GradientStep(random.uniform(0.1, 1), random.random() < 0.7),
        Prospect(random.uniform(0.2, 0.8), random.uniform(0.5, 2)),
        InTheDark(int(random.integers(8, 48))),
    ]
    game = Game(features, str(random.choice(["quadratic", "quadratic", "l2", "l1"])))
    moves = respond(policy, X, game, behaviors[random.integers(5)], threads=1).features - X
    responds = random.random((ROWS, 1)) < random.choice([1, 1, 1, random.uniform(0.3, 1)])
    return X, policy.decision_function(X), moves * responds
