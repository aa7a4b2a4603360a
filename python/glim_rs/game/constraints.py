"""Finds the rules and the one-hot columns that a table suggests for a game."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from glim_rs.game.discovery import LEAST_ROWS, Link, matrix, sources, uncommon
from glim_rs.game.expressions import quoted
from glim_rs.tables import Flags, Floats, Table

LEAST_SHARE, MOST_RULES = 0.995, 20
CHECKED_ROWS = 50_000
LEAST_BROKEN = 0.05
"""The share of rows on which a rule must fail once its two columns are shuffled apart."""


def find_rules(
    table: Table, sample: Table, lowest: Mapping[int, float], links: Sequence[Link]
) -> dict[str, float]:
    """Rules `a <= b` between related columns, with the share of rows on which each holds.

    They are sought in `sample` and checked in `table`. `lowest` has the columns to try, each with
    its least value that is not a code.
    """
    positions, floors = [*lowest], np.array([*lowest.values()])[:, None]
    columns = matrix(sample, positions)
    columns[columns < floors] = np.nan
    shuffled, found = np.random.default_rng(0).permutation(columns, axis=1), []
    few = np.arange(0, sample.rows, -(-sample.rows // 200))
    some, some_shuffled = columns[:, few], shuffled[:, few]
    by_column = {link.column: link for link in links}
    reads = {link.column: sources(by_column, link) for link in links}
    copies = {link.column for link in links if link.a == link.b}
    for at, own in zip(positions, columns, strict=True):
        # A few rows rule out most columns.
        is_above = (own[few] > some).sum(axis=1) <= 3
        others = np.flatnonzero(is_above & ((own[few] > some_shuffled).sum(axis=1) >= 3))
        broken = (own > columns[others]).sum(axis=1)
        by_chance = (own > shuffled[others]).sum(axis=1)
        is_related = by_chance >= np.maximum(LEAST_BROKEN * len(own), 2 * LEAST_ROWS)
        rows = uncommon(own)
        for k, count in zip(others[is_related], (by_chance - broken)[is_related], strict=True):
            other, above = positions[k], columns[k]
            if {at, other} & copies or at in reads.get(other, ()) or other in reads.get(at, ()):
                continue
            holds, breaks = (own <= above)[rows].sum(), (own > above)[rows].sum()
            if holds >= LEAST_SHARE * (holds + breaks) and (own < above).sum() >= LEAST_ROWS:
                found.append((count, at, other))
    shares = {}
    for _, a, b in sorted(found, key=lambda each: -each[0])[: 10 * MOST_RULES]:
        if share := _share(table.numbers(a), table.numbers(b), lowest[a], lowest[b]):
            shares[a, b] = share
    direct = [(a, b) for a, b in shares if not any((a, c) in shares for c, d in shares if d == b)]
    names = [*map(quoted, table.keys)]
    return {f"{names[a]} <= {names[b]}": shares[a, b] for a, b in direct[:MOST_RULES]}


def _share(low: Floats, high: Floats, least_low: float, least_high: float) -> float:
    """Of the rows with `low <= high`, or 0 unless rows come up to that limit and stop there.

    Between columns that are merely correlated, rows thin out long before it.
    """
    known, holds = (low >= least_low) & (high >= least_high), low <= high
    rows, breaks = np.count_nonzero(known), np.count_nonzero(known & ~holds)
    near = np.count_nonzero(known & holds & (high - low < 0.2 * np.abs(high)))
    is_limit = near >= max(LEAST_ROWS, int(rows) // 100, 100 * int(breaks))
    return float(1 - breaks / rows) if is_limit and breaks <= (1 - LEAST_SHARE) * rows else 0


def find_one_hots(table: Table, positions: Sequence[int]) -> dict[tuple[int, ...], float]:
    """Groups of 0/1 columns of which no row has two, with the share of rows that have one."""
    flags: dict[int, Flags] = {}
    for at in positions:
        if table.dtype(at) is not None:
            ones = (column := table.numbers(at)) == 1
            if ones.any() and (ones | (column == 0)).all() and not ones.all():
                flags[at] = ones
    by_prefix = defaultdict(list)
    for at in flags:
        for separator in re.finditer(r"(?<=.)[\W_]", str(table.keys[at])):
            by_prefix[separator.string[: separator.end()]].append(at)
    named = [by_prefix[prefix] for prefix in sorted(by_prefix, key=len)]
    every, groups, taken = [*flags], {}, set[int]()
    for index, members in enumerate([*named, *(every[k : k + 200] for k in range(len(every)))]):
        group, seen, by_chance = [], np.zeros(table.rows, dtype=bool), 0.0
        for at in members:
            if at in taken or (seen & flags[at]).any():
                break
            by_chance += np.count_nonzero(seen) * np.count_nonzero(flags[at]) / table.rows
            seen |= flags[at]
            group.append(at)
        # Rare flags never coincide either, so a level without a column takes more evidence.
        is_named = index < len(named) and group == members and seen.mean() >= 0.1
        if by_chance >= LEAST_ROWS and (seen.all() or is_named):
            groups[tuple(group)] = float(seen.mean())
            taken |= {*group}
    return groups
