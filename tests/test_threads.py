"""Threads and Ctrl-C."""

import os
import signal
import subprocess
import sys
import textwrap
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from glim_rs import (
    Feature,
    Game,
    GlimWarning,
    StrategicClassifier,
    _core,
    evaluate,
    read_table,
    respond,
)
from glim_rs.attention import Attention, forward

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def everything(X, y, threads):
    game = Game(dict.fromkeys(range(20), Feature(1, lower=-3, upper=3)), participation=0.5)
    models = [
        StrategicClassifier(game, solver=solver, favorable=True, threads=threads).fit(X, y)
        for solver in ("gradient", "attention")
    ]
    layer = Attention(*np.random.default_rng(0).normal(0, 0.05, (4, 20, 20)))
    return (
        [model.policy_ for model in models],
        respond(models[0], X, threads=threads).features.tobytes(),
        forward(X, [layer] * 2, threads=threads).tobytes(),
    )


def test_every_thread_count_gives_the_same_bits_also_from_several_python_threads():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((9001, 20), dtype=np.float32).clip(-3, 3)
    y = X @ rng.normal(0, 0.5, 20) + rng.logistic(size=len(X)) > 0
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda threads: everything(X, y, threads), [1, 2, 2, 7]))
    assert all(result == results[0] for result in results)


def test_threads_that_read_fit_and_evaluate_agree_and_leave_warnings_as_they_were(tmp_path):
    rng = np.random.default_rng(0)
    income, home = rng.normal(size=2000), rng.choice(["own", "Own", "rent"], 2000)
    good = income + (home == "rent") + rng.normal(size=2000) > 0
    table = pl.DataFrame({"income": income, "home": home, "y": np.where(good, "yes", "no")})
    table.write_csv(tmp_path / "rows.csv", separator=";", decimal_comma=True)

    def work(_):
        rows = read_table(tmp_path / "rows.csv")
        X, y = rows.drop("y"), rows["y"]
        model = StrategicClassifier(favorable="yes").fit(X, y)
        found = evaluate(model, X, y)
        return rows.rows(), model.policy_, found.accuracy_after, found.burden

    with pytest.warns(GlimWarning, match="in column 'home'") as alone:
        expected = work(None)
    with warnings.catch_warnings(record=True) as together, ThreadPoolExecutor(4) as callers:
        warnings.simplefilter("always")
        state = [*warnings.filters], warnings.showwarning
        assert list(callers.map(work, range(8))) == [expected] * 8
        assert (warnings.filters, warnings.showwarning) == state
    assert len(together) == 8 * len(alone)


def test_threads_come_from_the_argument_then_the_environment(monkeypatch):
    monkeypatch.delenv("RAYON_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert _core.thread_count(None) == 3
    monkeypatch.setenv("RAYON_NUM_THREADS", "5")
    assert (_core.thread_count(None), _core.thread_count(4)) == (5, 4)


def python(script):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@posix
def test_ctrl_c_stops_a_long_call_while_other_threads_run():
    # Each row is a hard subset-sum problem: the whole call would take many minutes.
    child = python("""
        import signal, threading, numpy as np
        from glim_rs import Feature, Game, LinearPolicy, respond
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reach = np.random.default_rng(0).uniform(40, 60, 40)
        game = Game({k: Feature(r, upper=1, integer=True) for k, r in enumerate(reach)}, "l1")
        X, policy = np.zeros((200_000, 40)), LinearPolicy(1 / reach, -0.4)
        threading.Timer(1, print, ["the GIL is free"], {"flush": True}).start()
        respond(policy, X, game)
    """)
    try:
        assert child.stdout.readline() == "the GIL is free\n"
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate(timeout=30)[1]
    finally:
        child.kill()
