"""The game as a whole."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from glim_rs import _core, checks
from glim_rs.checks import Key, settle
from glim_rs.errors import GlimError
from glim_rs.game.defaults import default_features
from glim_rs.game.expressions import TRUE_OR_FALSE, Expression, parsed
from glim_rs.game.terms import Choice, Feature
from glim_rs.tables import Flags, Table, as_table
from glim_rs.tables.buffers import Schema, merged_summaries
from glim_rs.tables.levels import level_name
from glim_rs.tables.schema import Survey
from glim_rs.tables.stream import Stream

COSTS = tuple(_core.COST_NAMES)
MAX_MAHALANOBIS_FEATURES = 500
MAX_EXPRESSIONS = 1000
WAYS, SIDES = ("up", "down"), ("qualified", "unqualified")


@dataclass(frozen=True)
class Game:
    """What people can change, and at what cost. Columns that it does not name are fixed.

    Being accepted is worth 1. With `u = change / reach`, a move costs `sum(u**2)` (quadratic),
    its root (l2), `sum(abs(u))` (l1), `max(abs(u))` (linf), `u @ M @ u` (mahalanobis) or
    `max(0, v @ u)` (separable), plus the price of each switch of level.

    Args:
        features: A `Feature` or `Choice` for each movable column, by name or position.
        cost: The name of the cost.
        cost_scale: Multiplies every cost.
        participation: The share of people who respond at all; or one for each class, as in
            `{"qualified": 0, "unqualified": 1}`.
        cost_weights: `M` or `v`, in the order of the `Feature` entries; `v` may be a dict.
        cost_column: A column of multipliers of each row's cost. It is not a feature.
        cost_groups: Makes `cost_column` a column of groups, and gives each its multiplier.
        derived: A formula for each column that is computed from others, such as
            `{"dti": "debt / income"}`. It is computed again whenever one of its inputs moves.
        rules: Conditions that every move must keep, such as `["balance <= limit"]`.
        cost_range: The least and the greatest multiple of the costs that may be the true one.
            Training is for all of that range.
        monotone: For training: "up" for a column in which more never hurts acceptance, and "down"
            for one in which more never helps.
        worth: What acceptance is worth to a person, in money. Reports then show costs in money.
        labels: What reports call each column; and, under the keys "qualified", "unqualified" and
            "currency", the two kinds of people and the unit of money.

    Examples:
        >>> Game({"savings": Feature(12_000, "up"), "housing": Choice(0.4)}).cost
        'quadratic'
    """

    features: Mapping[Any, Feature | Choice] = field(default_factory=dict)
    cost: str = "quadratic"
    cost_scale: float = 1.0
    participation: Any = 1.0
    cost_weights: Any = None
    cost_column: Key | None = None
    cost_groups: Mapping[Any, float] | None = None
    derived: Mapping[Any, str] = field(default_factory=dict)
    rules: Sequence[str] = ()
    cost_range: Sequence[float] | None = None
    monotone: Mapping[Any, str] = field(default_factory=dict)
    worth: float | None = None
    labels: Mapping[Any, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.features, Mapping):
            raise GlimError("features must be a dict from columns to a Feature or a Choice.")
        for key, term in self.features.items():
            if not isinstance(term, Feature | Choice):
                raise GlimError(f"features[{key!r}] must be a Feature or a Choice, not {term!r}.")
        checks.one_of(self.cost, "cost", COSTS)
        settle(
            self,
            features={checks.key(k, "A key of features"): t for k, t in self.features.items()},
            cost_scale=checks.positive(self.cost_scale, "cost_scale"),
            participation=_checked_participation(self.participation),
            cost_range=_checked_range(self.cost_range),
            monotone=checked_monotone(self.monotone),
            worth=None if self.worth is None else checks.positive(self.worth, "worth"),
            labels=_checked_labels(self.labels),
        )
        settle(self, cost_weights=self._checked_weights(), cost_groups=self._checked_groups())
        if self.cost_column is not None:
            settle(self, cost_column=checks.key(self.cost_column, "cost_column"))
            if self.cost_column in self.features:
                raise GlimError(f"cost_column {self.cost_column!r} cannot also be movable.")
        self._check_links()

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle of version 0.1.0 lacks these.
        vars(self).update({"derived": {}, "monotone": {}, "labels": {}} | state)

    @classmethod
    def from_data(cls, X: Any, **options: Any) -> "Game":
        """The default game: each numeric column with more than two values moves, with a reach of
        one standard deviation, inside its observed range. Whole-number columns stay whole.
        Likely special codes, such as -9 in a count, are neither left nor entered.

        `options` are the other arguments of `Game`.
        """
        table, cost_column = as_table(X), options.get("cost_column")
        skipped = [] if cost_column is None else [table.position(cost_column, "cost_column")]
        skipped += [at for at in map(table.find, options.get("derived") or ()) if at is not None]
        return cls(default_game(Stream.unlabeled(table), skipped).features, **options)

    @property
    def numeric(self) -> dict[Key, Feature]:
        """The `Feature` entries."""
        return {key: term for key, term in self.features.items() if isinstance(term, Feature)}

    @property
    def _shares(self) -> tuple[float, float]:
        """Of the unqualified who respond, and of the qualified."""
        own = self.participation
        return (own["unqualified"], own["qualified"]) if isinstance(own, dict) else (own, own)

    @property
    def _degree(self) -> int:
        """Twice the reach is as good as costs that are `2 ** degree` times lower."""
        return 2 if self.cost in ("quadratic", "mahalanobis") else 1

    def _share_of(self, qualified: Flags) -> Any:
        """Each row's chance of responding, or one for all."""
        bad, good = self._shares
        return bad if bad == good else np.where(qualified, good, bad)

    def _one_share(self, user: str) -> float:
        if len({*self._shares}) > 1:
            raise GlimError(f"{user} needs one participation for both classes. Give a number.")
        return self._shares[0]

    @property
    def _formulas(self) -> dict[Key, Expression]:
        return {key: parsed(text, f"The formula of {key!r}") for key, text in self.derived.items()}

    @property
    def _conditions(self) -> list[Expression]:
        return [parsed(text, f"Rule {number}") for number, text in enumerate(self.rules, 1)]

    @property
    def _one_hots(self) -> dict[Key, Choice]:
        return {k: t for k, t in self.features.items() if isinstance(t, Choice) and t.columns}

    @property
    def _movable(self) -> list[Key]:
        """The columns that people change themselves."""
        terms = self.features.items()
        return [own for key, term in terms for own in getattr(term, "columns", None) or [key]]

    @property
    def _changing(self) -> list[Key]:
        """The movable columns, and those that are derived."""
        return [*self._movable, *self.derived]

    @property
    def _columns(self) -> list[Key]:
        """Every column that it names."""
        read = (name for e in (*self._formulas.values(), *self._conditions) for name in e.names())
        costs = [] if self.cost_column is None else [self.cost_column]
        return [*dict.fromkeys([*self._changing, *read, *costs])]

    @property
    def _is_extended(self) -> bool:
        """Whether it has a term that files of version 1 cannot hold."""
        special = (f.relative or f.values or f.codes for f in self.numeric.values())
        links = self.derived or self.rules or self._one_hots or any(special)
        later = self.cost_range or self.monotone or self.worth or self.labels
        return bool(links or later or isinstance(self.participation, dict))

    def _check_links(self) -> None:
        if not isinstance(self.derived, Mapping):
            raise GlimError('derived must be a dict of formulas, as in {"dti": "debt / income"}.')
        if not isinstance(self.rules, list | tuple):
            raise GlimError('rules must be a list of conditions, such as ["balance <= limit"].')
        if len(self.derived) + len(self.rules) > MAX_EXPRESSIONS:
            raise GlimError(f"A game takes at most {MAX_EXPRESSIONS:,} formulas and rules.")
        derived = {checks.key(key, "A key of derived"): text for key, text in self.derived.items()}
        settle(self, derived=derived, rules=tuple(self.rules))
        for key in derived.keys() & {*self._movable, self.cost_column}:
            raise GlimError(
                f"Column {key!r} is derived, so it cannot also be movable or the cost_column. Let "
                "its inputs move instead."
            )
        for text, condition in zip(self.rules, self._conditions, strict=True):
            if condition.operation not in (*TRUE_OR_FALSE, "and", "or", "if"):
                raise GlimError(f"The rule {text!r} must be a condition, such as 'a <= b'.")
        in_order({str(key): {*each.names(old=False)} for key, each in self._formulas.items()})

    def _checked_groups(self) -> dict[str, float] | None:
        if self.cost_groups is None:
            return None
        if self.cost_column is None or not isinstance(self.cost_groups, Mapping):
            raise GlimError("cost_groups must be a dict of multipliers, and needs a cost_column.")
        return {
            level_name(group): checks.positive(multiplier, f"cost_groups[{group!r}]")
            for group, multiplier in self.cost_groups.items()
        }

    def _checked_weights(self) -> tuple[Any, ...] | None:
        weights, features = self.cost_weights, self.numeric
        if self.cost not in ("mahalanobis", "separable"):
            if weights is not None:
                raise GlimError("cost_weights goes only with the mahalanobis or separable cost.")
            return None
        shape = (len(features),) * (2 if self.cost == "mahalanobis" else 1)
        if isinstance(weights, Mapping) and set(weights) == set(features):
            weights = [weights[key] for key in features]
        try:
            array = np.array(weights, dtype=np.float64)
        except (TypeError, ValueError, OverflowError):
            array = np.array(np.nan)
        if array.shape != shape or not (np.abs(array) < 1e100).all():
            raise GlimError(
                f"The {self.cost} cost needs cost_weights: finite numbers of shape {shape}, in the "
                f"order {checks.listing(features)}."
            )
        if self.cost == "separable":
            _check_bounded(features)
            return tuple(array.tolist())
        return tuple(map(tuple, _positive_definite(array).tolist()))


def checked_monotone(given: Any) -> dict[Key, str]:
    if not isinstance(given, Mapping):
        raise GlimError('monotone must be a dict, such as {"late_payments": "down"}.')
    return {
        checks.key(key, "A key of monotone"): checks.one_of(way, f"monotone[{key!r}]", WAYS)
        for key, way in given.items()
    }


def _checked_participation(given: Any) -> float | dict[str, float]:
    if not isinstance(given, Mapping):
        return checks.within(given, "participation", 0, 1)
    if {*given} != {*SIDES}:
        raise GlimError('participation by class needs the keys "qualified" and "unqualified".')
    return {side: checks.within(given[side], f"participation[{side!r}]", 0, 1) for side in SIDES}


def _checked_range(given: Any) -> tuple[float, ...] | None:
    if given is None:
        return None
    ends = checks.several(given, "cost_range")
    ends = [checks.within(end, "Each of cost_range", 1e-6, 1e6) for end in ends]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise GlimError("cost_range must be a least and a greatest multiple, such as [0.8, 1.25].")
    return tuple(ends)


def _checked_labels(given: Any) -> dict[Key, str]:
    if not isinstance(given, Mapping) or not all(isinstance(v, str) and v for v in given.values()):
        raise GlimError('labels must be a dict of texts, such as {"dti": "Debt to income"}.')
    return {checks.key(key, "A key of labels"): text for key, text in given.items()}


def in_order(inputs: Mapping[str, Collection[str]]) -> list[str]:
    """The derived columns, each after those among its `inputs`."""
    try:
        return [name for name in TopologicalSorter(inputs).static_order() if name in inputs]
    except CycleError as error:
        raise GlimError(
            f"The derived columns form a cycle: {' -> '.join(error.args[1])}. Write "
            "old(column) for a value before the move."
        ) from None


def default_game(rows: Stream[Table], skipped: Collection[int] = ()) -> Game:
    head, skipped = rows.head, {*skipped, *Survey(rows).unusable()}
    every = range(len(head.keys))
    schema = Schema([at for at in every if at not in skipped and head.dtype(at) is not None])
    summaries = rows.total(lambda batch: batch.table.encode(schema).summarize(), merged_summaries)
    return Game(default_features(rows, schema.numeric, summaries))


def _check_bounded(features: Mapping[Key, Feature]) -> None:
    for key, feature in features.items():
        for bound, closed_by in (("lower", "up"), ("upper", "down")):
            if getattr(feature, bound) is None and feature.direction != closed_by:
                raise GlimError(
                    "The separable cost needs finite bounds, as some directions are free. "
                    f"Give column {key!r} its {bound} bound."
                )


def _positive_definite(matrix: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    if len(matrix) > MAX_MAHALANOBIS_FEATURES:
        raise GlimError(f"The mahalanobis cost takes at most {MAX_MAHALANOBIS_FEATURES} features.")
    scale = np.sqrt(np.abs(np.diag(matrix)))
    unit = np.outer(scale, scale)
    if (np.abs(matrix - matrix.T) > 1e-6 * unit).any():
        raise GlimError("cost_weights must be a symmetric matrix for the mahalanobis cost.")
    if not scale.all() or (np.linalg.eigvalsh(matrix / unit) < 1e-10).any():
        raise GlimError(
            "cost_weights must be positive definite for the mahalanobis cost, or some move would "
            "be free. Add a little to its diagonal."
        )
    symmetric: np.ndarray[Any, Any] = (matrix + matrix.T) / 2
    return symmetric
