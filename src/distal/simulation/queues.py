"""Spikes that are on their way: those in delay lines, and those given in advance."""

from typing import Any

import numpy as np

from distal.errors import ArgumentError
from distal.simulation.arguments import Integers
from distal.simulation.buffers import Sources, frozen
from distal.simulation.memory import Memory
from distal.units import Floats


class Queues:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.rings: dict[str, Any] = {}
        self.cursors: dict[str, Any] = {}
        """Beside each queued spike whose synapses have their own delays, how far it has got."""
        self.timetables = {
            name: self._timetable(name, population.model.spike_times)
            for name, population in memory.plan.populations.items()
            if population.model.spike_times is not None
        }
        for name, plan in memory.plan.projections.items():
            if plan.projection.is_delayed:
                self._counter(name, "delay")[:] = self._longest_delay(name)
                self.rings[name] = memory.device.zeros((len(memory.identities), 1), np.int64)
            if plan.projection.delays_vary:
                self.cursors[name] = memory.device.zeros(self.rings[name].shape, np.int64)
        self.make_room()

    def sources(self) -> Sources:
        return {
            "queue": lambda name: self.rings[name],
            "queue cursors": lambda name: self.cursors[name],
            "timetable": lambda name: self.timetables[name],
        }

    def make_room(self, stops: Integers | None = None) -> None:
        """Let each ring take a spike from every source, with as much to spare."""
        for name, ring in self.rings.items():
            head, tail = self._counter(name, "head"), self._counter(name, "tail")
            needed = int((tail - head).max()) + 2 * self._sources(name)
            if needed > ring.shape[1]:
                # Entry p lies at p modulo the length, so whole copies leave each in its place.
                grown = np.tile(np.asarray(ring), (1 << needed.bit_length()) // ring.shape[1])
                if name in self.cursors:
                    self.cursors[name] = self._memory.device.zeros(grown.shape, np.int64)
                self.rings[name] = self._memory.device.send(grown)

    def saved(self) -> Any:
        return {name: self._in_flight(name) for name in self.rings}

    def _in_flight(self, name: str) -> Integers:
        """Rows of (replica, step of the last arrival, source neuron), oldest first."""
        ring, head, tail = (
            self.rings[name],
            self._counter(name, "head"),
            self._counter(name, "tail"),
        )
        rows, ranks = np.nonzero(np.arange(ring.shape[1]) < (tail - head)[:, None])
        entries = ring[rows, (head[rows] + ranks) % ring.shape[1]]
        return np.stack([rows, *np.divmod(entries, self._sources(name))], axis=1)

    def restore(self, saved: Any) -> None:
        for name, table in self.timetables.items():
            self._counter(name, "cursor")[:] = table[:, 0].searchsorted(
                self._memory.clocks, "right"
            )
        for name, spikes in saved.items():
            rows, steps, neurons = spikes.T
            self._counter(name, "tail")[:] = np.bincount(rows, minlength=len(self._memory.state))
            self.make_room()
            ranks = np.arange(len(rows)) - rows.searchsorted(rows)
            self.rings[name][rows, ranks] = steps * self._sources(name) + neurons

    def _longest_delay(self, name: str) -> Integers:
        memory, delay = self._memory, self._memory.plan.projections[name].projection.delay
        if isinstance(delay, float):
            return memory.grid.steps_in(delay, f"The delay of {name!r}")
        return np.asarray(memory.wiring[name].tables.delays).max(axis=1, initial=0)  # type: ignore[no-any-return]

    def _sources(self, name: str) -> int:
        return self._memory.plan.projections[name].ends["pre"].size

    def reset(self, rows: Integers) -> None:
        for name in self.rings:
            self._counter(name, "head")[rows] = self._counter(name, "tail")[rows]

    def _counter(self, group: str, name: str) -> Integers:
        return self._memory.counters[:, self._memory.layout.counters[group, name]]

    def _timetable(self, name: str, trains: list[Floats]) -> Integers:
        what = f"A spike time of {name!r}"
        steps = self._memory.grid.steps_in(np.concatenate(trains), what)
        neurons = np.repeat(np.arange(len(trains)), [len(train) for train in trains])
        table = np.unique(np.stack([steps, neurons], axis=1), axis=0)
        if len(table) < len(steps):
            raise ArgumentError(f"{what} is repeated. A neuron can fire once a step.")
        if (steps == 0).any():
            raise ArgumentError(f"{what} is 0. A spike ends a step, so the earliest time is dt.")
        return frozen(np.concatenate([table, [[2**62, 0]]]))
