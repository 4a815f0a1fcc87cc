"""All the values of a simulation, and where they lie."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from distal.compiler import Field, Layout, Plan, record_of
from distal.compiler.layout import CLOCK, FIXED_COUNTERS, IDENTITY, UNCHECKED, row_length
from distal.compiler.model.symbols import STEPS_PER_SECOND, is_draw
from distal.devices import Device
from distal.equations import DT, TIME, Place, Role, evaluate
from distal.runtime.philox import stream_key
from distal.simulation.arguments import Grid, Integers, require_memory
from distal.simulation.buffers import Buffers, Sources, frozen
from distal.simulation.draws import to_normal, uniforms
from distal.simulation.kernels import Kernels
from distal.simulation.wiring import ROLES, Tables, Wiring

Array = NDArray[Any]


@dataclass(frozen=True)
class Selection:
    """Some elements of a group in some replicas. Synapses are numbered as they are stored."""

    group: str
    rows: Integers
    elements: Integers | None = None
    """Shaped (1 or rows, elements); None is all of them."""

    def of(self, array: Array) -> Array:
        """The selected part of a (replica, element) array. An axis of length 1 stays as it is."""
        if self.elements is None or array.shape[1] == 1:
            return np.asarray(array) if len(array) == 1 else array[self.rows]
        return np.asarray(array[self.rows[:, None] if len(array) > 1 else 0, self.elements])

    def put(self, array: Array, values: Array) -> None:
        array[self.rows if self.elements is None else (self.rows[:, None], self.elements)] = values


class Memory:
    def __init__(
        self,
        plan: Plan,
        grid: Grid,
        seed: int,
        identities: Integers,
        device: Device,
        drawn: Mapping[str, Tables] | None = None,
    ) -> None:
        self.grid, self.seed, self.identities = grid, seed, identities
        self.initial_seed = seed
        """A copy with new noise keeps the initial values, as it keeps the wiring."""
        self.plan, self.device = plan, device
        self.layout = Layout(plan, len(identities) if device.name == "cpu" else np.inf)
        self.kernels = Kernels(plan, self.layout, device)
        self.all_rows = np.arange(count := len(identities))
        device.require_room(self.estimate_bytes())
        require_memory(self.estimate_bytes(), "The simulation", "Use fewer replicas at a time.")
        self.state = device.zeros((count, row_length(self.layout.length + 1)), np.uint8)
        columns = FIXED_COUNTERS + len(self.layout.counters)
        self.counters = np.zeros((count, columns), np.int64, device.counter_order)
        self.counters[:, IDENTITY], self.counters[:, UNCHECKED] = identities, 1
        self.parameters = {
            Place(group, name): np.array(constant.value, np.float64, ndmin=2)
            for group, model in plan.names.models.items()
            for name, constant in model.constants.items()
        }
        """Shaped (1 or replicas, 1 or neurons)."""
        self.pinned: set[Place] = set()
        """The parameters that the kernel may change, and that must keep a value for each neuron."""
        self.changed_parameters: set[Place] = set()
        self.sums_are_stale = True
        self.wiring = {
            n: Wiring(p, grid, seed, identities) for n, p in plan.names.projections.items()
        }
        for name, tables in (drawn or {}).items():
            self.wiring[name].tables = tables
        self.synapses: dict[str, Any] = {}
        """For each projection, a row of records for each replica."""
        for name, projection in plan.projections.items():
            self._allocate_synapses(name)
            for variable, value in projection.fresh_frame.items():
                self.view(Place(name, variable))[:] = value
            if plan.needs_wiring(name):
                self.wiring[name].draw()
        self._times = frozen(np.array([grid.dt, grid.steps_per_second]))

    @property
    def clocks(self) -> Integers:
        return self.counters[:, CLOCK]

    def sources(self) -> Sources:
        of_wiring = {
            role: lambda name, get=get: get(self.wiring[name]) for role, get in ROLES.items()
        }
        return of_wiring | {
            "state": lambda _: self.state,
            "counters": lambda _: self.counters,
            "grid": lambda _: self._times,
            "synapses": lambda name: self.synapses[name],
            "parameter": lambda name: self.parameters[_places(name)[0]],
            "varies": lambda names: -int(self.varies(_places(names))),
            "key": lambda stream: stream_key(self.seed, stream),
        }

    def run(self, kernel: Any, rows: Integers, given: Mapping[str, Any] | None = None) -> None:
        """A kernel that needs nothing beyond this memory and the buffers given."""
        buffers = Buffers(self.sources(), {"rows": np.ascontiguousarray(rows), **(given or {})})
        self.device.run(kernel, buffers, len(rows))

    def varies(self, parameters: Iterable[Place]) -> bool:
        """Between neurons."""
        return any(self.parameters[place].shape[1] > 1 for place in parameters)

    def lengthen_rows(self, length: int) -> None:
        """Make room for a kernel's constants. It also aligns the rows again after a copy."""
        state = self.device.zeros((len(self.state), max(length, 64)), np.uint8)
        words = -(-self.layout.length // 8)
        old, new = (self.device.view(rows, 0, words, np.int64, 8) for rows in (self.state, state))
        new[:] = old
        self.state = state

    def estimate_bytes(self) -> float:
        count, plan = len(self.identities), self.plan
        total = float(count * (self.layout.length + 9 * self.layout.neuron_count))
        for name, link in plan.projections.items():
            if plan.needs_wiring(name):
                projection, backwards = link.projection, bool(link.deliveries["post"].at_synapse)
                indices = 4 * (1 + 2 * backwards + projection.delays_vary)
                each = (
                    indices * (count if projection.random else 1)
                    + count * record_of(plan, name).length
                )
                total += projection.expected_count() * each
        return total

    def work_per_step(self) -> int:
        """At most the values that one replica's step touches."""
        drawn = (wiring for wiring in self.wiring.values() if wiring.is_drawn)
        return self.layout.length // 8 + sum(wiring.capacity for wiring in drawn)

    def size(self, group: str, name: str = "") -> int:
        """The length of the element axis."""
        if group not in self.wiring:
            return self.plan.populations[group].size
        return 1 if Place(group, name) in self.parameters else self.wiring[group].capacity

    def select(self, place: Place, rows: Integers, elements: Integers | None = None) -> Selection:
        """A selection from indices as users count them."""
        wiring = self.wiring.get(place.group)
        if wiring and place not in self.parameters and (order := wiring.tables.order) is not None:
            elements = Selection(place.group, rows, elements).of(order)
        return Selection(place.group, rows, elements)

    def indices(self, selection: Selection) -> Integers:
        if selection.elements is None:
            return np.arange(self.size(selection.group))[None]
        return selection.elements

    def exists(self, place: Place, selection: Selection) -> Array:
        """False where a replica has fewer synapses than the widest."""
        wiring = self.wiring.get(place.group)
        if wiring is None or place in self.parameters or wiring.counts.min() == wiring.capacity:
            return np.ones((1, 1), dtype=bool)
        return np.asarray(self.indices(selection) < selection.of(wiring.counts))

    def cells(self, selection: Selection, side: str) -> Integers:
        wiring = self.wiring[selection.group]
        return selection.of(wiring.sources if side == "pre" else wiring.tables.targets)

    def view(self, place: Place) -> Any:
        """The stored (replica, element) array, on the device."""
        if field := self.layout.fields.get(place.home):
            return self.field_view(field)
        record, count = record_of(self.plan, place.group), self.wiring[place.group].capacity
        offset, _, type, _ = record.fields[place.name]
        step = record.length
        if record.in_columns:
            offset, step = offset * self._room(place.group), type.size
        return self.device.view(self.synapses[place.group], offset, count, type.dtype, step)

    def field_view(self, field: Field) -> Any:
        offset, size, type, _ = field
        return self.device.view(self.state, offset, size, type.dtype, type.size)

    def stored_places(self) -> list[Place]:
        """Those that make up the state. The others are computed again before each use."""
        links = self.plan.projections.items()
        columns = [Place(name, column) for name, link in links for column in link.columns]
        return [variable.place for variable in self.plan.variables if variable.is_state] + columns

    def unshare(self, trace: Place) -> None:
        """Keep a trace for each synapse from now on, where it was kept for each neuron."""
        link = self.plan.projections[trace.group]
        expanded = self.evaluate(
            link.shared[trace.symbol].symbol, Selection(trace.group, self.all_rows)
        )
        old = {name: self.view(Place(trace.group, name)) for name in link.columns}
        self.plan = self.plan.unsharing(trace)
        self.kernels = Kernels(self.plan, self.layout, self.device)
        self._allocate_synapses(trace.group)
        for name in self.plan.projections[trace.group].columns:
            self.view(Place(trace.group, name))[:] = old.get(name, expanded)

    def evaluate(self, expression: sympy.Expr, selection: Selection) -> Any:
        """On the host, for initial values and for the checks on what users write."""
        return evaluate(expression, lambda symbol: self._lookup(symbol, selection))

    def _room(self, name: str) -> int:
        """For synapses, in a replica's row. Long columns start on a cache line."""
        count = max(1, self.wiring[name].capacity)
        return count if count < 256 else count + -count % 16

    def _allocate_synapses(self, name: str) -> None:
        length = self._room(name) * record_of(self.plan, name).length
        self.synapses[name] = self.device.zeros((len(self.identities), length), np.uint8)

    def _lookup(self, symbol: sympy.Symbol, selection: Selection) -> Any:
        if symbol in (DT, STEPS_PER_SECOND):
            return self._times[int(symbol != DT)]
        if symbol == TIME:
            return self.grid.seconds(self.clocks[selection.rows, None])
        place = Place.of(symbol)
        if place.side and selection.group in self.wiring:
            selection = Selection(place.group, selection.rows, self.cells(selection, place.side))
        if place.role is Role.INDEX or is_draw(symbol):
            own = place.group == selection.group
            elements = self.indices(selection) if own else np.zeros((1, 1), np.int64)
            if place.role is Role.INDEX:
                return elements.astype(np.float64)
            key = stream_key(self.initial_seed, f"{place.group}.{place.name}")
            drawn = uniforms(key, elements, self.identities[selection.rows, None], 0)
            return drawn if place.role is Role.UNIFORM else to_normal(drawn)
        stored = self.parameters.get(place.home)
        return selection.of(self.view(place) if stored is None else stored).astype(np.float64)


@lru_cache(maxsize=4096)
def _places(names: str) -> tuple[Place, ...]:
    return tuple(Place(*name.split(".", 1)) for name in names.split())
