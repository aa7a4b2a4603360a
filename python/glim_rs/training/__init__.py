"""Trains policies for a game. The optimizers themselves run in the core."""

from glim_rs.training.choose import check_trainable, fit_model, trainer_for
from glim_rs.training.rows import TrainingSet
from glim_rs.training.settings import Settings
from glim_rs.training.trainer import Trainer

__all__ = ["Settings", "Trainer", "TrainingSet", "check_trainable", "fit_model", "trainer_for"]
