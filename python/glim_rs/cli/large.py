"""`--memory` and `--scheduler`: the commands on a table that is read a block at a time."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from glim_rs.behaviors import Behavior, GradientStep, Prospect, Rational
from glim_rs.behaviors.named import behavior_fields
from glim_rs.cli import inputs
from glim_rs.cli.folder import Run
from glim_rs.cli.options import Graph, Job, Reading
from glim_rs.comparison import Settings, compare_on
from glim_rs.data.columns import columns_of
from glim_rs.data.split import Split
from glim_rs.errors import GlimError
from glim_rs.game import Game
from glim_rs.model import Model
from glim_rs.shards.budget import Budget
from glim_rs.shards.cluster import connected
from glim_rs.shards.sides import Outcomes
from glim_rs.shards.table import ShardedTable
from glim_rs.shards.training import ShardedTraining, class_factors
from glim_rs.shards.trial import ShardedTrial
from glim_rs.solvers.training import Progress

REPORT_ROWS = 20_000


class _Opener(Reading):
    """Lets `inputs` settle flags and game files as ever, on a table's columns without its rows."""

    table: ShardedTable
    outcomes: Outcomes

    def __init__(
        self, reading: Reading, opening: Callable[..., ShardedTable], label: str | None = None
    ) -> None:
        self._reading, self._opening, self._label = reading, opening, label

    def read(
        self, path: Path, text: Sequence[str] = (), parse: Sequence[str] | None = None
    ) -> pl.DataFrame:
        self.table = self._reading.open(self._opening, path, text, parse)
        if self._label is None:
            return self.table.blank()
        self.table.keep()
        self.outcomes = Outcomes(self.table, self._label)
        return self.outcomes.preview()


def budget_for(data: str, graph: Graph, memory: str | None, scheduler: str | None = None) -> Budget:
    if graph != Graph():
        raise GlimError("A graph needs the table in memory. Leave out --memory and --scheduler.")
    if memory is not None and scheduler is not None:
        raise GlimError(
            "--memory cannot go with --scheduler: the workers hold the rows. Give them "
            "--memory-limit."
        )
    if inputs.is_data_set(data):
        raise GlimError(
            f"{data!r} names a data set, which is read whole: leave out --memory and --scheduler. "
            f"For a folder of that name, write ./{data}."
        )
    return Budget() if memory is None else Budget.of(memory, "--memory")


def run(
    job: Job,
    reading: Reading,
    settings: Settings,
    budget: Budget,
    scheduler: str | None,
    report: Progress,
) -> Run:
    """The result's split holds a seeded sample of the test rows, and no training rows."""
    label = job.label
    if label is None and job.game_file is not None:
        label = job.game_file.label
    with nullcontext() if scheduler is None else connected(scheduler) as client:
        opening = partial(ShardedTable, budget=budget, client=client, threads=settings.threads)
        opener = _Opener(reading, opening, label)
        _, rows, game = inputs.open_labeled(
            job.data, opener, job.game_file, label, job.favorable, job.ignore
        )
        outcomes, names = opener.outcomes, rows.features.columns
        if job.test is not None:
            opener.read(job.test, inputs.text_columns(rows.features))
        tested = opener.table.blank()
        group = None
        if job.group is not None:
            group = tested.columns[columns_of(tested).position(job.group, "--group")]
        if job.test is None:
            shown = names if group is None or group in names else [*names, group]
            train, test = outcomes.split(rows.classes, job.seed, names, shown)
        else:
            train = outcomes.whole(rows.classes, names)
            test = opener.outcomes.whole(rows.classes, tested.columns)

        report(f"Preparing {train.rows:,} training rows")
        factors = class_factors(train, rows.classes, settings.class_weight, settings.error_costs)
        changes: dict[str, Any] = {k: v for k, v in job.game_changes.items() if v is not None}
        training = ShardedTraining(train, game, factors, changes=changes)
        report(f"Preparing {test.rows:,} test rows")
        trial = ShardedTrial(test)
        comparison = compare_on(training, trial, rows.label, rows.classes, settings, report)
        _, sample, qualified = trial.side.sample(REPORT_ROWS, job.seed)
    groups = None if group is None else sample[group]
    sample = sample[:, names] if job.test is None else sample
    split = Split(sample.clear(), qualified[:0], sample, qualified, rows.label, rows.classes)
    about = (rows.ignored, groups, game is None, settings.threads)
    return Run(job.data, comparison, split, settings.behavior, *about)


def open_for_model(
    model: Model,
    game: Game | None,
    behavior: Behavior,
    data: str,
    reading: Reading,
    budget: Budget,
) -> ShardedTable:
    """Refuses a model or behavior under which a row's answer depends on other rows."""
    if model.llm is not None and game is None:
        raise GlimError("A language model is not asked in blocks. Leave out --memory.")
    if not isinstance(behavior, Rational | GradientStep | Prospect):
        raise GlimError(
            f"Under the {behavior_fields(behavior)['name']} behavior people look at other rows, so "
            "it needs the table in memory. Leave out --memory."
        )
    opener = _Opener(reading, partial(ShardedTable, budget=budget))
    inputs.open_for_model(model, game, data, opener)
    return opener.table
