"""What to train, and how."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from glim_rs import checks
from glim_rs.behaviors import Behavior, Rational
from glim_rs.checks import settle
from glim_rs.errors import GlimError, named
from glim_rs.foreign.cutoffs import probability_cutoff
from glim_rs.game.rules import checked_monotone
from glim_rs.policies.stored import POLICIES

SOLVERS = ("gradient", "attention", "pretrained", "llm")
HIDDEN_UNITS = 32


@dataclass(frozen=True)
class Settings:
    """The arguments of `StrategicClassifier`, checked. A run may compare several `solvers`."""

    solvers: Sequence[str] = ("gradient", "attention")
    behavior: Behavior = field(default_factory=Rational)
    policy: Any = "linear"
    cost_scales: Sequence[float] | None = None
    hidden_units: int = HIDDEN_UNITS
    monotone: Any = None
    interactions: bool = False
    class_weight: Any = None
    false_accept_cost: float = 1.0
    false_reject_cost: float = 1.0
    approval_rate: float | None = None
    ridge: float | None = None
    max_iter: int = 500
    learning_rate: float | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        for solver in self.solvers:
            checks.one_of(solver, named("solver", "--solver"), SOLVERS)
        checks.one_of(self.kind, "The policy", POLICIES)
        settle(self, monotone=checked_monotone({} if self.monotone is None else self.monotone))
        if self.interactions and self.kind != "scorecard":
            name = named("interactions=True", "--interactions")
            raise GlimError(f"{name} goes only with the scorecard policy, not with {self.kind}.")
        probability_cutoff(approval_rate=self.approval_rate)
        settle(self, max_iter=checks.whole(self.max_iter, "max_iter"))
        if self.learning_rate is not None:
            settle(self, learning_rate=checks.positive(self.learning_rate, "learning_rate"))
        if self.ridge is not None:
            settle(self, ridge=checks.within(self.ridge, "ridge", 0))
        if self.cost_scales is not None:
            name = named("cost_scales", "--train-cost-scale")
            scales = checks.several(self.cost_scales, name)
            checked = [checks.within(scale, f"Each of {name}", 1e-6, 1e6) for scale in scales]
            settle(self, cost_scales=checked)

    @property
    def kind(self) -> str:
        return policy_name(self.policy)

    @property
    def error_costs(self) -> tuple[float, float]:
        return self.false_accept_cost, self.false_reject_cost


def policy_name(policy: Any) -> str:
    """`policy` is one of `POLICIES`, or a tree learner such as `LGBMClassifier()`."""
    if hasattr(policy, "get_params") and not isinstance(policy, type):
        return "trees"
    if not isinstance(policy, str):
        raise GlimError(
            f"The policy must be one of {checks.listing(POLICIES)}, or a tree learner such as "
            f"LGBMClassifier(), not {policy!r:.60}."
        )
    return policy
