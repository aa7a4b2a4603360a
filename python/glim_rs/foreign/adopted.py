"""A policy that remembers the model that it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs import _core
from glim_rs.checks import Key, counted
from glim_rs.data.columns import Columns, columns_of
from glim_rs.data.labels import Classes
from glim_rs.data.levels import LevelIndex, level_name, present
from glim_rs.errors import GlimError
from glim_rs.foreign.blackbox import BlackBox
from glim_rs.foreign.classes import check_order, chosen, label_names
from glim_rs.game import Game
from glim_rs.game.binding import BoundGame
from glim_rs.policies import LinearPolicy, MLPPolicy, Policy
from glim_rs.policies.trees import TreePolicy

MAX_CODES = 1000
"""A numeric column with up to this many values may hold the codes of a `Choice`."""


@dataclass(frozen=True, eq=False, repr=False)
class Adopted(Policy):
    """Made by `adopt`. It can be pickled if `model` can."""

    model: Any
    rule: Policy
    """What the core plays against."""
    description: str
    black_box: BlackBox | None = None
    """Confirms moves; None for our own policies."""
    _classes: Classes | None = None
    favorable_: Any = None
    threshold: float | None = None
    columns: tuple[Key, ...] | None = None
    game_: Game | None = None
    """This and the next three are those of a fitted model of ours."""
    behavior: Any = None
    policy: str | None = None
    seconds_: float = 0.0

    @property
    def method(self) -> str:
        return "probed" if isinstance(self.rule, ProbedPolicy) else describe(self.rule)[1]

    @property
    def is_ours(self) -> bool:
        return isinstance(getattr(self.model, "policy_", self.model), Policy)

    @property
    def queries_used(self) -> int:
        """How many rows the model has been asked about."""
        return 0 if self.black_box is None else self.black_box.rows_asked.total()

    def with_labels(self, labels: Any, X: Any = None) -> Self:
        """With the label's values as the names of the classes, if those have none."""
        if self._classes is None or self.black_box is None:
            return self
        names = label_names(self._classes.values, labels, self.black_box.library)
        if names is self._classes.values:
            return self
        classes = Classes(names, self._classes.favorable_index)
        if X is not None:
            check_order(classes, labels, self.decision_function(X))
        return replace(self, _classes=classes, favorable_=classes.favorable)

    def classes_for(self, favorable: Any) -> Classes | None:
        """Its `Classes`, if any. `favorable` must be None, or agree with them."""
        known, box = self._classes, self.black_box
        if known is None or favorable is None:
            return known
        own = known.values if box is None or self.is_ours else np.array(box.classes)
        if chosen(own, known.values, favorable).favorable_index != known.favorable_index:
            how = "trained" if self.is_ours else "adopted"
            raise GlimError(
                f"The model was {how} with favorable={known.favorable!r}; leave it out."
            )
        return known

    @property
    def _is_linear(self) -> bool:  # type: ignore[override]
        return self.rule._is_linear

    @property
    def _is_exhaustive(self) -> bool:  # type: ignore[override]
        return self.rule._is_exhaustive

    @property
    def _inputs(self) -> Mapping[Key, Sequence[str] | None]:
        return self.rule._inputs

    def _core(self, numeric: Sequence[Key | None], categorical: Sequence[Key]) -> _core.Policy:
        return self.rule._core(numeric, categorical)

    def _shifted(self, cutoff: float) -> Self:
        box = self.black_box and replace(self.black_box, cutoff=self.black_box.cutoff + cutoff)
        return replace(self, rule=self.rule._shifted(cutoff), black_box=box)

    def decision_function(self, X: Any, *, threads: int | None = None) -> NDArray[np.float64]:
        if self.black_box is not None and isinstance(self.rule, ProbedPolicy):
            return self.black_box.scores(columns_of(X, self.columns))
        return super().decision_function(X, threads=threads)

    def __repr__(self) -> str:
        return f"Adopted({self.description}; {self.method})"


@dataclass(frozen=True, eq=False)
class ProbedPolicy(Policy):
    """The columns of a model that can only be asked, and the budget for asking it."""

    distinct: Mapping[Key, pl.Series | None]
    """Each column's values in the adopted table; None for numbers too varied to be levels."""
    categorical: frozenset[Key]
    queries: int
    columns: tuple[Key, ...] | None = None
    _is_exhaustive = False

    @classmethod
    def of(cls, table: Columns, queries: int, columns: tuple[Key, ...] | None) -> Self:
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

    def _core(self, numeric: Sequence[Key | None], categorical: Sequence[Key]) -> _core.Policy:
        raise GlimError("This needs a linear or tree model, but the model can only be probed.")

    def _shifted(self, cutoff: float) -> Self:
        return self


def pricing_policy(probed: ProbedPolicy, game: BoundGame, columns: Columns) -> LinearPolicy:
    """A policy on the game's columns that accepts nobody. With it the core prices moves against a
    model that it cannot score."""
    adopted = {columns.find(key): values for key, values in probed.distinct.items()}
    weights: dict[Key, Any] = {columns.keys[at]: 0.0 for at in game.features}
    for at, choice in game.choices.items():
        values = adopted.get(at)
        seen = _level_names(columns.series(at) if values is None else values)
        index = LevelIndex(seen)
        unseen = [name for name in choice.named_levels if index.find(name) is None]
        weights[columns.keys[at]] = dict.fromkeys([*seen, *unseen], 0.0)
    return LinearPolicy(weights, -1.0)


def _level_names(values: pl.Series) -> list[str]:
    return sorted({*map(level_name, present(values).drop_nulls().unique())})


def describe(policy: Any) -> tuple[str, str]:
    """What a policy is, in a few words, and how moves against it are found.

    The method is "exact" (a linear score), "trees" (a search that proves its answers or says that
    it gave up) or "probed" (a search that can miss moves, as against an MLP).
    """
    policy = getattr(policy, "policy_", policy)
    if isinstance(policy, Adopted):
        return policy.description, policy.method
    if isinstance(policy, TreePolicy):
        return f"glim-rs, {counted(len(policy.trees), 'tree')}", "trees"
    if isinstance(policy, LinearPolicy):
        return "glim-rs, linear", "exact"
    if isinstance(policy, MLPPolicy):
        return "glim-rs, MLP", "probed"
    raise GlimError(
        f"describe takes a policy, such as adopt(model, X), not {type(policy).__name__}."
    )
