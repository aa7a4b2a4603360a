"""The training rows and their game, as every trainer sees them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from glim_rs import _core
from glim_rs.behaviors import Network
from glim_rs.errors import GlimError
from glim_rs.game import Choice, Game
from glim_rs.game.binding import BoundGame
from glim_rs.game.defaults import default_features
from glim_rs.game.formulas import with_derived
from glim_rs.tables import Table, Vector
from glim_rs.tables.buffers import Buffers, Schema, Summary, merged_summaries
from glim_rs.tables.labels import Classes
from glim_rs.tables.schema import Survey
from glim_rs.tables.stream import Batch, Stream
from glim_rs.tables.weights import class_factors
from glim_rs.training.layout import SAMPLE_ROWS, Layout, Standardization
from glim_rs.training.settings import Settings

Progress = Callable[[str], None]
MANY_ROWS = 65_536
"""From here on, training starts on a sample, and is no more precise than the rows are."""
FEW_ROWS, FEW_ROWS_RIDGE = 2048, 30
"""On fewer rows, the default ridge grows by this factor times parameters / rows²."""
MOST_PRICES = 64
"""Further prices are not counted, so that a tiny table never starts on a sample."""
RANGE_POINTS = 5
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
        scales: The settings' `cost_scales`, or some from the game's `cost_range`. Each row's costs
            are multiplied by one of them, drawn at random, so that the loss is the mean over them.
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
        if isinstance(game, Game) and game.derived:
            source = _with_formulas(source, game)
        self.source, self.classes, self.settings = source, classes, settings
        self.on_graph, head = isinstance(settings.behavior, Network), source.head
        self.progress: Progress | None = None
        given, self.scales = BoundGame(Game() if game is None else game, head), settings.cost_scales
        if self.scales is None and given.game.cost_range is not None:
            low, high = given.game.cost_range
            self.scales = np.geomspace(low, high, RANGE_POINTS).tolist()
        schema = schema or self._schema(given)
        totals = source.sums()
        stakes = _mean_stakes(source, totals)
        costs = settings.error_costs if stakes is None else (stakes[0], stakes[1])
        factors = class_factors(classes, totals, settings.class_weight, costs)
        self.is_shifted = factors is not None or settings.approval_rate is not None
        """Whether a score will not be the log-odds of the rows as they are."""
        encode = partial(_encoded, given.game, schema, self.scales, settings.threads, self.is_large)
        self.rows = source.kept(partial(_weighted, encode, factors, stakes))
        self.class_weights = totals if factors is None else factors * totals
        self.total_weight = float(self.class_weights.sum())

        summaries = self.rows.total(partial(_summarize, self.on_graph), merged_summaries)
        if game is None:
            # What an error costs has no bearing on how far people can move.
            plain = summaries
            if factors is not None or stakes is not None:
                unweighted = source.map(partial(_weighted, encode, None, None))
                plain = unweighted.map(partial(_summarize, self.on_graph)).fold(merged_summaries)
            game = Game(default_features(source, schema.numeric, plain, not self.on_graph))
        monotone = {**game.monotone, **settings.monotone}
        self.game = dataclasses.replace(game, monotone=monotone, **(changes or {}))
        if self.on_graph:
            self.game._one_share("The network behavior")
        spaced = self.rows.spaced(-(-source.rows // min(SAMPLE_ROWS, source.most_rows)))
        bound = BoundGame(self.game, head)
        self.layout = Layout(head, schema, bound, summaries, spaced.table, self.is_large)
        settings.behavior._check_game(bound.core(schema))
        self._samples: dict[int, Batch[Buffers]] = {}

    @property
    def count(self) -> int:
        return self.source.rows

    @property
    def is_large(self) -> bool:
        return self.count >= MANY_ROWS and not self.on_graph

    def has_many_prices(self, game: Game) -> bool:
        """Whether searching each row's `Choice` columns makes a pass as slow as a large table's."""
        if self.on_graph or not any(game._shares):
            return False
        choices = [term for term in game.features.values() if isinstance(term, Choice)]
        prices = sum(len(choice.named_levels) or 1 for choice in choices)
        return self.count * min(prices, MOST_PRICES) >= MANY_ROWS

    @property
    def sampling_error(self) -> float:
        """About how much lower the mean loss is on these rows than on new ones, per parameter."""
        lightest = float((self.class_weights / self.rows.totals).min())
        return 0.5 * lightest / self.total_weight

    @property
    def counted(self) -> float:
        """The rows, of which one with a weight of 2 counts twice and one with 0 not at all."""
        weights = None if self.source.whole is None else self.source.whole.weights
        if weights is None:
            return self.count
        return max(float(weights.sum()), float(np.count_nonzero(weights)))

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
        for_few = FEW_ROWS_RIDGE * self.layout.size * (self.counted**-2 - FEW_ROWS**-2)
        return min(1e-4, 1 / self.total_weight) + min(max(for_few, 0), 1)

    def report(self, text: str) -> None:
        if self.progress is not None:
            self.progress(text)

    def game_fields(self, game: Game) -> tuple[Any, ...]:
        return BoundGame(game, self.source.head).fields(self.layout.schema)

    def objective(self, game: Game, rows: Batch[Buffers] | None = None) -> _core.Objective:
        """The loss of some rows in memory; by default, of all."""
        return self.objective_in(game)(rows or self.whole)

    def sample(self, size: int) -> Batch[Buffers]:
        """About so many rows, which stand for all."""
        if size not in self._samples:
            every = max(self.count // min(size, self.rows.most_rows), 1)
            self._samples[size] = (
                self.rows.balanced(size) if self.is_large else self.rows.spaced(every, TILE_ROWS)
            )
        return self._samples[size]

    def objective_in(self, game: Game) -> Callable[[Batch[Buffers]], _core.Objective]:
        """Gives any batch's loss, also in another process."""
        fields = self.game_fields(game)
        return partial(_objective, self.layout.standardization, fields, game._shares)

    def _schema(self, game: BoundGame) -> Schema:
        survey = Survey(self.source)
        named_levels = {at: choice.named_levels for at, choice in game.choices.items()}
        excluded = [] if game.cost_position is None else [game.cost_position]
        if game.cost_position in game.numeric:
            raise GlimError("In training, no formula or rule can read the cost_column. Copy it.")
        schema = survey.schema(game.numeric, named_levels, excluded)
        if not self.on_graph:
            survey.warn_of_leaks(schema)
        return schema


def _with_formulas(rows: Stream[Table], game: Game) -> Stream[Table]:
    """A derived column that the table lacks is a feature too."""
    if (head := with_derived(rows.head, game, game.derived)) is rows.head:
        return rows
    if rows.whole is not None:
        return Stream.of(dataclasses.replace(rows.whole, table=head))
    return dataclasses.replace(rows, head=head, batches=rows.map(partial(_extended, game)))


def _extended(game: Game, rows: Batch[Table]) -> Batch[Table]:
    return dataclasses.replace(rows, table=with_derived(rows.table, game, game.derived))


def row_scales(scales: Sequence[float] | None, rows: Batch[Any]) -> Vector | None:
    if scales is None:
        return None
    return np.random.default_rng(rows.start).permutation(np.resize(scales, rows.rows))


def _encoded(
    game: Game,
    schema: Schema,
    scales: Sequence[float] | None,
    threads: int | None,
    are_many: bool,
    rows: Batch[Table],
) -> Buffers:
    bound = BoundGame(game, rows.table)
    bound.check_rows()
    multipliers = bound.multipliers(row_scales(scales, rows))
    return rows.table.encode(schema, threads, compact=are_many).with_multipliers(multipliers)


def _mean_stakes(rows: Stream[Table], totals: Vector) -> Vector | None:
    """The loss on an unqualified row, and the gain on a qualified one."""
    if not rows.measure:
        return None
    sums = rows.total(_stakes)
    if not sums.all():
        raise GlimError("Training weighs the gain against the loss. Give both, and not as 0.")
    return np.asarray(np.abs(sums) / totals)


def _stakes(rows: Batch[Table]) -> Vector:
    return rows.sums(rows.stakes)


def _weighted(
    encode: Callable[..., Buffers],
    factors: Vector | None,
    stakes: Vector | None,
    rows: Batch[Table],
) -> Batch[Buffers]:
    """`stakes` are each class's mean, which is part of its factor."""
    weights, sides = rows.weights, rows.qualified.astype(np.intp)
    if factors is not None:
        weights = factors[sides] * (1 if weights is None else weights)
    if stakes is not None and rows.stakes is not None:
        weights = np.abs(rows.stakes) / stakes[sides] * (1 if weights is None else weights)
    return Batch(encode(rows), rows.qualified, weights, before=rows.before)


def _summarize(on_graph: bool, rows: Batch[Buffers]) -> list[Summary]:
    # On a graph, nodes without a label count too.
    return rows.table.summarize(None if on_graph else rows.weights)


def _objective(
    standardization: Standardization, game: tuple[Any, ...], share: Any, rows: Batch[Buffers]
) -> _core.Objective:
    weights = None if rows.weights is None else np.require(rows.weights, requirements="A")
    labels = (rows.qualified, weights)
    return _core.Objective(rows.table.core, standardization, labels, _core.Game(*game), share)
