"""The published rule and its game, on a table. No other module here reads or simulates a table."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.behaviors import Behavior
from glim_rs.errors import GlimError
from glim_rs.game import Feature, Game
from glim_rs.game.binding import BoundGame
from glim_rs.game.formulas import with_derived
from glim_rs.llm.cases import Cell, Layout, Row, decimals_of
from glim_rs.policies import LinearPolicy
from glim_rs.simulation import Simulation
from glim_rs.tables import Table, as_table
from glim_rs.tables.levels import level_name, present


@dataclass(frozen=True)
class Responses:
    """Rows before and after they respond to the published rule. Nothing here comes from a label."""

    published: "PublishedGame"
    before: list[Row]
    after: list[Row]
    """Rounded as a prompt shows them."""
    exact_after: list[Row]
    scores: NDArray[np.float64]
    """Under the published rule, before the response."""
    scores_after: NDArray[np.float64]
    multipliers: NDArray[np.float64] | None
    moved: NDArray[np.bool_]
    accepted: NDArray[np.bool_]
    cost: NDArray[np.float64]


class PublishedGame:
    """`weighted` and `movable` are keyed by index in the layout, by default that of `table`."""

    def __init__(self, rule: Any, game: Game, table: Any, layout: Layout | None = None) -> None:
        if not isinstance(rule, LinearPolicy):
            raise GlimError("A language model needs a linear policy, which a prompt can spell out.")
        for key in game._one_hots:
            raise GlimError(
                f"A language model cannot play the one-hot columns of the Choice {key!r}. Join "
                "them into one column of levels."
            )
        self.rule, self.game = rule, game
        self._columns = columns = self._table(table)
        weighted = {columns.position(key, "The policy"): key for key in rule.weights}
        movable = {columns.position(key, "The game"): term for key, term in game.features.items()}
        categories = {at for at, key in weighted.items() if isinstance(rule.weights[key], Mapping)}
        shown = sorted({*weighted, *movable, *BoundGame(game, columns).formulas.positions})
        self.layout = layout or _layout(columns, shown, categories)
        positions = [columns.position(key, "The policy") for key in self.layout.keys]
        self.weighted = {positions.index(at): key for at, key in weighted.items()}
        self.movable = {positions.index(at): term for at, term in movable.items()}
        self.has_missing = [
            series.null_count() > 0 or (series.dtype.is_float() and series.is_nan().any())
            for series in map(columns.series, positions)
        ]

    def __len__(self) -> int:
        return self._columns.rows

    def on(self, table: Any) -> Self:
        """The same game and layout, on other rows."""
        other = copy.copy(self)
        other._columns = self._table(table)
        return other

    def _table(self, table: Any) -> Table:
        return with_derived(as_table(table, self.rule.columns), self.game, self.rule.weights)

    def subset(self, rows: NDArray[np.bool_]) -> Self:
        return self.on(self._columns.take(rows))

    def respond(
        self, behavior: Behavior | None = None, rows: NDArray[np.bool_] | None = None
    ) -> Responses:
        """Everyone responds, as some behaviors look at others; only `rows` are kept."""
        columns, layout = self._columns, self.layout
        response = Simulation(self.rule, columns, self.game, behavior).respond()
        multipliers = BoundGame(self.game, columns).multipliers()
        kept = np.ones(len(self), dtype=bool) if rows is None else rows
        truthful, gamed = self.subset(kept), self.on(response.features).subset(kept)
        before, scores = read_and_score(self.rule, truthful._columns, layout)
        after, scores_after = read_and_score(self.rule, gamed._columns, layout)
        return Responses(
            truthful,
            before,
            [*map(layout.rounded_move, before, after)],
            after,
            scores,
            scores_after,
            None if multipliers is None else multipliers[kept],
            response.moved[kept],
            response.accepted[kept],
            response.cost[kept],
        )

    def proposal(self, changes: Mapping[int, Mapping[int, Cell]]) -> pl.DataFrame:
        """From new cells by row and index. It is as wide as the table, which may have no names."""
        columns = self._columns
        series = [pl.Series(str(key), [None] * len(self)) for key in columns.given_keys]
        for index, term in self.movable.items():
            at = columns.position(self.layout.keys[index], "The game")
            cells = [changes.get(row, {}).get(index) for row in range(len(self))]
            dtype = pl.Float64 if isinstance(term, Feature) else pl.String
            series[at] = pl.Series(series[at].name, cells, dtype=dtype)
        return pl.DataFrame(series)


def read_and_score(rule: Any, table: Any, layout: Layout) -> tuple[list[Row], NDArray[np.float64]]:
    """The table's rows as plain values, and their scores under the rule."""
    columns = as_table(table, rule.columns)
    scores = rule.decision_function(columns)
    cells: list[list[Cell]] = []
    for key, decimals in zip(layout.keys, layout.decimals, strict=True):
        at = columns.position(key, "The policy")
        if decimals is None:
            levels = present(columns.series(at))
            cells.append([None if level is None else level_name(level) for level in levels])
            continue
        values = columns.numbers(at)
        if np.isinf(values).any():
            raise GlimError(f"Column {key!r} holds an infinite value. Replace or blank it.")
        cells.append([None if math.isnan(value) else value for value in values.tolist()])
    return list(zip(*cells, strict=True)), scores


def _layout(columns: Table, positions: list[int], categories: set[int]) -> Layout:
    decimals = (
        None if at in categories or columns.dtype(at) is None else decimals_of(columns.numbers(at))
        for at in positions
    )
    return Layout(tuple(columns.keys[at] for at in positions), tuple(decimals))
