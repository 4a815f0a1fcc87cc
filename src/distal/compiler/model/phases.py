"""The phases that a step is made of. Each is an operation, a group and the statements to run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from sympy import Expr, Symbol

from distal.compiler.model.block import Block
from distal.equations import Place


@dataclass(frozen=True)
class Phase:
    group: str
    title: str

    @property
    def blocks(self) -> list[Block]:
        parts = (getattr(self, field.name) for field in fields(self))
        return [part for part in parts if isinstance(part, Block)]

    @property
    def reads(self) -> set[Place]:
        return {Place.of(symbol).home for block in self.blocks for symbol in block.reads()}

    @property
    def writes(self) -> set[Place]:
        return {Place.of(symbol).home for block in self.blocks for symbol in block.writes()}

    def __bool__(self) -> bool:
        return any(self.blocks)


@dataclass(frozen=True)
class MapCells(Phase):
    """For every neuron of a population."""

    block: Block


@dataclass(frozen=True)
class MapSynapses(Phase):
    """For every synapse of a projection. The block may store to it, or add to its cells' sums."""

    block: Block


@dataclass(frozen=True)
class MapStored(Phase):
    """For every place where a projection keeps variables: its synapses, then traces, then frame."""

    synapses: Block
    pre: Block
    post: Block
    frame: Block


@dataclass(frozen=True)
class AdvanceFrame(Phase):
    """One step of event-driven synapses; see `frames.py`."""

    step: Block
    reverses: Expr
    """If it holds before the step, or `expired` after it, `rebase` runs."""
    expired: Expr
    rebase: MapStored


@dataclass(frozen=True)
class PlayTimetable(Phase):
    """Flags the neurons whose given spike times have come."""

    def __bool__(self) -> bool:
        return True


@dataclass(frozen=True)
class Detect(Phase):
    """Goes through the flagged neurons in order, and lists those that have spiked."""

    is_sound: Expr
    """Unless this holds, the flag meant that the neuron had turned non-finite."""
    may_fire: Expr | None
    """What else must hold for a spike. It is tested here, as it seldom matters."""
    reset: Block

    def __bool__(self) -> bool:
        return True


@dataclass(frozen=True)
class Deliver(Phase):
    """Takes each spike of one side, in order, along that neuron's synapses."""

    side: str
    at_synapse: Block
    at_neuron: Block
    """Runs once a spike, after the synapses."""
    in_any_order: bool
    """Whether one neuron's synapses leave each other's values alone."""


@dataclass(frozen=True)
class Reduce(Phase):
    """Adds `totals` up over a projection's sources in order, then runs a block for its targets."""

    totals: Mapping[Symbol, Expr]
    each_target: Block
    each_own: Block
    """For the cells that are both source and target, if they must not act on themselves."""

    @property
    def reads(self) -> set[Place]:
        added = (symbol for term in self.totals.values() for symbol in term.free_symbols)
        return super().reads | {Place.of(symbol).home for symbol in added}
