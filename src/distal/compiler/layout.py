"""Where each value lies: in a replica's row of bytes or of counters, or in a synapse's record."""

from collections.abc import Iterable
from typing import NamedTuple

from distal import ir
from distal.compiler.model.plan import Plan
from distal.equations import Place

# The columns of `counters`. Spike queues and timetables add theirs after these.
CLOCK, END, STATUS, IDENTITY, REASON, DETAIL, UNCHECKED, FIXED_COUNTERS = range(8)
RUNNING, STOPPED, FAILED = range(3)
GROUP_BITS = 32
"""`REASON` holds a `Fault` above this many bits, and the number of the group in them."""

WIDEST_VECTOR = 64
"""In lanes."""
# Below this many neurons, a population is too short to fill vectors by itself.
_SMALL_POPULATION = 16
_CACHE_LINE = 64


class Field(NamedTuple):
    offset: int
    """In bytes."""
    size: int
    type: ir.Type
    room: int
    """The size with its padding."""

    @property
    def end(self) -> int:
        return self.offset + self.room * self.type.size


class Span(NamedTuple):
    first: int
    size: int

    @property
    def cells(self) -> slice:
        return slice(self.first, self.first + self.size)


class Record(NamedTuple):
    """The variables of one synapse. They lie side by side, so a spike finds them together."""

    fields: dict[str, Field]
    length: int
    in_columns: bool
    """Each variable has a column instead, at its offset times the room for synapses. That suits
    synapses that are swept in vectors."""


class Layout:
    """Variables come first in a row. The kernel's constants are appended to them."""

    def __init__(self, plan: Plan, replicas: float) -> None:
        """`replicas` only decides which way vectors run. No result depends on the layout."""
        largest = max(population.size for population in plan.populations.values())
        self.is_circuit = largest < _SMALL_POPULATION and replicas >= max(2, largest / 2)
        """Whether vectors run across replicas. Otherwise they run across neurons."""
        self.fields: dict[Place, Field] = {}
        self.length = 0
        for variable in sorted(plan.variables, key=lambda v: (-v.type.size, v.type.kind)):
            field = self.place_after(self.length, variable.size, variable.type)
            self.fields[variable.place], self.length = field, field.end
        self.neurons: dict[str, Span] = {}
        """Each population's place in tables that have a column for every neuron."""
        self.neuron_count = 0
        self.counters: dict[tuple[str, str], int] = {}
        for name, population in plan.populations.items():
            self.neurons[name] = Span(self.neuron_count, population.size)
            self.neuron_count += population.size
            if population.model.spike_times is not None:
                self._add_counters(name, "cursor")
        for name, link in plan.projections.items():
            if link.projection.is_delayed:
                self._add_counters(name, "head", "tail", "delay")

    def padding(self, size: int) -> int:
        """A loop over so many neurons may run on to a multiple of this, to fill its last vector."""
        if self.is_circuit or size < 3:
            return 1
        return 8 if size <= 8 else 16 if size <= 48 else WIDEST_VECTOR

    def place_after(self, length: int, size: int, type: ir.Type) -> Field:
        room = rounded_up(size, self.padding(size))
        if self.padding(size) == 1:
            return Field(rounded_up(length, type.size), size, type, room)
        # Arrays that lie a power of two apart compete for the same cache sets.
        gap = _CACHE_LINE * (room % 256 == 0)
        return Field(rounded_up(length, _CACHE_LINE) + gap, size, type, room)

    def _add_counters(self, group: str, *names: str) -> None:
        for name in names:
            self.counters[group, name] = FIXED_COUNTERS + len(self.counters)


def record_of(plan: Plan, projection: str) -> Record:
    types = {
        c: plan.storage.type_of(Place(projection, c)) for c in plan.projections[projection].columns
    }
    fields, length = {}, 0
    for name, type in sorted(types.items(), key=lambda item: -item[1].size):
        fields[name] = Field(length, 1, type, 1)
        length += type.size
    length = rounded_up(length, max((t.size for t in types.values()), default=1))
    return Record(fields, length, in_columns=bool(plan.projections[projection].sweep))


def joined(fields: Iterable[Field]) -> list[Field]:
    """With neighbours of one type taken as one, together with any gap between them."""
    runs: list[Field] = []
    for field in sorted(fields):
        if runs and runs[-1].type == field.type and field.offset - runs[-1].end <= 2 * _CACHE_LINE:
            start = runs.pop().offset
            count = (field.end - start) // field.type.size
            field = Field(start, count, field.type, count)
        runs.append(field)
    return runs


def row_length(end: int) -> int:
    """Whole cache lines, so that no two threads write to one."""
    return rounded_up(end, _CACHE_LINE)


def rounded_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
