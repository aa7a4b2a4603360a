"""What an experiment has to show, and the one rule that turns its cases into a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

VERDICT_RULE = (
    "Each claim has a rule, applied to every case that was measured. It is reproduced if all cases "
    "pass and no condition is stated; reproduced under stated conditions if more "
    "than half pass; and otherwise not reproduced. The rules' thresholds are ours."
)


@dataclass(frozen=True)
class Claim:
    name: str
    statement: str
    rule: str
    cases: Mapping[str, bool]
    """Whether each passes the rule."""
    measured: str
    conditions: Sequence[str] = ()
    """How our setting differs from the paper's; empty ones are dropped."""
    remedy: str = "No measurement yet."

    def judge(self, quick: bool) -> dict[str, Any]:
        failed = [case for case, passed in self.cases.items() if not passed]
        conditions, measured = [*filter(None, self.conditions)], self.measured
        if not self.cases:
            verdict, measured, conditions = "not run", self.remedy, []
        elif quick:
            verdict, conditions = "not run", ["A quick run on generated rows gives no verdict."]
        elif 2 * len(failed) >= len(self.cases):
            verdict, passed = "not reproduced", [c for c in self.cases if c not in failed]
            conditions += [f"It does hold for {'; '.join(passed)}."] * bool(passed)
        elif failed or conditions:
            verdict = "reproduced under stated conditions"
            conditions += [f"It fails for {'; '.join(failed)}."] * bool(failed)
        else:
            verdict = "reproduced"
        return {
            "name": self.name,
            "claim": self.statement,
            "rule": self.rule,
            "measured": measured,
            "verdict": verdict,
            "conditions": conditions,
            "cases": {case: bool(passed) for case, passed in self.cases.items()},
        }


@dataclass(frozen=True)
class Table:
    caption: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1
    """How many columns hold text."""


Series = Mapping[Any, Sequence[float]]
"""For each number or name along the axis, a value for each seed."""


@dataclass(frozen=True)
class Figure:
    """Lines if `along` names an axis of numbers, and otherwise dots for each name."""

    name: str
    caption: str
    value: str
    series: Mapping[str, Series]
    along: str | None = None
    log: bool = False
    """Whether the axis of numbers is logarithmic."""

    @property
    def is_empty(self) -> bool:
        """Published points are only ever shown beside ours."""
        return not any(points for name, points in self.series.items() if "published" not in name)


@dataclass(frozen=True)
class Section:
    title: str
    method: str
    claims: Sequence[Claim] = ()
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
