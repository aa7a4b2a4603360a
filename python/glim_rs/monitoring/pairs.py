"""What the same people's earlier and later rows say of each column's reach.

Those who crossed the cut-off upwards either gamed or drifted. Drift carries as many downwards, so
these count against them, with their two rows exchanged. The reaches are then changed until the
moves that they predict are divided among the columns as the observed ones are.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from glim_rs.checks import Key
from glim_rs.game import Choice, Game
from glim_rs.monitoring.people import Measurement, People
from glim_rs.tables import Table, Vector, stacked

ROUNDS, MOST_CROSSINGS = 12, 800
TRIAL = 0.25
"""How far the logarithm of a reach is moved, to see whether the predicted moves follow."""
CAUTION = 1.5
"""Multiplies the standard errors, as one reach is moved at a time."""
EVIDENT = 3.5
"""In standard errors."""
LOYALTY = 1.5
"""How many times smaller another cost's misfit must be, to replace the given cost."""
Searcher = Callable[[Table, Game], People]


class _Match(NamedTuple):
    """For each movable number: the total of its observed and of its predicted moves, and the noise
    in their difference. `misfit` is the share of the observed moves that is not explained."""

    game: Game
    observed: Vector
    expected: Vector
    noise: Vector
    misfit: float


@dataclass(frozen=True)
class Crossings:
    """Each with its rejected row, its change net of drift, and 1 if it went up or else -1."""

    table: Table
    measurements: list[Measurement]
    changes: Vector
    signs: Vector
    search: Searcher

    @classmethod
    def of(
        cls, before: People, after: People, tables: tuple[Table, Table], search: Searcher
    ) -> "Crossings":
        changes = np.nan_to_num(after.values - before.values)
        changes -= _drift(before, changes)
        up = np.flatnonzero(~before.accepted & after.accepted)
        down = np.flatnonzero(before.accepted & ~after.accepted)
        kept = min(1, MOST_CROSSINGS / max(len(up), 1))
        up, down = up[: int(kept * len(up))], down[: int(kept * len(down))]
        parts = [own.take(rows) for own, rows in zip(tables, (up, down), strict=True) if len(rows)]
        changes = np.vstack([changes[up], -changes[down]])
        signs = np.repeat([1, -1], [len(up), len(down)])
        return cls(stacked(parts), before.measurements, changes, signs, search)

    def moved_although_fixed(self) -> list[Key]:
        sizes = np.abs(self.signs @ self.changes) / (np.linalg.norm(self.changes, axis=0) + 1e-9)
        found = zip(self.measurements, sizes > EVIDENT, strict=True)
        return [*dict.fromkeys(own.column for own, moved in found if moved and not own.is_movable)]

    def fitted(self, game: Game) -> tuple[Game, dict[Key, float]]:
        """The game that fits best, and the standard error of the logarithm of each used reach.

        The quadratic and l2 costs give the same moves, and so cannot be told apart.
        """
        others = {"quadratic", "l1", "linf"} - {game.cost.replace("l2", "quadratic")}
        costs = [game.cost, *sorted(others) * (game.cost_weights is None)]

        def penalty(own: _Match) -> float:
            # Costs that fit alike are told apart by how far they must bend the assumed reaches.
            logs = np.log([own.game.numeric[k].reach / t.reach for k, t in game.numeric.items()])
            loyalty = LOYALTY if own.game.cost == game.cost else 1
            return float(np.log((own.misfit + 0.02) / loyalty) + np.ptp(np.append(logs, 0)) / 3)

        best = min((self._matched(replace(game, cost=cost)) for cost in costs), key=penalty)
        errors = {}
        for at, key in enumerate(game.numeric):
            if best.expected[at] > 0:
                tried = (with_reaches(best.game, {key: np.exp(by)}) for by in (-TRIAL, TRIAL))
                shifts = [
                    abs(self._match(own, game).expected[at] - best.expected[at]) for own in tried
                ]
                doubt = np.hypot(best.noise[at], best.observed[at] - best.expected[at])
                errors[key] = float(
                    np.hypot(CAUTION * TRIAL * doubt / (min(shifts) + 1e-300), 0.03)
                )
        return best.game, errors

    def _matched(self, game: Game) -> _Match:
        """A column's share of the moves can jump, so its step is halved when it overshoots."""
        gains, last, match = np.full(len(game.numeric), 0.4), np.zeros(1), self._match(game, game)
        for _ in range(ROUNDS):
            floor = match.noise + 1e-300
            gaps = np.log((match.observed.clip(0) + floor) / (match.expected + floor)).clip(-1, 1)
            gains *= np.where(gaps * last < 0, 0.5, 1.15)
            factors, last = dict(zip(game.numeric, np.exp(gains * gaps), strict=True)), gaps
            match = self._match(with_reaches(match.game, factors), game)
        return match

    def _match(self, game: Game, given: Game) -> _Match:
        names = [own.column for own in self.measurements]
        keys = (self.table.keys[self.table.position(key, "The game")] for key in game.numeric)
        columns = [*map(names.index, keys)]
        seen, moves = self.changes[:, columns], self.search(self.table, game).moves[:, columns]
        ways = np.where(moves != 0, np.sign(moves), np.sign(self.signs @ moves))
        ways = np.where(ways != 0, ways, np.sign(self.signs @ seen))
        observed, expected = self.signs @ (ways * seen), (self.signs @ np.abs(moves)).clip(0)
        # People overshoot, or stop short, by one factor in all columns.
        units = 1 / np.array([term.reach for term in given.numeric.values()])
        factor = max(observed @ units / max(expected @ units, 1e-300), 1e-3)
        noise, sizes = (np.linalg.norm(own, axis=0) for own in (seen - factor * moves, seen))
        shares = (noise / (sizes + 1e-300)).clip(max=2) ** 2
        misfit = shares @ (sizes * units) / max(sizes @ units, 1e-300)
        return _Match(game, observed, factor * expected, noise, float(misfit))


def with_reaches(game: Game, factors: Mapping[Key, float], prices: float = 1.0) -> Game:
    """With those reaches, and all prices, multiplied."""

    def changed(key: Key, term: Any) -> Any:
        if not isinstance(term, Choice):
            return replace(term, reach=term.reach * float(factors.get(key, 1)))
        if not isinstance(term.cost, Mapping):
            return replace(term, cost=term.cost * prices)
        return replace(term, cost={level: price * prices for level, price in term.cost.items()})

    return replace(game, features={key: changed(key, term) for key, term in game.features.items()})


def _drift(before: People, changes: Vector) -> Vector:
    """The mean change of people who had no reason to move, as it would be for everyone.

    Those were picked by their scores, and so fall back toward the mean: a line in each column's own
    value takes that out.
    """
    values = np.ma.masked_invalid(before.values).anom(axis=0).filled(0)
    own, seen = values[before.accepted], changes[before.accepted]
    centered = own - own.mean(axis=0)
    slopes = (centered * seen).sum(axis=0) / ((centered**2).sum(axis=0) + 1e-300)
    return np.asarray(seen.mean(axis=0) - slopes.clip(-1, 0) * own.mean(axis=0))
