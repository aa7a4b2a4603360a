"""What every behavior has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glim_rs import _core
from glim_rs._core import Game as CoreGame
from glim_rs.game.binding import BoundGame
from glim_rs.policies.base import Policy
from glim_rs.tables import Table
from glim_rs.tables.buffers import Schema


class CoreFields(NamedTuple):
    """A behavior as the core takes it."""

    name: str
    parameters: Sequence[float] = ()
    other_table: _core.Table | None = None
    graph: tuple[tuple[NDArray[Any], ...], NDArray[np.bool_]] | None = None


class Scene(NamedTuple):
    """What a behavior may look at."""

    policy: Policy
    game: BoundGame
    table: Table
    schema: Schema
    responds: NDArray[np.bool_] | None = None
    """For behaviors in which people affect each other: who takes part."""


class Behavior(ABC):
    """The type of all behaviors. To write one, subclass `ProposedMoves`.

    Examples:
        >>> isinstance(behaviors.Rational(), behaviors.Behavior)
        True
    """

    @abstractmethod
    def _core(self, scene: Scene) -> CoreFields: ...

    def _check_game(self, game: CoreGame) -> None:  # noqa: B027
        """Refuse a game that it cannot honor."""

    def _mix(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """The scores that decide, from each row's own."""
        return scores
