"""Which neurons' spikes are recorded, and the logs that the kernel writes them to."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.compiler.generate.observing import NEVER
from distal.errors import ArgumentError
from distal.simulation.arguments import Grid, Integers, require_memory
from distal.simulation.buffers import frozen
from distal.simulation.memory import Memory, Selection

if TYPE_CHECKING:
    import pandas as pd


class Spikes(NamedTuple):
    replica: Integers
    neuron: Integers
    step: Integers

    def take(self, which: NDArray[Any]) -> "Spikes":
        return Spikes(*(column[which] for column in self))

    def in_order(self) -> "Spikes":
        """By replica and step. Those of one step come from one thread, already in order."""
        keys = self.replica * (self.step.max(initial=0) + 1) + self.step
        return self.take(np.argsort(keys, kind="stable"))

    def table(self, grid: Grid) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._asdict() | {"time": grid.seconds(self.step)}, copy=False)


class SpikeLog:
    """One thread's recorded spikes, as rows of (step, row * neuron count + neuron)."""

    def __init__(self) -> None:
        self.entries, self.count = np.empty((0, 2), np.int64), np.zeros(1, np.int64)

    def reserve(self, room: int) -> None:
        if (used := int(self.count[0])) + room > len(self.entries):
            size = 2 * (used + room) + 4096
            require_memory(16 * size, "Recording spikes", "Record fewer neurons or replicas.")
            grown = np.empty((size, 2), np.int64)
            grown[:used] = self.entries[:used]
            self.entries = grown

    def extended(self, count: int) -> Integers:
        """So many more entries, for the caller to fill."""
        self.reserve(count)
        self.count += count
        return self.entries[self.count[0] - count : self.count[0]]


class SpikeRecorder:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.listen = frozen(np.zeros((1, memory.layout.neuron_count), dtype=bool))
        """By replica and neuron, or one row for all while nothing is recorded."""
        self.listened_count = 0
        self.began: dict[str, Integers] = {}
        """For each population whose spikes are recorded, the step at which each replica began."""
        self._logs: list[SpikeLog] = []

    def add(self, selection: Selection) -> None:
        memory, rows = self._memory, selection.rows
        self._listen_to(selection, np.ones(1, dtype=bool))
        began = self.began.setdefault(selection.group, np.full(len(memory.all_rows), NEVER))
        began[rows] = np.minimum(began[rows], memory.clocks[rows])

    def logs(self, count: int) -> list[SpikeLog]:
        """At least so many."""
        while len(self._logs) < count:
            self._logs.append(SpikeLog())
        return self._logs

    def marks(self) -> list[int]:
        return [int(log.count[0]) for log in self._logs]

    def clear(self) -> None:
        for log in self._logs:
            log.count[0] = 0

    def of(
        self, group: str, since: Sequence[int] = (), until: Sequence[int] | None = None
    ) -> Spikes:
        """A population's spikes between two sets of marks."""
        if group not in self.began:
            raise ArgumentError(
                f"The spikes of {group!r} are not recorded. Pass record=['{group}.spikes'] to the "
                "Simulation, or count them with run.counts(name)."
            )
        ends, layout = self.marks() if until is None else until, self._memory.layout
        spans = zip(self._logs, [*since, *[0] * len(ends)], ends, strict=False)
        entries = np.concatenate(
            [np.empty((0, 2), np.int64), *(g.entries[a:b] for g, a, b in spans)]
        )
        rows, neurons = np.divmod(entries[:, 1], layout.neuron_count)
        neurons -= layout.neurons[group].first
        own = (neurons >= 0) & (neurons < layout.neurons[group].size)
        return Spikes(rows[own], neurons[own], entries[own, 0]).in_order()

    def saved(self) -> Any:
        neurons = self._memory.layout.neurons
        return {
            group: (began, self.listen[:, neurons[group].cells], *self.of(group))
            for group, began in self.began.items()
        }

    def restore(self, saved: Any) -> None:
        layout = self._memory.layout
        for group, (began, listen, rows, neurons, steps) in saved.items():
            self.began[group] = began
            self._listen_to(Selection(group, self._memory.all_rows), listen)
            cells = rows * layout.neuron_count + layout.neurons[group].first + neurons
            self.logs(1)[0].extended(len(steps))[:] = np.stack([steps, cells], axis=1)

    def _listen_to(self, selection: Selection, listens: NDArray[np.bool_]) -> None:
        layout = self._memory.layout
        listen = np.broadcast_to(
            self.listen, (len(self._memory.all_rows), layout.neuron_count)
        ).copy()
        selection.put(listen[:, layout.neurons[selection.group].cells], listens)
        self.listen, self.listened_count = frozen(listen), int(np.count_nonzero(listen))
