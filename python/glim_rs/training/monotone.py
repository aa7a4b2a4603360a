"""Columns in which more may only help, or only hurt."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from glim_rs.checks import Key
from glim_rs.errors import GlimError, warn
from glim_rs.game.binding import BoundGame
from glim_rs.policies import Tree
from glim_rs.tables import Table, Vector
from glim_rs.tables.buffers import Schema


def signs_of(game: BoundGame, table: Table, schema: Schema) -> Vector:
    """For each numeric column: 1 if the score must rise with it, -1 if fall, and else 0."""
    wanted: Mapping[Key, str] = game.game.monotone
    signs = {table.position(k, "monotone"): 1 if way == "up" else -1 for k, way in wanted.items()}
    for at in signs.keys() & schema.levels.keys():
        raise GlimError(f"monotone names {table.keys[at]!r}, a category, which has no order.")
    for column, formula in game.formulas.derived.items():
        inputs = [own for own in formula.names(old=False) if own in signs]
        if inputs and column in schema.numeric and column not in signs:
            name, derived = (table.keys[int(own)] for own in (inputs[0], column))
            warn(f"{name!r} is monotone, but also counts through {derived!r}. Constrain that too.")
    return np.array([signs.get(at, 0) for at in schema.numeric], np.float64)


def split_signs(tree: Tree, signs: Vector) -> Vector:
    """For each node, the sign of the column that it splits. Missing values have no order."""
    of_nodes = np.append(signs, 0)[np.where(tree.column < len(signs), tree.column, -1)]
    return np.where(np.abs(tree.threshold) < 1e300, of_nodes, 0)


def made_monotone(tree: Tree, signs: Vector) -> Tree:
    """Where a split's two sides overlap the wrong way, both are clipped at the middle."""
    by_node, value = split_signs(tree, signs), tree.value.copy()
    if not by_node.any():
        return tree
    leaves: dict[int, list[int]] = {}
    for node in reversed(tree._below()):
        if tree.column[node] < 0:
            leaves[node] = [node]
            continue
        low, high = leaves.pop(tree.left[node]), leaves.pop(tree.right[node])
        low, high = (high, low) if by_node[node] < 0 else (low, high)
        if by_node[node] and value[low].max() > value[high].min():
            middle = (value[low].max() + value[high].min()) / 2
            value[low], value[high] = value[low].clip(max=middle), value[high].clip(min=middle)
        leaves[node] = low + high
    return replace(tree, value=value, zero_is_missing=tree.zero_is_missing & (by_node == 0))
