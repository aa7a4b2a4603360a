import json
import runpy
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from glim_rs.research.bench import headline, machine, summary, timed, trees, workload
from glim_rs.research.bench.shapes import SHAPES
from glim_rs.research.bench.timed import Timed

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).parent / "stored" / "bench-v1.json"


def test_the_sides_take_turns_and_a_slow_one_stops_early(monkeypatch):
    clock, order = [0.0], []

    def side(name, durations):
        def call():
            order.append(name)
            clock[0] += durations.pop(0)

        return call

    fake = SimpleNamespace(perf_counter=lambda: clock[0], sleep=lambda _: None)
    monkeypatch.setattr(timed, "time", fake)
    quick, slow = side("q", [0.25] * 9 + [0.125]), side("s", [3.0, 2.0])
    assert timed.best_times([Timed(quick), Timed(slow, scale=10)], 10) == [0.125, 20]
    assert "".join(order) == "qqsqqsqqqqqq"


def test_a_slow_check_is_also_the_timing_but_only_once(monkeypatch):
    clock, durations = [0.0], [9.0, 7.0]

    def call():
        clock[0] += durations.pop(0)
        return "answer"

    fake = SimpleNamespace(perf_counter=lambda: clock[0], sleep=lambda _: None)
    monkeypatch.setattr(timed, "time", fake)
    side = Timed(call)
    assert side.answer() == "answer"
    assert [timed.best_times([side], 5) for _ in range(2)] == [[9], [7]]


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is measured on Linux")
def test_peak_memory_counts_what_a_call_takes_and_not_its_input():
    peak = machine.peak_bytes(partial(np.tile, np.ones(4_000_000), 2), 1)
    assert peak == pytest.approx(64e6, abs=6e6)


@pytest.mark.parametrize(
    ("seconds", "target", "expected"),
    [
        (1.5, 2, ["1.50 x as long", "<= 2 met"]),
        (2.5, 2, ["2.50 x as long", "<= 2 MISSED"]),
        (0.04, 1 / 20, ["25 x faster", ">= 20 met"]),
        (0.625, 1 / 1.7, ["1.60 x faster", ">= 1.7 MISSED"]),
    ],
)
def test_a_ratio_is_shown_beside_its_target(seconds, target, expected):
    kernel = {"name": "k", "seconds": seconds, "rows_per_second": 1e6, "baselines": {"b": 1.0}}
    assert summary.cells({"kernels": [kernel | {"targets": {"b": target}}]})[1][-2:] == expected


def test_the_shapes_have_the_sizes_and_column_kinds_that_they_state():
    tables = {name: shape.generate(2000).features for name, shape in SHAPES.items()}
    sizes = [(SHAPES[name].rows, table.width) for name, table in tables.items()]
    assert sizes == [(235_795, 50), (590_540, 430), (6_362_620, 10)]
    wide = tables["generated-cisfraud"]
    assert wide.dtypes.count(pl.String) == 31
    assert wide.null_count().to_numpy().mean() / 2000 == pytest.approx(0.4, abs=0.02)


def test_the_fit_gets_correlated_columns_within_their_bounds():
    X = workload.continuous(5000).correlated.X
    assert np.diag(np.corrcoef(X.T), 1) == pytest.approx(0.8, abs=0.03)
    assert np.abs(X).max() == workload.BOUND


def test_every_tools_moves_are_priced_and_counted_alike():
    model = SimpleNamespace(booster_=SimpleNamespace(predict=lambda rows: rows[:, 0] + 0.25))
    before = np.zeros((5, trees.COLUMNS))
    after = before.copy()
    after[:, 0] = [0.5, 0.125, 0.5, 2.5, 1.0]
    after[:, 1] = -0.25
    after[2, trees.MOVABLE] = 0.01
    costs = trees.price(model, before, after)
    # Affordable; rejected; a fixed column has moved; out of bounds; too costly.
    assert costs.tolist() == [0.75, np.inf, np.inf, np.inf, 1.25]
    counts = trees.tally(np.array([0.5, 0.5, np.inf, np.inf, 0.5]), costs)
    assert counts == {"rows": 5, "ours": 3, "theirs": 1, "cost_ratio": 1.5}


@pytest.fixture
def publish(tmp_path):
    """Publishes results into a page that holds `text`, and returns what it has become."""
    script = runpy.run_path(str(ROOT / "benches" / "publish.py"))

    def run(text, *results):
        (tmp_path / "docs").mkdir(exist_ok=True)
        (tmp_path / script["PAGE"]).write_text(text)
        paths = [tmp_path / f"{k}.json" for k in range(len(results))]
        for path, each in zip(paths, results, strict=True):
            path.write_text(json.dumps(each))
        script["publish"](paths, tmp_path)
        return (tmp_path / script["PAGE"]).read_text()

    return run


def test_publishing_replaces_the_pages_figures_and_nothing_else(publish):
    stored = json.loads(STORED.read_text())
    first, *others = stored["kernels"]
    after = "\n<!-- end -->\nAfter\n<!-- figures: headline -->\nkept\n<!-- end -->\n"
    later = stored | {"kernels": [first | {"seconds": 12.34}]}
    text = publish(f"Before\n<!-- figures: generated -->\nstale{after}", stored, later)
    assert text.startswith("Before\n<!-- figures: generated -->\nGenerated table")
    assert text.endswith(after)
    assert "stale" not in text
    assert text.count("12.34 s") == text.count(f"| {first['name']} |") == 1
    assert all(f"| {kernel['name']} |" in text for kernel in others)


def test_the_headline_is_published_from_pieces_but_never_in_part(publish):
    run = {"name": "run", "seconds": 7.0, "baselines": {"read": 1.0}, "targets": {"read": 6}}
    stored = json.loads(STORED.read_text()) | {"kernels": [run]}
    first, *others = (stored | {"table": name, "title": name} for name in headline.TABLES)
    page = "<!-- figures: headline -->\nstale\n<!-- end -->"
    text = publish(page, {"tables": others}, first)
    assert text.count("| 5,000 x 50 | - | - | 7.00 s, 7.00 x MISSED | - |") == 6
    with pytest.raises(SystemExit, match="needs results on credit-copies"):
        publish(page, {"tables": others})
