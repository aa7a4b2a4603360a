"""GLIM_BENCH_ROWS sets the size of the generated table, and caps that of the real ones."""

import os
from functools import cache
from pathlib import Path

import pytest

from glim_rs import _core
from glim_rs.errors import GlimError
from glim_rs.research.bench import regression, runner

REFERENCE = pytest.StashKey[regression.Reference]()
ROWS = int(os.environ.get("GLIM_BENCH_ROWS", runner.DEFAULT_ROWS))
if (SHARED := Path(__file__).parents[2] / "shared" / "data").is_dir():
    os.environ.setdefault("GLIM_DATA_DIR", str(SHARED))


def pytest_addoption(parser):
    default = Path(__file__).parents[1] / ".benchmarks" / "reference.json"
    parser.addoption("--accept", action="store_true", help="make this run the reference")
    parser.addoption("--reference", type=Path, default=default, help="the run to compare with")


@pytest.fixture(scope="session")
def suites():
    """Gives the kernels on a table, by its name."""
    return cache(lambda name: runner.named_suite(name, ROWS, _core.thread_count(None)))


@pytest.fixture(scope="session")
def reference(pytestconfig, suites):
    options = pytestconfig.option
    if options.benchmark_disable and not options.benchmark_enable:
        return None
    try:
        found = regression.Reference(
            options.reference, suites(runner.DEFAULT).header(), options.accept
        )
    except GlimError as error:
        pytest.exit(str(error), 2)
    pytestconfig.stash[REFERENCE] = found
    return found


def pytest_terminal_summary(terminalreporter, config):
    if (reference := config.stash.get(REFERENCE, None)) is not None:
        terminalreporter.section(f"Time relative to the baselines, against {reference.path}")
        for name, slowdown in reference.slowdowns.items():
            verdict = "saved as the reference" if slowdown is None else f"{slowdown:.2f} x"
            terminalreporter.line(f"{name:<42}{verdict}")
