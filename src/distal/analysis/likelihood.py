"""Maximum likelihood with standard errors, for a few parameters."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.optimize import minimize

from distal.units import Floats

Fitted = dict[str, tuple[float, float]]
"""Each parameter's estimate and standard error."""

_NUDGE = 1e-3


class Estimate(NamedTuple):
    values: Floats
    covariance: Floats
    """NaN for a value at one of its limits, and for all if the likelihood has no clear peak."""
    log_likelihood: float

    @property
    def errors(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))


def maximise(
    log_likelihood: Callable[[Floats], float],
    starts: Iterable[Sequence[float]],
    limits: Sequence[tuple[float, float]],
) -> Estimate:
    """The best of the peaks reached from each start. Parameters should be of order 1."""

    def loss(values: Floats) -> float:
        return -log_likelihood(values)

    peaks = [minimize(loss, start, method="L-BFGS-B", bounds=limits, tol=1e-12) for start in starts]
    best = min(peaks, key=lambda peak: peak.fun)
    low, high = np.transpose(limits)
    free = (best.x - low > 2 * _NUDGE) & (high - best.x > 2 * _NUDGE)
    covariance = np.full((len(free), len(free)), np.nan)
    information = -_curvature(log_likelihood, best.x, _NUDGE * np.eye(len(free))[free])
    if free.any() and linalg.eigvalsh(information)[0] > 1e-3:
        covariance[np.ix_(free, free)] = linalg.inv(information)
    return Estimate(best.x, covariance, -float(best.fun))


def _curvature(function: Callable[[Floats], float], centre: Floats, steps: Floats) -> Floats:
    result = np.empty((len(steps), len(steps)))
    for row, column in zip(*np.triu_indices(len(steps)), strict=True):
        along, across = steps[row] + steps[column], steps[row] - steps[column]
        rise = function(centre + along) + function(centre - along)
        rise -= function(centre + across) + function(centre - across)
        result[row, column] = result[column, row] = rise / (4 * _NUDGE**2)
    return result
