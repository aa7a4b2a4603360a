"""A table with columns that were computed for it."""

from collections.abc import Mapping
from typing import Any, Self

import polars as pl

from glim_rs.checks import Key
from glim_rs.tables.of_polars import PolarsTable
from glim_rs.tables.table import NewLevels, NewNumbers, Table
from glim_rs.tables.types import Flags, Rows, Vector


class ExtendedTable(PolarsTable):
    """The added columns come last. What goes back to the user is without them."""

    def __init__(self, table: Table, added: Mapping[Key, Vector]) -> None:
        own = {str(key): table.series(at) for at, key in enumerate(table.keys)}
        frame = pl.DataFrame(own | {str(key): values for key, values in added.items()})
        super().__init__(frame, [*table.keys, *added])
        self._table, self._added = table, added
        self.source, self._markers = table.source, table._markers

    @property
    def given_keys(self) -> list[Key]:
        return self._table.given_keys

    def _take(self, rows: Rows | Flags) -> Table:
        added = {key: values[rows] for key, values in self._added.items()}
        return ExtendedTable(self._table.take(rows), added)

    def detached(self) -> Self:
        return type(self)(self._table.detached(), self._added)

    def replaced(self, numbers: NewNumbers, levels: NewLevels, widened: set[int]) -> Any:
        own = {at: new for at, new in numbers.items() if at < len(self._table.keys)}
        return self._table.replaced(own, levels, widened & own.keys())
