"""Language models: their decisions and moves, the smaller ones, and the cost of examples."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from glim_rs.research.experiments import published
from glim_rs.research.experiments.findings.formatting import value_range
from glim_rs.research.experiments.findings.measurements import Measurements, Result
from glim_rs.research.experiments.findings.section import Claim, Figure, Section, Table
from glim_rs.research.experiments.findings.stages import CLOSE
from glim_rs.research.experiments.language import EXAMPLES

_ASK = "No language model was asked: give --model."
_DECIDERS = {
    "aware": "aware",
    "unaware": "unaware",
    "no_examples": "no examples",
    "logistic": "logistic",
    "gradient": "gradient solver",
    "majority": "majority",
}


def language(measurements: Measurements) -> Section:
    studies = _named(measurements, "llm", "adult")
    moved = {case: s["moves"] for case, s in _named(measurements, "llm").items() if s["moves"]}
    # Where nobody has a way in, a model that never moves anyone would pass.
    moved = {case: moves for case, moves in moved.items() if moves["could_move"]}
    moved = {case: moves for case, moves in moved.items() if moves["unanswered"] < moves["asked"]}
    names = "; ".join(f"{case}: {_share(study, 'aware')}" for case, study in studies.items())
    cost, costs, cost_figure = _cost(measurements)
    series = {
        _DECIDERS[key]: {case: [100 * _accuracy(study, key)] for case, study in studies.items()}
        for key in ("aware", "unaware", "gradient", "majority")
    }
    moves = [
        [
            case,
            str(m["asked"]),
            f"{m['cosine']:.2f}",
            f"{m['invalid']:.0%}",
            f"{m['over_budget']:.0%}",
        ]
        for case, m in moved.items()
    ]
    return Section(
        "Smaller language models, and cost",
        "People respond to the gradient solver's rule, and the model decides on what they show. A "
        "prompt has six columns: a fixed choice on Adult, and elsewhere those most correlated with "
        "the training labels. The decisions are tabulated with the other accuracies.",
        [
            Claim(
                "pretrained-moves",
                "A pretrained model, given a prompt, works out how people move.",
                f"Its moves have a cosine of at least {CLOSE} with the exact best responses.",
                {case: m["cosine"] >= CLOSE for case, m in moved.items()},
                f"Cosine {value_range((m['cosine'] for m in moved.values()), '.2f')}, on "
                f"{value_range((m['asked'] for m in moved.values()), ',')} people.",
                [_only(measurements, moved=True)],
                _ASK,
            ),
            Claim(
                "smaller-models",
                "Small models work too (published on Adult: 80.6% at 1B, 82.1% at 3B).",
                "On Adult, the aware prompt's 95% interval lies above the majority's accuracy.",
                {
                    case: study["results"]["aware"]["interval"][0] > _accuracy(study, "majority")
                    for case, study in studies.items()
                },
                f"{names}; majority, "
                + value_range((100 * _accuracy(s, "majority") for s in studies.values()), ".1f")
                + ".",
                [_only(measurements)],
                _ASK,
            ),
            cost,
        ],
        [
            Table(
                "The model's own moves, against the exact best responses.",
                ["Study", "People", "Cosine", "Invalid", "Dearer than the gain"],
                moves,
            ),
            costs,
        ],
        [
            Figure(
                "language-models",
                "Accuracy after the response; intervals are in the table.",
                "Accuracy, %",
                series,
            ),
            cost_figure,
        ],
    )


def accuracy_claims(measurements: Measurements) -> list[Claim]:
    studies = _named(measurements, "llm")
    gains = [100 * study["gain"] for study in studies.values()]
    sure = {case: study["gain_interval"][0] > 0 for case, study in studies.items()}
    leads = {
        k: 100 * (_accuracy(s, "aware") - _accuracy(s, "gradient")) for k, s in studies.items()
    }
    return [
        Claim(
            "llm-gain",
            "A prompt that knows about gaming beats one that does not.",
            "The paired 95% interval of the gain lies above zero.",
            sure,
            f"{value_range(gains, '+z.1f')} points; "
            f"above zero in {sum(sure.values())} of {len(sure)}.",
            [_only(measurements)],
            _ASK,
        ),
        Claim(
            "llm-beats-training",
            "A language model beats a linear classifier that is trained for the game.",
            "The aware prompt is more accurate than the gradient solver on the same rows.",
            {case: round(lead, 9) > 0 for case, lead in leads.items()},
            f"{value_range(leads.values(), '+z.1f')} points.",
            [_only(measurements)],
            _ASK,
        ),
        _published_models(measurements),
    ]


def decisions(measurements: Measurements) -> Table:
    rows = [
        [
            case,
            *(_share(study, key) for key in _DECIDERS),
            _interval(study["gain"], study["gain_interval"], "+z.1f"),
            "-" if (auc := study["results"]["aware"]["auc_after"]) is None else f"{auc:.2f}",
            str(study["unanswered"]),
        ]
        for case, study in _named(measurements, "llm").items()
    ]
    caption = (
        "Language models on samples of the test rows and six columns, so not comparable with the "
        "tables above. Accuracy in %, with 95% intervals; logistic regression has the prompt's "
        "examples, and the gradient solver every training row."
    )
    head = [name.capitalize() for name in _DECIDERS.values()]
    return Table(caption, ["Study", *head, "Gain", "Aware AUC", "Unanswered"], rows)


def _published_models(measurements: Measurements) -> Claim:
    cases, words = {}, []
    for case, each in _cases(measurements, "llm").items():
        for model, figures in {**published.STRATEGIC, **published.SMALL_MODELS}.items():
            is_it = re.search(published.NAME_PATTERNS[model], each["settings"]["model"].lower())
            if is_it and (theirs := figures.get(each["data"])):
                cases[case] = 100 * each["result"]["results"]["aware"]["interval"][1] >= theirs
                words.append(f"{case}: {_share(each['result'], 'aware')}, published {theirs}")
    return Claim(
        "published-models",
        "DeepSeek-V3, GPT-4o, Claude-3.7 and Llama-3.2 reach the published accuracies.",
        "The aware prompt's 95% interval reaches the published figure.",
        cases,
        f"{'; '.join(words)}.",
        [_only(measurements)],
        "None of these models was asked: give one as --model.",
    )


def _cost(measurements: Measurements) -> tuple[Claim, Table, Figure]:
    plans = _named(measurements, "cost")
    fits = {k: np.corrcoef(p["examples"], p["input_tokens"])[0, 1] ** 2 for k, p in plans.items()}
    slopes = [np.polyfit(p["examples"], p["input_tokens"], 1)[0] for p in plans.values()]
    claim = Claim(
        "cost",
        "The cost is nearly linear in the number of examples.",
        "A line explains at least 99% of the variance in the input tokens.",
        {case: fit >= 0.99 for case, fit in fits.items()},
        f"R² {value_range(fits.values(), '.4f')}; each example adds "
        f"{value_range(slopes, ',.0f')} tokens a study.",
        ["The tokens are estimated."] * any(not plan["exact_tokens"] for plan in plans.values()),
        _ASK,
    )
    rows = [
        [
            case,
            *(
                f"{tokens:,}" + (f" (${cost:,.2f})" if cost else "")
                for tokens, cost in zip(plan["input_tokens"], plan["cost"], strict=True)
            ),
        ]
        for case, plan in plans.items()
    ]
    caption = "The input tokens of a whole study, by the examples in a prompt, from a dry run."
    lines = {
        case: {k: [n / 1e6] for k, n in zip(plan["examples"], plan["input_tokens"], strict=True)}
        for case, plan in plans.items()
    }
    figure = Figure(
        "cost", "The input tokens of a whole study.", "Input tokens, millions", lines, "Examples"
    )
    return claim, Table(caption, ["Study", *(f"K = {count}" for count in EXAMPLES)], rows), figure


def _cases(measurements: Measurements, kind: str) -> dict[str, dict[str, Any]]:
    """Each study under a name that holds every setting in which the studies differ.

    Of two that differ only in how many moves were checked, the one with more stands.
    """
    found = sorted(measurements.find(kind), key=lambda each: each["settings"]["move_rows"])
    seen = Counter(item for each in found for item in each["settings"].items())
    varied = {key for (key, _), count in seen.items() if count < len(found)}
    models = {each["settings"]["model"] for each in found}
    is_clear = len(set(map(_short, models))) == len(models)
    named = {}
    for each in found:
        settings = each["settings"]
        words = [_short(settings["model"]) if is_clear else settings["model"]]
        words += [measurements.label(each["data"]), f"{settings['rows']:,} rows"]
        words += [f"{k} {settings[k]}" for k in sorted(varied - {"model", "rows", "move_rows"})]
        named[", ".join(words)] = each
    return dict(sorted(named.items()))


def _short(model: str) -> str:
    return re.sub(r".*/|-Instruct$", "", model.rstrip("/"))


def _named(measurements: Measurements, kind: str, data: str | None = None) -> dict[str, Result]:
    cases = _cases(measurements, kind).items()
    return {case: each["result"] for case, each in cases if data in (None, each["data"])}


def _only(measurements: Measurements, moved: bool = False) -> str:
    asked = [each for each in measurements.find("llm") if not moved or each["result"]["moves"]]
    names = sorted({_short(each["settings"]["model"]) for each in asked})
    return f"This speaks only of {', '.join(names)}, with our prompts, on few rows and six columns."


def _accuracy(study: Result, decider: str) -> float:
    return float(study["results"][decider]["accuracy_after"])


def _share(study: Result, decider: str) -> str:
    result: Mapping[str, Any] | None = study["results"].get(decider)
    if result is None:
        return "-"
    if decider == "aware":
        return _interval(result["accuracy_after"], result["interval"], ".1f")
    return f"{100 * result['accuracy_after']:.1f}"


def _interval(value: float, ends: list[float], form: str) -> str:
    return f"{100 * value:{form}} ({100 * ends[0]:{form}} to {100 * ends[1]:{form}})"
