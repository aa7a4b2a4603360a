"""From measurements to tables, figures and verdicts. Nothing here measures or draws."""

from collections.abc import Callable
from typing import Any

from glim_rs.research.experiments.findings import (
    accuracy,
    adaptation,
    contexts,
    depth,
    label_gate,
    language,
    pairs,
    pretrained,
    stages,
)
from glim_rs.research.experiments.findings.measurements import Measurements
from glim_rs.research.experiments.findings.section import Section

SECTIONS: dict[str, Callable[[Measurements], Section]] = {
    "inner": stages.inner,
    "outer": stages.outer,
    "depth": depth.depth,
    "contexts": contexts.contexts,
    "pairs": pairs.pairs,
    "accuracy": accuracy.accuracy,
    "language": language.language,
    "adaptation": adaptation.adaptation,
    "label-gate": label_gate.label_gate,
    "pretrained": pretrained.pretrained,
}


def sections_of(results: dict[str, Any]) -> dict[str, Section]:
    measurements = Measurements(results)
    return {name: section(measurements) for name, section in SECTIONS.items()}


def judged(results: dict[str, Any]) -> dict[str, Any]:
    """The results, with each claim's verdict and the answer of the label-gate test."""
    sections, quick = sections_of(results), results["quick"]
    claims = [
        {"experiment": name, **claim.judge(quick)}
        for name, section in sections.items()
        for claim in section.claims
    ]
    rest = {key: value for key, value in results.items() if key != "measurements"}
    gate = label_gate.answer(Measurements(results))
    return {**rest, "claims": claims, "label_gate": gate, "measurements": results["measurements"]}
