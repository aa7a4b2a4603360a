"""What is known of a model that can only be asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import polars as pl

from glim_rs import _core
from glim_rs.checks import Key
from glim_rs.errors import GlimError
from glim_rs.game.binding import BoundGame
from glim_rs.policies.base import Policy
from glim_rs.policies.linear import LinearPolicy
from glim_rs.tables import Table
from glim_rs.tables.levels import LevelIndex, level_name, present

QUERIES = 500
"""How many changed copies of each row a model that cannot be imported is asked about."""
MAX_CODES = 1000
"""A numeric column with up to this many values may hold the codes of a `Choice`."""


@dataclass(frozen=True, eq=False)
class ProbedPolicy(Policy):
    """The columns of a model that can only be asked, and the budget for asking it."""

    distinct: Mapping[Key, pl.Series | None]
    """Each column's values in the adopted table; None for numbers too varied to be levels."""
    categorical: frozenset[Key]
    queries: int
    columns: tuple[Key, ...] | None = None
    _has_proofs = False

    @classmethod
    def of(cls, table: Table, queries: int, columns: tuple[Key, ...] | None) -> Self:
        keys = {at: key for key in columns or table.keys if (at := table.find(key)) is not None}
        categorical = frozenset(key for at, key in keys.items() if table.dtype(at) is None)
        distinct: dict[Key, pl.Series | None] = {}
        for at, key in keys.items():
            series = table.series(at)
            is_few = key in categorical or series.head(10 * MAX_CODES).n_unique() <= MAX_CODES
            distinct[key] = series.unique() if is_few else None
        return cls(distinct, categorical, queries, columns)

    @cached_property
    def _inputs(self) -> Mapping[Key, Sequence[str] | None]:
        return {
            key: _level_names(values) if key in self.categorical and values is not None else None
            for key, values in self.distinct.items()
        }

    def rejecting_all(self, game: BoundGame, table: Table) -> LinearPolicy:
        """A policy on the game's columns that accepts nobody. With it the core prices moves
        against a model that it cannot score."""
        adopted = {table.find(key): values for key, values in self.distinct.items()}
        weights: dict[Key, Any] = {table.keys[at]: 0.0 for at in game.features}
        for at, choice in game.choices.items():
            values = adopted.get(at)
            seen = _level_names(table.series(at) if values is None else values)
            index = LevelIndex(seen)
            unseen = [name for name in choice.named_levels if index.find(name) is None]
            weights[table.keys[at]] = dict.fromkeys([*seen, *unseen], 0.0)
        return LinearPolicy(weights, -1.0)

    def _core(self, numeric: Sequence[Key | None], categorical: Sequence[Key]) -> _core.Policy:
        raise GlimError("This needs a linear or tree model, but the model can only be probed.")

    def _shifted(self, cutoff: float) -> Self:
        return self


def _level_names(values: pl.Series) -> list[str]:
    return sorted({*map(level_name, present(values).drop_nulls().unique())})
