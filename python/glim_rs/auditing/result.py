"""The result of an audit."""

import dataclasses
import html
from dataclasses import dataclass, field, fields
from typing import Any

from glim_rs.atomic import StrPath, write_text
from glim_rs.auditing import wording
from glim_rs.auditing.advice import advice
from glim_rs.auditing.units import Words
from glim_rs.checks import Key
from glim_rs.game import Game
from glim_rs.game.fields import json_fields
from glim_rs.simulation.measure import Measure

FORMAT = "glim-rs audit"
VERSION = 1


@dataclass(frozen=True, repr=False)
class Audit:
    """Plain values, with shares in 0..1; docs/formats.md lists every key. The lists of records
    go straight into `polars.DataFrame` or `pandas.DataFrame`.

    Attributes:
        model: Its description, how its moves were found, and the favorable value.
        game, game_source: What was assumed, and whose it is: "given", "model" or "default".
        fixed: The model's columns that cannot move.
        behavior: Its name and parameters.
        counts: Rows: all, qualified, rejected, those found to get in, the most that could, and
            those for which the search gave up.
        exhaustive: False if a search may have missed a move, or a cheaper one.
        median_cost: Of getting in, as a share of what acceptance is worth.
        metrics, intervals: The rates before and after the response, and their 95% intervals.
        columns: Those that carry the gaming, the most used first.
        examples: A few moves, in the table's units.
        sensitivity, cutoffs: The rates under other costs and participations, and other cut-offs.
        sample_rows: The rows behind those two; a seeded sample if fewer than `counts["rows"]`.
        group, groups: The name of the grouping, and the burden on each group.
        undeclared_links: The model's columns that are evidently computed from others, though the
            game does not say so. If there are any, the other figures may be far off.
        harm, recourse: With labels: of the unqualified rows and of the qualified, how many there
            are, are rejected and get in. `harm` also has their `median_cost` and `columns`.
        measure: What the best cut-off and the advice go by.
        bounds: The least and the most that each metric could be, where searches were left open.
        verification: What checking the accepted rows below each score takes, and saves.
        band, remedies: Given a price or a budget for checks: the best of those, and what each
            remedy saves.
        pile_up: The share of rows that pile up at the cut-off, if the rows look already gamed.
        provenance: The date, the version, and digests of the model, the data and the game.
    """

    model: dict[str, Any]
    game: Game
    game_source: str
    fixed: list[Key]
    behavior: dict[str, Any]
    counts: dict[str, Any]
    exhaustive: bool
    median_cost: float | None
    metrics: dict[str, float]
    intervals: dict[str, list[float]]
    columns: list[dict[str, Any]]
    examples: list[dict[str, Any]]
    sensitivity: list[dict[str, Any]]
    cutoffs: list[dict[str, Any]]
    sample_rows: int
    group: str | None
    groups: list[dict[str, Any]]
    undeclared_links: list[dict[str, Any]] = field(default_factory=list)
    harm: dict[str, Any] | None = None
    recourse: dict[str, Any] | None = None
    measure: str | None = None
    bounds: dict[str, list[float]] = field(default_factory=dict)
    verification: list[dict[str, Any]] = field(default_factory=list)
    band: dict[str, Any] | None = None
    remedies: list[dict[str, Any]] = field(default_factory=list)
    pile_up: float | None = None
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def focus(self) -> dict[str, Any]:
        """As `harm`; without labels, of everyone."""
        return self.harm or self.counts | {"median_cost": self.median_cost, "columns": self.columns}

    @property
    def words(self) -> Words:
        return Words(self.game)

    @property
    def judged_by(self) -> Measure:
        return Measure(self.measure or "accuracy", self.words.currency)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as `glim-rs audit --json` prints it."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "finding": " ".join(wording.finding(self)),
            "advice": [" ".join(step) for step in advice(self)],
            **dataclasses.asdict(self),
            "game": json_fields(self.game),
        }

    def save_report(self, path: StrPath) -> None:
        """Write one HTML file that works offline. It needs the `report` extra."""
        from glim_rs.report.pages import audit_page

        write_text(path, audit_page(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle of version 0.1.0 lacks this count, and the later fields.
        counts = state["counts"]
        most = counts.get("get_in_at_most", counts["get_in" if state["exhaustive"] else "rejected"])
        later = {f.name: f.default_factory() for f in fields(self) if callable(f.default_factory)}
        vars(self).update(later | state, counts=counts | {"get_in_at_most": most})

    def __repr__(self) -> str:
        steps = [f"- {' '.join(step)}" for step in advice(self)]
        return "\n".join([f"Audit: {wording.headline(self)}.", *wording.finding(self), *steps])

    def _repr_html_(self) -> str:
        steps = [_tag("b", title) + " " + _text(text) for title, text in advice(self)]
        parts = [_tag("h3", wording.headline(self)), _tag("p", " ".join(wording.finding(self)))]
        parts.append("<ol>" + "".join(f"<li>{step}</li>" for step in steps) + "</ol>")
        for head, *rows in (wording.rates_table(self), wording.columns_table(self)):
            lines = [[_tag("th", cell) for cell in head]]
            lines += [[_tag("td", cell) for cell in row] for row in rows]
            table = "".join(f"<tr>{''.join(line)}</tr>" for line in lines)
            parts += [f"<table>{table}</table>"] * bool(rows)
        # Notebooks would take the text between two dollar signs for a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _tag(name: str, text: str) -> str:
    return f"<{name}>{_text(text)}</{name}>"


def _text(text: str) -> str:
    return html.escape(text, quote=False)
