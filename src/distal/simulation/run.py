"""What happened in one call of `Simulation.run`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from distal import units
from distal.compiler.layout import STATUS, STOPPED
from distal.errors import ArgumentError, require_choice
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

    def __init__(self, engine: Engine, advance: Callable[[], Any]) -> None:
        self._memory, self._stream = engine.memory, engine.stream
        self._recorded = engine.recorders.spikes
        self._began, marks = self._memory.clocks.copy(), self._recorded.marks()
        self._first_part = self._stream.parts if self._stream else 0
        self._counts = advance()
        self._ended, self._marks = self._memory.clocks.copy(), (marks, self._recorded.marks())
        self.stopped = engine.memory.counters[:, STATUS] == STOPPED

    @property
    def elapsed(self) -> Any:
        """The time that each replica ran."""
        return units.attach(self._memory.grid.seconds(self._ended - self._began), units.SECOND)

    def counts(self, name: str) -> Integers:
        """Spikes by (replica, neuron). It needs no recorder."""
        cells = self._memory.layout.neurons[spiking_population(self._memory, name)].cells
        return np.array(self._counts[:, cells])

    def spikes(self, name: str) -> "pd.DataFrame":
        """The recorded spikes, as in `Simulation.spikes`."""
        name = spiking_population(self._memory, name)
        if self._stream and self._stream.parts > self._first_part:
            spikes = self._stream.spikes(name, self._first_part)
            began, ended = self._began[spikes.replica], self._ended[spikes.replica]
            spikes = spikes.take((spikes.step > began) & (spikes.step <= ended))
        else:
            spikes = self._recorded.of(name, *self._marks)
        return spikes.table(self._memory.grid)
