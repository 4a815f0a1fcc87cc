"""What to record, and the buffers that the kernel records into."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.compiler import FIRING_RATE, Sampler
from distal.equations import Place
from distal.errors import ArgumentError, require_choice
from distal.simulation.arguments import Grid, Integers, pick_elements, pick_rows, require_memory
from distal.simulation.memory import Memory
from distal.storage import Samples, own_names

if TYPE_CHECKING:
    import pandas as pd

_LINE, _SAMPLE, _STAMP, _EVERY = range(4)
_NEVER = 2**62


@dataclass(frozen=True)
class Record:
    """A recorder of ``"population.spikes"``, or of any variable, subexpression or parameter.

    ``"population.firing_rate"`` is the spikes since the last sample, over that time.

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
        self.label = str(record.label or place.name)
        given = record.average if isinstance(record.average, tuple | list) else [record.average]
        average = [require_choice(axis, (self.axis, "time"), "average") for axis in given]
        counts_spikes = place.name == FIRING_RATE
        average += ["time"] * counts_spikes
        self.sampler = Sampler(place.group, place.name, self.axis in average, "time" in average)
        self.every = memory.grid.period(record.every)
        self.rows = pick_rows(record.replicas, len(memory.identities))
        if not 0 < len(self.rows) == len(np.unique(self.rows)):
            raise ArgumentError(f"The recorder of {record.name} needs replicas, each given once.")
        picked = pick(memory, place, self.rows, record.neurons, record.synapses)
        self.picked = np.arange(memory.size(*place[:2]))[None] if picked is None else picked
        self.elements = self._locate(memory)
        self._exists = self.elements[..., 0] >= 0
        if counts_spikes:
            self.elements = self._columns(memory.size(place.group))

        self.unit = str(memory.plan.names.models[place.group].units.get(place.name, "Hz"))

        # A mean over time starts with the first window that is seen whole.
        clocks = memory.clocks[self.rows] + (self.every - 1) * self.sampler.sums_steps
        self.cursors = np.full((len(memory.identities), 4), [0, 0, _NEVER, self.every])
        self.cursors[self.rows, _LINE] = np.arange(len(self.rows))
        self.cursors[self.rows, _STAMP] = (clocks // self.every + 1) * self.every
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

    def _columns(self, size: int) -> NDArray[np.int32]:
        """(line, neuron, 1): the column that counts each neuron's spikes, or -1."""
        if (np.diff(np.sort(self.picked)) == 0).any():
            raise ArgumentError(
                f"The recorder of {self.place.symbol} repeats a neuron. Give each once."
            )
        columns = np.full((len(self.rows), size, 1), -1, np.int32)
        lines = np.arange(len(self.rows))[:, None]
        columns[lines, self.picked, 0] = np.arange(self.picked.shape[1])
        return columns

    def bytes_per_step(self) -> float:
        return self.samples.shape[0] * self.samples.shape[2] * self.samples.itemsize / self.every

    def reserve(self, clocks: Integers) -> None:
        """Make room for the samples up to these clocks, and for a mean that is under way."""
        cursors = self.cursors[self.rows]
        ahead = (clocks[self.rows] - cursors[:, _STAMP]) // self.every + 2
        needed = int((cursors[:, _SAMPLE] + np.maximum(ahead, 1)).max())
        lines, capacity, width = self.samples.shape
        if needed <= capacity:
            return
        needed = max(needed, capacity + capacity // 2)
        require_memory(
            lines * needed * width * self.samples.itemsize,
            f"Recording {self.place.symbol} as {(lines, needed, width)} samples",
            "Record less, with dl.Record(name, neurons=, replicas=, every=, average=), or to "
            "disk, with dl.Simulation(..., stream=folder).",
        )
        grown = np.zeros((lines, needed, width), self.samples.dtype)
        grown[:, :capacity] = self.samples
        self.samples = grown

    def window(self, steps: int) -> tuple[Integers, NDArray[Any]]:
        """Cursors and samples that start afresh, for a device to record so many steps into."""
        lines, _, width = self.samples.shape
        cursors = self.cursors.copy()
        samples = np.zeros((lines, steps // self.every + 2, width), self.samples.dtype)
        if self.samples.shape[1]:
            samples[:, 0] = self.samples[np.arange(lines), cursors[self.rows, _SAMPLE]]
        cursors[:, _SAMPLE] = 0
        return cursors, samples

    def absorb(self, cursors: Integers, samples: NDArray[Any]) -> None:
        """Take back a window, with the mean that is under way at its end."""
        starts, taken = self.cursors[self.rows, _SAMPLE], cursors[self.rows, _SAMPLE]
        if self.samples.shape[1]:
            lines, numbers = np.nonzero(np.arange(samples.shape[1]) <= taken[:, None])
            self.samples[lines, starts[lines] + numbers] = samples[lines, numbers]
        cursors[self.rows, _SAMPLE] += starts
        self.cursors = cursors

    def used(self) -> NDArray[Any]:
        return self.samples[:, : self.cursors[:, _SAMPLE].max() + 1]

    def collected(self, memory: Memory, chosen: NDArray[np.bool_]) -> Samples:
        """The samples of the replicas in a mask. NaN marks what a replica has not got."""
        lines = np.flatnonzero(chosen[self.rows])
        lines = lines[np.argsort(self.rows[lines])]
        rows = self.rows[lines]
        counts = self.cursors[rows, _SAMPLE]
        bases = self.cursors[rows, _STAMP] // self.every - counts
        spans = np.unique(np.stack([bases, counts], axis=1), axis=0)
        # The spans are in order of their starts; each adds what lies beyond those before it.
        ends = spans.sum(axis=1)
        starts = np.maximum(spans[:, 0], np.maximum.accumulate(np.r_[0, ends])[:-1])
        numbers = np.concatenate([bases[:0], *map(np.arange, starts, ends)])
        shape = (len(lines), len(numbers), self.samples.shape[2])
        require_memory(
            math.prod(shape) * self.samples.itemsize, f"Reading {self.label}", "Stream it."
        )
        values = np.full(shape, np.nan, self.samples.dtype)
        for own, line, at, count in zip(
            values, lines, numbers.searchsorted(bases), counts, strict=True
        ):
            own[at : at + count] = self.samples[line, :count]
        terms = self._exists[lines, None].astype(values.dtype)
        elements = self.picked[0] if len(self.picked) == 1 else self.picked[lines]
        if self.sampler.sums_elements:
            terms = terms.sum(axis=2, keepdims=True)
        values /= np.where(terms, terms, np.nan) * (self.every if self.sampler.sums_steps else 1)
        labels = (
            self.unit,
            rows,
            memory.identities[rows],
            memory.grid.seconds(numbers * self.every),
        )
        if self.sampler.sums_elements:
            return Samples(values[..., 0], *labels, self.axis, None)
        return Samples(values, *labels, self.axis, elements)

    def clear(self, chosen: NDArray[np.bool_]) -> None:
        """Forget these replicas' samples, but not a mean that is under way."""
        lines = np.flatnonzero(chosen[self.rows] & (self.cursors[self.rows, _SAMPLE] > 0))
        if len(lines):
            under_way = self.samples[lines, self.cursors[self.rows[lines], _SAMPLE]]
            self.samples[lines] = 0
            self.samples[lines, 0] = under_way
            self.cursors[self.rows[lines], _SAMPLE] = 0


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

    def extend(self, entries: Integers) -> None:
        self.reserve(len(entries))
        self.entries[self.count[0] :][: len(entries)] = entries
        self.count += len(entries)


class Recorders:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.samplers: list[SampleRecorder] = []
        self.listen = np.zeros((len(memory.identities), memory.layout.neuron_count), dtype=bool)
        self.spiking: dict[str, Integers] = {}
        """For each population whose spikes are recorded, the step at which each replica began."""
        self.logs: list[SpikeLog] = []

    def add_spikes(self, group: str, record: Record) -> None:
        if record.every is not None or record.average or record.label:
            raise ArgumentError(f"Recording {record.name} takes only neurons= and replicas=.")
        if clash := own_names("neuron", has_spikes=True).intersection(self._labels(group)):
            raise ArgumentError(
                f"The spikes of {group!r} need the name {min(clash)!r} in the results. Give the "
                "recorder that has it another, with dl.Record(..., label=)."
            )
        memory = self._memory
        rows, place = pick_rows(record.replicas, len(self.listen)), Place(group, "spikes")
        neurons = pick(memory, place, rows, record.neurons, record.synapses)
        # A new array tells a device that its copy is out of date.
        self.listen = self.listen.copy()
        memory.select(place, rows, neurons).put(
            self.listen[:, memory.layout.neurons[group].cells], np.ones(1, dtype=bool)
        )
        began = self.spiking.setdefault(group, np.full(len(self.listen), _NEVER))
        began[rows] = np.minimum(began[rows], memory.clocks[rows])

    def add_samples(self, place: Place, record: Record) -> None:
        recorder = SampleRecorder(self._memory, place, record)
        label = recorder.label
        if label in self.taken(place.group) or not label.isidentifier():
            raise ArgumentError(
                f"The results of {place.group!r} cannot hold another {label!r}. "
                "Give this recorder a name of its own with dl.Record(..., label=)."
            )
        self.samplers.append(recorder)

    def taken(self, group: str) -> set[str]:
        """The names that a further recorder of this group cannot have."""
        axis = element_axis(self._memory, group)
        return own_names(axis, group in self.spiking).union(self._labels(group))

    def _labels(self, group: str) -> list[str]:
        return [each.label for each in self.samplers if each.place.group == group]

    def marks(self) -> list[int]:
        return [int(log.count[0]) for log in self.logs]

    def logged(self, since: Sequence[int] = (), until: Sequence[int] | None = None) -> Integers:
        """The entries of all threads' logs between two sets of marks."""
        ends = self.marks() if until is None else until
        spans = zip(self.logs, [*since, *[0] * len(ends)], ends, strict=False)
        return np.concatenate([np.empty((0, 2), np.int64), *(g.entries[a:b] for g, a, b in spans)])

    def refill(self, entries: Integers) -> None:
        self.logs = [SpikeLog()]
        self.logs[0].entries, self.logs[0].count[0] = entries, len(entries)

    def spikes(self, group: str, entries: Integers) -> Spikes:
        if group not in self.spiking:
            raise ArgumentError(
                f"The spikes of {group!r} are not recorded. Pass record=['{group}.spikes'] to the "
                "Simulation, or count them with run.counts(name)."
            )
        layout = self._memory.layout
        rows, neurons = np.divmod(entries[:, 1], layout.neuron_count)
        neurons -= layout.neurons[group].offset
        own = (neurons >= 0) & (neurons < layout.neurons[group].size)
        return Spikes(rows[own], neurons[own], entries[own, 0]).in_order()
