"""Read a table as people save it."""

from glim_rs.tables.read.table import read_table

__all__ = ["read_table"]
