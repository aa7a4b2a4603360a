"""What moving the cut-off and retraining would save, ranked beside verifying."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glim_rs.auditing.movers import Record
from glim_rs.auditing.search import Search
from glim_rs.simulation import Simulation
from glim_rs.simulation.measure import Measure
from glim_rs.simulation.tally import Tally
from glim_rs.tables import Table, Vector
from glim_rs.tables.labels import Classes
from glim_rs.tables.stream import Batch, Stream
from glim_rs.training import Settings, TrainingSet, trainer_for

FOLDS, RETRAINING_ROWS, FEWEST_ROWS = 3, 30_000, 15


def retraining_saves(search: Search, measure: Measure) -> float | None:
    """A scorecard for the game, trained on two thirds of some rows and measured on the other third,
    in turn. None if the rows are too few."""
    rows, simulation = search.sample(RETRAINING_ROWS)
    if np.bincount(rows.qualified[rows.counted], minlength=2).min() < FEWEST_ROWS:
        return None
    folds, accepted = np.zeros(rows.rows, np.intp), np.zeros(rows.rows)
    shuffled = np.random.default_rng(0).permutation(rows.rows)
    by_class = shuffled[np.argsort(rows.qualified[shuffled], kind="stable")]
    folds[by_class] = np.arange(rows.rows) % FOLDS
    balanced = "balanced" if measure.key == "balanced_accuracy" else None
    game, schema, threads = simulation.game, simulation.setting.schema, simulation.setting.threads
    settings = Settings(policy="scorecard", class_weight=balanced, threads=threads)
    rows, classes = replace(rows, table=simulation.table), Classes(np.array([False, True]), 1)
    for fold in range(FOLDS):
        train, test = Stream.of(rows.take(folds != fold)), rows.take(folds == fold)
        training = TrainingSet(train, classes, game, settings, schema=schema)
        policy = trainer_for("scorecard", "gradient")(training).strategic.policy
        outcome = Simulation(policy, test.table, game, threads=threads).expected(test.qualified)
        accepted[folds == fold] = outcome.accepted
    now = simulation.expected(rows.qualified).accepted
    return _worth(measure, rows, accepted) - _worth(measure, rows, now)


def _worth(measure: Measure, rows: Batch[Table], accepted: Vector | Any) -> float:
    return measure.worth(Tally.of_chances(rows, accepted).rates("after"))


def best_cutoff(cutoffs: Sequence[Record], measure: Measure) -> tuple[Record, Record]:
    """The policy's own, and the best."""
    own = next(record for record in cutoffs if record["cutoff"] == 0)
    return own, max([own, *cutoffs], key=measure.worth)


def ranked(
    search: Search, band: Record, cutoffs: Sequence[Record], measure: Measure
) -> list[Record]:
    """The one that saves most first."""
    saves = {"verify": band["saves"]}
    if not search.tally.is_one_sided:
        own, best = best_cutoff(cutoffs, measure)
        saves["cutoff"] = measure.worth(best) - measure.worth(own)
        if (retrained := retraining_saves(search, measure)) is not None:
            saves["retrain"] = retrained
    return [{"remedy": key, "saves": saves[key]} for key in sorted(saves, key=lambda k: -saves[k])]
