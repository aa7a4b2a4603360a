"""Each reader, with sound files to start from. What is read is also used, as faults show late."""

import json
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import polars as pl

from glim_rs import LinearPolicy, load, read_table, respond
from glim_rs.cli.inputs import behavior_named
from glim_rs.game.file import format_game_file, read_game_file
from glim_rs.game.patterns import expanded
from glim_rs.model_file import model_json, read_model
from glim_rs.tables import as_table
from glim_rs.tables.read.edges import read_edges
from glim_rs.tables.schema import Survey
from glim_rs.tables.stream import Stream

TESTS = Path(__file__).parents[1]
PEOPLE = pl.DataFrame(
    {
        "income": [1, 2, None, 4, 0, 3],
        "debt": [0.5, 2.25, 1.0, None, 3.5, 0.0],
        "home": ["own", "rent", "rent", None, "boat", "rent"],
        "group": list("ababab"),
        "dti": [0.5, 1.125, None, None, None, 0.0],
        "term": [36, 60, 36, None, 48, 60],
        "months_late": [0, -7, 2, 1, None, 5],
        "is_owner": [1, 0, 0, None, 0, 0],
        "is_renter": [0, 1, 1, None, 1, 1],
    }
)
POLICY = LinearPolicy({"income": 1, "debt": -0.5, "home": {"own": 1, "rent": -1}}, -2.5)
ROWS = '007,34,52000.5,Köln,true\n012,,1200.25,"Lyon, FR",false\n345,27,-350.75,Köln,NA\n'
TABLES = [
    "id,age,income,city,late\n" + ROWS,
    "id,age,income,city,late\n" + ROWS * 70,
    "Report\r\n\r\nage;pay;share\r\nyears;EUR;%\r\n3;1.200,5 €;12%\r\n4;(7,25);3%\r\nTotal;1;2\r\n",
    "a\tb\tc\r1\t2.5\tYes\r2\t3.5\tyes\r3\t1e3\tYES\r\rMade by hand\r",
    "x  y\n1  2.5\n 3 4.5\n",
    ",0,1\n0,0.5,1.5\n1,2.5,3.5\n",
    "n\n1\n2\n",
]
RECORDS = [
    '{"a": 1, "b": "x", "c": 0.5}\n{"a": null, "b": "y", "c": NaN}\n{"a": "3", "d": [1]}\n',
    '{"a": 1, "b": "x", "c": 0.5}\n{"a": 2, "b": "y", "c": 1.5}\n',
    '[{"a": 1, "b": true}, {"a": 2.5, "b": {"c": 1}}]',
]
TABLE_OPTIONS = [
    *[{}] * 12,
    *({"separator": separator} for separator in ",; "),
    *({"decimal": mark} for mark in ".,"),
    *({"encoding": name} for name in ("latin-1", "utf-16", "utf-8")),
    {"columns": list("abcde")},
    {"text": ["a", "age"]},
    {"parse": ["a", "age"]},
    {"missing": ["1", "2.5", "9" * 18, "inf", "x"]},
]
BOUNDED = "[features.income]\nreach = 2\nlower = 0\nupper = 9\n[features.debt]\nreach = 1.5\n"
GAMES = [
    f'cost = "mahalanobis"\ncost_weights = [[2, 0.5], [0.5, 1]]\n{BOUNDED}',
    f'cost = "separable"\ncost_weights = [1, -1]\n{BOUNDED}lower = 0\nupper = 5\n',
    'cost_column = "group"\ncost_groups = { a = 2, b = 1 }\n[features."*e*t"]\nreach = 2\n',
    f'[behavior]\nname = "in-the-dark"\nsamples = 4\nseed = 1\n{BOUNDED}',
    f'behavior = "gradient-step"\nignore = ["id"]\n{BOUNDED}[features.home]\ncost = 0.4\n',
]
EDGES = ["0 1\n1 2\n", '# links\nfrom,to\n"a","b"\nb,07\n', "0.0e+00\t1.0e+00\t3\r\n2\t1\t4\r\n"]
TREE = {
    "column": [0, 2, 1, -1, -1, -1, -1],
    "left": [1, 3, 5, -1, -1, -1, -1],
    "right": [2, 4, 6, -1, -1, -1, -1],
    "number": [2.5, 0, 1.5, 1, -2, 2, -1],
    "missing_left": [0],
    "zero_is_missing": [2],
    "left_codes": [[1, [0]]],
}
FOREST = json.loads((TESTS / "stored" / "model-v1-linear.json").read_bytes()) | {
    "columns": ["income", "debt", "home"],
    "policy": {
        "kind": "trees",
        "bias": -0.5,
        "inputs": [
            {"column": "income", "levels": None},
            {"column": "debt", "levels": None},
            {"column": "home", "levels": ["own", "rent"]},
        ],
        "trees": [TREE, TREE],
    },
}


class Reader(NamedTuple):
    suffix: str
    samples: list[bytes]
    use: Callable[[Path, Random], None]


def _table(path: Path, random: Random) -> None:
    table = read_table(path, **random.choice(TABLE_OPTIONS))
    assert table.height
    assert all(column.is_finite().all() for column in table if column.dtype.is_float())
    Survey(Stream.unlabeled(as_table(table))).unusable()


def _game(path: Path, _: Random) -> None:
    file = read_game_file(path)
    again = path.with_stem("again")
    again.write_bytes(format_game_file(file).encode())
    assert read_game_file(again).game == file.game
    behavior = behavior_named(None, file.behavior)
    response = respond(POLICY, PEOPLE, expanded(file.game, PEOPLE), behavior, threads=1)
    assert np.isfinite(response.cost).all()


def _model(path: Path, _: Random) -> None:
    saved = read_model(path)
    json.loads(model_json(saved).encode())
    model = load(path)
    # A language model's file is only read: using it would call the address that it names.
    if saved.llm is None:
        others = {
            key: PEOPLE["debt" if levels is None else "home"]
            for key, levels in saved.policy._inputs.items()
            if str(key).isidentifier() and key not in PEOPLE.columns
        }
        people = PEOPLE.hstack(pl.DataFrame(others))
        assert not np.isnan(model.decision_function(people)).any()
        model.predict(people)
        assert np.isfinite(respond(model, people, threads=1).cost).all()


def _edges(path: Path, random: Random) -> None:
    edges = read_edges(path, 3, random.choice([None, pl.Series(["07", "a", "b"])]))
    assert edges.shape[1:] == (2,)
    assert ((edges >= 0) & (edges < 3)).all()


def _samples(texts: list[str], stored: str | None = None) -> list[bytes]:
    files = sorted(TESTS.rglob(f"stored/{stored}")) if stored else []
    return [text.encode() for text in texts] + [file.read_bytes() for file in files]


READERS = {
    "table": Reader(".csv", [*_samples(TABLES), TABLES[0].encode("utf-16")], _table),
    "records": Reader(".jsonl", _samples(RECORDS), _table),
    "game": Reader(".toml", _samples(GAMES, "game-*.toml"), _game),
    "model": Reader(".json", _samples([json.dumps(FOREST, indent=1)], "model-*.json"), _model),
    "edges": Reader(".txt", _samples(EDGES), _edges),
}
