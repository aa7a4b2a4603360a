"""How a cap on the process's memory is shared out."""

import re
import sys
from dataclasses import dataclass

import polars as pl
import psutil

from glim_rs.errors import GlimError, warn

MIB = 1 << 20
LARGEST_BATCH = 32 * MIB
"""Larger batches are no faster."""
SMALLEST_ROOM = 48 * MIB
RESERVE, RESERVE_A_THREAD = 128 * MIB, 8 * MIB
"""For code that is not loaded yet, and what the allocators hold on to."""
COPIES = 16
"""How many batches' worth of memory it can take to read one, answer it and write it."""


@dataclass(frozen=True)
class Budget:
    """`room` is the bytes that rows may take; `cap` is for the whole process."""

    room: int = 4096 * MIB
    cap: int | None = None
    earlier_peak: int = 0

    @classmethod
    def of(cls, size: str | int, name: str) -> "Budget":
        cap = parse_size(size, name)
        taken = _resident(False) + RESERVE + RESERVE_A_THREAD * pl.thread_pool_size()
        if cap < taken + SMALLEST_ROOM:
            # Rounded up, as the next process will not be of quite the same size.
            least = ((taken + SMALLEST_ROOM) // (10 * MIB) + 2) * 10
            raise GlimError(
                f"{name} {size} cannot be met: it caps the whole process, with Python and its "
                f"libraries. Give at least {least}MiB."
            )
        return cls(cap - taken, cap, _resident(True))

    @property
    def batch_bytes(self) -> int:
        return min(LARGEST_BATCH, self.room // COPIES)

    @property
    def sample_bytes(self) -> int:
        return self.room // 8

    def warn_if_exceeded(self) -> None:
        peak = _resident(True)
        if self.cap is not None and peak > max(self.cap, self.earlier_peak):
            warn(
                f"Memory peaked at {peak // MIB:,} MiB, above the cap of {self.cap // MIB:,} MiB. "
                "Very long cells, thousands of columns or many threads can do that."
            )


def parse_size(size: str | int, name: str) -> int:
    """Bytes. MB and GB count in thousands; MiB and GiB, or a bare M and G, in 1024s."""
    if isinstance(size, int) and not isinstance(size, bool) and size > 0:
        return size
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt])(ib|b|)", str(size).strip().lower())
    if match is None:
        raise GlimError(f"{name} takes a size such as 1GiB or 800MB, not {size!r}.")
    base = 1000 if match[3] == "b" else 1024
    return int(float(match[1]) * base ** ("kmgt".index(match[2]) + 1))


def _resident(peak: bool) -> int:
    """The bytes that this process holds, or the most that it has held."""
    memory = psutil.Process().memory_info()
    if not peak:
        return int(memory.rss)
    if sys.platform == "win32":
        return int(memory.peak_wset)
    # psutil tells the peak on Windows only.
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
