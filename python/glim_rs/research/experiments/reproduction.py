"""One run of the reproduction: choose what is left to measure, measure it, and write the files."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from glim_rs import checks
from glim_rs.atomic import write_together
from glim_rs.errors import GlimError
from glim_rs.llm.runner import Progress
from glim_rs.research.experiments import language, runner
from glim_rs.research.experiments.findings import judged
from glim_rs.research.experiments.output import PAGE, RESULTS, output_files
from glim_rs.research.experiments.plan import EXPERIMENTS, Plan
from glim_rs.research.experiments.sources import TITLES, open_source
from glim_rs.research.experiments.store import Store


class Reproduction:
    """The experiments `names` on the data `sets`; none means all. It resumes from `out`."""

    def __init__(self, plan: Plan, names: Sequence[str], sets: Sequence[str], out: Path) -> None:
        self.names = [checks.one_of(name, "The experiment", [*EXPERIMENTS]) for name in names]
        sets = [checks.one_of(name, "--data", [*TITLES, runner.GENERATED]) for name in sets]
        jobs = runner.chosen_jobs(plan, self.names, sets)
        if sets and not jobs:
            raise GlimError(f"There is nothing to measure on {checks.listing(sets)}. Drop --data.")
        self._plan, self._out, self._store = plan, out, Store(out, plan.quick)
        self._jobs = runner.pending(jobs, self._store)

    def dry_run(self) -> list[dict[str, Any]]:
        """The requests, tokens and cost of each language-model study that is left."""
        studies = []
        for job in self._jobs:
            if job.kind == "llm":
                model, data, seed = job.settings["model"], str(job.data), job.settings["seed"]
                total = language.dry_run(open_source(data), seed, job.design).total
                studies.append(
                    {"model": model, "data": data, "seed": seed, **dataclasses.asdict(total)}
                )
        return studies

    def run(self, max_cost: float | None, progress: Progress) -> tuple[dict[str, Any], Path]:
        """All results that the folder holds afterwards, and the file to look at first."""
        self._store.prepare()
        failures = runner.measure(self._jobs, self._store, max_cost, progress)
        progress("Drawing the figures")
        results = judged(runner.gather(self._plan, self._store, failures))
        files = output_files(results)
        write_together(self._out, files)
        return results, self._out / (PAGE if files[PAGE] else RESULTS)

    def summary(self, results: dict[str, Any]) -> list[tuple[str, str]]:
        """A heading and a text for each verdict, and each omission, of the chosen experiments."""
        chosen = set(self.names or EXPERIMENTS)
        entries = [
            (
                f"[{claim['verdict']}] {claim['claim']}",
                " ".join([claim["measured"], *claim["conditions"]]),
            )
            for claim in results["claims"]
            if claim["experiment"] in chosen
        ]
        if results["label_gate"] and "label-gate" in chosen:
            entries.append(("The label-gate test", results["label_gate"]["summary"]))
        return entries + [
            (f"Not run: {missing['what']}", missing["remedy"])
            for missing in results["not_run"]
            if chosen.intersection(missing["experiments"])
        ]
