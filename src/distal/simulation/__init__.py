"""The running state: run, read, write, schedule and record."""

from distal.simulation.draws import Draws
from distal.simulation.options import default_threads, on_device
from distal.simulation.run import Run
from distal.simulation.selection import Record
from distal.simulation.simulation import Simulation

__all__ = ["Draws", "Record", "Run", "Simulation", "default_threads", "on_device"]
