"""Rounds on the CPU, where replicas are shared among threads."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.compiler import Program, flag_count
from distal.runtime import tiles
from distal.simulation.arguments import Integers, aligned_zeros
from distal.simulation.recording import SpikeLog
from distal.simulation.rounds import Build, Condition, Rounds

if TYPE_CHECKING:
    from distal.simulation.engine import Engine

_WORTH_A_THREAD_SECONDS = 3e-4


class CpuRounds(Rounds):
    """The pace is that of one tile."""

    seconds = 0.1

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
        shares = [active] if threads == 1 else np.array_split(active, threads)
        calls = [
            self._arguments(build.program, worker, rows, limit, condition, counts)
            for worker, rows in enumerate(shares)
        ]
        advance = build.kernel.advance
        if not advance.overloads:
            # Compile here, where Ctrl-C is heard, by running no replicas.
            advance(active[:0], *calls[0][1:])
        before, started = clocks[active], time.perf_counter()
        if threads == 1:
            advance(*calls[0])
        else:
            # Leaving the block waits for the threads, even on Ctrl-C.
            with ThreadPoolExecutor(threads - 1) as pool:
                others = [pool.submit(advance, *call) for call in calls[1:]]
                advance(*calls[0])
            for other in others:
                other.result()
        elapsed, steps = time.perf_counter() - started, int((clocks[active] - before).max())
        self.note_pace(elapsed, steps * -(-len(shares[0]) // width))

    def call(
        self, build: Build, rows: Integers, limit: int, condition: Condition, counts: Any
    ) -> None:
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
        if worker == len(self._scratch):
            self._scratch.append(self._new_scratch(program))
        if worker == len(logs):
            logs.append(SpikeLog())
        logs[worker].reserve(self._flag_count)
        return (
            *(rows, limit, *condition, memory.grid.steps_per_second, engine.keys),
            *(memory.state, memory.counters, engine.schedule.changes, engine.schedule.amounts),
            *(counts, engine.recorders.listen, logs[worker].entries, logs[worker].count),
            *self._scratch[worker],
            *[self.array(owner, role) for owner, role in program.arguments],
        )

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
