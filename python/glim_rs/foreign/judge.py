"""The user's own model, asked for its scores and decisions."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from glim_rs.tables import Table
from glim_rs.errors import GlimError
from glim_rs.foreign.features import Doubles
from glim_rs.foreign.subject import Link
from glim_rs.foreign.tables import Presenter

TIE = 1e-12
"""More than rounding adds to a score on the boundary, and less than any real difference."""


@dataclass(frozen=True)
class Judge:
    """`side` is the index of the favorable class; `threshold` and `cutoff` replace its boundary."""

    presenter: Presenter
    link: Link
    side: int
    threshold: float | None = None
    cutoff: float = 0.0

    @property
    def boundary(self) -> float:
        """The least raw score that is accepted, before any cutoff."""
        subject = self.presenter.subject
        if self.threshold is not None:
            return float(self._linked(np.float64(self.threshold))) - TIE
        own = subject.boundary or 0.0
        if subject.boundary is not None and not subject.boundary_on_margin:
            own = float(self._linked(np.float64(own)))
        return (own if self.side else -own) + (-TIE if subject.tie == self.side else TIE)

    def raw(self, columns: Table) -> Doubles:
        """Scores toward the favorable class, in the units of the link."""
        subject, sign = self.presenter.subject, 1 if self.side else -1
        if self.link == "label":
            return np.where(self._ask(subject.predict, columns) == self.side, 1.0, -1.0)
        if self.link == "margin":
            return np.nan_to_num(sign * self._ask(subject.margin, columns), posinf=1e9, neginf=-1e9)
        return self._linked(self._chances(columns))

    def scores(self, columns: Table) -> Doubles:
        return self.raw(columns) - self.boundary - self.cutoff

    def accepts(self, columns: Table) -> NDArray[np.bool_]:
        if self.cutoff:
            # The model has no such cut-off of its own, and may add in float32.
            return self.scores(columns) >= -1e-5 * (1 + abs(self.cutoff))
        if self.threshold is not None:
            return self._chances(columns) >= self.threshold
        return np.equal(self._ask(self.presenter.subject.predict, columns), self.side)

    def shifted(self, cutoff: float) -> Self:
        return replace(self, cutoff=self.cutoff + cutoff)

    def _chances(self, columns: Table) -> Doubles:
        return self._ask(self.presenter.subject.probabilities, columns, 2)[:, self.side]

    def _linked(self, chances: Any) -> Doubles:
        odds = np.maximum(chances, 1e-300) / np.maximum(1 - chances, 1e-17)
        linked: Doubles = chances - 0.5 if self.link == "share" else np.log(odds)
        return linked

    def _ask(self, call: Any, columns: Table, *width: int) -> Doubles:
        answer = np.asarray(self.presenter.ask(call, columns), dtype=np.float64)
        if answer.shape != (columns.rows, *width):
            raise GlimError(
                f"The model gave an answer of shape {answer.shape} for {columns.rows:,} rows."
            )
        if np.isnan(answer).any():
            raise GlimError(
                "The model gave NaN for a row of the table, or for a move that the game allows."
            )
        return answer
