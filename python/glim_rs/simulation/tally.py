"""The sums that every metric follows from."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from glim_rs.checks import settle
from glim_rs.errors import GlimError, named, warn
from glim_rs.intervals import around, newcombe, wilson
from glim_rs.model import Model
from glim_rs.simulation.evaluation import AMOUNTS, WHEN, Evaluation
from glim_rs.simulation.pile_up import already_gamed, warn_of_pile
from glim_rs.simulation.ranking import Ranking
from glim_rs.simulation.simulation import ExpectedOutcome, Simulation
from glim_rs.tables import Table, Vector
from glim_rs.tables.stream import Batch


@dataclass(frozen=True)
class Tally:
    """What every figure follows from. Those of batches add up.

    Attributes:
        sums: By name, a sum over the unqualified rows and one over the qualified. Those that start
            with `open` are what searches that did not finish might add.
        gave_up: The rows for which a search ended without a move, and without a proof.
        exact: As that of a `Response`.
        measure: As that of the rows.
        rankings: Of the scores before the response and after it, if they were asked for.
    """

    sums: Mapping[str, Vector]
    gave_up: int = 0
    exact: bool = True
    measure: str = ""
    rankings: tuple[Ranking, ...] = ()

    @classmethod
    def of(
        cls,
        simulation: Simulation,
        rows: Batch[Table],
        expected: ExpectedOutcome | None = None,
        ranks: bool = False,
    ) -> "Tally":
        """`expected` is by default the outcome at the game's participation."""
        share, rankings = simulation.game._share_of(rows.qualified), tuple[Ranking, ...]()
        # A language model would be paid to score every row again.
        if ranks and simulation.model.llm is None:
            rankings = _rankings(simulation, rows, share)
        accepted, moved, gamed = expected or simulation.expected(rows.qualified)
        response, before = simulation.outcomes, simulation.before
        is_open, burdens = simulation.undecided & ~before, simulation.burdens
        is_open = is_open * share if is_open.any() else is_open
        sums = _sums(rows, before=before, after=accepted, open=is_open)
        sums |= {"moved": rows.sums(moved), "gamed": rows.sums(gamed), "burden": rows.sums(burdens)}
        is_bounded = not response.exact and simulation.is_rational
        sums["open_burden"] = (
            rows.sums((burdens - response.bound).clip(0)) if is_bounded else 0 * sums["burden"]
        )
        gave_up = int((response._has("not_found") & rows.counted).sum())
        return cls(sums, gave_up, response.exact, rows.measure, rankings)

    @classmethod
    def of_chances(cls, rows: Batch[Table], accepted: Any) -> "Tally":
        """Enough for the rates after the response."""
        return cls(_sums(rows, after=accepted), measure=rows.measure)

    def __add__(self, other: "Tally") -> "Tally":
        sums = {name: own + other.sums[name] for name, own in self.sums.items()}
        rankings = tuple(a + b for a, b in zip(self.rankings, other.rankings, strict=True))
        gave_up, exact = self.gave_up + other.gave_up, self.exact & other.exact
        return Tally(sums, gave_up, exact, self.measure, rankings)

    def rates(self, when: str) -> dict[str, float]:
        """`when` is one of `WHEN`. With one class, only the share accepted."""
        totals, accepted = self.sums["weight"], self.sums[when]
        found = {"accepted": accepted.sum() / totals.sum()}
        if totals.all():
            found |= {
                "accuracy": accuracy(totals, accepted),
                "balanced_accuracy": (1 + np.diff(accepted / totals)[0]) / 2,
                "false_accept": accepted[0] / totals[0],
                "false_reject": 1 - accepted[1] / totals[1],
                "bad_rate": accepted[0] / (accepted.sum() or 1),
            }
        if self.measure:
            earned = self.sums[f"{when}_stakes"]
            found["error_cost"] = self.sums["weight_stakes"][1] - earned.sum()
            if self.measure == "profit":
                found |= {"profit": earned.sum(), "loss": 0 - earned[0]}
        if self.rankings and totals.all():
            ranking = self.rankings[WHEN.index(when)]
            found |= {"auc": ranking.auc, "ks": ranking.ks}
        return {f"{name}_{when}": float(value) for name, value in found.items()}

    def metrics(self) -> dict[str, float]:
        totals, sums = self.sums["weight"], self.sums
        found = {"moved": sums["moved"].sum() / totals.sum()}
        if totals.all():
            found["gamed"] = sums["gamed"][0] / totals[0]
            found["burden"] = sums["burden"][1] / totals[1]
        return self.rates("before") | self.rates("after") | {k: float(v) for k, v in found.items()}

    def intervals(self) -> dict[str, list[float]]:
        """At 95%. Weighted rows count for their effective number (Kish)."""
        found: dict[str, list[float]] = {}
        totals, squares = self.sums["weight"], self.sums["squares"]
        sizes, rows = totals**2 / np.maximum(squares, 1e-300), totals.sum() ** 2 / squares.sum()
        for when in WHEN:
            own = {key.rpartition("_")[0]: value for key, value in self.rates(when).items()}
            among = {"accepted": rows, "accuracy": rows, "bad_rate": rows * own["accepted"]}
            among |= {"false_accept": sizes[0], "false_reject": sizes[1]}
            ends: dict[str, Any] = {
                name: wilson(own[name], size) for name, size in among.items() if name in own
            }
            if totals.all():
                low, high = newcombe(self.sums[when] / totals, sizes)
                ends["balanced_accuracy"] = (1 + low) / 2, (1 + high) / 2
            if "auc" in own:
                ranking = self.rankings[WHEN.index(when)]
                # A perfect order of few rows has no spread, but proves little.
                variance = ranking.auc_variance(sizes) + (0.5 / sizes.min()) ** 2
                ends["auc"] = np.clip(around(own["auc"], variance), 0, 1)
                order = np.argsort(below := ranking.widest_gap[1])
                ends["ks"] = np.clip(newcombe(below[order], sizes[order]), 0, 1)
            for name in filter(own.__contains__, AMOUNTS):
                kept, lost = self.sums[f"{when}_stake_squares"], self.sums[f"{when}_missed_squares"]
                square = {"profit": kept.sum(), "loss": kept[0], "error_cost": kept[0] + lost[1]}
                variance = square[name] - own[name] ** 2 / self.sums["rows"].sum()
                ends[name] = around(own[name], variance)
            found |= {f"{name}_{when}": [*map(float, pair)] for name, pair in ends.items()}
        return found

    def bounds(self) -> dict[str, list[float]]:
        """The least and the most that each metric could be, had every search run to its end."""
        sums, cases = self.sums, []
        for gets_in in product([0, 1], repeat=2):
            more = {
                name: sums[name] + gets_in * sums["open"] for name in ("after", "moved", "gamed")
            }
            more["burden"] = sums["burden"] - gets_in * sums["open_burden"]
            if self.measure:
                more["after_stakes"] = sums["after_stakes"] + gets_in * sums["open_stakes"]
            cases.append(replace(self, sums={**sums, **more}, rankings=()).metrics())
        found = {key: [end(case[key] for case in cases) for end in (min, max)] for key in cases[0]}
        # AUC and KS can change by no more than the shares of the two classes that are open.
        open_shares = float((sums["open"] / sums["weight"].clip(1e-300)).sum())
        for key, value in self.metrics().items():
            doubt = open_shares if key.endswith("after") else 0
            found.setdefault(key, [max(value - doubt, 0), min(value + doubt, 1)])
        return found

    @property
    def is_one_sided(self) -> bool:
        """Whether only a gain or only a loss is at stake, so that one answer for all is best."""
        return bool(self.measure) and not self.sums["weight_stakes"].all()

    def check_truthful(self) -> float | None:
        """Warns of rows that look already gamed, and returns the share that piles up."""
        return warn_of_pile(already_gamed(self.rankings[0])) if self.rankings else None

    def check_classes(self) -> None:
        if not self.sums["weight"].all():
            raise GlimError(
                "The rows to evaluate on hold one class only; both outcomes are needed."
            )

    def evaluation(self, seconds: float = 0.0) -> Evaluation:
        self.check_classes()
        metrics = self.metrics() | {"seconds": seconds}
        found = Evaluation(*(metrics[field.name] for field in dataclasses.fields(Evaluation)))
        settle(found, _more=metrics | {"intervals": self.intervals()})
        return found


def _sums(rows: Batch[Table], **chances: Any) -> dict[str, Vector]:
    sums = {name: rows.sums(own) for name, own in {"weight": None, **chances}.items()}
    sums["squares"] = sums["weight"] if rows.weights is None else rows.sums(rows.weights)
    if rows.stakes is None:
        return sums
    weights = 1 if rows.weights is None else rows.weights
    sums["weight_stakes"] = rows.sums(rows.stakes)
    sums["rows"] = replace(rows, weights=None).sums(rows.counted)
    for name, own in chances.items():
        kept = rows.stakes * own
        sums[f"{name}_stakes"] = rows.sums(kept)
        sums[f"{name}_stake_squares"] = rows.sums(weights * kept**2)
        sums[f"{name}_missed_squares"] = rows.sums(weights * (rows.stakes - kept) ** 2)
    return sums


def _rankings(simulation: Simulation, rows: Batch[Table], share: Any) -> tuple[Any, ...]:
    before, after = simulation.both_scores
    weights, moved = rows.row_weights, before != after
    responding = (weights * share) * moved
    scores = np.append(before, after[moved])
    qualified = np.append(rows.qualified, rows.qualified[moved])
    masses = np.append(weights - responding, responding[moved])
    first = Ranking.of(before, rows.qualified, rows.weights)
    return first, Ranking.of(scores, qualified, masses, rows.rows)


def accuracy(totals: Vector, accepted: Vector) -> float:
    """From the weight of each class, and of its accepted rows."""
    return float((totals[0] - accepted[0] + accepted[1]) / totals.sum())


def warn_of_giving_up(model: Model, counts: Iterable[int]) -> None:
    """Once for all the simulations of a call. `counts` has the `gave_up` of each."""
    counts = [*filter(None, counts)]
    if not counts or not (model.policy._has_proofs or model.is_probed):
        return
    what, limit = "The search for a move gave up on", "" if model.policy._is_linear else "effort"
    if model.is_probed:
        what, limit = "Probing found no move for", "queries"
    rows = f"{'up to ' * (len({*counts}) > 1)}{max(counts):,} rows"
    warn(
        f"{what} {rows}. They count as staying, so there is at least as much gaming as is shown, "
        "and may be more." + f" Raise {named(limit, f'--{limit}')} to search further." * bool(limit)
    )
