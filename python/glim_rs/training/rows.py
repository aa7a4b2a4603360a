"""The training rows and their game, as every trainer sees them."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from glim_rs import _core
from glim_rs.behaviors import Network
from glim_rs.game import Game
from glim_rs.game.binding import BoundGame
from glim_rs.game.rules import default_features
from glim_rs.tables import Flags, Table, Vector
from glim_rs.tables.buffers import Buffers, Schema, Summary, merged_summaries
from glim_rs.tables.labels import Classes, class_factors
from glim_rs.tables.schema import Survey
from glim_rs.tables.stream import Batch, Stream
from glim_rs.training.layout import SAMPLE_ROWS, Layout, Standardization
from glim_rs.training.settings import Settings

Progress = Callable[[str], None]
CURVATURE_ROWS = 8192
TILE_ROWS = 32
"""The core reads so many rows at a time."""


class TrainingSet:
    """Rows that are encoded once, and weighted by class as the settings say.

    Args:
        game: By default, the one of `Game.from_data` for these rows.
        changes: Replace fields of the game.
        schema: The columns' roles, if they are known.

    Attributes:
        source: The rows as they were given.
        scales: With the settings' `cost_scales`, each row's costs are multiplied by one of them,
            drawn at random, so that the loss is the mean over them.
    """

    def __init__(
        self,
        source: Stream[Table],
        classes: Classes,
        game: Game | None,
        settings: Settings,
        changes: Mapping[str, Any] | None = None,
        schema: Schema | None = None,
    ) -> None:
        self.source, self.classes, self.settings = source, classes, settings
        self.on_graph, head = isinstance(settings.behavior, Network), source.head
        self.progress: Progress | None = None
        self.scales = None
        if settings.cost_scales is not None:
            scales = np.resize(settings.cost_scales, source.rows)
            self.scales = np.random.default_rng(0).permutation(scales)
        given = BoundGame(Game() if game is None else game, head)
        schema = schema or self._schema(given)
        totals = source.sums()
        factors = class_factors(classes, totals, settings.class_weight, settings.error_costs)
        encode = partial(_encoded, given.game, schema, self.scales, settings.threads)
        self.rows = source.kept(partial(_weighted, encode, factors))
        self.total_weight = float((totals if factors is None else factors * totals).sum())

        summaries = self._summaries(None)
        if game is None:
            # What an error costs has no bearing on how far people can move.
            plain = summaries if factors is None else self._summaries(factors)
            game = Game(default_features(head, schema.numeric, plain))
        self.game = dataclasses.replace(game, **(changes or {}))
        spaced = self.rows.spaced(-(-source.rows // min(SAMPLE_ROWS, source.most_rows)))
        bound = BoundGame(self.game, head)
        self.layout = Layout(head.keys, schema, bound, summaries, spaced.table)
        self._samples: dict[int, Batch[Buffers]] = {}

    @property
    def count(self) -> int:
        return self.rows.rows

    @property
    def whole(self) -> Batch[Buffers]:
        """For a trainer that needs the rows in memory."""
        assert self.rows.whole is not None
        return self.rows.whole

    @property
    def ridge(self) -> float:
        if self.settings.ridge is not None:
            return self.settings.ridge
        if self.on_graph:
            # Graphs tend to have many columns and few labeled nodes.
            return 0.02 * self.layout.size / self.total_weight
        return min(1e-4, 1 / self.total_weight)

    def report(self, text: str) -> None:
        if self.progress is not None:
            self.progress(text)

    def game_fields(self, game: Game) -> tuple[Any, ...]:
        return BoundGame(game, self.source.head).fields(self.layout.schema)

    def objective(self, game: Game, rows: Batch[Buffers] | None = None) -> _core.Objective:
        """The loss of some rows in memory; by default, of all."""
        return self._objective_in(game)(rows or self.whole)

    def sample(self, size: int) -> Batch[Buffers]:
        """At least so many evenly spread rows, if there are so many."""
        every = max(self.count // min(size, self.rows.most_rows), 1)
        if every not in self._samples:
            self._samples[every] = self.rows.spaced(every, TILE_ROWS)
        return self._samples[every]

    def problem(self, game: Game, free: Flags, sample: int | None = None) -> _core.Problem:
        """The loss of a linear score in `game`, on all rows or on a `sample` of so many.

        Parameters outside `free` are held where they start. Whole steps may be taken in part.
        """
        rows: Any
        if sample is not None or self.rows.whole is not None:
            rows = self.objective(game, None if sample is None else self.sample(sample))
        else:
            rows = partial(self._total, self._objective_in(game))
        # A sample can miss a rare level altogether, which must not look like a flat direction.
        unseen = 0.25 / CURVATURE_ROWS if self.count >= 2 * CURVATURE_ROWS else 0.0
        curvature = self.objective(game, self.sample(CURVATURE_ROWS))
        damping = max(self.ridge, unseen, 1e-8)
        return _core.Problem(rows, curvature, self.ridge, damping, free.tolist(), self.progress)

    def _objective_in(self, game: Game) -> Callable[[Batch[Buffers]], _core.Objective]:
        """Gives any batch's loss, also in another process."""
        fields = self.game_fields(game)
        return partial(_objective, self.layout.standardization, fields, game.participation)

    def _total(self, objective: Callable[..., Any], method: str, at: Vector) -> Vector:
        return self.rows.total(partial(_sums, objective, method, at), np.add)

    def _schema(self, game: BoundGame) -> Schema:
        survey = Survey(self.source)
        named_levels = {at: choice.named_levels for at, choice in game.choices.items()}
        excluded = [] if game.cost_position is None else [game.cost_position]
        schema = survey.schema(game.features, named_levels, excluded)
        if not self.on_graph:
            survey.warn_of_leaks(schema)
        return schema

    def _summaries(self, without: Vector | None) -> list[Summary]:
        """`without` are factors by class, to be taken out of the rows' weights."""
        return self.rows.total(partial(_summarize, self.on_graph, without), merged_summaries)


def _encoded(
    game: Game, schema: Schema, scales: Vector | None, threads: int | None, table: Table
) -> Buffers:
    multipliers = BoundGame(game, table).multipliers(scales)
    return table.encode(schema, threads).with_multipliers(multipliers)


def _weighted(
    encode: Callable[[Table], Buffers], factors: Vector | None, rows: Batch[Table]
) -> Batch[Buffers]:
    weights = rows.weights
    if factors is not None:
        weights = factors[rows.qualified.astype(np.intp)] * (1 if weights is None else weights)
    return Batch(encode(rows.table), rows.qualified, weights, before=rows.before)


def _summarize(on_graph: bool, without: Vector | None, rows: Batch[Buffers]) -> list[Summary]:
    # On a graph, nodes without a label count too.
    weights = None if on_graph else rows.weights
    if weights is not None and without is not None:
        weights = weights / without[rows.qualified.astype(np.intp)]
    return rows.table.summarize(weights)


def _objective(
    standardization: Standardization, game: tuple[Any, ...], share: float, rows: Batch[Buffers]
) -> _core.Objective:
    weights = None if rows.weights is None else np.require(rows.weights, requirements="A")
    labels = (rows.qualified, weights)
    return _core.Objective(rows.table.core, standardization, labels, _core.Game(*game), share)


def _sums(objective: Callable[..., Any], method: str, at: Vector, rows: Batch[Buffers]) -> Vector:
    sums: Vector = getattr(objective(rows), method)(at.tolist())
    return sums
