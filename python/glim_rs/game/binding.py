"""A game matched to the columns of one table."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs import _core, checks
from glim_rs.errors import GlimError
from glim_rs.game.rules import Game
from glim_rs.game.terms import Choice, Feature
from glim_rs.tables import Table
from glim_rs.tables.buffers import Schema
from glim_rs.tables.levels import LevelIndex


class BoundGame:
    """`features` and `choices` are keyed by position in the table."""

    def __init__(self, game: Game, table: Table) -> None:
        if not isinstance(game, Game):
            raise GlimError(
                f"game must be a Game, not {type(game).__name__}; read_game(path) reads a file."
            )
        self.game, self._table = game, table
        terms = {table.position(key, "The game"): term for key, term in game.features.items()}
        self.cost_position = None
        if game.cost_column is not None:
            self.cost_position = table.position(game.cost_column, "The game's cost_column")
        if len(terms) < len(game.features) or self.cost_position in terms:
            raise GlimError("The game names one column twice, in two ways. Remove one.")
        self.features = {at: term for at, term in terms.items() if isinstance(term, Feature)}
        self.choices = {at: term for at, term in terms.items() if isinstance(term, Choice)}

    def multipliers(self, scales: NDArray[np.float64] | None = None) -> NDArray[np.float64] | None:
        """Each row's multiplier of cost, times its entry in `scales`."""
        if self.cost_position is None:
            return scales
        name, groups = self.game.cost_column, self.game.cost_groups
        if groups is not None:
            codes, unknown = self._table.coded(self.cost_position, list(groups))
            if unknown:
                raise GlimError(
                    f"cost_groups has no multiplier for {checks.listing(unknown)} in column "
                    f"{name!r}. Give every group one."
                )
            values = np.array([*groups.values(), np.nan, np.nan])[codes]
        elif self._table.dtype(self.cost_position) is None:
            raise GlimError(
                f"cost_column {name!r} does not hold numbers. If it holds groups, give each its "
                "multiplier in cost_groups."
            )
        else:
            values = self._table.numbers(self.cost_position).astype(np.float64, copy=False)
        bad = ~((values >= 1e-12) & (values <= 1e12))
        if bad.any():
            raise GlimError(
                f"cost_column {name!r} must give every row a positive multiplier (1e-12 to 1e12), "
                f"but row {bad.argmax()} (counting from 0) has {values[bad.argmax()]}."
            )
        return values if scales is None else values * scales

    def check(self, schema: Schema) -> None:
        """Refuse a game that takes a column for another kind than the model does."""
        if wrong := [at for at in self.features if at in schema.levels]:
            raise GlimError(
                f"Column {self._table.keys[wrong[0]]!r} is a category to the model, but the game "
                "gives it a reach. Take it out of the game, or give it only a cost, as a Choice."
            )
        if wrong := [at for at in self.choices if at in schema.numeric]:
            raise GlimError(
                f"Column {self._table.keys[wrong[0]]!r} is a number to the model, but the game "
                "prices it as a category. Take it out of the game, or give it a reach, as a "
                "Feature."
            )

    def core(self, schema: Schema) -> _core.Game:
        return _core.Game(*self.fields(schema))

    def fields(self, schema: Schema) -> tuple[Any, ...]:
        """The arguments of the core's game, which unlike it can be sent to another process."""
        numeric = {position: index for index, position in enumerate(schema.numeric)}
        used = [*self.features, *(at for at in self.choices if at in schema.levels)]
        rank = {position: index for index, position in enumerate(sorted(used))}
        features = [
            (numeric[at], rank[at], f.reach, *self._bounds(at, f), f.direction, f.integer)
            for at, f in self.features.items()
        ]
        choices = [
            (index, rank[at], self.prices(at, levels))
            for index, (at, levels) in enumerate(schema.levels.items())
            if at in self.choices
        ]
        game = self.game
        weights = np.ravel(game.cost_weights or []).tolist()
        return features, choices, game.cost, weights, game.cost_scale

    def _bounds(self, position: int, feature: Feature) -> tuple[float, float]:
        """The bounds, narrowed to values that the column's type can hold."""
        lower = -math.inf if feature.lower is None else feature.lower
        upper = math.inf if feature.upper is None else feature.upper
        dtype = self._table.dtype(position) or np.dtype(np.float64)
        if dtype.kind == "f" and dtype.itemsize < 8:
            return -_round_down(-lower, dtype), _round_down(upper, dtype)
        if dtype.kind == "f" or not feature.integer:
            return lower, upper
        limits = None if dtype.kind == "b" else np.iinfo(dtype.name)
        least, most = (0, 1) if limits is None else (limits.min, limits.max)
        # Past 2**53 the core's floats cannot count single steps.
        return max(lower, least, -(2.0**53)), min(upper, most, 2.0**53)

    def prices(self, position: int, levels: Sequence[str]) -> list[float]:
        """Of a switch to each code of a choice; infinite where there is none."""
        cost = self.choices[position].cost
        if not isinstance(cost, Mapping):
            return [cost] * len(levels) + [math.inf] * 2
        prices, index = [math.inf] * (len(levels) + 2), LevelIndex(levels)
        for level, price in cost.items():
            code = index.find(level)
            if code is None:
                raise GlimError(
                    f"The game prices level {level!r} of column {self._table.keys[position]!r}, "
                    f"for which the policy has no weight. "
                    f"{checks.suggestion(level, levels, 'levels')}"
                )
            prices[code] = price
        return prices


def _round_down(bound: float, dtype: np.dtype[Any]) -> float:
    largest = float(np.finfo(dtype).max)
    stored = dtype.type(min(max(bound, -largest), largest))
    if float(stored) > bound >= -largest:
        stored = np.nextafter(stored, dtype.type(-np.inf))
    return float(stored)
