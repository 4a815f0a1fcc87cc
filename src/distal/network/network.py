"""`Network`: named populations, and the projections between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from distal import units
from distal.equations import Equations, Model, Synapse, check_name, mapping
from distal.errors import ArgumentError, require_choice, require_count
from distal.network.connectivity import AllToAll, Connectivity, Ends
from distal.network.pairwise import Integers, PairTable, PairText, is_matrix
from distal.units import Floats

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
        if chosen.ndim != 1 or (np.diff(np.sort(chosen)) == 0).any():
            raise ArgumentError(f"Pick {what} with a flat list that has no repeats.")
        return Cells(self.population, self.indices[chosen])

    def places(self, neurons: Any) -> Integers:
        """Where each of the population's `neurons` stands among these cells, or else len(self)."""
        places = np.full(self.population.size, len(self))
        places[self.indices] = np.arange(len(self))
        return np.asarray(places[neurons])


@dataclass(frozen=True, eq=False)
class Projection:
    """The synapses of one model between two sets of cells."""

    name: str
    source: Cells
    target: Cells
    model: Synapse
    rule: Connectivity
    delay: float | Floats | PairTable | PairText
    """In seconds: one for all, or one for each synapse."""
    matrices: Mapping[str, PairTable]
    """Initial values that are looked up by source and target."""

    @cached_property
    def ends(self) -> Ends:
        own = np.full(len(self.source), len(self.target))
        if not self.rule.self_connections and self.source.population is self.target.population:
            own = self.target.places(self.source.indices)
        return Ends(self.source.indices, self.target.indices, own)

    @property
    def random(self) -> bool:
        """Whether replicas differ in their synapses or their delays."""
        return self.rule.random or (isinstance(self.delay, PairText) and self.delay.draws > 0)

    @property
    def is_all_to_all(self) -> bool:
        return isinstance(self.rule, AllToAll)

    @property
    def delays_vary(self) -> bool:
        return not isinstance(self.delay, float)

    @property
    def is_delayed(self) -> bool:
        return self.delays_vary or self.delay != 0

    def expected_count(self) -> float:
        return self.rule.expected_count(self.ends)

    def look_up(self, table: PairTable, pre: Any, post: Any) -> Floats:
        return table.at(self.source.places(pre), self.target.places(post))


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
        initial: Mapping[str, Any] | None = None,
    ) -> Projection:
        """Add synapses.

        `delay` and each of the `initial` values is one quantity, one for each synapse in the rule's
        order, text in `i` and `j`, or a (sources, targets) matrix. Give a sparse matrix its unit as
        ``(matrix, mV)``. A delay is axonal: it postpones `on_pre` and not `on_post`.
        """
        self._check_new(name, "a projection")
        if not isinstance(synapse, Synapse):
            raise ArgumentError(f"The projection {name!r} needs a dl.Synapse, but got {synapse!r}.")
        if not isinstance(rule, Connectivity):
            raise ArgumentError(
                f"The projection {name!r} needs a rule such as dl.AllToAll() or "
                f"dl.FixedProbability(0.1), but got {rule!r}."
            )
        ends = self._cells(source), self._cells(target)
        shape, starts = (len(ends[0]), len(ends[1])), mapping({"initial": initial}, "initial")
        matrices = {}
        for variable in [key for key, value in starts.items() if is_matrix(value)]:
            unit = synapse.units[require_choice(variable, synapse.variables, "variable")]
            what = f"The initial value of {name}.{variable}"
            matrices[variable] = PairTable.of(starts.pop(variable), what, unit)
            matrices[variable].require_shape(shape, what)
        synapse = synapse.replace(initial=starts) if starts else synapse
        for statements, cells in zip(("on_pre", "on_post"), ends, strict=True):
            if synapse.statements[statements] and not cells.population.model.spiking:
                raise ArgumentError(
                    f"The {statements} of {name!r} would never run: {cells.population.name!r} "
                    "does not spike. Give its model a threshold."
                )
        projection = Projection(
            name, *ends, synapse, rule, _delay(delay, name, rule, shape), matrices
        )
        if projection.is_delayed and synapse.sums and not synapse.statements["on_pre"]:
            raise ArgumentError(
                f"The delay of {name!r} would do nothing: it postpones spikes, and a (summed) line "
                "reads the present. Leave it out."
            )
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


def _delay(
    delay: Any, name: str, rule: Connectivity, shape: tuple[int, int]
) -> float | Floats | PairTable | PairText:
    what = f"The delay of {name!r}"
    if isinstance(delay, str):
        return PairText(delay, "delay", units.SECOND)
    if is_matrix(delay):
        table = PairTable.of(delay, what, units.SECOND)
        table.require_shape(shape, what)
        return table
    seconds = units.magnitude(delay, units.SECOND, what)
    if seconds.ndim > 1 or not ((seconds >= 0) & (seconds < np.inf)).all():
        raise ArgumentError(f"{what} must be a time of 0 or more, but got {delay}.")
    if seconds.ndim and rule.random:
        raise ArgumentError(f"{what} is a list, but its wiring is random. Give text or a matrix.")
    return seconds if seconds.ndim else float(seconds)
