"""Gradient descent on the leaves' values, against each row's best affordable score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from glim_rs import _core
from glim_rs.game import Game
from glim_rs.policies import TreePolicy
from glim_rs.training.rows import TrainingSet
from glim_rs.training.trees.basis import LeafBasis
from glim_rs.training.trees.rows import TreeRows

STEPS = 200
BATCHES = (256, 768)
"""The least and the most rows in a batch. Small tables take small steps, or they are overfitted."""
RATE = 1e-4
"""For each row in a batch."""
THOROUGH_EFFORT = 0.05
EFFORT = 1e-6
"""The first local search alone, which nearly always finds the leaves that matter."""


@dataclass(frozen=True)
class Descent:
    """Adam in `game`. The steps, which shrink to zero, are divided among `draws` sets of rows."""

    training: TrainingSet
    game: Game
    stage: str
    batch: int
    rate: float
    steps: int
    draws: int = 1
    is_thorough: bool = False
    """Whether moves come from the full search, which is slower."""

    @classmethod
    def for_trees(cls, training: TrainingSet, rows: int, stage: str) -> "Descent":
        size = int(np.clip(rows // 16, *BATCHES))
        return cls(training, training.game, stage, size, RATE * size, STEPS)

    def run(
        self, parts: Sequence[LeafBasis], bias: float, draws: Iterable[TreeRows]
    ) -> tuple[list[LeafBasis], TreePolicy]:
        """The parts with their new parameters, and their policy."""
        training, layout = self.training, self.training.layout
        trees = [part.tree for part in parts]
        effort = THOROUGH_EFFORT if self.is_thorough else EFFORT
        policy = TreePolicy(layout.inputs, trees, bias, columns=layout.columns, effort=effort)
        basis = sparse.block_diag([part.basis for part in parts], format="coo")
        roots = np.cumsum([0, *(len(tree.value) for tree in trees)])
        owners = np.searchsorted(roots, basis.row, side="right") - 1
        places = [np.asarray(at, np.int64) for at in (owners, basis.row - roots[owners], basis.col)]
        start, limits = (np.concatenate([getattr(p, k) for p in parts]) for k in ("at", "limits"))
        done, generator = np.arange(1.0, self.steps + 1), np.random.default_rng(0)
        paces = np.minimum(np.minimum(done / 10, 1), 2 * (1 - done / self.steps))
        for rows, rates in zip(draws, np.array_split(self.rate * paces, self.draws), strict=True):
            batches = np.sort(generator.integers(rows.rows, size=(len(rates), self.batch)))
            start, bias = _core.train_leaves(
                rows.table.core,
                (rows.qualified, rows.row_weights),
                (_core.Game(*training.game_fields(self.game)), self.game._shares),
                layout.core(replace(policy, bias=bias)),
                (places, basis.data, np.column_stack([start, limits]).tolist()),
                (batches, rates.tolist(), self.is_thorough),
                lambda text: training.report(f"{self.stage}, {text}"),
            )
        found = np.split(start, np.cumsum([len(part.at) for part in parts])[:-1])
        parts = [replace(part, at=at) for part, at in zip(parts, found, strict=True)]
        return parts, replace(policy, trees=[p.valued for p in parts], bias=bias, effort=1.0)
