"""How a policy fares once people have responded."""

import dataclasses
from dataclasses import dataclass
from typing import Any

WHEN = ("before", "after")
RATES = ("accepted", "accuracy", "balanced_accuracy", "false_accept", "false_reject", "bad_rate")
AMOUNTS = ("profit", "loss", "error_cost")
METRICS = (
    *(f"{name}_{when}" for name in (*RATES, *AMOUNTS, "auc", "ks") for when in WHEN),
    *("moved", "gamed", "burden"),
)


@dataclass(frozen=True)
class Evaluation:
    """Shares in 0..1. "After" is the exact expectation over who responds.

    From `evaluate` it also has `intervals`, and each with `_before` and `_after`: `accepted`,
    `bad_rate`, `auc` and `ks`; and with stakes `profit`, `loss` and `error_cost`.

    Attributes:
        accuracy_before: Accuracy if nobody responds.
        accuracy_after, balanced_accuracy_after: After the game's population has responded.
        false_accept_after: The share of unqualified rows that are accepted.
        false_reject_after: The share of qualified rows that are rejected.
        moved: The share of all rows that move.
        gamed: The share of unqualified rows that are accepted only by moving.
        burden: Over qualified rows, the mean of the cheapest cost of acceptance, capped at 1.
        seconds: Training time; 0 for a policy that was not trained here.
    """

    accuracy_before: float
    accuracy_after: float
    balanced_accuracy_after: float
    false_accept_after: float
    false_reject_after: float
    moved: float
    gamed: float
    burden: float
    seconds: float

    def __getattr__(self, name: str) -> Any:
        if name not in METRICS and name != "intervals":
            raise AttributeError(name)
        return vars(self).get("_more", {}).get(name)

    def to_dict(self) -> dict[str, Any]:
        """Every metric that is known, and the `intervals`."""
        return {**dataclasses.asdict(self), **vars(self).get("_more", {})}

    def __repr__(self) -> str:
        shown = (item for item in self.to_dict().items() if item[0] != "intervals")
        lines = [f"    {name}={value:.4f},\n" for name, value in shown]
        return f"Evaluation(\n{''.join(lines)})"
