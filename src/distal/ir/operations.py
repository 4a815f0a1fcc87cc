"""The nodes without a body, beyond the operators of `Node`: arithmetic, memory and calls."""

from collections.abc import Hashable
from typing import Literal

from distal.ir.nodes import Node, Operand, alike, compare, emit, lift
from distal.ir.types import BOOL, INT, VOID, Type, pointer_to


def equal(a: Operand, b: Operand) -> Node:
    return compare("equal", a, b)


def select(condition: Node, a: Operand, b: Operand) -> Node:
    """`a if condition else b`, with both computed and no branch."""
    chosen = alike(a, b)
    return emit("select", chosen[0].type, (condition, *chosen))


def lesser(a: Operand, b: Operand) -> Node:
    """The smaller of the two, or `a` if either is NaN. `greater` does likewise."""
    a, b = alike(a, b)
    return select(b < a, b, a)


def greater(a: Operand, b: Operand) -> Node:
    a, b = alike(a, b)
    return select(b > a, b, a)


def instruction(op: str, *operands: Operand) -> Node:
    """One that IEEE 754 or plain logic defines, so that every processor gives the same bits.

    These are fma, sqrt, floor, ceil, trunc, copysign and trailing_zeros.
    """
    nodes = alike(*operands)
    return emit(op, nodes[0].type, nodes)


def fma(a: Operand, b: Operand, c: Operand) -> Node:
    """a * b + c with one rounding. Nothing is fused unless it is written like this."""
    return instruction("fma", a, b, c)


def apply(name: str, *args: Node, type: Type | None = None) -> Node:
    """A function of the runtime. It stays one node until the expanding pass writes it out."""
    return emit("apply", type or args[0].type, args, name)


def convert(value: Node, type: Type) -> Node:
    """The same number in another type. A real one must fit the whole type that it is cut to."""
    return value if value.type == type else emit("convert", type, (value,))


def reinterpret(value: Node, type: Type) -> Node:
    """The same bits as another type."""
    return value if value.type == type else emit("reinterpret", type, (value,))


def buffer(name: Hashable, element: Type) -> Node:
    """A pointer to one of the host's arrays. It is looked up in the table that a call is given."""
    return emit("table", pointer_to(element), (), (name, "address", 0))


def length(name: Hashable, axis: int = 0) -> Node:
    return emit("table", INT, (), (name, "length", axis))


def stride(name: Hashable, axis: int = 0) -> Node:
    """In elements. It is 0 for an axis of length 1, which thus broadcasts."""
    return emit("table", INT, (), (name, "stride", axis))


def setting(name: Hashable) -> Node:
    """A whole number from the table."""
    return emit("table", INT, (), (name, "value", 0))


def entry(name: Hashable, element: Type, *indices: Operand) -> Node:
    """A pointer to `array[indices]`, where later axes may be left out."""
    pointer = buffer(name, element)
    for axis, index in enumerate(indices):
        pointer = shifted(pointer, stride(name, axis) * index)
    return pointer


def shifted(pointer: Node, count: Operand) -> Node:
    count = lift(count, INT)
    if count.op == "constant" and count.detail == 0:
        return pointer
    return emit("shift", pointer.type, (pointer, count))


def part(pointer: Node, byte: Operand, element: Type, name: str) -> Node:
    """A pointer to a named part of what `pointer` points to. Different parts never overlap."""
    return emit("part", pointer_to(element), (pointer, lift(byte, INT)), name)


def as_array_of(pointer: Node, element: Type, byte: Operand = 0) -> Node:
    """Like `part`, but what it points to may overlap any part."""
    return emit("part", pointer_to(element), (pointer, lift(byte, INT)), None)


def region(pointer: Node) -> tuple[Hashable, ...]:
    """Where a pointer leads. Two regions overlap only if one begins with the other."""
    if pointer.op == "part" and pointer.detail is not None:
        return (*region(pointer.args[0]), pointer.detail)
    if pointer.op in ("part", "shift"):
        return region(pointer.args[0])
    return (pointer.detail[0] if pointer.op == "table" else pointer,)


def overlap(a: tuple[Hashable, ...], b: tuple[Hashable, ...]) -> bool:
    return a[: len(b)] == b[: len(a)]


def local_array(element: Type, count: int) -> Node:
    """One thread's own. It starts with any values."""
    return emit("array", pointer_to(element), (), count)


def shared_array(element: Type, count: int) -> Node:
    """One for all the threads of a team."""
    return emit("shared_array", pointer_to(element), (), count)


class Variable:
    """The one kind of value that can change, for what a loop carries or a branch decides."""

    def __init__(self, first: Operand) -> None:
        (first,) = alike(first)
        self._cell = emit("variable", pointer_to(first.type))
        self._type = first.type
        self.value = first

    @property
    def value(self) -> Node:
        return emit("get", self._type, (self._cell,))

    @value.setter
    def value(self, value: Operand) -> None:
        emit("set", VOID, (self._cell, lift(value, self._type)))


def own_or_first(index: Node, mask: Node) -> Node:
    """`index & mask`: a cell's own entry if the mask is -1, or entry 0 if it is 0.

    A value that all cells share must be stored once for each lane of a vector, so that either way a
    vector is loaded in one piece.
    """
    return emit("own_or_first", INT, (index, mask))


def combine(
    how: Literal["add", "or", "max"], pointer: Node, index: Operand, value: Operand
) -> Node:
    """Change a whole number that a team's threads may all be changing. Returns the old one."""
    return emit("atomic", INT, (pointer, lift(index, INT), lift(value, INT)), (how, "team"))


def count_on(pointer: Node, index: Operand) -> Node:
    """Add 1 to a number that every thread of a device may be changing. Returns the old one."""
    return emit("atomic", INT, (pointer, lift(index, INT), lift(1, INT)), ("add", "device"))


def mark(words: Node, bit: Operand, condition: Node) -> None:
    """Set a bit, which must be clear, if the condition holds. Vectors start at a whole byte."""
    emit("mark", VOID, (words, lift(bit, INT), lift(condition, BOOL)))


def call(name: str, *args: Operand) -> None:
    """A function that is not in the unit is found in the table, and skipped if it is not there."""
    emit("call", VOID, tuple(alike(each)[0] for each in args), name)


def lane() -> Node:
    """Within a loop over lanes, the place in its vector. It is 0 where there are no vectors."""
    return emit("own_lane", INT)


def active_lanes() -> Node:
    """A bit for each lane that has come here. A call is made once for all of them."""
    return emit("active_lanes", INT)


def position(of: Literal["thread", "team"]) -> Node:
    """On a GPU, the thread's number within its team, or the team's within the launch."""
    return emit("position", INT, (), of)
