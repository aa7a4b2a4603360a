"""Everything that a study asks of the model, and of its controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs import checks
from glim_rs.behaviors import Behavior, Rational
from glim_rs.errors import GlimError
from glim_rs.llm.cases import Row
from glim_rs.llm.decisions import DecisionPrompt, Decisions
from glim_rs.llm.examples import Pool, Vectors
from glim_rs.llm.inner import ask_moves, moves_prompt
from glim_rs.llm.move_report import MoveReport, measure_moves
from glim_rs.llm.parsing import Answer
from glim_rs.llm.questions import Answers, raise_if_all_cut_off, reasons_of
from glim_rs.llm.runner import Runner
from glim_rs.llm.sample import TrainingData, TrainingSample
from glim_rs.llm.settings import LanguageModel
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


class StudyRun:
    """Asks everything, the most wanted first in case the money runs out. It has no test labels."""

    def __init__(self, design: Design, data: TrainingData, test: Any, runner: Runner) -> None:
        self.design, self.runner = design, runner
        self.sample = sample = TrainingSample(design.model, data)
        everyone = sample.published.on(test)
        # A larger sample holds the smaller, and so reuses its replies.
        turns = np.random.default_rng([design.model.seed, 5]).permutation(len(everyone))
        chosen = turns < design.rows
        self.positions = np.flatnonzero(chosen)
        self.people = self.exact = everyone.subset(chosen).respond()
        self.moves: MoveReport | None = None
        self._lost: dict[int, str] = {}
        self.decisions: dict[str, tuple[Decisions, Decisions]] = {}
        """By decider, before and after the response."""

        if design.mode == "unified":
            self._ask_unified()
        else:
            if design.mode == "outer":
                self.people = everyone.respond(design.behavior, chosen)
            else:
                self._follow(self._ask_moves(np.flatnonzero(self.exact.scores < 0)))
            self.aware = sample.decision_prompt(runner, aware=True)
            self.aware_answers = self._ask_prompt("aware", self.aware, "Aware prompt")
        raise_if_all_cut_off(self.aware_answers.each)
        self._ask_prompt("unaware", sample.decision_prompt(runner, aware=False), "Unaware prompt")
        if design.model.examples:
            self._ask_prompt(
                "no_examples", sample.decision_prompt(runner, False, False), "No examples"
            )
        self._add_controls()
        if design.mode == "outer" and design.move_rows and everyone.movable:
            answers = self._ask_moves(self._rows_to_move(turns[chosen]))
            _, self.moves = measure_moves(self.exact, answers)

    def _rows_to_move(self, turns: NDArray[np.int64]) -> NDArray[np.intp]:
        """Rejected people by turns: one who has a way in, and one who has none."""
        rejected = self.exact.scores < 0
        order = np.flatnonzero(rejected)[np.argsort(turns[rejected])]
        able = self.exact.moved[order]
        rank = np.where(able, 2 * np.cumsum(able), 2 * np.cumsum(~able) + 1)
        return np.sort(order[np.argsort(rank)[: self.design.move_rows]])

    def _ask_moves(self, rows: NDArray[np.intp]) -> dict[int, Answer | str]:
        sample = self.sample
        prompt = moves_prompt(sample.published, sample.templates, sample.model, sample.people)
        return ask_moves(self.runner, prompt, self.exact, rows, "Moves")

    def _ask_unified(self) -> None:
        """The aware prompt decides on the truthful rows only."""
        runner, rows = self.runner, np.arange(len(self.positions))
        prompt, calibration = self.sample.unified(runner)
        answers = ask_moves(runner, prompt, self.exact, rows, "Unified prompt")
        self._follow(answers)
        self.aware = self.sample.decision_prompt(runner, aware=True)
        self.aware_answers = self.aware.ask(runner, self.people.before, "Aware prompt")
        before = Decisions.of(self.aware_answers.each, self.aware.calibration)
        self.decisions["aware"] = before, Decisions.of([*answers.values()], calibration)

    def _follow(self, answers: Mapping[int, Answer | str]) -> None:
        """People do what the model says. A dry run has no answers, and keeps the exact moves."""
        if not self.runner.is_dry:
            self.people, self.moves = measure_moves(self.exact, answers)
            self._lost = {row: f"move: {why}" for row, why in reasons_of(answers.items()).items()}

    def _ask_prompt(self, name: str, prompt: DecisionPrompt, stage: str) -> Answers:
        people = self.people
        answers = prompt.ask(self.runner, people.after, stage)
        # Apart from the others, so that no batch shows one person both gamed and truthful.
        movers = np.flatnonzero(people.moved).tolist()
        truthful = prompt.ask(self.runner, [people.before[row] for row in movers], stage).each
        replaced = dict(zip(movers, truthful, strict=True))
        before = [replaced.get(row, answer) for row, answer in enumerate(answers.each)]
        self._record(name, *(Decisions.of(a, prompt.calibration) for a in (before, answers.each)))
        return answers

    def _add_controls(self) -> None:
        people, sample = self.people, self.sample
        scores = {"majority": np.full((2, len(self.positions)), log_odds(sample.base_rate))}
        pool = sample.pool(sample.submitted)
        if len({pool.qualified[row] for row in pool.choose(people.before[0])}) == 2:
            both = _regression_scores(pool, people.before + people.after)
            scores["logistic"] = both.reshape(2, -1) + log_odds(sample.prior)
        scores["gradient"] = np.stack([people.scores, people.scores_after])
        for name, (before, after) in scores.items():
            self._record(name, Decisions(before, before), Decisions(after, after))

    def _record(self, name: str, before: Decisions, after: Decisions) -> None:
        """Where the move is not known, no decider has an answer."""
        lost = np.isin(np.arange(len(self.positions)), list(self._lost))
        scores, raw = (np.where(lost, np.nan, s) for s in (after.scores, after.raw_scores))
        self.decisions[name] = before, Decisions(scores, raw, {**after.reasons, **self._lost})


def _regression_scores(pool: Pool, cases: Sequence[Row]) -> NDArray[np.float64]:
    """By logistic regression on the examples that the aware prompt shows each case."""
    from sklearn.linear_model import LogisticRegression

    groups: dict[tuple[int, ...], list[int]] = {}
    for at, case in enumerate(cases):
        groups.setdefault(tuple(pool.choose(case)), []).append(at)
    scores = np.empty(len(cases))
    for chosen, members in groups.items():
        rows, labels = [pool.rows[r] for r in chosen], [pool.qualified[r] for r in chosen]
        vectors = Vectors(rows)
        line = LogisticRegression(class_weight="balanced").fit(vectors.of(rows), labels)
        scores[members] = line.decision_function(vectors.of([cases[at] for at in members]))
    return scores
