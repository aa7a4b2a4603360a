"""The solver whose pretrained network writes a linear policy in one forward pass."""

from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from glim_rs.behaviors import Rational
from glim_rs.behaviors.named import behavior_fields
from glim_rs.checks import listing
from glim_rs.errors import GlimError, warn
from glim_rs.game.binding import BoundGame
from glim_rs.tables import Vector
from glim_rs.training.linear import WARM_START_ROWS, LinearTrainer
from glim_rs.training.problem import context_problem
from glim_rs.training.rows import FEW_ROWS, TrainingSet
from glim_rs.training.settings import Settings
from glim_rs.training.trainer import Fit

WEIGHTS = Path(__file__).with_name("pretrained.safetensors")
HEADER = {"format": "glim-rs pretrained", "version": "1"}
PARTS = (
    "units",
    "attention",
    "values",
    "floors",
    "mix",
    "own",
    "shared",
    "state",
    "gates",
    "write",
)
"""Of a layer's weights, in the core's order."""
COSTS = ("quadratic", "l2", "linf")
MOST_COUNTED = 100_000
"""Pretraining told the network of no more rows than this."""
FAR_REACH = 4
"""In standard deviations: hardly any game in pretraining had a larger median reach."""
LAYERS_ON_ALL_ROWS = 2
"""Of a large table, the earlier layers read a sample."""


class Columns(NamedTuple):
    """What the network is told of each parameter's column."""

    reach: Any
    direction: Any
    is_indicator: Any
    is_choice: Any


@cache
def read_weights(path: Path = WEIGHTS) -> dict[str, Vector]:
    try:
        with safe_open(path, "numpy") as file:
            if not HEADER.items() <= (file.metadata() or {}).items():
                raise SafetensorError(f"it is not version {HEADER['version']} of the format")
            return {name: file.get_tensor(name).astype(np.float64) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise GlimError(
            f"Cannot read the weights {path}: {error}. Install glim-rs again."
        ) from None


class PretrainedTrainer(LinearTrainer):
    """Only the policy for the game is the network's. The baselines are the gradient solver's."""

    weights, keeps_signs = WEIGHTS, False

    def __init__(self, training: TrainingSet) -> None:
        super().__init__(training)
        training.game._one_share("The pretrained solver")
        if training.game.cost not in COSTS:
            raise GlimError(
                f"The pretrained solver was not trained for the {training.game.cost} cost, only "
                f"for {listing(COSTS)}. Use the gradient solver."
            )

    @classmethod
    def check(cls, settings: Settings) -> None:
        if not isinstance(settings.behavior, Rational):
            name = behavior_fields(settings.behavior)["name"]
            raise GlimError(
                f"The pretrained solver was not trained for the {name} behavior, only for "
                "rational people. Use the gradient solver."
            )
        for name in ("ridge", "learning_rate"):
            if getattr(settings, name) is not None:
                raise GlimError(f"The pretrained solver has no {name}. Leave it out.")

    @cached_property
    def strategic(self) -> Fit:
        """On few rows, whole steps are searched exactly, and a tuned cut-off would overfit."""
        fit = self._fit(self.by_layer[-1], len(self.by_layer) - 1, None)
        return fit if self.training.count <= FEW_ROWS else self._with_cutoff(fit)

    @cached_property
    def by_layer(self) -> Vector:
        """The parameters before the first layer, and after each."""
        training, tensors = self.training, read_weights(self.weights)
        layers = np.hstack([tensors[name].reshape(len(tensors[name]), -1) for name in PARTS])
        sampled = len(layers) - LAYERS_ON_ALL_ROWS if training.is_large else 0
        reading = (min(training.counted, MOST_COUNTED), sampled, training.count > FEW_ROWS)
        problem = context_problem(training, WARM_START_ROWS if sampled else FEW_ROWS)
        told = columns_of(training)
        reaches = told.reach[told.reach > 0]
        if any(training.game._shares) and len(reaches) and np.median(reaches) > FAR_REACH:
            warn(
                f"People can move most columns by over {FAR_REACH} standard deviations, which the "
                "pretrained solver was not trained for. Compare it with the gradient solver."
            )
        columns = [*zip(*(each.tolist() for each in told), strict=True)]
        return np.array(problem.forward_pass(layers, columns, reading))


def columns_of(training: TrainingSet) -> Columns:
    layout, game = training.layout, training.game
    costs_differ = game.cost_column is not None or training.scales is not None
    multipliers = training.sample(FEW_ROWS).table.multipliers if costs_differ else None
    scale = game.cost_scale * (1 if multipliers is None else float(np.median(multipliers)))
    reach, direction = np.zeros((2, layout.size))
    features = BoundGame(game, training.source.head).features
    for k, at in enumerate(layout.schema.numeric):
        if feature := features.get(at):
            size = np.hypot(layout.centers[k], layout.spreads[k]) if feature.relative else 1
            reach[k] = feature.reach * size / layout.spreads[k]
            direction[k] = {"up": 1, "down": -1, "both": 0}[feature.direction]
    places = np.arange(layout.size)
    is_indicator = (places >= len(layout.schema.numeric)) & (places < layout.size - 1)
    reach /= np.sqrt(scale) if game.cost == "quadratic" else scale
    return Columns(reach, direction, is_indicator, layout.choice_levels)
