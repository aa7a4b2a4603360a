"""A search for the cheapest accepted point of a model that can only be asked.

A row is first tried on a grid. The queries that this leaves go to each column alone, combinations
of those that helped, mutations of the best point, and trimming. Each row has its own count of
queries and all share the same random numbers, so no row's answer depends on another's.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.simulation.grid import Grid, coarse_to_fine
from glim_rs.simulation.pricing import MovePricer, Points
from glim_rs.tables import Codes, Flags, Rows, Table, Vector

Score = Callable[[Table], Vector]
"""The model's scores; a row is accepted from 0 up."""

_BATCH = 8
"""How many points of each row the model is given at once."""
_SHARES = (0.95, 0.95, 0.85, 0.5)
_CELLS = 2_000_000
"""About how many cells the model is given at once."""


def probe(pricer: MovePricer, score: Score, rows: Rows, scores: Vector, queries: int) -> Points:
    """The cheapest accepted point that was found for each of `rows`; else at an infinite cost."""
    found = pricer.start.at(rows)
    found.cost[:] = np.inf
    size = max(_CELLS // (_BATCH * max(pricer.width, 16)), 1)
    for begin in range(0, len(rows) if pricer.features or pricer.targets else 0, size):
        part = np.arange(begin, min(begin + size, len(rows)))
        found.put(part, _Search(pricer, score, rows[part], scores[part], queries).run())
    return found


class _Search:
    def __init__(
        self, pricer: MovePricer, score: Score, rows: Rows, scores: Vector, queries: int
    ) -> None:
        self.pricer, self.score, self.rows, self.scores = pricer, score, rows, scores
        self.queries, self.left = queries, np.full(len(rows), queries)
        # A row that has a move keeps this many queries for the stages that make it cheaper.
        self.reserve = 0
        self.random = np.random.default_rng(0)
        self.start, self.found, self.guide = (pricer.start.at(rows) for _ in range(3))
        self.found.cost[:] = np.inf
        # The guide is the highest-scoring point that would be worth finding accepted.
        self.height = scores.copy()
        self.leaning, self.levels = np.zeros(self.start.numbers.shape), self.start.codes.copy()

    def run(self) -> Points:
        """Past the grid, `queries` only ends the search for a first move, and does not steer it."""
        width, everyone = len(self.pricer.features), np.ones(len(self.rows), dtype=bool)
        trimming = min(self.queries // 4, 30 + 8 * width)
        self.reserve = trimming if width <= 1 else self.queries * 3 // 4
        self._scan(Grid(self.pricer, self.rows, self.queries))
        self.reserve = trimming
        self._follow_columns(everyone, share=np.inf)
        if width > 2:
            # The columns that help with a small budget are not those that help with a large one.
            self._trim(trimming // 2)
            self._follow_columns(np.isfinite(self.found.cost), share=0.9, most=self.queries // 3)
        self.random = np.random.default_rng(1)
        for _ in range(0, self.queries, _BATCH):
            if (self._allowance() > 0).any():
                self._mutate(everyone)
        self.reserve = 0
        self._trim(trimming)
        return self.found

    def _allowance(self) -> NDArray[np.int64]:
        return np.where(np.isfinite(self.found.cost), self.left - self.reserve, self.left)

    def _scan(self, grid: Grid) -> None:
        """Asks about every point of the grid that is affordable, and cheaper than the best."""
        # A complete grid leaves nothing to trim, and so needs no reserve.
        self.left[grid.is_complete] += self.reserve
        order = coarse_to_fine(self.queries)
        for begin in range(0, self.queries, _BATCH):
            index = order[begin : begin + _BATCH]
            tries, who = np.nonzero((index[:, None] < grid.counts) & (self._allowance() > 0))
            if len(who):
                points = grid.points(who, index[tries])
                cheaper = points.cost < self.found.cost[who]
                self._ask(who[cheaper], points.at(cheaper))
        self.left[grid.is_complete] = 0

    def _try(self, rows: Flags, steps: Vector, codes: Codes, share: float | None = None) -> Vector:
        """Spends the budget along each of several directions a row: (tries, rows, columns)."""
        # Once a move is known, some tries aim far below its cost.
        shares = self.random.choice([share] if share else _SHARES, len(steps))
        scores = np.full(steps.shape[:2], -np.inf)
        tries, who = np.nonzero(np.broadcast_to(rows & (self._allowance() > 0), scores.shape))
        if len(who):
            budget = np.minimum(shares[tries] * np.maximum(self.found.cost[who], 1e-300), 1)
            points = self.pricer.stretch(
                self.rows[who], steps[tries, who], codes[tries, who], budget
            )
            scores[tries, who] = self._ask(who, points)
        return scores

    def _ask(self, who: Rows, points: Points) -> Vector:
        """Scores the affordable points, as far as their rows' queries go, and keeps the best."""
        asked = np.flatnonzero(points.cost <= 1)
        asked = asked[np.argsort(who[asked], kind="stable")]
        turn = np.arange(len(asked)) - np.searchsorted(who[asked], who[asked])
        asked = asked[turn < self._allowance()[who[asked]]]
        scores = np.full(len(who), -np.inf)
        if len(asked):
            scores[asked] = self.score(
                self.pricer.submitted(self.rows[who[asked]], points.at(asked))
            )
            self.left -= np.bincount(who[asked], minlength=len(self.rows))
        cheaper = asked[points.cost[asked] < self.found.cost[who[asked]]]
        winners = _least_of_each(who, points.cost, cheaper[scores[cheaper] >= 0])
        for kept in (self.found, self.guide):
            kept.put(who[winners], points.at(winners))
        self.height[who[winners]] = -1e300
        # A tie moves on, to cross a plateau.
        higher = (points.cost <= self.found.cost[who]) & (scores >= self.height[who]) & (scores < 0)
        guides = _least_of_each(who, -scores, np.flatnonzero(higher))
        self.guide.put(who[guides], points.at(guides))
        self.height[who[guides]] = scores[guides]
        return scores

    def _follow_columns(self, rows: Flags, share: float, most: int | None = None) -> None:
        """Tries each direction of each feature and each switch alone, and combines the helpful."""
        moves = [
            (k, sign, -1)
            for k, feature in enumerate(self.pricer.features)
            for sign, barred in ((1, "down"), (-1, "up"))
            if feature.direction != barred
        ]
        switches = [(k, 0, code) for k, levels in enumerate(self.pricer.targets) for code in levels]
        moves = (moves + [switches[at] for at in self.random.permutation(len(switches))])[:most]
        # What each feature gains, signed by its direction; each choice's best gain and its level.
        slopes, gains = np.zeros(self.leaning.shape), np.zeros(self.levels.shape)
        for done, begin in enumerate(range(0, len(moves), _BATCH), start=1):
            batch = moves[begin : begin + _BATCH]
            steps = np.zeros((len(batch), *slopes.shape))
            codes = np.repeat(self.start.codes[None], len(batch), axis=0)
            for at, (k, sign, code) in enumerate(batch):
                if sign:
                    steps[at, :, k] = sign
                else:
                    codes[at, :, k] = code
            gained = self._try(rows, steps, codes, share) - self.scores
            for gain, (k, sign, code) in zip(gained, batch, strict=True):
                if sign:
                    slopes[:, k] = np.where(gain > np.abs(slopes[:, k]), sign * gain, slopes[:, k])
                else:
                    self.levels[gain > gains[:, k], k] = code
                    gains[:, k] = np.maximum(gain, gains[:, k])
            # The queries may run out before a long list of columns and levels does.
            if done.bit_count() == 1 or begin + _BATCH >= len(moves):
                self._combine(rows, slopes, gains)
            if done > 16:
                self._mutate(rows)

    def _combine(self, rows: Flags, slopes: Vector, gains: Vector) -> None:
        """Follows the gains, more or less evenly, with none or some of the best switches."""
        sizes = np.abs(slopes) / np.abs(slopes).max(axis=1, keepdims=True, initial=1e-300)
        self.leaning[rows] = (np.sign(slopes) * sizes)[rows]
        steps = np.array([np.sign(slopes) * sizes**power for power in (1, 0.5, 2, 6)])
        rank = np.argsort(np.argsort(-gains, axis=1, kind="stable"), axis=1)
        for switches in range(min(gains.shape[1], 3) + 1):
            codes = np.where(rank < switches, self.levels, self.start.codes)
            self._try(rows, steps, np.repeat(codes[None], len(steps), axis=0))

    def _mutate(self, rows: Flags) -> None:
        pricer, random = self.pricer, self.random
        width, choices = len(pricer.features), len(pricer.targets)
        all_steps, all_codes = [], []
        for _ in range(_BATCH):
            steps, codes = pricer.steps(self.rows, self.guide), self.guide.codes.copy()
            size = np.linalg.norm(steps, axis=1, keepdims=True)
            size[size == 0] = 1
            if random.random() * (width + choices) < choices:
                k, kind = random.integers(choices), random.random()
                if kind < 0.3 or not len(pricer.targets[k]):
                    codes[:, k] = self.start.codes[:, k]
                else:
                    codes[:, k] = (
                        self.levels[:, k] if kind < 0.5 else random.choice(pricer.targets[k])
                    )
                steps += 1e-3 * self.leaning
            else:
                steps = self._varied(steps, size)
            # With nothing gained so far, there is no point to stay near.
            blind = np.isinf(self.found.cost) & (self.height <= self.scores)
            steps[blind], codes[blind] = self._fresh(blind)
            all_steps.append(steps)
            all_codes.append(codes)
        self._try(rows, np.array(all_steps), np.array(all_codes))

    def _fresh(self, who: Flags) -> tuple[Vector, Codes]:
        pricer, random = self.pricer, self.random
        steps, codes = random.normal(size=len(pricer.features)), self.start.codes[who]
        for k, feature in enumerate(pricer.features):
            if feature.direction != "both":
                steps[k] = abs(steps[k]) * (1 if feature.direction == "up" else -1)
        for k, levels in enumerate(pricer.targets):
            if len(levels) and random.random() < 0.5 / len(pricer.targets):
                codes[:, k] = random.choice(levels)
        return steps * (random.random(len(steps)) < random.choice([0.5, 1, 1])), codes

    def _varied(self, steps: Vector, size: Vector) -> Any:
        random, width = self.random, steps.shape[1]
        kind, noise = random.random(), random.normal(size=width)
        if kind < 0.06:
            return np.zeros_like(steps) + noise * (np.arange(width) == random.integers(width))
        if kind < 0.3:
            # Other shares for the columns that are in use.
            return steps * np.exp(noise * random.choice([0.15, 0.4, 1.0]))
        if kind < 0.45:
            return steps * (random.random(width) > 0.3) + 1e-3 * size * noise
        few = np.arange(width) == random.integers(width)
        few |= random.random(width) < 0.5 / width
        if kind < 0.85:
            return steps + size * noise * few * random.choice([0.3, 0.8])
        if kind < 0.93:
            return self.leaning * np.exp(noise) + 0.3 * random.normal(size=width) * few
        return steps + size * noise * random.choice([0.3, 3]) / np.sqrt(width)

    def _trim(self, most: int) -> None:
        """Takes back as much of the move as can be: switches, all steps together, then each."""
        pricer, who = self.pricer, np.flatnonzero(np.isfinite(self.found.cost))
        rows = self.rows[who]
        switches = min(len(pricer.targets), most // 4)
        for k in range(switches if len(who) else 0):
            codes = self.found.codes[who]
            codes[:, k] = self.start.codes[who, k]
            self._ask(who, pricer.land(rows, pricer.steps(rows, self.found.at(who)), codes))
        most -= switches
        sizes = np.abs(pricer.steps(rows, self.found.at(who)))
        self._bisect(who, sizes > 0, min(most, 7))
        most -= min(most, 7)
        rank = np.argsort(np.argsort(-sizes, axis=1, kind="stable"), axis=1)
        # The smallest steps are dropped together; the largest get the most halvings.
        places = min(sizes.shape[1], most // 5)
        for place in reversed(range(places)):
            columns = rank >= place if place == places - 1 else rank == place
            halvings = min(most // (place + 1) - (place > 0), 16)
            self._bisect(who, columns & (sizes > 0), halvings)
            most -= halvings

    def _bisect(self, who: Rows, columns: Flags, halvings: int) -> None:
        who, columns = who[columns.any(axis=1)], columns[columns.any(axis=1)]
        rows, point = self.rows[who], self.found.at(who)
        steps, low, high = self.pricer.steps(rows, point), np.zeros(len(who)), np.ones(len(who))
        for halving in range(halvings if len(who) else 0):
            share = (low + high) / 2 if halving else low
            points = self.pricer.land(
                rows, steps * np.where(columns, share[:, None], 1), point.codes
            )
            accepted = self._ask(who, points) >= 0
            low, high = np.where(accepted, low, share), np.where(accepted, share, high)


def _least_of_each(who: Rows, values: Vector, among: Rows) -> Rows:
    """For each row in `who`, the first of the places `among` with its least value."""
    among = among[np.argsort(values[among], kind="stable")]
    return among[np.unique(who[among], return_index=True)[1]]
