"""Writes IR as LLVM's assembly language. This is the only place that makes text for a compiler.

Values are numbered, so none of a user's names reaches that text. Each function gets the table of
buffers as its first argument. A subclass supplies what differs between devices.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence

from distal import ir
from distal.codegen.backends.instructions import (
    INTRINSICS,
    binary,
    conversion,
    literal,
    spelled,
    suffix,
)
from distal.ir import Function, Node, Unit

ENTRY = "kernel"
"""The name under which a unit's first function is found."""
Slot = tuple[str, str, int]
"""An entry of the table: a name, which of its properties, and of which axis."""


class AssemblyWriter(ABC):
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.slots: dict[Slot, int] = {}
        self.globals: dict[str, None] = {}
        self._functions = {function.name: f"@f{k}" for k, function in enumerate(unit)}
        self._functions[unit[0].name] = f"@{ENTRY}"
        self._numbers = itertools.count()
        self._names: dict[Node, str] = {}
        self._lines: list[str] = []
        self._allocations: list[str] = []
        self._block = ""
        self._exits: list[str] = []

    @abstractmethod
    def heading(self, function: Function, name: str, parameters: str) -> str: ...

    @abstractmethod
    def table_entry(self, slot: Slot, type: ir.Type) -> str:
        """Write the load of an entry, and return its value's name."""

    @abstractmethod
    def call_outside(self, name: str, args: Sequence[str]) -> None: ...

    def text(self) -> str:
        functions = [self._function(function) for function in self.unit]
        weights = '!0 = !{!"branch_weights", i32 1, i32 1000}'
        return "\n".join([*functions, *self.globals, weights, "!1 = !{}", ""])

    def line(self, text: str) -> None:
        self._lines.append(text)

    def value(self, text: str) -> str:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {text}")
        return name

    def intrinsic(self, name: str, result: str, *args: tuple[str, str]) -> str:
        """Write a call. Each argument is a type and a value."""
        self.globals[f"declare {result} @llvm.{name}({', '.join(t for t, _ in args)})"] = None
        text = f"call {result} @llvm.{name}({', '.join(map(' '.join, args))})"
        if result == "void":
            self.line(text)
            return ""
        return self.value(text)

    def slot_number(self, slot: Slot) -> int:
        return self.slots.setdefault(slot, len(self.slots))

    def new_blocks(self, count: int) -> list[str]:
        return [f"b{next(self._numbers)}" for _ in range(count)]

    def begin(self, block: str) -> None:
        self.line(f"{block}:")
        self._block = block

    def branch(self, condition: str, taken: str, other: str, rarely: bool = False) -> None:
        weights = ", !prof !0" if rarely else ""
        self.line(f"br i1 {condition}, label %{taken}, label %{other}{weights}")
        self.begin(taken)

    def jump(self, target: str, then: str) -> None:
        self.line(f"br label %{target}")
        self.begin(then)

    def _function(self, function: Function) -> str:
        self._lines, self._allocations, self._block = [], [], "start"
        self._names = {p: f"%p{k}" for k, p in enumerate(function.parameters)}
        parameters = ", ".join(["ptr %table", *map(self._typed, function.parameters)])
        self._write_all(function.body)
        heading = self.heading(function, self._functions[function.name], parameters)
        return "\n".join([heading + " {", "start:", *self._allocations, *self._lines, "ret void}"])

    def _name(self, node: Node) -> str:
        if node not in self._names:
            assert node.op == "constant", f"This {node.op} is used where it cannot be reached."
            self._names[node] = literal(node.detail, node.type)
        return self._names[node]

    def _pair(self, node: Node) -> tuple[str, str]:
        return spelled(node.type), self._name(node)

    def _typed(self, node: Node) -> str:
        return f"{spelled(node.type)} {self._name(node)}"

    def _write_all(self, body: Sequence[Node]) -> None:
        for node in body:
            if instruction := binary(node):
                left, right = node.args
                name = self.value(f"{instruction} {self._typed(left)}, {self._name(right)}")
            elif node.op in INTRINSICS:
                name = self._arithmetic(INTRINSICS[node.op], node)
            else:
                name = getattr(self, f"write_{node.op}")(node, *node.args)
            if name:
                self._names[node] = name

    def _arithmetic(self, name: str, node: Node, *flags: tuple[str, str]) -> str:
        args = map(self._pair, node.args)
        return self.intrinsic(f"{name}.{suffix(node.type)}", spelled(node.type), *args, *flags)

    def write_negate(self, node: Node, x: Node) -> str:
        return self.value(f"fneg {self._typed(x)}")

    def write_absolute(self, node: Node, x: Node) -> str:
        if node.type.kind == "real":
            return self._arithmetic("fabs", node)
        return self._arithmetic("abs", node, ("i1", "false"))

    def write_trailing_zeros(self, node: Node, x: Node) -> str:
        return self._arithmetic("cttz", node, ("i1", "false"))

    def write_select(self, node: Node, *args: Node) -> str:
        return self.value(f"select {', '.join(map(self._typed, args))}")

    def write_convert(self, node: Node, x: Node) -> str:
        instruction = conversion(x.type, node.type)
        return self.value(f"{instruction} {self._typed(x)} to {spelled(node.type)}")

    def write_reinterpret(self, node: Node, x: Node) -> str:
        instruction = "ptrtoint" if x.type.kind == "pointer" else "bitcast"
        return self.value(f"{instruction} {self._typed(x)} to {spelled(node.type)}")

    def write_splat(self, node: Node, x: Node) -> str:
        vector, mask = spelled(node.type), f"<{node.type.lanes} x i32> zeroinitializer"
        first = self.value(f"insertelement {vector} poison, {self._typed(x)}, i32 0")
        return self.value(f"shufflevector {vector} {first}, {vector} poison, {mask}")

    def write_lane_numbers(self, node: Node) -> str:
        return f"<{', '.join(f'i{node.type.bits} {k}' for k in range(node.type.lanes))}>"

    def write_lane(self, node: Node, vector: Node, lane: Node) -> str:
        return self.value(f"extractelement {self._typed(vector)}, {self._typed(lane)}")

    def write_own_lane(self, node: Node) -> str:
        return "0"

    def write_active_lanes(self, node: Node) -> str:
        return "1"

    def write_any(self, node: Node, mask: Node) -> str:
        return self.intrinsic(f"vector.reduce.or.{suffix(mask.type)}", "i1", self._pair(mask))

    def write_table(self, node: Node) -> str:
        return self.table_entry(node.detail, node.type)

    def write_shift(self, node: Node, pointer: Node, index: Node) -> str:
        assert pointer.type.element is not None
        element = spelled(pointer.type.element)
        return self.value(f"getelementptr {element}, {self._typed(pointer)}, {self._typed(index)}")

    def write_part(self, node: Node, pointer: Node, byte: Node) -> str:
        return self.value(f"getelementptr i8, {self._typed(pointer)}, {self._typed(byte)}")

    def write_load(self, node: Node, pointer: Node, index: Node, *mask: Node) -> str:
        address, type = self.write_shift(node, pointer, index), spelled(node.type)
        if not mask:
            return self.value(f"load {type}, ptr {address}, align {node.type.size}")
        name = f"masked.gather.{suffix(node.type)}.v{node.type.lanes}p0"
        addresses = f"<{node.type.lanes} x ptr>", address
        return self.intrinsic(name, type, addresses, self._pair(*mask), (type, "zeroinitializer"))

    def write_store(self, node: Node, pointer: Node, index: Node, value: Node, *mask: Node) -> None:
        address, type = self.write_shift(node, pointer, index), value.type
        if not mask:
            self.line(f"store {self._typed(value)}, ptr {address}, align {type.size}")
            return
        name, pointers = f"masked.store.{suffix(type)}.p0", "ptr"
        if index.type.lanes > 1:
            name = f"masked.scatter.{suffix(type)}.v{type.lanes}p0"
            pointers = f"<{type.lanes} x ptr>"
        self.intrinsic(name, "void", self._pair(value), (pointers, address), self._pair(*mask))

    def write_mark(self, node: Node, words: Node, bit: Node, condition: Node) -> None:
        """Bits count from the lowest of the first byte, as on every little-endian processor."""
        lanes = condition.type.lanes
        if lanes > 1:
            byte = self.value(f"lshr {self._typed(bit)}, 3")
            address = self.value(f"getelementptr i8, {self._typed(words)}, i64 {byte}")
            bits = self.value(f"bitcast {self._typed(condition)} to i{lanes}")
            self.line(f"store i{lanes} {bits}, ptr {address}, align 1")
            return
        word = self.value(f"lshr {self._typed(bit)}, 6")
        address = self.value(f"getelementptr i64, {self._typed(words)}, i64 {word}")
        flag = self.value(f"zext {self._typed(condition)} to i64")
        place = self.value(f"and {self._typed(bit)}, 63")
        self._combine("or", address, self.value(f"shl i64 {flag}, {place}"))

    def write_atomic(self, node: Node, pointer: Node, index: Node, value: Node) -> str:
        (how, reach), address = node.detail, self.write_shift(node, pointer, index)
        if reach == "device":
            return self.value(f"atomicrmw {how} ptr {address}, {self._typed(value)} monotonic")
        # The team has one thread.
        return self._combine(how, address, self._name(value))

    def _combine(self, how: str, address: str, value: str) -> str:
        old = self.value(f"load i64, ptr {address}")
        if how == "max":
            new = self.intrinsic("smax.i64", "i64", ("i64", old), ("i64", value))
        else:
            new = self.value(f"{how} i64 {old}, {value}")
        self.line(f"store i64 {new}, ptr {address}")
        return old

    def write_variable(self, node: Node) -> str:
        assert node.type.element is not None
        return self._allocate(spelled(node.type.element))

    def write_array(self, node: Node) -> str:
        assert node.type.element is not None
        return self._allocate(f"[{node.detail} x {spelled(node.type.element)}], align 64")

    def _allocate(self, what: str) -> str:
        name = f"%v{next(self._numbers)}"
        self._allocations.append(f"{name} = alloca {what}")
        return name

    def write_get(self, node: Node, cell: Node) -> str:
        return self.value(f"load {spelled(node.type)}, {self._typed(cell)}")

    def write_set(self, node: Node, cell: Node, value: Node) -> None:
        self.line(f"store {self._typed(value)}, {self._typed(cell)}")

    def write_call(self, node: Node, *args: Node) -> None:
        typed = [self._typed(arg) for arg in args]
        if node.detail in self._functions:
            self.line(
                f"call void {self._functions[node.detail]}({', '.join(['ptr %table', *typed])})"
            )
        else:
            self.call_outside(node.detail, typed)

    def write_section(self, node: Node) -> None:
        self._write_all(node.body or [])

    write_alone = write_section

    def write_when(self, node: Node, condition: Node) -> None:
        taken, after = self.new_blocks(2)
        self.branch(self._name(condition), taken, after, rarely=node.detail == "rarely")
        self._write_all(node.body or [])
        self.jump(after, after)

    def write_loop(self, node: Node, start: Node, stop: Node) -> None:
        head, tail, after = self.new_blocks(3)
        before, following = self._block, f"%v{next(self._numbers)}"
        self.branch(self.value(f"icmp slt {self._typed(start)}, {self._name(stop)}"), head, after)
        index = self.value(f"phi i64 [{self._name(start)}, %{before}], [{following}, %{tail}]")
        self._names[node] = index
        self._write_all(node.body or [])
        self.jump(tail, tail)
        self.line(f"{following} = add nsw i64 {index}, {node.detail.step}")
        again = self.value(f"icmp slt i64 {following}, {self._name(stop)}")
        self.line(f"br i1 {again}, label %{head}, label %{after}")
        self.begin(after)

    def write_repeat(self, node: Node) -> None:
        head, after = self.new_blocks(2)
        self.jump(head, head)
        self._exits.append(after)
        self._write_all(node.body or [])
        self.jump(head, self._exits.pop())

    def write_go_on_if(self, node: Node, condition: Node) -> None:
        self.branch(self._name(condition), self.new_blocks(1)[0], self._exits[-1])
