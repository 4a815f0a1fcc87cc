"""A run is made of rounds: calls of the kernel, between which Python has control."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from distal.compiler import Kernel, Plan, Program, Variant
from distal.equations import Place
from distal.simulation.arguments import Integers
from distal.simulation.wiring import Tables

if TYPE_CHECKING:
    from distal.simulation.engine import Engine

Condition = tuple[int, Any]
"""The number and the limits by which the kernel knows a stopping condition."""


@dataclass(frozen=True)
class Build:
    plan: Plan
    variant: Variant
    program: Program
    kernel: Kernel

    def __deepcopy__(self, memo: object) -> "Build":
        return self


class Rounds(ABC):
    """How one device takes its rounds. Results do not depend on their length."""

    seconds: float
    """What a round should take: how long progress and Ctrl-C have to wait."""
    pace: float
    """Seconds for a step: a cautious guess until it has been measured."""

    def __init__(self, engine: "Engine") -> None:
        self.engine, self.memory = engine, engine.memory

    @abstractmethod
    def forget_scratch(self) -> None:
        """The kernel has changed, or the simulation has been copied."""

    @abstractmethod
    def take(
        self, build: Build, active: Integers, stops: Integers, condition: Condition, counts: Any
    ) -> None:
        """Move some or all of the active replicas towards their stops."""

    @abstractmethod
    def call(
        self, build: Build, rows: Integers, limit: int, condition: Condition, counts: Any
    ) -> None:
        """Take these replicas through at most `limit` steps."""

    @abstractmethod
    def describe(self) -> str: ...

    def affordable_steps(self) -> int:
        return int(self.seconds / self.pace) // 4 * 4 or 1

    def note_pace(self, elapsed: float, steps: int) -> None:
        # A short call measures mostly overhead, and one slow call may be the machine's fault.
        if elapsed < steps * self.pace or elapsed > self.seconds / 10:
            self.pace = min(elapsed / max(1, steps), 4 * self.pace)

    def work_per_step(self) -> int:
        """At most the values that one replica's step touches."""
        drawn = (wiring for wiring in self.memory.wiring.values() if wiring.is_drawn)
        return self.memory.layout.length + sum(wiring.capacity for wiring in drawn)

    def array(self, owner: Any, role: str) -> Any:
        """One of the arrays that a program asks for."""
        engine, queues = self.engine, self.engine.queues
        if isinstance(owner, int):
            return getattr(engine.recorders.samplers[owner], role)
        if isinstance(owner, Place):
            return getattr(engine.players[owner], role)
        match role:
            case "values":
                return self.memory.synapses[owner]
            case "queue":
                return queues.rings[owner]
            case "queue_cursors":
                return queues.cursors[owner]
            case "timetable":
                return queues.timetables[owner]
        wiring = self.memory.wiring[owner]
        if role in Tables._fields:
            return getattr(wiring.tables, role)
        return wiring.cells[role] if role.endswith("_cells") else getattr(wiring, role)
