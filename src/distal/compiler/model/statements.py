"""The statements that blocks are made of. Each lists the `expressions` that it reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import sympy
from sympy import Expr, Symbol


@dataclass(frozen=True)
class Let:
    """Names a value, once."""

    local: Symbol
    value: Expr
    like: Symbol | None = None
    """A variable whose type it takes."""

    @property
    def expressions(self) -> list[Expr]:
        return [self.value]


@dataclass(frozen=True)
class Store:
    target: Symbol
    value: Expr

    @property
    def expressions(self) -> list[Expr]:
        return [self.value]


@dataclass(frozen=True)
class Flag:
    """Marks the neuron, if it has spiked or turned non-finite."""

    condition: Expr

    @property
    def expressions(self) -> list[Expr]:
        return [self.condition]


class Fault(IntEnum):
    NON_FINITE = 0
    COUPLING = 1
    """The detail is how many times its own size the coupling changes the state in a step."""
    SPIKE_RATE = 2
    """The detail is the probability of a spike in a step."""
    BOUNDS = 3
    OSCILLATION = 4
    """The detail is how many times shorter the step should be."""


@dataclass(frozen=True)
class Fail:
    """Freezes the replica after this step, if the condition holds."""

    condition: Expr
    fault: Fault = Fault.NON_FINITE
    group: str = ""
    detail: Expr = sympy.S.Zero

    @property
    def expressions(self) -> list[Expr]:
        return [self.condition, self.detail]


@dataclass(frozen=True)
class Refine:
    """Takes the step again by the stiff method, wherever the quick one cannot be trusted.

    The last fields are in terms of `unknowns`, which stand for the variables within the step.
    """

    locals: tuple[Symbol, ...]
    """They get the `quick` values or the better ones."""
    quick: tuple[Expr, ...]
    suspicion: Expr
    """A cheap condition. Only where it holds is `proof` worked out, and must hold too."""
    proof: Expr
    unknowns: tuple[Symbol, ...]
    starts: tuple[Expr, ...]
    changes: tuple[Expr, ...]
    """Rates, times dt."""
    jacobian: Mapping[tuple[int, int], Expr]
    clipped: tuple[Expr, ...]
    cutoff: Expr | None
    sides: tuple[Expr, ...]
    """No substep may change the sign of one of these; see `barriers.py`."""

    @property
    def expressions(self) -> list[Expr]:
        ending = [] if self.cutoff is None else [self.cutoff]
        within = [*self.starts, *self.changes, *self.clipped, *ending, *self.sides]
        return [*self.quick, self.suspicion, self.proof, *within]


Statement = Let | Store | Flag | Fail | Refine
