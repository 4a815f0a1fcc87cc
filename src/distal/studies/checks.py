"""The parts of a claim's criterion. Each keeps its numbers, so that its margin can be measured."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Check:
    """Every value must lie from `low` to `high`. NaN does not, and no values at all is a failure.

    Several values are repeats of one measurement, such as one for each network.
    """

    name: str
    values: tuple[float, ...]
    low: float
    high: float

    @property
    def met(self) -> bool:
        return bool(self.values) and all(self.low <= value <= self.high for value in self.values)


def between(name: str, values: Any, low: float, high: float) -> Check:
    return Check(name, tuple(np.asarray(values, dtype=float).ravel().tolist()), low, high)


def near(name: str, values: Any, target: float, tolerance: float) -> Check:
    return between(name, values, target - tolerance, target + tolerance)


def at_least(name: str, values: Any, limit: float) -> Check:
    return between(name, values, limit, math.inf)


def at_most(name: str, values: Any, limit: float) -> Check:
    return between(name, values, -math.inf, limit)


def above(name: str, values: Any, limit: float) -> Check:
    return at_least(name, values, math.nextafter(limit, math.inf))


def below(name: str, values: Any, limit: float) -> Check:
    return at_most(name, values, math.nextafter(limit, -math.inf))


def rising(name: str, values: Any) -> list[Check]:
    return [above(f"{name}, step {k}", step, 0) for k, step in enumerate(np.diff(values), 1)]


def holds(name: str, condition: Any) -> Check:
    """For what no noise enters, and so has no margin to measure."""
    return at_least(name, bool(condition), 1)
