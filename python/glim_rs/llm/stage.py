"""The published rule and the game, and people who have responded to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.behaviors import Behavior
from glim_rs.tables import Table, as_table
from glim_rs.encounter import Encounter
from glim_rs.errors import GlimError
from glim_rs.game import Choice, Feature, Game
from glim_rs.game.binding import BoundGame
from glim_rs.llm.cases import Layout, Row
from glim_rs.policies import LinearPolicy


@dataclass(frozen=True)
class People:
    """Rows before and after one response. Nothing here comes from a label."""

    before: list[Row]
    after: list[Row]
    """Rounded as a prompt shows them."""
    exact_after: list[Row]
    scores: NDArray[np.float64]
    """Under the published rule, before the response."""
    scores_after: NDArray[np.float64]
    multipliers: NDArray[np.float64] | None
    moved: NDArray[np.bool_]
    accepted: NDArray[np.bool_]
    cost: NDArray[np.float64]


def published_rule(policy: Any) -> LinearPolicy:
    if not isinstance(policy, LinearPolicy):
        raise GlimError("A language model needs a linear policy, which a prompt can spell out.")
    return policy


class Stage:
    """`rule_keys` and `movable` are keyed by index in the layout, by default that of `columns`."""

    def __init__(
        self, rule: LinearPolicy, game: Game, columns: Table, layout: Layout | None = None
    ) -> None:
        self.rule, self.game = rule, game
        self.layout = layout or Layout.of(rule, columns, list(game.features))
        positions = [columns.position(key, "The policy") for key in self.layout.keys]

        def index(key: Any) -> int:
            return positions.index(columns.position(key, "The game"))

        self.rule_keys = {index(key): key for key in rule.weights}
        self.movable: dict[int, Feature | Choice] = {
            index(key): term for key, term in game.features.items()
        }
        self.has_gaps = [
            series.null_count() > 0 or (series.dtype.is_float() and series.is_nan().any())
            for series in map(columns.series, positions)
        ]

    def play(
        self,
        columns: Table,
        behavior: Behavior | None = None,
        rows: NDArray[np.bool_] | None = None,
    ) -> People:
        """Everyone responds, as some behaviors look at others; only `rows` are kept."""
        encounter = Encounter(self.rule, columns, self.game, None)
        response = encounter.respond(behavior)
        kept = np.ones(columns.rows, dtype=bool) if rows is None else rows
        gamed = as_table(response.features, columns.keys).subset(kept)
        before, after = self.layout.rows(columns.subset(kept)), self.layout.rows(gamed)
        multipliers = BoundGame(self.game, columns).multipliers()
        return People(
            before,
            [*map(self.layout.rounded_move, before, after)],
            after,
            encounter.scores()[kept],
            self.rule.decision_function(gamed),
            None if multipliers is None else multipliers[kept],
            response.moved[kept],
            response.accepted[kept],
            response.cost[kept],
        )
