"""Stream a generated table through run, respond and predict, and print what each took.

    python benches/large_table.py --rows 20000000 --memory 1GiB
    python benches/large_table.py --rows 1000000 --compare
    python benches/large_table.py --rows 400000 --workers 2

It needs Linux, and room in the temporary folder for three times the table (200 bytes a row).
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

from glim_rs.scratch import scratch_folder

COLUMNS, FILE_ROWS = 50, 500_000


def generate(folder: Path, rows: int) -> None:
    """Correlated float32 columns, and a logistic label."""
    import numpy as np
    import polars as pl

    folder.mkdir()
    generator = np.random.default_rng(0)
    truth = generator.standard_normal(COLUMNS, dtype=np.float32) / 2
    for number, start in enumerate(range(0, rows, FILE_ROWS)):
        count = min(FILE_ROWS, rows - start)
        X = generator.standard_normal((COLUMNS, count), dtype=np.float32)
        X += generator.standard_normal(count, dtype=np.float32) / 2
        label = (truth @ X > generator.logistic(size=count)).astype(np.int8)
        frame = pl.DataFrame({f"x{k}": column for k, column in enumerate(X)} | {"label": label})
        frame.write_parquet(folder / f"part-{number}.parquet")


def measure(name: str, *arguments: object) -> None:
    started = time.perf_counter()
    command = [sys.executable, "-m", "glim_rs", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{name} failed.")
    print(
        f"{name:18} peak {usage.ru_maxrss / 1024:6,.0f} MiB"
        f"   CPU {usage.ru_utime + usage.ru_stime:6.1f} s"
        f"   wall {time.perf_counter() - started:6.1f} s",
        flush=True,
    )


def compare(folder: Path) -> None:
    """How far the two runs' results, and their models' decisions, lie apart."""
    import polars as pl

    from glim_rs import load

    runs = [folder / "streamed", folder / "whole"]
    one, two = (json.loads((run / "results.json").read_text())["policies"] for run in runs)
    gap = max(abs(one[p][k] - two[p][k]) for p in one for k in one[p] if k != "seconds")
    table = pl.read_parquet(folder / "table")
    first, second = (load(run / "model.json").decision_function(table) for run in runs)
    print(
        f"Largest difference: {gap:.1e} in a metric, {abs(first - second).max():.1e} in a score; "
        f"{((first >= 0) != (second >= 0)).sum()} of {table.height:,} decisions differ."
    )


def step_cost(table: Path, workers: int, steps: int = 60) -> None:
    """Every byte that is sent, by a cluster whose parts talk over TCP inside this process."""
    import distributed
    from distributed.comm.tcp import TCP

    from glim_rs import StrategicClassifier, shards
    from glim_rs.training import problem

    sent, write, total = list[int](), TCP.write, problem._total

    async def counted(*arguments: object, **options: object) -> int:
        sent.append(await write(*arguments, **options))
        return sent[-1]

    def repeated(*arguments: object) -> None:
        total(*arguments)
        sent.clear()
        for _ in range(steps):
            total(*arguments)
        print(
            f"A step with {workers} workers: {sum(sent) / steps:,.0f} bytes in "
            f"{len(sent) / steps:.0f} messages, heartbeats included."
        )
        raise SystemExit

    TCP.write, problem._total = counted, repeated
    with distributed.Client(
        n_workers=workers,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as client:
        shards.fit(StrategicClassifier(favorable=1), table, "label", client=client)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--memory", default="1GiB")
    parser.add_argument("--compare", action="store_true", help="also run in memory")
    parser.add_argument("--workers", type=int, help="only measure the traffic of a Dask step")
    given = parser.parse_args()
    with scratch_folder() as folder:
        table = folder / "table"
        # A child's peak starts from its parent's, so this process stays small.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(generate, (table, given.rows))
        size = sum(file.stat().st_size for file in table.iterdir())
        print(f"{given.rows:,} generated rows x {COLUMNS}: {size / 2**20:,.0f} MiB", flush=True)
        if given.workers:
            step_cost(table, given.workers)
        run = ["run", table, "--label", "label", "--favorable", 1, "--participation", 0.5]
        cap, out = ["--memory", given.memory], folder / "out.parquet"
        measure("run", *run, "--out", folder / "streamed", *cap)
        for command in ("respond", "predict"):
            measure(command, command, folder / "streamed/model.json", table, "--out", out, *cap)
            out.unlink()
        if given.compare:
            measure("run, in memory", *run, "--out", folder / "whole")
            compare(folder)


if __name__ == "__main__":
    main()
