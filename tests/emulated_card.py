"""Runs a GPU's own IR on the CPU, and watches for what would go wrong only on a real card.

Threads take turns from barrier to barrier. Every access is noted, and two threads that touch one
address, one of them writing, fail the launch unless a barrier lies between them. Fresh memory holds
junk, and an access outside its array fails too.
"""

import bisect
import ctypes
import threading
from dataclasses import dataclass

import numpy as np

import watching
from distal import ir
from distal.codegen import Callee, Table, load_kernel
from distal.codegen.backends import cpu
from distal.codegen.backends.ptx import Ptx

_WATCH = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 5)
_BARRIER = ctypes.CFUNCTYPE(None, ctypes.c_int64)
_OWN = ("watch", "barrier", "@thread", "@team", "@shared")
_SHARED_BYTES = 48 * 1024


class _Emulator(watching.Watcher):
    def __init__(self, unit):
        super().__init__()
        self.functions, self.shared_bytes = {function.name for function in unit}, 0

    def rewrite(self, node):
        if node.op == "position":
            return ir.setting(f"@{node.detail}")
        if node.op == "barrier":
            return ir.call("barrier")
        if node.op == "call" and node.detail not in self.functions:
            return None
        if node.op == "shared_array":
            start, element = self.shared_bytes, node.type.element
            self.shared_bytes += node.detail * element.size
            return ir.as_array_of(ir.buffer("@shared", ir.BYTE), element, start)
        return super().rewrite(node)


@dataclass(frozen=True)
class _Emulation(cpu.Cpu):
    gpu: Ptx = None
    version: str = watching.version_of(__file__, watching.__file__)

    def lowered(self, unit):
        lowered = self.gpu.lowered(unit)
        return list(map(_Emulator(lowered), lowered))


class EmulatedCard:
    threads = 3

    def __init__(self):
        self.arrays, self.starts = {}, []

    def free_bytes(self):
        return 2**32

    def allocate(self, size):
        array = np.full(size + 1, 77, np.uint8)[:size]
        address = array.base.ctypes.data
        self.arrays[address] = array
        bisect.insort(self.starts, address)
        return address

    def free(self, address):
        self.starts.remove(address)
        del self.arrays[address]

    def clear(self, address, size):
        ctypes.memset(address, 0, size)

    def copy(self, target, source, size):
        ctypes.memmove(target, source, size)

    def upload(self, address, array):
        ctypes.memmove(address, array.ctypes.data, array.nbytes)

    def download(self, array, address):
        ctypes.memmove(array.ctypes.data, address, array.nbytes)

    def load(self, unit, target):
        kernel = load_kernel(unit, _Emulation(**vars(cpu.host()), gpu=target))
        slots = [slot for slot in kernel.slots if slot[0] not in _OWN]
        return (kernel, slots, target.as_team), slots

    def launch(self, function, blocks, table):
        launch = _Launch(self, *function, table)
        for block in range(blocks):
            launch.run_block(block)
        assert not launch.faults, launch.faults[0]


class _Launch:
    def __init__(self, card, kernel, slots, as_team, table):
        self.card, self.kernel, self.as_team = card, kernel, as_team
        values = (ctypes.c_int64 * len(slots)).from_address(table)
        self.given = dict(zip(slots, values, strict=True))
        self.faults, self.touched = [], {}
        self.callbacks = {"watch": _WATCH(self.watch), "barrier": _BARRIER(self.barrier)}

    def run_block(self, block):
        count, shared = self.card.threads, self.card.allocate(_SHARED_BYTES * self.as_team)
        self.block, self.barriers, self.ended = block, [0] * count, [False] * count
        self.turns = [threading.Semaphore(thread == 0) for thread in range(count)]
        threads = [threading.Thread(target=self.run_thread, args=(k, shared)) for k in range(count)]
        for thread in threads:
            # Without barriers, each can run to its end here, which is quicker.
            thread.start() if self.as_team else thread.run()
        for thread in threads if self.as_team else ():
            thread.join()
        if len(set(self.barriers)) > 1:
            self.faults.append("the threads of a block passed different barriers")
        self.card.free(shared)
        self.touched.pop(shared, None)

    def run_thread(self, thread, shared):
        table = Table(self.kernel.slots)
        for number, slot in enumerate(self.kernel.slots):
            table.entries[number] = self.given.get(slot, shared)
        own = {"@thread": thread, "@team": self.block}
        for name, callback in self.callbacks.items():
            own[name] = Callee(ctypes.cast(callback, ctypes.c_void_p).value, thread)
        for name in own.keys() & table.places.keys():
            table.put(name, own[name])
        self.turns[thread].acquire()
        self.kernel.run(table.address)
        self.ended[thread] = True
        self.pass_on(thread)

    def pass_on(self, thread):
        count = len(self.turns)
        following = ((thread + k) % count for k in range(1, count + 1))
        self.turns[next((k for k in following if not self.ended[k]), thread)].release()

    def barrier(self, thread):
        self.barriers[thread] += 1
        self.pass_on(thread)
        self.turns[thread].acquire()

    def watch(self, thread, start, address, size, kind):
        starts = self.card.starts
        low = starts[bisect.bisect(starts, start) - 1]
        high = low + len(self.card.arrays[low])
        if not low <= start <= high:
            return  # It is on the thread's own stack.
        if not low <= address <= high - size:
            self.faults.append(f"an access at byte {address - low} of {high - low}")
        epoch, earlier = (
            self.barriers[thread],
            self.touched.setdefault(low, {}).setdefault(address, {}),
        )
        for (block, other, their_kind), their_epoch in earlier.items():
            is_apart = block == self.block and (other == thread or their_epoch != epoch)
            if not is_apart and (kind != their_kind or kind == watching.WRITE):
                self.faults.append(f"threads race for byte {address - low} of {high - low}")
        earlier[self.block, thread, kind] = epoch
