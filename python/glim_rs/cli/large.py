"""`--memory` and `--scheduler`: the commands on a table that is read a block at a time."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from glim_rs.behaviors import Behavior, GradientStep, Prospect, Rational
from glim_rs.behaviors.named import behavior_fields
from glim_rs.cli import inputs
from glim_rs.cli.options import Graph, Job, Reading
from glim_rs.errors import GlimError
from glim_rs.game import Game
from glim_rs.model import Model
from glim_rs.shards.budget import Budget
from glim_rs.shards.cluster import connected
from glim_rs.shards.outcomes import Outcomes
from glim_rs.shards.table import ShardedTable
from glim_rs.tables import as_table
from glim_rs.tables.split import Split
from glim_rs.training import Settings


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


def open_run(
    job: Job,
    reading: Reading,
    settings: Settings,
    budget: Budget,
    scheduler: str | None,
    stack: ExitStack,
) -> tuple[inputs.Opened, Settings]:
    """The rows, which can be read until `stack` closes; and the settings, with a worker's threads."""
    label = job.label
    if label is None and job.game_file is not None:
        label = job.game_file.label
    client = None if scheduler is None else stack.enter_context(connected(scheduler))
    opening = partial(ShardedTable, budget=budget, client=client, threads=settings.threads)
    opener = _Opener(reading, opening, label)
    _, rows, game = inputs.open_labeled(
        job.data, opener, job.game_file, label, job.favorable, job.ignore
    )
    outcomes, names = opener.outcomes, rows.features.columns
    if job.test is not None:
        opener.read(job.test, inputs.text_columns(rows.features))
    tested, group = opener.table.blank(), None
    if job.group is not None:
        group = tested.columns[as_table(tested).position(job.group, "--group")]
    if job.test is None:
        train, test = outcomes.split(rows.classes, job.seed, names, group)
    else:
        train = outcomes.whole(rows.classes, names)
        test = opener.outcomes.whole(rows.classes, tested.columns, group)
    split = Split(train, replace(test, batches=test.batches.keep()))
    return inputs.Opened(rows, split, game), replace(settings, threads=opener.table.threads)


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
