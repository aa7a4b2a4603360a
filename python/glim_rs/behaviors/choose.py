"""The behavior that a call means."""

from typing import Any

from glim_rs.behaviors.base import Behavior
from glim_rs.behaviors.informed import Rational
from glim_rs.errors import GlimError


def checked_behavior(behavior: Any) -> Behavior:
    """None means `Rational()`."""
    if isinstance(behavior, type) and issubclass(behavior, Behavior):
        raise GlimError(f"behavior must be an instance: write {behavior.__name__}().")
    if not isinstance(behavior, Behavior | None):
        raise GlimError(
            f"behavior must be one from glim_rs.behaviors, such as Rational(), not {behavior!r}."
        )
    return Rational() if behavior is None else behavior
