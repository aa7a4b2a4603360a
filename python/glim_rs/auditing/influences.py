"""Each row's part in the sampling error of each metric, for paired intervals."""

from typing import Any

import numpy as np

from glim_rs.simulation import Simulation
from glim_rs.simulation.evaluation import WHEN
from glim_rs.simulation.tally import Tally
from glim_rs.tables import Table, Vector
from glim_rs.tables.stream import Batch


def influences_of(simulation: Simulation, rows: Batch[Table], tally: Tally) -> dict[str, Vector]:
    """For each metric, each row's part in its sampling error (the delta method)."""
    weights = rows.row_weights
    good, expected = rows.qualified, simulation.expected(rows.qualified)
    side, found = good.astype(np.intp), dict[str, Vector]()

    def mean(values: Any, among: Any = 1) -> Vector:
        shares = weights * among / ((weights * among).sum() or 1)
        return np.asarray(shares * (values - shares @ values))

    def total(values: Vector) -> Vector:
        return np.asarray(
            (weights * values - (weights * values)[rows.counted].mean()) * rows.counted
        )

    for when, accepted in zip(WHEN, (simulation.before * 1.0, expected.accepted), strict=True):
        own = {"accepted": mean(accepted), "accuracy": mean(np.where(good, accepted, 1 - accepted))}
        own |= {"false_accept": mean(accepted, ~good), "false_reject": -mean(accepted, good)}
        own["balanced_accuracy"] = -(own["false_accept"] + own["false_reject"]) / 2
        own["bad_rate"] = mean(~good * 1.0, accepted)
        if rows.stakes is not None:
            own["error_cost"] = total(rows.stakes * (good - accepted))
        if rows.stakes is not None and rows.measure == "profit":
            own |= {
                "profit": total(rows.stakes * accepted),
                "loss": total(-rows.stakes * accepted * ~good),
            }
        if tally.rankings:
            ranking = tally.rankings[WHEN.index(when)]
            share = simulation.game._share_of(good) * (when == "after")
            places = [
                np.searchsorted(ranking.scores, s).clip(max=len(ranking.scores) - 1)
                for s in simulation.both_scores
            ]
            gap, below = ranking.widest_gap
            is_below = np.sign(below[0] - below[1]) * np.outer([1, -1], ranking.scores <= gap)
            for name, values in (("auc", ranking.placements), ("ks", is_below)):
                mixed = (1 - share) * values[side, places[0]] + share * values[side, places[1]]
                own[name] = mean(mixed, good) + mean(mixed, ~good)
        found |= {f"{name}_{when}": values for name, values in own.items()}
    return found | {"gamed": mean(expected.gamed, ~good), "burden": mean(simulation.burdens, good)}
