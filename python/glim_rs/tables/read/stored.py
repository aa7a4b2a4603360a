"""Reads a file with the options that a model or a game file has stored."""

import codecs
import dataclasses
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import product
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
    usual = dataclasses.replace(
        flags, decimal=stored.get("decimal"), encoding=stored.get("encoding")
    )
    if usual == flags or not path.expanduser().is_file():
        return reader(path, usual)
    encodings = [flags.encoding]
    if usual.encoding != flags.encoding:
        # Almost any bytes are valid in a single-byte encoding, so Unicode is tried first.
        with suppress(OSError), path.expanduser().open("rb") as file:
            is_utf16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            encodings = [None if is_utf16 else "utf-8", usual.encoding, None]
    errors = {}
    for encoding, decimal in product(encodings, dict.fromkeys([usual.decimal, flags.decimal])):
        try:
            return reader(path, dataclasses.replace(flags, encoding=encoding, decimal=decimal))
        except GlimError as error:
            errors[encoding, decimal] = error
    raise errors.get((usual.encoding, usual.decimal)) or errors[None, flags.decimal]
