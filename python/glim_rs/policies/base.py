"""What every policy has, and how one is matched to a table."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from glim_rs import _core, checks
from glim_rs.checks import Key
from glim_rs.errors import GlimError, warn
from glim_rs.tables import Table, as_table
from glim_rs.tables.buffers import Buffers, Schema
from glim_rs.tables.schema import KEPT_LEVELS


class Policy(ABC):
    """The type of all policies.

    Examples:
        >>> line.policy_.decision_function(X).shape
        (4000,)
    """

    columns: tuple[Key, ...] | None
    _is_linear: ClassVar[bool] = False
    _has_proofs: ClassVar[bool] = True
    """Whether a search against it can prove that it missed no move."""

    @property
    @abstractmethod
    def _inputs(self) -> Mapping[Key, Sequence[str] | None]:
        """Each column that is read, with its levels if it is categorical."""

    @abstractmethod
    def _core(self, numeric: Sequence[Key | None], categorical: Sequence[Key]) -> _core.Policy:
        """For a table with these columns, of which None stands for one that is not read."""

    @abstractmethod
    def _shifted(self, cutoff: float) -> Self:
        """The policy that accepts where this one scores at least `cutoff`."""

    def decision_function(self, X: Any, *, threads: int | None = None) -> NDArray[np.float64]:
        """The score of each row as it is given."""
        bound = BoundPolicy(self, as_table(X, self.columns))
        return bound.encode(threads).core.score(bound.core)

    def input_gradient(self, X: Any, *, threads: int | None = None) -> NDArray[np.float64]:
        """The score's derivative in each column of `X`; 0 for those that it reads as no number."""
        bound = BoundPolicy(self, as_table(X, self.columns))
        slopes = bound.encode(threads).core.slopes(bound.core)
        gradient = np.zeros((bound.table.rows, len(bound.table.keys)))
        gradient[:, list(bound.schema.numeric)] = slopes.reshape(len(gradient), -1)
        return gradient


class BoundPolicy:
    """A policy matched to one table. Numeric columns in `also` are read too, with weight 0."""

    def __init__(self, policy: Policy, table: Table, also: Iterable[int] = ()) -> None:
        inputs = policy._inputs
        keys = {table.position(key, "The policy"): key for key in inputs}
        if len(keys) < len(inputs):
            raise GlimError("The policy names one column twice, in two ways. Remove one.")
        levels = {at: found for at, key in keys.items() if (found := inputs[key]) is not None}
        # The policy's own order fixes the order of the sum, whatever the table's.
        own = {at: key for at, key in keys.items() if at not in levels}
        numeric = [*own, *sorted(set(also) - set(own))]
        self.policy, self.table, self.schema = policy, table, Schema(numeric, levels)
        self.core = policy._core([*map(own.get, numeric)], [keys[at] for at in levels])

    def encode(self, threads: int | None) -> Buffers:
        buffers = self.table.encode(self.schema, threads)
        unseen = [
            f"{checks.listing(unknown, 5)} in column {self.table.keys[at]!r}"
            for at, levels in self.schema.levels.items()
            # A column with this many levels has pooled its rare ones on purpose.
            if len(levels) < KEPT_LEVELS and (unknown := self.table.coded(at, levels)[1])
        ]
        if unseen:
            listed = "; ".join(unseen)
            said = f"The policy has not seen these levels, and scores all alike: {listed}."
            # A sweep encodes one table many times.
            self.table._once(said, lambda: warn(said))
        return buffers
