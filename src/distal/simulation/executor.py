"""A run is made of rounds: calls of the kernel, between which Python has control."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from distal.simulation.arguments import Integers
from distal.simulation.buffers import Sources
from distal.simulation.kernels import Hooks, Kernels
from distal.simulation.recording import Recorders


class Round(NamedTuple):
    rows: Integers
    limit: int
    """The most steps that a replica takes. With 0, only the sums are brought up to date."""
    hooks: Hooks
    given: Mapping[str, Any]
    """The buffers that belong to this run."""


class Executor(ABC):
    """How one device takes its rounds. Results do not depend on their length."""

    seconds: float
    """What a round should take: how long progress and Ctrl-C have to wait."""

    def __init__(
        self,
        kernels: Kernels,
        sources: Sources,
        recorders: Recorders,
        clocks: Integers,
        pace: float,
    ) -> None:
        self.kernels, self._sources, self._recorders = kernels, sources, recorders
        self._clocks = clocks
        self._pace = pace
        """Seconds for a step: a cautious guess until it has been measured."""

    @abstractmethod
    def choose(self, active: Integers, stops: Integers) -> tuple[Integers, int]:
        """The rows and the limit of the next round."""

    @abstractmethod
    def take(self, round: Round) -> None: ...

    def _affordable_steps(self, pace: float) -> int:
        # Noise is drawn for four steps at a time.
        return int(self.seconds / pace) // 4 * 4 or 1

    def _note_pace(self, elapsed: float, steps: int) -> None:
        # A short call measures mostly overhead, and one slow call may be the machine's fault.
        if steps and (elapsed < steps * self._pace or elapsed > self.seconds / 10):
            self._pace = min(elapsed / steps, 4 * self._pace)
