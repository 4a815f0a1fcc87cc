"""`Network`: named populations, and the projections between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from distal import units
from distal.equations import Equations, Model, Synapse, check_name
from distal.errors import ArgumentError, require_choice, require_count
from distal.network.connectivity import Connectivity, Integers

MAX_NEURONS = 2**27
MAX_SYNAPSES = 2**31 - 1


def indices(selection: Any, size: int, what: str) -> Integers:
    """Positions from an index, slice, range, boolean mask or array. Negatives count back."""
    if isinstance(selection, slice):
        for end in (selection.start, selection.stop):
            if end is not None:
                require_count(end, f"An end of the slice of {what}", -size, size)
        return np.arange(*selection.indices(size))
    try:
        chosen = np.atleast_1d(selection)
    except ValueError:
        raise ArgumentError(
            f"The rows of {what} have unequal lengths. Use several calls."
        ) from None
    if chosen.dtype == bool:
        if chosen.shape != (size,):
            raise ArgumentError(f"A mask of {what} needs shape ({size},), but got {chosen.shape}.")
        return np.flatnonzero(chosen)
    if chosen.size and chosen.dtype.kind not in "iu":
        raise ArgumentError(f"Indices of {what} must be whole numbers, but got {selection!r}.")
    chosen = chosen.astype(np.int64)
    if chosen.size and (chosen.min() < 0 or chosen.max() >= size):
        if (outside := chosen[(chosen < -size) | (chosen >= size)]).size:
            raise ArgumentError(
                f"Index {outside[0]} is outside {what}. Use indices from 0 to {size - 1}."
            )
        chosen %= size
    return chosen


@dataclass(frozen=True, eq=False)
class Population:
    """`size` neurons that follow one model. Index it to pick cells: ``cells[:800]``."""

    name: str
    model: Model
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, selection: Any) -> "Cells":
        return Cells(self, np.arange(self.size))[selection]


@dataclass(frozen=True, eq=False)
class Cells:
    """Some of a population's neurons."""

    population: Population
    indices: Integers

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, selection: Any) -> "Cells":
        what = f"the cells of {self.population.name!r}"
        chosen = indices(selection, len(self), what)
        if chosen.ndim != 1 or len(np.unique(chosen)) < len(chosen):
            raise ArgumentError(f"Pick {what} with a flat list that has no repeats.")
        return Cells(self.population, self.indices[chosen])


@dataclass(frozen=True, eq=False)
class Projection:
    """The synapses of one model between two sets of cells."""

    name: str
    source: Cells
    target: Cells
    model: Synapse
    rule: Connectivity
    delay: float
    """In seconds."""

    def forbidden_targets(self) -> Integers:
        """For each source, its place among the targets if it must avoid it, else their count."""
        if self.rule.self_connections or self.source.population is not self.target.population:
            return np.full(len(self.source), len(self.target))
        place = np.full(self.source.population.size, len(self.target))
        place[self.target.indices] = np.arange(len(self.target))
        return place[self.source.indices]

    def expected_count(self) -> float:
        return self.rule.expected_count(self.forbidden_targets(), len(self.target))


class Network:
    """Populations and projections. A `Simulation` is not affected by later additions."""

    def __init__(self) -> None:
        self._populations: dict[str, Population] = {}
        self._projections: dict[str, Projection] = {}

    @property
    def populations(self) -> Mapping[str, Population]:
        return MappingProxyType(self._populations)

    @property
    def projections(self) -> Mapping[str, Projection]:
        return MappingProxyType(self._projections)

    @property
    def models(self) -> dict[str, Equations]:
        """The model of each population, then of each projection."""
        neurons = {name: population.model for name, population in self._populations.items()}
        return {**neurons, **{name: each.model for name, each in self._projections.items()}}

    def add(self, name: str, model: Model, size: int | None = None) -> Population:
        """Add `size` neurons: by default one, or one for each of the model's spike trains."""
        self._check_new(name, "a population")
        if not isinstance(model, Model):
            raise ArgumentError(f"The population {name!r} needs a dl.Model, but got {model!r}.")
        if size is None:
            size = 1 if model.spike_times is None else len(model.spike_times)
        size = require_count(size, f"The size of {name!r}", most=MAX_NEURONS)
        given: dict[str, Any] = {key: p.value for key, p in model.constants.items()}
        given |= {key: v for key, v in model.starts.items() if isinstance(v, np.ndarray)}
        lengths = {key: len(value) for key, value in given.items() if value.ndim}
        if model.spike_times is not None:
            lengths["spike_times"] = len(model.spike_times)
        for key, length in lengths.items():
            if length != size:
                raise ArgumentError(
                    f"{name!r} has {size} neurons, but its model gives {key.lstrip('#')!r} for "
                    f"{length}. Make them equal."
                )
        self._populations[name] = Population(name, model, size)
        return self._populations[name]

    def connect(
        self,
        name: str,
        source: Population | Cells | str,
        target: Population | Cells | str,
        synapse: Synapse,
        rule: Connectivity,
        *,
        delay: Any = 0,
    ) -> Projection:
        """Add synapses. `delay` is axonal: it postpones `on_pre` and not `on_post`."""
        self._check_new(name, "a projection")
        if not isinstance(synapse, Synapse):
            raise ArgumentError(f"The projection {name!r} needs a dl.Synapse, but got {synapse!r}.")
        if not isinstance(rule, Connectivity):
            raise ArgumentError(
                f"The projection {name!r} needs a rule such as dl.AllToAll() or "
                f"dl.FixedProbability(0.1), but got {rule!r}."
            )
        seconds = units.magnitude(delay, units.SECOND, f"The delay of {name!r}")
        if seconds.ndim or not 0 <= seconds < np.inf:
            raise ArgumentError(
                f"The delay of {name!r} must be one time, 0 or more, but got {delay}. "
                "Make a projection for each delay."
            )
        ends = self._cells(source), self._cells(target)
        for statements, cells in zip(("on_pre", "on_post"), ends, strict=True):
            if synapse.statements[statements] and not cells.population.model.spiking:
                raise ArgumentError(
                    f"The {statements} of {name!r} would never run: {cells.population.name!r} "
                    "does not spike. Give its model a threshold."
                )
        projection = Projection(name, *ends, synapse, rule, float(seconds))
        if (count := projection.expected_count()) > MAX_SYNAPSES:
            raise ArgumentError(
                f"{name!r} would have {count:,.0f} synapses; the limit is {MAX_SYNAPSES:,}."
            )
        self._projections[name] = projection
        return projection

    def copy(self) -> "Network":
        other = Network()
        other._populations, other._projections = dict(self._populations), dict(self._projections)
        return other

    def _check_new(self, name: str, what: str) -> None:
        check_name(name, what)
        if name in self._populations or name in self._projections:
            raise ArgumentError(f"The network already has {name!r}. Choose another name.")

    def _cells(self, cells: Any) -> Cells:
        if isinstance(cells, str):
            cells = self._populations[require_choice(cells, self._populations, "population")]
        if isinstance(cells, Population):
            cells = cells[:]
        if not isinstance(cells, Cells):
            raise ArgumentError(f"Expected a population or a slice of one, but got {cells!r}.")
        if self._populations.get(cells.population.name) is not cells.population:
            raise ArgumentError(
                f"{cells.population.name!r} belongs to another network. Add it to this one."
            )
        return cells
