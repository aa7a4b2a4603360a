"""A run's policies compared, with audits of the ordinary one and of the one that is saved."""

import dataclasses
from dataclasses import dataclass

from glim_rs.auditing import advice, cautions, wording
from glim_rs.auditing.advice import Step
from glim_rs.auditing.checking import Checking
from glim_rs.auditing.examine import examine
from glim_rs.auditing.result import Audit
from glim_rs.auditing.search import Search
from glim_rs.auditing.units import who_responds
from glim_rs.behaviors import Network
from glim_rs.comparison import UNFAIR_TO_HONEST, Comparison
from glim_rs.comparison.result import WAYS
from glim_rs.errors import silenced
from glim_rs.simulation.measure import NOTABLE
from glim_rs.tables import Table
from glim_rs.tables.stream import Stream, standing_for

AUDITED_ROWS = {"exact": 20_000, "searched": 5000}
APPROACHES = {
    "naive": ("Ordinary", "trained as if nobody games"),
    "shifted": ("Moved cut-off", "the ordinary score, with the best cut-off for the game"),
    "fixed_only": ("Fixed columns only", "ignores all that people can change"),
}


@dataclass(frozen=True)
class Review:
    """`saved` names the policy of model.json."""

    comparison: Comparison
    saved: str
    ordinary: Audit
    hardened: Audit

    @property
    def headline(self) -> str:
        naive, ours = map(self.comparison.metrics, ("naive", self.saved))
        who = self.ordinary.words.unqualified
        if self.ordinary.pile_up is not None:
            return cautions.ALREADY_GAMED
        if naive["gamed"] < NOTABLE:
            calm = f"At the assumed costs, few {who} were found to get past an ordinary model"
            return calm + cautions.UNLINKED * bool(self.comparison.undeclared_links)
        return (
            f"With gaming, an ordinary model accepts {naive['false_accept_after']:.0%} of {who}, "
            f"up from {naive['false_accept_before']:.0%}. One trained for the game accepts "
            f"{ours['false_accept_after']:.0%}"
        )

    @property
    def finding(self) -> list[str]:
        naive, ours = map(self.comparison.metrics, ("naive", self.saved))
        words, measure = self.ordinary.words, self.comparison.measure
        rise = wording.change(naive, "false_accept", wording.at_least(self.ordinary))
        return [
            f"If {who_responds(self.comparison.game.participation, words)} to game a model trained "
            f"the ordinary way, the share of {words.unqualified} that it accepts {rise}, and its "
            f"{measure.name} {wording.change(naive, measure.key, currency=words.currency)}.",
            f"The model trained for the game accepts {wording.at_least(self.hardened)}"
            f"{ours['false_accept_after']:.1%} of them, and its {measure.name} is "
            f"{measure.text(ours)}. It rejects {ours['false_reject_after']:.1%} of "
            f"{words.qualified}, against {naive['false_reject_after']:.1%}.",
        ]

    @property
    def advice(self) -> list[Step]:
        steps = [*advice.assumptions(self.ordinary), self._choice()]
        naive, ours = map(self.comparison.metrics, ("naive", self.saved))
        if ours["accuracy_before"] < naive["accuracy_before"] - UNFAIR_TO_HONEST:
            why = (
                f"If nobody games, the model trained for the game is right for "
                f"{ours['accuracy_before']:.1%} of people, and the ordinary one for "
                f"{naive['accuracy_before']:.1%}."
            )
            steps.append(("Make sure that people really game.", why))
        if naive["gamed"] >= NOTABLE:
            for title, why in advice.verification(
                dataclasses.replace(self.ordinary, verification=[])
            ):
                steps.append((f"With the ordinary model: {title[0].lower()}{title[1:]}", why))
        return steps

    def _choice(self) -> Step:
        comparison, measure = self.comparison, self.comparison.measure
        rival, ours = comparison.best_baseline, comparison.metrics(self.saved)
        if comparison.is_useless(self.saved) and comparison.is_useless(rival):
            why = f"After gaming, none has a better {measure.name} than one answer for everyone."
            return "Rely on none of these models.", why
        if kept := comparison.kept.get(self.saved):
            why = f"Training for the game did no better than {WAYS[kept]}, so model.json is that."
            return "The saved model is really a baseline.", why
        simpler = f"{WAYS[rival]} ({measure.text(comparison.metrics(rival))})"
        if (lead := comparison.lead(self.saved, rival)) >= measure.notable(ours):
            why = (
                f"It is saved as model.json. After gaming it is {measure.amount(lead)} better than "
                f"the best simple approach, {simpler}."
            )
            return "Use the model trained for the game.", why
        how = "as good as" if -lead < measure.notable(ours) else "better than"
        why = (
            f"After gaming, by {measure.name}, {simpler} is {how} training ({measure.text(ours)})."
        )
        return "A simple approach is enough.", why


def review(
    comparison: Comparison, saved: str, test: Stream[Table], game_source: str, threads: int | None
) -> Review:
    """`test` are the rows that `comparison` was measured on. The audits take a sample of them."""
    naive = comparison.models["naive"]
    behavior = naive.behavior_for(None)
    if not isinstance(behavior, Network):
        sample = test.sample(AUDITED_ROWS[naive.pace])
        # Amounts of money must be those of all rows.
        test = Stream.of(standing_for(test.totals, sample) if test.measure else sample)

    def audited(name: str, checking: Checking | None) -> Audit:
        search = Search(comparison.models[name], test, comparison.game, behavior, threads)
        audit = examine(search, game_source, naive.favorable_, True, checking)
        doubts = {"undeclared_links": comparison.undeclared_links, "pile_up": comparison.pile_up}
        return dataclasses.replace(audit, **doubts)  # type: ignore[arg-type]

    # The comparison has given the same warnings for all test rows.
    with silenced():
        return Review(comparison, saved, audited("naive", Checking()), audited(saved, None))
