"""The inner stage: the model proposes each person's move, and the game has the last word."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.behaviors import ProposedMoves
from glim_rs.data.columns import Columns, columns_of
from glim_rs.data.levels import LevelIndex, fold, level_name
from glim_rs.errors import warn
from glim_rs.game import Feature, Game
from glim_rs.llm.cases import Cell, Row, name_of, number
from glim_rs.llm.examples import POOL_ROWS_A_CLASS, draw, shuffled
from glim_rs.llm.parsing import Answer, Form
from glim_rs.llm.prompts import Case, Example, Prompt, Wording
from glim_rs.llm.questions import ask, raise_if_all_cut_off, unanswered_text
from glim_rs.llm.runner import Runner
from glim_rs.llm.settings import LanguageModel, language_model
from glim_rs.llm.stage import People, Stage, published_rule

_POOL_ROWS = 2 * POOL_ROWS_A_CLASS


@dataclass(frozen=True, eq=False)
class SimulatedMoves(ProposedMoves):
    """A language model plays each rejected person. Rows that it leaves unanswered are listed in a
    warning, and stay.

    Args:
        model: A `LanguageModel`, or its name.
        examples_from: A table, such as the training rows, whose exact best responses serve as
            examples. Without it the prompt has none.
    """

    model: LanguageModel | str
    examples_from: Any = None

    def __post_init__(self) -> None:
        language_model(self.model, "model")

    def propose(self, policy: Any, X: Any, game: Game) -> Any:
        policy = published_rule(policy)
        model, columns = language_model(self.model, "model"), columns_of(X, policy.columns)
        source = columns
        if self.examples_from is not None:
            source = columns_of(self.examples_from, policy.columns)
        stage, shown = Stage(policy, game, source), None
        if self.examples_from is not None:
            chosen = np.random.default_rng([model.seed, 3]).permutation(source.rows) < _POOL_ROWS
            shown = stage.play(source.subset(chosen))
        people = stage.play(columns)
        prompt = moves_prompt(stage, Wording(stage, model.templates), model, shown)
        with Runner(model) as runner:
            answers = ask_moves(runner, prompt, stage, people, people.scores < 0)
        runner.raise_if_stopped("The simulation")
        lost = {row: answer for row, answer in answers.items() if isinstance(answer, str)}
        raise_if_all_cut_off(answers.values())
        if lost:
            warn(f"{unanswered_text(lost)} Those rows count as staying.")
        return Proposals(stage, people.before, answers).table(columns)


def moves_form(stage: Stage, model: LanguageModel, decides: bool) -> Form:
    names = tuple(name_of(stage.layout.keys[index]) for index in stage.movable)
    return Form(decides, names, model.batch > 1)


def move_case(stage: Stage, people: People, row: int) -> Case:
    """With the score worked out, as a model is poor at long sums."""
    notes = f"\n(score {number(people.scores[row])})"
    if people.multipliers is not None:
        notes += f"\n(cost factor {number(people.multipliers[row])})"
    return Case(people.before[row], stage.layout.text(people.before[row]) + notes)


def move_example(stage: Stage, people: People, row: int, qualified: bool | None = None) -> Example:
    layout, pairs = stage.layout, zip(people.before[row], people.after[row], strict=True)
    changes = tuple(
        (name_of(layout.keys[index]), layout.cell(index, new))
        for index, (old, new) in enumerate(pairs)
        if old != new
    )
    return Example(move_case(stage, people, row).text, Answer(qualified, changes))


def moves_prompt(
    stage: Stage, wording: Wording, model: LanguageModel, shown: People | None
) -> Prompt:
    """The examples are rejected people, of whom half move and half stay."""
    examples = []
    if shown is not None:
        rejected = np.flatnonzero(shown.scores < 0)
        rows = rejected[draw(shown.moved[rejected], model.seed, model.examples)][: model.examples]
        examples = [move_example(stage, shown, row) for row in shuffled(rows, model.seed)]
    form = moves_form(stage, model, decides=False)
    return Prompt(wording.text("moves", form), form, lambda _: examples)


def ask_moves(
    runner: Runner, prompt: Prompt, stage: Stage, people: People, asked: NDArray[np.bool_]
) -> dict[int, Answer | str]:
    rows = np.flatnonzero(asked).tolist()
    cases = [move_case(stage, people, row) for row in rows]
    return dict(zip(rows, ask(runner, prompt, cases, "Moves").each, strict=True))


class Proposals(ProposedMoves):
    """Answers that are in hand, as a behavior."""

    def __init__(
        self, stage: Stage, before: Sequence[Row], answers: Mapping[int, Answer | str]
    ) -> None:
        self._stage, self._before = stage, before
        names = [name_of(key) for key in stage.layout.keys]
        self._index = {fold(name): at for at, name in enumerate(names)}
        self._index |= {name: at for at, name in enumerate(names)}
        self._wanted: dict[int, dict[int, Cell]] = {}
        self._rejected: set[int] = set()
        """Rows with a change that cannot even be put to the core."""
        for row, answer in answers.items():
            if isinstance(answer, Answer):
                self._wanted[row] = {}
                for name, value in answer.changes:
                    self._take(row, name, value)

    def propose(self, policy: Any, X: Any, game: Game) -> Any:
        return self.table(columns_of(X, policy.columns))

    def table(self, columns: Columns) -> pl.DataFrame:
        """As wide as the table, whose columns may be known by position only."""
        layout = self._stage.layout
        series = [pl.Series(str(key), [None] * columns.rows) for key in columns.keys]
        for index, term in self._stage.movable.items():
            at = columns.position(layout.keys[index], "The game")
            cells = [self._wanted.get(row, {}).get(index) for row in range(columns.rows)]
            dtype = pl.Float64 if isinstance(term, Feature) else pl.String
            series[at] = pl.Series(series[at].name, cells, dtype=dtype)
        return pl.DataFrame(series)

    def invalid(self, repaired: Sequence[Row]) -> dict[int, bool]:
        """For each answered row, whether the game changed or refused any part of its proposal."""
        return {
            row: row in self._rejected
            or not all(_same(cell, repaired[row][index]) for index, cell in wanted.items())
            for row, wanted in self._wanted.items()
        }

    def _take(self, row: int, name: str, value: Any) -> None:
        index = self._index.get(name, self._index.get(fold(name)))
        if index is None:
            self._rejected.add(row)
            return
        layout, old = self._stage.layout, self._before[row][index]
        is_number = isinstance(self._stage.movable.get(index), Feature) or isinstance(old, float)
        cell = _as_cell(value, is_number and layout.decimals[index] is not None)
        if (cell is not None or value is None) and layout.cell(index, cell) == layout.cell(
            index, old
        ):
            return  # it repeats what the prompt showed
        if cell is None or index not in self._stage.movable or index in self._wanted[row]:
            self._rejected.add(row)
        else:
            self._wanted[row][index] = cell


def _as_cell(value: Any, is_number: bool) -> Cell:
    if not isinstance(value, str | int | float):
        return None
    if not is_number:
        return level_name(value)
    try:
        return None if isinstance(value, bool) or not math.isfinite(float(value)) else float(value)
    except (ValueError, OverflowError):
        return None


def _same(wanted: Cell, got: Cell) -> bool:
    if isinstance(wanted, float) and isinstance(got, float):
        return math.isclose(wanted, got, rel_tol=1e-6)  # a float32 column rounds
    return got is not None and LevelIndex([got]).find(wanted) is not None
