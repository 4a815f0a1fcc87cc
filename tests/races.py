"""Watches kernels in the CUDA simulator for what would go wrong only on a real card.

The simulator's threads seldom switch at a bad moment. So every access is noted, and two threads
that touch one address, one of them writing, fail the test unless a barrier lies between them.
"""

import threading
import time

import numpy as np
from numba.cuda.simulator import kernel, kernelapi
from numba.cuda.simulator.cudadrv.devicearray import FakeWithinKernelCUDAArray


class RaceError(AssertionError):
    pass


class Watch:
    def __init__(self):
        self.reads, self.writes = {}, {}

    def note(self, array, index, writing):
        thread, index = threading.current_thread(), index if isinstance(index, tuple) else (index,)
        if len(index) < array.ndim or not hasattr(thread, "threadIdx"):
            return
        if min(index) < 0:
            raise RaceError(f"index {index} is negative")
        address = array.ctypes.data + sum(
            int(i) * n for i, n in zip(index, array.strides, strict=True)
        )
        block, epoch = thread.blockIdx.x, getattr(thread, "barriers", 0)
        earlier = [*self.writes.get(address, {}).items()]
        earlier += [*self.reads.get(address, {}).items()] * writing
        for (their_block, their_thread), their_epoch in earlier:
            if their_block != block or (their_thread != thread.thread_id and their_epoch == epoch):
                raise RaceError(f"threads race for element {index} of an array of {array.shape}")
        seen = self.writes if writing else self.reads
        seen.setdefault(address, {})[block, thread.thread_id] = epoch


def install(monkeypatch):
    watch, kept = Watch(), []

    class Shared(np.ndarray):
        def __getitem__(self, index):
            watch.note(self, index, writing=False)
            return super().__getitem__(index)

        def __setitem__(self, index, value):
            watch.note(self, index, writing=True)
            super().__setitem__(index, value)

    def before(owner, name, action):
        original = getattr(owner, name)

        def wrapped(self, *arguments):
            action(self, *arguments)
            return original(self, *arguments)

        monkeypatch.setattr(owner, name, wrapped)

    def shared_array(self, shape, dtype):
        """As on a card, each block has its own, and it starts as junk."""
        thread = threading.current_thread()
        thread.arrays = getattr(thread, "arrays", 0) + 1
        junk = np.full(shape, 77, dtype).view(Shared)
        kept.append(self._allocations.setdefault((thread.blockIdx.x, thread.arrays), junk))
        return kept[-1]

    def atomic_add(self, array, index, value):
        with kernelapi.addlock:
            array._item._ary[index] += value
            return array._item._ary[index] - value

    def new_launch(self, *arguments):
        if not hasattr(threading.current_thread(), "threadIdx"):
            watch.__init__()
            kept.clear()

    def count_barrier(thread):
        thread.barriers = getattr(thread, "barriers", 0) + 1

    def is_alive(thread):
        # The simulator polls its threads without a pause, which starves them.
        time.sleep(0)
        # It can also miss that one has raised an error, and then the others may loop for ever.
        return threading.Thread.is_alive(thread) or thread.exception is not None

    array = FakeWithinKernelCUDAArray
    before(array, "__getitem__", lambda a, index: watch.note(a._item._ary, index, writing=False))
    before(array, "__setitem__", lambda a, index, _: watch.note(a._item._ary, index, writing=True))
    before(kernel.FakeCUDAKernel, "__call__", new_launch)
    before(kernel.BlockThread, "syncthreads", count_barrier)
    monkeypatch.setattr(kernel.BlockThread, "is_alive", is_alive)
    monkeypatch.setattr(kernelapi.FakeCUDAShared, "array", shared_array)
    monkeypatch.setattr(kernelapi.FakeCUDAAtomic, "add", atomic_add)
    monkeypatch.setattr(
        kernelapi.FakeCUDALocal, "array", lambda self, shape, dtype: np.full(shape, 77, dtype)
    )
