"""Find the columns that give the label away."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from glim_rs import checks
from glim_rs.errors import named, warn
from glim_rs.tables.stream import Batch
from glim_rs.tables.table import Table
from glim_rs.tables.types import Rows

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


def warn_of_leaky_columns(sample: Batch[Table], positions: Sequence[int]) -> None:
    """One warning for all such columns, the most telling first."""
    found = leaks(sample, positions)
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


def leaks(sample: Batch[Table], positions: Sequence[int]) -> dict[str, float]:
    """The columns that alone predict the label almost perfectly, with their balanced accuracy.

    A table with fewer than 50 rows, or fewer than 10 of a class, is too small to tell.
    """
    table, classes = sample.table, [np.flatnonzero(sample.qualified == side) for side in (1, 0)]
    if sample.rows < _MIN_LEAK_ROWS or min(map(len, classes)) < _MIN_CLASS_ROWS:
        return {}
    accuracies = {str(table.keys[at]): _leak_accuracy(table, at, classes) for at in positions}
    return {name: value for name, value in accuracies.items() if value is not None}


def _leak_accuracy(table: Table, position: int, classes: Sequence[Rows]) -> float | None:
    """The balanced accuracy of the best simple rule on one column, if it is suspiciously high."""
    dtype = table.dtype(position)
    is_ordered = dtype is not None and dtype.kind != "b"
    counts = (_number_counts if is_ordered else _level_counts)(table, position, classes)
    by_gaps = _by_interval(np.column_stack([counts[:, 0], counts[:, 1:].sum(axis=1)]))
    if is_ordered:
        accuracy = max(_by_interval(counts), _by_level(_binned(counts)))
        if counts.shape[1] - 1 > _MAX_CODES and by_gaps <= _CATEGORY_ACCURACY:
            return accuracy if accuracy >= _MEASUREMENT_ACCURACY else None
    else:
        accuracy = max(by_gaps, _by_level(counts))
    return accuracy if round(accuracy, 12) > _CATEGORY_ACCURACY else None


def _number_counts(table: Table, position: int, classes: Sequence[Rows]) -> NDArray[np.intp]:
    """For each class, its missing values and then its rows with each value, in rising order."""
    numbers = table.numbers(position)
    values = np.unique(numbers[~np.isnan(numbers)])
    ends = [np.sort(numbers[rows]).searchsorted(values, "right") for rows in classes]
    counts = np.diff(ends, prepend=0)
    return np.column_stack([[*map(len, classes)] - counts.sum(axis=1), counts])


def _level_counts(table: Table, position: int, classes: Sequence[Rows]) -> NDArray[np.intp]:
    """As `_number_counts`, with the levels in any order."""
    names, places = table.levels(position)
    counts = [np.bincount(places[rows], minlength=len(names) + 1) for rows in classes]
    return np.roll(counts, 1, axis=1)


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
