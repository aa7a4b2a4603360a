"""Errors and notices that arise in one batch, put in terms of the whole table."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from glim_rs.errors import GlimError, silenced, warn

_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")


def _shifted(message: str, by: int) -> str:
    """Add to the number of each row, outside the user's quoted text."""

    def add(match: re.Match[str]) -> str:
        return match[0] if match[1] is None else str(int(match[1]) + by)

    return re.sub(r"(?<!\w)'[^']*'|(?<=row )(\d+)(?= \(counting from 0\))", add, message)


@contextmanager
def counting_from(start: int) -> Iterator[None]:
    """For work on a batch whose first row is row `start` of the table."""
    try:
        yield
    except GlimError as error:
        if not start:
            raise
        raise GlimError(_shifted(str(error), start)) from error


@contextmanager
def listening(notices: dict[str, str]) -> Iterator[None]:
    """Hold warnings back, and put the first of each kind in `notices`."""
    with silenced() as held:
        yield
    for message in held:
        notices.setdefault(_kind(message), message)


def announce(notices: Iterable[dict[str, str]]) -> None:
    first: dict[str, str] = {}
    for some in notices:
        first = first | some | first
    for message in first.values():
        counted = re.search(r"\d (rows?\b|cells)", message)
        warn(message + " That count is for one batch of the table." * bool(counted))


def _kind(message: str) -> str:
    """The words up to the first example; the quoted text before that names the column."""
    quoted = [*_QUOTED.finditer(message)]
    if not quoted:
        return re.sub(r"[\d,]", "", message)
    end = quoted[1].start() if len(quoted) > 1 else None
    return message[: quoted[0].end()] + re.sub(r"[\d,]", "", message[quoted[0].end() : end])
