"""Bifurcation diagrams: every curve of fixed points as one parameter varies."""

import numbers
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg

from distal.analysis import arclength
from distal.analysis.arclength import Event, Point, Walk
from distal.analysis.roots import is_singular, require_isolated, roots_from, spread
from distal.analysis.system import Ranges, System, Values
from distal.equations import Model
from distal.errors import ArgumentError
from distal.units import Floats

_SLICES, _STARTS_A_VARIABLE = 64, 32
_MOST_BRANCHES = 500
_SIDESTEP = 1e-3
"""How far from a branch point to look for the curves that leave it."""


@dataclass(frozen=True)
class Bifurcations:
    branches: pd.DataFrame
    """Points in order along each `branch`: the parameter, the variables and `stable`."""
    points: pd.DataFrame
    """The parameter, the variables, `kind`, and at a Hopf point the `frequency` in Hz."""
    loose_ends: pd.DataFrame
    """Where a branch breaks off inside the ranges, as at a jump in the equations."""


def bifurcations(
    model: Model, over: Ranges, within: Ranges, *, at: Values = None, step: float = 0.01
) -> Bifurcations:
    """Follow the fixed points, and find folds, branch points and Hopf points.

    See docs/analysis/bifurcations.md.

    Args:
        over: One parameter or held variable, with its (low, high).
        within, at: As in `fixed_points`.
        step: The longest step along a branch, as a share of the ranges. Two bifurcations closer
            than this can cancel and be missed.
    """
    if not isinstance(over, Mapping) or len(over) != 1:
        raise ArgumentError(f"over needs one range, such as {{'p': (0, 1)}}, but got {over!r}.")
    if not isinstance(step, numbers.Real) or not 1e-4 <= step <= 0.1:
        raise ArgumentError(f"step must be from 0.0001 to 0.1, but got {step!r}.")
    system = System(model, within, at, over)
    curves: list[Walk] = []
    waiting = list(_seeds(system))[::-1]
    traced: list[Floats] = []
    while waiting:
        seed = waiting.pop()
        if any(arclength.lies_on(system, seed, places) for places in traced):
            continue
        curves.append(_both_ways(system, seed, step))
        traced.append(np.array(curves[-1].places))
        for event in _distinct(curves[-1].events):
            waiting += _departures(system, event)
        if len(curves) > _MOST_BRANCHES:
            raise ArgumentError(f"There are over {_MOST_BRANCHES} branches. Narrow the ranges.")
    if any(curve.loose_ends for curve in curves):
        warnings.warn(
            "Some branches break off inside the ranges, where the equations jump, end, or are too "
            "degenerate to follow. See .loose_ends, and doubt any points found beside them.",
            stacklevel=2,
        )
    return _tables(system, curves)


def _seeds(system: System) -> Iterator[Point]:
    """Fixed points at many values of the parameter, so that unconnected branches are found too.

    The values avoid round numbers, which is where textbook systems have their bifurcations.
    """
    count = len(system.variables)
    values = np.append(spread(_SLICES - 2, 1), [1e-4 * np.pi, 1 - 1e-4 * np.pi])
    values = np.repeat(values, _STARTS_A_VARIABLE * min(count + 1, 8))
    roots = roots_from(system, np.column_stack([spread(len(values), count), values]))
    require_isolated(system, roots)
    roots = roots[np.lexsort(roots.round(9).T)]
    for root, slopes in zip(roots, system.linearised(roots)[1], strict=True):
        if np.isfinite(slopes).all() and not is_singular(slopes):
            tangent = linalg.svd(slopes / abs(slopes).max(axis=1, keepdims=True))[2][-1]
            seed = arclength.correct(system, root, tangent if tangent[-1] > 0 else -tangent)
            if seed is not None and arclength.is_inside(seed.place):
                yield seed


def _departures(system: System, event: Event) -> Iterator[Point]:
    """A point on each curve that leaves a branch point, most of them several times over."""
    if event.directions is None:
        return
    size = len(event.directions)
    for mixture in spread(12 * (size - 1) ** 2, size) - 0.5:
        heading = mixture @ event.directions / linalg.norm(mixture)
        point = arclength.correct(system, event.point.place + _SIDESTEP * heading, heading)
        if point is not None and arclength.is_inside(point.place):
            yield point


def _both_ways(system: System, seed: Point, step: float) -> Walk:
    onward = arclength.walk(system, seed, step)
    if onward.closed:
        return onward
    back = arclength.walk(system, seed._replace(tangent=-seed.tangent), step)
    return Walk(
        places=back.places[:0:-1] + onward.places,
        stable=back.stable[:0:-1] + onward.stable,
        events=back.events + onward.events,
        loose_ends=back.loose_ends + onward.loose_ends,
    )


def _distinct(events: list[Event]) -> list[Event]:
    """Each place once. The side branch of a pitchfork turns back there, but it is no fold."""
    kept: list[Event] = []
    for event in sorted(events, key=lambda event: event.kind):
        rivals = (other for other in kept if (other.kind == "hopf") == (event.kind == "hopf"))
        gaps = (abs(other.point.place - event.point.place).max() for other in rivals)
        if all(gap > 10 * arclength.SAME_PLACE for gap in gaps):
            kept.append(event)
    return sorted(kept, key=lambda event: tuple(event.point.place.round(7)[::-1]))


def _frequency(event: Event) -> float:
    turning = event.point.eigenvalues[event.point.eigenvalues.imag > 0]
    if event.kind != "hopf":
        return np.nan
    return float(turning[abs(turning.real).argmin()].imag / (2 * np.pi))


def _tables(system: System, curves: list[Walk]) -> Bifurcations:
    events = _distinct([event for curve in curves for event in curve.events])
    branches = system.table(
        [place for curve in curves for place in curve.places],
        stable=np.array([stable for curve in curves for stable in curve.stable], dtype=bool),
        branch=np.repeat(np.arange(len(curves)), [len(curve.places) for curve in curves]),
    )
    points = system.table(
        [event.point.place for event in events],
        kind=pd.Series([event.kind for event in events], dtype=str),
        frequency=np.array([_frequency(event) for event in events]),
    )
    loose_ends = system.table([place for curve in curves for place in curve.loose_ends])
    tables = (branches, points, loose_ends)
    for table in tables:
        table.insert(0, system.names[-1], table.pop(system.names[-1]))
    return Bifurcations(*tables)
