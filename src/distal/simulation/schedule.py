"""Changes that wait for their time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.equations import Place
from distal.errors import ArgumentError
from distal.runtime import tiles
from distal.simulation.arguments import Integers, require_memory
from distal.simulation.memory import Memory
from distal.units import Floats


@dataclass
class Events:
    """Changes to one variable or parameter. Each array has one entry or row an event."""

    place: Place
    replaces: NDArray[np.bool_]
    rows: Integers
    steps: Integers
    elements: Integers | None
    values: Floats

    @property
    def form(self) -> tuple[int | None, int]:
        return None if self.elements is None else self.elements.shape[1], self.values.shape[1]

    def followed_by(self, later: "Events") -> "Events":
        arrays = {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        joined: Any = {k: np.concatenate([v, getattr(later, k)]) for k, v in arrays.items()}
        return replace(self, **joined)

    def take(self, which: Integers) -> "Events":
        elements = None if self.elements is None else self.elements[which]
        parts = self.rows[which], self.steps[which], elements, self.values[which]
        return Events(self.place, self.replaces[which], *parts)


class Schedule:
    """The kernel itself changes neurons' variables, from a table sorted by replica and step.

    Parameters, synapses and bounded variables need more work than a store, so for those a replica
    leaves the kernel, and the change is made by the same code as a write.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.changes = np.zeros((0, 3), np.int64)
        self.amounts = np.zeros(0)
        self._rows = np.zeros(0, np.int64)
        self._unsorted: list[tuple[Integers, Integers, Floats]] = []
        self.on_host: list[Events] = []

    def add(self, events: Events) -> None:
        memory, place = self._memory, events.place
        if not memory.is_plain(place):
            if events.elements is not None and (np.diff(np.sort(events.elements)) == 0).any():
                raise ArgumentError(f"An event on {place.symbol} repeats an index. Give each once.")
            self._add_on_host(events)
            return
        field = memory.layout.fields[place[:2]]
        elements = np.arange(field.size) if events.elements is None else events.elements
        shape = len(events.rows), elements.shape[-1]
        require_memory(100 * shape[0] * shape[1], "The schedule", "Schedule one trial at a time.")
        changes, amounts = np.empty((*shape, 3), np.int64), np.empty(shape)
        changes[..., tiles.STEP] = events.steps[:, None]
        changes[..., tiles.CELL] = field.offset + elements
        changes[..., tiles.REPLACES], amounts[:] = events.replaces[:, None], events.values
        self._unsorted.append(
            (events.rows.repeat(shape[1]), changes.reshape(-1, 3), amounts.ravel())
        )

    def _add_on_host(self, events: Events) -> None:
        """Calls of the same form are joined, since every stop looks through all that are apart."""
        same = [k for k, other in enumerate(self.on_host) if other.place == events.place]
        if same and self.on_host[same[-1]].form == events.form:
            self.on_host[same[-1]] = self.on_host[same[-1]].followed_by(events)
        else:
            self.on_host.append(events)

    def sort(self) -> None:
        """Merge new changes into the table, and drop those that were made."""
        if not self._unsorted:
            return
        counters, waiting = self._memory.counters, self._waiting()
        old = self._rows[waiting], self.changes[waiting], self.amounts[waiting]
        rows, changes, amounts = map(np.concatenate, zip(old, *self._unsorted, strict=True))
        # A stable sort keeps simultaneous changes in the order of the calls, and is quick on the
        # sorted runs that it is given here.
        steps = changes[:, tiles.STEP]
        order = np.argsort(rows * (steps.max(initial=0) + 1) + steps, kind="stable")
        self._rows, self.changes, self.amounts = rows[order], changes[order], amounts[order]
        edges = self._rows.searchsorted(np.arange(len(counters) + 1))
        counters[:, tiles.NEXT_CHANGE], counters[:, tiles.LAST_CHANGE] = edges[:-1], edges[1:]
        self._unsorted = []

    def pending(self) -> list[Events]:
        """Everything that is still to come, in a form that `add` takes back."""
        self.sort()
        waiting, found = self._waiting(), []
        for (group, name), field in self._memory.layout.fields.items():
            cells = self.changes[:, tiles.CELL] - field.offset
            if len(own := np.flatnonzero(waiting & (cells >= 0) & (cells < field.size))):
                steps, replaces = (self.changes[own, k] for k in (tiles.STEP, tiles.REPLACES))
                parts = self._rows[own], steps, cells[own, None], self.amounts[own, None]
                found.append(Events(Place(group, name), replaces > 0, *parts))
        return found + self.on_host

    def _waiting(self) -> NDArray[np.bool_]:
        cursors = self._memory.counters[self._rows, tiles.NEXT_CHANGE]
        return np.asarray(np.arange(len(self._rows)) >= cursors)

    def drop(self, rows: Integers) -> None:
        self.sort()
        counters = self._memory.counters
        counters[rows, tiles.NEXT_CHANGE] = counters[rows, tiles.LAST_CHANGE]
        kept = (events.take(np.flatnonzero(~np.isin(events.rows, rows))) for events in self.on_host)
        self.on_host = [events for events in kept if len(events.rows)]

    def make_host_changes(self, active: Integers, ends: Integers) -> Integers:
        """Make those that are due in the active replicas; return when each must next stop."""
        clocks, stops = np.full(len(ends), -1), ends.copy()
        clocks[active] = self._memory.clocks[active]
        for number, events in enumerate(self.on_host):
            while len(due := np.flatnonzero(events.steps <= clocks[events.rows])):
                # One event a replica at a time, as a later one may build on an earlier.
                now = due[np.unique(events.rows[due], return_index=True)[1]]
                change = events.take(now)
                events = events.take(np.delete(np.arange(len(events.rows)), now))
                self.on_host[number] = events
                self._make(change)
            np.minimum.at(stops, events.rows, events.steps)
        self.on_host = [events for events in self.on_host if len(events.rows)]
        return stops

    def _make(self, events: Events) -> None:
        memory, place = self._memory, events.place
        selection = memory.select(place, events.rows, events.elements)
        values = events.values
        if not events.replaces.all():
            values = values + np.where(events.replaces[:, None], 0, memory.read(place, selection))
        if place.name in memory.plan.names.models[place.group].limits:
            values = np.clip(values, *memory.bounds(place, selection))
        memory.write(place, selection, values, f"The scheduled value of {place.symbol}")
