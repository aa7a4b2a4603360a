from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from screening import leaks, set_aside

ROWS = 400


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def reason(values, name="x", dtype=None):
    return set_aside(pl.DataFrame([pl.Series(name, values, dtype)])).get(name)


def test_reasons_come_in_column_order_and_keep_overrides_them(rng):
    frame = pl.DataFrame(
        {
            "code": [f"A{i}" for i in range(ROWS)],
            "income": rng.normal(size=ROWS),
            "remark": [f"called back on day {i % 250}" for i in range(ROWS)],
            "opened": [date(2020, 1, 1) + timedelta(i % 7) for i in range(ROWS)],
            "waited": [timedelta(i % 7) for i in range(ROWS)],
            "country": ["NZ"] * ROWS,
            "housing": rng.choice(["own", "rent free"], ROWS),
            "blank": [None] * ROWS,
            "nans": [np.nan] * ROWS,
            "tags": [[i] for i in range(ROWS)],
            "photo": [bytes([i % 256]) for i in range(ROWS)],
            "verified": rng.random(ROWS) < 0.5,
        }
    )
    expected = {
        "code": "an id",
        "remark": "free text",
        "opened": "a date",
        "waited": "a duration",
        "country": "constant",
        "blank": "empty",
        "nans": "empty",
        "tags": "nested values",
        "photo": "binary data",
    }
    assert list(set_aside(frame).items()) == list(expected.items())
    assert set_aside(frame, keep=set(expected) - {"tags"}) == {"tags": "nested values"}


@pytest.mark.parametrize("rows", [100, 50_000])
@pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt32, pl.Float64])
def test_a_row_counter_is_an_id_also_in_a_shuffled_subset(rng, rows, dtype):
    counter = pl.Series(np.arange(1000, 1000 + rows)).cast(dtype)
    assert reason(counter) == "an id"
    assert reason(counter.gather(rng.permutation(rows)[: rows * 4 // 5])) == "an id"


@pytest.mark.parametrize(
    "name",
    [
        "ID",
        "customer_id",
        "TransactionID",
        "account_no",
        "SK_ID_CURR",
        "userid",
        "Ticket No.",
        "index",
    ],
)
def test_nearly_unique_whole_numbers_with_the_name_of_an_id(rng, name):
    assert reason(rng.integers(10**9, size=ROWS), name) == "an id"
    assert reason(rng.integers(5, size=ROWS), name) is None
    assert reason(rng.normal(size=ROWS), name) is None


@pytest.mark.parametrize("name", ["income", "amount_paid", "bid", "NoOfShares", "id_02", "収入"])
def test_distinct_whole_amounts_are_features(rng, name):
    assert reason(np.sort(rng.choice(200_000, ROWS, replace=False)), name) is None


def test_a_tiny_table_loses_only_what_is_named_as_an_id():
    frame = pl.DataFrame(
        {"id": range(8), "x": range(1, 9), "grade": list("abcdefgh"), "user_id": list("stuvwxyz")}
    )
    assert set_aside(frame) == {"id": "an id", "user_id": "an id"}


@pytest.mark.parametrize(
    "text",
    [
        "2021-03-04",
        "2021-03-04T05:06:07.123Z",
        "2021/3/4 5:06",
        "31.12.2021",
        "31.12.21",
        "12/31/21 5:06 PM",
        "2021-03",
        "Dec-2015",
        "4 March 2021",
        "04MAR2021",
        "March 4th, 2021",
        "Thu, 04 Mar 2021 05:06:07 GMT",
    ],
)
def test_text_that_reads_as_dates(text):
    assert reason([text, "2020-01-01", None] * 10) == "a date"


@pytest.mark.parametrize("text", ["may", "10-14", "1.2.10", "1920x1080", "36 months", "1000-2000"])
def test_text_that_only_looks_like_dates(text):
    assert reason([text, None] * 10) is None


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1.5, pl.Float32),
        (7, pl.Int8),
        (True, pl.Boolean),
        ("a", pl.String),
        ("a", pl.Categorical),
        ("a", pl.Enum(["a", "b"])),
        (Decimal("1.5"), pl.Decimal(5, 2)),
    ],
)
def test_one_value_is_constant_only_without_gaps(value, dtype):
    assert reason([value] * 9, dtype=dtype) == "constant"
    assert reason([value] * 9 + [None], dtype=dtype) is None


def test_rare_values_outside_the_sample_still_count():
    rows = 200_000
    assert reason([0.0] * (rows - 1) + [1.0]) is None
    assert reason([0.0] * (rows - 1) + [np.nan]) is None
    assert reason([np.nan] * (rows - 1) + [1.0]) is None


def test_many_levels_are_no_id_though_a_sample_of_them_is_nearly_unique(rng):
    assert reason(pl.Series(rng.integers(40_000, size=200_000)).cast(pl.String)) is None


@pytest.mark.parametrize(("rows", "share"), [(ROWS, 0.5), (60_000, 0.3), (60_000, 0.0003)])
def test_each_kind_of_leak_is_found(rng, rows, share):
    qualified = rng.permutation(rows) >= rows * share
    noise = rng.random(rows)
    gaps = pl.Series(np.where(qualified, np.nan, noise))
    leaky = {
        "threshold": noise + qualified,
        "band": np.where(qualified, rng.choice([-1, 1], rows), 0) + noise,
        "codes": 2 * (np.arange(rows) % 2) + qualified,
        "level": np.where(qualified, rng.choice(["paid", "current"], rows), "lost"),
        "flag": ~qualified,
        "nan": gaps,
        "null_text": gaps.fill_nan(None).cast(pl.String),
    }
    frame = pl.DataFrame({**leaky, "noise": noise, "good": rng.normal(2.0 * qualified)})
    frame = frame.with_columns(category=pl.col("level").cast(pl.Categorical), blank=None)
    assert leaks(frame, qualified) == dict.fromkeys([*leaky, "category"], 1.0)


def test_a_leak_in_alternating_bands(rng):
    values = rng.uniform(0, 4, 5000)
    assert leaks(pl.DataFrame({"x": values}), values % 2 < 1)["x"] > 0.985


def test_the_figure_is_balanced_accuracy():
    qualified = np.arange(1000) < 900
    copy = qualified.copy()
    copy[-2:] = True
    assert leaks(pl.DataFrame({"x": copy}), qualified) == {"x": pytest.approx(0.99)}
    copy[-10:] = True
    assert leaks(pl.DataFrame({"x": copy}), qualified) == {}


@pytest.mark.parametrize(("rows", "rare"), [(50, 10), (2000, 1000), (50_000, 10), (50_000, 1)])
def test_no_false_alarm_from_many_levels_or_a_rare_class(rng, rows, rare):
    columns = {f"noise{i}": rng.normal(size=rows) for i in range(30)}
    for levels in (2, 20, rows // 5, rows * 100):
        columns[f"levels{levels}"] = rng.integers(levels, size=rows).astype(str)
    frame = pl.DataFrame({**columns, "constant": np.ones(rows)})
    qualified = rng.permutation(rows) >= rare
    assert leaks(frame, qualified) == {}
    assert leaks(pl.concat([frame, frame]), np.tile(qualified, 2)) == {}


def test_a_tiny_table_or_one_class_has_no_leaks():
    assert leaks(pl.DataFrame({"x": range(8)}), np.arange(8) > 3) == {}
    assert leaks(pl.DataFrame({"x": range(100)}), np.ones(100, dtype=bool)) == {}
