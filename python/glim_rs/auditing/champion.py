"""Several models on the same rows: a champion against its challengers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from glim_rs.auditing.calls import check_links, game_for
from glim_rs.auditing.cautions import link_caution
from glim_rs.auditing.influences import influences_of
from glim_rs.auditing.units import Words, who_responds
from glim_rs.auditing.wording import shown
from glim_rs.behaviors import Behavior
from glim_rs.errors import GlimError
from glim_rs.game import Game
from glim_rs.game.fields import json_fields
from glim_rs.intervals import around
from glim_rs.model import Model
from glim_rs.policies.probed import QUERIES
from glim_rs.simulation import Simulation
from glim_rs.simulation.calls import model_and_rows
from glim_rs.simulation.measure import NAMES, Measure
from glim_rs.simulation.pile_up import pile_caution
from glim_rs.simulation.tally import Tally, warn_of_giving_up
from glim_rs.tables import Table, Vector
from glim_rs.tables.forks import check_polars
from glim_rs.tables.stakes import Stakes
from glim_rs.tables.stream import Batch, Stream

FORMAT, VERSION = "glim-rs comparison", 1


@dataclass(frozen=True, repr=False, eq=False)
class ModelComparison:
    """The first model is the champion.

    Attributes:
        table: One row a model, in order: `model`, the metrics, and how many rows the search left
            `open`.
        differences: For each other `model` and each `metric`, its `difference` from the champion's,
            with the `low` and `high` end of a paired 95% interval.
        measure: The metric that the verdict goes by.
        verdict: The result in words.
        game: What was assumed.
    """

    table: pl.DataFrame
    differences: pl.DataFrame
    measure: str
    verdict: str
    game: Game

    def to_dict(self) -> dict[str, Any]:
        """Everything, as `glim-rs compare --json` prints it."""
        frames = {"table": self.table.to_dicts(), "differences": self.differences.to_dicts()}
        about = {"measure": self.measure, "verdict": self.verdict, "game": json_fields(self.game)}
        return {"format": FORMAT, "version": VERSION, **about, **frames}

    def __repr__(self) -> str:
        keys = dict.fromkeys(
            ["model", "accepted_before", "accepted_after", "bad_rate_after", self.measure]
        )
        return f"{self.table.select(*keys)}\n{self.verdict}"


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    game: Game | None = None,
    *,
    favorable: Any = None,
    approval_rate: float | None = None,
    gain: Any = None,
    loss: Any = None,
    sample_weight: Any = None,
    false_accept_cost: float = 1.0,
    false_reject_cost: float = 1.0,
    behavior: Behavior | None = None,
    effort: float = 1.0,
    queries: int = QUERIES,
    threads: int | None = None,
) -> ModelComparison:
    """Measure any models on the same truthful rows, and say whether they really differ.

    Args:
        models: By name. The first is the champion. For a cut-off of its own, `adopt` one first.
        game: By default that of the first model that has one, or else `Game.from_data`.
        approval_rate: Sets each model's cut-off so that it accepts this share of `X` as it is.

    The other arguments are those of `audit`.

    Returns:
        The `table` of metrics, the paired `differences` and a `verdict`.

    Examples:
        >>> both = {"line": line, "scorecard": scorecard}
        >>> compare(both, X, y, approval_rate=0.6).table["model"].to_list()
        ['line', 'scorecard']
    """
    check_polars()
    if not isinstance(models, Mapping) or len(models) < 2:
        raise GlimError('compare needs two or more models, as in {"champion": a, "challenger": b}.')
    stakes = Stakes.of(gain, loss, (false_accept_cost, false_reject_cost))
    options = {"approval_rate": approval_rate, "effort": effort, "queries": queries}
    if favorable is None:
        known = (getattr(model, "favorable_", None) for model in models.values())
        favorable = next((value for value in known if value is not None), None)
    entries = {}
    for name, model in models.items():
        try:
            entries[str(name)] = model_and_rows(
                model, X, y, favorable, sample_weight, stakes, options, behavior
            )
        except GlimError as error:
            raise type(error)(f"For the model {name!r}: {error}") from error
    return compared(entries, game, behavior, threads)


def compared(
    entries: Mapping[str, tuple[Model, Batch[Table]]],
    game: Game | None,
    behavior: Behavior | None,
    threads: int | None,
) -> ModelComparison:
    """Each model comes with the same rows, as it reads them."""
    (champion, (first, rows)), *others = entries.items()
    owner = next((model for model, _ in entries.values() if model.game is not None), first)
    game = game_for(owner, Stream.of(rows), game)[0]
    records, influences, piles = dict[str, dict[str, Any]](), {}, []
    for name, (model, own) in entries.items():
        simulation = Simulation(model, own.table, game, behavior or owner.behavior, threads)
        tally = Tally.of(simulation, own, ranks=True)
        tally.check_classes()
        warn_of_giving_up(model, [tally.gave_up])
        piles.append(tally.check_truthful())
        left_open = int((simulation.undecided & own.counted).sum())
        records[name] = {"model": name, **tally.metrics(), "open": left_open}
        influences[name] = influences_of(simulation, own, tally)
    differences = [
        _difference(
            name, key, records[name][key] - records[champion][key], own, influences[champion][key]
        )
        for name, _ in others
        for key, own in influences[name].items()
        if key in influences[champion]
    ]
    words = Words(game)
    measure = Measure.of(rows.measure, rows.sums(), words.currency).key
    rates = {model.approval_rate for model, _ in entries.values()}
    is_equal = len(rates) == 1 and None not in rates
    key = f"{'bad_rate' if is_equal and not rows.measure else measure}_after"
    found = [_verdict(own, records, champion, words) for own in differences if own["metric"] == key]
    if tally.is_one_sided:
        found.append("Without both a gain and a loss, one answer for everyone would be best.")
    found.append(f"That is if {who_responds(game.participation, words)}.")
    read = {key for model, _ in entries.values() for key in model._inputs}
    found += pile_caution(next(filter(None, piles), None))
    found += link_caution(check_links(Stream.of(rows), game, read))
    frames = pl.DataFrame([*records.values()], infer_schema_length=None), pl.DataFrame(differences)
    return ModelComparison(*frames, key, " ".join(found), game)


def _difference(
    model: str, metric: str, value: float, own: Vector, other: Vector
) -> dict[str, Any]:
    # As Agresti and Min do, a row is added, so that a few rows that differ do not decide.
    variance = float(((own - other) ** 2).sum() + np.abs(own - other).max() ** 2)
    low, high = around(value, variance)
    return {"model": model, "metric": metric, "difference": value, "low": low, "high": high}


def _verdict(own: dict[str, Any], records: Mapping[str, Any], champion: str, words: Words) -> str:
    name, key = own["model"], own["metric"]
    kind = key.removesuffix("_after")
    values = [shown(key, records[each][key], words.currency) for each in (name, champion)]
    low, high = (
        shown(key, own[end], words.currency) if "%" not in values[0] else f"{100 * own[end]:+.2f}"
        for end in ("low", "high")
    )
    figures = (
        f"{NAMES.get(kind, 'bad rate')} after gaming is {values[0]} against {values[1]}, and the "
        f"95% interval of the difference is {low} to {high}{' points' * ('%' in values[0])}"
    )
    if kind == "bad_rate":
        shares = (f"{records[each]['accepted_after']:.1%}" for each in (name, champion))
        figures += "; they then accept {} and {}".format(*shares)
    if own["low"] - 1e-12 <= 0 <= own["high"] + 1e-12:
        text = f"There is no measurable difference between {name} and {champion}: {figures}."
    else:
        is_better = (own["difference"] < 0) == (kind in ("bad_rate", "error_cost"))
        text = f"{name} is {'better' if is_better else 'worse'} than {champion}: {figures}."
    doubts = [
        f"{records[k]['open']:,} rows against {k}" for k in (name, champion) if records[k]["open"]
    ]
    if doubts:
        text += f" That is not proven, as the search left open {' and '.join(doubts)}."
    return text
