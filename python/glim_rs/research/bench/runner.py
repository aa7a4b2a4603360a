"""Chooses kernels, measures them, and returns the results as one plain object."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from glim_rs import checks
from glim_rs.errors import GlimError
from glim_rs.research.bench import fitting, machine, workload
from glim_rs.research.bench.kernels import KERNELS
from glim_rs.research.bench.labeled_table import LabeledTable
from glim_rs.research.bench.shapes import SHAPES
from glim_rs.research.bench.table_kernels import table_kernels
from glim_rs.research.bench.timed import DisagreementError, Kernel, best_times

VERSION = 1
DEFAULT, DEFAULT_ROWS = "generated", 1_000_000
GENERATED = (DEFAULT, *SHAPES)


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

    def header(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "machine": machine.name(),
            "system": machine.system(),
            "threads": self.threads,
            "table": self.name,
            "generated": self.generated,
            "description": self.description,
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


def generated_suite(name: str, rows: int | None, threads: int) -> Suite:
    if name in SHAPES:
        shape = SHAPES[name]
        table = shape.generate(rows or shape.rows)
        text = f"Generated table of {_size(table.features.shape)} {shape.describe()}"
        return Suite(name, text, table.features.shape, threads, table_kernels(table, threads), True)
    work = workload.continuous(rows or DEFAULT_ROWS)
    size = (len(work.X), workload.COLUMNS)
    kernels = {label: partial(build, work, threads) for label, build in KERNELS.items()}
    text = f"Generated table of {_size(size)} float32 with bounds that bind"
    return Suite(name, text, size, threads, kernels, True, work)


def table_suite(name: str, table: LabeledTable, threads: int, generated: bool = False) -> Suite:
    shape = table.features.shape
    text = f"{name}{' (generated)' * generated}, {_size(shape)}"
    return Suite(name, text, shape, threads, table_kernels(table, threads), generated)


def run_benchmarks(
    suite: Suite, repeats: int, progress: Callable[[str], None], names: Sequence[str] = ()
) -> dict[str, Any]:
    results = suite.header()
    results.update(kernels=[], not_run={}, disagreed={}, fit_memory={})
    for name in _chosen(names, list(suite.kernels)):
        progress(f"Timing {name}")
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


def _chosen(wanted: Sequence[str], known: list[str]) -> list[str]:
    """A name, or the part before the colon for a group of kernels."""
    chosen = []
    for name in wanted:
        group = [other for other in known if other.partition(":")[0] == name]
        if not group and name not in known:
            raise GlimError(f"--kernel must be one of {checks.listing(known, 40)}, not {name!r}.")
        chosen += group or [name]
    return list(dict.fromkeys(chosen)) or known


def _peaks(kernel: Kernel, suite: Suite) -> dict[str, Any]:
    peaks = {
        label: machine.peak_bytes(side.call, suite.threads)
        for label, side in {"": kernel.ours, **kernel.baselines}.items()
        if side.measure_memory
    }
    peaks = {label: peak for label, peak in peaks.items() if peak is not None}
    return {"peak_bytes": peaks.pop("", None), "baseline_peak_bytes": peaks}


def _size(shape: tuple[int, int]) -> str:
    return f"{shape[0]:,} x {shape[1]:,}"
