import pytest

from glim_rs.research.bench import timed


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(timed, "PAUSE_SECONDS", 0)
    # The command sets this, and it must not outlast the test.
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")
