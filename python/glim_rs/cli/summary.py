"""The results of a run, or of an audit, as text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from glim_rs.auditing import Audit, wording
from glim_rs.auditing.units import term_text
from glim_rs.checks import joined
from glim_rs.cli.terminal import table, wrapped
from glim_rs.comparison import Comparison
from glim_rs.game import Game

SHOWN_COLUMNS = 8
_METRICS = {
    "accuracy_before": ("accuracy", "before"),
    "accuracy_after": ("accuracy", "after"),
    "balanced_accuracy_after": ("balanced", "after"),
    "false_accept_after": ("false", "accept"),
    "false_reject_after": ("false", "reject"),
    "moved": ("", "moved"),
    "gamed": ("", "gamed"),
}


def describe(
    comparison: Comparison,
    name: str,
    note: str,
    is_default: bool,
    test_file: Path | None,
) -> str:
    data, model = comparison.data, comparison.models["naive"]
    rows = data["rows" if test_file is None else "train_rows"]
    origin = "" if test_file is None else f" from {test_file}"
    opening = (
        f"{name}: {rows:,} rows, {data['features']:,} features; people want "
        f"{model.label} = {model.favorable_}. {note}"
    )
    test = f"On {data['test_rows']:,} test rows{origin} (majority class {data['majority']:.1%})"
    behavior, *parameters = model.trained_for.items()
    if behavior[1] != "rational":
        test += f", behavior {behavior[1]} ({', '.join(f'{k} {v}' for k, v in parameters)})"
    if model.kind != "linear":
        test += f", policy {model.kind}"
    if not comparison.exact:
        test += "; the search for moves was not exact, so gaming is at least what is shown"
    parts = [
        wrapped(opening),
        _game(comparison.game, comparison.fixed_columns, is_default),
        wrapped(f"{test}:") + "\n" + _table(comparison),
    ]
    cosines = comparison.agreement
    if cosines["cosine_dx"] is not None:
        parts.append(
            wrapped(
                f"Attention against gradient: cosine {cosines['cosine_dx']:.3f} between the moves, "
                f"{cosines['cosine_dy']:.3f} between the decisions' changes."
            )
        )
    closing = [comparison.conclusion, *wording.link_caution(comparison.undeclared_links)]
    return "\n\n".join([*parts, *map(wrapped, closing)])


def describe_audit(audit: Audit, name: str, notes: Sequence[str]) -> str:
    wanted = "" if audit.model["favorable"] is None else f"; people want {audit.model['favorable']}"
    opening = f"{name}: {audit.counts['rows']:,} rows{wanted}. Model: {audit.model['description']}."
    if audit.behavior["name"] != "rational":
        opening += f" Behavior: {audit.behavior['name']}."
    parts = [
        wrapped(" ".join([opening, *notes])),
        _game(audit.game, audit.fixed, audit.game_source == "default"),
        table(wording.rates_table(audit)),
    ]
    if audit.columns:
        parts.append(table(wording.columns_table(audit), left=2))
    if audit.groups:
        counted = "People" if audit.counts["qualified"] is None else "Qualified"
        rows = [[str(audit.group), counted, "Burden", "Rejected after"]] + [
            [g["group"], f"{g['rows']:,}", f"{g['burden']:.1%}", f"{g['rejected_after']:.1%}"]
            for g in audit.groups
        ]
        parts.append(table(rows))
    steps = ["- " + wrapped(" ".join(step), "  ")[2:] for step in wording.advice(audit)]
    finding = " ".join([f"{wording.headline(audit)}.", *wording.finding(audit)])
    return "\n\n".join([*parts, wrapped(wording.method(audit)), wrapped(finding), "\n".join(steps)])


def _game(game: Game, fixed_columns: Sequence[Any], is_default: bool) -> str:
    scale = "" if game.cost_scale == 1 else f" x {game.cost_scale:g}"
    scale += "" if game.cost_column is None else f", multiplied by {game.cost_column}"
    heading = (
        f"Assumed game: {game.cost} cost{scale}; {100 * game.participation:g}% of people respond."
    )
    if is_default:
        heading += (
            " It is the default one: each numeric column moves, with a reach of one standard "
            "deviation. `glim-rs init` prints it for you to edit."
        )
    terms = list(game.features.items())
    rows = [[f"  {key}", term_text(term)] for key, term in terms[:SHOWN_COLUMNS]]
    lines = [wrapped(heading), table(rows, left=2) if rows else "  No column can move."]
    if len(terms) > SHOWN_COLUMNS:
        lines.append(
            f"  and {len(terms) - SHOWN_COLUMNS:,} more; --out saves them all in game.toml"
        )
    formulas = [f"{key} = {formula}" for key, formula in game.derived.items()]
    for kind, texts in (("derived", formulas), ("rule", game.rules)):
        lines += [wrapped(f"{kind}: {text}", "  ") for text in texts[:SHOWN_COLUMNS]]
        lines += [f"  and {len(texts) - SHOWN_COLUMNS:,} more"] * (len(texts) > SHOWN_COLUMNS)
    if fixed := [str(key) for key in fixed_columns]:
        lines.append(wrapped(f"fixed: {joined(fixed, SHOWN_COLUMNS)}", "  "))
    return "\n".join(lines)


def _table(comparison: Comparison) -> str:
    rows = [
        ["", *(top for top, _ in _METRICS.values()), "", ""],
        ["policy", *(bottom for _, bottom in _METRICS.values()), "burden", "time"],
    ]
    for name, result in comparison.policies.items():
        shares = [f"{getattr(result, key):.1%}" for key in _METRICS]
        rows.append([name, *shares, f"{result.burden:.2f}", f"{result.seconds:.1f}s"])
    return table(rows)
