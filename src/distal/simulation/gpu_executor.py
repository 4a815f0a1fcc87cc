"""Rounds on a GPU. State stays there; clocks and new recordings come back after each round."""

import time

import numpy as np

from distal.devices.gpu import Gpu
from distal.devices.gpu_arrays import GpuArray
from distal.devices.signals import uninterrupted
from distal.simulation.arguments import Integers
from distal.simulation.buffers import Buffers, Sources
from distal.simulation.executor import Executor, Round
from distal.simulation.kernels import Kernels
from distal.simulation.recording import Recorders

LOG_ENTRIES = 2**22
SAMPLE_BYTES = 2**28


class GpuExecutor(Executor):
    """The pace is that of `_paced_for` replicas together."""

    # Long enough to hide the copies, and short of the 2 s after which a desktop resets its GPU.
    seconds = 0.5

    def __init__(
        self,
        kernels: Kernels,
        sources: Sources,
        recorders: Recorders,
        clocks: Integers,
        work_per_step: int,
        gpu: Gpu,
    ) -> None:
        pace = 1e-5 + work_per_step * (1e-8 + 2e-11 * len(clocks))
        super().__init__(kernels, sources, recorders, clocks, pace)
        self._gpu, self._paced_for = gpu, len(clocks)
        self._scratch = {
            f"scratch:{name}": gpu.empty((len(clocks), count), type.dtype)
            for name, (type, count) in kernels.program.scratch.items()
        }
        self._log: GpuArray | None = None

    def choose(self, active: Integers, stops: Integers) -> tuple[Integers, int]:
        # More replicas than the pace was measured for may take longer in proportion.
        self._pace *= max(1, len(active) / self._paced_for)
        self._paced_for = len(active)
        limit = min(int((stops - self._clocks)[active].max()), self._affordable_steps(self._pace))
        if rate := sum(recorder.bytes_per_step() for recorder in self._recorders.samplers):
            limit = min(limit, max(1, int(SAMPLE_BYTES / rate)))
        return active, limit

    def take(self, round: Round) -> None:
        kernel, samplers = self.kernels.linked(round.hooks), self._recorders.samplers
        # Each replica finishes its step when the log is nearly full, so that much is kept spare.
        margin = self._recorders.spikes.listened_count
        if self._log is None or len(self._log) <= margin:
            self._log = self._gpu.empty((margin + LOG_ENTRIES if margin else 1, 2), np.int64)
        given = {"rows": round.rows, "limit": round.limit, "log": self._log, "log margin": margin}
        buffers = Buffers(self._sources, {**round.given, **self._scratch, **given})
        buffers["logged"] = logged = np.zeros(1, np.int64)
        windows = [recorder.window(round.limit) for recorder in samplers]
        for number, window in enumerate(windows):
            buffers[f"cursors:{number}"], buffers[f"samples:{number}"] = window
        before, started = self._clocks.copy(), time.perf_counter()
        with uninterrupted():
            self._gpu.run(kernel, buffers, len(round.rows))
            elapsed = time.perf_counter() - started
            for recorder, window in zip(samplers, windows, strict=True):
                recorder.absorb(*window)
            if logged[0]:
                # Replicas share the log in no fixed order, but each one's entries are in order.
                entries = self._recorders.spikes.logs(1)[0].extended(int(logged[0]))
                self._gpu.card.download(entries, self._log.address)
        self._note_pace(elapsed, int((self._clocks - before).max()))
