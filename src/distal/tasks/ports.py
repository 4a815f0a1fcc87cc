"""Where a task meets a network: pulses go in, and spike counts come out."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from distal import units
from distal.errors import ArgumentError
from distal.network import indices
from distal.simulation import Run, Simulation
from distal.tasks.timing import Clock, Integers


@dataclass(frozen=True, eq=False)
class Pulse:
    """A stimulus or a reward: an amount added to a variable or parameter of a population.

    Attributes:
        variable: Such as ``"cells.v"`` or ``"dopamine.phasic"``.
        amount: One value, or a table that broadcasts to (replica, neuron).
        neurons: One list, or one row a replica. The default is the whole population.
        lags: For each neuron, how long after the pulse's onset its own share comes.
        duration: Take the amount away again after this time, as a step of current needs.
    """

    variable: str
    amount: Any
    neurons: Any = None
    _: KW_ONLY
    lags: Any = None
    duration: Any = None

    def give(self, sim: Simulation, after: Any = 0) -> None:
        """Schedule the pulse once in every replica, at one delay or one a replica."""
        Input(sim, self, "The pulse").give(Clock(sim).each(after, "after"))


@dataclass(frozen=True, eq=False)
class Readout:
    """The cells whose spikes are counted: all, one list of `neurons`, or one row a replica."""

    population: str
    neurons: Any = None


class Input:
    """A `Pulse`, checked against one simulation and laid out as (replica, neuron) tables."""

    def __init__(self, sim: Simulation, pulse: Pulse, what: str) -> None:
        if not isinstance(pulse, Pulse):
            raise ArgumentError(
                f"{what} must be a dl.tasks.Pulse(variable, amount, neurons), but got {pulse!r}."
            )
        self._sim, self._variable, self._clock = sim, pulse.variable, Clock(sim)
        present, self._unit = units.split(sim[pulse.variable], what)
        self._neurons = _picked(pulse.neurons, present.shape, what)
        # Scheduling for no replica changes nothing, and refuses what a pulse cannot add to.
        sim.schedule(pulse.variable, add=0, neurons=[0], replicas=[])
        amount = units.magnitude(pulse.amount, self._unit, f"{what}'s amount")
        if not np.isfinite(amount).all():
            raise ArgumentError(f"{what}'s amount must be finite, but got {pulse.amount}.")
        if amount.ndim == 1 and amount.size > 1 and len(present) > 1:
            raise ArgumentError(
                f"{what}'s amount has shape {amount.shape}, which is ambiguous. Write "
                "amount[:, None] for one a replica, or amount[None, :] for one a neuron."
            )
        self._amount = self._table(amount, f"{what}'s amount")
        self._lags = self._duration = None
        if pulse.lags is not None:
            lags = self._clock.steps(pulse.lags, f"{what}'s lags")
            self._lags = self._table(lags, f"{what}'s lags")
        if pulse.duration is not None:
            self._duration = self._clock.one(pulse.duration, f"{what}'s duration")

    @property
    def width(self) -> int:
        return int(self._neurons.shape[1])

    def give(self, after: Any = 0, replicas: Any = None, scale: Any = 1.0) -> None:
        """One pulse for each entry of `replicas`. `after` is in steps; `scale` has a row each."""
        rows = np.arange(len(self._neurons)) if replicas is None else replicas
        if not len(rows):
            return
        after = np.broadcast_to(after, rows.shape)
        neurons, amount = self._neurons[rows], self._amount[rows] * scale
        if self._lags is not None:
            after, rows = (after[:, None] + self._lags[rows]).ravel(), rows.repeat(self.width)
            neurons, amount = neurons.reshape(-1, 1), amount.reshape(-1, 1)
        ends = [] if self._duration is None else [(after + self._duration, -amount)]
        for steps, change in [(after, amount), *ends]:
            self._sim.schedule(
                self._variable,
                add=units.attach(change, self._unit),
                after=self._clock.time(steps),
                neurons=neurons,
                replicas=rows,
            )

    def _table(self, values: Any, what: str) -> Any:
        try:
            return np.broadcast_to(values, self._neurons.shape)
        except ValueError:
            raise ArgumentError(
                f"{what} has shape {values.shape}. Give one value, or a table that fits "
                f"(replica, neuron) = {self._neurons.shape}."
            ) from None


class Output:
    """A `Readout`, or a population's name, checked against one simulation."""

    def __init__(self, sim: Simulation, readout: Readout | str, what: str) -> None:
        readout = Readout(readout) if isinstance(readout, str) else readout
        if not isinstance(readout, Readout):
            raise ArgumentError(
                f"{what} must be a population's name or a dl.tasks.Readout(population, neurons), "
                f"but got {readout!r}."
            )
        self._population = readout.population
        # A run of no length changes nothing, and tells whether the population spikes, and its size.
        self._neurons = _picked(readout.neurons, sim.run(0).counts(self._population).shape, what)
        self._rows = np.arange(len(self._neurons))[:, None]

    @property
    def width(self) -> int:
        return int(self._neurons.shape[1])

    def counts(self, run: Run) -> Integers:
        return run.counts(self._population)[self._rows, self._neurons]

    def total(self, run: Run) -> Integers:
        return np.asarray(self.counts(run).sum(axis=1))


def _picked(neurons: Any, shape: tuple[int, ...], what: str) -> Integers:
    (replicas, size), where = shape, f"the population of {what[0].lower()}{what[1:]}"
    chosen = np.atleast_2d(indices(slice(None) if neurons is None else neurons, size, where))
    if chosen.ndim != 2 or len(chosen) not in (1, replicas) or not chosen.size:
        raise ArgumentError(
            f"{what}'s neurons have shape {np.shape(neurons)}. Give one list that is not empty, "
            f"or one row a replica ({replicas})."
        )
    return np.broadcast_to(chosen, (replicas, chosen.shape[1]))
