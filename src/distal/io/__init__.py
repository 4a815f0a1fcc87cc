"""Other people's file formats."""

from distal.io.export import to_neo, write_nwb
from distal.io.tables import Table, read_table
from distal.io.trains import read_trains
from distal.io.trials import read_trials

__all__ = ["Table", "read_table", "read_trains", "read_trials", "to_neo", "write_nwb"]
