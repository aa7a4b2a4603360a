"""One warning for each kind, at the caller's line, in the words of Python."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from glim_rs import (
    Choice,
    Feature,
    Game,
    GlimError,
    GlimWarning,
    StrategicClassifier,
    analysis,
    audit,
    evaluate,
    read_table,
    respond,
    shards,
)
from glim_rs.behaviors import Network

ROWS = 1200
RNG = np.random.default_rng(0)
MERIT = RNG.normal(size=ROWS)
Y = MERIT + RNG.normal(size=ROWS) > 0
FLAG = re.compile(r"(?<![\w-])--[a-z]")
FAULTS = {
    "extreme values": lambda: np.r_[1e9, RNG.normal(size=ROWS - 1)],
    "Set aside": lambda: np.ones(ROWS),
    "share one weight": lambda: [f"town{at}" for at in RNG.integers(130, size=ROWS)],
    "looks like numbers": lambda: RNG.integers(9, size=ROWS).astype(str),
    "alone predicts": lambda: Y + RNG.normal(0, 0.01, ROWS),
    "a million times": lambda: RNG.normal(size=ROWS),
    "no training row": lambda: RNG.choice(["own", "rent"], ROWS),
}
TERMS = {"a million times": Feature(1e8), "no training row": Choice({"boat": 0.5})}
COLUMNS = ["first", "second", "third"]


def the_warning(heard, words):
    (warning,) = [each for each in heard if words in str(each.message)]
    assert all(repr(column) in str(warning.message) for column in COLUMNS)
    assert {each.filename for each in heard} == {__file__}
    assert not any(FLAG.search(str(each.message)) for each in heard)
    return warning


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fit_gives_one_warning_for_all_the_columns_with_a_fault(kind):
    X = pl.DataFrame({"merit": MERIT} | {name: FAULTS[kind]() for name in COLUMNS})
    game = Game(dict.fromkeys(COLUMNS, TERMS[kind]) if kind in TERMS else {"merit": Feature(1)})
    with pytest.warns(GlimWarning) as heard:
        StrategicClassifier(game, favorable=True, max_iter=50).fit(X, Y)
    assert the_warning(heard, kind).category is GlimWarning


@pytest.mark.parametrize(
    "call",
    [
        lambda model, X: model.predict(X),
        lambda model, X: model.score(X, Y),
        lambda model, X: respond(model, X),
        lambda model, X: evaluate(model, X, Y),
        lambda model, X: audit(model, X, Y),
        lambda model, X: analysis.sweep(model, X, Y),
    ],
    ids=["predict", "score", "respond", "evaluate", "audit", "sweep"],
)
def test_new_levels_get_one_warning_a_call(call):
    X = pl.DataFrame({"merit": MERIT} | {name: FAULTS["no training row"]() for name in COLUMNS})
    model = StrategicClassifier(Game({"merit": Feature(1)}), favorable=True).fit(X, Y)
    with pytest.warns(GlimWarning) as heard:
        call(model, X.with_columns(pl.col(COLUMNS).replace("own", "tent")))
    assert "tent" in str(the_warning(heard, "not seen").message)


def test_the_caller_is_found_behind_scikit_learn_and_behind_the_reader(tmp_path):
    (tmp_path / "t.csv").write_bytes("city,y\nKöln,1\nLyon,0\nKöln,0\nLyon,1\n".encode("cp1252"))
    for call in (
        lambda: cross_val_score(make_pipeline(StrategicClassifier()), MERIT[:, None], Y, cv=2),
        lambda: read_table(tmp_path / "t.csv"),
        lambda: shards.fit(StrategicClassifier(), tmp_path / "t.csv", "y", memory="64GiB"),
    ):
        with pytest.warns(GlimWarning) as heard:
            call()
        assert {each.filename for each in heard} == {__file__}


@pytest.mark.parametrize(
    ("text", "options", "argument", "flag"),
    [
        ("1,2\n3,4\n", {}, "columns=", "--columns"),
        ("a,b;c\nd,e;f\n", {}, "separator=';'", "--separator ';'"),
        ("x,y\n" + "1,0\n" * 400 + "none yet,1\n", {}, "text=['x']", "--text x"),
        ("x,y\n1,0\n", {"encoding": "morse"}, "encoding=", "--encoding"),
    ],
)
def test_a_remedy_is_an_argument_in_python_and_a_flag_in_a_command(
    cli, tmp_path, text, options, argument, flag
):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(GlimError, match=re.escape(argument)) as refusal:
        read_table(tmp_path / "t.csv", **options)
    assert not FLAG.search(str(refusal.value))
    flags = [f"--{name}={value}" for name, value in options.items()]
    said = " ".join(cli("run", tmp_path / "t.csv", "--label=y", "--favorable=1", *flags)[2].split())
    assert flag in said
    assert argument not in said


def test_refusals_in_python_name_no_flag(tmp_path):
    pl.DataFrame({"merit": MERIT, "y": Y}).write_csv(path := tmp_path / "t.csv")
    model = StrategicClassifier(favorable=True)
    on_graph = StrategicClassifier(policy="gnn", favorable=True, behavior=Network(None))
    for call in (
        lambda: shards.fit(model, path, "outcome", memory="64GiB"),
        lambda: shards.fit(model, path, "y", ignore=["name"], memory="64GiB"),
        lambda: shards.fit(model, path, "y", memory="lots"),
        lambda: on_graph.fit(MERIT[:, None], Y),
    ):
        with pytest.raises(GlimError) as refusal:
            call()
        assert not FLAG.search(str(refusal.value))
