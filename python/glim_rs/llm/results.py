"""What a study found: plain values, which the terminal and JSON only format."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.intervals import Interval, wilson
from glim_rs.llm.decisions import Decisions
from glim_rs.llm.move_report import MoveReport
from glim_rs.llm.runner import Spending
from glim_rs.simulation.evaluation import Evaluation


@dataclass(frozen=True)
class Result:
    """One decider on the study's rows. An unanswered row counts as an error."""

    accuracy_before: float
    accuracy_after: float
    interval: Interval
    """Wilson's, at 95%, for the accuracy after the response."""
    balanced_accuracy_after: float | None
    auc_after: float | None
    """Over the answered rows."""
    unanswered: Mapping[int, str]
    """By position among the test rows, why there is no answer, before or after the response."""


@dataclass(frozen=True)
class HybridPoint:
    """The model decides the rows closest to the published rule's boundary; the rule, the others."""

    share: float
    asked: float
    """The share of these rows that fell inside the margin, which training rows set."""
    accuracy_after: float
    tokens_per_1000_rows: float
    cost_per_1000_rows: float | None


@dataclass(frozen=True)
class Study:
    model: str
    mode: str
    responded_to: str
    rows: int
    examples: int
    selection: str
    calibrated: bool
    results: Mapping[str, Result]
    gain: float
    """The aware prompt's accuracy above the unaware one's."""
    gain_interval: Interval
    moves: MoveReport | None
    hybrid: list[HybridPoint]
    spending: Spending
    stopped: str | None
    evaluation: Evaluation

    @property
    def reasons(self) -> list[str]:
        """One for each unanswered row of each decider."""
        return [why for result in self.results.values() for why in result.unanswered.values()]

    def to_dict(self) -> dict[str, Any]:
        """Without `evaluation`, which goes with the other policies."""
        fields = dataclasses.asdict(self)
        del fields["evaluation"]
        return fields


@dataclass(frozen=True)
class Scorer:
    """Scores one decider's decisions on the same people, before and after they respond."""

    before: Decisions
    after: Decisions
    qualified: NDArray[np.bool_]
    participation: float

    def right(self, decisions: Decisions) -> NDArray[np.float64]:
        """NaN fails both comparisons."""
        scores = decisions.scores
        return np.where(self.qualified, scores >= 0, scores < 0).astype(np.float64)

    def mixed(self, before: NDArray[Any], after: NDArray[Any]) -> NDArray[np.float64]:
        """Each row's expectation over whether it takes part."""
        return np.asarray((1 - self.participation) * before + self.participation * after)

    @property
    def right_after(self) -> NDArray[np.float64]:
        return self.mixed(self.right(self.before), self.right(self.after))

    def class_mean(self, values: NDArray[Any], side: bool) -> float:
        """0 if the class is absent."""
        return float(values[self.qualified == side].sum() / max((self.qualified == side).sum(), 1))

    def result(self, positions: NDArray[np.intp]) -> Result:
        right, reasons = self.right_after, {**self.before.reasons, **self.after.reasons}
        balanced = (self.class_mean(right, False) + self.class_mean(right, True)) / 2
        return Result(
            float(self.right(self.before).mean()),
            float(right.mean()),
            wilson(float(right.mean()), len(right)),
            balanced if 0 < self.qualified.mean() < 1 else None,
            self._auc(),
            {int(positions[row]): reasons[row] for row in sorted(reasons)},
        )

    def _auc(self) -> float | None:
        from sklearn.metrics import roc_auc_score

        raw_scores = np.concatenate([self.before.raw_scores, self.after.raw_scores])
        weights = np.repeat([1 - self.participation, self.participation], len(self.qualified))
        known = ~np.isnan(raw_scores) & (weights > 0)
        labels = np.tile(self.qualified, 2)[known]
        if labels.all() or not labels.any():
            return None
        return float(roc_auc_score(labels, raw_scores[known], sample_weight=weights[known]))
