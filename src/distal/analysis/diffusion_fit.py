"""The likelihood of trials under a drift diffusion with lapses, and its maximum.

Strengths are scaled by the largest and times by their median, so that the search is the same in
any units. The lapse share is searched as its square root, in which a share of 0 is a smooth peak.
"""

import math
from typing import Any

import numpy as np
from scipy.special import expit

from distal.analysis.diffusion import density
from distal.analysis.likelihood import Estimate, Fitted, maximise
from distal.units import Floats

_EARLY_SHARES = (0, 0.02, 0.05, 0.1, 0.2, 0.35)
_PIECE = 8192
"""The trials whose series fit in the processor's cache."""
_ROOT_LAPSE_LIMITS = (-0.95, 0.95)
_LEAST_LAPSE = 1e-12
"""Keeps the logarithm finite for a trial that comes before the non-decision time."""


def fit_with_times(
    strength: Floats, correct: Any, times: Floats, window: float
) -> tuple[Fitted, float]:
    """The parameters and the log-likelihood. Lapses are spread from 0 to `window` seconds."""
    tick, top = float(np.median(times)), float(strength.max())
    # Pairs sort far faster as complex numbers than as columns.
    pairs, counts = np.unique(
        np.where(correct, strength, -strength) / top + 1j * (times / tick), return_counts=True
    )
    trials = np.stack([pairs.real, pairs.imag, counts])
    pieces = np.array_split(trials, 1 + len(pairs) // _PIECE, axis=1)

    def log_likelihood(values: Floats) -> float:
        drift, gap, delay = values[0], 2 * math.exp(values[1]), values[2]
        lapse, total = values[3] ** 2 + _LEAST_LAPSE, 0.0
        for towards, elapsed, count in pieces:
            decided = density(np.maximum(elapsed - delay, 0) / gap**2, -drift * gap * towards, 0.5)
            total += count @ np.log((1 - lapse) * decided / gap**2 + lapse * tick / (2 * window))
        return float(total)

    # Each early trial is either a lapse or a limit on the delay, so there can be several peaks.
    delays = 0.9 * np.quantile(times / tick, _EARLY_SHARES)
    starts = [
        (2.0, math.log(1 - delay) / 2, delay, math.sqrt(share + 0.005))
        for delay, share in zip(delays, _EARLY_SHARES, strict=True)
    ]
    peak = maximise(log_likelihood, starts, [(-1e3, 1e3), (-5, 5), (0, 1), _ROOT_LAPSE_LIMITS])
    drift, bound, errors = peak.values[0], math.exp(peak.values[1]), peak.errors
    drift_unit, bound_unit = 1 / (top * math.sqrt(tick)), math.sqrt(tick)
    slope_gradient = 2 * bound / top * np.array([1, drift])
    slope_error = math.sqrt(slope_gradient @ peak.covariance[:2, :2] @ slope_gradient)
    fitted = {
        "drift": (drift * drift_unit, errors[0] * drift_unit),
        "bound": (bound * bound_unit, errors[1] * bound * bound_unit),
        "non_decision_time": (peak.values[2] * tick, errors[2] * tick),
        "lapse": _lapse(peak, len(times)),
        "log_odds_slope": (2 * drift * bound / top, slope_error),
    }
    return fitted, peak.log_likelihood - len(times) * math.log(tick)


def fit_choices_alone(strength: Floats, correct: Any) -> tuple[Fitted, float]:
    """With no times, the diffusion is a logistic curve."""
    top = float(strength.max())
    towards, counts = np.unique(np.where(correct, strength, -strength) / top, return_counts=True)

    def log_likelihood(values: Floats) -> float:
        lapse = values[1] ** 2 + _LEAST_LAPSE
        return float(counts @ np.log((1 - lapse) * expit(np.sinh(values[0]) * towards) + lapse / 2))

    # The slope can be of any size and either sign, so it is searched as its inverse sinh.
    starts = [(start, 0.15) for start in (1.0, 3.0, 5.0)]
    peak = maximise(log_likelihood, starts, [(-12, 12), _ROOT_LAPSE_LIMITS])
    slope = math.sinh(peak.values[0]) / top, math.cosh(peak.values[0]) * peak.errors[0] / top
    return {"log_odds_slope": slope, "lapse": _lapse(peak, len(strength))}, peak.log_likelihood


def _lapse(peak: Estimate, trials: int) -> tuple[float, float]:
    root = abs(peak.values[-1])
    return (root**2, 2 * root * peak.errors[-1]) if trials * root**2 > 1e-3 else (0.0, math.nan)
