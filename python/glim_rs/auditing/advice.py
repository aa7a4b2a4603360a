"""What to do about an audit's findings."""

import math
from typing import TYPE_CHECKING

from glim_rs.auditing.cautions import link_remedy
from glim_rs.auditing.remedies import best_cutoff
from glim_rs.auditing.units import percent, who_responds
from glim_rs.auditing.wording import is_settled, points_at, score_text, who
from glim_rs.errors import named
from glim_rs.simulation.measure import NOTABLE

if TYPE_CHECKING:
    from glim_rs.auditing.result import Audit

Step = tuple[str, str]
"""What to do, and why."""


def advice(audit: "Audit") -> list[Step]:
    steps, harm = assumptions(audit), audit.harm
    if harm is None:
        why = "They tell whether those who get in deserve to, and what that costs."
        return [*steps, *verification(audit), ("Audit again with the true outcomes.", why)]
    if audit.remedies:
        known = {"verify": _band, "cutoff": _cutoff, "retrain": _retraining}
        ranked = [step for record in audit.remedies for step in known[record["remedy"]](audit)]
        return [*steps, *_open_rows(audit), *ranked]
    if harm["get_in"] >= NOTABLE * harm["rows"]:
        steps += [*verification(audit), *_cutoff(audit)]
        return steps if audit.game_source == "model" else [*steps, *_retraining(audit)]
    return [*steps, *_open_rows(audit), *_vigilance(audit)]


def assumptions(audit: "Audit") -> list[Step]:
    why = "The command glim-rs init prints a game file: have someone who knows the domain edit it."
    steps = [("First say what people can really change.", why)] * (audit.game_source == "default")
    if audit.pile_up is not None:
        why = "The command glim-rs monitor compares these rows with earlier ones."
        steps.insert(0, ("Measure the gaming that has already happened.", why))
    links = audit.undeclared_links
    return [*steps, ("Declare the computed columns.", link_remedy(links))] if links else steps


def verification(audit: "Audit") -> list[Step]:
    """Of columns, for everybody."""
    columns, words, those = audit.focus["columns"], audit.words, f"the {who(audit)} who get in"
    known = [record for record in columns if record["left_if_verified"] is not None]
    if not columns:
        return []
    if not known:
        why = f"It takes {percent(columns[0]['effort'])} of the effort of {those}."
        return [(f"Verify {words.column(columns[0]['column'])}.", why)]
    count = next((n for n, r in enumerate(known, 1) if r["left_if_verified"] <= 0.5), len(known))
    names = words.columns([r["column"] for r in known[:count]])
    left = known[count - 1]["left_if_verified"]
    if left > 0.75:
        why = f"Even with {names} verified, {percent(left)} of {those} would still do so."
        return [("Do not count on verifying a few columns.", why)]
    stopped = "all" if left == 0 else percent(1 - left)
    stopped = stopped if audit.exhaustive else f"up to {1 - left:.0%}"
    them = "it" if count == 1 else "them"
    why = f"If nobody could change {them}, that would stop {stopped} of {those}."
    if audit.verification:
        flags = named("check_cost= or check_budget=", "--check-cost or --check-budget")
        why += f" To check only some people, give {flags}."
    return [(f"Verify {names}.", why)]


def _band(audit: "Audit") -> list[Step]:
    band, measure = audit.band, audit.judged_by
    assert band is not None
    if band["saves"] <= 0:
        return [
            ("Do not verify.", "No band of scores saves anything, within the price and budget.")
        ]
    top = score_text(audit.model, band["band"], band["probability"])
    why = (
        f"Check those who are accepted below {top}. "
        f"If {_tries(audit)}, that takes {band['checks']:,.0f} checks and keeps out "
        f"{'' if audit.exhaustive else 'up to '}{band['stopped']:,.0f} {who(audit)}. It rejects no "
        "honest person."
    )
    after = ", after the checks are paid" * bool(band["check_cost"])
    return [
        (f"Verify a band of scores: it saves about {measure.amount(band['saves'])}{after}.", why)
    ]


def _cutoff(audit: "Audit") -> list[Step]:
    if not audit.cutoffs:
        return []
    measure, metrics, qualified = audit.judged_by, audit.metrics, audit.words.qualified
    own, best = best_cutoff(audit.cutoffs, measure)
    if audit.measure == "profit" and metrics["profit_before"] == -metrics["loss_before"]:
        why = "No accepted row earns anything, so rejecting everyone would seem best."
        return [(f"Give {named('gain=', '--gain')} to weigh another cut-off.", why)]
    saves, title = measure.worth(best) - measure.worth(own), "Do not just raise the cut-off."
    if saves < measure.notable(own) or (best["cutoff"] < 0 and not audit.remedies):
        tried = "other" if saves < measure.notable(own) else "stricter"
        than = " than a lower one" * (tried == "stricter")
        return [(title, f"By {measure.name}, no {tried} one tried here does notably better{than}.")]
    now, was = (percent(each["false_reject_before"], 1) for each in (best, own))
    among = "In a sample of" if audit.sample_rows < audit.counts["rows"] else "Of"
    rejects = f"{among} the {qualified} who do not game, it rejects {now}"
    rejects += ", as now." if now == was else f" instead of {was}."
    if best["false_reject_before"] > 0.9 and not audit.remedies:
        return [(title, f"The best one tried shuts out honest people. {rejects}")]
    place = score_text(audit.model, best["cutoff"], best["probability"])
    way = "stricter" if best["cutoff"] > 0 else "lower"
    why = f"That is if {_tries(audit)}, and it accepts from {place}. {rejects}"
    if audit.model.get("calibrated"):
        points = points_at(audit.model, best["cutoff"])
        why += f" Set it with {named('cutoff_points=', '--cutoff-points ')}{points:.1f}."
    elif best["probability"] is not None:
        least = math.floor(1e6 * best["probability"]) / 1e6
        why += f" Set it with {named('threshold=', '--threshold ')}{least:g}."
    return [(f"Weigh a {way} cut-off: it saves about {measure.amount(saves)}.", why)]


def _retraining(audit: "Audit") -> list[Step]:
    is_linear = not audit.remedies and audit.model["method"] == "exact"
    command = "glim-rs run" if is_linear else "glim-rs run --policy scorecard"
    saves = next((own["saves"] for own in audit.remedies if own["remedy"] == "retrain"), None)
    if saves is None:
        why = "A model that expects gaming leans on what is hard to change."
        return [("Train for the game.", f"{why} The command {command} shows whether that pays.")]
    why = f"a scorecard trained on part of these rows and tested on the rest, if {_tries(audit)}"
    if saves < audit.judged_by.notable(audit.metrics):
        return [("Do not expect much of retraining.", f"Little or nothing is saved by {why}.")]
    title = f"Train for the game: it saves about {audit.judged_by.amount(saves)}."
    return [(title, f"That is for {why}. The command {command} trains one on all your rows.")]


def _open_rows(audit: "Audit") -> list[Step]:
    if is_settled(audit):
        return []
    limit = "queries" if audit.model["method"] == "probed" else "effort"
    why = f"Up to {audit.focus['get_in_at_most']:,} {who(audit)} may get in."
    return [("Search further.", f"{why} Raise {named(limit, f'--{limit}')}.")]


def _vigilance(audit: "Audit") -> list[Step]:
    harm = audit.focus
    if not harm["rejected"]:
        return [("Review the cut-off.", f"It keeps out none of the {who(audit)}.")]
    why = (
        f"At those costs, {harm['get_in']:,} of the {harm['rows']:,} {who(audit)} were found to "
        "get in by gaming."
    )
    worst = max(audit.sensitivity, key=lambda record: record["false_accept_after"])
    if worst["false_accept_after"] - audit.metrics["false_accept_after"] >= 4 * NOTABLE:
        why += (
            f" About {percent(worst['false_accept_after'])} of them would be accepted if changes "
            f"cost {worst['cost_scale']:.0%} of what is assumed, and "
            f"{who_responds(worst['participation'], audit.words)}."
        )
    if all(own["accepted_after"] == worst["accepted_after"] for own in audit.sensitivity):
        why += " Lower costs make no difference. If that is odd, check which outcome is favorable."
    return [("Check the assumed costs.", why)]


def _tries(audit: "Audit") -> str:
    return who_responds(audit.game.participation, audit.words)
