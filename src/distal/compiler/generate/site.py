"""A place in the code that is being generated: which replica, neuron and step it is about.

A site knows where each symbol lies from there. Loops yield new sites, with more filled in.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from sympy import Expr, Symbol

from distal import ir
from distal.compiler.generate.calls import cast
from distal.compiler.generate.constants import (
    Constants,
    Parameters,
    computed,
    name_of,
    parameters_in,
)
from distal.compiler.generate.shapes import Control, Shape
from distal.compiler.layout import CLOCK, FAILED, GROUP_BITS, Field, Layout, record_of
from distal.compiler.model.plan import Plan
from distal.compiler.model.statements import Fault, Refine
from distal.compiler.model.symbols import END, MIDDLE, START, STEPS_PER_SECOND, is_draw
from distal.equations import DT, Place, Role
from distal.ir import BYTE, FLOAT64, INT, INT32, Node, Operand, Type
from distal.runtime.noise import draw_block, pick

_STEP_FRACTIONS = {START: 0.0, MIDDLE: 0.5, END: 1.0}


@dataclass
class Context:
    """What all the units of one simulation have in common."""

    plan: Plan
    layout: Layout
    shape: Shape
    constants: Constants
    is_collecting: bool = False
    """Whether new constants get a place in the row. Otherwise they are computed where needed."""
    refinements: list[Refine] = field(default_factory=list)


def counter(row: Node, column: int) -> Node:
    """A pointer to one of a replica's counters."""
    return ir.entry("counters", INT, row, column)


@dataclass(frozen=True)
class Site:
    context: Context
    cells: Node
    """The bytes of a tile, or of one replica's row."""
    control: Control | None = None
    steps: Operand = 0
    """Taken since the replicas came in."""
    elapsed: Operand = 0
    """Steps since refractory times were counted down."""
    slot: Operand = 0
    own_row: Node | None = None
    """Outside the step there is no `control`, and the code is about this replica."""
    elements: Mapping[str, Operand] = field(default_factory=dict)
    """By side: "" for the neuron or synapse itself, and "pre" and "post" for a synapse's cells."""
    given: Mapping[Symbol, Node] = field(default_factory=dict)
    uniform: frozenset[Place] = frozenset()
    """Parameters that are known here to be the same for all neurons."""
    draws_for_last_step: bool = False

    @staticmethod
    def in_row(context: Context, row: Node) -> "Site":
        return Site(context, ir.entry("state", BYTE, row), own_row=row)

    @property
    def plan(self) -> Plan:
        return self.context.plan

    @property
    def layout(self) -> Layout:
        return self.context.layout

    @property
    def width(self) -> int:
        return self.context.shape.width if self.control else 1

    @property
    def controls(self) -> Control:
        assert self.control is not None
        return self.control

    @property
    def row(self) -> Node:
        return self.of_slot("row") if self.own_row is None else self.own_row

    @property
    def clock(self) -> Node:
        if self.own_row is not None:
            return counter(self.own_row, CLOCK)[0]
        return self.of_slot("origin") + self.steps

    def of_slot(self, name: str) -> Node:
        return self.controls.slots(name)[self.slot]

    def counter(self, group: str, name: str) -> Node:
        return counter(self.row, self.layout.counters[group, name])

    def at(self, element: Operand | None = None, **sides: Operand) -> "Site":
        own = {} if element is None else {"": element}
        return replace(self, elements={**self.elements, **own, **sides})

    def at_lane(self, lane: Node) -> "Site":
        """Lanes count through the slots of one neuron after another."""
        slot = lane & (self.width - 1) if self.width > 1 else 0
        return replace(self, slot=slot).at(lane >> (self.width.bit_length() - 1))

    def knowing(self, values: Mapping[Symbol, Node]) -> "Site":
        return replace(self, given={**self.given, **values})

    def lane(self, element: Operand) -> Node:
        return ir.lift(element, INT) * self.width + self.slot

    @contextmanager
    def each_replica(self, *, in_vectors: bool = False) -> Iterator["Site"]:
        if self.width == 1:
            yield self
            return
        kind: ir.LoopKind = "lanes" if in_vectors else "serial"
        padding = self.width if in_vectors else 1
        with ir.loop(0, self.controls["live"], kind, padding=padding) as slot:
            yield replace(self, slot=slot)

    @contextmanager
    def each_cell(self, group: str) -> Iterator["Site"]:
        """Every neuron of a population in every replica, in vectors where there are enough."""
        size = self.layout.neurons[group].size
        padding = self.layout.padding(size)
        if size == 1:
            with ir.alone(), self.each_replica(in_vectors=True) as site:
                yield site.at(0)
        elif padding == 1:
            with ir.loop(0, size, "team") as cell, self.each_replica(in_vectors=True) as site:
                yield site.at(cell)
        else:
            with ir.loop(0, size, "lanes", padding=padding) as cell:
                yield self.at(cell)

    def load(self, symbol: Symbol, type: Type) -> Node:
        place = Place.of(symbol)
        if symbol in self.given:
            return cast(self.given[symbol], type)
        if symbol in _STEP_FRACTIONS:
            steps = ir.apply("to_real", self.clock, type=FLOAT64)
            fraction = _STEP_FRACTIONS[symbol]
            return (steps + fraction if fraction else steps) / self.parameter(STEPS_PER_SECOND)
        if place.role in (Role.INDEX, Role.ELAPSED):
            number = self.element(place) if place.role is Role.INDEX else self.elapsed
            return ir.convert(ir.convert(ir.lift(number, INT), INT32), type)
        if is_draw(symbol):
            step = self.clock - int(self.draws_for_last_step)
            return pick(self.draw_block(symbol, step), step)
        pointer, index = self._address(place)
        return pointer[index]

    def store(self, symbol: Symbol, value: Node) -> None:
        pointer, index = self._address(Place.of(symbol))
        pointer[index] = value

    def constant(self, expression: Expr, type: Type) -> Node:
        constants = self.context.constants
        if (found := constants.find(expression, type)) is None:
            if not self.context.is_collecting:
                return computed(expression, type, self.parameter)
            found = constants.add(expression, type)
        element: Operand = 0
        parameters = parameters_in(expression)
        if found.size > 1 and not self.uniform.issuperset(parameters):
            _, side = self.plan.names.owner(expression) or ("", "")
            element = self.elements[side]
            if not self.layout.is_circuit:
                element = ir.own_or_first(ir.lift(element, INT), varies(parameters))
        return self.constant_field(found)[self.lane(element)]

    def constant_field(self, found: Field) -> Node:
        # A constant takes its name from its place, as its expression may be very long.
        name = f"constant {found.offset}"
        return ir.part(self.cells, found.offset * self.width, found.type, name)

    def parameter(self, symbol: Symbol) -> Node:
        if symbol in (DT, STEPS_PER_SECOND):
            return ir.buffer("grid", FLOAT64)[int(symbol != DT)]
        return self.parameter_pointer(Place.of(symbol))[0]

    def parameter_pointer(self, place: Place) -> Node:
        element = self.element(place) if place.group in self.layout.neurons else 0
        return ir.entry(f"parameter:{place.group}.{place.name}", FLOAT64, self.row, element)

    def draw_block(self, symbol: Symbol, step: Node) -> list[Node]:
        place = Place.of(symbol)
        key, element = ir.setting(f"key:{place.group}.{place.name}"), self.element(place)
        is_normal, identity = place.role is Role.NORMAL, self.of_slot("identity")
        return draw_block(self.plan.storage.real, is_normal, key, element, identity, step)

    def element(self, place: Place) -> Node:
        neurons = self.layout.neurons.get(place.group)
        return ir.lift(0 if neurons and neurons.size == 1 else self.elements[place.side], INT)

    def fail(
        self, fault: Fault = Fault.NON_FINITE, group: str = "", detail: Node | None = None
    ) -> None:
        """Outside the step, the host has made its own checks."""
        if self.control is None:
            return
        ir.combine("max", self.control.slots("status"), self.slot, FAILED)
        self.control.raise_alarm()
        if fault is not Fault.NON_FINITE:
            number = list(self.plan.names.models).index(group)
            ir.combine("max", self.control.slots("reason"), self.slot, fault << GROUP_BITS | number)
        if detail is not None:
            # Positive numbers are in the same order as their bits.
            ir.combine("max", self.control.slots("detail"), self.slot, ir.reinterpret(detail, INT))

    def _address(self, place: Place) -> tuple[Node, Node]:
        name = f"{place.group}.{place.name}"
        if found := self.layout.fields.get(place.home):
            pointer = ir.part(self.cells, found.offset * self.width, found.type, name)
            return pointer, self.lane(self.elements[place.side] if found.size > 1 else 0)
        record = record_of(self.plan, place.group)
        offset, _, type, _ = record.fields[place.name]
        records = ir.entry(f"synapses:{place.group}", BYTE, self.row)
        synapse = ir.lift(self.elements[""], INT)
        if record.in_columns:
            room = ir.length(f"synapses:{place.group}", 1) // record.length
            return ir.part(records, room * offset, type, name), synapse
        return ir.part(records, offset, type, name), synapse * (record.length // type.size)


def varies(parameters: Parameters) -> Node:
    """-1 if any of them differs between neurons, and otherwise 0."""
    return ir.setting(f"varies:{name_of(parameters)}")
