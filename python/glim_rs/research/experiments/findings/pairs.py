"""The six pairs of behavior and policy."""

from statistics import fmean

from glim_rs.research.experiments.findings.accuracy import (
    BASELINE_HEAD,
    TRAINED,
    baseline_cells,
    dots,
)
from glim_rs.research.experiments.findings.formatting import error_size, mean_and_sd, value_range
from glim_rs.research.experiments.findings.measurements import Measurements, Result, values_at
from glim_rs.research.experiments.findings.section import Claim, Figure, Section, Table
from glim_rs.research.experiments.pairs import BANDWIDTHS, EXAMPLES, QUERIES
from glim_rs.research.experiments.published import PAIRS
from glim_rs.research.experiments.sources import GRAPH, SMALL_SETS, STAND_IN

Found = dict[tuple[str, str], list[Result]]
"""By pair and data set's label, a result for each seed."""


def pairs(measurements: Measurements) -> Section:
    imitated, trained = _found(measurements, "imitation"), _found(measurements, "accuracy")
    ratios = {
        name: {_case(*where): _ratios(runs, key) for where, runs in imitated.items()}
        for name, key in (("attention", "attention"), ("control: uniform", "uniform"))
    }
    ours, control = ({k: fmean(v) for k, v in each.items()} for each in ratios.values())
    divergences = [
        [
            pair,
            label,
            str(len(runs)),
            *(error_size(values_at(runs, key, "js")) for key in ("attention", "nobody_moves")),
            *(mean_and_sd(each[_case(pair, label)], 2) for each in ratios.values()),
            *(
                mean_and_sd(values_at(runs, key, "cosine_dx"), 2)
                for key in ("attention", "uniform")
            ),
            f"{PAIRS[pair].js}",
        ]
        for (pair, label), runs in imitated.items()
    ]
    head = ["Pair", "Data", "Seeds", "JS", "Nobody moves", "Ratio", "Uniform's"]
    accuracies = [
        [pair, label, *baseline_cells(runs), f"{PAIRS[pair].accuracy}"]
        for (pair, label), runs in trained.items()
    ]
    lost = {_case(*where): _points_lost(runs) for where, runs in trained.items()}
    return Section(
        "Six pairs of behavior and policy",
        f"{len(BANDWIDTHS)} softmax layers see up to {EXAMPLES:,} rows with their scores and "
        f"moves, and predict the moves of up to {QUERIES:,} others; on the graph, half of the "
        "nodes are context. JS is the Jensen-Shannon divergence between the predicted and the "
        "true movable columns. In the dark, a move depends on the person's own random sample, so "
        "the layers can match the population but not who does what.",
        [
            Claim(
                "pairs-divergence",
                "Attention learns each of six behaviors from the examples in its context.",
                "The JS divergence is below half of that if nobody moves, and below uniform's.",
                {case: ours[case] < min(0.5, control[case]) for case in ours},
                f"{value_range(ours.values(), '.2f')} times the divergence if nobody moves; "
                f"uniform attention, {value_range(control.values(), '.2f')}.",
                ["The layers are constructed, and the estimator is ours.", _missing(imitated)],
            ),
            Claim(
                "pairs-accuracy",
                "Accuracy holds up under each of the six pairs.",
                "It stays within 5 points of the accuracy if nobody games.",
                {case: points <= 5 for case, points in lost.items()},
                f"Gaming costs the strategic policy {value_range(lost.values(), 'z.1f')} points.",
                [TRAINED, _missing(trained)],
            ),
        ],
        [
            Table(
                "The paper's estimator is not public, so its JS cannot be compared with ours.",
                [*head, "Cosine of moves", "Uniform's", "Published JS"],
                divergences,
                2,
            ),
            Table(
                "Accuracy after the response, in %. The published figures are for another setting.",
                ["Pair", "Data", *BASELINE_HEAD, "Published"],
                accuracies,
                2,
            ),
        ],
        [
            Figure(
                "pairs-divergence",
                "The divergence from the true population; lower is better.",
                "JS, as a share of that if nobody moves",
                {
                    name: {k: each[k] for k in _featured(imitated, "Credit")}
                    for name, each in ratios.items()
                },
            ),
            Figure(
                "pairs-accuracy",
                "Accuracy after the response.",
                "Accuracy, %",
                dots(_featured(trained, "Adult")),
            ),
        ],
    )


def _found(measurements: Measurements, kind: str) -> Found:
    """Rational + MLP is also measured on the other tables, for the accuracy experiment."""
    wanted = {
        measurements.label(name)
        for name in (*SMALL_SETS, GRAPH, STAND_IN)
        if name in measurements.data
    }
    return {
        (name, label): runs
        for name, pair in PAIRS.items()
        for label, runs in measurements.by_data(
            kind, behavior=pair.behavior, policy=pair.policy
        ).items()
        if label in wanted
    }


def _case(pair: str, label: str) -> str:
    return f"{pair}, {label}"


def _featured(found: Found, label: str) -> dict[str, list[Result]]:
    """Each pair on that data set, or else on another."""
    chosen = dict(found.keys()) | {pair: label for pair, where in found if where == label}
    return {_case(*key): found[key] for key in chosen.items()}


def _points_lost(runs: list[Result]) -> float:
    return 100 * (
        fmean(values_at(runs, "before", "naive")) - fmean(values_at(runs, "after", "strategic"))
    )


def _ratios(runs: list[Result], key: str) -> list[float]:
    return [run[key]["js"] / max(run["nobody_moves"]["js"], 1e-12) for run in runs]


def _missing(found: Found) -> str:
    absent = [pair for pair in PAIRS if pair not in {name for name, _ in found}]
    return f"Not run: {', '.join(absent)}." if absent else ""
