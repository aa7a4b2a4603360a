"""On a real cluster of two processes on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys

import polars as pl
import pytest

from glim_rs import Feature, Game, GlimError, StrategicClassifier, shards
from glim_rs.shards import cluster
from glim_rs.training import problem

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")

GAME = Game({"income": Feature(8, upper=70), "debt": Feature(2, lower=0)}, participation=0.5)
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
LOOPBACK["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def client():
    import dask

    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "spawn"}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client


def test_run_on_a_scheduler_gives_the_results_of_one_process(cli, client, people, shard):
    run = ["run", shard(people[:2500], people[2500:]), "--label", "outcome", "--json"]
    run += ["--favorable", "repaid", "--solver", "gradient", "--ignore", "accounts"]
    status, out, err = cli(*run, "--scheduler", client.scheduler.address)
    assert status == 0, err
    found, expected = json.loads(out), json.loads(cli(*run)[1])
    assert found["data"] == expected["data"]
    for name, metrics in expected["policies"].items():
        assert found["policies"][name] | {"seconds": 0} == pytest.approx(metrics | {"seconds": 0})


@pytest.mark.parametrize("solver", ["gradient", "attention"])
def test_a_worker_killed_in_mid_fit_changes_nothing(client, people, solver, monkeypatch):
    table = people.drop_nulls("outcome").select("income", "debt", "outcome")
    table.write_parquet("people.parquet")
    whole = StrategicClassifier(GAME, solver=solver, favorable="repaid")
    whole.fit(table.drop("outcome"), table["outcome"])
    client.wait_for_workers(2)
    passes, total, killed = iter(range(10**6)), problem._total, []

    def sabotaged(*arguments):
        if next(passes) == 3:
            kept = [w for key, on in client.who_has().items() if "kept" in key for w in on]
            assert len(set(kept)) == 2
            killed.append(client.run(os.getpid, workers=kept[:1])[kept[0]])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))
        return total(*arguments)

    monkeypatch.setattr(problem, "_total", sabotaged)
    model = StrategicClassifier(GAME, solver=solver, favorable="repaid")
    shards.fit(model, "people.parquet", "outcome", client=client)
    assert killed
    assert model.n_iter_ == whole.n_iter_
    assert model.decision_function(table) == pytest.approx(whole.decision_function(table), abs=1e-8)


def test_a_workers_error_arrives_as_it_was_raised(client, people, shard):
    folder = shard(people, people.with_columns(debt=pl.lit(float("inf"))))
    with pytest.raises(GlimError, match=r"part-1\.parquet: column 'debt' has an infinite value"):
        shards.fit(StrategicClassifier(favorable="repaid"), folder, "outcome", client=client)


def test_workers_may_be_threads_of_this_process(people, shard):
    folder, threads = shard(people[:600], people[600:900]), {"processes": False, "protocol": "tcp"}
    with (
        distributed.LocalCluster(n_workers=2, **threads, **LOOPBACK) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        found, expected = (
            shards.fit(StrategicClassifier(GAME, favorable="repaid"), folder, "outcome", **where)
            for where in ({"client": client}, {"memory": "64GiB"})
        )
    assert found.decision_function(people) == pytest.approx(expected.decision_function(people))


def test_a_cluster_without_workers_is_not_waited_on_for_ever(monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0)
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as nobody,
        distributed.Client(nobody, set_as_default=False) as client,
        pytest.raises(GlimError, match="no worker"),
    ):
        shards.fit(StrategicClassifier(), "people.parquet", "outcome", client=client)


def test_an_unreachable_scheduler_is_one_clear_error():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        command = [sys.executable, "-m", "glim_rs", "run", "t.parquet", "--scheduler", address]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith(f"Error: No Dask scheduler answers at {address}")
    assert "Traceback" not in done.stderr


def test_a_scorecard_trains_on_a_cluster(client, people, few_steps):
    table = people.drop_nulls("outcome").select("income", "debt", "housing", "outcome")
    table.write_parquet("people.parquet")
    X, model = table.drop("outcome"), StrategicClassifier(GAME, "scorecard", favorable="repaid")
    expected = model.fit(X, table["outcome"]).predict_risk(X)
    found = shards.fit(model, "people.parquet", "outcome", client=client).predict_risk(X)
    assert abs(found - expected).mean() < 0.02 < 0.2 < expected.std()
