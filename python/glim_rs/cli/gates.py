"""Limits on metrics that make a command fail, for a pipeline."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import typer

from glim_rs import checks
from glim_rs.cli.options import option
from glim_rs.cli.terminal import complain
from glim_rs.errors import GlimError

UNBOUNDED = ("profit", "loss", "error_cost", "cost_scale")


@dataclass(frozen=True)
class Gates:
    fail_above: Annotated[
        list[str] | None,
        option("Exit with 1 above this; may be repeated.", "METRIC=N"),
    ] = None
    fail_below: Annotated[
        list[str] | None,
        option("Exit with 1 below this; may be repeated.", "METRIC=N"),
    ] = None

    def limits(self, known: Collection[str]) -> list[tuple[str, str, float]]:
        """Each as its side, metric and limit. Call this before the work, to refuse a slip."""
        found = []
        for side, texts in (("above", self.fail_above), ("below", self.fail_below)):
            for name, _, limit in (text.partition("=") for text in texts or ()):
                flag = f"--fail-{side}"
                if name.strip() not in known:
                    hint = checks.suggestion(name, known, "metrics")
                    raise GlimError(f"{flag} names {name!r}, which is no metric. {hint}")
                try:
                    found.append((side, name.strip(), checks.finite(float(limit), flag)))
                except ValueError:
                    raise GlimError(f"{flag} needs a number, as in {name}=0.1.") from None
                if not name.strip().startswith(UNBOUNDED) and not 0 <= found[-1][2] <= 1:
                    raise GlimError(f"{flag}: {name} lies from 0 to 1. For 10%, write {name}=0.1.")
        return found

    def judge(
        self,
        known: Collection[str],
        found: Mapping[str, float],
        bounds: Mapping[str, Sequence[float]],
        doubts: Sequence[str] = (),
    ) -> None:
        """`bounds` has the least and the most that each metric could be. With any of the `doubts`
        about the figures, no limit counts as met."""
        if self == Gates():
            return
        failed = [f"Failed: no limit can be trusted. {doubt}" for doubt in doubts]
        for side, name, limit in self.limits(known):
            if name not in bounds:
                raise GlimError(
                    f"--fail-{side} cannot judge {name}, which these inputs do not give. "
                    f"They give {checks.listing(bounds, 40) or 'too little evidence'}."
                )
            worst = bounds[name][side == "above"]
            if worst > limit if side == "above" else worst < limit:
                value = (
                    f"is {worst:.6g}"
                    if worst == found.get(name)
                    else f"may be {worst:.6g} at worst"
                )
                failed.append(f"Failed: {name} {value}, {side} the limit of {limit:g}.")
        for line in failed:
            complain(line)
        if failed:
            raise typer.Exit(1)
