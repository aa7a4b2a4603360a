"""Our own kernels against themselves: on two threads and one, and on a job and a tenth of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from glim_rs import _core, respond
from glim_rs.foreign import adopt
from glim_rs.game import Choice, Feature, Game
from glim_rs.research.bench import behaviors, fitting, linear, machine, real_trees, trees
from glim_rs.research.bench.labeled_table import LabeledTable
from glim_rs.research.bench.shapes import Shape
from glim_rs.research.bench.timed import Kernel, NotApplicableError, Timed, require, statuses
from glim_rs.research.bench.workload import Workload, mixed

Call = Callable[[], Any]
MIXED_ROWS = 200_000
TREES = 30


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


def _tenfold(
    whole: Timed, tenth: Timed, what: str, rows: int | None = None, note: str = ""
) -> Kernel:
    baseline = {f"a tenth of the {what}": replace(tenth, target=12, measure_memory=True)}
    return Kernel(replace(whole, measure_memory=True), baseline, rows, note, memory_target=12)


def fit_tenfold(base: Workload, threads: int | None) -> Kernel:
    work = base.correlated
    whole, tenth = _fit(work, threads), _fit(_head(work, len(work.X) // 10), threads)
    require(whole().converged_ and tenth().converged_, "whether the fit has converged")
    return _tenfold(Timed(whole), Timed(tenth), "rows")


def respond_tenfold(work: Workload, threads: int | None) -> Kernel:
    rows = len(work.X) // 10
    whole, tenth = _respond(work, threads), _respond(_head(work, rows), threads)
    require(np.array_equal(whole().cost[:rows], tenth().cost), "the rows that they share")
    return _tenfold(Timed(whole), Timed(tenth), "rows")


def _with_columns(count: int, rows: int) -> LabeledTable:
    table = Shape("", rows, {"count": count * 3 // 4, "amount": count // 4}, 0.5).generate(rows)
    return replace(table, game=Game.from_data(table.features))


def _with_choices(columns: int, levels: int, rows: int) -> LabeledTable:
    """Three movable numbers, and categories with a price for each level. All bear on the label."""
    generator, names = np.random.default_rng(0), [f"level{k}" for k in range(levels)]
    numbers = generator.standard_normal((3, rows))
    merit = numbers.sum(axis=0) + generator.logistic(size=rows)
    cells: dict[str, Any] = {f"x{k}": values for k, values in enumerate(numbers)}
    terms: dict[str, Feature | Choice] = dict.fromkeys(cells, Feature(1.0))
    for k in range(columns):
        codes = generator.permutation(rows) % levels
        merit += generator.standard_normal(levels)[codes] / columns**0.5
        cells[f"c{k}"] = pl.Series(names).gather(codes)
        prices = generator.uniform(0.1, 1, levels).tolist()
        terms[f"c{k}"] = Choice(dict(zip(names, prices, strict=True)))
    return LabeledTable(pl.DataFrame(cells), merit > np.median(merit), Game(terms))


GROWING: dict[str, tuple[int, Callable[[int, int], LabeledTable]]] = {
    "columns": (40, _with_columns),
    "Choice columns": (3, lambda count, rows: _with_choices(count, 4, rows)),
    "priced levels": (10, partial(_with_choices, 1)),
}
"""What grows: the smaller count, and the table for a count and a number of rows."""


def grown(what: str, step: str, work: Workload, threads: int | None) -> Kernel:
    """The `step`, fit or respond, on a table with ten times as many of `what`."""
    (count, generate), rows = GROWING[what], max(500, len(work.X) // 20)
    sides, notes = [], []
    for size in 10 * count, count:
        table = generate(size, rows)
        fit = partial(fitting.strategic, table.features, table.qualified, threads=threads)
        if step == "fit":
            sides.append(Timed(partial(fit, table.game)))
            model = sides[-1].answer()
            words = f"Steps: {model.n_iter_}{', not converged' * (not model.converged_)}."
        else:
            policy = fit(Game()).policy_
            sides.append(
                Timed(partial(respond, policy, table.features, table.game, threads=threads))
            )
            found = sides[-1].answer()
            rescored = policy.decision_function(found.features) >= 0
            require(np.array_equal(rescored, found.accepted), "who is accepted afterwards")
            words = statuses(found)[0]
        notes.append(f"With {size} {what}: {words}")
    return _tenfold(sides[0], sides[1], what, rows, " ".join(notes))


def trees_tenfold(work: Workload, threads: int | None) -> Kernel:
    """LightGBM on Adult. The model is imported before the timing."""
    X, y, game = real_trees.adult(min(len(work.X) // 2, real_trees.ADULT_ROWS))
    sides, notes = [], []
    for count in 10 * TREES, TREES:
        model = trees.boosted(X, y, _core.thread_count(threads), count)
        policy = adopt(model, X, favorable=1)
        sides.append(Timed(partial(respond, policy, X, game, threads=threads)))
        found = sides[-1].answer()
        require(np.array_equal(model.predict(found.features), found.accepted), "who gets in")
        notes.append(f"With {count} trees: {statuses(found)[0]}")
    return _tenfold(sides[0], sides[1], "trees", len(X), " ".join(["On Adult.", *notes]))
