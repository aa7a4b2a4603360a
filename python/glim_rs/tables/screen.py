"""Find the columns that are no features.

A sample can only clear a column; what sets one aside is counted in all of its rows.
"""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from glim_rs.tables.counts import add_counts, count_values, distinct_values
from glim_rs.tables.of_polars import detached
from glim_rs.tables.stream import Batch, Stream
from glim_rs.tables.table import Table

_EXAMPLES = 1000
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


class _Profile(NamedTuple):
    """The values that a column has. Those of batches add up."""

    size: int
    first: pl.Series
    counts: pl.DataFrame | None
    """None if the column's type says enough."""

    @classmethod
    def of(cls, column: pl.Series) -> "_Profile":
        values = _present(column)
        if _reason_by_type(values.dtype):
            return cls(len(values), values.clear(), None)
        first = detached(values.head(_EXAMPLES).to_frame()).to_series()
        return cls(len(values), first, count_values(values))

    def merge(self, other: "_Profile") -> "_Profile":
        if self.counts is None or other.counts is None:
            return self._replace(size=self.size + other.size)
        first = pl.concat([self.first, other.first]).head(_EXAMPLES)
        return _Profile(self.size + other.size, first, add_counts(self.counts, other.counts))


def set_aside(rows: Stream[Table], sample: Table, positions: Sequence[int]) -> dict[int, str]:
    """Those of the columns at `positions` that are no features, each with a short reason."""
    examples = {at: _present(sample.series(at)) for at in positions}
    suspects = [at for at in positions if _is_suspect(examples[at])]
    profiles = rows.total(partial(_profiles, suspects), _merged) if suspects else []
    reasons = {
        at: _reason(_words(str(sample.keys[at])), examples[at], profile, rows.rows)
        for at, profile in zip(suspects, profiles, strict=True)
    }
    return {at: reason for at, reason in reasons.items() if reason}


def _profiles(positions: Sequence[int], batch: Batch[Table]) -> list[_Profile]:
    return [_Profile.of(batch.table.series(at)) for at in positions]


def _merged(first: list[_Profile], second: list[_Profile]) -> list[_Profile]:
    return [*map(_Profile.merge, first, second)]


def _present(column: pl.Series) -> pl.Series:
    column = column.drop_nulls() if column.has_nulls() else column
    column = column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
    # A sum is the quickest way to see that there is no NaN.
    return column.drop_nans() if column.dtype.is_float() and math.isnan(column.sum()) else column


def _is_suspect(sample: pl.Series) -> bool:
    if len(sample) < _MIN_COUNTER_ROWS or _reason_by_type(sample.dtype):
        return True
    variety = sample.n_unique()
    if sample.dtype == pl.String:
        return variety == 1 or variety >= len(sample) / 2 or _are_dates(sample)
    return variety == 1 or (variety >= _NEARLY_UNIQUE * len(sample) and _are_whole(sample))


def _reason(name: str, sample: pl.Series, profile: _Profile, rows: int) -> str | None:
    size, first, counts = profile
    if not size:
        return "empty"
    if counts is None:
        return _reason_by_type(first.dtype)
    if counts.height == 1 and size == rows:
        return "constant"
    if first.dtype == pl.String:
        is_enough = len(sample) >= _MIN_COUNTER_ROWS and sample.dtype == pl.String
        return _text_reason(name, sample if is_enough else first, size, distinct_values(counts))
    return "an id" if first.dtype.is_numeric() and _is_numeric_id(name, size, counts) else None


def _reason_by_type(dtype: pl.DataType) -> str | None:
    if dtype.is_nested() or dtype == pl.Object:
        return "nested values"
    if dtype.is_temporal():
        return "a duration" if dtype == pl.Duration else "a date"
    return "binary data" if dtype == pl.Binary else None


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _is_numeric_id(name: str, size: int, counts: pl.DataFrame) -> bool:
    if not _are_whole(counts["value"]):
        return False
    if _ID_NAME.search(name) or (size >= _MIN_UNIQUE_ROWS and _NUMBERED_NAME.search(name)):
        return size > 1 and distinct_values(counts) >= _NEARLY_UNIQUE * size
    # Measurements that filled half of their range would repeat; a counter's values never do.
    is_dense = np.ptp(counts["value"].cast(pl.Float64).to_numpy()) < 2 * size
    return size >= _MIN_COUNTER_ROWS and bool(is_dense) and (counts["count"] == 1).all()


def _are_whole(values: pl.Series) -> bool:
    if values.dtype.is_integer():
        return True
    numbers = values.cast(pl.Float64).to_numpy()
    return bool(np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all())


def _are_dates(sample: pl.Series) -> bool:
    # The first cells can spare most columns the pattern, which is slow.
    has_digits = re.search(r"\d", "".join(sample.head(len(sample) // 10 + 1).unique()))
    return bool(has_digits) and sample.str.contains(_DATE).sum() >= 0.9 * len(sample)


def _text_reason(name: str, sample: pl.Series, size: int, distinct: float) -> str | None:
    if _are_dates(sample):
        return "a date"
    nearly_unique = distinct >= _NEARLY_UNIQUE * size
    if nearly_unique and size > 1 and _ID_NAME.search(name):
        return "an id"
    unique = nearly_unique and size >= _MIN_UNIQUE_ROWS
    # Stock phrases repeat in free text, so it need not be as nearly unique as an id.
    varied = distinct >= max(size / 2, _MIN_COUNTER_ROWS)
    if (unique or varied) and sample.str.contains(r"\S\s+\S").sum() >= len(sample) / 2:
        return "free text"
    return "an id" if unique else None
