"""What a benchmark is made of, and how it is timed."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from glim_rs.errors import GlimError

REPEAT_SECONDS = 4.0
"""A slow call is repeated only for this long."""
ROUNDS = 5
PAUSE_SECONDS = 0.15
"""BLAS threads keep spinning for a while after a call, and would slow whatever comes next."""


class NotApplicableError(GlimError):
    """The kernel cannot run on this table or machine."""


class DisagreementError(RuntimeError):
    """The two sides gave different answers, so their times say nothing."""


@dataclass(frozen=True)
class Timed:
    call: Callable[[], Any]
    scale: float = 1.0
    """What one call's time is multiplied by, where it covers more or less than the job."""
    target: float | None = None
    """For a baseline, the most that our time should be, as a multiple of its time."""
    measure_memory: bool = False
    """Whether to measure its peak memory too; the call must then pickle."""
    slow_times: list[float] = field(default_factory=list)

    def answer(self) -> Any:
        """The call's result, to be checked. If it is too slow to repeat, this is its timing too."""
        started = time.perf_counter()
        result = self.call()
        if (seconds := time.perf_counter() - started) >= REPEAT_SECONDS:
            self.slow_times.append(seconds)
        return result


@dataclass(frozen=True)
class Kernel:
    ours: Timed
    baselines: dict[str, Timed]
    rows: int | None = None
    """The rows of the job, if they are not the table's."""
    note: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)
    """The figures of the note, for programs."""
    memory_target: float | None = None
    """The most that our peak memory should be, as a multiple of the first baseline's."""
    input_bytes: int | None = None
    """If given, the peak includes the input, and is a multiple of its size instead."""


def require(agrees: Any, what: str) -> None:
    if not agrees:
        raise DisagreementError(f"The two sides disagree on {what}.")


def statuses(response: Any) -> tuple[str, dict[str, int]]:
    """A kernel's note and details, so that a search cannot get faster by giving up unseen."""
    found = response._counts()
    counts = {
        "moved": int(response.moved.sum()),
        "approximate": found.get("moved_approximate", 0),
        "open": found.get("not_found", 0),
    }
    text = "Rows that move: {moved:,}; approximate: {approximate:,}; left open: {open:,}."
    return text.format(**counts), counts


def best_times(sides: Sequence[Timed], repeats: int) -> list[float]:
    """Each side's best time. They take turns, so that a busy spell falls on all of them."""
    rounds = min(ROUNDS, repeats)
    times: list[list[float]] = [[s.slow_times.pop()] if s.slow_times else [] for s in sides]
    for done in range(1, rounds + 1):
        calls, seconds = repeats * done // rounds, REPEAT_SECONDS * done / rounds
        for side, own in zip(sides, times, strict=True):
            if sum(own) >= REPEAT_SECONDS:
                continue
            time.sleep(PAUSE_SECONDS)
            own.append(_seconds(side.call))
            while len(own) < calls and sum(own) < seconds:
                own.append(_seconds(side.call))
    return [min(own) * side.scale for side, own in zip(sides, times, strict=True)]


def _seconds(call: Callable[[], Any]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started
