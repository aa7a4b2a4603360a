"""The results of a comparison."""

from dataclasses import dataclass, field
from typing import Any

from glim_rs.game import Game
from glim_rs.model import Model
from glim_rs.simulation.evaluation import Evaluation
from glim_rs.simulation.measure import NOTABLE, Measure

RESULTS_VERSION = 1
POLICY_OF_SOLVER = {
    "gradient": "strategic",
    "llm": "strategic",
    "attention": "attention",
    "pretrained": "pretrained",
}
"""The language model plays against the gradient solver's rule."""
BASELINES = ("naive", "shifted", "fixed_only")
WAYS = {
    "naive": "ignoring the game",
    "shifted": "simply moving the cut-off",
    "fixed_only": "using only the fixed columns",
}
UNFAIR_TO_HONEST = 0.05


@dataclass(frozen=True)
class Comparison:
    """All results of a run; the terminal and JSON only format them."""

    data: dict[str, Any]
    game: Game
    fixed_columns: list[Any]
    models: dict[str, Model]
    policies: dict[str, Evaluation]
    measure: Measure
    kept: dict[str, str]
    """For a solver that did no better in training than a baseline, that baseline."""
    exact: bool
    """Whether the response to every policy was."""
    agreement: dict[str, float | None] = field(
        default_factory=lambda: {"cosine_dx": None, "cosine_dy": None}
    )
    undeclared_links: list[dict[str, Any]] = field(default_factory=list)
    """As an audit's, like `pile_up`."""
    pile_up: float | None = None

    def metrics(self, name: str) -> dict[str, float]:
        return {k: v for k, v in self.policies[name].to_dict().items() if k != "intervals"}

    def lead(self, name: str, other: str) -> float:
        """By the measure, after the response."""
        return self.measure.worth(self.metrics(name)) - self.measure.worth(self.metrics(other))

    @property
    def best_baseline(self) -> str:
        trained = (name for name in BASELINES if name in self.policies)
        return max(trained, key=lambda name: self.lead(name, "naive"))

    def is_useless(self, name: str) -> bool:
        """Whether one answer for everyone is about as accurate."""
        least = {"accuracy": self.data["majority"], "balanced_accuracy": 0.5}.get(self.measure.key)
        return least is not None and self.measure.worth(self.metrics(name)) < least + NOTABLE

    @property
    def conclusion(self) -> str:
        trained = (name for name in POLICY_OF_SOLVER.values() if name in self.policies)
        solved = next(trained, "shifted")
        measure, naive, ours = self.measure, self.metrics("naive"), self.metrics(solved)
        opening = (
            f"Gaming takes the unqualified whom the naive policy accepts from "
            f"{naive['false_accept_before']:.1%} to {naive['false_accept_after']:.1%}, and its "
            f"{measure.name} from {measure.text(naive, 'before')} to {measure.text(naive)}."
        )
        if solved in self.kept:
            return (
                f"{opening} Training for the game did no better than {WAYS[self.kept[solved]]}, so "
                f"the {solved} policy is really that baseline ({measure.text(ours)})."
            )
        opening += f" Training for the game reaches {measure.text(ours)}"
        if self.is_useless(solved):
            return f"{opening}, which is no better than one answer for everyone."
        rival, notable = self.best_baseline, measure.notable(ours)
        if (lead := self.lead(solved, rival)) >= notable:
            return f"{opening}, {measure.amount(lead)} better than the best baseline."
        how = "as well" if lead > -notable else "better"
        return f"{opening}, and {WAYS[rival]} does {how} ({measure.text(self.metrics(rival))})."

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": RESULTS_VERSION,
            "data": self.data,
            "policies": {name: self.metrics(name) for name in self.policies},
            "measure": self.measure.key,
            "kept": self.kept,
            "agreement": self.agreement,
            "converged": {name: model.converged for name, model in self.models.items()},
            "behavior": self.models["naive"].trained_for,
            "exact": self.exact,
            "conclusion": self.conclusion,
            "undeclared_links": self.undeclared_links,
            "pile_up": self.pile_up,
        }
