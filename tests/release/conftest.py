import pytest


@pytest.fixture(autouse=True)
def released_ridge(monkeypatch):
    """Small tables now get a stronger default ridge. With the release's, its answers must stand."""
    monkeypatch.setattr("glim_rs.training.rows.FEW_ROWS_RIDGE", 0)
