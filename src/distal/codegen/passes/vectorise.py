"""Turns each loop over lanes into a loop over explicit vectors.

Within such a loop a value is the same in every lane, and stays scalar; or it rises evenly from lane
to lane, as an index does, and makes loads contiguous; or it is a vector. A branch runs if any lane
takes it, with a mask that keeps the others as they were. No lane's arithmetic changes, so neither
do the bits of its result.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from distal import ir
from distal.ir import Function, Node, Rewriter

LEAST_LANES = 8
"""A vector of truths then fills whole bytes."""
# Gathering one vector costs about as much as this many arithmetic instructions.
_COST_OF_GATHER = 6
# In a longer body, the values of four vectors would not fit in the registers.
_SHORT_BODY = 40


class _Ramp(NamedTuple):
    """first + lane * slope."""

    first: Node
    slope: int


class _Pointers(NamedTuple):
    """A pointer that differs between lanes."""

    base: Node
    offset: "Node | _Ramp"


Lanes = Node | _Ramp | _Pointers


def vectorise(function: Function, register_bits: int) -> Function:
    return _Vectoriser(register_bits)(function)


class _Vectoriser(Rewriter):
    def __init__(self, register_bits: int) -> None:
        super().__init__()
        self._register_bits = register_bits

    def rewrite(self, node: Node) -> Node | None:
        if node.op != "loop" or node.detail.kind != "lanes" or not _pays(node):
            return super().rewrite(node)
        assert node.body is not None
        start, stop = self.args(node)
        lanes, padding = _choose_lanes(node.body, self._register_bits), node.detail.padding
        if padding > 1:
            self._write_vectors(node, start, stop, min(lanes, padding), stop)
            return None
        rest = start + (ir.greater(stop - start, 0) & -lanes)
        self._write_vectors(node, start, rest, lanes, None)
        with ir.loop(rest, stop) as self.copies[node]:
            self.rewrite_all(node.body)
        return None

    def _write_vectors(
        self, loop: Node, start: Node, stop: Node, lanes: int, padded_from: Node | None
    ) -> None:
        with ir.loop(start, stop, step=lanes) as first:
            body = _VectorBody(self.copy_of, lanes)
            body.values[loop] = _Ramp(first, 1)
            if padded_from is not None:
                left = ir.convert(ir.lesser(padded_from - first, lanes), ir.INT32)
                body.exists = body.lane_numbers(ir.INT32) < body.vector(left)
            body.write_all(loop.body or [])


def _pays(loop: Node) -> bool:
    """A padded loop is laid out for vectors. Another may do little but gather."""
    if loop.detail.padding > 1:
        return True
    varying, cost = {loop}, 0
    for node in ir.walk(loop.body or []):
        if varying.isdisjoint(node.args):
            continue
        varying.add(node.args[0] if node.op == "set" else node)
        if node.op in ("load", "store") and node.args[1] is not loop:
            cost += _COST_OF_GATHER
        cost -= node.type.kind == "real"
    return cost <= 0


def _choose_lanes(body: Sequence[Node], register_bits: int) -> int:
    """Several registers' worth, so that one's arithmetic fills the time that another waits."""
    work = [node for node in body if node.type.kind in ("real", "int") and node.op != "load"]
    narrow = sum(node.type.bits == 32 for node in work)
    in_a_register = register_bits // (32 if 2 * narrow > len(work) else 64)
    # A body of mostly integer work draws random numbers: a long chain through very few values.
    is_chain = 2 * sum(node.type.kind == "int" for node in work) > len(work)
    return max(LEAST_LANES, in_a_register * (4 if is_chain or len(work) < _SHORT_BODY else 2))


class _VectorBody:
    def __init__(self, outer: Callable[[Node], Node], lanes: int) -> None:
        self._outer, self._lanes = outer, lanes
        self.values: dict[Node, Lanes] = {}
        self.exists: Node | None = None
        """False in the lanes that only pad the loop. They compute and store like the others."""
        self._mask: Node | None = None
        """The lanes that have taken every branch on the way here."""
        self._declared_under: dict[Node, Node | None] = {}
        self._running: list[ir.Variable] = []

    def write_all(self, body: Sequence[Node]) -> None:
        for node in body:
            args = [self.values[a] if a in self.values else self._outer(a) for a in node.args]
            write = getattr(self, f"_write_{node.op}", self._write_arithmetic)
            if (value := write(node, *args)) is not None:
                self.values[node] = value

    def lane_numbers(self, type: ir.Type) -> Node:
        return ir.emit("lane_numbers", type.with_lanes(self._lanes))

    def vector(self, value: Lanes) -> Node:
        if isinstance(value, _Ramp):
            return self.vector(value.first) + self.lane_numbers(ir.INT) * value.slope
        assert isinstance(value, Node)
        if value.type.lanes > 1:
            return value
        type = value.type.with_lanes(self._lanes)
        if value.op == "constant":
            return ir.constant(value.detail, type)
        return ir.emit("splat", type, (value,))

    def _write_arithmetic(self, node: Node, *args: Lanes) -> Lanes:
        if all(map(_is_scalar, args)):
            return ir.emit(node.op, node.type, args, node.detail)  # type: ignore[arg-type]
        if ramp := _as_ramp(node.op, args):
            return ramp
        vectors = tuple(map(self.vector, args))
        return ir.emit(node.op, node.type.with_lanes(self._lanes), vectors, node.detail)

    def _write_own_or_first(self, node: Node, index: Lanes, mask: Node) -> Lanes:
        if isinstance(index, _Ramp) and index.slope == 1:
            return _Ramp(index.first & mask, 1)
        return self._write_arithmetic(node, index, mask)

    def _write_own_lane(self, node: Node) -> Lanes:
        return _Ramp(ir.constant(0, ir.INT), 1)

    def _write_active_lanes(self, node: Node) -> Lanes:
        return ir.convert(ir.reinterpret(self._active(), ir.Type("int", self._lanes)), ir.INT)

    def _write_shift(self, node: Node, pointer: Lanes, count: Node | _Ramp) -> Lanes:
        base, offset = self._address(pointer, count)
        if isinstance(offset, Node) and _is_scalar(offset):
            return ir.shifted(base, offset)
        return _Pointers(base, offset)

    def _address(self, pointer: Lanes, index: Node | _Ramp) -> _Pointers:
        if isinstance(pointer, _Pointers):
            return _Pointers(pointer.base, self.vector(pointer.offset) + self.vector(index))
        assert isinstance(pointer, Node)
        return _Pointers(pointer, index)

    def _write_load(self, node: Node, pointer: Lanes, index: Node | _Ramp) -> Node:
        base, offset = self._address(pointer, index)
        type = node.type.with_lanes(self._lanes)
        if isinstance(offset, _Ramp) and offset.slope == 1:
            return ir.emit("load", type, (base, offset.first))
        if isinstance(offset, Node) and _is_scalar(offset):
            return base[offset]
        return ir.emit("load", type, (base, self.vector(offset), self._active()))

    def _write_store(self, node: Node, pointer: Lanes, index: Node | _Ramp, value: Lanes) -> None:
        base, offset = self._address(pointer, index)
        if isinstance(offset, _Ramp) and offset.slope == 1:
            masks = () if self._mask is None else (self._mask,)
            ir.emit("store", ir.VOID, (base, offset.first, self.vector(value), *masks))
        else:
            args = base, self.vector(offset), self.vector(value), self._active()
            ir.emit("store", ir.VOID, args)

    def _write_mark(self, node: Node, words: Node, bit: _Ramp, condition: Lanes) -> None:
        assert self._mask is None and bit.slope == 1
        ir.emit("mark", ir.VOID, (words, bit.first, self.vector(condition)))

    def _write_atomic(self, node: Node, pointer: Lanes, index: Node | _Ramp, value: Lanes) -> None:
        """One lane after another. Its result cannot be used."""
        base, offset = self._address(pointer, index)
        vectors = self._active(), self.vector(offset), self.vector(value)
        with ir.loop(0, self._lanes) as lane:
            active, *args = (ir.emit("lane", v.type.with_lanes(1), (v, lane)) for v in vectors)
            with ir.when(active):
                ir.emit("atomic", ir.INT, (base, *args), node.detail)

    def _write_variable(self, node: Node) -> Node:
        assert node.type.element is not None
        cell = ir.emit("variable", ir.pointer_to(node.type.element.with_lanes(self._lanes)))
        self._declared_under[cell] = self._mask
        return cell

    def _write_get(self, node: Node, cell: Node) -> Node:
        assert cell.type.element is not None
        return ir.emit("get", cell.type.element, (cell,))

    def _write_set(self, node: Node, cell: Node, value: Lanes) -> None:
        new = self.vector(value)
        if self._mask is not None and self._mask is not self._declared_under[cell]:
            new = ir.select(self._mask, new, self._write_get(node, cell))
        ir.emit("set", ir.VOID, (cell, new))

    def _write_when(self, node: Node, condition: Node) -> None:
        taken = self._mask
        if not _is_scalar(condition):
            taken = condition & self._active()
            condition = _any(taken)
        with ir.nest("when", ir.VOID, (condition,), node.detail), self._masked(taken):
            self.write_all(node.body or [])

    def _write_repeat(self, node: Node) -> None:
        self._running.append(ir.Variable(self._active()))
        with ir.repeat(), self._masked(self._running[-1].value):
            self.write_all(node.body or [])
        self._running.pop()

    def _write_go_on_if(self, node: Node, condition: Lanes) -> None:
        self._running[-1].value = self._mask = self.vector(condition) & self._active()
        ir.go_on_if(_any(self._mask))

    def _write_loop(self, node: Node, start: Node, stop: Node) -> None:
        with ir.loop(start, stop, step=node.detail.step) as self.values[node]:
            self.write_all(node.body or [])

    @contextmanager
    def _masked(self, mask: Node | None) -> Iterator[None]:
        outer, self._mask = self._mask, mask
        yield
        self._mask = outer

    def _active(self) -> Node:
        """The lanes whose work counts."""
        if self._mask is not None:
            return self._mask
        return self.vector(ir.constant(True, ir.BOOL)) if self.exists is None else self.exists


def _any(mask: Node) -> Node:
    return ir.emit("any", ir.BOOL, (mask,))


def _is_scalar(value: Lanes) -> bool:
    return isinstance(value, Node) and value.type.lanes == 1


def _as_ramp(op: str, args: Sequence[Lanes]) -> _Ramp | None:
    match op, args:
        case ("add", (_Ramp() as ramp, Node() as other) | (Node() as other, _Ramp() as ramp)):
            return _Ramp(ramp.first + other, ramp.slope) if _is_scalar(other) else None
        case ("subtract", (_Ramp() as ramp, Node() as other)) if _is_scalar(other):
            return _Ramp(ramp.first - other, ramp.slope)
        case ("multiply", (_Ramp() as ramp, Node(op="constant") as factor)):
            return _Ramp(ramp.first * factor, ramp.slope * factor.detail)
    return None
