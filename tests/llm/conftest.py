import json
import os
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

from glim_rs import Choice, Feature, Game, StrategicClassifier
from glim_rs.game.file import GameFile, format_game_file
from glim_rs.llm import LanguageModel, runner
from llm.loopback import KEY, Server

NAMES = {
    "openai": "openai:gpt-4o-mini",
    "anthropic": "anthropic:claude-haiku-4-5",
    "deepseek": "deepseek:deepseek-chat",
    "openrouter": "openrouter:openai/gpt-4o-mini",
    "server": "smol:135m",
}


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """In every test, so that no provider's name can reach anything but this server."""
    started = Server()
    for provider in NAMES.keys() - {"server"}:
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", f"{started.url}/{provider}")
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    monkeypatch.delenv("GLIM_API_KEY", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    if "GLIM_REAL_MODEL" not in os.environ:
        # Each client would load every root certificate, which plain HTTP does without.
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setattr("glim_rs.llm.cache.default_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(runner, "FIRST_WAIT_SECONDS", 0.002)
    yield started
    started.close()


@pytest.fixture
def model(server):
    def make(provider="openai", **settings):
        url = f"{server.url}/server" if provider == "server" else None
        return LanguageModel(NAMES[provider], url, **settings)

    return make


@pytest.fixture
def game():
    moves = {
        "savings": Feature(reach=200, direction="up", upper=1200),
        "hours": Feature(reach=5, integer=True),
        "housing": Choice({"own": 0.6}),
    }
    return Game(moves)


@pytest.fixture
def people():
    """Training rows and test rows, each with the label "outcome"."""
    generator, rows = np.random.default_rng(7), 340
    skill, savings = generator.integers(0, 11, rows), generator.integers(0, 1000, rows)
    merit = skill + savings / 100 + generator.normal(0, 1.5, rows)
    table = pl.DataFrame(
        {
            "skill": skill,
            "savings": savings.astype(float),
            "hours": generator.integers(20, 60, rows),
            "housing": generator.choice(["rent", "own"], rows),
            "outcome": np.where(merit > 9, "repaid", "defaulted"),
        }
    )
    return table.head(300), table.tail(40)


@pytest.fixture
def command(tmp_path, people, game):
    """The arguments of `run` on those rows."""

    def make(*flags, test=people[1], game=game, name=NAMES["openai"]):
        people[0].write_csv(tmp_path / "train.csv")
        test.write_csv(tmp_path / "test.csv")
        (tmp_path / "game.toml").write_text(format_game_file(GameFile(game, "outcome", "repaid")))
        files = [tmp_path / "train.csv", "--test", tmp_path / "test.csv"]
        usual = ["--solver", "llm", "--model", name, "--examples", 4, "--calibration-rows", 0]
        return ["run", *files, "--game", tmp_path / "game.toml", *usual, *flags]

    return make


@pytest.fixture
def results(cli, command):
    """The JSON of `run`."""

    def run(*flags, **options):
        status, out, err = cli(*command("--json", *flags, **options))
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def fit(people, game, model):
    def run(provider="openai", **settings):
        llm = model(provider, **{"examples": 4, "calibration_rows": 0} | settings)
        estimator = StrategicClassifier(game, solver="llm", favorable="repaid", llm=llm)
        return clone(estimator).fit(people[0][:, :-1], people[0]["outcome"])

    return run


class Predicted(NamedTuple):
    status: int
    err: str
    decisions: list
    """For each row, whether it is accepted, or why it is unanswered."""
    scores: list


@pytest.fixture
def predict(cli, fit, tmp_path):
    """Runs `predict` on `rows` rows, of which row i has the log-odds i - 1.5."""

    def run(provider="openai", rows=3, **settings):
        paths = [tmp_path / name for name in ("model.json", "rows.csv", "out.csv")]
        fit(provider, **settings).save(paths[0])
        others = {"savings": 850, "hours": 40, "housing": "rent"}
        pl.DataFrame([{"skill": i, **others} for i in range(rows)]).write_csv(paths[1])
        paths[2].unlink(missing_ok=True)
        status, _, err = cli("predict", *paths[:2], "--out", paths[2])
        found = pl.read_csv(paths[2]).to_dicts() if status == 0 else []
        decisions = [row["unanswered"] or row["accepted"] for row in found]
        return Predicted(status, " ".join(err.split()), decisions, [row["score"] for row in found])

    return run
