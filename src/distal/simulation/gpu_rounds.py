"""Rounds on a GPU. State stays there; clocks and new recordings come back after each round."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.errors import DeviceError
from distal.runtime.cuda import THREADS, cuda
from distal.simulation import gpu
from distal.simulation.arguments import Integers
from distal.simulation.recording import SpikeLog
from distal.simulation.rounds import Build, Condition, Rounds

if TYPE_CHECKING:
    from distal.simulation.engine import Engine

LOG_ENTRIES = 2**22
SAMPLE_BYTES = 2**28
# CUDA gives a kernel's arguments 32,764 bytes, and an array takes up to 88.
MOST_ARRAYS = 350


class _Resident(dict[Any, tuple[np.ndarray, Any]]):
    """Device copies of arrays that the host replaces, and never changes in place."""

    def of(self, key: object, array: Any) -> Any:
        if isinstance(array, gpu.GpuArray):
            return array.data
        if key not in self or self[key][0] is not array:
            self[key] = array, gpu.upload(array)
        return self[key][1]

    def __deepcopy__(self, memo: object) -> "_Resident":
        return _Resident(self)


class GpuRounds(Rounds):
    """The pace is that of all active replicas together."""

    # Long enough to hide the copies, and short of the 2 s after which a desktop resets its GPU.
    seconds = 0.5

    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self._resident, self._scratch = _Resident(), list[gpu.GpuArray]()
        self._log: gpu.GpuArray | None = None
        self._is_circuit, work = self.memory.layout.width > 1, self.work_per_step()
        self.pace = 1e-5 + work * (1e-8 + 2e-11 * len(self.memory.identities))

    def forget_scratch(self) -> None:
        self._scratch = []

    def describe(self) -> str:
        return f"each in one {'thread' if self._is_circuit else 'block'} of the GPU"

    def take(
        self, build: Build, active: Integers, stops: Integers, condition: Condition, counts: Any
    ) -> None:
        clocks, samplers = self.memory.clocks, self.engine.recorders.samplers
        limit = min(int((stops - clocks)[active].max()), self.affordable_steps())
        if rate := sum(recorder.bytes_per_step() for recorder in samplers):
            limit = min(limit, max(1, int(SAMPLE_BYTES / rate)))
        for recorder in samplers:
            recorder.reserve(np.minimum(stops, clocks + limit))
        before = clocks.copy()
        elapsed = self._launch(build, active, limit, condition, counts)
        self.note_pace(elapsed, int((clocks - before).max()))

    def call(
        self, build: Build, rows: Integers, limit: int, condition: Condition, counts: Any
    ) -> None:
        self._launch(build, rows, limit, condition, counts)

    def _launch(
        self, build: Build, rows: Integers, limit: int, condition: Condition, counts: Any
    ) -> float:
        """Return the seconds that the kernel took."""
        if (count := len(build.program.arguments)) > MOST_ARRAYS:
            raise DeviceError(
                f"The projections and recorders need {count} arrays, and a GPU's kernel can take "
                f"{MOST_ARRAYS}. Join projections of one kind, or use device='cpu'."
            )
        engine, memory, resident = self.engine, self.memory, self._resident.of
        lent: dict[Any, np.ndarray] = {("", "counters"): memory.counters}
        for number, recorder in enumerate(engine.recorders.samplers):
            lent[number, "cursors"], lent[number, "samples"] = recorder.window(limit)
        lent |= {(place, "playheads"): each.playheads for place, each in engine.players.items()}
        there = {key: gpu.upload(array) for key, array in lent.items()}
        log, logged = self._prepare_log()
        arguments = [
            *(gpu.upload(rows), limit, condition[0], resident("limits", condition[1])),
            *(memory.grid.steps_per_second, resident("keys", engine.keys)),
            *(memory.state.data, there["", "counters"]),
            *(resident(name, getattr(engine.schedule, name)) for name in ("changes", "amounts")),
            *(counts.data, resident("listen", engine.recorders.listen), log.data, logged),
            *self._prepare_scratch(build),
            *(
                there[key] if key in there else resident(key, self.array(*key))
                for key in build.program.arguments
            ),
        ]
        blocks = -(-len(rows) // THREADS) if self._is_circuit else len(rows)
        launch = gpu.configured(build.kernel.advance, blocks)
        # Compile here, outside the stopwatch and where Ctrl-C is heard, by running no replicas.
        if not build.kernel.advance.overloads:
            launch(gpu.upload(rows[:0]), *arguments[1:])
        started = time.perf_counter()
        with gpu.uninterrupted():
            launch(*arguments)
            cuda.synchronize()
            elapsed = time.perf_counter() - started
            for key, array in lent.items():
                array[...] = gpu.download(there[key])
            for number, recorder in enumerate(engine.recorders.samplers):
                recorder.absorb(lent[number, "cursors"], lent[number, "samples"])
            self._take_spikes(log, int(gpu.download(logged)[0]))
        return elapsed

    def _prepare_log(self) -> tuple[gpu.GpuArray, Any]:
        """Each replica finishes its step when the log is nearly full, so that much is spare."""
        spare = int(np.count_nonzero(self.engine.recorders.listen))
        length = spare + LOG_ENTRIES if spare else 1
        if self._log is None or len(self._log) < length:
            self._log = gpu.GpuArray(gpu.empty((length, 2), np.int64))
        return self._log, gpu.upload(np.array([0, spare], np.int64))

    def _take_spikes(self, log: gpu.GpuArray, count: int) -> None:
        if not count:
            return
        entries, logs = gpu.download(log.data[:count]), self.engine.recorders.logs
        logs += [SpikeLog()] * (not logs)
        # Replicas take turns at the log in no fixed order, but each one's own entries are in order.
        logs[0].extend(entries)

    def _prepare_scratch(self, build: Build) -> list[Any]:
        layout, count = self.memory.layout, len(self.memory.identities)
        if not (self._scratch or self._is_circuit):
            shapes = (build.program.noise_length + 1, layout.real), (layout.neuron_count, np.uint32)
            self._scratch = [gpu.GpuArray(gpu.empty((count, n), dtype)) for n, dtype in shapes]
        return [array.data for array in self._scratch]
