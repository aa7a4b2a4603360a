"""A file's bytes, mapped or in memory, and scans that run at the speed of memory."""

import codecs
import mmap
import re
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

# A map is the untouched file, so Polars may open that itself and nothing is copied.
Data = bytes | mmap.mmap

_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_BLOCK = 1 << 17  # Small enough that a block and its masks stay in cache.


def lines(data: Data) -> Iterator[str]:
    """The lines of UTF-8 text with their ends, be they LF, CRLF or CR."""
    start = 3 if data[:3] == codecs.BOM_UTF8 else 0
    return (line[0].decode() for line in _LINE.finditer(data, start))


def _blocks(data: Data, overlap: int = 0) -> Iterator[NDArray[np.uint8]]:
    view = np.frombuffer(data, np.uint8)
    return (view[i : i + _BLOCK + overlap] for i in range(0, len(view), _BLOCK))


def contains(data: Data, text: str) -> bool:
    return data.find(text.encode()) >= 0


def count(data: Data, character: str) -> int:
    return sum(int(np.count_nonzero(block == ord(character))) for block in _blocks(data))


def is_utf8(data: Data) -> bool:
    try:
        deque(codecs.iterdecode((block.tobytes() for block in _blocks(data)), "utf-8"), 0)
    except UnicodeError:
        return False
    return True


def has_bare_cr(data: Data) -> bool:
    return contains(data, "\r") and any(
        ((block[:-1] == ord("\r")) & (block[1:] != ord("\n"))).any() for block in _blocks(data, 1)
    )


def may_hold_codes(data: Data, separator: str) -> bool:
    """False only if no cell after the first starts like 007 or +49."""
    if re.fullmatch(rb"[^-./:0-9]0[0-9]", data[-3:]):  # No byte follows, to be checked below.
        return True
    has_plus = contains(data, "+")
    for block in _blocks(data, 3):
        # Line ends, spaces, tabs and quotes all sort before the comma.
        starts = block[:-2] <= ord(",")
        if separator > ",":
            starts |= block[:-2] == ord(separator)
        if has_plus and (starts & (block[1:-1] == ord("+"))).any():
            return True
        starts &= block[1:-1] == ord("0")
        starts &= block[2:] - np.uint8(ord("0")) < 10
        # Such as 05:30 and 01/02/2024 are no whole numbers.
        if starts.any() and not np.isin(block[3:][starts[:-1]], [*b"-./:"]).all():
            return True
    return False
