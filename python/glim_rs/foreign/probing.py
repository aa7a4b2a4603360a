"""A search for the cheapest accepted point of a model that can only be asked.

Rows go through the same stages with the same random numbers, so none depends on another: each
column alone, combinations of those that helped, mutations of the best point, and trimming.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.tables import Rows
from glim_rs.foreign.arena import Arena, Codes, Points
from glim_rs.foreign.features import Doubles
from glim_rs.foreign.judge import Judge

_BROOD = 8
_SHARES = (0.95, 0.95, 0.85, 0.5)
_CELLS = 2_000_000
"""About how many cells the model is given at once."""


def probe(arena: Arena, judge: Judge, rows: Rows, scores: Doubles, queries: int) -> Points:
    """The cheapest accepted point that was found for each of `rows`; else at an infinite cost."""
    found = arena.start.at(rows)
    found.cost[:] = np.inf
    size = max(_CELLS // (_BROOD * max(arena.width, 16)), 1)
    for begin in range(0, len(rows) if arena.features or arena.targets else 0, size):
        part = np.arange(begin, min(begin + size, len(rows)))
        found.put(part, _Search(arena, judge, rows[part], scores[part], queries).run())
    return found


class _Search:
    def __init__(
        self, arena: Arena, judge: Judge, rows: Rows, scores: Doubles, queries: int
    ) -> None:
        self.arena, self.judge, self.rows, self.scores = arena, judge, rows, scores
        self.left, self.random = queries, np.random.default_rng(0)
        self.start, self.found, self.guide = (arena.start.at(rows) for _ in range(3))
        self.found.cost[:] = np.inf
        # The guide is the highest-scoring point that would be worth finding accepted.
        self.height = scores.copy()

    def run(self) -> Points:
        trimming = min(self.left // 4, 30 + 8 * len(self.arena.features))
        self._combine(*self._alone(self.left // 3, share=np.inf))
        if self.left > 2 * trimming:
            # What helps with a small budget is not what helps with a large one.
            self._trim(trimming // 2)
            self._combine(*self._alone(self.left // 3, share=0.9))
        while self.left > trimming:
            self._mutate(min(_BROOD, self.left - trimming))
        self._trim(self.left)
        return self.found

    def _try(self, steps: Doubles, codes: Codes, share: float | None = None) -> Doubles:
        """Spends the budget along each of several directions a row: (tries, rows, columns)."""
        tries, count = min(len(steps), self.left), len(self.rows)
        scores = np.full((len(steps), count), -np.inf)
        for begin in range(0, tries, _BROOD):
            part = slice(begin, min(begin + _BROOD, tries))
            who = np.tile(np.arange(count), part.stop - begin)
            # Once a move is known, some tries aim far below its cost.
            shares = np.repeat(
                self.random.choice([share] if share else _SHARES, part.stop - begin), count
            )
            budget = np.minimum(shares * np.maximum(self.found.cost[who], 1e-300), 1)
            points = self.arena.stretch(
                self.rows[who],
                np.concatenate([*steps[part]]),
                np.concatenate([*codes[part]]),
                budget,
            )
            scores[part] = self._ask(who, points).reshape(-1, count)
            cheap = (points.cost <= np.minimum(self.found.cost[who], 1)).reshape(-1, count)
            heights = np.where(cheap, scores[part], -np.inf)
            best, height = np.arange(count) + count * heights.argmax(axis=0), heights.max(axis=0)
            # A tie moves on, to cross a plateau.
            better = np.flatnonzero((height >= self.height) & (height < 0))
            self.guide.put(better, points.at(best[better]))
            self.height[better] = height[better]
            self.left -= part.stop - begin
        return scores

    def _ask(self, who: Rows, points: Points) -> Doubles:
        """Scores the points that are affordable, and keeps each row's cheapest accepted one."""
        scores = np.full(len(who), -np.inf)
        worth = np.flatnonzero(points.cost <= 1)
        if len(worth):
            table = self.arena.columns(self.rows[who[worth]], points.at(worth))
            scores[worth] = self.judge.scores(table)
        accepted = np.flatnonzero((scores >= 0) & (points.cost < self.found.cost[who]))
        accepted = accepted[np.argsort(points.cost[accepted], kind="stable")]
        winners, first = np.unique(who[accepted], return_index=True)
        for kept in (self.found, self.guide):
            kept.put(winners, points.at(accepted[first]))
        self.height[winners] = -1e300
        return scores

    def _alone(self, most: int, share: float) -> tuple[Doubles, Doubles, Codes]:
        """What each feature gains, signed by its direction; each choice's best gain and level."""
        arena, count = self.arena, len(self.rows)
        moves = [
            (k, sign, -1)
            for k, feature in enumerate(arena.features)
            for sign, barred in ((1, "down"), (-1, "up"))
            if feature.direction != barred
        ]
        switches = [(k, 0, code) for k, levels in enumerate(arena.targets) for code in levels]
        moves += [switches[at] for at in self.random.permutation(len(switches))]
        slopes, levels = np.zeros((count, len(arena.reach))), self.start.codes.copy()
        gains = np.zeros(levels.shape)
        moves = moves[: max(most, 1)]
        for begin in range(0, len(moves), _BROOD):
            batch = moves[begin : begin + _BROOD]
            steps = np.zeros((len(batch), *slopes.shape))
            codes = np.repeat(self.start.codes[None], len(batch), axis=0)
            for at, (k, sign, code) in enumerate(batch):
                if sign:
                    steps[at, :, k] = sign
                else:
                    codes[at, :, k] = code
            gained = self._try(steps, codes, share) - self.scores
            for gain, (k, sign, code) in zip(gained, batch, strict=True):
                if sign:
                    slopes[:, k] = np.where(gain > np.abs(slopes[:, k]), sign * gain, slopes[:, k])
                else:
                    levels[gain > gains[:, k], k] = code
                    gains[:, k] = np.maximum(gain, gains[:, k])
        return slopes, gains, levels

    def _combine(self, slopes: Doubles, gains: Doubles, levels: Codes) -> None:
        """Follows the gains, more or less evenly, with none or some of the best switches."""
        sizes = np.abs(slopes) / np.abs(slopes).max(axis=1, keepdims=True, initial=1e-300)
        self.leaning, self.levels = np.sign(slopes) * sizes, levels
        rank = np.argsort(np.argsort(-gains, axis=1, kind="stable"), axis=1)
        for switches in range(min(gains.shape[1], 3) + 1):
            steps = np.array([np.sign(slopes) * sizes**power for power in (1, 0.5, 2, 6)])
            codes = np.where(rank < switches, levels, self.start.codes)
            self._try(steps[: self.left // 4], np.repeat(codes[None], len(steps), axis=0))

    def _mutate(self, tries: int) -> None:
        arena, random = self.arena, self.random
        width, choices = len(arena.reach), len(arena.targets)
        all_steps, all_codes = [], []
        for _ in range(tries):
            steps, codes = arena.steps(self.rows, self.guide), self.guide.codes.copy()
            size = np.linalg.norm(steps, axis=1, keepdims=True)
            size[size == 0] = 1
            if random.random() * (width + choices) < choices:
                k, kind = random.integers(choices), random.random()
                if kind < 0.3 or not len(arena.targets[k]):
                    codes[:, k] = self.start.codes[:, k]
                else:
                    codes[:, k] = (
                        self.levels[:, k] if kind < 0.5 else random.choice(arena.targets[k])
                    )
                steps += 1e-3 * self.leaning
            else:
                steps = self._varied(steps, size)
            # With nothing gained so far, there is no point to stay near.
            blind = np.isinf(self.found.cost) & (self.height <= self.scores)
            steps[blind], codes[blind] = self._fresh(blind)
            all_steps.append(steps)
            all_codes.append(codes)
        self._try(np.array(all_steps), np.array(all_codes))

    def _fresh(self, who: NDArray[np.bool_]) -> tuple[Doubles, Codes]:
        arena, random = self.arena, self.random
        steps, codes = random.normal(size=len(arena.reach)), self.start.codes[who]
        for k, feature in enumerate(arena.features):
            if feature.direction != "both":
                steps[k] = abs(steps[k]) * (1 if feature.direction == "up" else -1)
        for k, levels in enumerate(arena.targets):
            if len(levels) and random.random() < 0.5 / len(arena.targets):
                codes[:, k] = random.choice(levels)
        return steps * (random.random(len(steps)) < random.choice([0.5, 1, 1])), codes

    def _varied(self, steps: Doubles, size: Doubles) -> Any:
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
        arena, who = self.arena, np.flatnonzero(np.isfinite(self.found.cost))
        rows, self.left = self.rows[who], self.left - most
        switches = min(len(arena.targets), most // 4)
        for k in range(switches if len(who) else 0):
            codes = self.found.codes[who]
            codes[:, k] = self.start.codes[who, k]
            self._ask(who, arena.land(rows, arena.steps(rows, self.found.at(who)), codes))
        most -= switches
        sizes = np.abs(arena.steps(rows, self.found.at(who)))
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

    def _bisect(self, who: Rows, columns: NDArray[np.bool_], halvings: int) -> None:
        who, columns = who[columns.any(axis=1)], columns[columns.any(axis=1)]
        rows, point = self.rows[who], self.found.at(who)
        steps, low, high = self.arena.steps(rows, point), np.zeros(len(who)), np.ones(len(who))
        for halving in range(halvings if len(who) else 0):
            share = (low + high) / 2 if halving else low
            points = self.arena.land(
                rows, steps * np.where(columns, share[:, None], 1), point.codes
            )
            accepted = self._ask(who, points) >= 0
            low, high = np.where(accepted, low, share), np.where(accepted, share, high)
