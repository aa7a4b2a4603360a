"""Our own kernels against themselves: on two threads and one, and on all rows and a tenth."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glim_rs import respond
from glim_rs.research.bench import behaviors, fitting, linear, machine
from glim_rs.research.bench.timed import Kernel, NotApplicableError, Timed, require
from glim_rs.research.bench.workload import Workload, mixed

Call = Callable[[], Any]
MIXED_ROWS = 200_000


def _fit(work: Workload, threads: int | None) -> Call:
    return partial(fitting.strategic, work.X, work.y, work.game, threads)


def _respond(work: Workload, threads: int | None) -> Call:
    return partial(respond, work.policy, work.X, work.game, threads=threads)


def _head(work: Workload, rows: int) -> Workload:
    return replace(work, X=work.X[:rows], y=work.y[:rows])


def _two_threads(on: Callable[[int], Call], answer: Callable[[Any], Any], rows: int) -> Kernel:
    if machine.cores() < 2:
        raise NotApplicableError("It needs two cores.")
    two, one = on(2), on(1)
    require(np.array_equal(answer(two()), answer(one())), "the bits of the answer")
    return Kernel(Timed(two), {"one thread": Timed(one, target=1 / 1.7)}, rows)


def pass_on_two_threads(work: Workload, _: int | None) -> Kernel:
    def on(threads: int) -> Call:
        training, parameters = linear.training_of(work, threads)
        return partial(training.objective(work.game).sums, parameters)

    return _two_threads(on, lambda sums: sums, len(work.X))


def mixed_on_two_threads(work: Workload, _: int | None) -> Kernel:
    table, policy, game = mixed(_head(work, MIXED_ROWS), "quadratic")
    call = partial(respond, policy, table, game)
    return _two_threads(lambda n: partial(call, threads=n), lambda r: r.cost, table.height)


def mlp_on_two_threads(work: Workload, _: int | None) -> Kernel:
    X = work.X[: behaviors.SEARCHED_ROWS]
    call = partial(respond, behaviors.random_mlp(X)[0], X, work.game)
    return _two_threads(lambda n: partial(call, threads=n), lambda r: r.cost, len(X))


def _tenfold(whole: Call, tenth: Call) -> Kernel:
    baseline = Timed(tenth, target=12, measure_memory=True)
    return Kernel(Timed(whole, measure_memory=True), {"a tenth of the rows": baseline})


def fit_tenfold(base: Workload, threads: int | None) -> Kernel:
    work = base.correlated
    whole, tenth = _fit(work, threads), _fit(_head(work, len(work.X) // 10), threads)
    require(whole().converged_ and tenth().converged_, "whether the fit has converged")
    return _tenfold(whole, tenth)


def respond_tenfold(work: Workload, threads: int | None) -> Kernel:
    rows = len(work.X) // 10
    whole, tenth = _respond(work, threads), _respond(_head(work, rows), threads)
    require(np.array_equal(whole().cost[:rows], tenth().cost), "the rows that they share")
    return _tenfold(whole, tenth)
