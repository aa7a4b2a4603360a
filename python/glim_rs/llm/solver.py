"""A fitted language-model classifier, and the form in which a model file holds it."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs import checks
from glim_rs.behaviors import Behavior
from glim_rs.data.columns import Columns
from glim_rs.data.documents import check_version
from glim_rs.data.labels import Classes
from glim_rs.data.levels import level_name
from glim_rs.errors import GlimError
from glim_rs.game import Game
from glim_rs.llm.backends import address_of
from glim_rs.llm.cases import Layout, Row, quoted, shown_name
from glim_rs.llm.examples import Pool
from glim_rs.llm.outer import Calibration, Judge, Lessons, Verdicts
from glim_rs.llm.questions import raise_if_all_cut_off, unanswered_text
from glim_rs.llm.runner import Progress, Runner
from glim_rs.llm.settings import LanguageModel
from glim_rs.llm.stage import Stage, published_rule
from glim_rs.policies import LinearPolicy

VERSION = 1
_SENDING = ("cache", "max_cost", "price", "concurrency", "timeout", "retries", "thinking_tokens")
_NOT_SAVED = ("templates", "cache")
"""Paths on one computer; the templates' text is saved instead."""


@dataclass(frozen=True)
class Teaching:
    """What the solver is given: the published rule, its game, and the training rows."""

    rule: LinearPolicy
    game: Game
    columns: Columns
    qualified: NDArray[np.bool_]
    weights: NDArray[np.float64] | None
    classes: Classes
    label: str | None

    def lessons(self, model: LanguageModel) -> Lessons:
        other, favorable = self.classes.decisions(np.array([False, True])).tolist()
        outcomes = {
            "label": shown_name(self.label or "outcome"),
            "favorable": quoted(level_name(favorable)),
            "unfavorable": quoted(level_name(other)),
        }
        stage = Stage(self.rule, self.game, self.columns)
        return Lessons(stage, model, outcomes, self.columns, self.qualified, self.weights)


@dataclass(frozen=True)
class Decider:
    """The aware prompt. Rows further than `margin` from the rule's boundary go to the rule."""

    model: LanguageModel
    judge: Judge
    margin: float

    @classmethod
    def fit(cls, model: LanguageModel, teaching: Teaching) -> "Decider":
        lessons = teaching.lessons(model)
        with Runner(model) as runner:
            judge = lessons.judge(runner, aware=True)
        runner.raise_if_stopped("Calibration")
        return cls(model, judge, lessons.margin(model.share))

    def using(self, model: Any) -> "Decider":
        """With those settings of `model` that say how to send, which need no new fit."""
        if not isinstance(model, LanguageModel):
            return self
        changes = {name: getattr(model, name) for name in _SENDING}
        return dataclasses.replace(self, model=dataclasses.replace(self.model, **changes))

    def decide(
        self, rule: LinearPolicy, columns: Columns, progress: Progress = lambda _: None
    ) -> Verdicts:
        scores, rows = rule.decision_function(columns), self.judge.layout.rows(columns)
        with Runner(self.model, progress) as runner:
            return self._decide(runner, scores, rows)

    def scores(self, rule: LinearPolicy, columns: Columns) -> NDArray[np.float64]:
        return _complete(self.decide(rule, columns))

    def outcomes(
        self, rule: Any, game: Game, columns: Columns, behavior: Behavior | None = None
    ) -> list[NDArray[np.bool_]]:
        """Who is accepted before and after everyone has responded to the published rule."""
        people = Stage(published_rule(rule), game, columns, self.judge.layout).play(
            columns, behavior
        )
        with Runner(self.model) as runner:
            sides = [
                self._decide(runner, scores, rows)
                for scores, rows in (
                    (people.scores, people.before),
                    (people.scores_after, people.after),
                )
            ]
        return [_complete(verdicts) >= 0 for verdicts in sides]

    def _decide(self, runner: Runner, scores: NDArray[np.float64], rows: Sequence[Row]) -> Verdicts:
        close = np.flatnonzero(np.abs(scores) <= self.margin).tolist()
        answers = self.judge.ask(runner, [rows[row] for row in close], "Deciding")
        raise_if_all_cut_off(answers.each)
        asked, scores = Verdicts.of(answers.each, self.judge.calibration), scores.copy()
        scores[close] = asked.scores
        return Verdicts(scores, scores, {close[at]: why for at, why in asked.reasons.items()})

    def to_dict(self) -> dict[str, Any]:
        judge, settings = self.judge, dataclasses.asdict(self.model)
        return {
            "version": VERSION,
            "settings": {name: v for name, v in settings.items() if name not in _NOT_SAVED},
            "columns": judge.layout.keys,
            "decimals": judge.layout.decimals,
            "system": judge.system,
            "question": judge.question,
            "examples": [
                {"row": row, "original": original, "qualified": qualified}
                for row, original, qualified in zip(
                    judge.pool.rows, judge.originals, judge.pool.qualified, strict=True
                )
            ],
            "calibration": judge.calibration and dataclasses.asdict(judge.calibration),
            "margin": None if self.margin == math.inf else self.margin,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Decider":
        """Damage raises KeyError, TypeError or ValueError."""
        check_version(stored["version"], VERSION)
        model = LanguageModel(**{**stored["settings"], **dict.fromkeys(_NOT_SAVED)})
        _refuse_redirect(model)
        decimals = (d if d is None else checks.whole(d, "decimals", 0) for d in stored["decimals"])
        layout = Layout(tuple(checks.key(k, "A column") for k in stored["columns"]), (*decimals,))
        examples, line, margin = stored["examples"], stored["calibration"], stored["margin"]
        pool = Pool(
            [_row(example["row"], layout) for example in examples],
            [bool(example["qualified"]) for example in examples],
            model.examples,
            model.selection == "nearest" and bool(examples),
            model.seed,
        )
        if not isinstance(stored["system"], str) or not isinstance(stored["question"], str):
            raise ValueError("its prompt is not text")
        judge = Judge(
            layout,
            stored["system"],
            stored["question"],
            pool,
            [_row(example["original"], layout) for example in examples],
            model.batch > 1,
            line and Calibration(*(checks.finite(line[n], n) for n in ("slope", "intercept"))),
        )
        return cls(model, judge, math.inf if margin is None else checks.finite(margin, "margin"))


def _complete(verdicts: Verdicts) -> NDArray[np.float64]:
    """For callers that have no way to show an unanswered row."""
    if verdicts.reasons:
        raise GlimError(unanswered_text(verdicts.reasons))
    return verdicts.scores


def _row(cells: Any, layout: Layout) -> Row:
    return tuple(
        cell if cell is None else str(cell) if decimals is None else checks.finite(cell, "A cell")
        for cell, decimals, _ in zip(cells, layout.decimals, layout.keys, strict=True)
    )


def _refuse_redirect(model: LanguageModel) -> None:
    """A file from somebody else must not decide which host gets the user's key."""
    address = address_of(model.name, model.base_url)
    variable = address.key_variable.replace("API_KEY", "BASE_URL")
    trusted = os.environ.get(variable, "").rstrip("/") == address.url
    has_key = bool(os.environ.get(address.key_variable))
    if model.base_url and address.is_remote and has_key and not trusted:
        raise GlimError(
            f"The model would send {address.key_variable} to {address.url}. If you trust that "
            f"address, set {variable} to it."
        )
