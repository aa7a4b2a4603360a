"""The outer stage: the model decides, with a cut-off that is fitted on spare training rows."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from glim_rs.llm.cases import Layout, Row
from glim_rs.llm.examples import Pool
from glim_rs.llm.parsing import Answer, AnswerFormat
from glim_rs.llm.prompts import Case, Example, Prompt
from glim_rs.llm.questions import Answers, ask, reasons_of
from glim_rs.llm.runner import Runner
from glim_rs.odds import log_odds


@dataclass(frozen=True)
class Calibration:
    """Platt scaling: `slope * log-odds + intercept` is at least 0 for an accepted row."""

    slope: float
    intercept: float

    @classmethod
    def fit(
        cls, scores: NDArray[np.float64], qualified: NDArray[np.bool_], prior: float
    ) -> "Calibration":
        """`prior` is the weighted share of qualified rows in the table; the sample is balanced."""
        from sklearn.linear_model import LogisticRegression

        center, spread = float(scores.mean()), float(scores.std()) or 1.0
        standard = ((scores - center) / spread)[:, None]
        line = LogisticRegression(class_weight="balanced").fit(standard, qualified)
        slope, shift = float(line.coef_[0, 0]) / spread, log_odds(prior)
        if slope <= 0:
            # Scores that point the wrong way are noise, and must not be turned around.
            return cls(0.0, shift)
        return cls(slope, float(line.intercept_[0]) - slope * center + shift)


@dataclass(frozen=True)
class Decisions:
    """One entry a row. An unanswered row has a reason, and NaN for its score."""

    scores: NDArray[np.float64]
    """At least 0 for an accepted row; plus or minus 1 where the model gave only a word."""
    raw_scores: NDArray[np.float64]
    """The scores before calibration, which may flatten them."""
    reasons: Mapping[int, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, answers: Sequence[Answer | str], calibration: Calibration | None) -> "Decisions":
        scores, raw_scores = np.full((2, len(answers)), np.nan)
        for row, answer in enumerate(answers):
            if isinstance(answer, Answer):
                word = 1.0 if answer.accepted else -1.0
                scores[row] = raw_scores[row] = word if answer.score is None else answer.score
                if calibration is not None and answer.score is not None:
                    scores[row] = calibration.slope * answer.score + calibration.intercept
        return cls(scores, raw_scores, reasons_of(enumerate(answers)))


@dataclass(frozen=True)
class DecisionPrompt:
    """The prompt that decides on a row, and its calibration. A model file stores it."""

    layout: Layout
    system: str
    question: str
    pool: Pool
    originals: Sequence[Row]
    """The true values of the pool's rows."""
    batched: bool
    calibration: Calibration | None = None

    def as_prompt(self) -> Prompt:
        @cache
        def example(row: int) -> Example:
            text = self.layout.text(self.pool.rows[row], self.originals[row])
            return Example(text, Answer(self.pool.qualified[row]))

        def examples(case: Row) -> list[Example]:
            return [example(row) for row in self.pool.choose(case)]

        form = AnswerFormat(decides=True, batched=self.batched)
        return Prompt(self.system, form, examples, self.pool.nearest, self.question)

    def cases(self, rows: Sequence[Row]) -> list[Case]:
        return [Case(row, self.layout.text(row)) for row in rows]

    def ask(self, runner: Runner, rows: Sequence[Row], stage: str) -> Answers:
        return ask(runner, self.as_prompt(), self.cases(rows), stage)
