"""An audit's findings in plain words, for the terminal, the notebook and the report alike."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from glim_rs.auditing.cautions import ALREADY_GAMED, UNLINKED, cautions
from glim_rs.auditing.units import Words, number, percent, short, who_responds
from glim_rs.deploy.points import Scaling
from glim_rs.simulation.measure import money

if TYPE_CHECKING:
    from glim_rs.auditing.result import Audit

SHOWN_COLUMNS = 10


def is_settled(audit: "Audit") -> bool:
    """Whether no move was missed, so that all who matter and can get in were found."""
    return bool(audit.focus["get_in"] == audit.focus["get_in_at_most"])


def at_least(audit: "Audit") -> str:
    return "" if is_settled(audit) else "at least "


def can(audit: "Audit") -> str:
    """Only rational people take every way in that there is."""
    return "can" if audit.behavior["name"] == "rational" else "would"


def who(audit: "Audit") -> str:
    """Those whom the findings are about."""
    return "people" if audit.harm is None else audit.words.unqualified


def headline(audit: "Audit") -> str:
    if audit.pile_up is not None:
        return ALREADY_GAMED
    return _headline(audit) + UNLINKED * bool(audit.undeclared_links and audit.counts["rejected"])


def _headline(audit: "Audit") -> str:
    counts, (rejected, get_in) = audit.counts, map(audit.focus.__getitem__, ("rejected", "get_in"))
    games = f"{can(audit)} game their way in"
    if not counts["rejected"]:
        return "This model rejects nobody, so there is nothing to game"
    if not rejected:
        return f"This model already accepts all of the {who(audit)}, without any gaming"
    if not get_in and not is_settled(audit):
        return f"The search found no way in for {who(audit)}, but did not rule one out"
    if not get_in:
        nobody = f"None of the {who(audit)}" if counts["get_in_at_most"] else "Nobody"
        return f"{nobody} this model rejects {games}, at the assumed costs"
    if counts["get_in"] == counts["rejected"]:
        among = "" if audit.harm is None else f", and {get_in:,} of them are {who(audit)}"
        return f"All of the people this model rejects {games}{among}"
    share, floor = percent(get_in / rejected), 100 * get_in // rejected
    if get_in == rejected:
        share = "all"
    elif not is_settled(audit):
        share = f"at least {floor}%" if floor else f"at least {get_in:,}"
        ceiling = -(-100 * audit.focus["get_in_at_most"] // rejected)
        share = f"{floor}% to {ceiling}%" if floor and ceiling < 100 else share
    return f"{share.capitalize()} of the {who(audit)} this model rejects {games}"


def finding(audit: "Audit") -> list[str]:
    return [*counted(audit), *cautions(audit)]


def counted(audit: "Audit") -> list[str]:
    focus, words = audit.focus, audit.words
    rejected, get_in, most = (focus[key] for key in ("rejected", "get_in", "get_in_at_most"))
    sentences = [f"The model rejects {rejected:,} of these {focus['rows']:,} {who(audit)}."]
    if get_in:
        most_used = enumerate(focus["columns"][:3])
        main = [own["column"] for at, own in most_used if own["effort"] >= 0.15 or not at]
        how = f", mostly {words.columns(main)}" if main else ""
        sentences.append(
            f"If they all try, {at_least(audit)}{get_in:,} {can(audit)} get accepted by changing "
            f"what they submit{how}."
        )
    elif rejected:
        found = "gets" if is_settled(audit) else "was found to get"
        sentences.append(f"None of them {found} in by changing what they submit.")
    if get_in < most:
        sentences.append(f"The search leaves the true number between {get_in:,} and {most:,}.")
    if focus["median_cost"] is not None:
        sentences.append(f"It typically costs them {words.cost(focus['median_cost'])}.")
    if audit.counts["get_in"]:
        sentences.append(effect(audit))
    if audit.recourse and audit.recourse["get_in"]:
        sentences.append(
            f"Of the {audit.recourse['rejected']:,} {words.qualified} that it rejects, "
            f"{audit.recourse['get_in']:,} were found to get in if they all try. That is recourse, "
            "not harm."
        )
    return sentences


def effect(audit: "Audit") -> str:
    """The sentence for a lender."""
    metrics, words, bound = audit.metrics, audit.words, at_least(audit)
    parts = [f"the share accepted {change(metrics, 'accepted', bound * (audit.harm is None))}"]
    if audit.harm is not None:
        parts.append(f"the bad rate among the accepted {change(metrics, 'bad_rate')}")
        parts.append(
            f"the share of {who(audit)} who are accepted {change(metrics, 'false_accept', bound)}"
        )
    for key in ("loss", "profit") if audit.measure == "profit" else [audit.measure]:
        if key is not None and key != "balanced_accuracy":
            name = {"error_cost": "the cost of errors", "loss": "the loss"}.get(key, key)
            parts.append(f"{name} {change(metrics, key, currency=words.currency)}")
    listed = "; ".join(parts[:-1]) + "; and " * (len(parts) > 1) + parts[-1]
    return f"If {who_responds(audit.game.participation, words)}, {listed}."


def shown(key: str, value: float, currency: str = "") -> str:
    if key.startswith(("profit", "loss", "error_cost")):
        return money(value, currency)
    if key.startswith("auc"):
        return f"{2 * value - 1:.3f}"
    if key.startswith("ks"):
        return f"{value:.3f}"
    return f"{value:.2%}" if value < 0.1 and key.startswith("bad") else f"{value:.1%}"


def change(metrics: Mapping[str, float], key: str, bound: str = "", currency: str = "") -> str:
    before, after = metrics[f"{key}_before"], metrics[f"{key}_after"]
    was, now = shown(key, before, currency), shown(key, after, currency)
    if was == now:
        return f"stays at {bound}{now}"
    return f"{'rises' if after > before else 'falls'} from {was} to {bound}{now}"


def rate_names(audit: "Audit") -> dict[str, str]:
    """The titles of the metrics that it has."""
    names = metric_names(audit.words, audit.measure).items()
    return {key: name for key, name in names if f"{key}_after" in audit.intervals}


def metric_names(words: Words, measure: str | None) -> dict[str, str]:
    """The harm comes first."""
    names = {
        "false_accept": f"{words.title(words.unqualified)} accepted",
        "bad_rate": "Bad rate among the accepted",
        "loss": f"Loss on accepted {words.unqualified}",
        "profit": "Profit",
        "error_cost": "Cost of errors" * (measure == "error_cost"),
        "accepted": "All people accepted",
        "false_reject": f"{words.title(words.qualified)} rejected",
        "accuracy": "Accuracy",
        "balanced_accuracy": "Balanced accuracy" * (measure == "balanced_accuracy"),
        "auc": "Gini",
        "ks": "KS",
    }
    return {key: name for key, name in names.items() if name}


def rates_table(audit: "Audit") -> list[list[str]]:
    def cell(key: str) -> str:
        values = (audit.metrics[key], *audit.intervals[key])
        return "{} ({} to {})".format(*(shown(key, v, audit.words.currency) for v in values))

    after = f"If {who_responds(audit.game.participation, audit.words)}"
    return [["With 95% intervals", "Nobody games", after]] + [
        [name, cell(f"{key}_before"), cell(f"{key}_after")]
        for key, name in rate_names(audit).items()
    ]


def columns_table(audit: "Audit") -> list[list[str]]:
    words = audit.words
    return [["Column", "Typical change", "Share of effort", words.title(who(audit))]] + [
        [words.column(r["column"]), typical_change(r), percent(r["effort"]), f"{r['movers']:,}"]
        for r in audit.focus["columns"][:SHOWN_COLUMNS]
    ]


def typical_change(record: dict[str, Any]) -> str:
    if record["level"] is not None:
        return f"to {short(record['level'])}"
    rising = record["rising"] / record["movers"]
    ways = [("up", record["median_rise"], rising), ("down", record["median_fall"], 1 - rising)]
    return " or ".join(
        f"{way} {'by any amount' if record['slight'] else number(size)}"
        for way, size, share in ways
        if share >= 0.2
    )


def score_text(model: Mapping[str, Any], score: float, probability: float | None) -> str:
    """A place on the model's scale, with what it is a probability of."""
    if probability is None:
        return f"a score of {number(score)}"
    if model.get("calibrated"):
        risk = number(100 * (1 - probability))
        return f"{points_at(model, score):.1f} points, where the calibrated risk is {risk}%"
    favorable = model["favorable"]
    outcome = "the favorable outcome" + ("" if favorable is None else f" ({short(str(favorable))})")
    return (
        f"a probability of {number(100 * probability)}% of {outcome}, which is "
        f"{number(100 * (1 - probability))}% of the unfavorable one"
    )


def points_at(model: Mapping[str, Any], score: float) -> float:
    """For a model of ours; rounded down, so that rows with just that score still reach them."""
    zero, unit = Scaling.usual()
    return math.floor(10 * (zero + unit * (float(model["shift"]) + score))) / 10


def cutoff(model: Mapping[str, Any]) -> str:
    if model.get("points") is not None:
        return f"Its cut-off is at {number(model['points'])} points."
    score = 0.0 if model.get("calibrated") else model.get("shift", 0.0)
    text = score_text(model, score, model.get("probability"))
    rate = model.get("approval_rate")
    return f"It accepts from {text}{f', set to approve {percent(rate, 1)}' if rate else ''}."


def method(audit: "Audit") -> str:
    """What was exact, and what was searched."""
    counts, how = audit.counts, audit.model["method"]
    text = {
        "exact": "Moves are calculated exactly from the model's weights.",
        "trees": "Moves are searched for among the model's thresholds.",
        "probed": "Moves are searched for by trying changed rows on the model.",
    }[how]
    if counts["gave_up"]:
        text += f" The search gave up on {_people(counts['gave_up'])}, counted as not getting in."
    if counts["approximate"]:
        text += f" For {_people(counts['approximate'])} who get in, a cheaper move may exist."
    if audit.undeclared_links:
        return f"{text} Moves may have been missed, as the game ignores a link between columns."
    if counts["get_in"] < counts["get_in_at_most"]:
        text += " Moves may have been missed, so gaming is at least what is shown."
        if "false_accept_after" in audit.bounds:
            worst = audit.bounds["false_accept_after"][1]
            text += f" At worst, {worst:.1%} of {who(audit)} are accepted."
        return text
    if audit.behavior["name"] != "rational":
        return text
    if not audit.exhaustive:
        return f"{text} Everyone who can get in was found, though perhaps not at the least cost."
    return f"{text} No affordable move was missed."


def _people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"
