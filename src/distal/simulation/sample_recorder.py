"""One recorder of a variable or a rate, and the buffers that the kernel records into."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.compiler import FIRING_RATE, Sampler
from distal.compiler.generate.observing import LINE, NEVER, SAMPLE, STAMP
from distal.equations import Place
from distal.errors import ArgumentError, require_choice
from distal.simulation.arguments import Integers, pick_rows, require_memory
from distal.simulation.buffers import frozen
from distal.simulation.memory import Memory
from distal.simulation.selection import Record, element_axis, pick
from distal.storage import Samples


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
        self.cursors = np.full((len(memory.identities), 4), [0, 0, NEVER, self.every])
        self.cursors[self.rows, LINE] = np.arange(len(self.rows))
        self.cursors[self.rows, STAMP] = (clocks // self.every + 1) * self.every
        width = 1 if self.sampler.sums_elements else self.picked.shape[1]
        self.samples = np.zeros((len(self.rows), 0, width), self.sampler.type(memory.plan).dtype)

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
        return frozen(located)

    def _columns(self, size: int) -> NDArray[np.int32]:
        """(line, neuron, 1): the column that counts each neuron's spikes, or -1."""
        if (np.diff(np.sort(self.picked)) == 0).any():
            raise ArgumentError(
                f"The recorder of {self.place.symbol} repeats a neuron. Give each once."
            )
        columns = np.full((len(self.rows), size, 1), -1, np.int32)
        lines = np.arange(len(self.rows))[:, None]
        columns[lines, self.picked, 0] = np.arange(self.picked.shape[1])
        return frozen(columns)

    def bytes_per_step(self) -> float:
        return self.samples.shape[0] * self.samples.shape[2] * self.samples.itemsize / self.every

    def reserve(self, clocks: Integers) -> None:
        """Make room for the samples up to these clocks, and for a mean that is under way."""
        cursors = self.cursors[self.rows]
        ahead = (clocks[self.rows] - cursors[:, STAMP]) // self.every + 2
        needed = int((cursors[:, SAMPLE] + np.maximum(ahead, 1)).max())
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
            samples[:, 0] = self.samples[np.arange(lines), cursors[self.rows, SAMPLE]]
        cursors[:, SAMPLE] = 0
        return cursors, samples

    def absorb(self, cursors: Integers, samples: NDArray[Any]) -> None:
        """Take back a window, with the mean that is under way at its end."""
        starts, taken = self.cursors[self.rows, SAMPLE], cursors[self.rows, SAMPLE]
        if self.samples.shape[1]:
            lines, numbers = np.nonzero(np.arange(samples.shape[1]) <= taken[:, None])
            self.samples[lines, starts[lines] + numbers] = samples[lines, numbers]
        cursors[self.rows, SAMPLE] += starts
        self.cursors = cursors

    def saved(self) -> tuple[Any, ...]:
        average = (self.axis,) * self.sampler.sums_elements + ("time",) * self.sampler.sums_steps
        options: dict[str, Any] = {"replicas": self.rows, f"{self.axis}s": self.picked}
        options |= {"average": average, "label": self.label}
        used = self.samples[:, : self.cursors[:, SAMPLE].max() + 1]
        return self.place[:2], options, self.every, self.cursors, used

    def collected(self, memory: Memory, chosen: NDArray[np.bool_]) -> Samples:
        """The samples of the replicas in a mask. NaN marks what a replica has not got."""
        lines = np.flatnonzero(chosen[self.rows])
        lines = lines[np.argsort(self.rows[lines])]
        rows = self.rows[lines]
        counts = self.cursors[rows, SAMPLE]
        bases = self.cursors[rows, STAMP] // self.every - counts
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
        lines = np.flatnonzero(chosen[self.rows] & (self.cursors[self.rows, SAMPLE] > 0))
        if len(lines):
            under_way = self.samples[lines, self.cursors[self.rows[lines], SAMPLE]]
            self.samples[lines] = 0
            self.samples[lines, 0] = under_way
            self.cursors[self.rows[lines], SAMPLE] = 0
