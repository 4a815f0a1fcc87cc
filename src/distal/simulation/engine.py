"""Calls the kernel: keeps it and its constants current, and shares replicas among threads."""

import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
import sympy

from distal.compiler import Kernel, Plan, Program, Variant, generate, load_kernel
from distal.equations import DT, Place, functions
from distal.errors import ArgumentError
from distal.runtime import tiles
from distal.runtime.philox import stream_key
from distal.simulation.arguments import Integers, aligned_zeros
from distal.simulation.memory import Memory, Selection
from distal.simulation.players import Player
from distal.simulation.queues import Queues
from distal.simulation.recording import Recorders, SpikeLog
from distal.simulation.schedule import Schedule
from distal.simulation.stream import Stream
from distal.simulation.wiring import Tables

# Python gets control back this often, for progress and Ctrl-C. Results do not depend on it.
_ROUND_SECONDS = 0.1
_WORTH_A_THREAD_SECONDS = 3e-4
# Up to this size reading every parameter for each neuron costs little, and saves compiling again.
_ALWAYS_VARYING = 256

_CORES: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
default_threads = ContextVar("default_threads", default=_CORES)
"""The cores available, or 1 within a sweep whose workers already occupy them."""


@dataclass(frozen=True)
class _Build:
    plan: Plan
    variant: Variant
    program: Program
    kernel: Kernel

    def __deepcopy__(self, memo: object) -> "_Build":
        return self


class Engine:
    def __init__(self, memory: Memory, threads: int) -> None:
        self.memory, self.threads = memory, threads
        self.schedule, self.recorders, self.queues = (
            Schedule(memory),
            Recorders(memory),
            Queues(memory),
        )
        self.players: dict[Place, Player] = {}
        self.stream: Stream | None = None
        self._conditions: dict[str, tuple[int, Any]] = {}
        self._shapes: tuple[sympy.Expr, ...] = ()
        self._build: _Build | None = None
        self._scratch: list[tuple[Any, ...]] = []
        self._keys = np.zeros(0, np.int64)
        self._pace = 1e-6 + 1e-8 * (memory.layout.length * memory.layout.width)
        self._pace += 1e-8 * sum(
            wiring.capacity for wiring in memory.wiring.values() if wiring.is_drawn
        )
        """Seconds for one tile to take one step: a cautious guess until it has been measured."""

    def build(self) -> _Build:
        """The kernel for the recorders, conditions and parameters' shapes as they now are."""
        memory, old = self.memory, self._build
        varying = old.variant.varying if old else frozenset()
        if old is None or memory.changed_parameters:
            varying |= {
                place
                for place in (memory.changed_parameters if old else memory.parameters)
                if place.group in memory.plan.populations
                and (
                    memory.parameters[place].shape[1] > 1
                    or memory.size(place.group) <= _ALWAYS_VARYING
                )
            }
        samplers = tuple(recorder.sampler for recorder in self.recorders.samplers)
        variant = Variant(varying, samplers, tuple(self.players), self._shapes)
        if old is None or old.variant != variant or old.plan is not memory.plan:
            program = generate(memory.plan, memory.layout, variant)
            self.adopt(_Build(memory.plan, variant, program, load_kernel(program.source)))
        elif memory.changed_parameters:
            self._hoist(old.program, memory.changed_parameters)
        memory.changed_parameters = set()
        assert self._build is not None
        return self._build

    def adopt(self, build: _Build | None = None) -> None:
        """Lay out memory for a new kernel, or again for the present one after a copy."""
        if (build := build or self._build) is None:
            return
        memory, program, length = self.memory, build.program, self.memory.layout.length
        state = aligned_zeros((len(memory.state), program.row_length), memory.layout.real)
        state[:, :length] = memory.state[:, :length]
        self._build, memory.state, self._scratch = None, state, []
        keys = [stream_key(memory.seed, stream) for stream in program.streams]
        self._keys = np.array(keys, dtype=np.uint64).view(np.int64)
        self._hoist(program, None)
        self._build = build

    def condition(self, text: str | None) -> tuple[int, Any]:
        """The number and the limits by which the kernel knows a stopping condition."""
        if text is None:
            return -1, np.zeros(0)
        if not isinstance(text, str) or text not in self._conditions:
            shape, limits = self.memory.plan.condition(text)
            self._shapes += (shape,) * (shape not in self._shapes)
            self._conditions[text] = self._shapes.index(shape), np.array(limits, dtype=float)
        return self._conditions[text]

    def advance(
        self, ends: Integers, until: str | None, progress: Callable[[float], object] | None
    ) -> Integers:
        """Run each replica that has not failed to its end or its stop; return the spike counts."""
        memory, condition = self.memory, self.condition(until)
        if progress is not None and not callable(progress):
            raise ArgumentError(f"progress must be a function, such as print, not {progress!r}.")
        status, clocks = memory.counters[:, tiles.STATUS], memory.clocks
        counts = np.zeros((len(ends), memory.layout.neuron_count), np.int64)
        total = (ends - clocks).sum()
        if until is None and self.stream:
            self.stream.require_space(ends)
        elif until is None:
            for recorder in self.recorders.samplers:
                recorder.reserve(ends)
        self.schedule.sort()
        while len(active := np.flatnonzero((clocks < ends) & (status == tiles.RUNNING))):
            if progress:
                progress(float(1 - (ends - clocks)[active].sum() / total))
            stops = self.schedule.make_host_changes(active, ends) if self.schedule.on_host else ends
            if self.stream:
                stops = np.minimum(stops, self.stream.make_room(active))
                active = active[(clocks < stops)[active]]
            memory.counters[:, tiles.END] = stops
            self._round(active, stops, condition, counts)
        if self.stream:
            self.stream.finish_run()
        if progress:
            progress(1.0)
        return counts

    def drop_pending(self, rows: Integers) -> None:
        self.schedule.drop(rows)
        self.queues.drop(rows)
        for player in self.players.values():
            player.drop(rows)

    def update_sums(self) -> None:
        """Bring the sums over synapses up to date after a write, by a run of no steps."""
        memory = self.memory
        if memory.sums_are_stale:
            build, status = self.build(), memory.counters[:, tiles.STATUS].copy()
            no_counts = np.zeros((0, 0), np.int64)
            build.kernel.advance(
                *self._arguments(
                    build.program, 0, memory.all_rows, 0, self.condition(None), no_counts
                )
            )
            memory.counters[:, tiles.STATUS], memory.sums_are_stale = status, False

    def _round(
        self, active: Integers, stops: Integers, condition: tuple[int, Any], counts: Integers
    ) -> None:
        """About `_ROUND_SECONDS` of work, spent on few replicas so that they stay in the cache."""
        build, clocks, width = self.build(), self.memory.clocks, self.memory.layout.width
        remaining = (stops - clocks)[active]
        affordable = int(_ROUND_SECONDS / self._pace) // 4 * 4 or 1
        limit = min(int(remaining.max()), affordable)
        work = limit * self._pace * -(-len(active) // width)
        # Half a vector of replicas takes as long as a whole one.
        most = len(active) if width == 1 else -(-len(active) // 8)
        threads = max(1, min(self.threads, most, int(work / _WORTH_A_THREAD_SECONDS)))
        if len(active) > (taken := threads * (affordable // limit) * width):
            active = active[np.argsort(-remaining, kind="stable")[:taken]]
        if width > 1:
            active = active[np.argsort(clocks[active] & 3, kind="stable")]
        for recorder in self.recorders.samplers:
            recorder.reserve(np.minimum(stops, clocks + limit))
        shares = [active] if threads == 1 else np.array_split(active, threads)
        calls = [
            self._arguments(build.program, worker, rows, limit, condition, counts)
            for worker, rows in enumerate(shares)
        ]
        if not build.kernel.advance.signatures:
            # Compile here, where Ctrl-C is heard, by running no replicas.
            build.kernel.advance(active[:0], *calls[0][1:])
        before, started = clocks[active], time.perf_counter()
        try:
            if threads == 1:
                build.kernel.advance(*calls[0])
            else:
                # Leaving the block waits for the threads, even on Ctrl-C.
                with ThreadPoolExecutor(threads - 1) as pool:
                    others = [pool.submit(build.kernel.advance, *call) for call in calls[1:]]
                    build.kernel.advance(*calls[0])
                for other in others:
                    other.result()
        finally:
            self.queues.make_room()
        elapsed = time.perf_counter() - started
        done = max(1, int((clocks[active] - before).max())) * -(-len(shares[0]) // width)
        # A short call measures mostly overhead, and one slow call may be the machine's fault.
        if elapsed < done * self._pace or elapsed > _ROUND_SECONDS / 10:
            self._pace = min(elapsed / done, 4 * self._pace)

    def _arguments(
        self,
        program: Program,
        worker: int,
        rows: Integers,
        limit: int,
        condition: tuple[int, Any],
        counts: Integers,
    ) -> tuple[Any, ...]:
        memory, logs = self.memory, self.recorders.logs
        if worker == len(self._scratch):
            self._scratch.append(self._new_scratch(program))
        if worker == len(logs):
            logs.append(SpikeLog())
        logs[worker].reserve(program.flag_count)
        return (
            *(rows, limit, *condition, memory.grid.steps_per_second, self._keys),
            *(memory.state, memory.counters, self.schedule.changes, self.schedule.amounts),
            *(counts, self.recorders.listen, logs[worker].entries, logs[worker].count),
            *self._scratch[worker],
            *(self._array(owner, role) for owner, role in program.arguments),
        )

    def _new_scratch(self, program: Program) -> tuple[Any, ...]:
        layout = self.memory.layout
        tile = aligned_zeros((program.row_length * layout.width * (layout.width > 1),), layout.real)
        slots = aligned_zeros((tiles.SLOT_FIELDS, layout.width), np.int64)
        noise = aligned_zeros((program.noise_length,), layout.real)
        flags = aligned_zeros((program.flag_count,), np.uint8)
        found = aligned_zeros((program.flag_count + 1,), np.uint32)
        return tile, slots, noise, flags, flags.view(np.uint64), found

    def _array(self, owner: Any, role: str) -> Any:
        if isinstance(owner, int):
            return getattr(self.recorders.samplers[owner], role)
        if isinstance(owner, Place):
            return getattr(self.players[owner], role)
        if role == "values":
            return self.memory.synapses[owner].reshape(len(self.memory.state), -1)
        queues = self.queues
        queued = {
            "queue": queues.rings,
            "queue_cursors": queues.cursors,
            "timetable": queues.timetables,
        }
        if role in queued:
            return queued[role][owner]
        wiring = self.memory.wiring[owner]
        if role in Tables._fields:
            return getattr(wiring.tables, role)
        return wiring.cells[role] if role in wiring.cells else getattr(wiring, role)

    def _hoist(self, program: Program, changed: set[Place] | None) -> None:
        memory, known = self.memory, dict[Any, Any]()
        everyone = Selection("", memory.all_rows)
        symbols = {place.symbol for place in changed or ()}
        for expression, field in program.constants.items():
            if changed is None or not symbols.isdisjoint(expression.free_symbols):
                values = memory.evaluate(expression, everyone, known)
                with np.errstate(over="ignore"):
                    memory.state[:, field.cells] = values
                if memory.layout.real == np.float32 and expression.func is functions.exp:
                    _warn_if_too_slow(expression, values)


def _warn_if_too_slow(decay: sympy.Expr, factors: Any) -> None:
    if np.any((factors < 1) & (factors > 1 - 1e-5)):
        names = ", ".join(sorted(map(str, decay.free_symbols - {DT}))) or "a time constant"
        warnings.warn(
            f"A decay set by {names} takes over 100,000 steps, and float32 cannot follow so slow "
            "a change. Use precision='float64'.",
            stacklevel=2,
        )
