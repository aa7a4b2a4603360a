"""The network that writes a policy, in JAX. `rust/core/src/train/pretrained` is its twin."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from glim_rs.research.pretraining.games import Array, Moves, Rows, Task

Weights = dict[str, Array]
LAYERS, WIDTH, HIDDEN = 14, 24, 48
UNITS, VALUES, PROBES, MEMORY, CHANNELS = 4, 2, 2, 6, 12
SIGNALS = VALUES + PROBES + 4 + MEMORY
OWN_INPUTS = WIDTH + CHANNELS // 2 + CHANNELS + 7
SHARED_INPUTS = 2 * WIDTH + CHANNELS // 2 + CHANNELS + 7
SHAPES = {
    "units": ((4, UNITS), 0.7),
    "attention": ((UNITS,), 0.5),
    "values": ((UNITS, VALUES), 0.5),
    "floors": ((2,), 0.1),
    "mix": ((SIGNALS, CHANNELS), 0.3),
    "own": ((OWN_INPUTS, HIDDEN), OWN_INPUTS**-0.5),
    "shared": ((SHARED_INPUTS, HIDDEN), 0.5 * SHARED_INPUTS**-0.5),
    "state": ((HIDDEN, WIDTH), 0.05),
    "gates": ((HIDDEN, CHANNELS), 0.05),
    "write": ((CHANNELS, MEMORY), 0.02),
}
"""Of each layer's weights, with their spread at the start."""


def random_weights(random: np.random.Generator) -> Weights:
    """A part that all layers have in common makes them learn faster."""
    common = {name: random.normal(size=shape) * size for name, (shape, size) in SHAPES.items()}
    own = {name: np.zeros((LAYERS, *shape)) for name, (shape, _) in SHAPES.items()}
    return {"common": common, "own": own}


def by_layer(weights: Weights) -> Weights:
    return {name: weights["common"][name] + weights["own"][name] for name in SHAPES}


def forward(layers: Weights, task: Task, move: Callable[[Array], Array] | None = None) -> Array:
    """The policy's parameters after each layer. `move` gives the rows' changes against a policy."""
    move = move or partial(best_move, task.context, task.moves)
    size = task.context.X.shape[1]
    start = (jnp.zeros((size, 1 + PROBES)), jnp.zeros((size, MEMORY)), jnp.zeros((size, WIDTH)))

    def layer(state: Any, weights: Weights) -> tuple[Any, Array]:
        sums = _read_rows(weights, task, state[0], move(state[0][:, 0]))
        state = _update_columns(weights, task, sums, *state)
        return state, state[0][:, 0]

    return jax.lax.scan(layer, start, layers)[1]


def loss(weights: Weights, task: Task) -> Array:
    """On the queries, after they respond. The sigmoid stands in for an error."""
    rows, share = task.queries, task.participation
    policy = forward(by_layer(weights), task)[-1]
    score = rows.X @ policy
    best = score + stop_gradient(best_move(rows, task.moves, policy)) @ policy
    margins = rows.sign * jnp.stack([score, best])
    losses = 0.3 * jnp.log1p(jax.nn.softplus(-margins)) + jax.nn.sigmoid(-2 * margins)
    return jnp.array([1 - share, share]) @ losses @ rows.weight / rows.weight.sum()


def best_move(rows: Rows, game: Moves, policy: Array) -> Array:
    """Close to the best affordable one. At use, the core's exact search takes its place."""
    slopes = policy * game.reach
    bound = jnp.where(slopes > 0, game.upper - rows.X, rows.X - game.lower)
    room = jnp.clip(bound, 0, jnp.where(slopes > 0, game.most_up, game.most_down))
    norm = jnp.sqrt((slopes**2).sum() + 1e-3)
    pull, budget = jnp.abs(slopes) / norm, rows.budget[:, None]
    fixed, reaches = stop_gradient(pull), room / (game.reach + 1e-9)
    level = jnp.sqrt(budget / ((fixed**2).sum() + 1e-12))
    for _ in range(2):
        is_held = level * fixed >= reaches
        held = jnp.where(is_held, reaches**2, 0).sum(axis=1, keepdims=True)
        free = jnp.where(is_held, 0, fixed**2).sum(axis=1, keepdims=True)
        level = jnp.maximum(level, jnp.sqrt(jnp.maximum(budget - held, 0) / (free + 1e-8)))
    distance = jnp.minimum(level * pull * game.reach, room)
    whole = jnp.floor(distance / (game.step + 1e-9) + 0.35) * game.step
    change = jnp.sign(slopes) * jnp.where(game.step > 0, whole, distance)

    policy = stop_gradient(policy)
    target = jax.nn.one_hot(jnp.where(game.choice > 0, policy, -1e9).argmax(), len(policy))
    switch = (target - rows.X) * game.choice
    left = jnp.sqrt(jnp.maximum(1 - game.price / rows.budget, 0))
    pays = (left > 0) & (switch @ policy > (1 - left) * (stop_gradient(change) @ policy))
    return jnp.where(pays[:, None], left[:, None] * change + switch, change)


def _read_rows(weights: Weights, task: Task, lines: Array, change: Array) -> Array:
    """Each row is two tokens, as it is and as it would move. Returns what each column gathers."""
    rows, sums, units = task.context, jnp.zeros(()), weights["units"]
    sign, mass = rows.sign[:, None], rows.weight[:, None] / rows.weight.sum()
    for has_moved, X in enumerate([rows.X, rows.X + change]):
        scores = X @ lines
        offsets = units[1] + units[2] * sign + units[3] * has_moved
        hidden = jax.nn.sigmoid(offsets - jax.nn.softplus(units[0]) * sign * scores[:, :1])
        attention = (hidden * (1 - hidden)) @ jax.nn.softplus(weights["attention"])[:, None]
        heads = [attention, sign * (hidden @ weights["values"]), attention * scores[:, 1:]]
        shares = jnp.hstack(heads) * mass * [1 - task.participation, task.participation][has_moved]
        sums += jnp.hstack([X.T @ shares, (X * X).T @ shares[:, :1]])
    return sums


def _update_columns(
    weights: Weights, task: Task, sums: Array, lines: Array, memory: Array, state: Array
) -> tuple[Array, Array, Array]:
    """Signals change sign with their column, and the gates on them do not."""
    (reach, direction, is_indicator, is_choice), count = task.columns, task.count
    size, policy = len(reach), lines[:, 0]
    is_bias, total = jnp.arange(size) == size - 1, sums[-1, 0] + 1e-5
    mean = jnp.where(is_bias, 0, sums[:, 0] / total)
    variance = jnp.maximum(sums[:, -1] / total - mean**2, 0)
    gain = jnp.sqrt(((policy * reach) ** 2).sum() + 0.01)
    floors = jnp.exp(weights["floors"])
    spread = jnp.sqrt(variance + floors[0] / (count * total) + 0.1 * floors[1] * reach**2 / gain)
    centered = jnp.where(is_bias, policy + mean @ policy, policy)
    others = [
        0.3 * centered * spread,
        3 * centered / (spread * (1 + count * total)),
        (direction + is_bias) / jnp.sqrt(count),
        0.3 * _squashed(policy * reach**2 / (gain * spread)),
    ]
    gathered = (sums[:, 1:-1] - mean[:, None] * sums[-1, 1:-1]) / (total * spread[:, None])
    signals = jnp.hstack([gathered, jnp.stack(others, axis=1), memory * spread[:, None]])
    channels = signals @ weights["mix"]

    norms = jnp.sqrt((channels**2).mean(axis=0) + 1e-6)
    products = jnp.multiply(*jnp.split(channels / norms, 2, axis=1))
    normed = state / jnp.sqrt((state**2).mean(axis=1, keepdims=True) + 1)
    facts = [jnp.log(spread) / 2, variance / spread**2, _squashed(reach / spread), _squashed(reach)]
    facts += [is_indicator, is_choice, is_bias]
    own = [
        normed,
        _squashed(products),
        jnp.log1p(count * channels**2) / 4,
        jnp.stack(facts, axis=1),
    ]
    sizes = [jnp.log(count) / 4 - 1.5, 4 / jnp.sqrt(count), jnp.log(min(size, 200)) / 2 - 1.5]
    game = [task.participation, jnp.log(gain) / 2, jnp.log(total) / 2, 1]
    shared = [normed.mean(axis=0), normed[-1], products.mean(axis=0), jnp.log(norms) / 2 + 1]
    pooled = jnp.hstack([*shared, jnp.array([*sizes, *game])])
    hidden = jax.nn.relu(jnp.hstack(own) @ weights["own"] + pooled @ weights["shared"])

    written = (channels * jax.nn.softplus(hidden @ weights["gates"])) @ weights["write"]
    memory = written / jnp.sqrt(1 + (written**2).sum(axis=0) / 25) / spread[:, None]
    change = memory[:, : 1 + PROBES]
    change = change - is_bias[:, None] * (mean @ change)
    return change.at[:, 0].add(policy), memory, state + hidden @ weights["state"]


def _squashed(values: Array) -> Array:
    return values / jnp.sqrt(1 + values**2 / 4)
