"""`glim-rs reproduce`."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

from glim_rs import checks
from glim_rs.cli import llm, options
from glim_rs.cli.options import grouped, option
from glim_rs.cli.terminal import progress, say, table, wrapped
from glim_rs.errors import GlimError

if TYPE_CHECKING:
    from glim_rs.llm.study import Design
    from glim_rs.research.experiments.plan import Job

_NAMES = "inner, outer, depth, contexts, pairs, accuracy, language, adaptation or label-gate"
_ModelNames = Annotated[
    list[str] | None, option("llm: one to ask, as for run; may be repeated.", "NAME")
]


@dataclass(frozen=True)
class Models(llm.Flags):
    """The flags of `run`, for any number of models."""

    model: _ModelNames = None  # type: ignore[assignment]
    share: ClassVar[None] = None  # type: ignore[misc]

    def designs(self) -> list["Design"]:
        given: dict[str, Any] = {
            flag: value
            for flag, value in vars(self).items()
            if value is not None and value is not False
        }
        names = dict.fromkeys(given.pop("model", []))
        if given and not names:
            raise GlimError(f"--{next(iter(given)).replace('_', '-')} needs --model.")
        each = (llm.Flags(name, **given).design(True, 0, None) for name in names)
        return [design for design in each if design is not None]


@grouped
def reproduce(
    names: Annotated[
        list[str] | None, typer.Argument(help=f"{_NAMES}; by default all.", metavar="[NAME]...")
    ] = None,
    quick: Annotated[
        bool, option("On a few generated rows, in under a minute.", None, "--quick")
    ] = False,
    out: Annotated[Path, option("The folder; default reproduction.", "DIR")] = Path("reproduction"),
    data: Annotated[list[str] | None, option("Only this data set; may be repeated.", "SET")] = None,
    seeds: Annotated[int | None, option("By default 1 to 5, by the measurement.", "N")] = None,
    as_json: options.Json = False,
    *,
    models: Models,
) -> None:
    """Rerun the paper's experiments, and judge its claims. A second run goes on from the first."""
    from glim_rs.atomic import write_together
    from glim_rs.research.experiments import runner
    from glim_rs.research.experiments.findings import judged
    from glim_rs.research.experiments.page import files_of
    from glim_rs.research.experiments.plan import EXPERIMENTS, Plan
    from glim_rs.research.experiments.sources import TITLES
    from glim_rs.research.experiments.store import Store

    names = [checks.one_of(name, "The experiment", [*EXPERIMENTS]) for name in names or []]
    data = [checks.one_of(name, "--data", [*TITLES]) for name in data or []]
    if seeds is not None:
        checks.whole(seeds, "--seeds", high=1000)
    if quick and (data or models.model):
        raise GlimError(
            "--quick uses generated rows and no language model: drop --data and --model."
        )
    plan, out = Plan(quick, seeds, models.designs()), out.expanduser()
    store = Store(out, quick)
    jobs = runner.chosen_jobs(plan, names, data)
    if data and not jobs:
        raise GlimError(f"There is nothing to measure on {checks.listing(data)}. Drop --data.")
    jobs = runner.pending(jobs, store)
    if models.dry_run:
        say(_dry_run([job for job in jobs if job.kind == "llm"], as_json))
        return
    store.prepare()
    with progress() as report:
        failures = runner.measure(jobs, store, models.max_cost, report)
        report("Drawing the figures")
        results = judged(runner.gather(plan, store, failures))
        files = files_of(results)
    write_together(out, files)
    written = out / ("report.html" if files["report.html"] else "results.json")
    text = f"{_describe(results, names)}\n\nWrote {written}."
    say(str(files["results.json"]).rstrip() if as_json else text)


def _describe(results: dict[str, Any], names: list[str]) -> str:
    def is_wanted(*experiments: str) -> bool:
        return not names or any(name in names for name in experiments)

    def entry(heading: str, text: str) -> str:
        return f"{wrapped(heading)}\n{wrapped(text, '    ')}"

    parts = [
        entry(
            f"[{claim['verdict']}] {claim['claim']}",
            " ".join([claim["measured"], *claim["conditions"]]),
        )
        for claim in results["claims"]
        if is_wanted(claim["experiment"])
    ]
    if results["label_gate"] and is_wanted("label-gate"):
        parts.append(entry("The label-gate test", results["label_gate"]["summary"]))
    parts += [
        entry(f"Not run: {missing['what']}", missing["remedy"])
        for missing in results["not_run"]
        if is_wanted(*missing["experiments"])
    ]
    return "\n\n".join(parts)


def _dry_run(jobs: list["Job"], as_json: bool) -> str:
    from glim_rs.research.experiments.language import dry_run
    from glim_rs.research.experiments.sources import open_source

    studies = []
    for job in jobs:
        seed, data = job.settings["seed"], str(job.data)
        total = dataclasses.asdict(dry_run(open_source(data), seed, job.design).total)
        studies.append({"model": job.settings["model"], "data": data, "seed": seed, **total})
    if as_json:
        return json.dumps({"version": 1, "dry_run": studies}, indent=2)
    rows = [
        [
            *(str(study[key]) for key in ("model", "data", "seed")),
            *(f"{study[key]:,}" for key in ("requests", "input_tokens", "output_tokens")),
            "unknown" if study["cost"] is None else f"${study['cost']:,.2f}",
        ]
        for study in studies
    ]
    head = ["model", "data", "seed", "requests", "tokens in", "tokens out", "cost"]
    return f"{table([head, *rows], left=2)}\n\nThat is what is left to ask. Nothing was sent."
