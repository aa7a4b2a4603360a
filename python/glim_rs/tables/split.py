"""A labeled table, cut into training and test rows."""

from dataclasses import replace
from functools import lru_cache, partial
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glim_rs.errors import GlimError
from glim_rs.tables import Flags, Table
from glim_rs.tables.stream import Batch, Counts, Stream

TEST_SHARE = 0.2
RUN_ROWS = 1 << 20
"""A class is shuffled so many rows at a time, and need not be seen whole. A multiple of 8."""


class Split(NamedTuple):
    """On a graph both have every row, and a weight of 0 for those of the other."""

    train: Stream[Table]
    test: Stream[Table]


def split(rows: Stream[Table], seed: int, label: str, on_graph: bool = False) -> Split:
    """Hold out a seeded fifth of each class, which does not depend on where the batches end."""
    if rows.totals.min() < 2:
        raise GlimError(
            f"One value of {label!r} occurs only once, so it cannot be in both the "
            "training and the test rows. Add rows, or give --test."
        )
    draw = _Draw(seed, tuple(rows.totals.tolist()))
    if on_graph:
        assert rows.whole is not None
        every, (held_out, _) = rows.whole, draw.held_out(rows.whole)
        train = replace(
            every, qualified=every.qualified & ~held_out, weights=np.where(held_out, 0.0, 1.0)
        )
        return Split(
            Stream.of(train), Stream.of(replace(every, weights=held_out.astype(np.float64)))
        )
    runs = range(max(draw.totals) // RUN_ROWS + 1)
    held = np.sum([[*map(_test_rows, draw.sizes(run))] for run in runs], axis=0)
    return Split(_part(rows, draw, False, rows.totals - held), _part(rows, draw, True, held))


class _Draw(NamedTuple):
    seed: int
    totals: tuple[int, ...]
    """Of the unqualified rows and of the qualified."""

    def sizes(self, run: int) -> list[int]:
        return [min(max(total - run * RUN_ROWS, 0), RUN_ROWS) for total in self.totals]

    def held_out(self, batch: Batch[Table]) -> tuple[Flags, Counts]:
        """Which rows of the batch are, and how many of each class were in earlier batches."""
        held_out, earlier = np.zeros(batch.rows, dtype=bool), np.zeros(2, np.int64)
        for side, members in enumerate((~batch.qualified, batch.qualified)):
            run, start = divmod(int(batch.before[side]), RUN_ROWS)
            stop = start + np.count_nonzero(members)
            runs = range(run, run + stop // RUN_ROWS + 1)
            bits = [_drawn(self.seed, k, *self.sizes(k))[side] for k in runs]
            drawn = np.unpackbits(np.concatenate(bits))
            held_out[members] = drawn[start:stop]
            earlier[side] = run * _test_rows(RUN_ROWS) + np.count_nonzero(drawn[:start])
        return held_out, earlier


@lru_cache(maxsize=32)
def _drawn(seed: int, run: int, *sizes: int) -> list[NDArray[np.uint8]]:
    """For each class, a bit for each row of one run."""
    generator = np.random.default_rng([seed, run] if run else seed)
    masks = [np.zeros(size, dtype=bool) for size in sizes]
    for mask in masks:
        mask[generator.permutation(len(mask))[: _test_rows(len(mask))]] = True
    return [*map(np.packbits, masks)]


def _test_rows(rows: int) -> int:
    return rows and max(1, round(TEST_SHARE * rows))


def _part(rows: Stream[Table], draw: _Draw, tested: bool, totals: Counts) -> Stream[Table]:
    batches = rows.map(partial(_side, draw, tested))
    if rows.whole is None:
        return replace(rows, batches=batches, totals=totals)
    return Stream.of(batches.fold(add))


def _side(draw: _Draw, tested: bool, batch: Batch[Table]) -> Batch[Table] | None:
    held_out, earlier = draw.held_out(batch)
    if not (kept := held_out == tested).any():
        return None
    if tested:
        return replace(batch.take(kept), before=earlier)
    return replace(batch, groups=None, before=batch.before - earlier).take(kept)
