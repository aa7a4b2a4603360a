"""The results of a comparison."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from glim_rs.game import Game
from glim_rs.model import Model
from glim_rs.simulation.evaluation import Evaluation

RESULTS_VERSION = 1
POLICY_OF_SOLVER = {
    "gradient": "strategic",
    "llm": "strategic",
    "attention": "attention",
    "pretrained": "pretrained",
}
"""The language model plays against the gradient solver's rule."""
BASELINES = ("naive", "shifted", "fixed_only")
NOTABLE = 0.005
"""Smaller differences in accuracy are not worth a claim."""
UNFAIR_TO_HONEST = 0.05


@dataclass(frozen=True)
class Comparison:
    """All results of a run; the terminal and JSON only format them."""

    data: dict[str, Any]
    game: Game
    fixed_columns: list[Any]
    models: dict[str, Model]
    policies: dict[str, Evaluation]
    rates_before: dict[str, dict[str, float]]
    """Each policy's, if nobody responds."""
    weighted: bool
    """Whether training aimed at something other than plain accuracy."""
    exact: bool
    """Whether the response to every policy was."""
    agreement: dict[str, float | None] = field(
        default_factory=lambda: {"cosine_dx": None, "cosine_dy": None}
    )
    undeclared_links: list[dict[str, Any]] = field(default_factory=list)
    """As an audit's."""

    @property
    def best_baseline(self) -> str:
        """The most accurate one after the response."""
        trained = (name for name in BASELINES if name in self.policies)
        return max(trained, key=lambda name: self.policies[name].accuracy_after)

    @property
    def conclusion(self) -> str:
        naive = self.policies["naive"]
        after = {name: result.accuracy_after for name, result in self.policies.items()}
        solved = [name for name in POLICY_OF_SOLVER.values() if name in after] or ["shifted"]
        ours = self.policies[solved[0]]
        if self.weighted:
            return (
                f"After gaming, the naive policy accepts {naive.false_accept_after:.1%} of the "
                f"unqualified and rejects {naive.false_reject_after:.1%} of the qualified; the "
                f"{solved[0]} policy, {ours.false_accept_after:.1%} and "
                f"{ours.false_reject_after:.1%}."
            )
        change = "cuts" if naive.accuracy_before - naive.accuracy_after >= NOTABLE else "takes"
        opening = (
            f"Gaming {change} the naive policy's accuracy from {naive.accuracy_before:.1%} to "
            f"{naive.accuracy_after:.1%}; training for the game reaches {ours.accuracy_after:.1%}"
        )
        if ours.accuracy_after < self.data["majority"] + NOTABLE:
            return f"{opening}, while one answer for everyone scores {self.data['majority']:.1%}."
        rival = self.best_baseline
        lead = ours.accuracy_after - after[rival]
        if lead >= NOTABLE:
            return f"{opening}, {100 * lead:.1f} points above the best baseline."
        way = {
            "naive": "ignoring the game",
            "shifted": "simply moving the cut-off",
            "fixed_only": "using only the fixed columns",
        }[rival]
        how = "as well" if lead > -NOTABLE else "better"
        return f"{opening}, and {way} does {how} ({after[rival]:.1%})."

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": RESULTS_VERSION,
            "data": self.data,
            "policies": {name: dataclasses.asdict(e) for name, e in self.policies.items()},
            "agreement": self.agreement,
            "converged": {name: model.converged for name, model in self.models.items()},
            "behavior": self.models["naive"].trained_for,
            "exact": self.exact,
            "conclusion": self.conclusion,
            "undeclared_links": self.undeclared_links,
        }
