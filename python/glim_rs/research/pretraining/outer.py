"""The tasks that the policy's network is trained on."""

from numpy.random import Generator

from glim_rs.research.pretraining.games import Task, task

SHAPES = [
    (16, 12, 96, 24),
    (24, 56, 96, 12),
    (64, 24, 128, 16),
    (320, 14, 0, 12),
    (56, 110, 96, 6),
    (160, 44, 160, 8),
    (512, 56, 0, 4),
    (640, 20, 256, 4),
]
"""The rows, columns and queries of a task, and the tasks in a step. Each is compiled once."""


def draw(random: Generator, step: int) -> list[Task]:
    *shape, count = SHAPES[step % len(SHAPES)]
    return [task(random, *shape) for _ in range(count)]
