"""Find the columns that are no features."""

import math
import re
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

SAMPLE_ROWS = 5_000
_NEARLY_UNIQUE = 0.8
# In fewer rows than these, distinct values or an unbroken run of them are no evidence.
_MIN_UNIQUE_ROWS = 20
_MIN_COUNTER_ROWS = 50


# These match a name's words, in lower case and joined by single spaces.
_ID_NAME = re.compile(
    r"\b(id|identifier|uuid|guid)\b(?! \d)"
    r"|^(|index|idx|row|unnamed 0)$"
    r"|\b(account|acct|applicant|application|case|client|cust|customer|invoice|loan|member|order"
    r"|policy|record|row|serial|transaction|user) ?(id|no|nr|num|number)$"
)
_NUMBERED_NAME = re.compile(r"\b(no|nr|number|key|ref)$")

_DAY = r"(0?[1-9]|[12]\d|3[01])"
_MONTH = r"(0?[1-9]|1[0-2])"
_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR = r"[12]\d{3}"
_DATE_FORMS = (
    rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",
    rf"{_DAY}[-/]{_DAY}[-/]\d\d",
    r"[0-3]\d\.[01]\d\.\d\d",  # Padded, unlike a version such as 1.2.10.
    rf"{_YEAR}[-/](0[1-9]|1[0-2])",
    rf"{_MONTH}/{_YEAR}",
    rf"({_DAY}[-/. ]*)?{_MONTH_NAME}[-/, ]*({_YEAR}|\d\d)",
    rf"{_MONTH_NAME} {_DAY}(st|nd|rd|th)?,? {_YEAR}",
)
_DATE = rf"(?i)^\s*([a-z]+day,? |[a-z]{{3}}, )?({'|'.join(_DATE_FORMS)})([t, ]+\d\d?:\d\d.*)?\s*$"


def set_aside(frame: pl.DataFrame, keep: Collection[str] = ()) -> dict[str, str]:
    """The columns that are no features, in the table's order, each with a short reason.

    Columns in `keep` are never set aside.
    """
    samples = frame[sample_of(np.arange(frame.height))]
    reasons = {
        column.name: _reason(column, sample)
        for column, sample in zip(frame, samples, strict=True)
        if column.name not in keep
    }
    return {name: reason for name, reason in reasons.items() if reason}


def sample_of(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    # Seeded rather than strided: a stride can fall in step with a table's own period.
    if len(rows) <= SAMPLE_ROWS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, SAMPLE_ROWS, replace=False))


def is_nested(column: pl.Series) -> bool:
    return column.dtype.is_nested() or column.dtype == pl.Object


def _present(column: pl.Series) -> pl.Series:
    column = column.drop_nulls() if column.has_nulls() else column
    return column.drop_nans() if _may_hold_nan(column) else column


def _may_hold_nan(column: pl.Series) -> bool:
    return column.dtype.is_float() and math.isnan(column.sum())


def _reason(column: pl.Series, sample: pl.Series) -> str | None:
    """A sample can only clear a column; what sets one aside is counted in all of its rows."""
    if column.null_count() == len(column):
        return "empty"
    if is_nested(column):
        return "nested values"
    if column.dtype == pl.Binary:
        return "binary data"
    if column.dtype.is_temporal():
        return "a duration" if column.dtype == pl.Duration else "a date"
    sample = _present(sample)
    if len(sample) < _MIN_COUNTER_ROWS:
        sample = _present(column)
    if sample.is_empty():
        return "empty"
    variety = sample.n_unique()
    if variety == 1 and (column == sample[0]).sum() == len(column):
        return "constant"
    if column.dtype.is_numeric():
        may_be_id = variety >= _NEARLY_UNIQUE * len(sample) and _is_whole(sample)
        return "an id" if may_be_id and _is_numeric_id(column) else None
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return _text_reason(column, sample.cast(pl.String))
    return None


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _is_numeric_id(column: pl.Series) -> bool:
    values = _present(column)
    count = len(values)
    name = _words(column.name)
    if _ID_NAME.search(name) or (count >= _MIN_UNIQUE_ROWS and _NUMBERED_NAME.search(name)):
        return count > 1 and values.n_unique() >= _NEARLY_UNIQUE * count and _is_whole(values)
    # Measurements that filled half of their range would repeat; a counter's values never do.
    numbers = values.cast(pl.Float64).to_numpy()
    dense = count >= _MIN_COUNTER_ROWS and numbers.max() - numbers.min() < 2 * count
    return bool(dense) and values.n_unique() == count and _is_whole(values)


def _is_whole(values: pl.Series) -> bool:
    if values.dtype.is_integer():
        return True
    numbers = values.cast(pl.Float64).to_numpy()
    return bool(np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all())


def _text_reason(column: pl.Series, sample: pl.Series) -> str | None:
    if sample.str.contains(_DATE).sum() >= 0.9 * len(sample):
        return "a date"
    if sample.n_unique() < len(sample) / 2:
        return None
    values = _present(column)
    count, distinct = len(values), values.n_unique()
    nearly_unique = distinct >= _NEARLY_UNIQUE * count
    if nearly_unique and count > 1 and _ID_NAME.search(_words(column.name)):
        return "an id"
    unique = nearly_unique and count >= _MIN_UNIQUE_ROWS
    # Stock phrases repeat in free text, so it need not be as nearly unique as an id.
    varied = distinct >= max(count / 2, _MIN_COUNTER_ROWS)
    if (unique or varied) and sample.str.contains(r"\S\s+\S").sum() >= len(sample) / 2:
        return "free text"
    return "an id" if unique else None
