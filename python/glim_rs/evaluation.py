"""How a policy fares once people have responded."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.behaviors import Behavior
from glim_rs.behaviors.choose import behavior_for
from glim_rs.data.labels import Classes, labels_of, sample_weights
from glim_rs.encounter import Encounter
from glim_rs.errors import GlimError, warn
from glim_rs.foreign import adopt
from glim_rs.foreign.adopted import Adopted
from glim_rs.foreign.adoption import QUERIES
from glim_rs.game import Game
from glim_rs.population import burdens, fate_of


@dataclass(frozen=True)
class Evaluation:
    """Shares in 0..1. "After" is the exact expectation over who responds.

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

    def __repr__(self) -> str:
        lines = [f"    {name}={value:.4f},\n" for name, value in vars(self).items()]
        return f"Evaluation(\n{''.join(lines)})"


def evaluate(
    policy: Any,
    X: Any,
    y: Any,
    game: Game | None = None,
    behavior: Behavior | None = None,
    *,
    favorable: Any = None,
    threshold: float | None = None,
    effort: float = 1.0,
    queries: int = QUERIES,
    sample_weight: Any = None,
    threads: int | None = None,
) -> Evaluation:
    """Measure `policy` on truthful rows `X` with labels `y`, before and after they respond.

    `favorable` is the label that people want; a fitted model knows its own. The other arguments
    are those of `respond`. Labels only score the outcome: the response never sees them.
    """
    limits: dict[str, Any] = {"threshold": threshold, "effort": effort, "queries": queries}
    policy = adopt(policy, X, favorable=favorable, labels=y, **limits)
    encounter = Encounter(policy, X, game, threads)
    if getattr(getattr(policy, "model", None), "solver", None) == "llm" and not encounter.is_probed:
        warn("This measures the published rule; `score` measures the language model's decisions.")
    rows = encounter.table.columns.rows
    qualified = qualified_for(policy, y, rows, favorable)
    weights = sample_weights(sample_weight, rows)
    seconds = getattr(policy, "seconds_", 0.0)
    return measure(encounter, qualified, behavior_for(policy, behavior), weights, seconds)


def qualified_for(model: Any, y: Any, rows: int, favorable: Any) -> NDArray[np.bool_]:
    labels, trained_for = labels_of(y, rows), getattr(model, "favorable_", None)
    is_judged = isinstance(model, Adopted) and model.black_box is not None
    named: Classes | None = model.with_labels(labels).classes_for(favorable) if is_judged else None
    if named is not None:
        return named.qualified(labels)
    classes = Classes.of(labels, trained_for if favorable is None else favorable)
    own = classes if trained_for is None else Classes.of(labels, trained_for)
    if own.favorable_index != classes.favorable_index:
        raise GlimError(f"The model was trained with favorable={trained_for!r}; leave it out.")
    known = getattr(model, "_classes", None)
    return (known if isinstance(known, Classes) else classes).qualified(labels)


def measure(
    encounter: Encounter,
    qualified: NDArray[np.bool_],
    behavior: Behavior | None = None,
    weights: NDArray[np.float64] | None = None,
    seconds: float = 0.0,
    share: float | None = None,
) -> Evaluation:
    """`share` replaces the game's participation."""
    return from_tally(tally(encounter, qualified, behavior, weights, share), seconds)


def tally(
    encounter: Encounter,
    qualified: NDArray[np.bool_],
    behavior: Behavior | None = None,
    weights: NDArray[np.float64] | None = None,
    share: float | None = None,
) -> NDArray[np.float64]:
    """Sums over the unqualified rows and over the qualified, which add across blocks of rows."""
    behavior = behavior_for(None, behavior)
    fate = fate_of(encounter, behavior, share)
    each = (fate.before, fate.accepted, fate.moved, fate.gamed, burdens(encounter, behavior, fate))
    weighted = [weights, *(values if weights is None else values * weights for values in each)]
    return np.array([np.bincount(qualified, values, minlength=2) for values in weighted], float)


def from_tally(sums: NDArray[np.float64], seconds: float) -> Evaluation:
    totals, before, accepted, moved, gamed, burden = sums
    if not totals.all():
        raise GlimError("The rows to evaluate on hold one class only; both outcomes are needed.")
    after = accepted / totals
    return Evaluation(
        accuracy_before=float((totals[0] - before[0] + before[1]) / totals.sum()),
        accuracy_after=float((totals[0] - accepted[0] + accepted[1]) / totals.sum()),
        balanced_accuracy_after=float(1 - after[0] + after[1]) / 2,
        false_accept_after=float(after[0]),
        false_reject_after=float(1 - after[1]),
        moved=float(moved.sum() / totals.sum()),
        gamed=float(gamed[0] / totals[0]),
        burden=float(burden[1] / totals[1]),
        seconds=seconds,
    )
