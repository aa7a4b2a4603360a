"""Chooses kernels, measures them, and returns the results as one plain object."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from glim_rs import checks
from glim_rs.errors import GlimError
from glim_rs.research.bench import fitting, headline, machine, workload
from glim_rs.research.bench.kernels import KERNELS
from glim_rs.research.bench.labeled_table import LabeledTable
from glim_rs.research.bench.shapes import SHAPES
from glim_rs.research.bench.table_kernels import Targets, table_kernels
from glim_rs.research.bench.timed import DisagreementError, Kernel, best_times

VERSION = 1
DEFAULT, DEFAULT_ROWS = "generated", 1_000_000
GENERATED = (DEFAULT, *SHAPES)
REPEATS, HEADLINE_REPEATS = 30, 5


@dataclass(frozen=True)
class Suite:
    """The kernels on one table. Each is set up when it is called for."""

    name: str
    description: str
    shape: tuple[int, int]
    threads: int
    kernels: Mapping[str, Callable[[], Kernel]]
    generated: bool = False
    work: workload.Workload | None = None
    title: str = ""
    """A headline table's short description."""

    def header(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "machine": machine.name(),
            "system": machine.system(),
            "threads": self.threads,
            "table": self.name,
            "generated": self.generated,
            "description": self.description,
            "title": self.title or self.name,
            "rows": self.shape[0],
            "columns": self.shape[1],
        }

    def build(self, name: str) -> Kernel:
        with threadpool_limits(self.threads):
            return self.kernels[name]()

    def measure(self, name: str, kernel: Kernel, repeats: int) -> dict[str, Any]:
        # Limits reach only the libraries that are loaded, and building may have loaded more.
        with threadpool_limits(self.threads):
            ours, *others = best_times([kernel.ours, *kernel.baselines.values()], repeats)
        rows, sides = kernel.rows or self.shape[0], kernel.baselines.items()
        return {
            "name": name,
            "seconds": ours,
            "baselines": dict(zip(kernel.baselines, others, strict=True)),
            "targets": {label: side.target for label, side in sides if side.target is not None},
            "rows": rows,
            "rows_per_second": rows / ours,
            "note": kernel.note,
            "details": dict(kernel.details),
        }


def is_named(data: str) -> bool:
    """Whether it names a table of our own. A file comes before all but the generated ones."""
    return data in GENERATED or (
        data in (headline.NAME, *headline.REAL) and not os.path.exists(data)
    )


def named_suite(name: str, rows: int | None, threads: int) -> Suite:
    if name in headline.TABLES:
        entry = headline.TABLES[name]
        title, table = entry.load(rows)
        size, kernels = table.features.shape, table_kernels(table, threads, entry.targets)
        text = f"{title}, {_size(size)}"
        if name in SHAPES:
            text = f"Generated table of {_size(size)} {SHAPES[name].describe()}"
        return Suite(name, text, size, threads, kernels, name in SHAPES, title=title)
    work = workload.continuous(rows or DEFAULT_ROWS)
    size = (len(work.X), workload.COLUMNS)
    kernels = {label: partial(build, work, threads) for label, build in KERNELS.items()}
    text = f"Generated table of {_size(size)} float32 with bounds that bind"
    return Suite(name, text, size, threads, kernels, True, work)


def table_suite(name: str, table: LabeledTable, threads: int, generated: bool = False) -> Suite:
    shape = table.features.shape
    text = f"{name}{' (generated)' * generated}, {_size(shape)}"
    return Suite(name, text, shape, threads, table_kernels(table, threads, Targets()), generated)


def run_benchmarks(
    suite: Suite, repeats: int | None, progress: Callable[[str], None], names: Sequence[str] = ()
) -> dict[str, Any]:
    results = suite.header()
    repeats = repeats or (HEADLINE_REPEATS if headline.NAME in names else REPEATS)
    results.update(kernels=[], not_run={}, disagreed={}, fit_memory={})
    for name in _chosen(names, list(suite.kernels)):
        progress(f"Timing {name} on {suite.name}")
        try:
            kernel = suite.build(name)
            results["kernels"].append(suite.measure(name, kernel, repeats) | _peaks(kernel, suite))
        except DisagreementError as error:
            results["disagreed"][name] = str(error)
        except GlimError as error:
            results["not_run"][name] = str(error)
    if (work := suite.work) is not None and not names:
        for solver in ("gradient", "attention"):
            progress(f"Measuring the memory of the {solver} solver")
            fit = partial(fitting.strategic, work.X, work.y, work.game, suite.threads, solver)
            if (peak := machine.peak_bytes(fit, suite.threads)) is not None:
                results["fit_memory"][solver] = peak / work.X.nbytes
    return results


def run_headline(
    rows: int | None,
    threads: int,
    repeats: int | None,
    progress: Callable[[str], None],
    names: Sequence[str] = (),
) -> dict[str, Any]:
    """Each headline table's results, with one table in memory at a time."""
    results: dict[str, Any] = {"version": VERSION, "tables": [], "not_run": {}}
    for name in headline.TABLES:
        progress(f"Preparing {name}")
        try:
            suite = named_suite(name, rows, threads)
        except GlimError as error:
            results["not_run"][name] = str(error)
        else:
            results["tables"].append(
                run_benchmarks(suite, repeats, progress, names or [headline.NAME])
            )
            del suite
    return results


def _chosen(wanted: Sequence[str], known: list[str]) -> list[str]:
    """A name, or the part before the colon for a group of kernels."""
    chosen = []
    for name in wanted:
        group = [other for other in known if other.partition(":")[0] == name]
        if name == headline.NAME:
            group = [other for other in known if other in headline.KERNELS]
        if not group and name not in known:
            raise GlimError(f"--kernel must be one of {checks.listing(known, 40)}, not {name!r}.")
        chosen += group or [name]
    return list(dict.fromkeys(chosen)) or known


def _peaks(kernel: Kernel, suite: Suite) -> dict[str, Any]:
    found = {
        label: machine.peak_bytes(side.call, suite.threads)
        for label, side in {"": kernel.ours, **kernel.baselines}.items()
        if side.measure_memory
    }
    peaks = {label: peak for label, peak in found.items() if peak is not None}
    ours, held = peaks.pop("", None), kernel.input_bytes or 0
    unit = held or next(iter(peaks.values()), None)
    return {
        "peak_bytes": ours,
        "baseline_peak_bytes": peaks,
        "input_bytes": kernel.input_bytes,
        "memory_ratio": (held + ours) / unit if ours is not None and unit else None,
        "memory_target": kernel.memory_target,
    }


def _size(shape: tuple[int, int]) -> str:
    return f"{shape[0]:,} x {shape[1]:,}"
