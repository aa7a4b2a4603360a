"""`glim-rs reproduce`."""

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
    from glim_rs.llm.study_run import Design

_NAMES = (
    "inner, outer, depth, contexts, pairs, accuracy, language, adaptation, label-gate or pretrained"
)
_ModelNames = Annotated[
    list[str] | None, option("llm: one to ask, as for run; may be repeated.", "NAME")
]


@dataclass(frozen=True)
class Models(llm.Flags):
    """The flags of `run`, for any number of models."""

    model: _ModelNames = None  # type: ignore[assignment]
    share: ClassVar[None] = None  # type: ignore[misc]

    def designs(self) -> list["Design"]:
        given = self.given()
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
    from glim_rs.research.experiments import output
    from glim_rs.research.experiments.plan import Plan
    from glim_rs.research.experiments.reproduction import Reproduction

    if seeds is not None:
        checks.whole(seeds, "--seeds", high=1000)
    if quick and (data or models.model):
        raise GlimError(
            "--quick uses generated rows and no language model: drop --data and --model."
        )
    plan = Plan(quick, seeds, models.designs())
    reproduction = Reproduction(plan, names or [], data or [], out.expanduser())
    if models.dry_run:
        left = reproduction.dry_run()
        say(json.dumps({"version": 1, "dry_run": left}, indent=2) if as_json else _costs(left))
        return
    with progress() as report:
        results, written = reproduction.run(models.max_cost, report)
    entries = [
        f"{wrapped(heading)}\n{wrapped(text, '    ')}"
        for heading, text in reproduction.summary(results)
    ]
    say(output.as_json(results) if as_json else "\n\n".join([*entries, f"Wrote {written}."]))


def _costs(studies: list[dict[str, Any]]) -> str:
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
