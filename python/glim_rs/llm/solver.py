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
from glim_rs.errors import GlimError
from glim_rs.game import Game
from glim_rs.llm.backends.address import address_of
from glim_rs.llm.cases import Layout, Row
from glim_rs.llm.decisions import Calibration, DecisionPrompt, Decisions
from glim_rs.llm.examples import Pool
from glim_rs.llm.messages import unanswered_text
from glim_rs.llm.published import PublishedGame, read_and_score
from glim_rs.llm.questions import raise_if_all_cut_off
from glim_rs.llm.runner import Progress, Runner
from glim_rs.llm.sample import TrainingData, TrainingSample
from glim_rs.llm.settings import LanguageModel
from glim_rs.tables.documents import check_version

VERSION = 1
_SENDING = ("cache", "max_cost", "price", "concurrency", "timeout", "retries", "thinking_tokens")
_NOT_SAVED = ("templates", "cache")
"""Paths on one computer; the templates' text is saved instead."""


@dataclass(frozen=True)
class Decider:
    """The aware prompt. Rows further than `margin` from the rule's boundary go to the rule."""

    model: LanguageModel
    prompt: DecisionPrompt
    margin: float

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of version 0.1.0 have another name for the prompt.
        vars(self).update({"prompt" if key == "judge" else key: v for key, v in state.items()})

    @classmethod
    def fit(cls, model: LanguageModel, data: TrainingData) -> "Decider":
        sample = TrainingSample(model, data)
        with Runner(model) as runner:
            prompt = sample.decision_prompt(runner, aware=True)
        runner.raise_if_stopped("Calibration")
        return cls(model, prompt, sample.margin(model.share))

    def using(self, model: Any) -> "Decider":
        """With those settings of `model` that say how to send, which need no new fit."""
        if not isinstance(model, LanguageModel):
            return self
        changes = {name: getattr(model, name) for name in _SENDING}
        return dataclasses.replace(self, model=dataclasses.replace(self.model, **changes))

    def decide(self, rule: Any, table: Any, progress: Progress = lambda _: None) -> Decisions:
        rows, scores = read_and_score(rule, table, self.prompt.layout)
        with Runner(self.model, progress) as runner:
            return self._decide(runner, rows, scores)

    def scores(self, rule: Any, table: Any) -> NDArray[np.float64]:
        return _complete(self.decide(rule, table))

    def outcomes(
        self, rule: Any, game: Game, table: Any, behavior: Behavior | None = None
    ) -> list[NDArray[np.bool_]]:
        """Who is accepted before and after everyone has responded to the published rule."""
        people = PublishedGame(rule, game, table, self.prompt.layout).respond(behavior)
        with Runner(self.model) as runner:
            before = self._decide(runner, people.before, people.scores)
            after = self._decide(runner, people.after, people.scores_after)
        return [_complete(before) >= 0, _complete(after) >= 0]

    def _decide(
        self, runner: Runner, rows: Sequence[Row], scores: NDArray[np.float64]
    ) -> Decisions:
        close = np.flatnonzero(np.abs(scores) <= self.margin).tolist()
        answers = self.prompt.ask(runner, [rows[row] for row in close], "Deciding").each
        raise_if_all_cut_off(answers)
        asked, scores = Decisions.of(answers, self.prompt.calibration), scores.copy()
        scores[close] = asked.scores
        return Decisions(scores, scores, {close[at]: why for at, why in asked.reasons.items()})

    def to_dict(self) -> dict[str, Any]:
        prompt, settings = self.prompt, dataclasses.asdict(self.model)
        return {
            "version": VERSION,
            "settings": {name: v for name, v in settings.items() if name not in _NOT_SAVED},
            "columns": prompt.layout.keys,
            "decimals": prompt.layout.decimals,
            "system": prompt.system,
            "question": prompt.question,
            "examples": [
                {"row": row, "original": original, "qualified": qualified}
                for row, original, qualified in zip(
                    prompt.pool.rows, prompt.originals, prompt.pool.qualified, strict=True
                )
            ],
            "calibration": prompt.calibration and dataclasses.asdict(prompt.calibration),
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
        prompt = DecisionPrompt(
            layout,
            stored["system"],
            stored["question"],
            pool,
            [_row(example["original"], layout) for example in examples],
            model.batch > 1,
            line and Calibration(*(checks.finite(line[n], n) for n in ("slope", "intercept"))),
        )
        return cls(model, prompt, math.inf if margin is None else checks.finite(margin, "margin"))


def _complete(decisions: Decisions) -> NDArray[np.float64]:
    """For callers that have no way to show an unanswered row."""
    if decisions.reasons:
        raise GlimError(unanswered_text(decisions.reasons))
    return decisions.scores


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
