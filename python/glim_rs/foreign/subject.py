"""A user's model, as far as it can be called and read."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

from glim_rs.errors import GlimError
from glim_rs.foreign.ensembles import Ensemble
from glim_rs.foreign.features import Doubles

Call = Callable[[Any], Any]
Link = Literal["logit", "share", "margin", "label"]
"""What a score is: log-odds, a probability less 0.5, the model's own margin, or 1 and -1."""


@dataclass(frozen=True)
class Coefficients:
    weights: Doubles
    bias: float


@dataclass(frozen=True)
class Subject:
    """Everything points toward the second class."""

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
    """That of the scores which `read` gives."""
    read: Callable[[], Ensemble | Coefficients] | None = None
    """May raise NotExactError."""
    steps: Sequence[Any] = ()
    """The transformers in front of what `read` gives."""
    library: Literal["lightgbm", "xgboost"] | None = None
    """Set if the table goes straight to that library, or else through `steps`."""
    categories: Callable[
        [Sequence[Sequence[Any] | None], Callable[[int], Any]], Mapping[int, Sequence[Any]]
    ] = field(default=lambda *_: {})
    """By feature, the pandas categories that it was trained on; given those that the table has,
    and a function that gives the values of any other feature."""
    boundary: float | None = None
    """The probability, or with `boundary_on_margin` the margin, that a wrapper has set."""
    boundary_on_margin: bool = False
    tie: int = 0
    """The class of a row on the boundary."""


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
