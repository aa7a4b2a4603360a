"""Turns the moves that probing proposes into moves that the game allows, with their costs."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glim_rs.behaviors.base import CoreFields
from glim_rs.simulation.setting import Setting
from glim_rs.tables import Codes, Floats, Rows, Table, Vector, as_table
from glim_rs.tables.types import is_single

_FITS = 6


class Points(NamedTuple):
    """One point a row: the values of the game's features, its choices' codes, and the cost. The
    one-hot choices come last."""

    numbers: Vector
    codes: Codes
    cost: Vector

    def at(self, index: NDArray[np.intp] | NDArray[np.bool_]) -> "Points":
        return Points(self.numbers[index], self.codes[index], self.cost[index])

    def put(self, index: Rows, points: "Points") -> None:
        self.numbers[index], self.codes[index], self.cost[index] = points


class MovePricer:
    """The setting's policy reads the game's columns and no others."""

    def __init__(self, setting: Setting) -> None:
        self._setting, self._buffers = setting, setting.buffers
        game, schema, rows = setting.game, setting.schema, setting.table.rows
        self.features = [*game.features.values()]
        self.reaches = np.reshape([*map(game.reaches, game.features)], (-1, rows)).T.copy()
        self.reaches[~np.isfinite(self.reaches)] = 1
        self.width = len(setting.table.keys)
        self.targets = [
            np.flatnonzero(np.isfinite(game.prices(at, levels)))
            for at, levels in schema.levels.items()
        ] + [np.flatnonzero(np.isfinite(own.prices)) for own in game.one_hots.values()]
        numbers = np.array([*map(setting.table.numbers, schema.numeric)], dtype=np.float64)
        codes = np.array(self._buffers.codes, dtype=np.uint32)
        self._cells = Points(numbers.reshape(-1, rows).T, codes.reshape(-1, rows).T, np.zeros(rows))
        self.start = self._points(self._cells)
        self.game = setting.core_game

    def steps(self, rows: Rows, points: Points) -> Vector:
        """The change in each feature, in reaches."""
        steps: Vector = (points.numbers - self.start.numbers[rows]) / self.reaches[rows]
        return np.nan_to_num(steps)

    def land(self, rows: Rows, steps: Vector, codes: Codes) -> Points:
        """The allowed points nearest to these steps from the start."""
        return self.nearest(rows, self.start.numbers[rows] + steps * self.reaches[rows], codes)

    def nearest(self, rows: Rows, aims: Vector, codes: Codes) -> Points:
        """The allowed points nearest to these values."""
        return self._points(self._moved(rows, aims, codes))

    def _points(self, cells: Points) -> Points:
        """From all the columns that the core reads, of which the features are the first."""
        place = self._setting.schema.numeric.index
        one_hots = [
            own.codes([cells.numbers[:, place(at)] for at in own.positions])
            for own in self._setting.game.one_hots.values()
        ]
        codes = np.column_stack([cells.codes, *one_hots])
        return Points(cells.numbers[:, : len(self.features)], codes, cells.cost)

    def _moved(self, rows: Rows, aims: Vector, codes: Codes) -> Points:
        """As `nearest`, with all the columns that the core reads."""
        start, setting, multipliers = self._cells.at(rows), self._setting, self._buffers.multipliers
        scales = None if multipliers is None else multipliers[rows]
        codes, one_hots = np.hsplit(codes, [start.codes.shape[1]])
        aims = np.hstack([aims.clip(-1e30, 1e30), one_hots])
        names = [""] * aims.shape[1]
        wanted = replace(self._buffers, names=names).with_rows(aims, codes, None).core
        here = self._buffers.with_rows(start.numbers, start.codes, scales).core
        numbers, levels = np.empty(start.numbers.shape), np.empty(codes.shape, np.uint32, order="F")
        output: Any = (numbers, [], [*enumerate(levels.T)])
        rules = (setting.core_policy, setting.core_game, CoreFields("proposed", (), wanted))
        cost = here.respond(*rules, setting.epsilons, output)[1]
        return Points(numbers, levels, cost)

    def furthest(self, rows: Rows, sign: int) -> Vector:
        """The highest (`sign` 1) or lowest (-1) affordable value of each feature, moved alone."""
        start = self.start.at(rows)
        if self.game.is_coupled and self.game.has_free_directions:
            # A step back in one feature pays for a step in another, so only the bounds limit it.
            return self.nearest(rows, np.full(start.numbers.shape, sign * np.inf), start.codes)[0]
        for k, unit in enumerate(sign * np.eye(len(self.features))):
            # Bisects the logarithm of the step. The first try is exactly one reach.
            low, high = np.full(len(rows), -20.0), np.full(len(rows), 20.0)
            for _ in range(32):
                middle = (low + high) / 2
                points = self.land(rows, np.exp(middle)[:, None] * unit, start.codes)
                fits = points.cost <= 1
                start.numbers[fits, k] = points.numbers[fits, k]
                low, high = np.where(fits, middle, low), np.where(fits, high, middle)
        return start.numbers

    def stretch(self, rows: Rows, steps: Vector, codes: Codes, budget: Vector) -> Points:
        """As far along `steps` as the budget goes. The switches alone may already exceed it."""
        best = self.land(rows, np.zeros_like(steps), codes)
        switches, low, high = best.cost.copy(), np.zeros(len(rows)), np.full(len(rows), np.inf)
        scale, active = np.ones(len(rows)), np.flatnonzero(steps.any(axis=1) & (best.cost < budget))
        for _ in range(_FITS):
            if not len(active):
                break
            points = self.land(rows[active], steps[active] * scale[active, None], codes[active])
            fits, room = points.cost <= budget[active], (budget - switches)[active]
            best.put(active[fits], points.at(fits))
            low[active[fits]], high[active[~fits]] = scale[active[fits]], scale[active[~fits]]
            used = np.maximum(points.cost - switches[active], 1e-3 * room) / room
            guess = scale[active] * (1 - 1e-7) / used ** (1 / self.game.degree)
            # Bounds and whole steps bend the cost, so a guess can leave the bracket.
            inside = (guess > low[active]) & (guess < high[active])
            scale[active] = np.where(inside, guess, (low + np.minimum(high, 4 * scale))[active] / 2)
            active = active[~fits | (used < 0.995)]
        return best

    def submitted(self, rows: Rows, points: Points) -> Table:
        """The rows as they would be submitted."""
        table = self._setting.submitted(*self.by_position(rows, points), rows)
        return as_table(table, self._setting.table.keys)

    def by_position(self, rows: Rows, points: Points) -> tuple[dict[int, Floats], dict[int, Codes]]:
        """Every column that a move can change."""
        schema, columns = self._setting.schema, self._buffers.column
        if self.game.has_links:
            points = self._moved(rows, points.numbers, points.codes)
        numbers: dict[int, Any] = {
            at: points.numbers[:, k].astype(
                np.float32 if is_single(columns(k).dtype) else np.float64
            )
            for k, at in enumerate(schema.numeric)
            if at in self._setting.game.moved
        }
        return numbers, {at: points.codes[:, k].copy() for k, at in enumerate(schema.levels)}
