"""report.html, for an audit, a run and the monitor."""

from collections.abc import Mapping, Sequence
from typing import Any

from glim_rs.auditing import Audit, cautions, units, wording
from glim_rs.auditing.advice import advice
from glim_rs.auditing.remedies import best_cutoff
from glim_rs.auditing.review import APPROACHES, Review
from glim_rs.monitoring import wording as monitor_wording
from glim_rs.monitoring.result import Monitoring
from glim_rs.report import charts, monitor_charts
from glim_rs.report.page import check_extra, render

_HELPERS = {"units": units, "wording": wording, "cautions": cautions, "best_cutoff": best_cutoff}


def audit_page(audit: Audit, subject: Sequence[str] = (), notes: Sequence[str] = ()) -> str:
    """`subject` names the model and the data; `notes` are sentences about the rows."""
    check_extra()
    rates = (
        ["accepted"] if audit.counts["qualified"] is None else ["false_accept", audit.judged_by.key]
    )
    return render(
        "audit.html",
        audit=audit,
        advice=advice(audit),
        words=audit.words,
        subject=subject,
        notes=notes,
        provenance=audit.provenance,
        sensitivity=[charts.sensitivity(audit, rate) for rate in rates],
        tradeoff=charts.tradeoff(audit, {}) if audit.cutoffs else None,
        verification=charts.verification(audit) if audit.verification[1:] else None,
        **_HELPERS,
    )


def run_page(
    review: Review, subject: Sequence[str], notes: Sequence[str], provenance: Mapping[str, Any]
) -> str:
    check_extra()
    comparison, audits = review.comparison, [review.ordinary, review.hardened]
    key = review.ordinary.judged_by.key
    values = [row[f"{key}_after"] for audit in audits for row in audit.sensitivity]
    values += [audit.metrics[f"{key}_before"] for audit in audits]
    margin = 0.06 * (max(values) - min(values)) + 0.002
    limits = (min(values) - margin, max(values) + margin)
    solvers = {
        name: f"{name.replace('strategic', 'gradient')} solver" for name in comparison.policies
    }
    approaches = {name: APPROACHES[name] for name in comparison.policies if name in APPROACHES}
    approaches[review.saved] = (
        "Trained for the game",
        f"by the {solvers[review.saved]}; in model.json",
    )
    # An audit of a sample has sums of its own.
    shown = ["fixed_only"] * (review.ordinary.judged_by.is_share and "fixed_only" in approaches)
    others = {"trained for the game": review.hardened.metrics}
    others |= {approaches[name][0].lower(): comparison.metrics(name) for name in shown}
    naive, saved = (comparison.models[name] for name in ("naive", review.saved))
    words = review.ordinary.words
    return render(
        "run.html",
        review=review,
        words=words,
        approaches=approaches,
        solvers={
            name: (f"The {own}", "") for name, own in solvers.items() if name not in APPROACHES
        },
        subject=subject,
        notes=notes,
        provenance=provenance,
        points=charts.points(naive, saved, words.column) if saved.kind == "scorecard" else None,
        sensitivity=[charts.sensitivity(audit, key, limits) for audit in audits],
        tradeoff=charts.tradeoff(review.ordinary, others),
        **_HELPERS,
    )


def monitor_page(found: Monitoring, subject: Sequence[str] = ()) -> str:
    check_extra()
    return render(
        "monitor.html",
        found=found,
        subject=subject,
        provenance=found.provenance,
        monitor_wording=monitor_wording,
        evidence=monitor_charts.evidence(found) if found.bins else None,
        trend=monitor_charts.trend(found) if found.trend else None,
        **_HELPERS,
    )
