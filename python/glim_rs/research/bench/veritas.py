"""Who can get in against trees under the linf cost, beside the verifier Veritas."""

import os
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs import Feature, Game, GlimWarning, read_table, respond
from glim_rs.datasets.storage import data_folder
from glim_rs.errors import import_extra
from glim_rs.foreign import adopt
from glim_rs.research.bench.recourse import Rows
from glim_rs.research.bench.timed import Kernel, NotApplicableError, Timed, require
from glim_rs.research.bench.trees import boosted
from glim_rs.research.bench.workload import Workload
from glim_rs.tables.labeled import labeled

RADII = (0.005, 0.02, 0.05)
"""As shares of each column's range."""
TRAINING_ROWS, ROWS = 9000, 100
EFFORTS = (1, 10, 100)
"""Each is tried on the rows that the last one left open."""
SECONDS_A_ROW = 0.2
FOCAL_EPS = 0.01
"""With its default of 0.8, Veritas takes many times as long and leaves most rows open."""

Verdicts = NDArray[np.int64]
GETS_IN, STAYS_OUT, OPEN = 1, -1, 0


def against_veritas(radius: float, work: Workload, threads: int | None) -> Kernel:
    """Both sides get one thread, which is all that Veritas uses, and an imported model."""
    package = import_extra("veritas", "bench", "The Veritas baseline")
    X, y = _urls()
    model, test = boosted(X[:TRAINING_ROWS], y[:TRAINING_ROWS], 1), X[TRAINING_ROWS:]
    rows = test[model.booster_.predict(test) <= 0.5][: min(ROWS, len(work.X) // 1000 + 5)]
    reaches = radius * np.ptp(X, axis=0)
    game = Game({k: Feature(reach) for k, reach in enumerate(reaches) if reach}, "linf")
    ours = Timed(partial(_ours, adopt(model, X, favorable=1), rows, game))
    theirs = Timed(partial(_veritas, package, _ensemble(package, model), rows, reaches), target=1)
    verdicts = {"ours": ours.answer(), "Veritas": theirs.answer()}
    require((verdicts["ours"] * verdicts["Veritas"] >= 0).all(), "who can get in")
    left = {name: int((own == OPEN).sum()) for name, own in verdicts.items()}
    note = (
        f"Of {len(rows)} rejected URLs, {(verdicts['ours'] == GETS_IN).sum()} get in. Left open: "
        f"ours {left['ours']}{' (MORE)' * (left['ours'] > left['Veritas'])}, "
        f"Veritas {left['Veritas']}."
    )
    return Kernel(ours, {"Veritas": theirs}, len(rows), note, {"open": left})


def _urls() -> tuple[Rows, NDArray[np.bool_]]:
    path = data_folder() / "url_phishing" / "urls.parquet"
    if not os.path.isfile(path):
        raise NotApplicableError(
            f"{path} was not found. Put TabularBench's URL table there, with the label in status."
        )
    found = labeled(read_table(path), "status", "legitimate", [])
    order = np.random.default_rng(0).permutation(found.features.height)
    return found.features.to_numpy().astype(np.float64)[order], found.qualified[order]


def _ours(model: Any, rows: Rows, game: Game) -> Verdicts:
    """LightGBM confirms each move."""
    verdicts = np.full(len(rows), OPEN)
    for effort in EFFORTS:
        if not len(left := np.flatnonzero(verdicts == OPEN)):
            break
        with warnings.catch_warnings(action="ignore", category=GlimWarning):
            found = respond(model, rows[left], game, effort=effort, threads=1)
        verdicts[left[found.accepted]] = GETS_IN
        verdicts[left[found.status == "too_costly"]] = STAYS_OUT
    return verdicts


def _ensemble(package: Any, model: Any) -> Any:
    """Its own converter rounds thresholds to float32, which would make it another model."""
    ensemble = package.AddTree(1, package.AddTreeType.REGR)
    for stored in model.booster_.dump_model()["tree_info"]:
        tree = ensemble.add_tree()
        pending = [(tree.root(), stored["tree_structure"])]
        while pending:
            node, fields = pending.pop()
            if "leaf_value" in fields:
                tree.set_leaf_value(node, 0, fields["leaf_value"])
                continue
            tree.split(node, fields["split_feature"], np.nextafter(fields["threshold"], np.inf))
            pending.append((tree.left(node), fields["left_child"]))
            pending.append((tree.right(node), fields["right_child"]))
    return ensemble


def _veritas(package: Any, ensemble: Any, rows: Rows, reaches: Rows) -> Verdicts:
    """It stops at the first accepted point, and does not look for a cheaper one."""
    config = package.Config(package.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than, config.stop_when_num_solutions_exceeds = 0.0, 1
    config.focal_eps = FOCAL_EPS

    def verdict(row: Rows) -> int:
        box = map(package.Interval, row - reaches, np.nextafter(row + reaches, np.inf))
        search, end = config.get_search(ensemble, [*box]), time.perf_counter() + SECONDS_A_ROW
        reason = package.StopReason.NONE
        while reason == package.StopReason.NONE and time.perf_counter() < end:
            reason = search.steps(20)
        if search.num_solutions():
            return GETS_IN
        return STAYS_OUT if reason == package.StopReason.NO_MORE_OPEN else OPEN

    return np.array([*map(verdict, rows)])
