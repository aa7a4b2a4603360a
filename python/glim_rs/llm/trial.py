"""Everything that a study asks of the model, and of its controls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glim_rs import checks
from glim_rs.behaviors import Behavior, Rational
from glim_rs.data.columns import Columns
from glim_rs.errors import GlimError
from glim_rs.llm import inner
from glim_rs.llm.cases import Row
from glim_rs.llm.examples import Pool, Vectors
from glim_rs.llm.move_report import MoveReport, report_moves
from glim_rs.llm.outer import Judge, Lessons, Verdicts
from glim_rs.llm.parsing import Answer
from glim_rs.llm.questions import Answers, ask, raise_if_all_cut_off
from glim_rs.llm.runner import Runner
from glim_rs.llm.settings import LanguageModel
from glim_rs.llm.solver import Teaching
from glim_rs.llm.stage import People
from glim_rs.odds import log_odds

MODES = ("outer", "two-stage", "unified")


@dataclass(frozen=True)
class Design:
    """In the outer mode people respond exactly, and the model's own moves are only measured, on
    `move_rows` rejected people. In the others its moves are what it then decides on.
    """

    model: LanguageModel
    mode: str = "outer"
    rows: int = 50
    move_rows: int = 8
    behavior: Behavior | None = None

    def __post_init__(self) -> None:
        checks.one_of(self.mode, "--llm-mode", MODES)
        checks.whole(self.rows, "--llm-rows")
        checks.whole(self.move_rows, "--move-rows", low=0)
        if self.mode != "outer" and self.behavior not in (None, Rational()):
            raise GlimError(f"With --llm-mode {self.mode} the model moves people: drop --behavior.")


class Trial:
    """Asks everything, the most wanted first in case the money runs out. It has no test labels."""

    def __init__(self, design: Design, teaching: Teaching, test: Columns, runner: Runner) -> None:
        self.design, self.runner = design, runner
        self.lessons = lessons = teaching.lessons(design.model)
        self._stage = stage = lessons.stage
        # A larger sample holds the smaller, and so reuses its replies.
        self._turns = np.random.default_rng([design.model.seed, 5]).permutation(test.rows)
        chosen = self._turns < design.rows
        self.positions, self._sample = np.flatnonzero(chosen), test.subset(chosen)
        self.exact = stage.play(self._sample)
        self.moves: MoveReport | None = None
        self._lost: dict[int, str] = {}
        self.verdicts: dict[str, tuple[Verdicts, Verdicts]] = {}

        self.main_stage, joint = "Aware prompt", None
        if design.mode == "outer":
            self.people = stage.play(test, design.behavior, chosen)
        elif design.mode == "two-stage":
            self._follow(self._ask_moves(self.exact.scores < 0))
        else:
            self.main_stage, joint = "Unified prompt", self._ask_unified()
        self.aware = lessons.judge(runner, aware=True)
        if joint is None:
            self.aware_answers = self._ask_judge("aware", self.aware, self.main_stage)
        else:
            self.aware_answers = self.aware.ask(runner, self.people.before, "Aware prompt")
            truthful = Verdicts.of(self.aware_answers.each, self.aware.calibration)
            self.verdicts["aware"] = truthful, joint
        raise_if_all_cut_off(self.aware_answers.each)
        self._ask_judge("unaware", lessons.judge(runner, aware=False), "Unaware prompt")
        if design.model.examples:
            self._ask_judge("no_examples", lessons.judge(runner, False, False), "No examples")
        self._add_controls()
        if design.mode == "outer" and design.move_rows and stage.movable:
            self._measure_moves(self._ask_moves(self._probed()))

    def _probed(self) -> NDArray[np.bool_]:
        """Rejected people by turns: one who has a way in, and one who has none."""
        turns, rejected = self._turns[self.positions], self.exact.scores < 0
        order = np.flatnonzero(rejected)[np.argsort(turns[rejected])]
        able = self.exact.moved[order]
        rank = np.where(able, 2 * np.cumsum(able), 2 * np.cumsum(~able) + 1)
        return np.isin(np.arange(len(turns)), order[np.argsort(rank)[: self.design.move_rows]])

    def _ask_moves(self, asked: NDArray[np.bool_]) -> dict[int, Answer | str]:
        lessons = self.lessons
        prompt = inner.moves_prompt(self._stage, lessons.wording, lessons.model, lessons.people)
        return inner.ask_moves(self.runner, prompt, self._stage, self.exact, asked)

    def _ask_unified(self) -> Verdicts:
        prompt, calibration = self.lessons.unified(self.runner)
        cases = [inner.move_case(self._stage, self.exact, r) for r in range(len(self.positions))]
        answers = ask(self.runner, prompt, cases, "Unified prompt").each
        self._follow(dict(enumerate(answers)))
        return Verdicts.of(answers, calibration)

    def _measure_moves(self, answers: Mapping[int, Answer | str]) -> People:
        proposals = inner.Proposals(self._stage, self.exact.before, answers)
        simulated = self._stage.play(self._sample, proposals)
        invalid = proposals.invalid(simulated.exact_after)
        self.moves = report_moves(self._stage, invalid, simulated, self.exact, len(answers))
        return simulated

    def _follow(self, answers: Mapping[int, Answer | str]) -> None:
        """People do what the model says. A plan has no answers, and takes the exact moves."""
        if self.runner.is_dry:
            self.people = self.exact
            return
        self.people = self._measure_moves(answers)
        self._lost = {row: f"move: {a}" for row, a in answers.items() if isinstance(a, str)}

    def _ask_judge(self, name: str, judge: Judge, stage: str) -> Answers:
        people = self.people
        answers = judge.ask(self.runner, people.after, stage)
        # Apart from the others, so that no batch shows one person both gamed and truthful.
        movers = np.flatnonzero(people.moved).tolist()
        truthful = judge.ask(self.runner, [people.before[row] for row in movers], stage).each
        replaced = dict(zip(movers, truthful, strict=True))
        before = [replaced.get(row, answer) for row, answer in enumerate(answers.each)]
        self._record(name, *(Verdicts.of(a, judge.calibration) for a in (before, answers.each)))
        return answers

    def _add_controls(self) -> None:
        people, lessons = self.people, self.lessons
        constant = np.full(len(self.positions), log_odds(lessons.base_rate))
        scores = {"majority": (constant, constant)}
        pool = lessons.pool(lessons.submitted)
        if len({pool.qualified[row] for row in pool.choose(people.before[0])}) == 2:
            regress = _regression(pool, lessons)
            scores["logistic"] = regress(people.before), regress(people.after)
        scores["gradient"] = people.scores, people.scores_after
        for name, (before, after) in scores.items():
            self._record(name, Verdicts(before, before), Verdicts(after, after))

    def _record(self, name: str, before: Verdicts, after: Verdicts) -> None:
        """Where the move is not known, no decider has an answer."""
        lost = np.isin(np.arange(len(self.positions)), list(self._lost))
        scores, ranks = (np.where(lost, np.nan, values) for values in (after.scores, after.ranks))
        self.verdicts[name] = before, Verdicts(scores, ranks, {**after.reasons, **self._lost})


def _regression(pool: Pool, lessons: Lessons) -> Callable[[Sequence[Row]], NDArray[np.float64]]:
    """Logistic regression on the examples that the aware prompt shows, told the same prior."""
    from sklearn.linear_model import LogisticRegression

    fitted: dict[tuple[int, ...], tuple[Vectors, LogisticRegression]] = {}

    def score(case: Row) -> float:
        chosen = tuple(pool.choose(case))
        if chosen not in fitted:
            rows, labels = [pool.rows[r] for r in chosen], [pool.qualified[r] for r in chosen]
            vectors, line = Vectors(rows), LogisticRegression(class_weight="balanced")
            fitted[chosen] = vectors, line.fit(vectors.of(rows), labels)
        vectors, line = fitted[chosen]
        return float(line.decision_function(vectors.of([case]))[0]) + log_odds(lessons.prior)

    return lambda cases: np.array([score(case) for case in cases])
