"""A pass that reports each access to memory, and a CPU that checks every address with it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from distal import ir
from distal.codegen import Callee, Table, load_kernel
from distal.codegen.backends import cpu

READ, WRITE, ATOMIC = range(3)
_KINDS = {"load": READ, "store": WRITE, "atomic": ATOMIC}


def version_of(*files):
    """For a target's repr, since the cache knows only the compiler's own source."""
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()


class Watcher(ir.Rewriter):
    """Calls "watch" with the start of the array, the address, its bytes and the kind of access."""

    def rewrite(self, node):
        if node.op in _KINDS:
            self.report(node, *self.args(node))
        elif node.op == "mark":
            words, bit, condition = self.args(node)
            size = max(1, condition.type.lanes // 8)
            self.watch(words, ir.as_array_of(words, ir.BYTE, bit >> 3), size, WRITE)
        return super().rewrite(node)

    def report(self, node, pointer, index, *rest):
        type, kind = rest[0].type if node.op == "store" else node.type, _KINDS[node.op]
        if index.type.lanes == 1:
            self.watch(pointer, ir.shifted(pointer, index), type.size * type.lanes, kind)
            return
        with ir.loop(0, type.lanes) as lane, ir.when(ir.emit("lane", ir.BOOL, (rest[-1], lane))):
            address = ir.shifted(pointer, ir.emit("lane", ir.INT, (index, lane)))
            self.watch(pointer, address, type.size, kind)

    def watch(self, pointer, address, size, kind):
        while pointer.op in ("part", "shift"):
            pointer = pointer.args[0]
        if pointer.op != "array":
            ir.call(
                "watch", *(ir.reinterpret(each, ir.INT) for each in (pointer, address)), size, kind
            )


@dataclass(frozen=True)
class CheckedCpu(cpu.Cpu):
    version: str = version_of(__file__)

    def lowered(self, unit):
        # A stiff step is called with no table, and touches only an array on the stack.
        lowered = super().lowered(unit)
        return lowered if unit[0].name.startswith("refine") else [Watcher()(f) for f in lowered]


def _checker():
    """Counts the accesses that start in one of the "arrays" and do not end in the same."""
    parameters = dict.fromkeys(("start", "address", "size", "kind"), ir.INT)
    with ir.define("watch", **parameters) as function:
        start, address, size, _ = function.parameters
        arrays, tally = ir.buffer("arrays", ir.INT), ir.buffer("tally", ir.INT)
        is_known, is_inside = (ir.Variable(ir.constant(False, ir.BOOL)) for _ in range(2))
        with ir.loop(0, ir.length("arrays")) as k:
            low, high = arrays[2 * k], arrays[2 * k + 1]
            holds_start = (low <= start) & (start <= high)
            is_known.value |= holds_start
            is_inside.value |= holds_start & (low <= address) & (address + size <= high)
        ir.count_on(tally, ir.convert(is_known.value & ~is_inside.value, ir.INT))
    return load_kernel([function])


def check_addresses(monkeypatch):
    """From now on. Returns the counts of sound accesses and of stray ones."""
    kernel, tally, kept = _checker(), np.zeros(2, np.int64), []
    own, arrays = Table(kernel.slots), np.zeros((256, 2), np.int64)
    kept.append(own)
    own.fill({"arrays": arrays, "tally": tally})
    callee, places = Callee(kernel.address, own.address), {}
    plain_put, plain_fill = Table.put, Table.fill

    def put(table, name, given):
        if isinstance(given, np.ndarray):
            # The array is kept, so that no other comes to lie where it is listed.
            place = places.setdefault(name, len(places))
            arrays[place] = np.lib.array_utils.byte_bounds(given)
            kept.append(given)
        plain_put(table, name, given)

    class WithWatch(dict):
        def __missing__(self, name):
            return callee if name == "watch" else self["rest"][name]

    checked = CheckedCpu(**vars(cpu.host()))
    monkeypatch.setattr(cpu, "host", lambda: checked)
    monkeypatch.setattr(Table, "put", put)
    monkeypatch.setattr(
        Table, "fill", lambda table, given: plain_fill(table, WithWatch(rest=given))
    )
    return tally
