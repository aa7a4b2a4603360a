"""What glim-rs raises and warns with."""

import importlib
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType

# Packages that stand between the user's line and ours, as in a pipeline or a grid search.
_PASSED_OVER = ("glim_rs", "contextlib", "functools", "sklearn", "joblib")
_in_command = False
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


class GlimError(ValueError):
    """Bad input. The message names the file, column, row or argument, and the remedy.

    Examples:
        >>> try:
        ...     Feature(reach=0)
        ... except GlimError as error:
        ...     print(error)
        reach must be greater than 0, not 0.
    """


class MissingExtraError(GlimError, ImportError):
    """An optional dependency is not installed."""


class GlimWarning(UserWarning):
    """Something was assumed or set aside, or a result needs care.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=GlimWarning):
        ...     model = StrategicClassifier(game).fit(X, y)
    """


def warn(message: str) -> None:
    """Tell the user, at their own line. The command line prints these as notices."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _PASSED_OVER:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, GlimWarning, stacklevel=level)


@contextmanager
def silenced() -> Iterator[list[str]]:
    """Holds back this thread's warnings. `warnings.catch_warnings` would race with the others."""
    token = _held.set(held := list[str]())
    try:
        yield held
    finally:
        _held.reset(token)


def first_line(error: BaseException) -> str:
    """Of another library's message, to quote in ours."""
    return str(error).strip().partition("\n")[0]


def named(in_python: str, on_command_line: str) -> str:
    """The words for an option where the user is: an argument in Python, a flag in a command."""
    return on_command_line if _in_command else in_python


@contextmanager
def command_line() -> Iterator[None]:
    """While this lasts, messages name flags."""
    global _in_command
    before, _in_command = _in_command, True
    try:
        yield
    finally:
        _in_command = before


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra. In a clone of glim-rs, run: "
            f'pip install ".[{extra}]"'
        ) from error
