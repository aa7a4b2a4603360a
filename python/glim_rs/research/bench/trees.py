"""The response to a LightGBM model, beside the recourse tools."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs import _core, respond
from glim_rs.errors import import_extra
from glim_rs.game import Feature, Game
from glim_rs.research.bench import recourse
from glim_rs.research.bench.labeled_table import LabeledTable
from glim_rs.research.bench.recourse import Rows
from glim_rs.research.bench.timed import Kernel, NotApplicableError, Timed, require
from glim_rs.research.bench.workload import BOUND, Workload

COLUMNS, MOVABLE, REACH = 20, 10, 1.0
TRAINING_ROWS, ROWS = 20_000, 10_000
SAMPLES = {"treecf": (50, 1 / 20), "DiCE": (250, 1 / 500)}
"""Each tool gets one in so many of our rows; and the target."""
AUDITED_ROWS = 20_000


def against_recourse_tools(base: Workload, threads: int | None) -> Kernel:
    work, count = base.correlated, _core.thread_count(threads)
    X = work.X[: 3 * TRAINING_ROWS, :COLUMNS].astype(np.float64)
    train, test = np.split(X, [len(X) // 3])
    merit = train @ work.weights[:COLUMNS] + train[:, 0] * train[:, 11] + np.cos(2 * train[:, 5])
    noise = np.random.default_rng(5).logistic(size=len(train))
    model = boosted(train, merit + noise > np.median(merit), count)
    tools = {
        "treecf": recourse.treecf(model, train, MOVABLE, REACH, BOUND, count),
        "DiCE": recourse.dice(model, train, MOVABLE, REACH, BOUND),
    }
    rows = test[~_accepts(model, test)][:ROWS]
    # The l1 cost is the one that treecf minimizes.
    game = Game(dict.fromkeys(range(MOVABLE), Feature(REACH, lower=-BOUND, upper=BOUND)), "l1")
    ours = partial(respond, model, rows, game, favorable=1, threads=threads)
    response = ours()
    our_costs = price(model, rows, response.features)
    require(np.array_equal(our_costs <= 1, response.moved), "which of our moves are valid")
    baselines, tallies = {}, {}
    for name, (one_in, target) in SAMPLES.items():
        sample = rows[: max(2, len(rows) // one_in)]
        tallies[name] = tally(our_costs[: len(sample)], price(model, sample, tools[name](sample)))
        baselines[name] = Timed(partial(tools[name], sample), len(rows) / len(sample), target)
    note = " ".join(_in_words(name, counts) for name, counts in tallies.items())
    return Kernel(Timed(ours), baselines, len(rows), note, tallies)


def price(model: Any, before: Rows, after: Rows) -> Rows:
    """What each move costs, whoever found it; infinite if it is not allowed, or is rejected."""
    allowed = (after[:, MOVABLE:] == before[:, MOVABLE:]).all(axis=1)
    allowed &= (np.abs(after) <= BOUND).all(axis=1)
    # A move of the whole budget must not fail by the rounding of this sum.
    costs = (np.abs(after - before).sum(axis=1) / REACH).round(9)
    return np.where(allowed & _accepts(model, after), costs, np.inf)


def tally(ours: Rows, theirs: Rows) -> dict[str, Any]:
    """Each side's affordable moves, and the median of their cost over ours where both have one."""
    both = (ours <= 1) & (theirs <= 1)
    return {
        "rows": len(ours),
        "ours": int((ours <= 1).sum()),
        "theirs": int((theirs <= 1).sum()),
        "cost_ratio": float(np.median(theirs[both] / ours[both])) if both.any() else None,
    }


def _in_words(name: str, counts: dict[str, Any]) -> str:
    text = f"Affordable moves in {counts['rows']} rows: ours {counts['ours']}"
    text += f"{' (FEWER)' * (counts['ours'] < counts['theirs'])}, {name} {counts['theirs']}"
    ratio = counts["cost_ratio"]
    return f"{text}." if ratio is None else f"{text} at a median of {ratio:.2f} x our cost."


def on_table(table: LabeledTable, threads: int | None) -> Kernel:
    """The last third of the rows responds with the game's numeric columns; a large table is
    thinned first."""
    game, features = table.game or Game.from_data(table.features), table.features
    moves = {
        k: game.numeric[name] for k, name in enumerate(features.columns) if name in game.numeric
    }
    if not moves or game.cost_weights is not None:
        raise NotApplicableError("It needs a game with named numeric columns, and no cost_weights.")
    # Text is fixed, and its codes serve the trees as numbers.
    words = [k for k, dtype in enumerate(features.dtypes) if not dtype.is_numeric()]
    step = -(-features.height // (3 * AUDITED_ROWS))
    coded = features[::step].with_columns(pl.nth(words).cast(pl.String).rank("dense"))
    train, rows = np.split(coded.cast(pl.Float64).to_numpy(order="c"), [2 * coded.height // 3])
    labels = table.qualified[::step][: len(train)]
    if labels.all() or not labels.any():
        raise NotApplicableError("The first two thirds of the rows have one label. Shuffle them.")
    model = boosted(train, labels, _core.thread_count(threads))
    own = Game(moves, game.cost, game.cost_scale)
    ours = partial(respond, model, rows, own, favorable=1, threads=threads)
    response = ours()
    require(np.array_equal(_accepts(model, response.features), response.accepted), "who gets in")
    rejected = (~_accepts(model, rows)).sum()
    return Kernel(
        Timed(ours),
        {"LightGBM's predict": Timed(partial(model.booster_.predict, rows))},
        len(rows),
        f"Of {rejected:,} rejected rows {response.moved.sum():,} move, in {len(moves)} columns.",
    )


def boosted(X: Any, y: NDArray[np.bool_], threads: int, count: int = 100) -> Any:
    lightgbm = import_extra("lightgbm", "bench", "The trees benchmark")
    settings = {"n_jobs": threads, "deterministic": True, "force_col_wise": True, "verbose": -1}
    return lightgbm.LGBMClassifier(n_estimators=count, **settings).fit(X, y.astype(int))


def _accepts(model: Any, rows: Rows) -> NDArray[np.bool_]:
    accepted: NDArray[np.bool_] = model.booster_.predict(rows) > 0.5
    return accepted
