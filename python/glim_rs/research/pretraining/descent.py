"""Adam on batches of generated tasks, with a progress bar and checkpoints."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
import safetensors.numpy
from tqdm import tqdm

from glim_rs.atomic import atomic_path

Draw = Callable[[np.random.Generator, int], list[Any]]
"""Gives a step's tasks, all of one shape."""
CHECKPOINT_STEPS = 500


def descend(
    loss: Callable[[Any, Any], Any],
    weights: Any,
    draw: Draw,
    schedule: tuple[int, float, int],
    checkpoint: Path,
) -> Any:
    """`schedule` has the steps, the highest learning rate and the seed. A run with the same one
    goes on from its checkpoint."""
    steps, rate, seed = schedule
    rates = optax.warmup_cosine_decay_schedule(0, rate, steps // 40, steps, rate / 100)
    adam = optax.chain(
        optax.clip_by_global_norm(0.5), optax.adamw(rates, b2=0.98, weight_decay=0.01)
    )
    optimizer, devices = optax.apply_if_finite(adam, 100), jax.local_device_count()
    weights = jax.tree.map(np.float32, weights)
    leaves, structure = jax.tree.flatten((weights, optimizer.init(weights)))
    done, key = 0, json.dumps(schedule)
    if checkpoint.exists():
        with safetensors.safe_open(checkpoint, "numpy") as saved:
            if saved.metadata()["schedule"] == key:
                done = int(saved.metadata()["done"])
                leaves = [saved.get_tensor(str(k)) for k in range(len(leaves))]

    @partial(jax.pmap, axis_name="cores")
    def step(state: Any, tasks: Any) -> tuple[Any, Any]:
        mean = jax.value_and_grad(lambda own: jax.vmap(loss, (None, 0))(own, tasks).mean())
        value, gradient = jax.lax.pmean(mean(state[0]), "cores")  # type: ignore[no-untyped-call]
        updates, moments = optimizer.update(gradient, state[1], state[0])
        return (optax.apply_updates(state[0], updates), moments), value

    def stacked(*parts: Any) -> Any:
        return np.array(parts, np.float32).reshape(devices, -1, *np.shape(parts[0]))

    state = jax.tree.unflatten(structure, [np.stack([leaf] * devices) for leaf in leaves])
    losses = []
    for number in (bar := tqdm(range(done, steps), checkpoint.stem, steps, initial=done)):
        tasks = draw(np.random.default_rng([seed, number]), number)
        state, value = step(state, jax.tree.map(stacked, *tasks))
        losses.append(value)
        if (number + 1) % CHECKPOINT_STEPS == 0 or number + 1 == steps:
            leaves = [np.array(np.asarray(leaf)[0]) for leaf in jax.tree.leaves(state)]
            tensors = {str(k): leaf for k, leaf in enumerate(leaves)}
            with atomic_path(checkpoint) as temporary:
                notes = {"schedule": key, "done": str(number + 1)}
                safetensors.numpy.save_file(tensors, temporary, notes)
            bar.set_postfix(loss=f"{np.nanmean(losses):.4f}")
            losses.clear()
    return jax.tree.unflatten(structure, leaves)[0]
