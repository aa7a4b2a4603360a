"""What the monitor found, in plain words."""

from typing import TYPE_CHECKING

from glim_rs.auditing.units import Words, number, percent

if TYPE_CHECKING:
    from glim_rs.monitoring.result import Monitoring

LARGE_SHIFT = 0.2
POPULATION = "This is evidence about a population. It cannot show that any one person has gamed."


def sentences(found: "Monitoring") -> list[str]:
    return [f"{headline(found)}.", *finding(found), *[POPULATION] * found.gaming]


def headline(found: "Monitoring") -> str:
    if not found.enough:
        return "There is not enough evidence to tell whether anyone games this model"
    if not found.gaming:
        return "These rows show no evidence of gaming"
    if found.method == "pile-up":
        return "Scores pile up just past the cut-off, as they do when people game"
    text = "People are gaming this model"
    if found.gamed_share is None:
        return text
    return f"{text}: about {percent(found.gamed_share)} of live approvals were gamed"


def finding(found: "Monitoring") -> list[str]:
    if not found.enough:
        needed = "It takes a few hundred rows, with dozens on each side of the cut-off."
        return [needed, "So live rows must include those who were rejected.", *_shift(found)]
    test = f"(p {_p_value(found.p_value)})"
    if found.method == "pile-up":
        return _of_live_rows(found, test)
    if found.gaming:
        said = (
            "Rejected rows that are cheap to fix have thinned out, and more rows lie just "
            f"past the cut-off, beyond ordinary drift {test}."
        )
        return [said, *_estimates(found), *_of_columns(found)]
    said = f"Ordinary drift can explain how the live rows differ from the earlier ones {test}."
    if found.unseen is None or not found.is_clear:
        doubt = "That is no all-clear: these rows cannot show how many game."
        return [*(_shift(found) or [said]), doubt]
    unseen = f"up to {percent(found.unseen)} of people could be gaming unseen"
    return [*(_shift(found) or [said]), f"At the assumed costs, {unseen}."]


def _shift(found: "Monitoring") -> list[str]:
    now, then = found.rows["accepted"] / found.rows["live"], found.accepted_before
    if then is None or abs(now - then) < LARGE_SHIFT:
        return []
    return [
        f"The share accepted went from {percent(then)} to {percent(now)}. Check that each "
        "column means the same in both tables."
    ]


def _of_live_rows(found: "Monitoring", test: str) -> list[str]:
    more = "Earlier rows, as a reference, would show more."
    if not found.gaming:
        return [
            f"The scores do not jump at the cut-off {test}.",
            "People who overshoot it widely would leave no jump.",
            more,
        ]
    pile = "but these rows cannot show how many are behind that"
    if found.piled_share is not None:
        pile = f"where about {percent(found.piled_share)} of all rows pile up"
    return [
        f"The scores jump at the cut-off {test}, {pile}.",
        "Whoever records the values, or a rule that rounds them, can cause that too.",
        more,
    ]


def _estimates(found: "Monitoring") -> list[str]:
    shares, scales = (found.intervals[key] for key in ("participation", "cost_scale"))
    many = f"between {percent(shares[0])} and {percent(shares[1])}"
    costs = f"between {scales[0]:.2g} and {scales[1]:.2g} times"
    return [
        f"There is not enough evidence to say how many try: {many} of those who can afford to."
        if found.participation is None
        else f"Of those who can afford to, about {percent(found.participation)} try ({many}).",
        f"There is not enough evidence to say what changes cost: {costs} what the game "
        "assumes, or beyond that."
        if found.cost_scale is None
        else f"Changes cost about {found.cost_scale:.2g} times what the game assumes ({costs}).",
    ]


def _of_columns(found: "Monitoring") -> list[str]:
    words, said = Words(found.game), []
    if evident := [own["column"] for own in found.columns if own["evidence"] >= 3]:
        said.append(f"The evidence lies in {words.columns(evident[:4])}.")
    if found.game is not None and isinstance(found.game.participation, dict):
        said.append("The game keeps its participation by class, as that would need labels.")
    said += [f"The moves fit the {found.cost} cost best."] * bool(found.cost)
    if found.moved_fixed:
        said.append(
            f"People also change {words.columns(found.moved_fixed)}, which the game calls fixed."
        )
    if found.unknown:
        said.append(
            f"The model gives nobody a reason to change {words.columns(found.unknown[:8])}, so "
            "the rows cannot tell what that would cost."
        )
    return said


def columns_table(found: "Monitoring") -> list[list[str]]:
    rows = [["Column", "Shift for each gamer", "In standard errors", "Reach"]]
    for own in found.columns[:12]:
        shift, reach = "+" * (own["shift"] > 0) + number(own["shift"]), "unknown"
        if own["level"]:
            shift = f"{own['shift']:+.0%} {own['level']}"
        if own.get("reach"):
            reach = "{} ({} to {})".format(*map(number, [own["reach"], *own["interval"]]))
        name = Words(found.game).column(own["column"])
        rows.append([name, shift, f"{own['evidence']:.1f}", reach])
    return rows if found.method == "pairs" else [row[:-1] for row in rows]


def trend_table(found: "Monitoring") -> list[list[str]]:
    rows = [[str(found.by), "Rows", "p-value", share_name(found)]]
    for own in found.trend:
        ends = " to ".join(map(percent, own["interval"] or ()))
        share = ends or "share unknown"
        if not own["gaming"]:
            share = "no evidence" if own["enough"] else "not enough evidence"
        elif own["share"] is not None:
            share = percent(own["share"]) + (f" ({ends})" if ends else "")
        p_value = _p_value(own["p_value"]).lstrip("= ") if own["enough"] else ""
        rows.append([str(own["period"]), f"{own['rows']:,}", p_value, share])
    return rows


def share_name(found: "Monitoring") -> str:
    return "Rows piled up" if found.method == "pile-up" else "Approvals gamed"


def _p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"= {value:.2g}"
