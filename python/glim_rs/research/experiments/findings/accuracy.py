"""Strategic against non-strategic accuracy, for the solvers that train."""

from statistics import fmean

from glim_rs.comparison import BASELINES
from glim_rs.research.experiments import published
from glim_rs.research.experiments.findings import language
from glim_rs.research.experiments.findings.formatting import percent, value_range
from glim_rs.research.experiments.findings.measurements import Measurements, Result, values_at
from glim_rs.research.experiments.findings.section import Claim, Figure, Section, Series, Table
from glim_rs.research.experiments.plan import SOLVERS
from glim_rs.research.experiments.sources import TABLES

TRAINED = "The policies are trained on the rows, under our costs; no language model takes part."
_SEARCHED = "The search for moves against an MLP or trees can miss some, which flatters them."
BASELINE_HEAD = ("Seeds", "Nobody games", "Naive", "Shifted", "Fixed only", "Strategic")
Lines = dict[tuple[str, str], list[Result]]
"""By data set's label and solver."""


def accuracy(measurements: Measurements) -> Section:
    everyone, half = _lines(measurements, 1.0), _lines(measurements, 0.5)
    head = ["Data", "Solver", *BASELINE_HEAD, "Strategic, balanced", "Majority"]
    tables = [
        Table(
            f"Accuracy after the response, in %, when {who}.",
            head,
            [
                [
                    *key,
                    *baseline_cells(runs),
                    percent(values_at(runs, "balanced_after", "strategic")),
                    percent(values_at(runs, "majority")),
                ]
                for key, runs in lines.items()
            ],
            2,
        )
        for who, lines in (("everyone responds", everyone), ("half of the people respond", half))
    ]
    figures = [
        Figure(
            f"accuracy-{solver.lower()}",
            f"Solver: {solver}. Everyone responds.",
            "Accuracy, %",
            dots({label: runs for (label, by), runs in everyone.items() if by == solver}),
        )
        for solver in SOLVERS
    ]
    return Section(
        "Strategic against non-strategic accuracy",
        "Each data set is played under its own game file, with a fifth held out. The naive policy "
        "is the non-strategic one: trained as if nobody responds, and then gamed. Shifted is its "
        "score with the best cut-off, and fixed only uses the columns that nobody can change. "
        f"{_SEARCHED}",
        [
            _gain(measurements, everyone),
            _level(measurements, everyone),
            *language.accuracy_claims(measurements),
        ],
        [*tables, language.decisions(measurements), _published()],
        figures,
    )


def baseline_cells(runs: list[Result]) -> list[str]:
    after = (values_at(runs, "after", name) for name in (*BASELINES, "strategic"))
    return [str(len(runs)), percent(values_at(runs, "before", "naive")), *map(percent, after)]


def dots(groups: dict[str, list[Result]]) -> dict[str, Series]:
    paths = {name.replace("_", " "): ("after", name) for name in ("strategic", *BASELINES)}
    return {
        name: {
            label: [100 * value for value in values]
            for label, runs in groups.items()
            if (values := values_at(runs, *path))
        }
        for name, path in {**paths, "nobody games": ("before", "naive")}.items()
    }


def _lines(measurements: Measurements, participation: float) -> Lines:
    found = {
        name: measurements.by_data(
            "accuracy", behavior="rational", participation=participation, policy=policy, solver=how
        )
        for name, (policy, how) in SOLVERS.items()
    }
    labels = [measurements.label(name) for name in {**TABLES, **measurements.data}]
    return {(k, name): sets[k] for k in labels for name, sets in found.items() if k in sets}


def _leads(runs: list[Result], *rivals: str) -> list[float]:
    """For each seed, the strategic policy's points above the best of `rivals`."""
    afters = [run["after"] for run in runs]
    return [100 * (a["strategic"] - max(a.get(name, 0) for name in rivals)) for a in afters]


def _gain(measurements: Measurements, lines: Lines) -> Claim:
    gains = {
        f"{solver} on {label}": _leads(runs, "naive") for (label, solver), runs in lines.items()
    }
    leads = (fmean(_leads(runs, *BASELINES)) for runs in lines.values())
    return Claim(
        "strategic-gain",
        "Allowing for gaming raises the accuracy after it.",
        "The strategic policy beats the naive one on every seed, by at least a point in the mean.",
        {case: min(points) > 0 and fmean(points) >= 1 for case, points in gains.items()},
        f"{value_range(map(fmean, gains.values()), '+.1f')} points over naive; "
        f"{value_range(leads, '+z.1f')} over the best baseline.",
        [TRAINED, measurements.missing_data((label for label, _ in lines), TABLES)],
    )


def _level(measurements: Measurements, lines: Lines) -> Claim:
    """A sample's accuracy says nothing of the whole set's."""
    cases, words = {}, []
    for name in (name for name in TABLES if measurements.data.get(name, {}).get("whole")):
        label = measurements.label(name)
        theirs = [row[name] for row in published.STRATEGIC.values()]
        means = [
            fmean(values_at(runs, "after", "strategic"))
            for k, runs in lines.items()
            if k[0] == label
        ]
        if means:
            cases[label] = 100 * max(means) >= min(theirs)
            words.append(f"{label} {100 * max(means):.1f} (published {value_range(theirs, '.2f')})")
    return Claim(
        "published-level",
        "Accuracy after gaming can be as high as the published figures.",
        "On a whole data set, our best solver's mean reaches the lowest published figure.",
        cases,
        f"{'; '.join(words)}.",
        [TRAINED, _SEARCHED, "Only whole data sets count."],
        "It needs a whole data set.",
    )


def _published() -> Table:
    rows = [
        [model, *(f"{row[k]:.2f} / {published.NON_STRATEGIC[model][k]:.2f}" for k in TABLES)]
        for model, row in published.STRATEGIC.items()
    ]
    caption = (
        "Published by Lv et al., in %: strategic / non-strategic. That their Credit is this set "
        "and their Synthetic is PaySim is our inference."
    )
    return Table(caption, ["Published", *TABLES.values()], rows)
