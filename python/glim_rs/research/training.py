"""The loss of a table in memory, for research code that takes its own steps on it."""

from typing import Any

import numpy as np

from glim_rs import Game
from glim_rs.tables import Flags, Vector, as_table
from glim_rs.tables.labels import Classes
from glim_rs.tables.stream import Batch, Stream
from glim_rs.training import Settings, TrainingSet


def training_set(X: Any, qualified: Flags, game: Game, threads: int | None = None) -> TrainingSet:
    """The rows as `StrategicClassifier(game, favorable=True)` trains on them."""
    rows = Stream.of(Batch(as_table(X), qualified))
    return TrainingSet(rows, Classes(np.array([False, True]), 1), game, Settings(threads=threads))


def loss_and_gradient(sums: Vector) -> tuple[float, Vector]:
    """From `Objective.sums`, which gives the loss, the rows' weight, and then the gradient."""
    return float(sums[0]), sums[2:]
