"""A policy, with what it was trained for and where it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from glim_rs import _core
from glim_rs.behaviors import Behavior, Network
from glim_rs.behaviors.choose import checked_behavior
from glim_rs.checks import Key, counted, settle
from glim_rs.errors import GlimError
from glim_rs.game import Game
from glim_rs.game.formulas import with_derived
from glim_rs.odds import sigmoid
from glim_rs.policies import Policy, TreePolicy
from glim_rs.policies.probed import ProbedPolicy
from glim_rs.policies.stored import kind_of
from glim_rs.tables import Flags, Table, Vector, as_table
from glim_rs.tables.labels import Classes

if TYPE_CHECKING:
    from collections import Counter

    from glim_rs.llm.solver import Decider


class Verifier(Protocol):
    """The user's own model, which has the last word on every move."""

    @property
    def rows_asked(self) -> "Counter[str]": ...

    def scores(self, table: Table, /) -> Vector: ...

    def accepts(self, table: Table, /) -> Flags: ...

    def probability(self, score: float) -> float | None: ...

    def shifted(self, cutoff: float) -> "Verifier": ...


@dataclass(frozen=True, eq=False, repr=False)
class Model(Policy):
    """Trained here, read from a file, or adopted. It can be pickled if `original` can.

    Attributes:
        policy: What people's moves are searched against.
        game, behavior: Those to assume where a call gives none.
        original, verifier: What was adopted; and how it is asked, if it confirms moves.
        favorable_: By default that of `classes`. A function of rows has no classes.
        threshold: The probability from which it accepts, if that is not the original's own.
        points, approval_rate: The cut-off, if it was given so.
        shift: How far the cut-off has been raised since the policy was made, in its score.
        scaling: Of a points table: the points at its own cut-off, and for a unit of the score.
        risk_curve: Scores before any shift, and the log-odds of the unfavorable outcome at each.
        is_shifted: Whether weights, stakes or an approval rate have moved its log-odds.
        ranges: The usual range of each numeric column in training.
        trained_for: The name and parameters of the behavior in training.
        settings: The estimator's arguments other than the game and the favorable value.
        llm: If a language model decides; `policy` is then the published rule.
        reading: The options that its table was read with, which later tables need too.
    """

    policy: Policy
    classes: Classes | None = None
    game: Game | None = None
    behavior: Behavior | None = None
    _: KW_ONLY
    columns: tuple[Key, ...] | None = None
    original: Any = None
    verifier: Verifier | None = None
    description: str = ""
    favorable_: Any = None
    threshold: float | None = None
    points: float | None = None
    approval_rate: float | None = None
    shift: float = 0.0
    scaling: Any = None
    risk_curve: list[list[float]] | None = None
    is_shifted: bool = False
    ranges: Mapping[Key, Sequence[float]] = field(default_factory=dict)
    label: str | None = None
    trained_for: dict[str, Any] = field(default_factory=lambda: {"name": "rational"})
    iterations: int = 0
    converged: bool | None = None
    seconds: float = 0.0
    settings: dict[str, Any] = field(default_factory=dict)
    llm: "Decider | None" = None
    reading: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.classes is not None:
            settle(self, favorable_=self.classes.favorable)
        if self.verifier is None:
            settle(self, columns=self.policy.columns, description=_description(self.policy))

    @staticmethod
    def of(policy: Policy) -> "Model":
        return policy if isinstance(policy, Model) else Model(policy)

    @property
    def kind(self) -> str:
        """One of `POLICIES`, for a policy that can be stored."""
        return "gnn" if self.trained_for["name"] == "network" else kind_of(self.policy)

    @property
    def is_probed(self) -> bool:
        """Whether the original can only be asked."""
        return isinstance(self.policy, ProbedPolicy)

    @property
    def method(self) -> str:
        """How moves against it are found; see `describe`."""
        if self.policy._is_linear:
            return "exact"
        return "trees" if isinstance(self.policy, TreePolicy) else "probed"

    @property
    def pace(self) -> str:
        """Samples are smaller where each row's move is "searched" than where it is "exact"."""
        return "exact" if self._is_linear else "searched"

    @property
    def queries_used(self) -> int:
        """How many rows the original has been asked about."""
        return 0 if self.verifier is None else self.verifier.rows_asked.total()

    def table(self, X: Any) -> Table:
        """`X` as the model reads it."""
        table = as_table(X, self.columns).with_missing(self.reading.get("missing", ()))
        is_computed = self.game is not None and self.game.derived and not self.is_probed
        return with_derived(table, self.game, self._inputs) if is_computed else table

    def behavior_for(self, given: Behavior | None) -> Behavior:
        """The given one, or else its own, or else `Rational()`."""
        behavior = checked_behavior(self.behavior if given is None else given)
        if self.trained_for["name"] == "network" and not isinstance(behavior, Network):
            raise GlimError(
                f"The gnn policy cannot meet the {type(behavior).__name__} behavior, only Network."
            )
        return behavior

    def qualified(self, labels: NDArray[Any], favorable: Any) -> Flags:
        """Which `labels` are the favorable one. `favorable` serves a model without classes."""
        if self.classes is not None:
            return self.classes.qualified(labels)
        own = self.favorable_
        classes = Classes.of(labels, own if favorable is None else favorable)
        if own is not None and Classes.of(labels, own).favorable_index != classes.favorable_index:
            raise GlimError(f"The model was adopted with favorable={own!r}; leave it out.")
        return classes.qualified(labels)

    def decision_function(self, X: Any, *, threads: int | None = None) -> Vector:
        if self.verifier is not None and self.is_probed:
            return self.verifier.scores(self.table(X))
        return self.policy.decision_function(self.table(X), threads=threads)

    @property
    def is_calibrated(self) -> bool:
        """Whether `probability` is one less the calibrated risk."""
        return self.verifier is None and self.risk_curve is not None and self.threshold is None

    def probability(self, score: float = 0.0) -> float | None:
        """Of the favorable outcome, as the model itself gives it at that score, if it does."""
        if self.verifier is not None:
            return self.verifier.probability(score)
        if self.is_calibrated:
            return 1 - float(self.risk(np.array(score)))
        is_log_odds = self.classes is not None or self.threshold is not None
        return float(sigmoid(np.array(score + self.shift))) if is_log_odds else None

    def risk(self, scores: Vector) -> Vector:
        """The calibrated probability of the unfavorable outcome."""
        if self.risk_curve is None:
            raise GlimError(
                "This model has no calibrated risk: a language model decides, or it is from "
                "glim-rs 0.1.0 and must be trained again."
            )
        return sigmoid(np.interp(scores + self.shift, self.risk_curve[0], self.risk_curve[1]))

    @property
    def _has_proofs(self) -> bool:  # type: ignore[override]
        return self.policy._has_proofs

    @property
    def _is_linear(self) -> bool:  # type: ignore[override]
        return self.policy._is_linear

    @property
    def _inputs(self) -> Mapping[Key, Sequence[str] | None]:
        return self.policy._inputs

    def _core(self, numeric: Sequence[Key | None], categorical: Sequence[Key]) -> _core.Policy:
        return self.policy._core(numeric, categorical)

    def _shifted(self, cutoff: float) -> Self:
        verifier = self.verifier and self.verifier.shifted(cutoff)
        policy = self.policy._shifted(cutoff)
        return replace(self, policy=policy, verifier=verifier, shift=self.shift + cutoff)

    def __repr__(self) -> str:
        return f"Model({self.description}; {self.method})"


def _description(policy: Policy) -> str:
    if kind_of(policy) == "scorecard":
        return f"glim-rs, a scorecard of {counted(len(policy._inputs), 'column')}"
    if isinstance(policy, TreePolicy):
        return f"glim-rs, {counted(len(policy.trees), 'tree')}"
    return "glim-rs, linear" if policy._is_linear else "glim-rs, MLP"
