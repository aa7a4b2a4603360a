"""The results of a run, or of an audit, as text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from glim_rs.auditing import Audit, cautions, wording
from glim_rs.auditing.advice import advice
from glim_rs.auditing.champion import ModelComparison
from glim_rs.auditing.units import Words, term_text, who_responds
from glim_rs.checks import joined
from glim_rs.cli.terminal import table, wrapped
from glim_rs.comparison import Comparison
from glim_rs.game import Game
from glim_rs.monitoring import wording as monitor_wording
from glim_rs.monitoring.result import Monitoring
from glim_rs.simulation.pile_up import pile_caution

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
    closing = [
        comparison.conclusion,
        *cautions.link_caution(comparison.undeclared_links),
        *pile_caution(comparison.pile_up),
    ]
    return "\n\n".join([*parts, *map(wrapped, closing)])


def describe_audit(audit: Audit, name: str, notes: Sequence[str]) -> str:
    wanted = "" if audit.model["favorable"] is None else f"; people want {audit.model['favorable']}"
    opening = f"{name}: {audit.counts['rows']:,} rows{wanted}. Model: {audit.model['description']}."
    opening += f" {wording.cutoff(audit.model)}"
    if audit.behavior["name"] != "rational":
        opening += f" Behavior: {audit.behavior['name']}."
    parts = [
        wrapped(" ".join([opening, *notes])),
        _game(audit.game, audit.fixed, audit.game_source == "default"),
        table(wording.rates_table(audit)),
    ]
    if audit.focus["columns"]:
        parts.append(table(wording.columns_table(audit), left=2))
    if audit.groups:
        counted = "People" if audit.counts["qualified"] is None else "Qualified"
        rows = [[str(audit.group), counted, "Burden", "Rejected after"]]
        for own in audit.groups:
            burden, rejected = audit.words.burden(own["burden"]), f"{own['rejected_after']:.1%}"
            rows.append([own["group"], f"{own['rows']:,}", burden, rejected])
        parts.append(table(rows))
    steps = ["- " + wrapped(" ".join(step), "  ")[2:] for step in advice(audit)]
    finding = " ".join([f"{wording.headline(audit)}.", *wording.finding(audit)])
    return "\n\n".join([*parts, wrapped(wording.method(audit)), wrapped(finding), "\n".join(steps)])


def describe_comparison(result: ModelComparison) -> str:
    words, records = Words(result.game), result.table.to_dicts()
    rows = [["", *(record["model"] for record in records)]]
    for key, name in wording.metric_names(words, result.measure.removesuffix("_after")).items():
        for when in ("before", "after") if f"{key}_after" in records[0] else ():
            cells = (record[f"{key}_{when}"] for record in records)
            shown = [
                "" if own is None else wording.shown(key, own, words.currency) for own in cells
            ]
            rows.append([f"{name}, {when} gaming", *shown])
    return "\n\n".join([_game(result.game, [], False), table(rows), wrapped(result.verdict)])


def describe_monitoring(found: Monitoring) -> str:
    rows = f"{found.rows['live']:,} live rows, of which {found.rows['accepted']:,} are accepted."
    parts = [wrapped(f"{rows} Model: {found.model['description']}. {wording.cutoff(found.model)}")]
    tables = monitor_wording.columns_table(found), monitor_wording.trend_table(found)
    parts += [table(own) for own in tables if own[1:]]
    return "\n\n".join([*parts, wrapped(" ".join(monitor_wording.sentences(found)))])


def _game(game: Game, fixed_columns: Sequence[Any], is_default: bool) -> str:
    scale = "" if game.cost_scale == 1 else f" x {game.cost_scale:g}"
    scale += "" if game.cost_column is None else f", multiplied by {game.cost_column}"
    heading = (
        f"Assumed game: {game.cost} cost{scale}; {who_responds(game.participation, Words(game))}."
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
    if not (measure := comparison.measure).is_share:
        extra = [*measure.name.replace("of errors", "").split(), "after"]
        extra += [measure.text(comparison.metrics(name)) for name in comparison.policies]
        rows = [[*row[:-1], cell, row[-1]] for row, cell in zip(rows, extra, strict=True)]
    return table(rows)
