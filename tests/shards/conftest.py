import numpy as np
import polars as pl
import pytest

from glim_rs.shards import budget

ROWS = 6000


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, tmp_path):
    """Batches of about 1,200 rows."""
    monkeypatch.setattr(budget, "LARGEST_BATCH", 160_000)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def people():
    """Gaps, whole numbers, an id, and what shows only in the last rows."""
    rng, row = np.random.default_rng(0), np.arange(ROWS)
    income, debt = rng.normal(50, 10, ROWS), rng.exponential(5, ROWS)
    accounts, housing = rng.poisson(3, ROWS), rng.choice(["own", "rent", "Rent "], ROWS)
    housing = np.where(row > ROWS - 100, "boat", housing)
    merit = (
        (income - 50) / 8 - debt / 4 + accounts / 3 + (housing == "own") + 2 * (housing == "boat")
    )
    return pl.DataFrame(
        {
            "number_of_form": row + 100,
            "income": pl.Series(np.where(row % 1500 == 1499, np.nan, income)).fill_nan(None),
            "debt": debt,
            "accounts": accounts,
            "housing": housing,
            "late": (row > ROWS - 20).astype(int),
            "country": ["fr"] * ROWS,
            "outcome": np.where(merit > rng.logistic(size=ROWS), "repaid", "default"),
        }
    ).with_columns(pl.when(pl.int_range(ROWS) % 997 > 0).then("outcome"))


@pytest.fixture
def shard(tmp_path):
    """Writes frames as a folder of Parquet files, and returns its name."""

    def write(*frames, name="shards"):
        (tmp_path / name).mkdir()
        for number, frame in enumerate(frames):
            frame.write_parquet(tmp_path / name / f"part-{number}.parquet")
        return name

    return write


@pytest.fixture
def flat():
    """Gives the values of a JSON document by their paths, without the times."""

    def values(document, prefix=""):
        if not isinstance(document, dict | list):
            return {} if "seconds" in prefix else {prefix: document}
        items = document.items() if isinstance(document, dict) else enumerate(document)
        return {k: v for key, own in items for k, v in values(own, f"{prefix}/{key}").items()}

    return values
