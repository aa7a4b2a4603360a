"""Gradient descent on the leaves' values, against each row's best affordable score."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from glim_rs import _core
from glim_rs.policies import TreePolicy
from glim_rs.training.rows import TrainingSet
from glim_rs.training.trees.basis import LeafBasis
from glim_rs.training.trees.rows import TreeRows, weights_of

STEPS = 200
BATCHES = (256, 768)
"""The least and the most rows in a batch. Small tables take small steps, or they are overfitted."""
EFFORT = 1e-6
"""The first local search alone, which nearly always finds the leaves that matter."""


def descend(
    training: TrainingSet, parts: Sequence[LeafBasis], bias: float, rows: TreeRows, stage: str
) -> TreePolicy:
    layout, trees = training.layout, [part.tree for part in parts]
    start = TreePolicy(layout.inputs, trees, bias, columns=layout.columns, effort=EFFORT)
    basis = sparse.block_diag([part.basis for part in parts], format="coo")
    roots = np.cumsum([0, *(len(tree.value) for tree in trees)])
    owners = np.searchsorted(roots, basis.row, side="right") - 1
    places = [np.asarray(each, np.int64) for each in (owners, basis.row - roots[owners], basis.col)]
    size = int(np.clip(rows.rows // 16, *BATCHES))
    parameters, bias = _core.train_leaves(
        rows.table.core,
        (rows.qualified, weights_of(rows)),
        (_core.Game(*training.game_fields(training.game)), training.game.participation),
        layout.core(start),
        (places, basis.data, basis.shape[1]),
        np.sort(np.random.default_rng(0).integers(rows.rows, size=(STEPS, size))),
        lambda text: training.report(f"{stage}, {text}"),
    )
    changes = np.split(basis.tocsr() @ parameters, roots[1:-1])
    trees = [replace(t, value=t.value + change) for t, change in zip(trees, changes, strict=True)]
    return replace(start, trees=trees, bias=bias, effort=1.0)
