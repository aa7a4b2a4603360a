"""One model, table, game and behavior: everyone's response, and its expected outcome."""

import dataclasses
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from glim_rs.behaviors import Behavior, Network, ProposedMoves, Rational
from glim_rs.errors import GlimError
from glim_rs.game import Game
from glim_rs.game.binding import BoundGame
from glim_rs.game.formulas import with_derived
from glim_rs.model import Model
from glim_rs.policies import Policy
from glim_rs.policies.probed import ProbedPolicy
from glim_rs.simulation.response import Response
from glim_rs.simulation.setting import Setting
from glim_rs.simulation.verification import confirmed, judged, probed
from glim_rs.tables import Flags, Floats, Vector

TIE = 1e-6


class ExpectedOutcome(NamedTuple):
    """Each row's chances, over who takes part."""

    accepted: Floats
    moved: Floats
    gamed: Floats
    """Of being accepted only by moving."""


class Simulation:
    """Each search runs once, when its result is first asked for.

    Args:
        model: A `Model`, or a bare policy.
        game, behavior: By default the model's own.
        scales: Multiply each row's costs.
    """

    def __init__(
        self,
        model: Policy,
        X: Any,
        game: Game | None = None,
        behavior: Behavior | None = None,
        threads: int | None = None,
        scales: Vector | None = None,
    ) -> None:
        self.model = model = Model.of(model)
        if (game := model.game if game is None else game) is None:
            what = "A bare policy" if model.verifier is None else "Your own model"
            raise GlimError(f"{what} needs a game. Pass one, such as Game.from_data(X).")
        policy, table = model.policy, model.table(X)
        if model.game is not None and isinstance(game, Game) and table.keys != table.given_keys:
            # The model computes these columns itself, whatever the game says.
            own = {key: model.game.derived[key] for key in table.keys[len(table.given_keys) :]}
            game = dataclasses.replace(game, derived={**model.game.derived, **game.derived, **own})
        if isinstance(game, Game) and game.derived and not model.is_probed:
            table = with_derived(table, game, policy._inputs)
        self.table, self.game, self.behavior = table, game, model.behavior_for(behavior)
        bound = BoundGame(game, table)
        if isinstance(policy, ProbedPolicy):
            policy = policy.rejecting_all(bound, table)
        else:
            bound.formulas.check_used()
        self.setting = Setting(policy, bound, table, threads, scales)
        self.behavior._check_game(self.setting.core_game)

    def varied(
        self,
        *,
        game: Game | None = None,
        behavior: Behavior | None = None,
        cost_scale: float = 1.0,
        cutoff: float = 0.0,
    ) -> "Simulation":
        """With another game or behavior, higher costs, or a higher cut-off."""
        game, setting = game or self.game, self.setting
        game = dataclasses.replace(game, cost_scale=game.cost_scale * cost_scale)
        model = self.model._shifted(cutoff) if cutoff else self.model
        behavior = behavior or self.behavior
        return Simulation(model, self.table, game, behavior, setting.threads, setting.scales)

    @property
    def is_rational(self) -> bool:
        return isinstance(self.behavior, Rational)

    def scores(self) -> Vector:
        """Each row's own, before any neighbor's counts."""
        if self.model.is_probed:
            return self.model.decision_function(self.table)
        return self.setting.scores()

    @cached_property
    def both_scores(self) -> tuple[Vector, Vector]:
        """Before the response, and if everyone responds. Those who end on the cut-off are tied."""
        moves, setting, before = self.moves, self.setting, self.scores()
        rows, after = np.flatnonzero(moves.moved), before.copy()
        numbers, codes = moves._moves_of(rows)
        if len(rows) and self.model.is_probed:
            after[rows] = self.model.decision_function(setting.submitted(numbers, codes, rows))
        elif len(rows):
            after[rows] = setting.scores_at(numbers, codes, rows)
        before, after = (
            np.where((s >= 0) & (s < TIE), 0, s) for s in map(self.behavior._mix, (before, after))
        )
        return before, after

    @cached_property
    def before(self) -> Flags:
        """Accepted if nobody responds."""
        if self.is_rational:
            return self.outcomes._has("already_accepted")
        return self.behavior._mix(self.scores()) >= 0

    @cached_property
    def outcomes(self) -> Response:
        """If everyone responds. It may lack the moves themselves, which take time to write."""
        if self.model.verifier is not None or "moves" in vars(self):
            return self.moves
        return self._marked(self.setting.outcomes(self._fields()))

    @cached_property
    def moves(self) -> Response:
        """The outcomes, with the new values and codes of each movable column."""
        setting, policy, verifier = self.setting, self.model.policy, self.model.verifier
        if verifier is None:
            return self._marked(setting.moves(self._fields()))
        if not self.is_rational:
            self._check_behavior()
            moves = judged(setting, verifier, setting.moves(self._fields()), self.model.is_probed)
        elif isinstance(policy, ProbedPolicy):
            moves = probed(setting, verifier, policy.queries)
        else:
            moves = confirmed(setting, verifier)
        return self._marked(moves)

    def respond(self) -> Response:
        """The outcomes, with the table afterwards."""
        moves, features = self.moves, self.moves.features
        if features is None:
            features = self.setting.submitted(moves._numbers, moves._codes)
        return dataclasses.replace(moves, features=features, _numbers={}, _codes={})

    def expected(self, qualified: Flags, participation: Any = None) -> ExpectedOutcome:
        """`participation` replaces the game's. Labels only weigh the outcomes of the responses."""
        game = self.game if participation is None else Game(participation=participation)
        if not isinstance(self.behavior, Network):
            share = game._share_of(qualified)
            response, before = self.outcomes, self.before
            accepted = (1 - share) * before + share * response.accepted
            gamed = share * (response.accepted & ~before)
            return ExpectedOutcome(accepted, share * response.moved, gamed)
        share = game._one_share("The network behavior")
        totals, draws = np.zeros((3, self.table.rows)), 0
        for responds in self.behavior._responders(self.table.rows, share):
            is_all = responds.all() or self.model.verifier is not None
            response = self.outcomes if is_all else self.setting.outcomes(self._fields(responds))
            totals += [response.accepted, response.moved, response.accepted & response.moved]
            draws += 1
        return ExpectedOutcome(*totals / draws)

    @cached_property
    def burdens(self) -> Vector:
        """Each row's cheapest cost of acceptance, capped at 1."""
        is_cheapest = isinstance(self.behavior, Rational | Network)
        response = (self if is_cheapest else self.varied(behavior=Rational())).outcomes
        return np.where(response.accepted, response.cost, 1.0)

    @property
    def undecided(self) -> Flags:
        """The rejected rows that might get in, had every search run to its end."""
        undecided = self.outcomes._undecided
        if isinstance(self.behavior, Network) and len(self.outcomes._open_rows):
            # One node's move can carry any other.
            return ~self.outcomes.accepted
        return undecided

    def _fields(self, responds: Flags | None = None) -> Any:
        # People see the model that is probed, and not what stands in for it.
        shown = self.model if self.model.is_probed else self.model.policy
        return self.setting.fields(self.behavior, shown, responds)

    def _marked(self, response: Response) -> Response:
        has_proofs = self.model.policy._has_proofs
        return dataclasses.replace(response, _has_proofs=has_proofs, _is_rational=self.is_rational)

    def _check_behavior(self) -> None:
        if isinstance(self.behavior, Network):
            raise GlimError(
                "The Network behavior mixes neighbors' scores, which your own model cannot "
                "confirm. Pass its weights as a LinearPolicy."
            )
        if self.model.is_probed and not isinstance(self.behavior, ProposedMoves):
            raise GlimError(
                f"The {type(self.behavior).__name__} behavior needs a model that can be imported, "
                "but this one can only be probed. Use Rational(), or a subclass of ProposedMoves."
            )
