"""Holds each kernel to a saved run.

Seconds follow the machine's load, so what is compared is our time over a baseline's in the same
run. The saved run has the format of `glim-rs bench --json`.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from glim_rs.atomic import write_together
from glim_rs.errors import GlimError

TOLERANCE = 1.3
TRIES = 3
SETTING = ("version", "machine", "threads", "table", "rows", "columns")
ACCEPT = "Name another with ARGS=--reference=FILE, or replace it with ARGS=--accept."

Result = Mapping[str, Any]


def slowdown(now: Result, before: Result) -> float | None:
    """By how much our ratio has grown; None if the two share no baseline.

    A slowdown of ours shows against every baseline, and the luck of one baseline does not.
    """
    changes = [
        (now["seconds"] / seconds) / (before["seconds"] / before["baselines"][name])
        for name, seconds in now["baselines"].items()
        if name in before["baselines"]
    ]
    return min(changes, default=None)


class Reference:
    """It changes only where a kernel is new to it or with `accept`, so small losses add up."""

    def __init__(self, path: Path, header: Result, accept: bool = False) -> None:
        self.path, self._header, self._accept = path, header, accept
        self.slowdowns: dict[str, float | None] = {}
        try:
            self._kernels = _read(path, header) if path.exists() else {}
        except GlimError:
            if not accept:
                raise
            self._kernels = {}

    def check(self, name: str, measure: Callable[[], Result]) -> tuple[Result, float | None]:
        """The result and its slowdown, or None if it is now the reference."""
        result, before = measure(), None if self._accept else self._kernels.get(name)
        change = None if before is None else slowdown(result, before)
        if before is None or change is None:
            result = self._typical([result, *(measure() for _ in range(TRIES - 1))])
            self._save(name, result)
        else:
            for _ in range(TRIES - 1):
                if change <= TOLERANCE:
                    break
                again = measure()
                if (other := slowdown(again, before)) is not None and other < change:
                    result, change = again, other
        self.slowdowns[name] = change
        return result, change

    @staticmethod
    def _typical(results: list[Result]) -> Result:
        """The median, as a lucky reference would fail every later run."""
        ranked = sorted(results, key=lambda result: slowdown(result, results[0]) or 1)
        return ranked[len(ranked) // 2]

    def _save(self, name: str, result: Result) -> None:
        self._kernels[name] = result
        text = json.dumps({**self._header, "kernels": [*self._kernels.values()]}, indent=2)
        write_together(self.path.parent, {self.path.name: text + "\n"})


def _read(path: Path, header: Result) -> dict[str, Result]:
    try:
        saved = json.loads(path.read_text())
        kernels = {kernel["name"]: kernel for kernel in saved["kernels"]}
        for kernel in kernels.values():
            slowdown(kernel, kernel)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise GlimError(f"{path} is not a saved benchmark run. {ACCEPT}") from error
    # Runs from before there was a choice of table do not name theirs.
    saved.setdefault("table", "generated")
    for key in SETTING:
        if saved.get(key) != header[key]:
            raise GlimError(
                f"{path} has {key} = {saved.get(key)!r} and this run {header[key]!r}, so they "
                f"cannot be compared. {ACCEPT}"
            )
    return kernels
