"""What each row did, what came of it, and what was proven."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs import _core
from glim_rs.tables import Codes, Flags, Rows, Vector
from glim_rs.tables.types import Numbers

STATUS = {name: code for code, name in enumerate(_core.STATUS_NAMES)}
_STATUSES = np.array(_core.STATUS_NAMES)


@dataclass(eq=False, repr=False)
class Response:
    """One entry a row, in the order of the table.

    Attributes:
        features: The table afterwards, of the same kind as the one given.
        cost: What was paid, as a share of the gain.
    """

    _status: NDArray[np.uint8]
    cost: Vector
    _open_rows: Rows
    """Those whose search did not finish."""
    _open_bounds: Vector
    _numbers: dict[int, Numbers] = field(default_factory=dict)
    """The movable columns afterwards, by position, if they were asked for."""
    _codes: dict[int, Codes] = field(default_factory=dict)
    _has_proofs: bool = True
    _is_rational: bool = True
    features: Any = None

    @cached_property
    def status(self) -> NDArray[np.str_]:
        """Why each row did what it did."""
        return _STATUSES[self._status]

    @cached_property
    def moved(self) -> Flags:
        return self._has("moved", "moved_approximate", "failed")

    @cached_property
    def accepted(self) -> Flags:
        """The outcome afterwards."""
        return self._has("already_accepted", "moved", "moved_approximate", "carried")

    @cached_property
    def bound(self) -> Vector:
        """No accepted move costs less than this. Where the cheapest one was proven, it is `cost`.

        It is 0 for people who do not look for the cheapest move.
        """
        bound = np.where(self._has("too_costly"), 1.0, self.cost)
        bound[self._has("unreachable")] = np.inf
        bound[self._open_rows] = self._open_bounds
        return bound if self._is_rational else np.zeros(len(bound))

    @property
    def exact(self) -> bool:
        """False if a search may have missed a move, or a cheaper one."""
        return self._has_proofs and not len(self._open_rows)

    @property
    def _undecided(self) -> Flags:
        """The rejected rows that a search which ran to its end might let in."""
        undecided = np.zeros(len(self.cost), dtype=bool)
        undecided[self._open_rows] = True
        return undecided & ~self.accepted

    def _has(self, *statuses: str) -> Flags:
        return np.isin(_STATUSES, statuses)[self._status]

    def _counts(self) -> dict[str, int]:
        counts = np.bincount(self._status, minlength=len(_STATUSES)).tolist()
        return {name: n for name, n in zip(_core.STATUS_NAMES, counts, strict=True) if n}

    def _moves_of(self, rows: Rows) -> tuple[dict[int, Numbers], dict[int, Codes]]:
        numbers = {at: values[rows] for at, values in self._numbers.items()}
        return numbers, {at: codes[rows] for at, codes in self._codes.items()}

    def _take(self, kept: Flags) -> "Response":
        """Those rows, without their moves."""
        is_kept, places = kept[self._open_rows], np.cumsum(kept) - 1
        left_open = places[self._open_rows[is_kept]], self._open_bounds[is_kept]
        own = Response(self._status[kept], self.cost[kept], *left_open)
        return replace(own, _has_proofs=self._has_proofs, _is_rational=self._is_rational)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_status" not in state:
            # A pickle of version 0.1.0, which had no bounds.
            status = state["_codes"]
            rows = np.flatnonzero(np.isin(_STATUSES[status], ["not_found", "moved_approximate"]))
            own = Response(status, state["cost"], rows, np.zeros(len(rows)))
            state = vars(own) | {"features": state["features"], "_has_proofs": state["exact"]}
        vars(self).update(state)

    def __repr__(self) -> str:
        return f"Response({', '.join(f'{name}={n}' for name, n in self._counts().items())})"


def joined_responses(parts: Sequence[Response]) -> Response:
    """The rows of `parts`, without their moves."""
    starts = np.cumsum([0, *(len(part.cost) for part in parts)])
    return replace(
        parts[0],
        _status=np.concatenate([part._status for part in parts]),
        cost=np.concatenate([part.cost for part in parts]),
        _open_rows=np.concatenate(
            [p._open_rows + at for p, at in zip(parts, starts, strict=False)]
        ),
        _open_bounds=np.concatenate([part._open_bounds for part in parts]),
    )
