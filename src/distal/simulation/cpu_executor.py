"""Rounds on the CPU, where replicas are shared among threads."""

import ctypes
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from distal.codegen import Callee, Kernel, Table
from distal.compiler import hook_name
from distal.devices import aligned_zeros
from distal.simulation.arguments import Integers
from distal.simulation.buffers import Buffers, Sources
from distal.simulation.executor import Executor, Round
from distal.simulation.kernels import Hooks, Kernels
from distal.simulation.recording import Recorders
from distal.simulation.spike_log import SpikeLog

_WORTH_A_THREAD_SECONDS = 3e-4
_SHARES_A_THREAD = 16
# By then, handing each round to another thread has cost about as much as compiling does.
_ROUNDS_BEFORE_COMPILING_ALL = 300
_REFINE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


class CpuExecutor(Executor):
    """The pace is that of one tile."""

    seconds = 0.25

    def __init__(
        self,
        kernels: Kernels,
        sources: Sources,
        recorders: Recorders,
        clocks: Integers,
        work_per_step: int,
        threads: int,
    ) -> None:
        self._width, self._threads = kernels.shape.width, threads
        super().__init__(
            kernels, sources, recorders, clocks, 1e-6 + 1e-8 * work_per_step * self._width
        )
        self._workers: list[_Worker] = []
        self._refinements = _Refinements(kernels, self._workers)
        self._rounds = 0

    def choose(self, active: Integers, stops: Integers) -> tuple[Integers, int]:
        """The time is spent on few replicas, so that they stay in the cache."""
        remaining, affordable = (stops - self._clocks)[active], self._affordable_steps(self._pace)
        limit = min(int(remaining.max()), affordable)
        taken = self._threads_for(len(active), limit) * (affordable // limit) * self._width
        if len(active) > taken:
            active = active[np.argsort(-remaining, kind="stable")[:taken]]
        if self._width > 1:
            # A tile's replicas must draw their noise on the same steps.
            active = active[np.argsort(self._clocks[active] & 3, kind="stable")]
        return active, limit

    def take(self, round: Round) -> None:
        rows, threads = round.rows, self._threads_for(len(round.rows), round.limit)
        self._rounds += 1
        if self._rounds == _ROUNDS_BEFORE_COMPILING_ALL:
            self._refinements.compile_all()
        while len(self._workers) < threads:
            self._workers.append(_Worker(self.kernels, self._sources))
        workers = self._workers[:threads]
        for worker, log in zip(workers, self._recorders.spikes.logs(threads), strict=False):
            worker.prepare(round, log, self._refinements.callees)
        before, started = self._clocks[rows], time.perf_counter()
        if threads == 1 and not self._refinements.are_pending:
            workers[0].run(rows)
        else:
            shares = _shares(rows, threads, self._width)
            _in_threads([w.run for w in workers], shares, spare_this=self._refinements.are_pending)
            self._refinements.raise_any_error()
        elapsed, steps = time.perf_counter() - started, int((self._clocks[rows] - before).max())
        self._note_pace(elapsed, steps * -(-len(rows) // (self._width * threads)))

    def _threads_for(self, count: int, limit: int) -> int:
        work = limit * self._pace * -(-count // self._width)
        # One vector of replicas takes nearly as long as two.
        most = count if self._width == 1 else -(-count // 16)
        return max(1, min(self._threads, most, int(work / _WORTH_A_THREAD_SECONDS)))


class _Worker:
    """One thread's working memory and tables."""

    def __init__(self, kernels: Kernels, sources: Sources) -> None:
        self._kernels, self._kernel, program = kernels, kernels.advance(), kernels.program
        scratch = {
            f"scratch:{name}": aligned_zeros((1, count), type.dtype)
            for name, (type, count) in program.scratch.items()
        }
        self._margin = program.context.layout.neuron_count * kernels.shape.width
        self._buffers = Buffers(sources, scratch | {"log margin": self._margin})
        self.table = Table(self._kernel.slots)
        self._hooks: dict[Hooks, dict[str, tuple[Table, Callee]]] = {}

    def prepare(self, round: Round, log: SpikeLog, refinements: Mapping[str, Callee]) -> None:
        buffers = self._buffers
        log.reserve(2 * self._margin)
        buffers.update(
            round.given, limit=round.limit, rows=round.rows, log=log.entries, logged=log.count
        )
        buffers.update(refinements, intervene=None, observe=None, stop=None)
        if round.hooks not in self._hooks:
            kernels = self._kernels.hooks(round.hooks)
            self._hooks[round.hooks] = {name: _callable(each) for name, each in kernels.items()}
        for name, (table, callee) in self._hooks[round.hooks].items():
            table.fill(buffers)
            buffers[name] = callee
        self.table.fill(buffers)

    def run(self, rows: Integers) -> bool:
        """Returns whether there is room in the spike log for more."""
        self.table.put("rows", rows)
        self._kernel.run(self.table.address)
        return bool(self._buffers["logged"][0] + self._margin < len(self._buffers["log"]))


def _callable(kernel: Kernel) -> tuple[Table, Callee]:
    table = Table(kernel.slots)
    return table, Callee(kernel.address, table.address)


class _Refinements:
    """The stiff steps. Each is compiled when a kernel first calls it, which most never do.

    Such a call runs Python in the middle of a step. So it must not come from the main thread, where
    Ctrl-C or any other signal could break into it.
    """

    def __init__(self, kernels: Kernels, workers: list[_Worker]) -> None:
        self._kernels, self._workers, self._errors = kernels, workers, list[Exception]()
        numbers = range(len(kernels.program.context.refinements))
        self._stand_ins = [_REFINE(partial(self._first_call, number)) for number in numbers]
        self._pending = set(numbers)
        addresses = (ctypes.cast(each, ctypes.c_void_p).value or 0 for each in self._stand_ins)
        self.callees = {hook_name(k): Callee(address, 0) for k, address in enumerate(addresses)}

    @property
    def are_pending(self) -> bool:
        return bool(self._pending)

    def compile_all(self) -> None:
        for number in sorted(self._pending):
            self._compile(number)

    def raise_any_error(self) -> None:
        if self._errors:
            raise self._errors.pop()

    def _compile(self, number: int) -> int:
        address: int = self._kernels.refinement(number).address
        self.callees[hook_name(number)] = callee = Callee(address, 0)
        for worker in self._workers:
            worker.table.put(hook_name(number), callee)
        self._pending.discard(number)
        return address

    def _first_call(self, number: int, table: int, exchange: int, lanes: int) -> None:
        try:
            _REFINE(self._compile(number))(table, exchange, lanes)
        except Exception as error:
            self._errors.append(error)


def _shares(rows: Integers, threads: int, width: int) -> list[Integers]:
    """Whole tiles if there are enough to go round, and otherwise an equal part for each thread."""
    if threads == 1 or len(rows) < 2 * threads * width:
        return np.array_split(rows, threads)
    size = max(1, len(rows) // (width * threads * _SHARES_A_THREAD)) * width
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _in_threads(
    workers: list[Callable[[Integers], bool]], shares: list[Integers], spare_this: bool
) -> None:
    """Each thread takes the next share as soon as it is free, so a slow core holds up no other."""
    waiting = iter(shares)

    def work(run: Callable[[Integers], bool]) -> Any:
        return all(map(run, waiting))

    # Leaving the block waits for the threads, even on Ctrl-C.
    with ThreadPoolExecutor(len(workers)) as pool:
        others = [pool.submit(work, run) for run in workers[0 if spare_this else 1 :]]
        if not spare_this:
            work(workers[0])
        for other in others:
            other.result()
