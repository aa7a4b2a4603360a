"""Reads a file with the options that a model or a game file has stored."""

import dataclasses
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from glim_rs.errors import GlimError
from glim_rs.tables.read.options import Options

T = TypeVar("T")


def read_as_stored(
    reader: Callable[[Path, Options], T], path: Path, flags: Options, stored: Mapping[str, Any]
) -> T:
    """A stored encoding or decimal mark gives way where the file shows another, as the next
    table may come from another program. A flag never does."""
    flags = dataclasses.replace(flags, stored_encoding=stored.get("encoding"))
    usual = dataclasses.replace(flags, decimal=stored.get("decimal"))
    try:
        return reader(path, usual)
    except GlimError:
        # A pipe cannot be read twice.
        if usual != flags and path.expanduser().is_file():
            with suppress(GlimError):
                return reader(path, flags)
        raise
