"""What happened in one call of `Simulation.run`."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from distal import units
from distal.errors import ArgumentError, require_choice
from distal.runtime import tiles
from distal.simulation.arguments import Integers
from distal.simulation.engine import Engine
from distal.simulation.memory import Memory

if TYPE_CHECKING:
    import pandas as pd


def spiking_population(memory: Memory, name: str) -> str:
    populations = memory.plan.populations
    if not populations[require_choice(name, populations, "population")].model.spiking:
        raise ArgumentError(f"{name!r} does not spike. Give its model a threshold.")
    return name


class Run:
    stopped: NDArray[np.bool_]
    """For each replica, whether `until` came true."""

    def __init__(self, engine: Engine, began: Integers, marks: list[int], counts: Integers) -> None:
        self._memory, self._recorders, self._counts = engine.memory, engine.recorders, counts
        self._steps, self._marks = engine.memory.clocks - began, (marks, engine.recorders.marks())
        self.stopped = engine.memory.counters[:, tiles.STATUS] == tiles.STOPPED

    @property
    def elapsed(self) -> Any:
        """The time that each replica ran."""
        return units.attach(self._memory.grid.seconds(self._steps), units.SECOND)

    def counts(self, name: str) -> Integers:
        """Spikes by (replica, neuron). It needs no recorder."""
        cells = self._memory.layout.neurons[spiking_population(self._memory, name)].cells
        return self._counts[:, cells].copy()

    def spikes(self, name: str) -> "pd.DataFrame":
        """The recorded spikes, as in `Simulation.spikes`."""
        return self._recorders.spikes(spiking_population(self._memory, name), *self._marks)
