"""The experiments, as lists of jobs. A job is one measurement: the unit that is stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from glim_rs.research.experiments import (
    adaptation,
    contexts,
    depth,
    label_gate,
    learned,
    pairs,
    pretrained,
    scale,
)
from glim_rs.research.experiments.accuracy import accuracy
from glim_rs.research.experiments.language import prompt_settings
from glim_rs.research.experiments.published import PAIRS
from glim_rs.research.experiments.sources import GRAPH, SMALL_SETS, STAND_IN, TABLES

SOLVERS = {
    "linear": ("linear", "gradient"),
    "attention": ("linear", "attention"),
    "MLP": ("mlp", "gradient"),
    "trees": ("trees", "gradient"),
}
"""Each is a policy, and what trains it."""
MEASURES: dict[str, Callable[..., dict[str, Any]]] = {
    "inner": depth.inner_stage,
    "outer": depth.outer_stage,
    "scale": scale.agreement_at_scale,
    "solver_scale": scale.solver_at_scale,
    "shape_scale": scale.solver_on_shape,
    "forms": contexts.context_forms,
    "mixed": contexts.mixed_context,
    "learned": learned.learned_weights,
    "imitation": pairs.imitation,
    "accuracy": accuracy,
    "adaptation": adaptation.adaptation,
    "label_gate": label_gate.label_gate,
    "nobody_games": label_gate.nobody_games,
    "pretrained_solver": pretrained.solver_by_size,
    "pretrained_layers": pretrained.layers_against_gradient,
    "pretrained_moves": pretrained.moves_from_examples,
}
_SLOW = {("prospect", "mlp"), ("rational", "trees")}
"""Training these would take most of a quick run's minute."""
_TUNING_SEEDS = 1
"""The kernels' bandwidths were chosen on seed 0, so their measurements leave it out."""


@dataclass(frozen=True)
class Job:
    kind: str
    data: str | None
    """None where the rows are generated."""
    settings: dict[str, Any]
    design: Any = field(default=None, compare=False)
    """For a language model, how to ask it."""


@dataclass(frozen=True)
class Plan:
    quick: bool = False
    seeds: int | None = None
    """Replaces each measurement's own number of seeds."""
    designs: Sequence[Any] = ()

    def jobs(self, experiment: str) -> list[Job]:
        return list(EXPERIMENTS[experiment](self))

    def grid(
        self, kind: str, sets: Sequence[str | None], seeds: int, first: int = 0, **axes: Any
    ) -> Iterator[Job]:
        """A job for each data set, seed and combination of the lists in `axes`."""
        if self.quick:
            sets, seeds = [sets[0] and STAND_IN], 1
        numbers = range(first, first + (self.seeds or seeds))
        for data, seed, *values in product(sets, numbers, *axes.values()):
            yield Job(kind, data, {"seed": seed, **dict(zip(axes, values, strict=True))})

    def sized(self, full: Any, quick: Any) -> Any:
        return quick if self.quick else full


def _inner(plan: Plan) -> Iterator[Job]:
    yield from plan.grid("inner", [*TABLES], 3)
    yield from plan.grid("scale", [None], 1, rows=plan.sized([10**3, 10**4, 10**5, 10**6], [1000]))


def _outer(plan: Plan) -> Iterator[Job]:
    yield from plan.grid("outer", [*TABLES], 3)


def _depth(plan: Plan) -> Iterator[Job]:
    yield from _inner(plan)
    yield from _outer(plan)
    yield from plan.grid("solver_scale", [None], 1, rows=[plan.sized(10**6, 1000)])
    yield from plan.grid("shape_scale", [None], 1, rows=[plan.sized(scale.SHAPE.rows, 300)])


def _contexts(plan: Plan) -> Iterator[Job]:
    yield from plan.grid("forms", ["credit"], 3)
    yield from plan.grid("mixed", SMALL_SETS, 3, _TUNING_SEEDS, draws=[plan.sized(3, 1)])
    steps, tests = plan.sized(([3000], [5000]), ([800], [200]))
    tasks = ["inner", "outer", "regression"]
    yield from plan.grid("learned", [None], 3, task=tasks, steps=steps, tests=tests)


def _pairs(plan: Plan) -> Iterator[Job]:
    for pair in PAIRS.values():
        manner: dict[str, Any] = {"behavior": [pair.behavior], "policy": [pair.policy]}
        on_graph = pair.behavior == "network"
        imitated, trained = ([GRAPH], [GRAPH]) if on_graph else (["credit", "spam"], SMALL_SETS)
        yield from plan.grid("imitation", imitated, 3, _TUNING_SEEDS, **manner)
        yield from _trained(plan, trained, 3 if on_graph else 2, **manner)


def _accuracy(plan: Plan) -> Iterator[Job]:
    for policy, solver in SOLVERS.values():
        seeds, shares = {"linear": (5, [1.0, 0.5]), "mlp": (3, [1.0]), "trees": (2, [1.0])}[policy]
        how = {"policy": [policy], "solver": [solver], "participation": shares}
        yield from _trained(plan, [*TABLES], seeds, **how)
    yield from _studies(plan, [*TABLES])


def _trained(plan: Plan, sets: Sequence[str], seeds: int, **axes: Any) -> Iterator[Job]:
    usual: dict[str, Any] = {
        "solver": ["gradient"],
        "behavior": ["rational"],
        "participation": [1.0],
    }
    for job in plan.grid("accuracy", sets, seeds, **(usual | axes)):
        if not (plan.quick and (job.settings["behavior"], job.settings["policy"]) in _SLOW):
            yield job


def _language(plan: Plan) -> Iterator[Job]:
    yield from _studies(plan, ["adult"])
    for design in plan.designs:
        settings = {"seed": 0, **prompt_settings(design), "price": str(design.model.price)}
        yield Job("cost", "adult", settings, design)


def _studies(plan: Plan, sets: Sequence[str]) -> Iterator[Job]:
    for design in plan.designs:
        for job in plan.grid("llm", sets, 1):
            yield Job(job.kind, job.data, job.settings | prompt_settings(design), design)


def _adaptation(plan: Plan) -> Iterator[Job]:
    yield from plan.grid("adaptation", ["spam"], 3, rounds=[plan.sized(10, 2)])


def _label_gate(plan: Plan) -> Iterator[Job]:
    yield from plan.grid("nobody_games", SMALL_SETS, 3)
    yield from plan.grid("label_gate", SMALL_SETS, 3, step=[None, *label_gate.STEPS])


def _pretrained(plan: Plan) -> Iterator[Job]:
    sets, shares, draws = [*TABLES], plan.sized([1.0, 0.5], [0.5]), [plan.sized(6, 1)]
    yield from plan.grid("pretrained_solver", sets, 3, participation=shares, draws=draws)
    yield from plan.grid("pretrained_layers", sets, 3)
    yield from plan.grid("pretrained_moves", sets, 3, behavior=pretrained.BEHAVIORS)
    yield from _adaptation(plan)


EXPERIMENTS: dict[str, Callable[[Plan], Iterator[Job]]] = {
    "inner": _inner,
    "outer": _outer,
    "depth": _depth,
    "contexts": _contexts,
    "pairs": _pairs,
    "accuracy": _accuracy,
    "language": _language,
    "adaptation": _adaptation,
    "label-gate": _label_gate,
    "pretrained": _pretrained,
}
