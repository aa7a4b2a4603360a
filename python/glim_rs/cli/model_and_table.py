"""A model file on a table, as the commands share it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from glim_rs import checks
from glim_rs.any_model import open_model
from glim_rs.auditing.calls import adopted, game_for
from glim_rs.behaviors import Behavior, GradientStep, Network, Prospect, Rational
from glim_rs.behaviors.named import BEHAVIORS, behavior_fields
from glim_rs.cli import inputs
from glim_rs.cli.model_reading import open_for_model
from glim_rs.cli.options import Adoption, Graph, Reading, Search
from glim_rs.errors import GlimError, warn
from glim_rs.foreign import adopt
from glim_rs.foreign.cutoffs import CUTOFFS, at_approval_rate, probability_cutoff
from glim_rs.game import Game
from glim_rs.game.patterns import expanded
from glim_rs.model import Model
from glim_rs.policies.probed import QUERIES
from glim_rs.shards.outcomes import Outcomes, unlabeled
from glim_rs.shards.source import Source
from glim_rs.tables import Table, as_table
from glim_rs.tables.labeled import Labeled, labeled, no_label
from glim_rs.tables.labels import Classes
from glim_rs.tables.levels import LevelIndex, fold, level_name
from glim_rs.tables.stakes import Stakes
from glim_rs.tables.stream import Batch, Stream
from glim_rs.training import Settings, check_trainable

_NO_FAVORABLE = (
    "Say which of the model's classes people want, with --favorable VALUE (0 or 1 for a LightGBM "
    "or XGBoost file). If the table has the outcomes, give --label COLUMN too."
)


class ModelAndTable:
    """Flags come first, then the user's game file, then a model.json's own, then the data set's.

    Attributes:
        file, model: The model as its file has it, and adopted for this table.
        label, ignored, features: The table's columns, by their role.
        outcomes: Set if the command measures against labels, and the table has them.
        behaviors: One for each of the names that were given; None names the default.
        is_held_out: Whether `source` is only a data set's test rows.
    """

    def __init__(
        self,
        command: Literal["audit", "compare", "monitor", "sweep", "respond", "predict"],
        path: Path,
        data: str,
        flags: Adoption,
        search: Search,
        reading: Reading,
        graph: Graph,
        behaviors: Sequence[str | None],
        memory: str | None = None,
        cache: Path | None = None,
        only_decides: bool = False,
        stakes: Stakes | None = None,
        beside: Sequence[str] = (),
    ) -> None:
        self._cutoff = {name: getattr(flags, name) for name in CUTOFFS}
        probability_cutoff(**self._cutoff)
        self._only_decides = only_decides
        self._beside = [*(stakes.columns if stakes else []), *beside]
        file = open_model(path, flags.allow_pickle, cache)
        self._command, self.file, self._flags, self._graph = command, file, flags, graph
        self._given = given = inputs.given_game(search.game_path)
        self._files = inputs.game_files(data, given, file.stated if file.is_stored else None)
        self._files += [file.stated] if file.stated and not file.is_stored else []
        self.reading = reading.after(given, file.stated)
        self.label, self.favorable = inputs.stated_outcome(
            flags.label, flags.favorable, self._files
        )
        measures = command in ("audit", "compare", "sweep")
        if file.stated is not None and not measures and flags.favorable is None:
            self.favorable = file.stated.favorable
        if (file.own, self.label, self.favorable, flags.positive) == (None,) * 4:
            raise GlimError(_NO_FAVORABLE)
        # Labels can also give names to the classes 0 and 1.
        is_named = file.is_numbered and _is_a_name(self.favorable)
        reads_labels = measures or is_named or flags.positive is not None

        chosen = [*map(self._behavior, behaviors)]
        if memory is not None:
            self._check_streams(chosen)
        self._open(data, memory, reads_labels)
        self.behaviors = [inputs.with_graph(each, graph, self.source) for each in chosen]
        if flags.positive is not None and not (file.is_numbered and self.label):
            raise GlimError(
                "--positive goes only with a label column, and a model that knows its classes as 0 "
                "and 1. Leave it out, and name the model's class that people want with --favorable."
            )
        if self.label is None and (is_named or (file.own, self.favorable) == (None, None)):
            raise GlimError(_NO_FAVORABLE)
        if stakes is not None and self.label is None:
            raise GlimError(
                "The gain, the loss and the error costs need the outcomes. Give --label."
            )
        self.outcomes = (
            Outcomes(self.source, self.label, stakes=stakes) if measures and self.label else None
        )
        if self.outcomes is not None:
            inputs.check_graph_labels(self.behaviors[0], self.outcomes)
        self._adopt(search, self.label if reads_labels else None)

    def rows(self, group: str | None = None) -> Stream[Table]:
        """The features, with each row's label if there are `outcomes`."""
        group = None if group is None else self.source.column(group, "--group")
        if self.outcomes is None:
            return unlabeled(self.source, self.features, group)
        return self.outcomes.whole(self._classes, self.features, group)

    def whole(self) -> Batch[Table]:
        """The rows, which are in memory."""
        rows = self.rows().whole
        assert rows is not None
        return rows

    def game(self) -> tuple[Game, str]:
        """The game to assume, and whose it is."""
        if self._files and self._files[0] is not self.file.stated:
            return expanded(self._files[0].game, self.source.frame[:, self.features]), "given"
        if self.model.game is not None:
            return self.model.game, "model"
        return game_for(self.model, self.rows(), None)

    def _behavior(self, name: str | None) -> Behavior:
        own = self.file.own
        if self._command in ("predict", "monitor"):
            # Nobody responds, but on a graph the neighbors' scores count.
            name = "network" if own and own.trained_for["name"] == "network" else "rational"
        is_stated = name or (self._given and self._given.behavior)
        if own is not None and own.trained_for["name"] not in BEHAVIORS and not is_stated:
            if own.behavior is None:
                raise GlimError(
                    f"The model was trained for {own.trained_for['name']}. Give --behavior."
                )
            return own.behavior
        behavior = inputs.behavior_named(name, *(file.behavior for file in self._files))
        # Every other pair goes together; and the check would load scikit-learn for trees.
        is_particular = isinstance(behavior, Network | GradientStep)
        if own is not None and self.file.is_stored and (is_particular or own.kind == "gnn"):
            check_trainable(Settings(["gradient"], behavior, own.kind))
        return behavior

    def _check_streams(self, behaviors: Sequence[Behavior]) -> None:
        """Refuse a model or a behavior under which a row's answer depends on other rows."""
        if self.file.own and self.file.own.llm and self._command != "respond":
            raise GlimError("A language model is not asked in batches. Leave out --memory.")
        for behavior in behaviors:
            if not isinstance(behavior, Rational | GradientStep | Prospect):
                raise GlimError(
                    f"Under the {behavior_fields(behavior)['name']} behavior people look at other "
                    "rows, so it needs the table in memory. Leave out --memory."
                )

    def _open(self, data: str, memory: str | None, reads_labels: bool) -> None:
        file, label = self.file, self.label
        game = self._files[0].game if self._files and self._command != "predict" else Game()
        self._moved = game._columns
        if file.own and file.own.game:
            # It may compute some of its columns itself.
            formulas = file.own.game._formulas.values()
            self._moved += [name for formula in formulas for name in formula.names()]
        needed = [*self._moved, *self._beside, *([label] if label and reads_labels else [])]
        inherited = {name for each in self._files for name in each.ignore} - {*file.columns}
        unused = [*{*(self._flags.ignore or ()), *inherited} - {label, *self._moved, *self._beside}]
        budget = inputs.budget_for(data, self._graph, memory)
        source = open_for_model(
            file, data, self.reading, budget, needed, unused, lambda frame: self._roles(frame)[2]
        )
        self.is_held_out = self._command in ("audit", "compare") and source.test is not None
        if source.test is not None:
            frames = [source.test.frame] if self.is_held_out else [source.frame, source.test.frame]
            source = Source(pl.concat(frames, how="vertical_relaxed"), data, note=source.note)
        self.source = source
        self.label, self.ignored, self.features = self._roles(source.frame)
        if self._command in ("sweep", "compare") and self.label is None:
            raise no_label(source.frame)
        if self._command == "audit" and label is not None and self.label is None:
            warn(
                f"The table has no column {label!r}, so accuracy is unknown. If it has, give "
                "--label."
            )

    def _roles(self, frame: pl.DataFrame) -> tuple[str | None, tuple[str, ...], list[str]]:
        """The label, the ignored columns and the features. What a game file ignores stays if the
        model reads it."""
        columns, flags = as_table(frame), self._flags
        kept = {columns.find(key) for key in [*self.file.columns, *self._moved]}
        inherited = [*(name for file in self._files for name in file.ignore), self._graph.node_id]
        places = {columns.find(name) for name in inherited if name} - kept
        places |= {columns.position(name, "--ignore") for name in flags.ignore or ()}
        at = None if self.label is None else columns.find(self.label)
        if self.label is not None and (flags.label or self._command == "sweep"):
            at = columns.position(self.label, "--label")
        label = None if at is None else frame.columns[at]
        # A model that goes by position uses those columns if it has room for them.
        if self.file.width != frame.width - len({at, *places} - {None}):
            places |= {*map(columns.find, self._beside)} - kept
        ignored = tuple(name for at, name in enumerate(frame.columns) if at in places)
        features = [name for name in frame.columns if name not in (label, *ignored)]
        if not features:
            raise GlimError("The table has no column for the model, beside the label and --ignore.")
        return label, ignored, features

    def _adopt(self, search: Search, label: str | None) -> None:
        """Sets `model`. `label` is the column to take the classes from."""
        file, flags, outcomes = self.file, self._flags, self.outcomes
        if file.is_stored:
            sample = self.source.frame if outcomes is None else outcomes.preview()
        else:
            sample = self.source.sample([] if outcomes is None else [outcomes.label])
        X, labels, wanted, renamed = sample[:, self.features], None, self.favorable, None
        if label is not None:
            rows = labeled(sample.drop_nulls([label]), label, self.favorable, [])
            self._classes, self.favorable = rows.classes, rows.classes.favorable
            labels, wanted = rows.classes.decisions(rows.qualified), self.favorable
            if flags.positive is not None:
                renamed = _numbered(rows, flags.positive)
                wanted = renamed.favorable_index
                labels = np.where(rows.qualified, wanted, 1 - wanted)
        # An approval rate is set on all rows, and not on this sample.
        limits: dict[str, Any] = self._cutoff | {"approval_rate": None, "effort": search.effort}
        if self._command in ("audit", "monitor"):
            model = adopted(
                file.model, X, search.queries, favorable=wanted, labels=labels, **limits
            )
        else:
            # Decisions alone need no import.
            limits["probe"] = self._only_decides and file.own is None
            limits["queries"] = search.queries or QUERIES
            model = Model.of(adopt(file.model, X, favorable=wanted, labels=labels, **limits))
        self.model = model if renamed is None else replace(model, classes=renamed)
        if label is not None and self.model.classes is not None:
            self.model.classes.qualified(self._classes.values, f"Column {label!r}")
        if (rate := flags.approval_rate) is not None:
            self.model = at_approval_rate(self.model, self.rows(), rate, self.behaviors[0])


def _numbered(rows: Labeled, positive: str) -> Classes:
    """The label's values in the order of the model's 0 and 1."""
    values = rows.classes.values
    at = LevelIndex([*map(level_name, values.tolist())]).find(positive)
    if at is None:
        raise GlimError(
            f"--positive {positive!r} is not a value of column {rows.label!r}. "
            f"Choose one of {checks.listing(values.tolist())}."
        )
    return Classes(values[[1 - at, at]], int(at == rows.classes.favorable_index))


def _is_a_name(value: Any) -> bool:
    numbers = ("0", "1", "0.0", "1.0", "false", "true")
    return value is not None and fold(level_name(value)) not in numbers
