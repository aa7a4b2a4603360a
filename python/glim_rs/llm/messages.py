"""What the user is told about unanswered rows, and the remedies."""

import statistics
from collections import Counter
from collections.abc import Iterable, Mapping

from glim_rs import checks
from glim_rs.errors import named

OVER_BUDGET = "cost limit reached"
RESUME = "The replies so far are stored, so the same command or call goes on from there."
TOO_LONG = "Use fewer examples, fewer columns or a smaller batch, or a longer context."


def setting(name: str) -> str:
    """A field of `LanguageModel`, or its flag on the command line."""
    return named(name, "--" + name.replace("_", "-"))


def tally(reasons: Iterable[str]) -> str:
    """Such as "3 cut off, 1 refused"."""
    return ", ".join(f"{count:,} {reason}" for reason, count in Counter(reasons).most_common())


def remedy(reasons: Iterable[str]) -> str:
    """What to do about the commonest reason."""
    reason = statistics.mode(reasons).removeprefix("move: ")
    if reason in ("cut off", "empty"):
        return (
            "If the model reasons before it answers, give it more room: set "
            f"{setting('thinking_tokens')} to 4096, or to twice what it was."
        )
    if reason in ("malformed", "missing", "answered twice", "discarded"):
        return f"Use a smaller {setting('batch')}, more {setting('examples')} or another model."
    if reason == "refused":
        return f"Choose another model, or reword the prompt with {setting('templates')}."
    if reason == OVER_BUDGET:
        return f"Raise {setting('max_cost')}. {RESUME}"
    return f"Check the server, or raise {setting('timeout')} or {setting('retries')}. {RESUME}"


def unanswered_text(reasons: Mapping[int, str]) -> str:
    return (
        f"The model left {len(reasons):,} rows unanswered ({tally(reasons.values())}): "
        f"{checks.listing(reasons)}, counting from 0. {remedy(reasons.values())}"
    )
