"""A file's bytes, mapped or in memory, and scans that run at the speed of memory."""

import codecs
import io
import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A map is the untouched file, so Polars may open that itself and nothing is copied.
Data = bytes | mmap.mmap

_BLOCK = 1 << 17  # Small enough that a block and its masks stay in cache.


class _Stream(io.RawIOBase):
    """Like BytesIO, which would copy a map."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self._place = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        part = self._data[self._place : self._place + len(buffer)]
        buffer[: len(part)] = part
        self._place += len(part)
        return len(part)


def lines(data: Data) -> Iterator[str]:
    """The lines of UTF-8 text with their ends, be they LF, CRLF or CR."""
    return io.TextIOWrapper(io.BufferedReader(_Stream(data)), encoding="utf-8-sig", newline="")


def _blocks(data: Data, overlap: int = 0) -> Iterator[NDArray[np.uint8]]:
    view = np.frombuffer(data, np.uint8)
    return (view[i : i + _BLOCK + overlap] for i in range(0, len(view), _BLOCK))


def contains(data: Data, text: str) -> bool:
    return data.find(text.encode()) >= 0


def count(data: Data, character: str) -> int:
    return sum(int(np.count_nonzero(block == ord(character))) for block in _blocks(data))


def is_utf8(data: Data) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for block in _blocks(data):
            if block.max() > 127 or decoder.getstate()[0]:
                decoder.decode(block.tobytes())
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def has_bare_cr(data: Data) -> bool:
    return contains(data, "\r") and any(
        ((block[:-1] == ord("\r")) & (block[1:] != ord("\n"))).any() for block in _blocks(data, 1)
    )


def may_hold_codes(data: Data, separator: str) -> bool:
    """False only if no cell after the first starts like 007 or +49."""
    has_plus = contains(data, "+")
    for block in _blocks(data, 2):
        # Line ends, spaces, tabs and quotes all sort before the comma.
        starts = block[:-2] <= ord(",")
        if separator > ",":
            starts |= block[:-2] == ord(separator)
        if has_plus and (starts & (block[1:-1] == ord("+"))).any():
            return True
        starts &= block[1:-1] == ord("0")
        starts &= block[2:] - np.uint8(ord("0")) < 10
        if starts.any():
            return True
    return False
