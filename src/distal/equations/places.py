"""What the symbols in expressions stand for."""

from enum import Enum
from functools import cache
from typing import NamedTuple

import sympy


class Role(Enum):
    """A name that starts with # is the engine's own, and its first word is one of these."""

    USER = ""
    """A variable, parameter or subexpression."""

    # Given when the step runs.
    TIME = "time"
    """The start, middle or end of the step."""
    ELAPSED = "elapsed"
    """Steps since `WAIT` was last counted down."""
    INDEX = "index"
    NOISE = "noise"
    UNIFORM = "uniform"
    NORMAL = "normal"
    GIVEN = "given"
    """What the code around a block supplies, such as the limit of a stopping condition."""
    LOCAL = "local"
    """A temporary in a user's statements."""
    TOTAL = "total"
    """A pooled sum over the sources of a projection."""

    # Constants.
    RATE = "rate"
    """Steps in a second."""
    LOWER = "lower"
    UPPER = "upper"
    REFRACTORY = "refractory"

    # State, which a checkpoint holds.
    WAIT = "wait"
    """Steps of refractoriness left `ELAPSED` steps ago, so that a step need not write it."""
    ARMED = "armed"
    AGE = "age"
    FLOW = "flow"
    OFFSET = "offset"
    INTEGRAL = "integral"
    """These four make up the frame of event-driven synapses."""
    PRE = "pre"
    POST = "post"
    """A synaptic trace that is kept for each neuron on that side."""

    # Stored, but computed again before each use.
    START = "start"
    MEAN = "mean"
    """Another group's variable at the start of the step, and its mean over the step."""
    WORK = "work"
    """A step on the way to a sum or to the check on it."""


class Place(NamedTuple):
    group: str
    name: str
    side: str = ""
    """"pre" or "post" as seen from a synapse, or "shared" when read as name.variable."""

    @staticmethod
    def own(group: str, role: Role, *words: object) -> "Place":
        """One of the engine's own."""
        return Place(group, ":".join([f"#{role.value}", *map(str, words)]))

    @property
    def role(self) -> Role:
        return _role(self.name)

    @property
    def home(self) -> "Place":
        """The same, from no side."""
        return Place(self.group, self.name)

    @property
    def symbol(self) -> sympy.Symbol:
        return _symbol(self)

    @staticmethod
    @cache
    def of(symbol: sympy.Symbol) -> "Place":
        address, _, side = symbol.name.partition("@")
        group, _, name = address.partition(".")
        return Place(group, name, side)


@cache
def _role(name: str) -> Role:
    return Role(name[1:].partition(":")[0]) if name.startswith("#") else Role.USER


@cache
def _symbol(place: Place) -> sympy.Symbol:
    return sympy.Symbol(f"{place.group}.{place.name}@{place.side}".rstrip("@"))


def role_of(symbol: sympy.Symbol) -> Role:
    return Place.of(symbol).role


DT = Place("", "dt").symbol
TIME = Place("", "t").symbol
