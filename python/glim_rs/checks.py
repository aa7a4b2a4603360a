"""Checks of arguments, each with a message that names the argument."""

import difflib
import math
import numbers
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from glim_rs.errors import GlimError

Key = str | int
"""A column: its name, or its position."""


def finite(value: Any, name: str) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    # A huge whole number has no float; NumPy's narrow floats cannot be compared with 1e300.
    if is_number and abs(value if isinstance(value, int) else float(value)) < 1e300:
        return float(value)
    raise GlimError(f"{name} must be a finite number below 1e300, not {_short(value)}.")


def positive(value: Any, name: str) -> float:
    number = finite(value, name)
    if number <= 0:
        raise GlimError(f"{name} must be greater than 0, not {value}.")
    if not 1e-100 <= number <= 1e100:
        raise GlimError(f"{name} must be from 1e-100 to 1e100, not {value}; rescale it.")
    return number


def within(value: Any, name: str, low: float, high: float = math.inf) -> float:
    number = finite(value, name)
    if not low <= number <= high:
        span = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise GlimError(f"{name} must be {span}, not {value}.")
    return number


def several(values: Any, name: str) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
        raise GlimError(f"{name} must be a list with at least one entry, not {_short(values)}.")
    return list(values)


def whole(value: Any, name: str, low: int = 1, high: int = 10**9) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise GlimError(f"{name} must be a whole number, not {_short(value)}.")
    if not low <= int(value) <= high:
        raise GlimError(f"{name} must be from {low} to {high:,}, not {_short(int(value))}.")
    return int(value)


def threads(value: Any) -> int | None:
    return None if value is None else whole(value, "threads", high=1024)


def one_of(value: Any, name: str, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise GlimError(f"{name} must be one of {listing(options)}, not {_short(value)}.")
    return value


def key(value: Any, name: str) -> Key:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 0:
        return int(value)
    raise GlimError(f"{name} must be a column's name or position, not {_short(value)}.")


def settle(frozen: object, **fields: Any) -> None:
    """Store checked values in a frozen dataclass that is being built."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)


def listing(values: Iterable[Any], most: int = 12) -> str:
    return joined([_short(value) for value in values], most)


def joined(texts: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def suggestion(wanted: Any, known: Collection[Any], kind: str) -> str:
    """The sentence that follows "there is no such thing"."""
    close = difflib.get_close_matches(str(wanted), [str(name) for name in known], n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The {kind} are {listing(known)}."


def _short(value: Any) -> str:
    try:
        text = repr(value)
    except ValueError:  # Python spells no number of thousands of digits.
        return "a huge number"
    return text if len(text) <= 80 else f"{text[:77]}..."
