"""The one search that an audit's figures come from, kept batch by batch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np

from glim_rs.auditing.movers import Movers
from glim_rs.behaviors import Behavior, Network, Rational
from glim_rs.game import Game
from glim_rs.model import Model
from glim_rs.simulation import Response, Simulation
from glim_rs.simulation.measure import RARE
from glim_rs.simulation.response import joined_responses
from glim_rs.simulation.tally import Tally
from glim_rs.tables import Flags, Floats, Table, Vector
from glim_rs.tables.stream import (
    Batch,
    Counts,
    Stream,
    at_ranks,
    balanced_ranks,
    sampled_ranks,
    stacked_batches,
    standing_for,
)

COUNTS = ("rows", "qualified", "rejected", "get_in", "get_in_at_most", "gave_up", "approximate")


@dataclass(frozen=True)
class Searched:
    """A batch, and what became of its rows.

    Attributes:
        before, accepted: Accepted if nobody responds; the chance of it afterwards.
        got_in: Rejected at first, and accepted if everyone responds.
        counts: As `COUNTS`, of the unqualified rows and of the qualified.
    """

    rows: Batch[Table]
    response: Response
    before: Flags
    accepted: Floats
    burdens: Vector
    got_in: Flags
    movers: Movers
    tally: Tally
    counts: Counts


class Sample(NamedTuple):
    """Some rows in memory. The simulation has their outcomes, and so need not search again."""

    rows: Batch[Table]
    simulation: Simulation


class Search:
    """Every row responds once. On a graph, rows with a weight of 0 take part but do not count."""

    def __init__(
        self,
        model: Model,
        rows: Stream[Table],
        game: Game,
        behavior: Behavior,
        threads: int | None,
        progress: Callable[[int], None] | None = None,
    ) -> None:
        self.model, self.rows, self.game, self.behavior = model, rows, game, behavior
        self._simulate = partial(Simulation, model, game=game, behavior=behavior, threads=threads)
        self.batches = rows.map(partial(_searched, self._simulate, progress)).keep()
        self.tally: Tally = self.total(lambda searched: searched.tally)
        counts = self.total(lambda searched: searched.counts)
        self.counts: dict[str, list[int]] = dict(zip(COUNTS, counts.tolist(), strict=True))
        self.is_rational = isinstance(behavior, Rational)

    def total(self, step: Callable[[Searched], Any], merge: Callable[[Any, Any], Any] = add) -> Any:
        return self.batches.map(step).fold(merge)

    def sample(self, size: int) -> Sample:
        """About so many rows that can be studied without the others, weighted to stand for all."""
        totals = self.rows.totals
        size = self.rows.rows if isinstance(self.behavior, Network) else size
        is_rare = 0 < totals.min() < RARE * totals.sum() and size < totals.sum()
        draw = balanced_ranks if is_rare else sampled_ranks
        ranks = draw(totals, min(size, self.rows.most_rows))
        rows, simulation = self._sample(lambda searched: at_ranks(ranks, searched.rows))
        if is_rare:
            rows = standing_for(totals, rows)
        elif rows.rows < self.rows.rows:
            rows = replace(rows, weights=self.rows.rows / rows.rows * rows.row_weights)
        return Sample(rows, simulation)

    def sample_of_those_in(self, size: int, side: bool | None = None) -> Sample:
        """About so many of the rows that get in; with `side`, of the qualified or the others."""

        def among(searched: Searched) -> Flags:
            return searched.got_in & (searched.rows.qualified == side if side is not None else True)

        starts, counts = np.array(self.total(lambda s: [(s.rows.start, int(among(s).sum()))])).T
        first = dict(zip(starts, np.cumsum(counts) - counts, strict=True))
        ranks = sampled_ranks(np.array([counts.sum(), 0]), min(size, self.rows.most_rows))[0]

        def choose(searched: Searched) -> Flags:
            rows = np.flatnonzero(kept := among(searched))
            kept[rows] = np.isin(first[searched.rows.start] + np.arange(len(rows)), ranks)
            return kept

        return self._sample(choose)

    def _sample(self, choose: Callable[[Searched], Flags]) -> Sample:
        def pick(searched: Searched) -> list[tuple[Any, ...]]:
            if not (kept := choose(searched)).any():
                return []
            rows = searched.rows.picked(kept, self.rows.whole is None)
            return [(rows, searched.response._take(kept), searched.burdens[kept])]

        parts, responses, burdens = zip(*self.total(pick), strict=True)
        rows = stacked_batches(parts)
        simulation = self._simulate(rows.table)
        simulation.outcomes = joined_responses(responses)
        simulation.burdens = np.concatenate(burdens)
        return Sample(rows, simulation)


def _searched(
    simulate: Callable[[Table], Simulation],
    progress: Callable[[int], None] | None,
    rows: Batch[Table],
) -> Searched:
    simulation, counted = simulate(rows.table), rows.counted
    if progress is not None:
        simulation.setting.progress = lambda done: progress(rows.start + int(done))
    moves = simulation.moves
    before = simulation.before
    expected = simulation.expected(rows.qualified)
    if progress is not None:
        progress(rows.start + rows.rows)
    got_in = moves.accepted & ~before & counted
    flags = (
        counted,
        rows.qualified,
        ~before,
        got_in,
        got_in | (simulation.undecided & ~before),
        moves._has("not_found"),
        moves._has("moved_approximate"),
    )
    return Searched(
        rows,
        moves._take(np.ones(rows.rows, dtype=bool)),
        before,
        expected.accepted,
        simulation.burdens,
        got_in,
        Movers.of(simulation, rows, np.flatnonzero(got_in & moves.moved)),
        Tally.of(simulation, rows, expected, ranks=True),
        np.array([replace(rows, weights=None).sums(each & counted) for each in flags], np.int64),
    )
