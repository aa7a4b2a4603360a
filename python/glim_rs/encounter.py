"""What people do when they know a policy."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.behaviors import Behavior, Network, ProposedMoves, Rational
from glim_rs.behaviors.base import Scene
from glim_rs.behaviors.choose import behavior_for
from glim_rs.data.columns import Floats, Rows, columns_of, taken
from glim_rs.errors import GlimError
from glim_rs.foreign import adopt
from glim_rs.foreign.adopted import Adopted, ProbedPolicy, pricing_policy
from glim_rs.foreign.adoption import QUERIES
from glim_rs.foreign.confirmation import confirmed, judged, probed
from glim_rs.foreign.move_pricer import MovePricer
from glim_rs.game import Game
from glim_rs.game.binding import BoundGame
from glim_rs.game.submitted import epsilons, submitted
from glim_rs.policies.base import BoundPolicy
from glim_rs.response import STATUS, Moves, Response


def respond(
    policy: Any,
    X: Any,
    game: Game | None = None,
    behavior: Behavior | None = None,
    *,
    favorable: Any = None,
    threshold: float | None = None,
    effort: float = 1.0,
    queries: int = QUERIES,
    threads: int | None = None,
) -> Response:
    """Let every row of `X` respond to `policy`, whatever the game's participation.

    Args:
        policy: A policy, a fitted `StrategicClassifier`, or your own binary classifier or function
            of rows, which then confirms every move.
        X: A NumPy array, or a Polars or pandas frame.
        game: By default, the one that the model was fitted for.
        behavior: By default, the one that the model was fitted for, or else `Rational()`.
        favorable: The class of your own model that people want.
        threshold: Accept when the probability of the favorable class is at least this.
        effort: Against trees, multiplies the work that the search for each move may do.
        queries: For a model that is probed, the most copies of each row that it is asked about.
        threads: By default `RAYON_NUM_THREADS`, else `OMP_NUM_THREADS`, else every core.
    """
    rule = adopt(
        policy, X, favorable=favorable, threshold=threshold, effort=effort, queries=queries
    )
    return Encounter(rule, X, game, threads).respond(behavior_for(rule, behavior))


class Encounter:
    """A policy, a game and a table, matched to each other. `scales` multiply the rows' costs.

    `rule` is the adopted policy, and `policy` what the core plays against.
    """

    def __init__(
        self,
        policy: Any,
        X: Any,
        game: Game | None,
        threads: int | None,
        scales: NDArray[np.float64] | None = None,
    ) -> None:
        self.rule = played = adopt(policy, X)
        self._judge = None
        if isinstance(self.rule, Adopted):
            played, self._judge = self.rule.rule, self.rule.black_box
        game = getattr(self.rule, "game_", None) if game is None else game
        if game is None:
            what = "A bare policy" if self._judge is None else "Your own model"
            raise GlimError(f"{what} needs a game. Pass one, such as Game.from_data(X).")
        columns = columns_of(X, self.rule.columns)
        self.game = BoundGame(game, columns)
        self._opaque = played if isinstance(played, ProbedPolicy) else None
        if self._opaque is not None:
            played = pricing_policy(self._opaque, self.game, columns)
        self.policy = BoundPolicy(played, columns, also=self.game.features)
        schema = self.policy.schema
        if wrong := [at for at in self.game.features if at in schema.levels]:
            raise GlimError(
                f"Column {columns.keys[wrong[0]]!r} is a category to the model, but the game gives "
                "it a reach. Take it out of the game, or give it only a cost, as a Choice."
            )
        if wrong := [at for at in self.game.choices if at in schema.numeric]:
            raise GlimError(
                f"Column {columns.keys[wrong[0]]!r} is a number to the model, but the game prices "
                "it as a category. Take it out of the game, or give it a reach, as a Feature."
            )
        self._multipliers = self.game.multipliers(scales)
        self._scales, self.table = scales, self.policy.encode(self._multipliers, threads)

    @property
    def is_probed(self) -> bool:
        """Whether the model can only be asked."""
        return self._opaque is not None

    def scores(self) -> NDArray[np.float64]:
        if self._judge is not None and self.is_probed:
            return self._judge.scores(self.table.columns)
        return self.table.core.score(self.policy.core)

    def outcomes(
        self, behavior: Behavior | None = None, responds: NDArray[np.bool_] | None = None
    ) -> Response:
        """The response without its features."""
        if self._judge is not None:
            return self.moves(behavior)[0]
        return self._response(None, *self._run(behavior, (None, [], []), responds))

    def moves(
        self, behavior: Behavior | None = None
    ) -> tuple[Response, dict[int, Floats], dict[int, NDArray[np.uint32]]]:
        """The outcomes, and by position the new values and codes of each movable column."""
        behavior = behavior_for(None, behavior)
        if self._judge is None:
            moves = self._moves(behavior)
        elif isinstance(behavior, Rational):
            moves = self._cheapest
        else:
            self._check_reach(behavior)
            moves = judged(
                self._moves(behavior), self._judge, self.table, self.game, self.is_probed
            )
        return self._response(None, moves.status, moves.cost), moves.numbers, moves.codes

    def respond(self, behavior: Behavior | None = None) -> Response:
        table = self.table
        is_plain = table.matrix is not None and table.matrix.dtype == table.columns.dtype(0)
        if is_plain and self._judge is None:
            matrix = np.empty_like(table.matrix)
            return self._response(matrix, *self._run(behavior, (matrix, [], [])))
        response, numbers, codes = self.moves(behavior)
        response.features = submitted(table, self.game, numbers, codes)
        return response

    @cached_property
    def _cheapest(self) -> Moves:
        """Rational moves that the user's model confirms; kept, as asking it can be slow."""
        assert self._judge is not None
        if self._opaque is not None:
            pricer = MovePricer(self.policy, self.game, self.table, self._multipliers)
            return probed(pricer, self._judge, self.table.columns, self._opaque.queries)

        def further(rows: Rows, margin: float) -> Moves:
            scales = None if self._scales is None else self._scales[rows]
            stricter, part = self.policy.policy._shifted(margin), taken(self.table.columns, rows)
            again = Encounter(stricter, part, self.game.game, self.table.threads, scales)
            return again._moves(Rational())

        first = self._moves(Rational())
        return confirmed(first, self._judge, self.table, self.game, further, self.policy.is_linear)

    def _check_reach(self, behavior: Behavior) -> None:
        name = type(behavior).__name__
        if isinstance(behavior, Network):
            raise GlimError(
                "The Network behavior mixes neighbors' scores, which your own model cannot "
                "confirm. Pass its weights as a LinearPolicy."
            )
        if self.is_probed and not isinstance(behavior, ProposedMoves):
            raise GlimError(
                f"The {name} behavior needs a model that can be imported, but this one can only be "
                "probed. Use Rational(), or a subclass of ProposedMoves."
            )

    def _moves(self, behavior: Behavior) -> Moves:
        table, schema = self.table, self.table.schema
        movable = [k for k, position in enumerate(schema.numeric) if position in self.game.features]
        matrix = None if table.matrix is None else np.empty_like(table.matrix)
        numbers = {
            k: np.empty_like(table.numbers(k)) if matrix is None else matrix[:, k] for k in movable
        }
        positions = list(schema.levels)
        codes = {
            index: np.empty_like(table.codes[index])
            for index, position in enumerate(positions)
            if position in self.game.choices
        }
        output = (matrix, [*numbers.items()] if matrix is None else [], [*codes.items()])
        return Moves(
            *self._run(behavior, output),
            {schema.numeric[index]: values for index, values in numbers.items()},
            {positions[index]: values for index, values in codes.items()},
        )

    def _run(
        self, behavior: Behavior | None, output: Any, responds: NDArray[np.bool_] | None = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        table, shown = self.table, self.policy
        if self.is_probed:
            # A behavior is to see the model, and not its stand-in.
            shown = copy.copy(shown)
            shown.policy = self.rule
        fields = behavior_for(None, behavior)._core(Scene(shown, self.game, table, responds))
        game = self.game.core(table.schema)
        return table.core.respond(self.policy.core, game, fields, epsilons(table), output)

    def _response(
        self, features: Any, codes: NDArray[np.uint8], cost: NDArray[np.float64]
    ) -> Response:
        doubts = ["not_found"] if self.policy.is_linear else ["not_found", "moved_approximate"]
        exact = self.policy.is_exhaustive and not self.is_probed
        exact = exact and not any((codes == STATUS[name]).any() for name in doubts)
        return Response(features, codes, cost, exact)
