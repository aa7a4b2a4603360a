"""Take the measurements that are missing, and gather all that there are."""

import warnings
from collections.abc import Sequence
from typing import Any

from glim_rs import __version__, datasets
from glim_rs.errors import GlimError, warn
from glim_rs.llm.runner import Progress
from glim_rs.research.experiments.language import Studies, cost_by_examples
from glim_rs.research.experiments.plan import EXPERIMENTS, MEASURES, Job, Plan
from glim_rs.research.experiments.sources import TITLES, Source, open_source
from glim_rs.research.experiments.store import Part, Store

RESULTS_VERSION = 1
GENERATED = "generated"
"""Chooses the jobs on generated rows, as the name of a data set chooses its own."""
Failures = list[tuple[Job, str]]
_NO_MODEL = (
    "They are asked only when named, as in --model local:HuggingFaceTB/SmolLM2-360M-Instruct."
)
_ADVICE = "Some policies do badly|.* alone predicts the label|A few extreme values"
"""Warnings for someone who is about to deploy a policy on a table of their own."""


def chosen_jobs(plan: Plan, names: Sequence[str], sets: Sequence[str]) -> list[Job]:
    """Experiments share some jobs; each is listed once."""
    jobs: list[Job] = []
    for job in (job for name in names or EXPERIMENTS for job in plan.jobs(name)):
        if job not in jobs and (not sets or (job.data or GENERATED) in sets):
            jobs.append(job)
    return jobs


def pending(jobs: Sequence[Job], store: Store) -> list[Job]:
    """Those whose data is at hand, and that have no part, or one with unanswered rows."""

    def is_done(job: Job) -> bool:
        part = store.get(job)
        return part is not None and not part["result"].get("unanswered")

    return [job for job in jobs if _has_data(job, store) and not is_done(job)]


def measure(
    jobs: Sequence[Job], store: Store, max_cost: float | None, progress: Progress
) -> Failures:
    """A job that lacks its model, key or extra does not stop the rest."""
    failures: Failures = []
    studies, source = Studies(max_cost), None
    for number, job in enumerate(jobs, 1):
        heading = f"[{number}/{len(jobs)}] {job.kind}: {_subject(job)}, seed {job.settings['seed']}"
        progress(heading)
        try:
            if job.data != (source and source.name):
                source = None if job.data is None else open_source(job.data)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", _ADVICE)
                result = _result(job, source, studies, _under(heading, progress))
        except GlimError as error:
            warn(f"Not run, {_subject(job)}: {error}")
            failures.append((job, str(error)))
        else:
            store.put(job, None if source is None else source.describe(), result)
    return failures


def gather(plan: Plan, store: Store, failures: Failures) -> dict[str, Any]:
    """All that the folder holds for this mode, whichever command measured it."""
    parts = sorted(store.parts(), key=_order)
    about = {part["data"]: part["about"] for part in parts if part["data"]}
    return {
        "version": RESULTS_VERSION,
        "glim_rs": __version__,
        "quick": plan.quick,
        "data": about,
        "not_run": _not_run(plan, store, failures),
        "measurements": [{k: v for k, v in part.items() if k != "about"} for part in parts],
    }


def _under(heading: str, progress: Progress) -> Progress:
    return lambda text: progress(f"{heading}: {text}")


def _result(job: Job, source: Source | None, studies: Studies, progress: Progress) -> Any:
    if source is None:
        return MEASURES[job.kind](**job.settings)
    if job.kind == "llm":
        return studies.run(source, job.settings["seed"], job.design, progress)
    if job.kind == "cost":
        return cost_by_examples(source, job.settings["seed"], job.design)
    return MEASURES[job.kind](source, **job.settings)


def _not_run(plan: Plan, store: Store, failures: Failures) -> list[dict[str, Any]]:
    """One entry for each reason. A measurement is missing if it lacks even its first seed."""
    subjects: dict[str, dict[str, None]] = {}
    experiments: dict[str, dict[str, None]] = {}
    for name in EXPERIMENTS:
        for job in Plan(plan.quick, 1, plan.designs).jobs(name):
            if store.get(job) is not None:
                continue
            subject, reason = _subject(job), next((why for j, why in failures if j == job), None)
            if job.data and not _has_data(job, store):
                subject = TITLES[job.data]
                reason = f"The data set was not found. {datasets.describe(job.data).instructions}"
            elif reason is None:
                subject, reason = name, "Not measured yet: run it by name, or give no name."
            subjects.setdefault(reason, {})[subject] = None
            experiments.setdefault(reason, {})[name] = None
    if not plan.designs and not any(part["kind"] == "llm" for part in store.parts()):
        subjects[_NO_MODEL] = {"language models": None}
        experiments[_NO_MODEL] = dict.fromkeys(["accuracy", "language"])
    return [
        {"what": ", ".join(subjects[why]), "experiments": [*experiments[why]], "remedy": why}
        for why in subjects
    ]


def _has_data(job: Job, store: Store) -> bool:
    return job.data is None or store.fingerprint(job.data) is not None


def _subject(job: Job) -> str:
    where = TITLES.get(job.data or "", "generated rows")
    who = job.settings.get("model") or job.settings.get("policy")
    return f"{who} on {where}" if who else where


def _order(part: Part) -> Any:
    sets = [*TITLES, part["data"]]
    return part["kind"], sets.index(part["data"]), part["settings"]["seed"]
