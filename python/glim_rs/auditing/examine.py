"""An audit's figures, from its one search and from variations of it."""

from typing import Any

import numpy as np

from glim_rs.auditing import movers, remedies, variations
from glim_rs.auditing.checking import Checking, can_check, verification
from glim_rs.auditing.groups import burden_by_group
from glim_rs.auditing.result import Audit
from glim_rs.auditing.search import Search
from glim_rs.behaviors.named import behavior_fields
from glim_rs.checks import Key
from glim_rs.errors import silenced
from glim_rs.model import Model
from glim_rs.simulation.measure import Measure
from glim_rs.tables.batches import Batches

SAMPLE_ROWS = {"exact": 20_000, "searched": 2000}
CUTOFF_STEPS = {"exact": 20, "searched": 7}
_BY_CLASS = ("rows", "rejected", "get_in", "get_in_at_most")


def about(model: Model, favorable: Any) -> dict[str, Any]:
    """What a result says of its model."""
    return {
        "description": model.description,
        "method": model.method,
        "favorable": favorable.item() if isinstance(favorable, np.generic) else favorable,
        "probability": model.probability(),
        "calibrated": model.is_calibrated,
        **{key: getattr(model, key) for key in ("threshold", "points", "approval_rate", "shift")},
    }


def examine(
    search: Search, game_source: str, favorable: Any, is_labeled: bool, checking: Checking | None
) -> Audit:
    """With `checking`, it also tries other cut-offs, and verifying columns and people."""
    model, tally, table = search.model, search.tally, search.rows.head
    size, counts = SAMPLE_ROWS[model.pace], {k: sum(both) for k, both in search.counts.items()}
    moves = search.batches.map(lambda searched: searched.movers).keep()
    tries_remedies = checking is not None and not model.is_probed
    verifying = variations.Verifying(search, size)

    def can_verify(key: Key) -> bool:
        listed = checking and checking.columns
        return not listed or table.find(key) in map(table.find, listed)

    def columns(of: Batches[movers.Movers], side: bool | None) -> list[movers.Record]:
        used = movers.columns_used(of)
        tried = [own for own in used if tries_remedies and can_verify(own["column"])]
        ranked = [record["column"] for record in tried]
        for record, left in zip(tried, verifying.left(ranked, side), strict=False):
            record["left_if_verified"] = left
        return used

    found: dict[str, Any] = {"cutoffs": []}
    # Each variation would repeat the first search's warnings.
    with silenced():
        # Another search would spend a probed model's query budget again.
        sample = search.sample(search.rows.rows if model.is_probed else size)
        found |= {"sensitivity": variations.sensitivity(sample), "columns": columns(moves, None)}
        if is_labeled:
            tally.check_classes()
            measure = Measure.of(tally.measure, tally.sums["weight"])
            harmful = moves.map(movers.Movers.unqualified).keep()
            harm, recourse = (
                {key: search.counts[key][side] for key in _BY_CLASS} for side in (0, 1)
            )
            used = columns(harmful, False) if recourse["get_in"] else found["columns"]
            more = {"median_cost": movers.median_cost(harmful), "columns": used}
            found |= {"harm": harm | more, "recourse": recourse, "measure": measure.key}
        if is_labeled and checking is not None and tries_remedies:
            found["cutoffs"] = cutoffs = variations.cutoffs(sample, CUTOFF_STEPS[model.pace])
            if can_check(search):
                gamers = size if checking.is_given else size // 4
                found["verification"], band = verification(search, checking, measure, gamers)
                found["band"] = band
                if band is not None:
                    found["remedies"] = remedies.ranked(search, band, cutoffs, measure)
    movable, groups = {*map(table.find, search.game._changing)}, sample.rows.groups
    return Audit(
        model=about(model, favorable),
        game=search.game,
        game_source=game_source,
        fixed=[key for key in model._inputs if table.find(key) not in movable],
        behavior=behavior_fields(search.behavior),
        counts=counts | ({} if is_labeled else {"qualified": None}),
        exhaustive=tally.exact,
        median_cost=movers.median_cost(moves),
        metrics=tally.metrics(),
        intervals=tally.intervals(),
        bounds=tally.bounds(),
        examples=movers.examples(moves, is_labeled),
        sample_rows=int(sample.rows.counted.sum()),
        group=None if groups is None else groups.name,
        groups=[] if groups is None else burden_by_group(search, is_labeled),
        **found,
    )
