"""Rounds on the CPU, where replicas are shared among threads."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.compiler import Program, flag_count
from distal.garbage import no_full_collections
from distal.runtime import tiles
from distal.simulation.arguments import Integers, aligned_zeros
from distal.simulation.recording import SpikeLog
from distal.simulation.rounds import Build, Condition, Rounds

if TYPE_CHECKING:
    from distal.simulation.engine import Engine

_WORTH_A_THREAD_SECONDS = 3e-4
_SHARES_A_THREAD = 16


class CpuRounds(Rounds):
    """The pace is that of one tile."""

    seconds = 0.25

    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self._flag_count = flag_count(self.memory.layout)
        self._scratch: list[tuple[Any, ...]] = []
        self.pace = 1e-6 + 1e-8 * self.work_per_step() * self.memory.layout.width

    def forget_scratch(self) -> None:
        self._scratch = []

    def describe(self) -> str:
        return f"up to {self.memory.layout.width} a tile, on up to {self.engine.threads} thread(s)"

    def take(
        self, build: Build, active: Integers, stops: Integers, condition: Condition, counts: Any
    ) -> None:
        """The time is spent on few replicas, so that they stay in the cache."""
        clocks, width = self.memory.clocks, self.memory.layout.width
        remaining, affordable = (stops - clocks)[active], self.affordable_steps()
        limit = min(int(remaining.max()), affordable)
        work = limit * self.pace * -(-len(active) // width)
        # One vector of replicas takes nearly as long as two.
        most = len(active) if width == 1 else -(-len(active) // 16)
        threads = max(1, min(self.engine.threads, most, int(work / _WORTH_A_THREAD_SECONDS)))
        if len(active) > (taken := threads * (affordable // limit) * width):
            active = active[np.argsort(-remaining, kind="stable")[:taken]]
        if width > 1 and len(active) > 1:
            active = active[np.argsort(clocks[active] & 3, kind="stable")]
        for recorder in self.engine.recorders.samplers:
            recorder.reserve(np.minimum(stops, clocks + limit))
        self._equip(build.program, threads)

        def run(rows: Integers, worker: int = 0) -> None:
            build.kernel.advance(
                *self._arguments(build.program, worker, rows, limit, condition, counts)
            )

        if not build.kernel.advance.overloads:
            # Compile here, where Ctrl-C is heard, by running no replicas.
            with no_full_collections():
                run(active[:0])
        before, started = clocks[active], time.perf_counter()
        if threads == 1:
            run(active)
        else:
            _in_threads(run, _shares(active, threads, width), threads)
        elapsed, steps = time.perf_counter() - started, int((clocks[active] - before).max())
        self.note_pace(elapsed, steps * -(-len(active) // (width * threads)))

    def call(
        self, build: Build, rows: Integers, limit: int, condition: Condition, counts: Any
    ) -> None:
        self._equip(build.program, 1)
        build.kernel.advance(*self._arguments(build.program, 0, rows, limit, condition, counts))

    def _arguments(
        self,
        program: Program,
        worker: int,
        rows: Integers,
        limit: int,
        condition: Condition,
        counts: Integers,
    ) -> tuple[Any, ...]:
        engine, memory, logs = self.engine, self.memory, self.engine.recorders.logs
        logs[worker].reserve(self._flag_count)
        return (
            *(rows, limit, *condition, memory.grid.steps_per_second, engine.keys),
            *(memory.state, memory.counters, engine.schedule.changes, engine.schedule.amounts),
            *(counts, engine.recorders.listen, logs[worker].entries, logs[worker].count),
            *self._scratch[worker],
            *[self.array(owner, role) for owner, role in program.arguments],
        )

    def _equip(self, program: Program, threads: int) -> None:
        logs = self.engine.recorders.logs
        while len(self._scratch) < threads:
            self._scratch.append(self._new_scratch(program))
        while len(logs) < threads:
            logs.append(SpikeLog())

    def _new_scratch(self, program: Program) -> tuple[Any, ...]:
        layout = self.memory.layout
        tile = aligned_zeros((program.row_length * layout.width * (layout.width > 1),), layout.real)
        slots = aligned_zeros((tiles.SLOT_FIELDS, layout.width), np.int64)
        noise = aligned_zeros((program.noise_length,), layout.real)
        flags = aligned_zeros((self._flag_count,), np.uint8)
        found = aligned_zeros((self._flag_count,), np.uint32)
        # With a cache line to spare, since every thread writes to its own at every step.
        bounds = aligned_zeros((len(layout.neurons) + 9,), np.int64)
        return tile, slots, noise, flags, found, bounds


def _shares(rows: Integers, threads: int, width: int) -> list[Integers]:
    """Whole tiles if there are enough to go round, and otherwise an equal part for each thread."""
    if len(rows) < 2 * threads * width:
        return np.array_split(rows, threads)
    size = max(1, len(rows) // (width * threads * _SHARES_A_THREAD)) * width
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _in_threads(run: Callable[[Integers, int], None], shares: list[Integers], threads: int) -> None:
    """Each thread takes the next share as soon as it is free, so a slow core holds up no other."""
    waiting = iter(shares)

    def work(worker: int) -> None:
        for rows in waiting:
            run(rows, worker)

    # Leaving the block waits for the threads, even on Ctrl-C.
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(work, worker) for worker in range(1, threads)]
        work(0)
    for other in others:
        other.result()
