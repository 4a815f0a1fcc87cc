"""Keeps the kernel and its constants current, and takes rounds until a run is done."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from distal.compiler import Program, Variant, generate, load_kernel
from distal.equations import DT, Place, functions
from distal.errors import ArgumentError
from distal.runtime import tiles
from distal.runtime.philox import stream_key
from distal.simulation.arguments import Integers
from distal.simulation.cpu_rounds import CpuRounds
from distal.simulation.memory import Memory, Selection
from distal.simulation.players import Player
from distal.simulation.queues import Queues
from distal.simulation.recording import Recorders
from distal.simulation.rounds import Build, Condition, Rounds
from distal.simulation.schedule import Schedule
from distal.simulation.stream import Stream

# Up to this size reading every parameter for each neuron costs little, and saves compiling again.
_ALWAYS_VARYING = 256
_NO_CONDITION = -1, np.zeros(0)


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
        self._conditions: dict[str, Condition] = {}
        self._shapes: tuple[sympy.Expr, ...] = ()
        self._build: Build | None = None
        self.keys = np.zeros(0, np.int64)
        """Those of the kernel's random streams."""
        self.rounds = self._new_rounds()

    def _new_rounds(self) -> Rounds:
        if self.memory.device.name == "cpu":
            return CpuRounds(self)
        from distal.simulation.gpu_rounds import GpuRounds

        return GpuRounds(self)

    def build(self) -> Build:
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
            program = generate(memory.plan, memory.layout, variant, memory.device.name)
            self.adopt(Build(memory.plan, variant, program, load_kernel(program.source)))
        elif memory.changed_parameters:
            self._hoist(old.program, memory.changed_parameters)
        memory.changed_parameters = set()
        assert self._build is not None
        return self._build

    def adopt(self, build: Build | None = None) -> None:
        """Lay out memory for a new kernel, or again for the present one after a copy."""
        if (build := build or self._build) is None:
            return
        memory, program, length = self.memory, build.program, self.memory.layout.length
        state = memory.device.zeros((len(memory.state), program.row_length), memory.layout.real)
        state[:, :length] = memory.state[:, :length]
        self._build, memory.state = None, state
        self.rounds.forget_scratch()
        keys = [stream_key(memory.seed, stream) for stream in program.streams]
        self.keys = np.array(keys, dtype=np.uint64).view(np.int64)
        self._hoist(program, None)
        self._build = build

    def condition(self, text: str | None) -> Condition:
        if text is None:
            return _NO_CONDITION
        if not isinstance(text, str) or text not in self._conditions:
            shape, limits = self.memory.plan.condition(text)
            self._shapes += (shape,) * (shape not in self._shapes)
            self._conditions[text] = self._shapes.index(shape), np.array(limits, dtype=float)
        return self._conditions[text]

    def advance(
        self, ends: Integers, until: str | None, progress: Callable[[float], object] | None
    ) -> Any:
        """Run each replica that has not failed to its end or its stop; return the spike counts."""
        memory, condition = self.memory, self.condition(until)
        if progress is not None and not callable(progress):
            raise ArgumentError(f"progress must be a function, such as print, not {progress!r}.")
        status, clocks = memory.counters[:, tiles.STATUS], memory.clocks
        counts = memory.device.zeros((len(ends), memory.layout.neuron_count), np.int64)
        total = (ends - clocks).sum() if progress else 0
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
            try:
                self.rounds.take(self.build(), active, stops, condition, counts)
            finally:
                self.queues.make_room()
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
            no_counts = memory.device.zeros((1, 1), np.int64)
            self.rounds.call(build, memory.all_rows, 0, _NO_CONDITION, no_counts)
            memory.counters[:, tiles.STATUS], memory.sums_are_stale = status, False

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
