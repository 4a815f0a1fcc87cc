"""A GPU as a device: it runs kernels on its own arrays, and on copies of the host's."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distal import ir
from distal.codegen import Buffers, Table
from distal.codegen.backends.assembly import Slot
from distal.codegen.backends.ptx import Ptx
from distal.devices.cpu import Device
from distal.devices.gpu_arrays import Allocation, GpuArray, require_room
from distal.devices.signals import uninterrupted

if TYPE_CHECKING:
    from distal.devices.card import Card

# A team mostly waits for memory, so others must be there to fill the time.
_TEAMS_AT_ONCE = 4


class GpuKernel(NamedTuple):
    function: Any
    slots: list[Slot]
    as_team: bool
    written: frozenset[object]
    """The buffers that it may change."""


class Gpu(Device):
    name = "cuda"
    # The host works on whole columns of a million replicas, and neighbouring threads read together.
    counter_order = "F"

    def __init__(self, card: "Card") -> None:
        self.card = card
        self._copies: dict[str, tuple[NDArray[Any] | None, Allocation]] = {}
        """For each buffer of the host's: a place on the card, and the read-only array in it."""
        self._movers: dict[tuple[int, bool], GpuKernel] = {}

    def __deepcopy__(self, memo: object) -> "Gpu":
        return Gpu(self.card)

    def zeros(self, shape: tuple[int, int], dtype: DTypeLike) -> GpuArray:
        array = self.empty(shape, dtype)
        self.card.clear(array.address, array.allocation.size)
        return array

    def empty(self, shape: tuple[int, int], dtype: DTypeLike) -> GpuArray:
        item = np.dtype(dtype).itemsize
        allocation = Allocation(self.card, shape[0] * shape[1] * item)
        return GpuArray(self, allocation, 0, shape, (shape[1] * item, item), np.dtype(dtype))

    def send(self, array: NDArray[Any]) -> GpuArray:
        sent = self.empty((len(array), array.shape[1]), array.dtype)
        self.card.upload(sent.address, np.ascontiguousarray(array))
        return sent

    def view(self, rows: Any, offset: int, count: int, dtype: DTypeLike, step: int) -> GpuArray:
        strides = rows.strides[0], step
        return GpuArray(self, rows.allocation, offset, (len(rows), count), strides, np.dtype(dtype))

    def require_room(self, size: float) -> None:
        require_room(self.card, size)

    def load(self, unit: ir.Unit, as_team: bool = False) -> GpuKernel:
        changes = (n for f in unit for n in ir.walk(f.body) if n.op in ("store", "atomic", "mark"))
        written = frozenset(ir.region(node.args[0])[0] for node in changes)
        target = Ptx(self.card.threads, as_team, _TEAMS_AT_ONCE if as_team else 1)
        return GpuKernel(*self.card.load(unit, target), as_team, written)

    def run(self, kernel: GpuKernel, buffers: Buffers, tasks: int) -> None:
        """A host's array is copied over each time, unless it is read-only and still there."""
        if not tasks:
            return
        table = Table(kernel.slots)
        given = {name: buffers[name] for name in table.places if name != "threads"}
        addressed = {name for name, what, _ in kernel.slots if what == "address"}
        lent = {n: a for n, a in given.items() if n in addressed and isinstance(a, np.ndarray)}
        copies = {name: self._copy_of(name, array) for name, array in lent.items()}
        table.fill(given | copies | {"threads": self.card.threads})
        entries = self._copy_of("table", np.ctypeslib.as_array(table.entries))
        blocks = tasks if kernel.as_team else -(-tasks // self.card.threads)
        # An interrupt in between would leave the host's clocks behind the card's state.
        with uninterrupted():
            self.card.launch(kernel.function, blocks, entries.address)
            for name in kernel.written.intersection(lent):
                self.card.download(lent[str(name)], copies[str(name)].address)

    def move(
        self,
        array: GpuArray,
        rows: NDArray[Any],
        cells: NDArray[Any],
        values: NDArray[Any],
        writing: bool,
    ) -> None:
        """Between `values` and `array[rows, cells]`. All three broadcast to two dimensions."""
        key = array.dtype.itemsize, writing
        if key not in self._movers:
            self._movers[key] = self.load([_mover(*key)])
        height, width = np.broadcast_shapes(rows.shape, cells.shape)
        buffers = {"array": array, "rows": rows, "cells": cells, "values": values}
        self.run(
            self._movers[key], buffers | {"width": width, "count": height * width}, height * width
        )

    def _copy_of(self, name: str, array: NDArray[Any]) -> GpuArray:
        held, allocation = self._copies.pop(name, (None, None))
        if not array.flags.forc:
            array = np.ascontiguousarray(array)
        if allocation is None or allocation.size < array.nbytes:
            # The old one is freed first.
            allocation = None
            allocation = Allocation(self.card, array.nbytes)
        if held is not array and array.size:
            self.card.upload(allocation.address, array)
        self._copies[name] = None if array.flags.writeable else array, allocation
        return GpuArray(self, allocation, 0, array.shape, array.strides, array.dtype)


def _mover(itemsize: int, writing: bool) -> ir.Function:
    bits = ir.Type("int", 8 * itemsize)
    with ir.define("move") as function:
        task = ir.position("team") * ir.setting("threads") + ir.position("thread")
        with ir.when(task < ir.setting("count")):
            place = task // ir.setting("width"), task % ir.setting("width")
            row, cell = (ir.entry(name, ir.INT, *place)[0] for name in ("rows", "cells"))
            ends = ir.entry("array", bits, row, cell), ir.entry("values", bits, *place)
            target, source = ends if writing else reversed(ends)
            target[0] = source[0]
    return function
