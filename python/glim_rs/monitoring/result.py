"""What the monitor found, as plain values."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

from glim_rs.atomic import StrPath, write_text
from glim_rs.checks import Key
from glim_rs.game import Game
from glim_rs.game.fields import json_fields
from glim_rs.monitoring import wording

FORMAT, VERSION = "glim-rs monitor", 1
METRICS = ("gaming", "p_value", "participation", "cost_scale", "gamed_share", "piled_share")
LEVEL = 0.05


@dataclass(frozen=True, repr=False)
class Monitoring:
    """An estimate is None unless the rows support it.

    Attributes:
        method: "reference", "pairs", or "pile-up" for live rows alone.
        rows: How many there are of `live`, `reference` and `accepted` live rows.
        enough: False if the rows are too few to tell anything.
        gaming, p_value: Whether there is evidence of gaming at the 5% level, and its p-value.
        participation: The share of people who game when they can afford to.
        cost_scale: The true costs, as a multiple of the given game's.
        gamed_share: The share of live approvals that were gamed.
        piled_share: With live rows alone, the share of them that piles up past the cut-off.
        intervals: At 95%, for `participation`, `cost_scale` and `gamed_share`.
        game: The given game with the estimates and their `cost_range`, for `audit` and `fit`.
        columns: For each movable one: its `shift` among those just past the cut-off and the
            `evidence` in standard errors; from pairs also its `reach` and that `interval`.
        unknown: The movable columns that the model gives nobody a reason to change.
        cost, moved_fixed: From pairs: the cost that fits best, and the columns that moved
            although the game calls them fixed.
        unseen: Without evidence, the most participation that the rows leave room for, at the
            assumed costs.
        accepted_before: The share of the reference rows that is accepted.
        by, trend: The column of periods, and the findings in each.
        bins: What the report's chart shows.
        model, provenance: As those of an audit.
    """

    method: str
    rows: dict[str, int]
    model: dict[str, Any]
    game: Game | None
    enough: bool = True
    gaming: bool = False
    p_value: float = 1.0
    participation: float | None = None
    cost_scale: float | None = None
    gamed_share: float | None = None
    piled_share: float | None = None
    intervals: dict[str, list[float]] = field(default_factory=dict)
    columns: list[dict[str, Any]] = field(default_factory=list)
    unknown: list[Key] = field(default_factory=list)
    cost: str | None = None
    moved_fixed: list[Key] = field(default_factory=list)
    unseen: float | None = None
    accepted_before: float | None = None
    by: str | None = None
    trend: list[dict[str, Any]] = field(default_factory=list)
    bins: list[dict[str, Any]] = field(default_factory=list)
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def is_clear(self) -> bool:
        """Whether the rows could have shown gaming, and do not."""
        is_blind = self.method != "pile-up" and (self.unseen is None or self.unseen >= 0.95)
        return self.enough and not self.gaming and not is_blind

    def bounds(self) -> dict[str, list[float]]:
        """For gates: each estimate, or else its interval. A share is 0 if the rows are clear."""
        if not self.enough:
            return {}
        shares = ["piled_share"] if self.method == "pile-up" else ["participation", "gamed_share"]
        unknown = {key: [0.0, 0.0 if self.is_clear else 1.0] for key in shares}
        values = {key: value for key in METRICS if (value := getattr(self, key)) is not None}
        known = {key: [float(value)] * 2 for key, value in values.items() if math.isfinite(value)}
        return unknown | self.intervals | known

    def to_dict(self) -> dict[str, Any]:
        """Everything, as `glim-rs monitor --json` prints it."""
        finding = " ".join([f"{wording.headline(self)}.", *wording.finding(self)])
        about = {"format": FORMAT, "version": VERSION, "finding": finding}
        return about | dataclasses.asdict(self) | {"game": self.game and json_fields(self.game)}

    def save_report(self, path: StrPath) -> None:
        """Write one HTML file that works offline. It needs the `report` extra."""
        from glim_rs.report.pages import monitor_page

        write_text(path, monitor_page(self))

    def __repr__(self) -> str:
        return "Monitor: " + "\n".join(wording.sentences(self))
