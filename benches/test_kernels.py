"""The kernels of `glim-rs bench` under pytest-benchmark, each held to its reference."""

from functools import partial
from itertools import product

import pytest
from threadpoolctl import threadpool_limits

from glim_rs.errors import MissingExtraError
from glim_rs.research.bench import headline, regression, runner
from glim_rs.research.bench.kernels import KERNELS
from glim_rs.research.bench.timed import NotApplicableError

REPEATS = 15
CASES = [*product([runner.DEFAULT], KERNELS), *product(headline.REAL, headline.KERNELS)]


@pytest.mark.parametrize(("table", "name"), CASES)
def test_kernel(benchmark, suites, reference, table, name):
    if name == "hardening" and not benchmark.enabled:
        pytest.skip("It is as slow on few rows; tests/bench runs it with fewer steps.")
    try:
        suite = suites(table)
        kernel = suite.build(name)
    except (MissingExtraError, NotApplicableError) as error:
        pytest.skip(str(error))
    if table != runner.DEFAULT:
        name = f"{table}: {name}"
    with threadpool_limits(suite.threads):
        benchmark.pedantic(kernel.ours.call, rounds=2)
    if not benchmark.enabled:
        for baseline in kernel.baselines.values():
            baseline.call()
        return
    result, slowdown = reference.check(name, partial(suite.measure, name, kernel, REPEATS))
    benchmark.extra_info.update(result, slowdown=slowdown)
    if slowdown is not None and slowdown > regression.TOLERANCE:
        pytest.fail(
            f"{name} takes {slowdown:.2f} x as long as in the reference, relative to its "
            f"baselines, in the best of {regression.TRIES} measurements. If that is meant: "
            "make bench ARGS=--accept",
            pytrace=False,
        )
