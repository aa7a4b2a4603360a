"""What it saves to verify the people who are accepted with a low score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glim_rs import checks
from glim_rs.auditing.movers import Record
from glim_rs.auditing.search import Search
from glim_rs.auditing.variations import without_columns
from glim_rs.checks import Key, settle
from glim_rs.errors import GlimError, named
from glim_rs.simulation.measure import Measure

CURVE_POINTS = 24


@dataclass(frozen=True)
class Checking:
    """What a check costs, how many can be made, and the columns that one restores; None for all."""

    cost: float | None = None
    budget: float | None = None
    columns: Sequence[Key] | None = None

    def __post_init__(self) -> None:
        for name in ("cost", "budget"):
            if (value := getattr(self, name)) is not None:
                value = checks.within(value, named(f"check_{name}", f"--check-{name}"), 0)
                settle(self, **{name: value})
        if self.columns is not None:
            settle(self, columns=checks.several(self.columns, "verifiable"))

    @property
    def is_given(self) -> bool:
        return (self.cost, self.budget) != (None, None)

    def check(self, search: Search, is_labeled: bool) -> None:
        table, is_priced = search.rows.head, bool(search.tally.measure)
        for key in self.columns or ():
            table.position(key, named("verifiable", "--verifiable"))
        if self.is_given and not (is_labeled and can_check(search)):
            raise GlimError(
                "A band to verify needs labels, rational people, and a model that can be "
                "imported. Leave out the price and the budget of checks."
            )
        if self.cost and not is_priced:
            flags = named("gain= and loss=", "--gain and --loss")
            raise GlimError(f"The price of a check must be weighed against money. Give {flags}.")


def can_check(search: Search) -> bool:
    return search.is_rational and not search.model.is_probed and bool(search.tally.rankings)


def verification(
    search: Search, checking: Checking, measure: Measure, size: int
) -> tuple[list[Record], Record | None]:
    """The curve of checks against what gets in, and the best band if there is a price or a budget.

    Those who score from 0 up to `band` are checked. An honest person passes the check, while one
    who games must now afford `band`, or do without the columns that can be checked.
    """
    sums, ranking, total = search.tally.sums, search.tally.rankings[0], search.tally.sums["weight"]
    gamers = [_gamers(search, checking, size, side) for side in (False, True)]
    best = np.concatenate([own[0] for own in gamers])
    order = np.argsort(best, kind="stable")
    # Running sums over the gamers who fall short of a band: the two classes' weights and stakes
    # among those who are stopped, and the weight of those who pass a check all the same.
    effects = np.zeros((len(best), 5))
    for side, (_, weights, stakes, stopped) in enumerate(gamers):
        own = effects[len(gamers[0][0]) :] if side else effects[: len(weights)]
        own[:, side] = weights * stopped
        own[:, 2 + side] = weights * stopped * stakes
        own[:, 4] = weights * ~stopped
    running = np.vstack([np.zeros(5), np.cumsum(effects[order], axis=0)])
    bands = np.append(0, np.unique(best + 1e-6 * (1 + best)))
    short = running[np.searchsorted(best[order], bands)]
    honest = np.append(0, np.cumsum(ranking.masses.sum(axis=0) * (ranking.scores >= 0)))
    counts = honest[np.searchsorted(ranking.scores, bands)] + short[:, 4]
    if measure.is_share:
        per_row = 1 / (total.sum() if measure.key == "accuracy" else 2 * total)
        saved = short[:, :2] @ (np.array([1, -1]) * per_row)
    else:
        saved = -short[:, 2:4].sum(axis=1) - (checking.cost or 0) * counts

    def record(at: int) -> Record:
        after = {"after": (sums["after"] - short[at, :2]).clip(0)}
        if search.tally.measure:
            after["after_stakes"] = sums["after_stakes"] - short[at, 2:4]
        rates = replace(search.tally, sums={**sums, **after}, rankings=()).rates("after")
        own = {"band": bands[at], "checks": counts[at], "stopped": short[at, 0], "saves": saved[at]}
        found: Record = {key: float(value) for key, value in own.items()}
        return found | rates | {"probability": search.model.probability(bands[at])}

    budget = np.inf if checking.budget is None else checking.budget
    budget *= total.sum() if budget < 1 else 1
    chosen = int(np.where(counts <= budget, saved, -np.inf).argmax())
    spread = counts[-1] * np.linspace(0, 1, CURVE_POINTS + 1)[1:] ** 2
    shown = {0, chosen * checking.is_given}
    shown |= {*(np.searchsorted(counts, spread, "right") - 1).tolist()}
    band = record(chosen) | {"check_cost": checking.cost, "check_budget": checking.budget}
    return [*map(record, sorted(shown))], band if checking.is_given else None


def _gamers(search: Search, checking: Checking, size: int, side: bool) -> tuple[Any, ...]:
    """Those of one class who get in: best affordable scores, expected weights, stakes, and whether
    a check stops them."""
    expected = search.tally.sums["gamed"][int(side)]
    if not expected:
        return np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, dtype=bool)
    rows, simulation = search.sample_of_those_in(size, side)
    setting = simulation.setting
    weights = rows.row_weights
    best = setting.buffers.core.best_scores(setting.core_policy, setting.core_game).clip(0)
    stopped = np.ones(rows.rows, dtype=bool)
    if checking.columns is not None:
        game = without_columns(search.game, rows.table, checking.columns)
        stopped = ~simulation.varied(game=game).outcomes.accepted
    weights, stakes = weights * expected / weights.sum(), np.zeros(rows.rows)
    if rows.stakes is not None and rows.stakes.any():
        # A sample's amounts are scaled to those of all who get in.
        every = (search.tally.sums["after_stakes"] - search.tally.sums["before_stakes"])[int(side)]
        stakes = rows.stakes * every / (weights @ rows.stakes)
    return best, weights, stakes, stopped
