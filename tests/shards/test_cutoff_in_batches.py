from dataclasses import replace

import numpy as np
import pytest

from glim_rs.tables import as_table, split
from glim_rs.tables.batches import LocalBatches
from glim_rs.tables.stream import Batch, Stream
from glim_rs.training import cutoff_in_batches as cutoff


def by_brute_force(scores, qualified, masses):
    values = np.unique(scores)
    cutoffs = np.concatenate([[values[0] - 1], (values[1:] + values[:-1]) / 2, [values[-1] + 1]])
    wrong = (scores >= cutoffs[:, None]) != qualified
    errors = wrong @ masses[qualified.astype(int)]
    best = cutoffs[errors <= errors.min() + 1e-9]
    return best[np.abs(best).argmin()], errors.min() / masses[qualified.astype(int)].sum()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["signal", "noise", "ties", "outlier"])
def test_bins_find_the_cutoff_that_trying_every_one_finds(kind, seed, monkeypatch):
    monkeypatch.setattr(cutoff, "NEW_BINS", 64)
    rng, masses = np.random.default_rng(seed), np.array([1.0, 1.0 + seed % 2 / 7])
    scores = rng.normal(size=1000).round(1 if kind == "ties" else 6)
    qualified = scores * (kind != "noise") > rng.logistic(size=1000)
    scores[0] = 1e9 if kind == "outlier" else scores[0]
    batches = [
        [cutoff.Scores(np.sort(own[labels == s]), s, masses[int(s)]) for s in (False, True)]
        for own, labels in zip(
            np.split(scores, [1, 400]), np.split(qualified, [1, 400]), strict=True
        )
    ]
    found = cutoff.best_cutoff_in_batches(LocalBatches(batches).keep())
    assert found == pytest.approx(by_brute_force(scores, qualified, masses))


def test_a_fifth_of_each_class_is_held_out_however_the_rows_are_cut(monkeypatch):
    monkeypatch.setattr(split, "RUN_ROWS", 80)
    qualified = np.random.default_rng(0).permutation(np.arange(1000) < 300)
    rows = Batch(as_table(np.arange(1000.0)[:, None]), qualified)
    before = np.bincount(qualified[:333])
    parts = [rows.take(np.arange(333)), replace(rows.take(np.arange(333, 1000)), before=before)]
    in_memory = Stream.of(rows)
    whole, cut = (
        split.split(each, 5, "y").test.spaced(1).table.numbers(0).astype(int)
        for each in (in_memory, replace(in_memory, batches=LocalBatches(parts), whole=None))
    )
    assert np.bincount(qualified[whole]).tolist() == [140, 60]
    assert cut.tolist() == whole.tolist()
    is_held = np.isin(np.flatnonzero(qualified), whole)
    assert (is_held[:80] != is_held[80:160]).any()
