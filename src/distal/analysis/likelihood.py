"""Maximum likelihood with standard errors, for a few parameters."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.optimize import minimize

from distal.units import Floats

Fitted = dict[str, tuple[float, float]]
"""Each parameter's estimate and standard error."""
LogLikelihood = Callable[[Floats], tuple[float, Floats]]
"""Takes the parameters, and gives the value and its gradient."""

ROOT_LAPSE_LIMITS = (-0.95, 0.95)
"""A share of lapses is searched as its square root, in which a share of 0 is a smooth peak."""
LEAST_LAPSE = 1e-12
"""Keeps the logarithm finite for a trial that only a lapse can explain."""

_LAPSE_PRIOR = 9
"""A share of lapses has the prior Beta(1, 10), which is worth this many trials without one."""
_NUDGE = 1e-4
_FIRST_STEP = 0.2


class Peak(NamedTuple):
    values: Floats
    height: float


def with_gradient(function: Callable[[Floats], float]) -> LogLikelihood:
    """By central differences, for a likelihood that is cheap."""

    def both(values: Floats) -> tuple[float, Floats]:
        steps = _NUDGE / 10 * np.eye(len(values))
        rises = [function(values + step) - function(values - step) for step in steps]
        return function(values), np.array(rises) / (_NUDGE / 5)

    return both


def with_lapse_prior(log_likelihood: LogLikelihood, roots: slice) -> LogLikelihood:
    """Without it, a few dozen trials are often fitted best by calling a third of them lapses."""

    def both(values: Floats) -> tuple[float, Floats]:
        value, gradient = log_likelihood(values)
        own, pull = values[roots], np.zeros(len(values))
        pull[roots] = -2 * _LAPSE_PRIOR * own / (1 - own**2)
        return value + _LAPSE_PRIOR * float(np.log1p(-(own**2)).sum()), gradient + pull

    return both


def maximise(
    log_likelihood: LogLikelihood,
    starts: Iterable[Sequence[float] | Floats],
    limits: Sequence[tuple[float, float]],
) -> Peak:
    """The best of the peaks reached from each start. Parameters should be of order 1."""

    def climb(start: Sequence[float] | Floats, tolerance: float) -> Peak:
        # The first step is the gradient itself, which unscaled would leap to a far corner.
        scale = max(1.0, float(abs(log_likelihood(np.array(start, float))[1]).max()) / _FIRST_STEP)

        def loss(values: Floats) -> tuple[float, Floats]:
            value, gradient = log_likelihood(values)
            return -value / scale, -gradient / scale

        options: Any = {"ftol": tolerance / scale, "maxiter": 500}
        found = minimize(loss, start, jac=True, method="SLSQP", bounds=limits, options=options)
        # A value at a limit of 0 can come back as 1e-17.
        return Peak(found.x.round(13) + 0.0, -float(found.fun) * scale)

    best = max((climb(start, 1e-5) for start in starts), key=lambda peak: peak.height)
    return climb(best.values, 1e-10)


def covariance(
    log_likelihood: LogLikelihood, values: Floats, limits: Sequence[tuple[float, float]]
) -> Floats:
    """From the curvature at a peak.

    It is NaN for a value at one of its limits or without effect, and for all if the peak is a
    ridge.
    """
    low, high = np.transpose(limits)
    steps = _NUDGE * np.eye(len(values))
    falls = [log_likelihood(values - step)[1] - log_likelihood(values + step)[1] for step in steps]
    information = (np.array(falls) + np.transpose(falls)) / (4 * _NUDGE)
    free = (np.minimum(values - low, high - values) > 20 * _NUDGE) & (np.diag(information) > 1e-3)
    result, inner = np.full(information.shape, np.nan), np.ix_(free, free)
    if free.any() and linalg.eigvalsh(information[inner])[0] > 1e-3:
        result[inner] = linalg.inv(information[inner])
    return result


def lapse_share(root: float, error: float, trials: int) -> tuple[float, float]:
    """The share and its standard error, from those of its square root."""
    return (root**2, 2 * abs(root) * error) if trials * root**2 > 1e-3 else (0.0, math.nan)
