"""Tables: reading them, one view of arrays and frames, and streams of batches."""

from glim_rs.tables.of_polars import stacked
from glim_rs.tables.table import Table
from glim_rs.tables.types import Codes, Flags, Floats, Rows, Vector, as_floats
from glim_rs.tables.viewing import as_table, column_or_values, is_frame

__all__ = [
    "Codes",
    "Flags",
    "Floats",
    "Rows",
    "Table",
    "Vector",
    "as_floats",
    "as_table",
    "column_or_values",
    "is_frame",
    "stacked",
]
