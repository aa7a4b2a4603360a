"""A user's own model, which is asked for its scores and decisions."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from glim_rs.errors import GlimError, first_line
from glim_rs.foreign.ensembles import Ensemble
from glim_rs.foreign.tables import InputFormat
from glim_rs.odds import sigmoid
from glim_rs.tables import Table, Vector

Call = Callable[[Any], Any]
Categories = Callable[
    [Sequence[Sequence[Any] | None], Callable[[int], Vector]], Mapping[int, Sequence[Any]]
]
Link = Literal["logit", "share", "margin", "label", "calibrated"]
"""What a score is: log-odds, a probability less 0.5, the model's own margin, 1 and -1, or the
score of the model under a `Calibration`."""

TIE = 1e-12
"""More than rounding adds to a score on the boundary, and less than any real difference."""


@dataclass(frozen=True)
class Coefficients:
    weights: Vector
    bias: float


class Calibration(NamedTuple):
    """The base model's scores for a table, and the second class's probability at each score."""

    raw: Call
    chance: Call


@dataclass(frozen=True)
class BlackBox:
    """The first fields describe the model, and point toward its second class. Those from `inputs`
    on are set when it is adopted."""

    description: str
    predict: Call
    """Whether each row gets the second class."""
    probabilities: Call | None = None
    """A column for each class."""
    margin: Call | None = None
    classes: Sequence[Any] = (0, 1)
    names: Sequence[str] | None = None
    unread: Collection[str] = ()
    """Those of `names` that a table need not have."""
    width: int | None = None
    link: Link = "logit"
    read: Callable[[], Ensemble | Coefficients | Callable[[Any], Ensemble]] | None = None
    """May raise NotExactError. A function that it gives takes the table's levels by feature."""
    calibration: Calibration | None = None
    steps: Sequence[Any] = ()
    """The transformers in front of what `read` gives."""
    library: Literal["lightgbm", "xgboost"] | None = None
    """Set if the table goes straight to that library, or else through `steps`."""
    categories: Categories = field(default=lambda own, numbers: {})
    """By feature, the pandas categories of training; given the table's categories and numbers."""
    wrapper_cutoff: float | None = None
    """The probability, or with `cuts_margin` the margin, from which a wrapper accepts."""
    cuts_margin: bool = False
    tie: int = 0
    """The class of a row on the boundary."""
    rebuild: Callable[[], "BlackBox"] | None = None
    """Makes the fields above again. It is pickled in their place, as closures cannot be."""

    inputs: InputFormat = field(default_factory=InputFormat)
    side: int = 1
    """The index of the favorable class."""
    threshold: float | None = None
    cutoff: float = 0.0
    rows_asked: Counter[str] = field(default_factory=Counter)
    """By the form of table that the model took them in. Copies share it."""

    def __reduce__(self) -> tuple[Any, ...]:
        adopted = ("link", "inputs", "side", "threshold", "cutoff", "rows_asked")
        return _restored, (self.rebuild, {name: getattr(self, name) for name in adopted})

    @cached_property
    def boundary(self) -> float:
        """The least raw score that is accepted, before any cutoff."""
        if self.link == "calibrated":
            return self._calibrated_boundary() - TIE
        if self.threshold is not None:
            return float(self._linked(np.float64(self.threshold))) - TIE
        own = self.wrapper_cutoff or 0.0
        if self.wrapper_cutoff is not None and not self.cuts_margin:
            own = float(self._linked(np.float64(own)))
        return (own if self.side else -own) + (-TIE if self.tie == self.side else TIE)

    def raw(self, columns: Table) -> Vector:
        """Scores toward the favorable class, in the units of the link."""
        if self.link == "label":
            return np.where(self._numbers(self.predict, columns) == self.side, 1.0, -1.0)
        if self.link in ("margin", "calibrated"):
            call = (
                self.calibration.raw if self.calibration and self.link != "margin" else self.margin
            )
            margins = self._numbers(call, columns) * (1 if self.side else -1)
            return np.nan_to_num(margins, posinf=1e9, neginf=-1e9)
        return self._linked(self._chances(columns))

    def scores(self, columns: Table) -> Vector:
        return self.raw(columns) - self.boundary - self.cutoff

    def accepts(self, columns: Table) -> NDArray[np.bool_]:
        if self.cutoff:
            # The model has no such cut-off of its own, and may add in float32.
            return self.scores(columns) >= -1e-5 * (1 + abs(self.cutoff))
        if self.threshold is not None:
            return self._chances(columns) >= self.threshold
        return np.equal(self._numbers(self.predict, columns), self.side)

    def probability(self, score: float) -> float | None:
        """Of the favorable class, if the score tells it."""
        raw = score + self.boundary + self.cutoff
        if self.link == "calibrated":
            return float(self._calibrated(np.array([raw + 2 * TIE]))[0])
        return {"logit": float(sigmoid(np.array(raw))), "share": raw + 0.5}.get(self.link)

    def _calibrated(self, raw: Vector) -> Any:
        assert self.calibration is not None
        return self.calibration.chance(raw) if self.side else 1 - self.calibration.chance(-raw)

    def _calibrated_boundary(self) -> float:
        own = 0.5 if self.wrapper_cutoff is None else self.wrapper_cutoff
        least = self.threshold or (own if self.side else 1 - own)
        if self.threshold is None and self.tie != self.side:
            least = np.nextafter(least, 1)
        low, high = -1e3, 1e3
        for _ in range(7):
            tried = np.linspace(low, high, 1025)
            first = max(int(np.append(self._calibrated(tried)[:-1] >= least, True).argmax()), 1)
            low, high = tried[first - 1], tried[first]
        return float(high)

    def shifted(self, cutoff: float) -> "BlackBox":
        return replace(self, cutoff=self.cutoff + cutoff)

    def ask(self, call: Call, columns: Table) -> Any:
        """A model does not say what kind of table it was trained on, so each likely one is tried,
        from any that has worked before."""
        forms, errors = self.inputs.forms(columns), []
        for name in sorted(forms, key=lambda name: name not in self.rows_asked):
            try:
                with quietly():
                    answer = call(forms[name](columns))
            except GlimError:
                raise
            except Exception as error:
                errors.append(error)
            else:
                self.rows_asked[name] += columns.rows
                return answer
        reason = first_line(errors[0])[:300]
        raise GlimError(
            f"The model failed on rows of the table, or on moves that the game allows: "
            f"{type(errors[0]).__name__}: {reason}"
        ) from errors[0]

    def _chances(self, columns: Table) -> Vector:
        return self._numbers(self.probabilities, columns, 2)[:, self.side]

    def _linked(self, chances: Any) -> Vector:
        odds = np.maximum(chances, 1e-300) / np.maximum(1 - chances, 1e-17)
        linked: Vector = chances - 0.5 if self.link == "share" else np.log(odds)
        return linked

    def _numbers(self, call: Any, columns: Table, *width: int) -> Vector:
        answer = np.asarray(self.ask(call, columns), dtype=np.float64)
        if answer.shape != (columns.rows, *width):
            raise GlimError(
                f"The model gave an answer of shape {answer.shape} for {columns.rows:,} rows."
            )
        if np.isnan(answer).any():
            raise GlimError(
                "The model gave NaN for a row of the table, or for a move that the game allows."
            )
        return answer


def _restored(rebuild: Callable[[], BlackBox], fields: dict[str, Any]) -> BlackBox:
    return replace(rebuild(), **fields)


@contextmanager
def quietly() -> Iterator[None]:
    """Without scikit-learn's warnings about tables that we, and not the user, have made."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X .* feature names|Found unknown categories")
        yield


def refuse(name: str, what: str) -> NoReturn:
    raise GlimError(
        f"This {name} is {what}, but only binary classifiers are supported. Pass a function that "
        "says whether each row is accepted."
    )
