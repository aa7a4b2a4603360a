"""An evenly spaced grid over the moves that each row can afford."""

import numpy as np
from numpy.typing import NDArray

from glim_rs.simulation.pricing import MovePricer, Points
from glim_rs.tables import Rows


class Grid:
    """Each row has its own grid of at most `size` points, or none if there are too many columns.

    A choice has a point for each level. The features have equally many, from the lowest affordable
    value to the highest, but an integer feature has no more than it has values.
    """

    def __init__(self, pricer: MovePricer, rows: Rows, size: int) -> None:
        self._pricer, self._rows, self._start = pricer, rows, pricer.start.at(rows)
        self._low = self._high = self._start.numbers
        has_room = 2 ** len(pricer.features) <= size
        if has_room:
            self._low, self._high = pricer.furthest(rows, -1), pricer.furthest(rows, 1)
        span = np.nan_to_num(self._high - self._low)
        is_integer = np.array([feature.integer for feature in pricer.features], dtype=bool)
        values = np.where(is_integer | (span == 0), span.round() + 1, np.inf)
        # Staying is one more option, where the row's own level is not among the targets.
        levels = np.ones(self._start.codes.shape)
        for k, targets in enumerate(pricer.targets):
            levels[:, k] = len(targets) + ~np.isin(self._start.codes[:, k], targets)
        with np.errstate(over="ignore"):
            combinations = levels.prod(axis=1)
        each = np.ones((len(rows), 1))
        for bit in reversed(range(size.bit_length())):
            fits = np.minimum(values, each + 2**bit).prod(axis=1) <= size / combinations
            each[fits] += 2**bit
        self._sizes = np.hstack([np.minimum(values, each), levels]).astype(np.int64)
        exists = has_room & (combinations <= size)
        self.counts: NDArray[np.int64] = np.where(exists, self._sizes.prod(axis=1), 0)
        """How many points each row's grid has."""
        self.is_complete: NDArray[np.bool_] = exists & (values <= each).all(axis=1)
        """Whether a row's grid holds every move, as it can with integers and choices."""
        if pricer.game.has_links or (
            pricer.game.is_coupled and not pricer.game.has_free_directions
        ):
            # Features can go further together than alone.
            self.is_complete[:] = False

    def points(self, who: Rows, index: NDArray[np.int64]) -> Points:
        """Point number `index` of each of the rows `who`. Number 0 has the highest values."""
        sizes, width = self._sizes[who], len(self._pricer.features)
        places = index[:, None] // (sizes.cumprod(axis=1) // sizes) % sizes
        steps = sizes[:, :width] - 1
        share = places[:, :width] / np.maximum(steps, 1)
        aims = self._high[who] * (1 - share) + self._low[who] * share
        codes = self._start.codes[who]
        for k, targets in enumerate(self._pricer.targets):
            switches = places[:, width + k] < len(targets)
            codes[switches, k] = targets[places[switches, width + k]]
        aims = np.where(steps > 0, aims, self._start.numbers[who])
        return self._pricer.nearest(self._rows[who], aims, codes)


def coarse_to_fine(size: int) -> NDArray[np.int64]:
    """The numbers below `size`: both ends, and then those between at ever shorter intervals."""
    inner = np.arange(1, size - 1)
    inner = inner[np.argsort(-(inner & -inner), kind="stable")]
    return np.concatenate([np.unique([0, size - 1]), inner])
