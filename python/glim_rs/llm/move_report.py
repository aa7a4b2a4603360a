"""The model's moves, measured against the exact best response."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glim_rs.game import Feature
from glim_rs.llm.inner import Proposals
from glim_rs.llm.parsing import Answer
from glim_rs.llm.published import Responses
from glim_rs.metrics import cosine


@dataclass(frozen=True)
class MoveReport:
    """The model's moves against the exact best response. None where no row bears on a figure.

    Attributes:
        invalid: The share of answers that broke a rule of the game, and were repaired.
        over_budget: The share of answers whose repaired move costs more than the gain.
        could_move: How many of the answered rows have an affordable way in.
        success: The share of those that the model gets accepted at a cost of at most 1.
        extra_cost: Its mean cost above the cheapest, over those that it gets accepted at any cost.
        cosine: Between all moves and the exact ones, in reaches, with 1 for a switch of level.
    """

    asked: int
    unanswered: int
    invalid: float | None
    over_budget: float | None
    could_move: int
    success: float | None
    extra_cost: float | None
    cosine: float | None


def measure_moves(
    exact: Responses, answers: Mapping[int, Answer | str]
) -> tuple[Responses, MoveReport]:
    """Let people make the model's moves, and compare those with `exact`."""
    proposals = Proposals(exact, answers)
    simulated = exact.published.respond(proposals)
    invalid = proposals.invalid(simulated.exact_after)
    rows = np.array(list(invalid), dtype=np.intp)
    able = rows[exact.moved[rows]]
    accepted = able[simulated.accepted[able]]
    affordable = simulated.cost <= 1 + 1e-9
    steps = [_steps(people, rows.tolist()) for people in (simulated, exact)]
    axes = list(steps[0] | steps[1])
    return simulated, MoveReport(
        len(answers),
        len(answers) - len(rows),
        _mean(list(invalid.values())),
        _mean(~affordable[rows]),
        len(able),
        _mean((simulated.accepted & affordable)[able]),
        _mean((simulated.cost - exact.cost)[accepted]),
        cosine(*([step.get(axis, 0.0) for axis in axes] for step in steps)) if len(rows) else None,
    )


def _steps(people: Responses, rows: Sequence[int]) -> dict[Any, float]:
    steps: dict[Any, float] = {}
    for row in rows:
        for index, term in people.published.movable.items():
            old, new = people.before[row][index], people.exact_after[row][index]
            if isinstance(term, Feature) and isinstance(old, float) and isinstance(new, float):
                reach = term.reach * (abs(old) or 1 if term.relative else 1)
                steps[row, index] = (new - old) / reach
            elif old != new:
                steps[row, index, new] = 1.0
    return steps


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if len(values) else None
