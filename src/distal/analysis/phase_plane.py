"""Nullclines, vector fields and basins of attraction."""

from dataclasses import dataclass
from typing import Any

import contourpy
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.integrate import RK45
from scipy.spatial import KDTree

from distal import units
from distal.analysis.equilibria import classified
from distal.analysis.roots import all_roots, typical_rates
from distal.analysis.system import Ranges, System, Values
from distal.equations import Model
from distal.errors import ArgumentError, require_count
from distal.units import Floats

_MOST_POINTS = 1_000_000
_TIME_CONSTANTS = 50
_MOST_STEPS = 20_000
_ESCAPED = 1000
"""A trajectory this many ranges away is not coming back."""


@dataclass(frozen=True)
class Basins:
    attractors: pd.DataFrame
    """The stable fixed points, and the `share` of the grid that ends at each."""
    grid: pd.DataFrame
    """Each start, and the row of its `attractor`: -1 if it reached none."""


def nullclines(
    model: Model, within: Ranges, *, at: Values = None, resolution: int = 400
) -> pd.DataFrame:
    """The curves on which either of two variables stands still.

    Returns:
        Points in order along each `curve`. `nullcline` names the variable whose rate is zero.
    """
    system = System(model, within, at)
    if len(system.names) != 2:
        raise ArgumentError(f"Nullclines need two variables in within, but got {list(within)}.")
    # The grid overhangs a little, so that a nullcline along an edge has two sides.
    axis = np.linspace(-1e-9, 1 + 1e-9, _resolution(resolution, 2))
    rates = system.rates(_grid(axis, 2)).reshape(resolution, resolution, 2)
    found: list[tuple[str, Floats]] = []
    for column, name in enumerate(system.names):
        contours = contourpy.contour_generator(axis, axis, rates[..., column].T)
        for line in contours.lines(0):
            pieces = _onto_zero(system, column, np.asarray(line), 1 / resolution)
            found += [(name, piece) for piece in pieces]
    lengths = [len(piece) for _, piece in found]
    return system.table(
        np.vstack([np.empty((0, 2)), *(piece for _, piece in found)]),
        nullcline=np.repeat(np.array([name for name, _ in found], dtype=str), lengths),
        curve=np.repeat(np.arange(len(found)), lengths),
    )


def vector_field(
    model: Model, within: Ranges, *, at: Values = None, resolution: int = 20
) -> pd.DataFrame:
    """The rates on a grid. For a variable `x`, the column `dx/dt` is in its unit a second."""
    system = System(model, within, at)
    points = _cell_centres(system, resolution)
    rates = zip(system.names, (system.rates(points) * system.width).T, strict=True)
    return system.table(points, **{f"d{name}/dt": rate for name, rate in rates})


def basins(
    model: Model, within: Ranges, *, at: Values = None, resolution: int = 100, duration: Any = None
) -> Basins:
    """Which stable fixed point each cell of a grid flows to.

    Args:
        duration: How long to follow each start. The default is 50 times the slowest time
            constant at any fixed point.
    """
    system = System(model, within, at)
    system.require_free("share")
    starts, roots = _cell_centres(system, resolution), all_roots(system)
    table = classified(system, roots)
    stable, ends = table["stable"].to_numpy(), np.full(len(starts), -1)
    if stable.any():
        if duration is None:
            clear = np.concatenate(list(table["eigenvalues"][table["kind"] != "non-hyperbolic"]))
            duration = units.attach(_TIME_CONSTANTS / abs(clear.real).min(), units.SECOND)
        seconds = units.magnitude(duration, units.SECOND, "duration")
        if seconds.ndim or not 0 < seconds < np.inf:
            raise ArgumentError(f"duration must be one positive time, but got {duration}.")
        nearest_other = np.asarray(KDTree(roots).query(roots[stable], 2)[0])[:, 1]
        reach = min(1e-3, nearest_other.min() / 10)
        ends = _destinations(system, starts, KDTree(roots[stable]), reach, float(seconds))
    shares = np.bincount(ends + 1, minlength=stable.sum() + 1)[1:] / len(ends)
    attractors = table[stable].reset_index(drop=True).assign(share=shares)
    return Basins(attractors, system.table(starts, attractor=ends))


def _resolution(resolution: int, dimensions: int) -> int:
    most = int(_MOST_POINTS ** (1 / dimensions) + 1e-6)
    return require_count(resolution, f"The resolution for {dimensions} variables", 2, most)


def _grid(axis: Floats, dimensions: int) -> Floats:
    return np.stack(np.meshgrid(*[axis] * dimensions, indexing="ij"), -1).reshape(-1, dimensions)


def _cell_centres(system: System, resolution: int) -> Floats:
    count = _resolution(resolution, len(system.names))
    return _grid((np.arange(count) + 0.5) / count, len(system.names))


def _onto_zero(system: System, column: int, line: Floats, cell: float) -> list[Floats]:
    """Move a contour onto the exact nullcline, and cut out sign changes at poles and jumps."""
    points = line.copy()
    with np.errstate(all="ignore"):
        for _ in range(30):
            rates, slopes = system.linearised(points)
            rate, gradient = rates[:, [column]], slopes[:, column]
            steps = np.where(rate == 0, 0, rate * gradient / (gradient**2).sum(1, keepdims=True))
            points -= steps
            if not (abs(steps) > 1e-13).any():
                break
    true = (abs(steps).max(axis=1) < 1e-7) & (abs(points - line).max(axis=1) < 2 * cell)
    runs = np.split(np.arange(len(line)), np.flatnonzero(np.diff(true)) + 1)
    return [points[run] for run in runs if len(run) > 1 and true[run[0]]]


def _destinations(
    system: System, starts: Floats, attractors: "KDTree[Any, Any]", reach: float, seconds: float
) -> NDArray[np.int64]:
    """Integrate all starts as one system, and drop each once it has arrived or escaped."""
    top_speed = 100 * typical_rates(system).max()

    def flow(_: float, state: Floats) -> Floats:
        # Capping the speed leaves the paths as they are, and stops a blow-up in finite time.
        rates = np.nan_to_num(system.rates(state.reshape(-1, starts.shape[1])), posinf=0, neginf=0)
        return np.ravel(rates / np.hypot(1, abs(rates).max(axis=1, keepdims=True) / top_speed))

    ends, waiting, points, now = np.full(len(starts), -1), np.arange(len(starts)), starts, 0.0
    for _ in range(_MOST_STEPS // 20):
        solver = RK45(flow, now, points.ravel(), seconds, rtol=1e-6, atol=1e-3 * reach)
        for _ in range(20):
            if solver.status == "running":
                solver.step()
        now, points = solver.t, solver.y.reshape(points.shape)
        distances, nearest = map(np.asarray, attractors.query(points))
        arrived = distances < reach
        ends[waiting[arrived]] = nearest[arrived]
        going = ~arrived & (distances < _ESCAPED)
        waiting, points = waiting[going], points[going]
        if not len(waiting) or solver.status == "finished":
            return ends
        if solver.status == "failed":
            break
    raise ArgumentError(
        f"The equations are too stiff to follow for {seconds:.3g} s: {len(waiting):,} starts got "
        f"to {now:.3g} s. Give a shorter duration=, or leave the fastest variable out of within."
    )
