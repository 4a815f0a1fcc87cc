"""Other people's file formats."""

from distal.io.tables import Table, read_table

__all__ = ["Table", "read_table"]
