"""Find the columns that give the label away."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs import checks
from glim_rs.errors import GlimError, named, warn
from glim_rs.tables.screen import is_nested, sample_of

# A threshold on an honest measurement can reach 97% on an easy task. A flag or a category that
# does so is nearly always a record of the outcome.
_MEASUREMENT_ACCURACY = 0.98
_CATEGORY_ACCURACY = 0.95
_MAX_CODES = 10
"""A numeric column with no more values than this counts as a category."""
_MIN_LEAK_ROWS = 50
_MIN_CLASS_ROWS = 10
_MIN_LEVEL_ROWS = 5
_MAX_LEVELS = 256


def warn_of_leaky_columns(frame: pl.DataFrame, qualified: NDArray[np.bool_]) -> None:
    """One warning for all such columns, the most telling first."""
    found = leaks(frame, qualified)
    if not found:
        return
    names = sorted(found, key=lambda name: -found[name])
    subject = "Column" if len(names) == 1 else "Each of the columns"
    least = "at least " * (len(names) > 1)
    warn(
        f"{subject} {checks.listing(names)} alone predicts the label almost perfectly ({least}"
        f"{found[names[-1]]:.1%} balanced accuracy). Leave out any column that is known only "
        f"after the outcome{named('', ', with --ignore')}."
    )


def leaks(frame: pl.DataFrame, qualified: NDArray[np.bool_]) -> dict[str, float]:
    """The columns that alone predict the label almost perfectly, with their balanced accuracy.

    A table with fewer than 50 rows, or fewer than 10 of a class, is too small to tell.
    """
    qualified = np.asarray(qualified, dtype=bool)
    if qualified.shape != (frame.height,):
        raise GlimError(
            f"The table has {frame.height} rows, but there are {qualified.size} labels."
        )
    # Balanced accuracy ignores the classes' shares, so a rare class can keep all of its rows.
    classes = [sample_of(np.flatnonzero(qualified)), sample_of(np.flatnonzero(~qualified))]
    if frame.height < _MIN_LEAK_ROWS or min(map(len, classes)) < _MIN_CLASS_ROWS:
        return {}
    rows = np.concatenate(classes)
    labels = qualified[rows]
    accuracies = {
        column.name: _leak_accuracy(column, labels)
        for column in frame[rows]
        if not is_nested(column)
    }
    return {name: value for name, value in accuracies.items() if value is not None}


def _leak_accuracy(column: pl.Series, labels: NDArray[np.bool_]) -> float | None:
    """The balanced accuracy of the best simple rule on one column, if it is suspiciously high."""
    levels = _ranks(column)
    size = int(levels.max()) + 1
    if size == 1:
        return None
    counts = np.stack([np.bincount(levels[rows], minlength=size) for rows in (labels, ~labels)])
    by_gaps = _by_interval(np.column_stack([counts[:, 0], counts[:, 1:].sum(axis=1)]))
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        accuracy = max(_by_interval(counts), _by_level(_binned(counts)))
        if size - 1 > _MAX_CODES and by_gaps <= _CATEGORY_ACCURACY:
            return accuracy if accuracy >= _MEASUREMENT_ACCURACY else None
    else:
        accuracy = max(by_gaps, _by_level(counts))
    return accuracy if round(accuracy, 12) > _CATEGORY_ACCURACY else None


def _ranks(column: pl.Series) -> NDArray[np.integer[Any]]:
    """0 for a gap, and from 1 in the order of the values."""
    if column.dtype in (pl.Float64, pl.Float32) or (
        column.dtype == pl.Int64 and not column.has_nulls()
    ):
        values = column.to_numpy()
        return np.where(np.isnan(values), 0, np.unique(values, return_inverse=True)[1] + 1)
    column = column.fill_nan(None) if column.dtype.is_float() else column
    if column.null_count() == len(column):
        return np.zeros(len(column), dtype=np.intp)
    return column.rank("dense").fill_null(0).to_numpy()


def _by_interval(counts: NDArray[np.intp]) -> float:
    """Accept the levels inside one interval, or those outside it; gaps go with either side.

    `counts` has a row for each class. So plain a rule cannot fit noise, and needs no hold-out.
    """
    gains = counts[0] / counts[0].sum() - counts[1] / counts[1].sum()
    running = np.concatenate([[0.0], np.cumsum(gains[1:])])
    inside = (running - np.minimum.accumulate(running)).max()
    outside = running[-1] + (np.maximum.accumulate(running) - running).max()
    return min(1.0, round(float(1 + max(inside, outside) + max(gains[0], 0.0)) / 2, 12))


def _binned(counts: NDArray[np.intp]) -> NDArray[np.intp]:
    """Merge neighboring values into at most 100 bins of like size; the gaps keep their own."""
    rows = counts.sum(axis=0)
    bins = min(100, int(rows.sum()) // (2 * _MIN_LEVEL_ROWS))
    if len(rows) <= bins:
        return counts
    bin_of = (np.cumsum(rows) - rows) * bins // rows.sum()
    starts = np.union1d([0, 1], np.flatnonzero(np.diff(bin_of)) + 1)
    return np.add.reduceat(counts, starts, axis=1)


def _by_level(counts: NDArray[np.intp]) -> float:
    """Judge each row by the other rows of its level; a row in a rare level is a coin toss."""
    totals = counts.sum(axis=1, keepdims=True)
    rows = counts.sum(axis=0)
    common = np.argsort(-rows, kind="stable")[:_MAX_LEVELS]
    counts = counts[:, common[rows[common] >= _MIN_LEVEL_ROWS]]
    verdicts = np.sign((counts - 1) / (totals - 1) - (counts / totals)[::-1])
    return float(0.5 + ((verdicts * counts).sum(axis=1, keepdims=True) / totals).sum() / 4)
