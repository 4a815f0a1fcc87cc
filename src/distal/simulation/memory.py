"""All the values of a simulation, and the reading and writing of them between runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from distal.compiler import INDEX, Layout, Plan, is_draw
from distal.equations import DT, TIME, Place, evaluate
from distal.errors import ArgumentError
from distal.runtime import tiles
from distal.runtime.philox import stream_key
from distal.simulation.arguments import Grid, Integers, require_memory
from distal.simulation.devices import Device
from distal.simulation.draws import to_normal, uniforms
from distal.simulation.wiring import Tables, Wiring
from distal.units import Floats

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
        self.layout = Layout(self.plan, len(identities) if device.name == "cpu" else np.inf)
        self.all_rows = np.arange(count := len(identities))
        device.admit(self.layout.neuron_count, self.estimate_bytes())
        require_memory(self.estimate_bytes(), "The simulation", "Use fewer replicas at a time.")
        self.state = device.zeros((count, self.layout.length), self.layout.real)
        self.counters = np.zeros(
            (count, tiles.FIXED_COUNTERS + len(self.layout.counters)),
            np.int64,
            device.counter_order,
        )
        self.counters[:, tiles.IDENTITY] = identities
        self.parameters = {
            Place(group, name): np.array(constant.value, ndmin=2)
            for group, model in self.plan.names.models.items()
            for name, constant in model.constants.items()
        }
        self.changed_parameters: set[Place] = set()
        self.sums_are_stale = True
        self.wiring = {
            n: Wiring(p, grid, seed, identities) for n, p in plan.names.projections.items()
        }
        for name, tables in (drawn or {}).items():
            self.wiring[name].tables = tables
        self.synapses: dict[str, Any] = {}
        """For each projection a row a replica, with each synapse's columns side by side."""
        for name, projection in self.plan.projections.items():
            self._allocate_synapses(name)
            self._renew_frame(name, self.all_rows)
            if projection.needs_wiring:
                self.wiring[name].draw()
        for group in self.plan.names.models:
            self._check_parameters(group)

    @property
    def clocks(self) -> Integers:
        return self.counters[:, tiles.CLOCK]

    def estimate_bytes(self) -> float:
        count, item = len(self.identities), self.layout.real.itemsize
        total = float(count * (self.layout.length * item + 9 * self.layout.neuron_count))
        for plan in (plan for plan in self.plan.projections.values() if plan.needs_wiring):
            indices = 1 + 2 * bool(plan.at_synapse["post"]) + plan.projection.delays_vary
            each = 4 * indices * (count if plan.projection.random else 1)
            total += plan.projection.expected_count() * (each + count * item * len(plan.columns))
        return total

    def size(self, group: str, name: str = "") -> int:
        """The length of the element axis."""
        if group not in self.wiring:
            return self.plan.populations[group].size
        return 1 if Place(group, name) in self.parameters else self.wiring[group].capacity

    def is_plain(self, place: Place) -> bool:
        """Whether a store is all that it takes to change it, so that the kernel can do so."""
        bounded = place.name in self.plan.names.models[place.group].limits
        return not (place in self.parameters or place.group in self.wiring or bounded)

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
        if field := self.layout.fields.get(place[:2]):
            return self.state[:, field.cells]
        columns = self.plan.projections[place.group].columns
        return self.synapses[place.group][:, columns.index(place.name) :: len(columns)]

    def evaluate(self, expression: sympy.Expr, selection: Selection, known: Any = None) -> Any:
        return evaluate(expression, lambda symbol: self._lookup(symbol, selection), known)

    def read(self, place: Place, selection: Selection) -> Array:
        if place in self.parameters:
            values = selection.of(self.parameters[place])
        else:
            values = self.evaluate(self.plan.reading(*place[:2]), selection)
        width = self.size(*place[:2]) if selection.elements is None else selection.elements.shape[1]
        dtype = np.float64 if place in self.parameters else self.layout.real
        result = np.empty((len(selection.rows), width), dtype)
        result[:] = values
        if not (exists := self.exists(place, selection)).all():
            np.copyto(result, np.nan, where=~exists)
        return result

    def write(self, place: Place, selection: Selection, values: Floats, what: str) -> None:
        """Nothing changes if the values are refused."""
        exists = self.exists(place, selection)
        self.require_finite(np.where(exists, values, 0), what)
        self.sums_are_stale = True
        if place in self.parameters:
            self._write_parameter(place, selection, values)
            return
        if place.name in self.plan.names.models[place.group].limits:
            self._require_within_bounds(place, selection, np.where(exists, values, np.nan), what)
        if place.group in self.wiring:
            self.rebase(place.group, selection.rows)
            if self._write_shared_trace(place, selection, values):
                return
        selection.put(self.view(place), np.where(exists, values, 0))

    def require_finite(self, values: Floats, what: str) -> None:
        if not (usable := abs(values) <= np.finfo(self.layout.real).max).all():
            raise ArgumentError(f"{what} must be finite, but holds {values[~usable].flat[0]}.")

    def rebase(self, name: str, rows: Integers) -> None:
        """Store the true values of a projection's variables, and start a new frame."""
        plan = self.plan.projections[name]
        if not plan.fresh_frame:
            return
        rows = np.unique(rows[self.view(Place(name, "#age"))[rows, 0] > 0])
        if not len(rows):
            return
        for side, block in plan.rebase.items():
            # With a side, the elements are that side's neurons, and no synapse is looked at.
            selection = Selection(plan.ends[side].name if side else name, rows)
            known: dict[Any, Any] = {}
            for target, value in block.assignments:
                known[target] = self.evaluate(value, selection, known)
            for target in block.stored():
                selection.put(self.view(Place.of(target)), known[target])
        self._renew_frame(name, rows)

    def _allocate_synapses(self, name: str) -> None:
        length = self.wiring[name].capacity * len(self.plan.projections[name].columns)
        self.synapses[name] = self.device.zeros((len(self.identities), length), self.layout.real)

    def _renew_frame(self, name: str, rows: Integers) -> None:
        for variable, value in self.plan.projections[name].fresh_frame.items():
            self.view(Place(name, variable))[rows] = value

    def _lookup(self, symbol: sympy.Symbol, selection: Selection) -> Any:
        if symbol == DT:
            return self.grid.dt
        if symbol == TIME:
            return self.grid.seconds(self.clocks[selection.rows, None])
        place = Place.of(symbol)
        if place.side and selection.group in self.wiring:
            selection = Selection(place.group, selection.rows, self.cells(selection, place.side))
        if place.name == INDEX or is_draw(symbol):
            own = place.group == selection.group
            elements = self.indices(selection) if own else np.zeros((1, 1), np.int64)
            if place.name == INDEX:
                return elements.astype(np.float64)
            key = stream_key(self.initial_seed, f"{place.group}.{place.name}")
            drawn = uniforms(key, elements, self.identities[selection.rows, None], 0)
            return drawn if place.name.startswith("#uniform") else to_normal(drawn)
        stored = self.parameters.get(place._replace(side=""))
        return selection.of(self.view(place) if stored is None else stored).astype(np.float64)

    def _write_parameter(self, place: Place, selection: Selection, values: Floats) -> None:
        old = self.parameters[place]
        uniform = old.shape[1] == values.shape[1] == 1 and selection.elements is None
        if uniform and len(values) == 1 and np.array_equal(selection.rows, self.all_rows):
            new = np.array(values)
        else:
            new = np.empty((len(self.identities), 1 if uniform else self.size(*place[:2])))
            new[:] = old
            selection.put(new, values)
        self.parameters[place] = new[:, :1].copy() if (new == new[:, :1]).all() else new
        try:
            self._check_parameters(place.group)
            new = self.parameters[place]
        finally:
            self.parameters[place] = old
        if place.group in self.wiring:
            changed = np.broadcast_to((new != old).any(axis=1), self.all_rows.shape)
            self.rebase(place.group, np.flatnonzero(changed))
        self.parameters[place] = new
        self.changed_parameters.add(place)

    def _check_parameters(self, group: str) -> None:
        names, everyone = self.plan.names, Selection(group, self.all_rows)
        if group not in self.wiring and (seconds := names.refractory_time(group)) is not None:
            self.grid.steps_in(
                self.evaluate(seconds, everyone), f"The refractory time of {group!r}"
            )
        for name in names.models[group].limits:
            low, high = self.bounds(Place(group, name), everyone)
            if np.any(low > high):
                raise ArgumentError(
                    f"The lower bound of {group}.{name} is above the upper. Swap them."
                )

    def bounds(self, place: Place, selection: Selection) -> list[Any]:
        ends = zip(self.plan.names.bounds(place.symbol), (-np.inf, np.inf), strict=True)
        return [
            open_end if end is None else self.evaluate(end, selection) for end, open_end in ends
        ]

    def _require_within_bounds(
        self, place: Place, selection: Selection, values: Floats, what: str
    ) -> None:
        # Compared as stored, so that a value read at its bound can be written back.
        low, high, values = np.broadcast_arrays(*self.bounds(place, selection), values)
        low, high, values = (part.astype(self.layout.real) for part in (low, high, values))
        if (outside := (values < low) | (values > high)).any():
            raise ArgumentError(
                f"{what} holds {values[outside][0]:g}, outside the bounds {low[outside][0]:g} to "
                f"{high[outside][0]:g}. Give a value within them."
            )

    def _write_shared_trace(self, place: Place, selection: Selection, values: Floats) -> bool:
        """Write a trace that is kept for each neuron, or else start keeping it for each synapse."""
        home = self.plan.projections[place.group].shared.get(place.symbol)
        if home is None:
            return False
        picked = selection.elements
        whole = picked is None or (
            picked.shape[1] == self.size(place.group)
            and (np.sort(picked) == np.arange(picked.shape[1])).all()
        )
        if whole and values.shape[1] == 1:
            self.view(home)[selection.rows] = values
            return True
        everyone = Selection(place.group, self.all_rows)
        expanded = self._lookup(home.symbol, everyone)
        old = {
            name: self.view(Place(place.group, name))
            for name in self.plan.projections[place.group].columns
        }
        self.plan = self.plan.unsharing(place)
        self._allocate_synapses(place.group)
        for name in self.plan.projections[place.group].columns:
            self.view(Place(place.group, name))[:] = old.get(name, expanded)
        return False
