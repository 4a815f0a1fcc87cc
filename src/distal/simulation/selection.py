"""What users pick to read, write or record."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from distal.equations import Place
from distal.errors import ArgumentError
from distal.simulation.arguments import Integers, pick_elements
from distal.simulation.memory import Memory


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
