"""The same people under other costs, other cut-offs, and with columns that cannot be changed."""

import dataclasses
from collections.abc import Collection, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from glim_rs.auditing.movers import Record
from glim_rs.auditing.search import Sample, Search
from glim_rs.checks import Key
from glim_rs.game import Game
from glim_rs.simulation.tally import Tally
from glim_rs.tables import Flags, Floats, Table

COST_SCALES = (0.25, 0.5, 1.0, 2.0, 4.0)
PARTICIPATIONS = (0.25, 0.5, 1.0)
VERIFIED_COLUMNS = 3


def sensitivity(sample: Sample) -> list[Record]:
    """The rates over multiples of the assumed cost, and shares of people who respond. For a
    probed model only higher costs can be told, as those need no new search."""
    rows, simulation = sample
    own = simulation.game.participation
    shares = (
        [*PARTICIPATIONS, own] if isinstance(own, dict) else sorted({*PARTICIPATIONS, own} - {0})
    )
    return [
        {"cost_scale": scale, "participation": share}
        | Tally.of_chances(rows, accepted).rates("after")
        for scale, share, accepted in _chances(sample, shares)
    ]


def cutoffs(sample: Sample, steps: int) -> list[Record]:
    """Accuracy and burden as the cut-off moves from the policy's own, which is 0."""
    rows, simulation = sample
    scores = simulation.behavior._mix(simulation.scores())
    # Most lie above the policy's own, as a lower one seldom helps against gaming.
    sides = [
        (scores[scores < 0], np.array([0.7])),
        (scores[scores >= 0], np.linspace(0, 1, steps + 1)[1:]),
    ]
    tried = {0.0}.union(*(np.quantile(side, at).tolist() for side, at in sides if len(side)))
    records = []
    for cutoff in sorted(filter(np.isfinite, tried)):
        tally = Tally.of(simulation.varied(cutoff=cutoff) if cutoff else simulation, rows)
        record: Record = {"cutoff": cutoff, "burden": tally.metrics()["burden"]}
        record["probability"] = simulation.model.probability(cutoff)
        records.append(record | tally.rates("before") | tally.rates("after"))
    return records


class Verifying:
    """Those who get in search again, without some of their columns."""

    def __init__(self, search: Search, size: int) -> None:
        self.search = search
        self._sample = cache(partial(search.sample_of_those_in, size))
        self._accepted = cache(self._search)

    def left(self, ranked: list[Key], side: bool | None) -> list[float]:
        """The share who still get in if the first of the `ranked` columns cannot be changed, then
        the first two, and so on. With `side`, among the qualified or the others."""
        if not self.search.is_rational or not ranked:
            return []
        # A class gets a sample of its own only if everyone's has too few of it.
        own = self._sample(None).rows.qualified == side
        drawn = side if side is not None and own.sum() < len(own) / 4 else None
        rows = self._sample(drawn).rows
        weights = rows.row_weights * (side is None or rows.qualified == side)
        counts = range(1, min(VERIFIED_COLUMNS, len(ranked)) + 1)
        found = (self._accepted(drawn, frozenset(ranked[:count])) for count in counts)
        return [float(np.average(accepted, weights=weights)) for accepted in found]

    def _search(self, side: bool | None, keys: frozenset[Key]) -> Flags:
        simulation = self._sample(side).simulation
        game = without_columns(self.search.game, simulation.table, keys)
        return simulation.varied(game=game).outcomes.accepted


def _chances(sample: Sample, shares: list[Any]) -> Iterator[tuple[float, Any, Floats]]:
    """Each cost scale and participation, with every row's chance of acceptance."""
    simulation, qualified = sample.simulation, sample.rows.qualified
    own, before = simulation.outcomes, simulation.before
    is_rational, is_probed = simulation.is_rational, simulation.model.is_probed
    # A rational person gets in wherever the cheapest move is affordable: one search tells all.
    cheapest, lowest = np.where(own.accepted, own.cost, np.inf), COST_SCALES[0]
    if is_rational and not is_probed:
        wider = simulation.varied(cost_scale=lowest).outcomes
        cheapest = np.minimum(cheapest, np.where(wider.accepted, wider.cost / lowest, np.inf))
    for scale in COST_SCALES:
        if is_rational and scale != 1 and (scale > 1 or not is_probed):
            accepted = cheapest * scale <= 1
            for share in shares:
                p = Game(participation=share)._share_of(qualified)
                yield scale, share, (1 - p) * before + p * accepted
        elif scale == 1 or not is_probed:
            scaled = simulation if scale == 1 else simulation.varied(cost_scale=scale)
            yield from ((scale, p, scaled.expected(qualified, p).accepted) for p in shares)


def without_columns(game: Game, table: Table, keys: Collection[Key]) -> Game:
    gone = {*keys, *map(table.find, keys)} - {None}
    terms = game.features.items()
    features = {k: t for k, t in terms if (k if k in game._one_hots else table.find(k)) not in gone}
    kept = [index for index, key in enumerate(game.numeric) if key in features]
    if game.cost_weights is None:
        return dataclasses.replace(game, features=features)
    if not kept:
        return dataclasses.replace(game, features=features, cost="quadratic", cost_weights=None)
    weights = np.array(game.cost_weights)
    weights = weights[np.ix_(*[kept] * weights.ndim)]
    return dataclasses.replace(game, features=features, cost_weights=weights)
