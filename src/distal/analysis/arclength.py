"""Pseudo-arclength continuation of one curve of fixed points, in the unit box.

A step that passes a bifurcation is shortened until a cubic through its ends is the curve to
within rounding. The bifurcation is then located on that cubic, so that no equation has to be
solved at a branch point, where Newton's method is singular.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.linalg.lapack import dgesv
from scipy.optimize import brentq

from distal.analysis.equilibria import ROUNDING, spectrum
from distal.analysis.system import System
from distal.errors import ArgumentError
from distal.units import Floats

SAME_PLACE = 1e-6
_EDGE = 1e-9
_CONVERGED = 1e-11
_SHORTEST_STEP = 1e-8
_EVENT_STEP = 2e-4
_STRAIGHT = np.cos(0.1)
_MOST_STEPS = 100_000


class Point(NamedTuple):
    place: Floats
    tangent: Floats
    slopes: Floats
    eigenvalues: NDArray[Any]

    @property
    def growth(self) -> Floats:
        """Real parts, lowered so that rounding never makes a neutral one positive."""
        return np.asarray(self.eigenvalues.real - ROUNDING * abs(self.slopes).max())

    @property
    def stable(self) -> bool:
        return bool(self.eigenvalues[-1].real < -ROUNDING * abs(self.slopes).max())

    @property
    def orientation(self) -> float:
        """A determinant that changes sign where another curve crosses this one."""
        sign, logarithm = np.linalg.slogdet(np.vstack([self.slopes, self.tangent]))
        return float(sign * np.exp(logarithm / len(self.slopes)))


class Event(NamedTuple):
    kind: str
    point: Point
    directions: Floats | None = None
    """At a branch point, rows that span the directions in which curves may leave."""


@dataclass
class Walk:
    places: list[Floats]
    stable: list[bool]
    events: list[Event] = field(default_factory=list)
    loose_ends: list[Floats] = field(default_factory=list)
    closed: bool = False

    def add(self, place: Floats, stable: bool) -> None:
        self.places.append(place)
        self.stable.append(stable)


def is_inside(place: Floats) -> bool:
    return _overhang(place) <= 0


def correct(system: System, guess: Floats, normal: Floats) -> Point | None:
    """The fixed point near `guess` in the plane across `normal`, heading the way of `normal`."""
    place, last = guess, np.inf
    targets = np.zeros((len(guess), 2))
    targets[-1, 1] = 1
    for _ in range(12):
        targets[:-1, 0], slopes = system.linearised(place)
        *_, solution, singular = dgesv(np.vstack([slopes, normal]), targets)
        step, tangent = solution.T
        size = abs(step).max()
        if singular or not size < 2 * last or not np.isfinite(tangent).all():
            return None
        place, last = place - step, size
        if size < _CONVERGED:
            return Point(place, tangent / linalg.norm(tangent), slopes, spectrum(slopes))
    return None


def lies_on(system: System, point: Point, places: Floats) -> bool:
    """Whether the curve that runs through `places` also runs through `point`."""
    heights = (places - point.place) @ point.tangent
    for k in np.flatnonzero((heights[:-1] * heights[1:] <= 0) & (heights[:-1] != heights[1:])):
        chord = places[k + 1] - places[k]
        guess = places[k] + chord * heights[k] / (heights[k] - heights[k + 1])
        if linalg.norm(guess - point.place) < 0.1 * linalg.norm(chord) + SAME_PLACE:
            exact = correct(system, guess, point.tangent)
            if exact is None or abs(exact.place - point.place).max() < SAME_PLACE / 10:
                return True
    return False


def walk(system: System, start: Point, longest: float) -> Walk:
    """Follow the tangent until the curve leaves the box, closes or breaks off."""
    result, here, length = Walk([start.place], [start.stable]), start, longest / 7
    for _ in range(_MOST_STEPS):
        there = _step(system, here, length)
        if there is None and length > _SHORTEST_STEP:
            length /= 2
            continue
        if there is not None:
            events = _events(system, here, there) if _is_eventful(here, there) else []
        elif (there := _round_corner(system, here)) is not None:
            events = [Event("fold", here)] * _turns_back(here, there)
        else:
            result.loose_ends += [here.place] * (_overhang(here.place) < -SAME_PLACE)
            return result
        for event in (event for event in events if is_inside(event.point.place)):
            result.events.append(event)
            result.add(event.point.place, False)
        if not is_inside(there.place):
            result.add(_exit(system, here, there), here.stable)
            return result
        if _returns(system, start, here, there):
            result.add(start.place, start.stable)
            result.closed = True
            return result
        result.add(there.place, there.stable)
        here, length = there, min(longest, 1.6 * length)
    raise ArgumentError(f"A branch did not end in {_MOST_STEPS:,} steps. Narrow the ranges.")


def _overhang(place: Floats) -> float:
    return float(abs(place - 0.5).max() - 0.5 - _EDGE)


def _step(system: System, here: Point, length: float) -> Point | None:
    """None if the step must be shorter."""
    guess = here.place + length * here.tangent
    there = correct(system, guess, here.tangent)
    if there is None or there.tangent @ here.tangent < _STRAIGHT:
        return None
    if linalg.norm(there.place - guess) > 0.1 * length:
        return None
    if length > _EVENT_STEP and (_is_eventful(here, there) or _turns_back(here, there)):
        return None
    return there


def _turns_back(here: Point, there: Point) -> bool:
    return bool(here.tangent[-1] * there.tangent[-1] < -1e-24)


def _is_eventful(here: Point, there: Point) -> bool:
    crossing = (here.growth > 0) != (there.growth > 0)
    return bool(crossing.any()) or here.orientation * there.orientation < 0


def _returns(system: System, start: Point, here: Point, there: Point) -> bool:
    before, after = ((point.place - start.place) @ start.tangent for point in (here, there))
    return bool(before < 0 <= after) and lies_on(system, start, np.array([here.place, there.place]))


def _cubic(here: Point, there: Point) -> Callable[[float], Floats]:
    chord = there.place - here.place
    first, last = (linalg.norm(chord) * point.tangent - chord for point in (here, there))
    return lambda u: np.asarray(here.place + u * (chord + (1 - u) * ((1 - u) * first - u * last)))


def _exit(system: System, here: Point, there: Point) -> Floats:
    """Where the step crosses the edge of the box."""
    along = _cubic(here, there)
    guess = along(brentq(lambda fraction: _overhang(along(fraction)), 0, 1)).clip(0, 1)
    exact = correct(system, guess, np.eye(len(guess))[abs(guess - 0.5).argmax()])
    near = exact is not None and abs(exact.place - guess).max() < 10 * SAME_PLACE
    return exact.place if exact and near else guess


def _events(system: System, here: Point, there: Point) -> list[Event]:
    """The bifurcations within one short step, in order."""
    along = _cubic(here, there)

    def point_at(fraction: float) -> Point:
        if fraction in (0, 1):
            return there if fraction else here
        slopes = system.linearised(along(fraction))[1]
        return Point(along(fraction), here.tangent, slopes, spectrum(slopes))

    def zero_of(test: Callable[[Point], float]) -> Point:
        return point_at(brentq(lambda fraction: test(point_at(fraction)), 0, 1, disp=False))

    found: list[tuple[str, Point]] = []
    if here.orientation * there.orientation < 0:
        found.append(("branch", zero_of(lambda point: point.orientation)))
    for k in np.flatnonzero((here.growth > 0) != (there.growth > 0)):
        point = zero_of(lambda point, k=k: point.growth[k])  # type: ignore[misc]
        if abs(point.eigenvalues[k].imag) > 1e-7 * abs(here.eigenvalues).max():
            found.append(("hopf", point))
        else:
            # Symmetry can send two eigenvalues through 0 at once, which leaves the determinant's
            # sign alone.
            found.append(("fold" if _turns_back(here, there) else "branch", point))
    found.sort(key=lambda event: float(event[1].place @ here.tangent))
    return [
        Event(kind, point, _directions(point, here, there) if kind == "branch" else None)
        for kind, point in found
    ]


def _directions(point: Point, here: Point, there: Point) -> Floats:
    """The Jacobian's null space. Rows are weighed by their size nearby, as some vanish here."""
    sizes = np.maximum(abs(here.slopes), abs(there.slopes)).max(axis=1, keepdims=True)
    _, values, vectors = linalg.svd(point.slopes / sizes)
    return np.asarray(vectors[min(len(values) - 1, int((values > 1e-5).sum())) :])


def _round_corner(system: System, here: Point) -> Point | None:
    """Where `max`, `abs` or the like puts a kink in the curve, take the direction beyond it."""
    beyond = system.linearised(here.place + 10 * _SHORTEST_STEP * here.tangent)[1]
    if not np.isfinite(beyond).all():
        return None
    direction = linalg.svd(beyond)[2][-1]
    for heading in sorted((direction, -direction), key=lambda d: -float(d @ here.tangent)):
        guess = here.place + SAME_PLACE * heading
        there = correct(system, guess, heading)
        if there is None or linalg.norm(there.place - guess) > SAME_PLACE:
            continue
        if there.tangent @ heading > _STRAIGHT and there.tangent @ here.tangent > -1 + 1e-8:
            return there
    return None
