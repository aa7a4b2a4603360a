"""Reads a file's cells as a user's model was trained on them.

`reading_for` decides once, from rows that are still as written. The result applies to any batch.
"""

import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice, product
from typing import Any

import numpy as np
import polars as pl

from glim_rs.checks import listing
from glim_rs.errors import GlimError
from glim_rs.foreign.blackbox import BlackBox
from glim_rs.foreign.exact import sample_of
from glim_rs.foreign.knowledge import fitted_to, typical_sizes
from glim_rs.foreign.known_levels import (
    MARKERS,
    PANDAS_GAPS,
    KnownLevels,
    markers_among,
    warn_of_spelling,
)
from glim_rs.foreign.recognition import black_box_of, is_function
from glim_rs.tables import as_table
from glim_rs.tables.cells import NUMBER_GAPS, PADDING, shorten
from glim_rs.tables.read.columns import Cells, settle_columns
from glim_rs.tables.read.names import match_names
from glim_rs.tables.read.options import Options, flag

# The ways to read a column. Each completes "... can be read".
TEXT = "as written"
TEXT_WITH_GAPS = "as a missing value"
NUMBER = "as a number"
FRACTION = "as a fraction of 1"
PERCENTAGE = "as a number out of 100"

_NUMERAL = r"^[^\p{L}]*[0-9][^\p{L}]*(?:[eE][-+]?[0-9]+\s*)?$"
_LEADING_ZEROS = r"^\s*([-+]?)0+([0-9])"
_MOST_TRIALS = 64


@dataclass(frozen=True)
class ModelReading:
    """How to read each column for one model. Any other is read as `read_table` would."""

    options: Options
    ways: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, KnownLevels] = field(default_factory=dict)

    @property
    def text_columns(self) -> list[str]:
        """The columns that `apply` needs as they are written. The rest may be parsed already."""
        return [*self.ways, *self.levels]

    def apply(self, cells: Cells) -> pl.DataFrame:
        """One batch of rows, as the model is to see them."""
        frame = _written(cells, self.options)
        ways = {name: way for name, way in self.ways.items() if name in frame}
        frame = frame.with_columns(_prepared(frame[name], way) for name, way in ways.items())
        text = [name for name, way in ways.items() if way in (TEXT, TEXT_WITH_GAPS)]
        options = replace(self.options, text=(*self.options.text, *text, *self.levels), parse=None)
        frame = settle_columns(Cells(frame, {*cells.untyped, *ways}, cells.separator), options)
        return frame.with_columns(
            known.matched(frame[name]) for name, known in self.levels.items() if name in frame
        )


def _written(cells: Cells, options: Options) -> pl.DataFrame:
    """Only empty cells, and the markers that the user has named, are missing."""
    return settle_columns(cells, replace(options, parse=()))


def reading_for(model: Any, cells: Cells, options: Options) -> ModelReading:
    """How `model` was trained to see `cells`, which hold its features and no label.

    Cells are matched to the levels that the model knows, and percentages to the size of its
    thresholds or means. Where it knows nothing, it is asked about each reading. If it takes two,
    and answers differently, this raises a `GlimError`.
    """
    box = BlackBox("A function", model) if is_function(model) else black_box_of(model)
    features = _written(cells, options)
    asked_for = match_names(options.text, features.columns)
    # The notices of the readings that are only tried would mislead.
    with warnings.catch_warnings(action="ignore"):
        inputs = _fitted_to_text(box, model, features, asked_for).inputs
        columns = as_table(features)
        read = [key for key in inputs.keys or columns.keys if key not in inputs.unread]
        names = {key: features.columns[columns.position(key, "The model")] for key in read}
        known = {names[key]: each for key, each in inputs.levels.items() if key in names}
        levels = {name: each for name, each in known.items() if each.is_text}
        texts = [features[name] for name in names.values() if features[name].dtype == pl.String]
        has_percent = any(text.head(1000).str.contains("%", literal=True).any() for text in texts)
        sizes = typical_sizes(model, inputs.keys, columns) if has_percent else {}
        sizes_by_name = {names[key]: sizes[key] for key in names if key in sizes}
        choices = {
            text.name: _ways(text, known.get(text.name), sizes_by_name.get(text.name), box)
            for text in texts
            if text.name not in levels and text.name not in asked_for
        }
        undecided = ModelReading(options, levels=levels)
        choices = {name: ways for name, ways in choices.items() if ways}
        ways = _decided(undecided, choices, box, model, cells._replace(frame=features))
    warn_of_spelling(levels.values(), columns)
    return replace(undecided, ways=ways)


def with_markers_restored(table: pl.DataFrame, reading: ModelReading) -> pl.DataFrame:
    """For a table whose reader has already taken a level such as "?" for missing."""
    markers = {name: markers_among(known) for name, known in reading.levels.items()}
    return table.with_columns(
        table[name].fill_null(found[0]) for name, found in markers.items() if len(found) == 1
    )


def _prepared(column: pl.Series, way: str) -> pl.Series:
    if way == TEXT or column.dtype != pl.String:
        return column
    if way == TEXT_WITH_GAPS:
        return _without(column, MARKERS)
    column = column.str.replace(_LEADING_ZEROS, "${1}${2}")
    return column.str.replace(r"\s*%", "") if way == PERCENTAGE else column


def _without(column: pl.Series, markers: Collection[str]) -> pl.Series:
    return column.set(column.str.strip_chars(PADDING).is_in([*markers]).fill_null(False), None)


def _numerals(column: pl.Series) -> pl.Series | None:
    """The cells that are not missing, if most of them look like numbers."""
    cells = column.drop_nulls()
    for part in (cells.head(1000), cells):
        part = part.str.strip_chars(PADDING)
        part = part.filter(~part.str.to_lowercase().is_in([*NUMBER_GAPS]))
        if part.head(1000).str.contains(_NUMERAL).sum() < len(part.head(1000)) / 2:
            return None
    return part


def _are_plain(numerals: pl.Series) -> bool:
    """Whether every reader takes these for the same numbers."""
    is_float = not numerals.cast(pl.Float64, strict=False).has_nulls()
    return is_float and not numerals.str.contains(_LEADING_ZEROS).any()


def _bare(numerals: pl.Series) -> pl.Series:
    """The numbers, roughly: enough to tell their size."""
    digits = numerals.str.replace(r",([0-9]{1,2}\b)", ".${1}").str.replace_all("[^-0-9.eE]", "")
    return digits.cast(pl.Float64, strict=False)


def _fitted_to_text(
    box: BlackBox, model: Any, features: pl.DataFrame, asked_for: Collection[str]
) -> BlackBox:
    """LightGBM and XGBoost tell their categorical columns partly by the table's types, so these
    are guessed. Cells such as 007 or 5% count as levels, unless the model knows none of them."""
    guessed, doubtful = {}, []
    for text in features.select(pl.col(pl.String)):
        if text.name in asked_for:
            continue
        guessed[text.name] = _without(text, PANDAS_GAPS)
        if _is_boolean(text):
            guessed[text.name] = guessed[text.name].str.to_lowercase() == "true"
        elif (numerals := _numerals(text)) is not None and _are_plain(numerals):
            guessed[text.name] = text.str.strip_chars(PADDING).cast(pl.Float64, strict=False)
        elif numerals is not None:
            doubtful.append(text.name)
    table = features.with_columns(guessed.values())
    with suppress(*([GlimError] if doubtful else [])):
        fitted = fitted_to(box, model, as_table(table), True)
        levels = fitted.inputs.levels
        if all(_knows_any(levels[name], table[name]) for name in doubtful if name in levels):
            return fitted
    table = table.with_columns(_bare(table[name]) for name in doubtful)
    return fitted_to(box, model, as_table(table), True)


def _knows_any(known: KnownLevels, column: pl.Series) -> bool:
    return any(level in known.names for level in known.spelling(column).values())


def _is_boolean(column: pl.Series) -> bool:
    words = _without(column.head(1000), MARKERS).drop_nulls().str.strip_chars(PADDING)
    return len(words) > 0 and words.str.to_lowercase().is_in(["true", "false"]).all()


def _ways(
    column: pl.Series, known: KnownLevels | None, size: float | None, box: BlackBox
) -> list[str]:
    """The readings that the model's contents leave open; none if `read_table` has the only one."""
    written = column.drop_nulls()
    if known and not known.is_certain and not known.is_pandas_category:
        spelled = [value for value in known.values if isinstance(value, str)]
        if written.is_in(spelled).all():
            return [TEXT]
    is_number = known.is_certain if known and known.values else bool(box.library and not box.steps)
    numerals = _numerals(column)
    if numerals is None:
        if is_number or _is_boolean(column):
            return []
        return [TEXT_WITH_GAPS, TEXT] if _without(written, MARKERS).has_nulls() else [TEXT]
    if _are_plain(numerals):
        return []
    ways = [NUMBER]
    if numerals.str.contains("%", literal=True).any():
        ways = _percent_ways(numerals, size)
    return ways if is_number or size is not None else [*ways, TEXT]


def _percent_ways(numerals: pl.Series, size: float | None) -> list[str]:
    """The two scales lie a factor of 100 apart, so at most one is near the size in training."""
    values = _bare(numerals).abs()
    written = values.filter(values > 0).median()
    if size is not None and isinstance(written, float):
        for way, value in ((FRACTION, written / 100), (PERCENTAGE, written)):
            if size / 6 < value < size * 6:
                return [way]
    return [FRACTION, PERCENTAGE]


def _decided(
    reading: ModelReading,
    choices: Mapping[str, Sequence[str]],
    box: BlackBox,
    model: Any,
    cells: Cells,
) -> dict[str, str]:
    """One of each column's `choices`: the only one that the model takes, or any if it answers all
    alike."""
    first = {name: ways[0] for name, ways in choices.items()}
    if all(len(ways) == 1 for ways in choices.values()):
        return first
    sample = sample_of(as_table(cells.frame), dict.fromkeys(choices, ())).source

    def answers(ways: Mapping[str, str]) -> Any:
        with suppress(GlimError):
            columns = as_table(replace(reading, ways=ways).apply(cells._replace(frame=sample)))
            fitted = fitted_to(box, model, columns, True)
            return np.asarray(fitted.ask(box.probabilities or box.margin or box.predict, columns))

    last = [ways[-1] for ways in choices.values()]
    for trial in islice(chain([[*first.values()], last], product(*choices.values())), _MOST_TRIALS):
        chosen = dict(zip(choices, trial, strict=True))
        if (expected := answers(chosen)) is not None:
            break
    else:
        # The usual reading then fails in its turn, with its own message.
        return first
    open_ways = {}
    for name, ways in choices.items():
        for way in (way for way in ways if way != chosen[name]):
            other = answers(chosen | {name: way})
            if other is not None and not np.array_equal(other, expected):
                open_ways[name] = (chosen[name], way)
    if open_ways:
        raise _two_readings(open_ways, sample, reading.options)
    return chosen


def _two_readings(
    open_ways: Mapping[str, tuple[str, str]], sample: pl.DataFrame, options: Options
) -> GlimError:
    (name, ways), *others = open_ways.items()
    cells = sample[name].drop_nulls()
    remedy = "Save the column as plain numbers, as they were in training"
    if TEXT_WITH_GAPS in ways:
        cell = cells.filter(_without(cells, MARKERS).is_null())[0]
        remedy = f"If it was missing in training, say {flag('missing', cell.strip())}"
    else:
        cell = max(cells.head(100), key=lambda cell: ("%" in cell, cell[0] == "0"))
    if TEXT in ways:
        remedy += f"; to keep it as written, say {flag('text', name)}"
    more = f" The same holds for {listing(dict(others))}." if others else ""
    return options.error(
        f"in column {name!r}, {shorten(cell)} can be read {ways[0]} or {ways[1]}. The model "
        f"decides differently, and does not store which it was trained on. {remedy}.{more}"
    )
