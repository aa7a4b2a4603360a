"""The outer stage: the model decides, with a cut-off that is fitted on spare training rows."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glim_rs.data.columns import Columns
from glim_rs.errors import warn
from glim_rs.llm.cases import Layout, Row
from glim_rs.llm.examples import POOL_ROWS_A_CLASS, Pool, draw, shuffled
from glim_rs.llm.inner import move_case, move_example, moves_form
from glim_rs.llm.parsing import Answer, Form
from glim_rs.llm.prompts import Case, Example, Prompt, Wording
from glim_rs.llm.questions import Answers, ask, raise_if_all_cut_off
from glim_rs.llm.runner import Runner
from glim_rs.llm.settings import LanguageModel
from glim_rs.llm.stage import Stage
from glim_rs.odds import log_odds

FEWEST_CALIBRATION_ROWS = 2
"""Of each class."""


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
class Verdicts:
    """One entry a row. An unanswered row has a reason, and NaN for its score."""

    scores: NDArray[np.float64]
    """At least 0 for an accepted row; plus or minus 1 where the model gave only a word."""
    ranks: NDArray[np.float64]
    """The scores before calibration, which may flatten them."""
    reasons: Mapping[int, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, answers: Sequence[Answer | str], calibration: Calibration | None) -> "Verdicts":
        scores, ranks = np.full((2, len(answers)), np.nan)
        for row, answer in enumerate(answers):
            if isinstance(answer, Answer):
                word = 1.0 if answer.accepted else -1.0
                scores[row] = ranks[row] = word if answer.score is None else answer.score
                if calibration is not None and answer.score is not None:
                    scores[row] = calibration.slope * answer.score + calibration.intercept
        reasons = {row: answer for row, answer in enumerate(answers) if isinstance(answer, str)}
        return cls(scores, ranks, reasons)


@dataclass(frozen=True)
class Judge:
    """All that deciding on a row takes; a model file stores it."""

    layout: Layout
    system: str
    question: str
    pool: Pool
    originals: Sequence[Row]
    """The true values of the pool's rows."""
    batched: bool
    calibration: Calibration | None = None

    @property
    def prompt(self) -> Prompt:
        def examples(case: Row) -> list[Example]:
            return [
                Example(
                    self.layout.text(self.pool.rows[row], self.originals[row]),
                    Answer(self.pool.qualified[row]),
                )
                for row in self.pool.choose(case)
            ]

        form = Form(decides=True, batched=self.batched)
        return Prompt(self.system, form, examples, self.pool.nearest, self.question)

    def cases(self, rows: Sequence[Row]) -> list[Case]:
        return [Case(row, self.layout.text(row)) for row in rows]

    def ask(self, runner: Runner, rows: Sequence[Row], stage: str) -> Answers:
        return ask(runner, self.prompt, self.cases(rows), stage)


class Lessons:
    """The training rows that prompts and calibration draw on, and the judges made from them."""

    def __init__(
        self,
        stage: Stage,
        model: LanguageModel,
        outcomes: Mapping[str, str],
        columns: Columns,
        qualified: NDArray[np.bool_],
        weights: NDArray[np.float64] | None,
    ) -> None:
        self.stage, self.model = stage, model
        self.wording = Wording(stage, model.templates, outcomes)
        self.prior = float(np.average(qualified, weights=weights))
        self.base_rate = float(qualified.mean())
        drawn = draw(qualified, model.seed, POOL_ROWS_A_CLASS)
        kept = np.isin(np.arange(columns.rows), drawn)
        self.people, self.qualified = stage.play(columns.subset(kept)), qualified[kept]
        plays = np.random.default_rng([model.seed, 4]).random(len(drawn)) < stage.game.participation
        self.submitted = [
            after if played else before
            for before, after, played in zip(
                self.people.before, self.people.after, plays, strict=True
            )
        ]
        self._scores = np.where(plays, self.people.scores_after, self.people.scores)

        order = np.searchsorted(np.flatnonzero(kept), drawn)
        count = min(model.examples, len(order))
        if count < model.examples:
            warn(f"There are only {count} training rows to show as examples.")
        spare = order[count : count + model.calibration_rows]
        self._spare = shuffled(spare, model.seed)
        self._words_only = False
        self._nearest = model.selection == "nearest" and count > 0
        self._shown = [
            int(row) for row in (order[~np.isin(order, spare)] if self._nearest else order[:count])
        ]

    def pool(self, rows: Sequence[Row]) -> Pool:
        shown, model = self._shown, self.model
        labels = self.qualified[shown].tolist()
        return Pool([rows[row] for row in shown], labels, model.examples, self._nearest, model.seed)

    def judge(self, runner: Runner, aware: bool, examples: bool = True) -> Judge:
        """An unaware one has seen truthful rows only, in its examples and its calibration."""
        rows = self.submitted if aware else self.people.before
        pool = self.pool(rows) if examples else Pool([], [], 0, False, 0)
        form = Form(decides=True, batched=self.model.batch > 1)
        judge = Judge(
            self.stage.layout,
            self.wording.text("aware" if aware else "unaware", form),
            self.wording.text("question"),
            pool,
            [self.people.before[row] for row in self._shown] if examples else [],
            form.batched,
        )
        cases = judge.cases([rows[row] for row in self._spare])
        calibration = self._calibrate(runner, judge.prompt, cases, is_main=aware)
        return dataclasses.replace(judge, calibration=calibration)

    def unified(self, runner: Runner) -> tuple[Prompt, Calibration | None]:
        """One prompt that asks for the move and the decision."""
        stage, people, pool = self.stage, self.people, self.pool(self.people.before)

        def examples(case: Row) -> list[Example]:
            rows = [self._shown[at] for at in pool.choose(case)]
            return [move_example(stage, people, row, bool(self.qualified[row])) for row in rows]

        form = moves_form(stage, self.model, decides=True)
        prompt = Prompt(self.wording.text("unified", form), form, examples, pool.nearest)
        cases = [move_case(stage, people, row) for row in self._spare]
        return prompt, self._calibrate(runner, prompt, cases, is_main=True)

    def margin(self, share: float) -> float:
        """The distance from the rule's boundary within which `share` of submitted rows lie."""
        if share in (0, 1):
            return math.inf if share else -1.0
        rates = np.where(self.qualified, self.base_rate, 1 - self.base_rate)
        weights = rates / np.bincount(self.qualified)[self.qualified.astype(int)]
        return float(np.quantile(abs(self._scores), share, weights=weights, method="inverted_cdf"))

    def _calibrate(
        self, runner: Runner, prompt: Prompt, cases: Sequence[Case], is_main: bool
    ) -> Calibration | None:
        if not cases or self._words_only or not runner.backend.may_give_odds:
            return None
        # The first request tells whether there are log-probabilities to pay the others for.
        answers = ask(runner, prompt, cases[: self.model.batch], "Calibration").each
        given = [answer for answer in answers if isinstance(answer, Answer)]
        if given and all(answer.score is None for answer in given):
            self._words_only = True
            return None
        answers += ask(runner, prompt, cases[self.model.batch :], "Calibration").each
        if is_main:
            raise_if_all_cut_off(answers)
        scores = np.array([getattr(answer, "score", None) for answer in answers], dtype=np.float64)
        known = np.isfinite(scores)
        qualified = self.qualified[self._spare][known]
        if np.bincount(qualified, minlength=2).min() < FEWEST_CALIBRATION_ROWS:
            if not runner.stopped:
                warn("Too few spare training rows got a score, so the model is not calibrated.")
            return None
        return Calibration.fit(scores[known], qualified, self.prior)
