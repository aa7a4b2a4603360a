"""A sum of decision trees."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np

from glim_rs import _core, checks
from glim_rs.checks import Key, settle
from glim_rs.errors import GlimError
from glim_rs.policies.base import Policy
from glim_rs.tables.levels import level_name

ZERO = float(np.float32(1e-35))
"""LightGBM takes anything this small for 0."""
_ARRAYS: dict[str, Any] = {
    "column": np.int64,
    "left": np.int64,
    "right": np.int64,
    "threshold": np.float64,
    "value": np.float64,
    "missing_left": np.bool_,
    "zero_is_missing": np.bool_,
}


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """Arrays with one entry a node; node 0 is the root.

    Args:
        column: The place in the policy's inputs of the column that is split; -1 at a leaf.
        threshold: A number goes left if it is at most this, compared in float64.
        left, right: The children.
        missing_left: Whether a missing value goes left.
        value: What a leaf adds to the score.
        left_codes: For each split on a categorical column, the places among its levels of those
            that go left. The place after the last stands for any other level.
        zero_is_missing: Whether zero goes where a missing value does, as it can in LightGBM.

    Examples:
        >>> stump = policies.Tree([0, -1, -1], [5, 0, 0], [1, 0, 0], [2, 0, 0], [0] * 3, [0, -1, 1])
        >>> stump.value[stump.right[0]].item()
        1.0
    """

    column: Any
    threshold: Any
    left: Any
    right: Any
    missing_left: Any
    value: Any
    left_codes: Mapping[int, Sequence[int]] = field(default_factory=dict)
    zero_is_missing: Any = None

    def __post_init__(self) -> None:
        try:
            if self.zero_is_missing is None:
                settle(self, zero_is_missing=np.zeros(len(self.column)))
            arrays = {name: np.array(getattr(self, name), kind) for name, kind in _ARRAYS.items()}
            codes = {int(node): [*map(int, left)] for node, left in self.left_codes.items()}
        except (TypeError, ValueError, OverflowError, AttributeError) as error:
            raise GlimError(f"A tree must be made of arrays of numbers: {error}.") from error
        shape = (max(arrays["column"].size, 1),)
        if any(array.shape != shape for array in arrays.values()):
            raise GlimError("A tree's arrays must each have one entry a node.")
        if not all(0 <= n < 2**31 for node, left in codes.items() for n in (node, *left)):
            raise GlimError("A tree's left_codes must be places among its nodes and levels.")
        settle(self, left_codes=codes, **arrays)

    def _below(self, node: int = 0) -> list[int]:
        """The node, and then all under it, level by level."""
        nodes = [node]
        for own in nodes:
            nodes += [self.left[own], self.right[own]] * int(self.column[own] >= 0)
        return nodes

    def _fields(self) -> tuple[Any, ...]:
        arrays = [getattr(self, name) for name in _ARRAYS]
        return arrays[:3], arrays[3:5], arrays[5:], self.left_codes


@dataclass(frozen=True, eq=False, repr=False)
class TreePolicy(Policy):
    """Accepts a row when `bias` and its leaves' values add up to at least 0.

    Args:
        inputs: The columns that the trees count, each with its levels, or None if it is numeric.
        columns: The order of the columns in a table that has no names.
        effort: Multiplies the work that the search for each row's move may do.

    Examples:
        >>> stump = policies.Tree([0, -1, -1], [5, 0, 0], [1, 0, 0], [2, 0, 0], [0] * 3, [0, -1, 1])
        >>> policies.TreePolicy({0: None}, [stump], 0).decision_function([[4], [6]]).tolist()
        [-1.0, 1.0]
    """

    inputs: Mapping[Any, Sequence[str] | None]
    trees: Sequence[Tree]
    bias: float = 0.0
    _: KW_ONLY
    columns: tuple[Key, ...] | None = None
    effort: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.inputs, Mapping):
            raise GlimError("inputs must be a dict from each column to its levels, or to None.")
        if not isinstance(self.trees, Sequence) or not all(isinstance(t, Tree) for t in self.trees):
            raise GlimError("trees must be a list of Tree objects.")
        inputs = {
            checks.key(key, "An input"): None if levels is None else [*map(level_name, levels)]
            for key, levels in self.inputs.items()
        }
        layout = self.columns
        if layout is None and all(isinstance(key, str) for key in inputs):
            layout = tuple(inputs)
        settle(
            self,
            inputs=inputs,
            trees=tuple(self.trees),
            bias=checks.finite(self.bias, "bias"),
            columns=tuple(checks.key(key, "A column") for key in layout) if layout else None,
            effort=checks.within(self.effort, "effort", 1e-6, 1e6),
        )

    @property
    def _inputs(self) -> Mapping[Key, Sequence[str] | None]:
        return self.inputs

    def _core(self, numeric: Sequence[Key | None], categorical: Sequence[Key]) -> _core.Policy:
        places = {key: place for place, key in enumerate([*numeric, *categorical])}
        return _core.Policy.trees(
            [tree._fields() for tree in self.trees],
            [places[key] for key in self.inputs],
            (len(numeric), [len(self.inputs[key] or ()) + 2 for key in categorical]),
            self.bias,
            self.effort,
        )

    def _shifted(self, cutoff: float) -> Self:
        return replace(self, bias=self.bias - cutoff)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.inputs)} columns, {len(self.trees)} trees)"
