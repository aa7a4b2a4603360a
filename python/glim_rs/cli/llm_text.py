"""A language model's study, or its plan, as text."""

import dataclasses

from glim_rs.cli.terminal import table, wrapped
from glim_rs.llm.messages import tally
from glim_rs.llm.move_report import MoveReport
from glim_rs.llm.plan import Plan
from glim_rs.llm.prompts import BUILT_IN
from glim_rs.llm.results import Result, Study

_NAMES = {
    "aware": "model, aware of gaming",
    "unaware": "model, unaware",
    "no_examples": "model, no examples",
    "majority": "majority class",
    "logistic": "logistic, same examples",
    "gradient": "gradient solver",
}
_RESPONSES = {
    "outer": "People responded to the published rule, the gradient solver's, and not to the model.",
    "two-stage": "People moved as the model itself simulated, against the gradient solver's rule.",
    "unified": (
        "People moved as the model itself simulated, against the gradient solver's rule. The aware "
        "prompt decided in the same reply, so it alone also saw the truthful row."
    ),
}


def describe(study: Study) -> str:
    scale = "calibrated on spare training rows" if study.calibrated else "not calibrated"
    opening = (
        f"Language model {study.model}, with {study.examples} {study.selection} examples, {scale}. "
        f"{_RESPONSES[study.mode]} These {study.rows:,} test rows are a sample: compare the lines "
        "below with each other, not with the table above."
    )
    rows = [
        ["", "accuracy", "accuracy", "95%", "balanced", "AUC", ""],
        ["decided by", "before", "after", "interval", "after", "after", "unanswered"],
        *([_NAMES[name], *_cells(result, study.rows)] for name, result in study.results.items()),
    ]
    parts = [wrapped(opening) + "\n" + table(rows), *map(wrapped, _remarks(study))]
    if study.hybrid and not study.stopped:
        curve = [["share", "asked", "accuracy after", "tokens", "cost"]] + [
            [
                f"{point.share:.0%}",
                f"{point.asked:.0%}",
                f"{point.accuracy_after:.1%}",
                f"{point.tokens_per_1000_rows:,.0f}",
                _dollars(point.cost_per_1000_rows),
            ]
            for point in study.hybrid
        ]
        heading = (
            "Hybrid, with the model on the share closest to the rule's boundary, a 1,000 rows:"
        )
        parts.append(wrapped(heading) + "\n" + table(curve, left=0))
    spent = study.spending
    bill = (
        f"Sent {spent.requests:,} requests, and took {spent.from_cache:,} replies from the disk: "
        f"{spent.input_tokens:,} tokens in ({spent.cached_input_tokens:,} from a prompt cache), "
        f"{spent.output_tokens:,} out; cost {_dollars(spent.cost)}."
    )
    if spent.unconfirmed_cost:
        bill += f" Requests with no count of tokens may add {_dollars(spent.unconfirmed_cost)}."
    return "\n\n".join([*parts, wrapped(bill)])


def _cells(result: Result, rows: int) -> list[str]:
    if len(result.unanswered) == rows:
        return [*"-----", f"{rows:,}"]
    return [
        f"{result.accuracy_before:.1%}",
        f"{result.accuracy_after:.1%}",
        "{:.0%} to {:.0%}".format(*result.interval),
        _shown(result.balanced_accuracy_after, ".1%"),
        _shown(result.auc_after, ".2f"),
        f"{len(result.unanswered):,}",
    ]


def _remarks(study: Study) -> list[str]:
    remarks = []
    if study.stopped:
        remarks.append(f"The run is incomplete: {study.stopped}.")
    else:
        low, high = (100 * end for end in study.gain_interval)
        remarks.append(
            f"Knowing about gaming changes accuracy by {100 * study.gain:+.1f} points (95% "
            f"interval {low:+.1f} to {high:+.1f})."
        )
    if study.reasons:
        counts = tally(study.reasons)
        remarks.append(f"Unanswered rows count as errors, and --json lists them: {counts}.")
    return remarks + ([] if study.moves is None else [_moves(study.moves)])


def _moves(moves: MoveReport) -> str:
    opening = f"The model's own moves for {moves.asked:,} people: {moves.unanswered:,} unanswered"
    if moves.unanswered == moves.asked:
        return f"{opening}."
    return (
        f"{opening}, {moves.invalid:.0%} invalid and repaired, {moves.over_budget:.0%} dearer than "
        f"the gain. Against the exact best response: cosine {moves.cosine:.2f}, success for "
        f"{_shown(moves.success, '.0%')} of the {moves.could_move:,} who have a way in, extra cost "
        f"{_shown(moves.extra_cost, '.2f')}."
    )


def describe_plan(plan: Plan) -> str:
    prompt = "\n\n".join(f"--- {role} ---\n{text}" for role, text in plan.prompt)
    rows = [["stage", "requests", "tokens in", "tokens out", "cost"]] + [
        [name, *(f"{n:,}" for n in dataclasses.astuple(stage)[:3]), _dollars(stage.cost)]
        for name, stage in {**plan.stages, "Total": plan.total}.items()
    ]
    note = (
        f"Nothing was sent to {plan.model}; {plan.from_cache:,} replies are on the disk already. "
        f"Input tokens are {'exact' if plan.exact_tokens else 'estimated'}. Reasoning and retries "
        "would add to the cost, and a prompt cache would lower it."
    )
    note += " Give --price IN,OUT for a cost." * (plan.total.cost is None)
    note += f" To reword the prompts, copy {BUILT_IN} and give --templates."
    return "\n\n".join([prompt, table(rows), wrapped(note)])


def _shown(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def _dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.{4 if 0 < cost < 1 else 2}f}"
