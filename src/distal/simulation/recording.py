"""What to record, and the buffers that the kernel records into."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from distal.compiler import Sampler
from distal.equations import Place
from distal.errors import ArgumentError, require_choice
from distal.simulation.arguments import Integers, pick_elements, pick_rows, require_memory
from distal.simulation.memory import Memory

if TYPE_CHECKING:
    import pandas as pd

_LINE, _SAMPLE, _STAMP, _EVERY = range(4)
_NEVER = 2**62


@dataclass(frozen=True)
class Record:
    """A recorder of ``"population.spikes"``, or of any variable, subexpression or parameter.

    Attributes:
        neurons: Which neurons: one list, or one row for each recorded replica.
        synapses: The same, for a projection.
        replicas: Which replicas, by position.
        every: The time between samples. The default is every step.
        average: "neuron" or "synapse" for the mean over those; "time" for the mean over the steps
            since the last sample; or a tuple of both.
        label: The name in the results. The default is the variable's.
    """

    name: str
    _: KW_ONLY
    neurons: Any = None
    synapses: Any = None
    replicas: Any = None
    every: Any = None
    average: str | tuple[str, ...] = ()
    label: str | None = None


def element_axis(memory: Memory, group: str) -> str:
    return "synapse" if group in memory.wiring else "neuron"


def pick(
    memory: Memory, place: Place, rows: Integers, neurons: Any, synapses: Any
) -> Integers | None:
    axis = element_axis(memory, place.group)
    wanted, other = (neurons, synapses) if axis == "neuron" else (synapses, neurons)
    if other is not None:
        raise ArgumentError(f"{place.group!r} is made of {axis}s. Pick them with {axis}s=.")
    size = memory.size(place.group, place.name)
    return pick_elements(wanted, size, len(rows), f"the {axis}s of {place.group!r}")


class SampleRecorder:
    """Samples lie on one grid for all replicas: the multiples of `every` steps."""

    def __init__(self, memory: Memory, place: Place, record: Record) -> None:
        self.place, self.axis = place, element_axis(memory, place.group)
        self.label = record.label or place.name
        given = record.average if isinstance(record.average, tuple | list) else [record.average]
        average = [require_choice(axis, (self.axis, "time"), "average") for axis in given]
        self.sampler = Sampler(place.group, place.name, self.axis in average, "time" in average)
        every = np.array(1) if record.every is None else memory.grid.steps(record.every, "every")
        if every.ndim or every < 1:
            raise ArgumentError(f"every must be one positive time, but got {record.every}.")
        self.every = int(every)
        self.rows = pick_rows(record.replicas, len(memory.identities))
        if not 0 < len(self.rows) == len(np.unique(self.rows)):
            raise ArgumentError(f"The recorder of {record.name} needs replicas, each given once.")
        picked = pick(memory, place, self.rows, record.neurons, record.synapses)
        self.picked = np.arange(memory.size(*place[:2]))[None] if picked is None else picked
        self.elements = self._locate(memory)

        clocks = memory.clocks[self.rows]
        # A mean over time starts with the first window that is seen whole.
        self._starts = (clocks + (self.every - 1) * self.sampler.sums_steps) // self.every + 1
        self._first = int(self._starts.min())
        self.cursors = np.full((len(memory.identities), 4), [0, 0, _NEVER, self.every])
        self.cursors[self.rows, _LINE] = np.arange(len(self.rows))
        self.cursors[self.rows, _SAMPLE] = self._starts - self._first
        self.cursors[self.rows, _STAMP] = self._starts * self.every
        width = 1 if self.sampler.sums_elements else self.picked.shape[1]
        self.samples = np.zeros(
            (len(self.rows), 0, width), float if average else memory.layout.real
        )

    def _locate(self, memory: Memory) -> NDArray[np.int32]:
        """(line, column, [element, pre, post]), with element -1 where there is no such synapse."""
        selection = memory.select(self.place, self.rows, self.picked)
        per_synapse = self.axis == "synapse" and self.place not in memory.parameters
        located = np.zeros((len(self.rows), self.picked.shape[1], 3), np.int32)
        located[..., 0] = np.where(
            memory.exists(self.place, selection), memory.indices(selection), -1
        )
        for column, side in enumerate(("pre", "post") * per_synapse, start=1):
            located[..., column] = memory.cells(selection, side)
        return located

    def reserve(self, clocks: Integers) -> None:
        """Make room for the samples up to these clocks."""
        needed = int(clocks[self.rows].max()) // self.every + 2 - self._first
        lines, capacity, width = self.samples.shape
        if needed <= capacity:
            return
        needed = max(needed, capacity + capacity // 2)
        require_memory(
            lines * needed * width * self.samples.itemsize,
            f"Recording {self.place.symbol} as {(lines, needed, width)} samples",
            "Record less, with dl.Record(name, neurons=, replicas=, every=, average=).",
        )
        grown = np.zeros((lines, needed, width), self.samples.dtype)
        grown[:, :capacity] = self.samples
        self.samples = grown

    def collected(self) -> tuple[Integers, NDArray[Any]]:
        """The steps of the samples, and their values. NaN marks what a replica has not got."""
        begins, ends = self._starts - self._first, self.cursors[self.rows, _SAMPLE]
        numbers = np.arange(min(ends.max(), self.samples.shape[1]))
        values = self.samples[:, : len(numbers)].copy()
        values[(numbers < begins[:, None]) | (numbers >= ends[:, None])] = np.nan
        terms = (self.elements[:, None, :, 0] >= 0).astype(values.dtype)
        if self.sampler.sums_elements:
            terms = terms.sum(axis=2, keepdims=True)
        values /= np.where(terms, terms, np.nan) * (self.every if self.sampler.sums_steps else 1)
        return (self._first + numbers) * self.every, values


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


class Recorders:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.samplers: list[SampleRecorder] = []
        self.listen = np.zeros((len(memory.identities), memory.layout.neuron_count), dtype=bool)
        self.spiking: list[str] = []
        self.logs: list[SpikeLog] = []

    def add_spikes(self, group: str, record: Record) -> None:
        if record.every is not None or record.average or record.label:
            raise ArgumentError(f"Recording {record.name} takes only neurons= and replicas=.")
        memory = self._memory
        rows, place = pick_rows(record.replicas, len(self.listen)), Place(group, "spikes")
        neurons = pick(memory, place, rows, record.neurons, record.synapses)
        memory.select(place, rows, neurons).put(
            self.listen[:, memory.layout.neurons[group].cells], np.ones(1, dtype=bool)
        )
        self.spiking += [group] * (group not in self.spiking)

    def add_samples(self, place: Place, record: Record) -> None:
        recorder = SampleRecorder(self._memory, place, record)
        taken = [other.label for other in self.samplers if other.place.group == place.group]
        label = recorder.label
        if (
            label in (*taken, "spikes", "time", "replica", recorder.axis)
            or not label.isidentifier()
        ):
            raise ArgumentError(
                f"The results of {place.group!r} cannot hold another {label!r}. "
                "Give this recorder a name of its own with dl.Record(..., label=)."
            )
        self.samplers.append(recorder)

    def marks(self) -> list[int]:
        return [int(log.count[0]) for log in self.logs]

    def spike_columns(self, group: str, since: list[int], until: list[int]) -> dict[str, Any]:
        """The spikes between two sets of marks, sorted by replica, step and neuron."""
        if group not in self.spiking:
            raise ArgumentError(
                f"The spikes of {group!r} are not recorded. Pass record=['{group}.spikes'] to the "
                "Simulation, or count them with run.counts(name)."
            )
        since, layout = since + [0] * len(until), self._memory.layout
        parts = [log.entries[a:b] for log, a, b in zip(self.logs, since, until, strict=False)]
        steps, cells = np.concatenate([np.empty((0, 2), np.int64), *parts]).T
        rows, neurons = np.divmod(cells, layout.neuron_count)
        neurons -= layout.neurons[group].offset
        own = np.flatnonzero((neurons >= 0) & (neurons < layout.neurons[group].size))
        # The spikes of one replica and step come from one thread, already in order.
        keys = rows[own] * (steps.max(initial=0) + 1) + steps[own]
        own = own[np.argsort(keys, kind="stable")]
        columns = {"replica": rows[own], "neuron": neurons[own], "step": steps[own]}
        return columns | {"time": self._memory.grid.seconds(steps[own])}

    def spikes(self, group: str, since: list[int], until: list[int]) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.spike_columns(group, since, until), copy=False)
