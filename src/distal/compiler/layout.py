"""Where each value lies in a replica's row of state, and in its row of counters."""

from typing import NamedTuple

import numpy as np

from distal.compiler.plan import Plan
from distal.runtime import tiles

TILE_WIDTH = 64
# Below this many neurons, a population is too short to fill vectors by itself.
_SMALL_POPULATION = 16
_ALIGNMENT = 16


class Field(NamedTuple):
    offset: int
    size: int

    @property
    def cells(self) -> slice:
        return slice(self.offset, self.offset + self.size)


class Layout:
    """Variables come first. A `Program` appends the constants that it hoists."""

    def __init__(self, plan: Plan, replicas: float) -> None:
        """No result depends on the layout, and `replicas` matters only if they are very few."""
        self.real = np.dtype(plan.precision)
        populations = plan.populations
        largest = max(population.size for population in populations.values())
        tiled = largest < _SMALL_POPULATION and replicas >= largest / 2
        self.width = TILE_WIDTH if tiled else 1
        """Replicas side by side in a tile. With 1, vectors run across neurons instead."""
        self.fields: dict[tuple[str, str], Field] = {}
        self.length = 0
        self.neurons: dict[str, Field] = {}
        """Each population's place in tables that have a column for every neuron."""
        self.neuron_count = 0
        self.counters: dict[tuple[str, str], int] = {}
        for name, population in populations.items():
            for variable in (*population.model.variables, *population.hidden):
                self._add(name, variable, population.size)
            self.neurons[name] = Field(self.neuron_count, population.size)
            self.neuron_count += population.size
            if population.model.spike_times is not None:
                self._add_counters(name, "cursor")
        for name, projection in plan.projections.items():
            for variable in projection.fresh_frame:
                self._add(name, variable, 1)
            for place in projection.shareable.values():
                self._add(name, place.name, projection.ends[place.side].size)
            if projection.projection.is_delayed:
                self._add_counters(name, "head", "tail", "delay")

    def padded(self, size: int) -> int:
        """The cells that a field takes. Loops may run over all, to end on a whole vector."""
        if self.width > 1 or size < 3:
            return size
        return aligned(size) if size > 8 else 4 if size <= 4 else 8

    def place_after(self, length: int, size: int) -> tuple[Field, int]:
        """A new field, and the length of the row with it."""
        if self.width == 1 and size >= _ALIGNMENT:
            # Arrays that lie a power of two apart compete for the same cache sets.
            length = aligned(length) + _ALIGNMENT * (aligned(size) % 256 == 0)
        return Field(length, size), length + self.padded(size)

    def _add(self, group: str, name: str, size: int) -> None:
        self.fields[group, name], self.length = self.place_after(self.length, size)

    def _add_counters(self, group: str, *names: str) -> None:
        for name in names:
            self.counters[group, name] = tiles.FIXED_COUNTERS + len(self.counters)


def aligned(length: int) -> int:
    """Rounded up to a whole number of cache lines, in either precision."""
    return -(-length // _ALIGNMENT) * _ALIGNMENT
