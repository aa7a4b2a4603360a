"""python -m glim_rs.research.pretraining --out FOLDER"""

import os
from pathlib import Path
from typing import Annotated

import numpy as np
import safetensors.numpy
import typer

from glim_rs.atomic import atomic_path
from glim_rs.errors import GlimError, import_extra
from glim_rs.research.attention.learned_moves import PREFIX
from glim_rs.training.pretrained import HEADER, WEIGHTS

STEPS, RATE = 27_000, 2e-3
CORES = 2


def pretrain(
    out: Annotated[Path, typer.Option(help="For the weights, and the checkpoints to go on from.")],
    seed: Annotated[int, typer.Option(min=0)] = 0,
    steps: Annotated[int, typer.Option(min=4, help="The moves' network gets a third.")] = STEPS,
) -> None:
    """Pretrain both networks from a random start, on generated games."""
    # JAX spreads small products badly over cores, so each core gets its own tasks.
    os.environ["XLA_FLAGS"] = (
        f"--xla_force_host_platform_device_count={CORES} --xla_cpu_multi_thread_eigen=false "
        "intra_op_parallelism_threads=1"
    )
    for module in ("jax", "optax", "tqdm"):
        import_extra(module, "pretrain", "Pretraining")
    from glim_rs.research.pretraining import inner, network, outer
    from glim_rs.research.pretraining.descent import descend

    out.mkdir(parents=True, exist_ok=True)
    start, schedule = network.random_weights(np.random.default_rng(seed)), (steps, RATE, seed)
    weights = descend(network.loss, start, outer.draw, schedule, out / "policy.checkpoint")
    tensors = network.by_layer(weights)

    random, schedule = np.random.default_rng(seed), (steps // 3, RATE, seed)
    start, draw = inner.random_weights(random), inner.drawing(random, 10 + steps // 10)
    weights = descend(inner.loss, start, draw, schedule, out / "moves.checkpoint")
    tensors |= {PREFIX + name: each for name, each in weights.items()}
    with atomic_path(out / WEIGHTS.name) as path:
        safetensors.numpy.save_file(
            tensors, path, HEADER | {"seed": str(seed), "steps": str(steps)}
        )
    print(f"Wrote {out / WEIGHTS.name}. To use it, copy it to {WEIGHTS}.")


if __name__ == "__main__":
    try:
        typer.run(pretrain)
    except (GlimError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
