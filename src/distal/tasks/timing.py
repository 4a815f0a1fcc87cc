"""Times in tasks, which are checked once and then kept as whole steps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import units
from distal.errors import ArgumentError
from distal.simulation import Simulation
from distal.units import Floats

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Span:
    """For each replica, the least and the most steps of a random time."""

    least: Integers
    most: Integers

    def at(self, fractions: Floats) -> Integers:
        """Uniform over both ends, for uniform fractions whose last axis is the replica."""
        return self.least + (fractions * (self.most - self.least + 1)).astype(np.int64)


class Clock:
    def __init__(self, sim: Simulation) -> None:
        if not isinstance(sim, Simulation):
            raise ArgumentError(
                f"A task needs a dl.Simulation, but got {sim!r}. Make one with "
                "dl.Simulation(network, dt=..., replicas=...)."
            )
        self._sim, self._dt = sim, float(units.magnitude(sim.dt, units.SECOND, "dt"))
        self.replicas = len(sim.replicas)

    def now(self) -> Integers:
        return self.steps(self._sim.t, "The clock")

    def time(self, steps: Any) -> Any:
        return units.attach(steps * self._dt, units.SECOND)

    def seconds(self, steps: Any) -> Floats:
        """Plain numbers, equal to those in `sim.t` and `sim.spikes` for the same steps."""
        return units.magnitude(self._sim.on_grid(self.time(steps)), units.SECOND, "The time")

    def steps(self, times: Any, what: str) -> Integers:
        exact = units.magnitude(times, units.SECOND, what) / self._dt
        if not (np.isfinite(exact) & (exact >= 0)).all():
            raise ArgumentError(f"{what} must be finite and not negative, but got {times}.")
        if (abs(exact - np.rint(exact)) > 1e-4).any():
            raise ArgumentError(
                f"{what} must be a multiple of dt = {self._dt * 1e3:g} ms, but got {times}. "
                "Round it with sim.on_grid(times)."
            )
        return np.asarray(np.rint(exact), dtype=np.int64)

    def one(self, time: Any, what: str) -> int:
        steps = self.steps(time, what)
        if steps.ndim or steps < 1:
            raise ArgumentError(f"{what} must be one positive time, but got {time}.")
        return int(steps)

    def each(self, times: Any, what: str) -> Integers:
        steps = self.steps(times, what)
        if steps.shape not in ((), (self.replicas,), (self.replicas, 1)):
            raise ArgumentError(
                f"{what} has shape {steps.shape}. Give one time, or one a replica "
                f"({self.replicas})."
            )
        return np.broadcast_to(steps.ravel(), self.replicas)

    def span(self, times: Any, what: str, window: int = 0) -> Span:
        """From one time or a pair (shortest, longest). None may be shorter than the `window`."""
        ends = times if isinstance(times, tuple | list) else (times, times)
        if len(ends) != 2:
            raise ArgumentError(
                f"{what} must be a time or a pair (shortest, longest), but got {times}. "
                "For one time a replica, multiply an array by a unit."
            )
        span = Span(*(self.each(end, what) for end in ends))
        if (span.least > span.most).any():
            raise ArgumentError(f"{what} is {times}. Put the shortest time first.")
        if (span.least < window).any():
            raise ArgumentError(
                f"{what} is {times}, but a response is counted for {window * self._dt * 1e3:g} ms. "
                "Lengthen it, or shorten the window."
            )
        return span
