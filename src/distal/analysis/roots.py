"""Finds where all rates vanish, by Newton's method from many starts at once.

SciPy's solvers take one start a call, and thousands of starts are needed.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.spatial import KDTree

from distal.analysis.system import System
from distal.errors import ArgumentError
from distal.units import Floats

_ITERATIONS = 100
_LONGEST_STEP = 0.25
_FIRST_STARTS, _MOST_STARTS = 1024, 2**16
_MOST_ROOTS = 2000
_SAME_ROOT = 1e-7


def spread(count: int, dimensions: int, skip: int = 0) -> Floats:
    """Points that fill the unit box evenly: a Kronecker sequence, which needs no seed."""
    ratio = brentq(lambda x: x ** (dimensions + 1) - x - 1, 1, 2)
    steps = ratio ** -np.arange(1.0, dimensions + 1)
    return np.asarray((0.5 + np.outer(skip + 1 + np.arange(count), steps)) % 1)


def typical_rates(system: System) -> Floats:
    """The size of each rate across the box."""
    sizes = abs(system.rates(spread(256, len(system.names))))
    for name, column in zip(system.variables, sizes.T, strict=True):
        if not np.isfinite(column).any():
            raise ArgumentError(
                f"d{name}/dt is not finite anywhere in the ranges. Check them and the held values."
            )
    usable = (column[np.isfinite(column) & (column > 0)] for column in sizes.T)
    return np.array([np.median(column) if len(column) else 1.0 for column in usable])


def roots_from(system: System, starts: Floats) -> Floats:
    """The distinct roots in the box that the starts lead to. A parameter keeps its value."""
    count, typical = len(system.variables), typical_rates(system)
    points, moving = starts.copy(), np.arange(len(starts))
    last_step = np.full(len(starts), np.inf)
    for _ in range(_ITERATIONS):
        steps = _newton_steps(system, points[moving], typical)
        last_step[moving] = size = abs(steps).max(axis=1)
        before = points[moving, :count]
        shortened = steps / np.maximum(1, size / _LONGEST_STEP)[:, None]
        points[moving, :count] = after = np.clip(before + shortened, 0, 1)
        if not len(moving := moving[abs(after - before).max(axis=1) > 1e-15]):
            break
    # A rate that only fades away is small too, but there the steps stay long.
    points = points[last_step < 1e-5]
    rates, slopes = system.linearised(points)
    rounding = 1e-14 * np.nan_to_num(abs(slopes), posinf=0) @ (1 + abs(system.low) / system.width)
    misfit = (abs(rates) / (1e-12 * typical + rounding)).max(axis=1)
    return _distinct(system, points[np.argsort(misfit)[: (misfit <= 1).sum()]], typical)


def all_roots(system: System) -> Floats:
    """Search with twice as many starts each round, until a round finds nothing new."""
    count, used = len(system.variables), _FIRST_STARTS
    roots = roots_from(system, spread(used, count))
    while True:
        require_isolated(system, roots)
        known = len(roots)
        roots = roots_from(system, np.vstack([roots, _between(roots), spread(used, count, used)]))
        used *= 2
        if len(roots) <= known:
            return roots[np.lexsort(roots.round(9).T[::-1])]
        if len(roots) > _MOST_ROOTS or used > _MOST_STARTS:
            raise ArgumentError(
                f"There are at least {len(roots):,} fixed points in the ranges, and more keep "
                "turning up. Narrow the ranges."
            )


def is_singular(slopes: Floats) -> Floats:
    """Whether the rows of each matrix depend on each other, whatever their sizes."""
    finite = np.nan_to_num(slopes, posinf=1, neginf=-1)
    lengths = abs(finite).max(axis=-1, keepdims=True)
    rows = finite / np.where(lengths > 0, lengths, 1)
    return np.asarray(np.linalg.svd(rows, compute_uv=False)[..., -1] < 1e-11)


def require_isolated(system: System, roots: Floats) -> None:
    singular = is_singular(system.linearised(roots)[1])
    if singular.sum() > 32:
        where = zip(system.names, system.unscaled(roots[singular.argmax()]), strict=True)
        raise ArgumentError(
            "The fixed points are not isolated: they fill a line or a region through "
            f"{', '.join(f'{name} = {value:.6g}' for name, value in where)}. Leave a conserved or "
            "unchanging variable out of within, or narrow the ranges."
        )


def _newton_steps(system: System, points: Floats, typical: Floats) -> Floats:
    """NaN where the equations are undefined."""
    rates, slopes = system.linearised(points)
    steps = np.where((rates == 0).all(axis=1, keepdims=True), rates, np.nan)
    with np.errstate(all="ignore"):
        targets = -(rates / typical)[..., None]
        matrices = slopes[..., : len(typical)] / typical[:, None]
        finite = np.isfinite(matrices).all(axis=(1, 2)) & np.isfinite(rates).all(axis=1)
        regular = finite & (np.linalg.slogdet(matrices).sign != 0)
        steps[regular] = np.linalg.solve(matrices[regular], targets[regular])[..., 0]
        if (flat := finite & ~regular).any():
            steps[flat] = (np.linalg.pinv(matrices[flat]) @ targets[flat])[..., 0]
    return np.where(np.isfinite(steps), steps, np.nan)


def _distinct(system: System, points: Floats, typical: Floats) -> Floats:
    """Keep the first of each cluster. Rounding smears a multiple root over a flat stretch."""
    firsts = np.unique(np.rint(points / _SAME_ROOT), axis=0, return_index=True)[1]
    points = points[np.sort(firsts)]
    first, second = KDTree(points).query_pairs(1e-4, output_type="ndarray").T
    gaps = points[second] - points[first]
    flat = (abs(system.rates(points[first] + 0.4 * gaps)) < 1e-14 * typical).all(axis=1)
    return np.delete(points, second[flat | (abs(gaps).max(axis=1) < _SAME_ROOT)], axis=0)


def _between(roots: Floats) -> Floats:
    """Starts between and beside neighbouring roots, where others hide when the box is wide."""
    if len(roots) < 2:
        return roots
    neighbours = np.asarray(KDTree(roots).query(roots, min(3, len(roots)))[1])[:, 1:]
    fractions = np.array([-1, 0.003, 0.03, 0.15, 0.4])[:, None, None, None]
    starts = roots[:, None] + fractions * (roots[neighbours] - roots[:, None])
    return np.asarray(starts.reshape(-1, roots.shape[1]).clip(0, 1))
