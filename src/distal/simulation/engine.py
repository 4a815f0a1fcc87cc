"""Keeps the kernel and its constants current, and takes rounds until a run is done."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sympy import Expr

from distal.compiler import name_of
from distal.compiler.layout import END, RUNNING, STATUS, WIDEST_VECTOR
from distal.errors import ArgumentError
from distal.simulation.arguments import Integers
from distal.simulation.buffers import Part, frozen
from distal.simulation.cpu_executor import CpuExecutor
from distal.simulation.executor import Executor, Round
from distal.simulation.kernels import Hooks
from distal.simulation.memory import Memory
from distal.simulation.players import Players
from distal.simulation.queues import Queues
from distal.simulation.recording import Recorders
from distal.simulation.schedule import Schedule
from distal.simulation.stream import Stream
from distal.units import Floats

# With more replicas, constants that they all share are computed once and copied.
_FEW_REPLICAS = 16


class Engine:
    def __init__(self, memory: Memory, threads: int) -> None:
        self.memory, self.threads = memory, threads
        self.schedule, self.players = Schedule(memory), Players(memory)
        self.recorders = Recorders(memory)
        self.parts: dict[str, Part] = {
            "in_flight": Queues(memory),
            "players": self.players,
            "scheduled": self.schedule,
            "recorders": self.recorders,
        }
        self.stream: Stream | None = None
        self._conditions: dict[str | None, tuple[Expr | None, Floats]] = {None: (None, np.zeros(0))}
        self._executor: Executor | None = None

    def __deepcopy__(self, memo: dict[int, Any]) -> "Engine":
        """A copy gets tables and working memory of its own, when it first runs."""
        twin = memo[id(self)] = Engine.__new__(Engine)
        vars(twin).update(copy.deepcopy(vars(self) | {"_executor": None}, memo))
        return twin

    def hooks(self, condition: Expr | None = None) -> Hooks:
        samplers = tuple([recorder.sampler for recorder in self.recorders.samplers])
        return Hooks(self.schedule.places, tuple(self.players.playing), samplers, condition)

    def advance(
        self, ends: Integers, until: str | None, progress: Callable[[float], object] | None
    ) -> Any:
        """Run each replica that has not failed to its end or its stop; return the spike counts."""
        memory, (condition, limits) = self.memory, self._condition(until)
        if progress is not None and not callable(progress):
            raise ArgumentError(f"progress must be a function, such as print, not {progress!r}.")
        status, clocks = memory.counters[:, STATUS], memory.clocks
        counts = memory.device.zeros((len(ends), memory.layout.neuron_count), np.int64)
        total = (ends - clocks).sum() if progress else 0
        if until is None and self.stream:
            self.stream.require_space(ends)
        elif until is None:
            self.recorders.make_room(ends)
        while len(active := np.flatnonzero((clocks < ends) & (status == RUNNING))):
            stops = ends
            if progress:
                progress(float(1 - (ends - clocks)[active].sum() / total))
            if self.stream:
                stops = np.minimum(ends, self.stream.make_room(active))
                active = active[(clocks < stops)[active]]
            memory.counters[:, END] = stops
            executor, hooks = self._ready_executor(), self.hooks(condition)
            rows, limit = executor.choose(active, stops)
            reached = np.minimum(stops, clocks + limit)
            for part in self.parts.values():
                part.make_room(reached)
            memory.sums_are_stale |= (hides := self._may_hide_sums(hooks))
            given = {"counts": counts, "limits": limits, "shows sums": int(not hides)}
            executor.take(Round(rows, limit, hooks, given))
        if self.stream:
            self.stream.finish_run()
        if progress:
            progress(1.0)
        return counts

    def update_sums(self) -> None:
        """Bring the sums over synapses up to date, by a run of no steps."""
        memory = self.memory
        if memory.sums_are_stale:
            executor, counters = self._ready_executor(), memory.counters.copy()
            given = {"counts": memory.device.zeros((1, 1), np.int64), "shows sums": 1}
            try:
                executor.take(Round(memory.all_rows, 0, Hooks(), given))
            finally:
                memory.counters[:] = counters
            memory.sums_are_stale = False

    def _condition(self, text: str | None) -> tuple[Expr | None, Floats]:
        if not isinstance(text, str | None) or text not in self._conditions:
            condition, limits = self.memory.plan.condition(text)  # type: ignore[arg-type]
            self._conditions[text] = condition, frozen(np.array(limits, dtype=float))
        return self._conditions[text]

    def _may_hide_sums(self, hooks: Hooks) -> bool:
        """Whether there are sums that the equations do not need, and nothing looks at any."""
        plan = self.memory.plan
        if not plan.schedule.shown_sums:
            return False
        recorded = (plan.reading(s.group, s.name) for s in hooks.samplers if not s.counts_spikes)
        watched = [] if hooks.condition is None else [hooks.condition]
        return not any(map(plan.reads_sums, (*recorded, *watched)))

    def _ready_executor(self) -> Executor:
        memory = self.memory
        if self._executor is None or self._executor.kernels is not memory.kernels:
            memory.lengthen_rows(memory.kernels.program.row_length)
            self._compute_constants(everything=True)
            self._executor = self._new_executor()
        elif memory.changed_parameters:
            self._compute_constants(everything=False)
        return self._executor

    def _new_executor(self) -> Executor:
        memory, sources = self.memory, dict(self.memory.sources())
        for part in self.parts.values():
            sources |= part.sources()
        shared = memory.kernels, sources, self.recorders, memory.clocks, memory.work_per_step()
        if memory.device.name == "cpu":
            return CpuExecutor(*shared, self.threads)
        from distal.simulation.gpu_executor import GpuExecutor

        return GpuExecutor(*shared, memory.device)  # type: ignore[arg-type]

    def _compute_constants(self, everything: bool) -> None:
        memory, families = self.memory, self.memory.kernels.program.context.constants.families
        stale = [p for p in families if everything or not memory.changed_parameters.isdisjoint(p)]
        common = []
        if memory.device.name == "cpu" and len(memory.all_rows) > _FEW_REPLICAS:
            common = [p for p in stale if all(len(memory.parameters[place]) == 1 for place in p)]
        own = [parameters for parameters in stale if parameters not in common]
        for chosen, rows in ((common, memory.all_rows[:1]), (own, memory.all_rows)):
            if chosen:
                flags = {f"stale:{name_of(p)}": int(p in chosen) for p in families}
                memory.run(memory.kernels.constants(), rows, flags)
        for parameters in common:
            for field in families[parameters].values():
                count = field.room if memory.varies(parameters) else min(field.room, WIDEST_VECTOR)
                values = memory.field_view(field._replace(size=count))
                values[1:] = values[0]
        memory.changed_parameters = set()
