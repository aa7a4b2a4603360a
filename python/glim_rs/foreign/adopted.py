"""A policy that remembers the model that it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from glim_rs import _core
from glim_rs.checks import Key, counted
from glim_rs.tables import Table, as_table
from glim_rs.tables.labels import Classes
from glim_rs.tables.levels import LevelIndex, level_name, present
from glim_rs.errors import GlimError
from glim_rs.foreign.classes import check_order, chosen, label_names
from glim_rs.foreign.judge import Judge
from glim_rs.game.binding import BoundGame
from glim_rs.policies import LinearPolicy, MLPPolicy, Policy
from glim_rs.policies.trees import TreePolicy


@dataclass(frozen=True, eq=False, repr=False)
class Adopted(Policy):
    """Made by `adopt`. It passes for a fitted model: `game_`, `behavior` and `favorable_` are those
    of `model`, or None."""

    model: Any
    rule: Policy
    """What the core plays against."""
    description: str
    judge: Judge | None = None
    """Confirms moves; None for our own policies."""
    _classes: Classes | None = None
    favorable_: Any = None
    threshold: float | None = None
    columns: tuple[Key, ...] | None = None

    @property
    def method(self) -> str:
        return "probed" if isinstance(self.rule, Opaque) else describe(self.rule)[1]

    @property
    def is_ours(self) -> bool:
        return isinstance(getattr(self.model, "policy_", self.model), Policy)

    @property
    def queries_used(self) -> int:
        """How many rows the model has been asked about."""
        return 0 if self.judge is None else self.judge.presenter.rows_asked

    def with_labels(self, labels: Any, X: Any = None) -> Self:
        """With the label's values as the names of the classes, if those have none."""
        if self._classes is None or self.judge is None:
            return self
        names = label_names(self._classes.values, labels, self.judge.presenter.subject.library)
        if names is self._classes.values:
            return self
        classes = Classes(names, self._classes.favorable_index)
        if X is not None:
            check_order(classes, labels, self.decision_function(X))
        return replace(self, _classes=classes, favorable_=classes.favorable)

    def classes_for(self, favorable: Any) -> Classes | None:
        """Its `Classes`, if any. `favorable` must be None, or agree with them."""
        known, judge = self._classes, self.judge
        if known is None or favorable is None:
            return known
        own = (
            known.values
            if judge is None or self.is_ours
            else np.array(judge.presenter.subject.classes)
        )
        if chosen(own, known.values, favorable).favorable_index != known.favorable_index:
            how = "trained" if self.is_ours else "adopted"
            raise GlimError(
                f"The model was {how} with favorable={known.favorable!r}; leave it out."
            )
        return known

    def __getattr__(self, name: str) -> Any:
        if name not in ("game_", "behavior", "policy", "seconds_"):
            raise AttributeError(name)
        absent = 0.0 if name == "seconds_" else None
        return getattr(self.model, name, absent) if self.is_ours else absent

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
        judge = self.judge and self.judge.shifted(cutoff)
        return replace(self, rule=self.rule._shifted(cutoff), judge=judge)

    def decision_function(self, X: Any, *, threads: int | None = None) -> NDArray[np.float64]:
        if self.judge is not None and isinstance(self.rule, Opaque):
            return self.judge.scores(as_table(X, self.columns))
        return super().decision_function(X, threads=threads)

    def __repr__(self) -> str:
        return f"Adopted({self.description}; {self.method})"


@dataclass(frozen=True, eq=False)
class Opaque(Policy):
    """Stands for a model that can only be asked. Its levels are those in `table`."""

    table: Table
    queries: int
    columns: tuple[Key, ...] | None = None
    _is_exhaustive = False

    @cached_property
    def _inputs(self) -> Mapping[Key, Sequence[str] | None]:
        table = self.table
        places = {key: table.find(key) for key in self.columns or table.keys}
        return {
            key: self.levels(at) if table.dtype(at) is None else None
            for key, at in places.items()
            if at is not None
        }

    def levels(self, position: int) -> list[str]:
        return sorted(
            {*map(level_name, present(self.table.series(position)).drop_nulls().unique())}
        )

    def stand_in(self, game: BoundGame, columns: Table) -> LinearPolicy:
        """A policy on the game's columns that accepts nobody, to hold moves to the game with."""
        weights: dict[Key, Any] = {columns.keys[at]: 0.0 for at in game.features}
        for at, choice in game.choices.items():
            seen = self.levels(self.table.position(columns.keys[at], "The game"))
            unseen = [name for name in choice.named_levels if LevelIndex(seen).find(name) is None]
            weights[columns.keys[at]] = dict.fromkeys([*seen, *unseen], 0.0)
        return LinearPolicy(weights, -1.0)

    def _core(self, numeric: Sequence[Key | None], categorical: Sequence[Key]) -> _core.Policy:
        raise GlimError("This needs a linear or tree model, but the model can only be probed.")

    def _shifted(self, cutoff: float) -> Self:
        return self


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
