"""The IR: functions made of nodes, each of which is assigned once and has a type.

A node with a body is a loop, a branch or a marked region; there are no jumps. Arithmetic on nodes
adds new ones to the function that is being built, so code that builds IR reads like the code that
it builds. The operators here, `operations.py` and `control.py` make all the kinds of node.
"""

import operator
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from distal.ir.types import BOOL, INT, VOID, Type

# Nodes that do something, or whose value depends on when they run. All others are pure.
READS = frozenset({"load", "get", "own_lane", "active_lanes"})
EFFECTS = frozenset({"store", "set", "atomic", "mark", "call", "barrier", "go_on_if"})
ALLOCATIONS = frozenset({"variable", "array", "shared_array"})
IMPURE = READS | EFFECTS | ALLOCATIONS

_FOLDED = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "divide": operator.floordiv,
    "modulo": operator.mod,
}
_RIGHT_IDENTITIES = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "or": 0, "xor": 0}
_RIGHT_IDENTITIES |= {"shift_left": 0, "shift_right": 0}


class Node:
    __slots__ = ("args", "body", "detail", "op", "type")
    # NumPy's scalars then leave arithmetic with a node to the node.
    __array_ufunc__ = None

    def __init__(
        self, op: str, type: Type, args: "tuple[Node, ...]" = (), detail: Any = None
    ) -> None:
        self.op, self.type, self.args, self.detail = op, type, args, detail
        self.body: list[Node] | None = None

    @property
    def is_pure(self) -> bool:
        return self.body is None and self.op not in IMPURE

    def __bool__(self) -> bool:
        raise TypeError("A node has no value until the kernel runs. Use when() or select().")

    def __add__(self, other: "Operand") -> "Node":
        return binary("add", self, other)

    def __radd__(self, other: "Operand") -> "Node":
        return binary("add", self, other)

    def __sub__(self, other: "Operand") -> "Node":
        return binary("subtract", self, other)

    def __rsub__(self, other: "Operand") -> "Node":
        return binary("subtract", other, self)

    def __mul__(self, other: "Operand") -> "Node":
        return binary("multiply", self, other)

    def __rmul__(self, other: "Operand") -> "Node":
        return binary("multiply", self, other)

    def __truediv__(self, other: "Operand") -> "Node":
        return binary("divide", self, other)

    def __rtruediv__(self, other: "Operand") -> "Node":
        return binary("divide", other, self)

    def __floordiv__(self, other: "Operand") -> "Node":
        """For whole numbers that are not negative, as is `%`."""
        return binary("divide", self, other)

    def __mod__(self, other: "Operand") -> "Node":
        return binary("modulo", self, other)

    def __and__(self, other: "Operand") -> "Node":
        return binary("and", self, other)

    def __or__(self, other: "Operand") -> "Node":
        return binary("or", self, other)

    def __xor__(self, other: "Operand") -> "Node":
        return binary("xor", self, other)

    def __lshift__(self, other: "Operand") -> "Node":
        return binary("shift_left", self, other)

    def __rshift__(self, other: "Operand") -> "Node":
        """Zeros come in from the left."""
        return binary("shift_right", self, other)

    def __lt__(self, other: "Operand") -> "Node":
        return compare("less", self, other)

    def __le__(self, other: "Operand") -> "Node":
        return compare("at_most", self, other)

    def __gt__(self, other: "Operand") -> "Node":
        return compare("less", other, self)

    def __ge__(self, other: "Operand") -> "Node":
        return compare("at_most", other, self)

    def __neg__(self) -> "Node":
        return emit("negate", self.type, (self,)) if self.type.kind == "real" else 0 - self

    def __invert__(self) -> "Node":
        return self ^ (True if self.type.kind == "bool" else -1)

    def __abs__(self) -> "Node":
        return emit("absolute", self.type, (self,))

    def __getitem__(self, index: "Operand") -> "Node":
        """Load through a pointer."""
        assert self.type.element is not None
        return emit("load", self.type.element, (self, lift(index, INT)))

    def __setitem__(self, index: "Operand", value: "Operand") -> None:
        assert self.type.element is not None
        emit("store", VOID, (self, lift(index, INT), lift(value, self.type.element)))


Operand = Node | int | float


@dataclass
class Function:
    name: str
    parameters: tuple[Node, ...] = ()
    body: list[Node] = field(default_factory=list)


Unit = Sequence[Function]
"""Functions that are compiled together. The first is the one that is called from outside."""


class Builder:
    """Appends nodes to a body, and reuses a pure node that is already in reach."""

    def __init__(self, body: list[Node]) -> None:
        self.body = body
        self.known: dict[Hashable, Node] = {}
        self.constants: dict[Hashable, Node] = {}

    @contextmanager
    def inside(self, node: Node) -> Iterator[None]:
        outer, known = self.body, len(self.known)
        outer.append(node)
        self.body = node.body = []
        yield
        self.body = outer
        # What was computed inside cannot be reached from outside.
        for _ in range(len(self.known) - known):
            self.known.popitem()


building: ContextVar[Builder] = ContextVar("building")


@contextmanager
def define(name: str, **parameters: Type) -> Iterator[Function]:
    """Build a function: nodes that are made within the `with` go into it."""
    nodes = tuple(Node("parameter", type, (), label) for label, type in parameters.items())
    function = Function(name, nodes)
    token = building.set(Builder(function.body))
    try:
        yield function
    finally:
        building.reset(token)


def emit(op: str, type: Type, args: tuple[Node, ...] = (), detail: Hashable = None) -> Node:
    builder = building.get()
    if op in IMPURE:
        node = Node(op, type, args, detail)
    elif (key := (op, type, args, detail)) in builder.known:
        return builder.known[key]
    else:
        node = builder.known[key] = Node(op, type, args, detail)
    builder.body.append(node)
    return node


def constant(value: float, type: Type) -> Node:
    """Constants stand in no body. A vector has the value in each lane."""
    value = float(value) if type.kind == "real" else int(value)
    # The text tells 0.0 from -0.0, and makes NaN equal to itself.
    constants, key = building.get().constants, (repr(value), type)
    if key not in constants:
        constants[key] = Node("constant", type, (), value)
    return constants[key]


def lift(value: Operand, type: Type) -> Node:
    if not isinstance(value, Node):
        return constant(value, type)
    if value.type != type:
        raise TypeError(f"Expected {type}, but this {value.op} is {value.type}.")
    return value


def alike(*operands: Operand) -> tuple[Node, ...]:
    """Plain numbers take the type of the nodes beside them, which must all have the same."""
    for operand in operands:
        if isinstance(operand, Node):
            return tuple([lift(each, operand.type) for each in operands])
    return tuple([lift(each, INT) for each in operands])


def binary(op: str, left: Operand, right: Operand) -> Node:
    a, b = alike(left, right)
    if a.type.kind == "int":
        if a.op == b.op == "constant" and op in _FOLDED:
            return constant(_FOLDED[op](a.detail, b.detail), a.type)
        if a.op == "constant" and op in ("add", "multiply"):
            a, b = b, a
        if b.op == "constant" and b.detail == _RIGHT_IDENTITIES.get(op):
            return a
        if b.op == "constant" and (op, b.detail) in (("multiply", 0), ("modulo", 1)):
            return constant(0, a.type)
    return emit(op, a.type, (a, b))


def compare(op: str, left: Operand, right: Operand) -> Node:
    """Whole numbers are signed here, and any comparison with NaN is false."""
    a, b = alike(left, right)
    return emit(op, BOOL if a.type.lanes == 1 else BOOL.with_lanes(a.type.lanes), (a, b))


def walk(body: Sequence[Node]) -> Iterator[Node]:
    """Every node, in the order of the text."""
    for node in body:
        yield node
        if node.body is not None:
            yield from walk(node.body)
