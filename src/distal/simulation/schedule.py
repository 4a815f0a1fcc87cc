"""Changes that wait for their time. The kernel makes them all, in the order of the calls."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.compiler.generate.intervening import (
    COLUMNS,
    FIRST,
    KIND,
    SETS,
    STEP,
    STOP,
    TABLES,
    VALUE,
)
from distal.equations import Place
from distal.simulation import access
from distal.simulation.arguments import Integers, require_memory
from distal.simulation.buffers import Sources, frozen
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


class _Changes(NamedTuple):
    rows: Integers
    entries: Integers


class _Table(NamedTuple):
    """Sorted by replica and step. The kernel moves each replica's cursor on."""

    changes: _Changes
    cursors: Integers

    @staticmethod
    def of(parts: list[_Changes], replicas: int) -> "_Table":
        none = _Changes(np.zeros(0, np.int64), np.zeros((0, COLUMNS), np.int64))
        rows, entries = map(np.concatenate, zip(none, *parts, strict=True))
        # A stable sort keeps simultaneous changes in order, and is quick on sorted runs.
        order = np.argsort(
            rows * (entries[:, STEP].max(initial=0) + 1) + entries[:, STEP], kind="stable"
        )
        edges = rows[order].searchsorted(np.arange(replicas + 1))
        return _Table(
            _Changes(rows[order], frozen(entries[order])), np.stack([edges[:-1], edges[1:]], 1)
        )

    def waiting(self) -> _Changes:
        rows, entries = self.changes
        is_waiting = np.arange(len(rows)) >= self.cursors[rows, 0]
        return _Changes(rows[is_waiting], entries[is_waiting])


class _State(NamedTuple):
    """It is replaced in one assignment, so that Ctrl-C can neither lose a change nor repeat one."""

    earlier: _Table
    later: _Table
    """The changes from recent calls. It is kept small, as it is sorted again after each."""
    unsorted: list[_Changes]


class Schedule:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.places: tuple[Place, ...] = ()
        """All that have ever had a change. An entry's `KIND` is its place among these."""
        self._state: _State | None = None

    def sources(self) -> Sources:
        def table(name: str) -> _Table:
            assert self._state is not None
            return (self._state.earlier, self._state.later)[TABLES.index(name)]

        return {
            "changes": lambda name: table(name).changes.entries,
            "change cursors": lambda name: table(name).cursors,
        }

    def add(self, events: Events) -> None:
        memory, place = self._memory, events.place
        size, values = memory.size(*place[:2]), events.values
        if place in memory.parameters:
            access.check_scheduled(memory, place, values, events.replaces)
        elements = memory.select(place, events.rows, events.elements).elements
        is_whole = events.elements is None and values.shape[1] == 1
        if elements is None or is_whole:
            elements = np.arange(1 if is_whole else size)[None]
        shape = len(events.rows), elements.shape[1]
        require_memory(150 * math.prod(shape), "The schedule", "Schedule one trial at a time.")
        entries = np.empty((*shape, COLUMNS), np.int64)
        entries[..., STEP], entries[..., SETS] = events.steps[:, None], events.replaces[:, None]
        entries[..., FIRST], entries[..., STOP] = elements, size if is_whole else elements + 1
        entries[..., VALUE] = np.ascontiguousarray(values, np.float64).view(np.int64)
        entries[..., KIND] = self._kind(place)
        self._append(_Changes(events.rows.repeat(shape[1]), entries.reshape(-1, COLUMNS)))

    def make_room(self, stops: Integers | None = None) -> None:
        """Sort the new changes in."""
        if self._state is None or not self._state.unsorted:
            return
        earlier, later, unsorted = self._state
        recent, replicas = [later.waiting(), *unsorted], len(later.cursors)
        if sum(len(part.rows) for part in recent) > 256 + 2 * math.isqrt(len(earlier.changes.rows)):
            earlier, recent = _Table.of([earlier.waiting(), *recent], replicas), []
        self._state = _State(earlier, _Table.of(recent, replicas), [])

    def reset(self, rows: Integers) -> None:
        self.make_room()
        for table in self._state[:2] if self._state else ():
            table.cursors[rows, 0] = table.cursors[rows, 1]

    def saved(self) -> Any:
        self.make_room()
        tables = [tuple(table.waiting()) for table in self._state[:2]] if self._state else []
        return {"places": [place[:2] for place in self.places], "changes": tables}

    def restore(self, saved: Any) -> None:
        if isinstance(saved, list):
            # Format 1 holds the events themselves.
            for events in saved:
                self.add(Events(**events | {"place": Place(*events["place"])}))
            return
        for name in saved["places"]:
            self._kind(Place(*name))
        for changes in saved["changes"]:
            self._append(_Changes(*changes))

    def _append(self, changes: _Changes) -> None:
        assert self._state is not None
        self._state.unsorted.append(changes)

    def _kind(self, place: Place) -> int:
        """On the first change of a place, make it one that the kernel can change."""
        memory = self._memory
        if self._state is None:
            replicas = len(memory.all_rows)
            self._state = _State(_Table.of([], replicas), _Table.of([], replicas), [])
        if place not in self.places:
            if place in memory.parameters:
                shape = len(memory.all_rows), memory.size(*place[:2])
                memory.changed_parameters.add(place)
                memory.pinned.add(place)
                memory.parameters[place] = np.broadcast_to(memory.parameters[place], shape).copy()
            elif (
                place.group in memory.wiring
                and place.symbol in memory.plan.projections[place.group].shared
            ):
                memory.unshare(place)
            self.places += (place,)
        return self.places.index(place)
