"""How one column can change."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from glim_rs import checks
from glim_rs.checks import settle
from glim_rs.errors import GlimError
from glim_rs.tables.levels import level_name


@dataclass(frozen=True)
class Feature:
    """A numeric column that people can move.

    Args:
        reach: The change in this column alone that costs the whole gain, in its own units.
        direction: "both", "up" or "down".
        lower, upper: Bounds. A value already outside one may stay, but not go further out.
        integer: Whether the column moves in whole steps.
    """

    reach: float
    direction: str = "both"
    lower: float | None = None
    upper: float | None = None
    integer: bool = False

    def __post_init__(self) -> None:
        checks.one_of(self.direction, "direction", ["both", "up", "down"])
        if not isinstance(self.integer, bool | np.bool_):
            raise GlimError(f"integer must be true or false, not {self.integer!r}.")
        lower, upper = _bound(self.lower, "lower", -math.inf), _bound(self.upper, "upper", math.inf)
        if lower is not None and upper is not None and lower > upper:
            raise GlimError(f"lower ({lower:g}) must not be above upper ({upper:g}).")
        reach = checks.positive(self.reach, "reach")
        settle(self, reach=reach, lower=lower, upper=upper, integer=bool(self.integer))


@dataclass(frozen=True)
class Choice:
    """A categorical column whose level people can switch.

    Args:
        cost: The price of a switch as a share of the gain: one number, or one for each level that
            can be switched to.
    """

    cost: float | Mapping[Any, float]

    def __post_init__(self) -> None:
        if not isinstance(self.cost, Mapping):
            settle(self, cost=checks.within(self.cost, "A Choice's cost", 0))
            return
        prices = {
            level_name(level): checks.within(price, f"The cost of level {level!r}", 0)
            for level, price in self.cost.items()
        }
        settle(self, cost=prices)

    @property
    def named_levels(self) -> list[str]:
        return list(self.cost) if isinstance(self.cost, Mapping) else []


def _bound(value: Any, name: str, open_end: float) -> float | None:
    is_open = value is None or (isinstance(value, float | np.floating) and value == open_end)
    return None if is_open else checks.finite(value, name)
