"""The terms of the default game, from the spread and range of each column."""

from collections.abc import Sequence

from glim_rs.checks import Key
from glim_rs.game.codes import special_codes
from glim_rs.game.terms import Feature
from glim_rs.tables import Table
from glim_rs.tables.buffers import Summary
from glim_rs.tables.stream import Stream


def default_features(
    rows: Stream[Table], positions: Sequence[int], summaries: list[Summary], weighted: bool = False
) -> dict[Key, Feature]:
    """`weighted` says whether the `summaries` were made with the rows' weights."""
    own, codes = dict(zip(positions, summaries, strict=True)), {}
    for at, found in special_codes(rows, own, weighted).items():
        codes[at], own[at] = found
    return {
        rows.head.keys[at]: Feature(
            s.spread, lower=s.lowest, upper=s.highest, integer=s.whole, codes=codes.get(at)
        )
        for at, s in own.items()
        if s.over_two_values and 1e-100 <= s.spread <= 1e100
    }
