import numpy as np
import polars as pl
import pytest

from glim_rs import datasets


def test_loans_is_ready_anywhere_and_says_that_it_is_synthetic(data_dir):
    loans = datasets.load("loans")
    assert loans.table.shape == (20_000, 11)
    assert loans.table.equals(datasets.load("loans").table)
    assert loans.test is None
    assert "synthetic" in loans.note
    assert datasets.describe("loans").status == "ready"
    assert list(data_dir.iterdir()) == []


def test_the_applicants_are_plausible():
    table = datasets.load("loans").table
    assert set(table["outcome"]) == {"repaid", "defaulted"}
    assert set(table["housing"]) == {"rent", "mortgage", "own"}
    assert (table["outcome"] == "repaid").mean() == pytest.approx(0.6, abs=0.015)
    assert table["income"].median() == pytest.approx(56_000, abs=1_000)
    assert table["card_utilization"].is_between(0, 1).all()
    assert (table["history_years"] <= table["age"] - 18).all()
    np.testing.assert_allclose(table["debt"] / table["income"], table["debt_ratio"], rtol=1e-15)
    assert table["open_accounts"].dtype == pl.Int64
    assert table.select(pl.selectors.numeric()).to_numpy().min() == 0


def test_most_of_the_signal_is_in_the_movable_columns():
    table = datasets.load("loans").table
    repaid = (table["outcome"] == "repaid").to_numpy()

    def accuracy(columns):
        design = np.column_stack([columns.to_numpy(), np.ones(len(repaid))])
        weights = np.linalg.lstsq(design, 2.0 * repaid - 1)[0]
        return np.mean((design @ weights >= 0) == repaid)

    assert accuracy(table.drop("housing", "outcome")) == pytest.approx(0.885, abs=0.015)
    fixed = table.select("age", "history_years", "late_payments")
    assert accuracy(fixed) == pytest.approx(0.66, abs=0.015)
