"""The figures of docs/pretrained.md. The argument is `real` or `large`.

`real` needs the tables in GLIM_DATA_DIR, with `url_phishing` and `census_kdd` as Parquet.
"""

import dataclasses
import os
import sys
import timeit
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from glim_rs import Game, StrategicClassifier, evaluate
from glim_rs.research.bench.shapes import SHAPES
from glim_rs.research.experiments.pretrained import by_size
from glim_rs.research.experiments.sources import Frames, open_source

SEEDS, DRAWS, PARTICIPATIONS = 3, 6, (1.0, 0.5)
OTHERS = {
    "url_phishing": ("urls.parquet", "status", "legitimate"),
    "census_kdd": ("train.parquet", "income_gt_50k", "50000+."),
}


def unseen_tables(seed: int) -> Iterator[tuple[str, Frames, Game]]:
    """Those without a game file get the default game."""
    for name in ("credit", "phiusiil", "paysim"):
        source = open_source(name)
        yield name, source.frames(seed), source.game
    for name, (file, label, favorable) in OTHERS.items():
        table = pl.read_parquet(Path(os.environ["GLIM_DATA_DIR"], name, file))
        table = table.sample(fraction=1, shuffle=True, seed=seed)
        X, y, cut = table.drop(label), (table[label] == favorable).to_numpy(), table.height // 5
        yield name, Frames(X[cut:], y[cut:], X[:cut], y[:cut]), Game.from_data(X[cut:])


def real() -> None:
    few, whole = [], []
    for seed in range(SEEDS):
        for name, rows, game in unseen_tables(seed):
            for share in PARTICIPATIONS:
                found = by_size(rows, dataclasses.replace(game, participation=share), seed, DRAWS)
                key = {"table": name, "participation": share}
                few += [key | each for each in found["results"]]
                whole.append(key | found["whole"])
    sizes, wholes = pl.DataFrame(few), pl.DataFrame(whole)
    shown = pl.exclude("table", "participation", "rows").mean()
    for frame, keys in [
        (sizes, ["rows"]),
        (sizes, ["participation", "rows"]),
        (sizes, ["table", "rows"]),
        (wholes, ["participation"]),
        (wholes, ["table", "rows"]),
    ]:
        print(frame.group_by(keys, maintain_order=True).agg(shown))


def large(rows: int = 1_000_000, tested: int = 50_000) -> None:
    """Generated tables of the benchmarks' shapes; the widest at a fifth of the rows."""
    for name, shape in SHAPES.items():
        table = shape.generate(rows // (5 if "cisfraud" in name else 1) + tested)
        X, y = table.features, table.qualified
        for share in PARTICIPATIONS:
            game, found = Game.from_data(X, participation=share), {}
            for solver in ("pretrained", "gradient"):
                model = StrategicClassifier(game, solver=solver, favorable=True)
                fit = partial(model.fit, X[tested:], y[tested:])
                seconds = np.min(timeit.repeat(fit, number=1, repeat=2))
                accuracy = evaluate(model, X[:tested], y[:tested]).accuracy_after
                found[solver] = f"{accuracy:.2%} in {seconds:.2f} s"
            print(name, f"{len(y) - tested:,} rows, participation {share}:", found, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with pl.Config(tbl_rows=50, tbl_cols=20, float_precision=4):
        {"real": real, "large": large}[sys.argv[1]]()
