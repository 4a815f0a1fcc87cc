"""All the recorders of a simulation."""

from typing import Any

import numpy as np

from distal import units
from distal.equations import Place
from distal.errors import ArgumentError
from distal.simulation.arguments import Integers, pick_rows
from distal.simulation.buffers import Sources
from distal.simulation.memory import Memory
from distal.simulation.sample_recorder import SampleRecorder
from distal.simulation.selection import Record, element_axis, pick
from distal.simulation.spike_log import SpikeRecorder
from distal.storage import free_name, own_names


class Recorders:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.samplers: list[SampleRecorder] = []
        self.spikes = SpikeRecorder(memory)

    def add_spikes(self, group: str, record: Record) -> None:
        if record.every is not None or record.average or record.label:
            raise ArgumentError(f"Recording {record.name} takes only neurons= and replicas=.")
        if clash := own_names("neuron", has_spikes=True).intersection(self._labels(group)):
            raise ArgumentError(
                f"The spikes of {group!r} need the name {min(clash)!r} in the results. Give the "
                "recorder that has it another, with dl.Record(..., label=)."
            )
        memory, place = self._memory, Place(group, "spikes")
        rows = pick_rows(record.replicas, len(memory.all_rows))
        neurons = pick(memory, place, rows, record.neurons, record.synapses)
        self.spikes.add(memory.select(place, rows, neurons))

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
        return own_names(axis, group in self.spikes.began).union(self._labels(group))

    def _labels(self, group: str) -> list[str]:
        return [each.label for each in self.samplers if each.place.group == group]

    def sources(self) -> Sources:
        return {
            "listen": lambda _: self.spikes.listen,
            "cursors": lambda number: self.samplers[int(number)].cursors,
            "elements": lambda number: self.samplers[int(number)].elements,
            "samples": lambda number: self.samplers[int(number)].samples,
        }

    def make_room(self, stops: Integers) -> None:
        for recorder in self.samplers:
            recorder.reserve(stops)

    def reset(self, rows: Integers) -> None:
        """Recordings go on."""

    def saved(self) -> Any:
        return {"spikes": self.spikes.saved(), "samples": [each.saved() for each in self.samplers]}

    def restore(self, saved: Any) -> None:
        self.spikes.restore(saved["spikes"])
        for name, options, every, cursors, samples in saved["samples"]:
            period = units.attach(self._memory.grid.seconds(every), units.SECOND)
            # Format 1 let a recorder have a name that the results need.
            options["label"] = free_name(options["label"], self.taken(name[0]))
            self.add_samples(Place(*name), Record(".".join(name), every=period, **options))
            recorder = self.samplers[-1]
            recorder.cursors = np.ascontiguousarray(cursors)
            recorder.samples = np.ascontiguousarray(samples, recorder.samples.dtype)
