"""The machine's description, and the memory that a call takes on it."""

import ctypes
import multiprocessing
import os
import platform
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

PACKAGES = "glim-rs numpy scipy scikit-learn polars cvxpy lightgbm treecf dice-ml torch onnxruntime"


def name() -> str:
    model = _field("/proc/cpuinfo", "model name") if sys.platform == "linux" else ""
    return f"{model or platform.processor()} ({platform.system()} {platform.machine()})".strip()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def system() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    memory = _bytes("/proc/meminfo", "MemTotal") if sys.platform == "linux" else None
    return {"cores": cores(), "memory_bytes": memory, "versions": versions}


def peak_bytes(call: Callable[[], Any], threads: int) -> int | None:
    """How far `call` raises resident memory above its inputs; None off Linux.

    It runs in a new process, as this one would hand it memory that earlier calls have freed.
    """
    if sys.platform != "linux":
        return None
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        try:
            return fresh.submit(_rise, call, threads).result()
        except BrokenExecutor as error:
            raise MemoryError from error


def _rise(call: Callable[[], Any], threads: int) -> int | None:
    with threadpool_limits(threads):
        with suppress(AttributeError):  # Only glibc has it.
            ctypes.CDLL(None).malloc_trim(0)
        try:
            Path("/proc/self/clear_refs").write_text("5")
        except OSError:  # Some sandboxes do not let a process reset its peak.
            return None
        before = _bytes("/proc/self/status", "VmRSS")
        call()
    return max(0, _bytes("/proc/self/status", "VmHWM") - before)


def _bytes(path: str, name: str) -> int:
    return 1024 * int(_field(path, name).split()[0])


def _field(path: str, name: str) -> str:
    lines = (line.partition(":") for line in Path(path).read_text().splitlines())
    return next((value.strip() for key, _, value in lines if key.strip() == name), "")
