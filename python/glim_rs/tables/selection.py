"""Medians and other order statistics of more values than memory may hold."""

from collections.abc import Sequence
from functools import partial
from operator import add

import numpy as np
from numpy.typing import NDArray

from glim_rs.tables.batches import Batches
from glim_rs.tables.types import Vector

GATHERED = 1_000_000
"""Up to so many values are brought together. Among more, each rank is narrowed down in passes."""
_BITS = 16
_SIGN = np.uint64(1 << 63)


def median(values: Batches[Vector], count: int) -> float | None:
    """`count` is the number of values in all batches."""
    if not count:
        return None
    return float(np.mean(ranked(values, count, sorted({(count - 1) // 2, count // 2}))))


def ranked(values: Batches[Vector], count: int, ranks: Sequence[int]) -> list[float]:
    """The values that have these places, from 0, in rising order."""
    if count > GATHERED:
        return [_narrowed(values, rank) for rank in ranks]
    every = np.concatenate(values.map(lambda part: [part.copy()]).fold(add))
    return [float(value) for value in np.partition(every, ranks)[[*ranks]]]


def _narrowed(values: Batches[Vector], rank: int) -> float:
    """Each pass finds the next bits of the answer, from a histogram of the values that are left."""
    found = 0
    for shift in range(64 - _BITS, -1, -_BITS):
        ends = np.cumsum(values.map(partial(_histogram, found, shift)).fold(np.add))
        digit = int(np.searchsorted(ends, rank, side="right"))
        found, rank = found << _BITS | digit, rank - int(ends[digit - 1] if digit else 0)
    key = np.uint64(found)
    return float((key ^ _SIGN if key & _SIGN else ~key).view(np.float64))


def _histogram(found: int, shift: int, values: Vector) -> NDArray[np.intp]:
    bits = values.astype(np.float64).view(np.uint64)
    # As whole numbers, these are in the order of the values.
    keys = np.where(bits & _SIGN, ~bits, bits | _SIGN) >> np.uint64(shift)
    digits = keys[keys >> np.uint64(_BITS) == found] & np.uint64((1 << _BITS) - 1)
    return np.bincount(digits.astype(np.intp), minlength=1 << _BITS)
