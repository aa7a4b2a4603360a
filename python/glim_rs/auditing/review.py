"""A run's policies compared, with audits of the ordinary one and of the one that is saved."""

import dataclasses
import warnings
from dataclasses import dataclass
from typing import Any

from glim_rs.auditing import wording
from glim_rs.auditing.examine import examine
from glim_rs.auditing.result import Audit
from glim_rs.auditing.search import Search
from glim_rs.behaviors import Network
from glim_rs.comparison import NOTABLE, UNFAIR_TO_HONEST, Comparison
from glim_rs.errors import GlimWarning
from glim_rs.intervals import rate_intervals
from glim_rs.tables import Table
from glim_rs.tables.stream import Stream

AUDITED_ROWS = {"exact": 20_000, "searched": 5000}
APPROACHES = {
    "naive": ("Ordinary", "trained as if nobody games"),
    "shifted": ("Moved cut-off", "the ordinary score, with the best cut-off for the game"),
    "fixed_only": ("Fixed columns only", "ignores all that people can change"),
    "strategic": ("Trained for the game", "by the gradient solver"),
    "attention": ("Trained for the game", "by the attention solver"),
    "pretrained": ("Trained for the game", "by the pretrained solver"),
}


@dataclass(frozen=True)
class Review:
    """`policies` has each one's metrics and their intervals. `saved` is that of model.json."""

    comparison: Comparison
    policies: dict[str, dict[str, Any]]
    saved: str
    ordinary: Audit
    hardened: Audit

    @property
    def headline(self) -> str:
        naive, ours = self._metrics("naive"), self._metrics(self.saved)
        if self.comparison.weighted:
            return (
                f"After gaming, an ordinary model accepts {naive['false_accept_after']:.0%} of "
                f"unqualified people; one trained for it, {ours['false_accept_after']:.0%}"
            )
        if naive["accuracy_before"] - naive["accuracy_after"] < NOTABLE:
            calm = "At the assumed costs, gaming takes little from an ordinary model's accuracy"
            return calm + wording.UNLINKED * bool(self.comparison.undeclared_links)
        return (
            f"Gaming cuts an ordinary model's accuracy from {naive['accuracy_before']:.1%} to "
            f"{naive['accuracy_after']:.1%}; one trained for it reaches "
            f"{ours['accuracy_after']:.1%}"
        )

    @property
    def finding(self) -> list[str]:
        naive, ours = self._metrics("naive"), self._metrics(self.saved)
        rise = wording.change(naive, "false_accept", wording.at_least(self.ordinary))
        return [
            f"If {wording.who_responds(self.comparison.game.participation)} to game a model "
            f"trained the ordinary way, the share of unqualified people it accepts {rise}.",
            f"The model trained for the game accepts {wording.at_least(self.hardened)}"
            f"{ours['false_accept_after']:.1%} of them. It rejects "
            f"{ours['false_reject_after']:.1%} of qualified people, against "
            f"{naive['false_reject_after']:.1%}.",
        ]

    @property
    def advice(self) -> list[wording.Step]:
        steps = [*wording.assumptions(self.ordinary), self._choice()]
        plain, ours = (self._metrics(name)["accuracy_before"] for name in ("naive", self.saved))
        if ours < plain - UNFAIR_TO_HONEST:
            why = (
                f"If nobody games, the model trained for the game is right for {ours:.1%} of "
                f"people, and the ordinary one for {plain:.1%}."
            )
            steps.append(("Make sure that people really game.", why))
        if self._metrics("naive")["gamed"] >= NOTABLE:
            for title, why in wording.verification(self.ordinary):
                steps.append((f"With the ordinary model: {title[0].lower()}{title[1:]}", why))
        return steps

    def _choice(self) -> wording.Step:
        if self.comparison.weighted:
            why = "Training weighed the two kinds of error as you asked, and not plain accuracy."
            return "Choose by the error rates below.", why
        after = {name: self._metrics(name)["accuracy_after"] for name in self.policies}
        ours, majority = after[self.saved], self.comparison.data["majority"]
        rival = self.comparison.best_baseline
        if max(ours, after[rival]) < majority + NOTABLE:
            why = f"After gaming, none beats giving everyone the same answer ({majority:.1%})."
            return "Rely on none of these models.", why
        simpler = f"{APPROACHES[rival][0].lower()} ({after[rival]:.1%})"
        if ours - after[rival] >= NOTABLE:
            why = (
                f"It is saved as model.json. After gaming it is {100 * (ours - after[rival]):.1f} "
                f"points more accurate than the best simple approach, {simpler}."
            )
            return "Use the model trained for the game.", why
        how = "as accurate as" if after[rival] - ours < NOTABLE else "more accurate than"
        why = f"After gaming, {simpler} is {how} training for the game ({ours:.1%})."
        return "A simple approach is enough.", why

    def _metrics(self, name: str) -> dict[str, float]:
        return dict(self.policies[name]["metrics"])


def review(
    comparison: Comparison, saved: str, test: Stream[Table], game_source: str, threads: int | None
) -> Review:
    """`test` are the rows that `comparison` was measured on. The audits take a sample of them."""
    sizes, policies = test.sums().astype(int).tolist(), {}
    for name, result in comparison.policies.items():
        metrics = comparison.rates_before[name] | dataclasses.asdict(result)
        intervals = rate_intervals(metrics, sum(sizes), sizes[1])
        policies[name] = {"metrics": metrics, "intervals": intervals}

    naive = comparison.models["naive"]
    behavior = naive.behavior_for(None)
    if not isinstance(behavior, Network):
        test = Stream.of(test.sample(AUDITED_ROWS["exact" if naive._is_linear else "searched"]))

    def audited(name: str) -> Audit:
        search = Search(comparison.models[name], test, comparison.game, behavior, threads)
        audit = examine(search, game_source, naive.favorable_, True, remedies=name == "naive")
        return dataclasses.replace(audit, undeclared_links=comparison.undeclared_links)

    # The comparison has given the same warnings for all test rows.
    with warnings.catch_warnings(action="ignore", category=GlimWarning):
        return Review(comparison, policies, saved, audited("naive"), audited(saved))
