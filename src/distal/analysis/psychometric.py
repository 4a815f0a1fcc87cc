"""Curves of choice against the strength of the evidence."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtr

from distal import units
from distal.analysis.likelihood import (
    LEAST_LAPSE,
    Fitted,
    covariance,
    lapse_share,
    maximise,
    with_gradient,
    with_lapse_prior,
)
from distal.errors import ArgumentError
from distal.units import Floats

SIGNED_NAMES = ("bias", "spread", "lapse_negative", "lapse_positive")
_LEVELS_FOR_LAPSES = 5


def logistic_weights(evidence: Any, chose: Any, *, prior: float = np.inf) -> Floats:
    """The maximum-likelihood b of P(chose) = 1 / (1 + exp(-evidence @ b)), with no intercept.

    Args:
        evidence: One value a trial, or a row of them.
        chose: True or false for each trial.
        prior: The standard deviation of a normal prior on each weight. A finite one keeps the
            weights finite when the evidence predicts every choice.
    """
    values, chose = units.magnitude(evidence, units.ONE, "evidence"), as_truths(chose, "chose")
    if values.ndim not in (1, 2) or len(values) != len(chose) or not np.isfinite(values).all():
        raise ArgumentError(
            f"evidence needs a finite value or row for each of {len(chose)} trials, but has shape "
            f"{values.shape} and {np.count_nonzero(~np.isfinite(values))} other values."
        )
    if not prior > 0:
        raise ArgumentError(f"prior must be positive, but got {prior}.")
    towards = values.reshape(len(chose), -1) * np.where(chose, 1, -1)[:, None]
    if np.linalg.matrix_rank(towards) < towards.shape[1]:
        raise ArgumentError("A column of evidence is zero or follows from the others. Drop it.")
    scales = abs(towards).max(axis=0)
    towards, pull = towards / scales, 1 / (prior * scales) ** 2

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds = towards @ weights
        total = pull @ weights**2 / 2 - log_expit(odds).sum()
        return total / len(odds), (pull * weights - expit(-odds) @ towards) / len(odds)

    weights = minimize(loss, np.zeros(len(scales)), jac=True, method="BFGS", tol=1e-10).x
    if not pull.any() and weights.any() and (towards @ weights >= 0).all():
        raise ArgumentError(
            "The evidence predicts every choice, so its weights are infinite. Give a prior=."
        )
    return np.asarray(weights / scales)


def as_truths(values: Any, what: str) -> Any:
    numbers = units.magnitude(values, units.ONE, what)
    if numbers.ndim != 1 or not len(numbers) or not np.isin(numbers, (0, 1)).all():
        raise ArgumentError(
            f"{what} must list true or false (1 or 0) for each trial, but has shape "
            f"{numbers.shape} and the values {np.unique(numbers)[:5]}."
        )
    return numbers == 1


def weibull(strength: Floats, threshold: float, shape: float) -> Floats:
    """Accuracy, from chance at 0 through 81.6% at the threshold."""
    return np.asarray(1 - 0.5 * np.exp(-((strength / threshold) ** shape)))


def fit_weibull(strength: Floats, correct: Any) -> Fitted:
    """The threshold and the shape, or nothing if the trials cannot settle them."""
    levels, level = np.unique(strength[strength > 0], return_inverse=True)
    if len(levels) < 2:
        return {}
    right, wrong = (np.bincount(level, side[strength > 0]) for side in (correct, ~correct))
    logs = np.log(levels)

    @with_gradient
    def log_likelihood(values: Floats) -> float:
        power = np.exp(np.minimum(np.exp(values[1]) * (logs - values[0]), 50))
        return float(right @ np.log1p(-0.5 * np.exp(-power)) - wrong @ (power + np.log(2)))

    starts = [(start, 0.0) for start in np.quantile(logs, [0.2, 0.5, 0.8])]
    limits = [(logs[0] - 5, logs[-1] + 5), (-3, 3)]
    values = maximise(log_likelihood, starts, limits).values
    errors = np.sqrt(np.diag(covariance(log_likelihood, values, limits)))
    # An error above 2 in a logarithm leaves the value open by a factor of 50 either way.
    if not (errors < 2).all():
        return {}
    pairs = zip(np.exp(values), np.exp(values) * errors, strict=True)
    return dict(zip(("threshold", "shape"), pairs, strict=True))


def signed_curve(
    signed: Floats, bias: float, spread: float, negative: float, positive: float
) -> Floats:
    """The share of positive choices: a cumulative normal from `negative` to 1 - `positive`."""
    return np.asarray(negative + (1 - negative - positive) * ndtr((signed - bias) / spread))


def fit_signed_curve(signed: Floats, positive: Any) -> Fitted:
    """The arguments of `signed_curve`, or nothing if the trials cannot settle them.

    Fewer than five strengths do not tell lapses from spread, so the curve then has none.
    """
    levels, level = np.unique(signed, return_inverse=True)
    if len(levels) < 2:
        return {}
    ups, downs = (np.bincount(level, side) for side in (positive, ~positive))
    top, lapses = abs(levels).max(), 2 * (len(levels) >= _LEVELS_FOR_LAPSES)

    def log_likelihood(values: Floats) -> tuple[float, Floats]:
        roots, spread = values[2:] if lapses else np.zeros(2), np.exp(values[1])
        low, high = roots**2 + LEAST_LAPSE
        scores, height = (levels / top - values[0]) / spread, 1 - low - high
        rising, falling = ndtr(scores), ndtr(-scores)
        up, down = low + height * rising, high + height * falling
        pull = ups / up - downs / down
        steepness = pull * height * np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)
        by_lapses = np.array([pull @ falling, -pull @ rising])
        gradient = [-steepness.sum() / spread, -steepness @ scores, *(2 * roots * by_lapses)]
        value = ups @ np.log(up) + downs @ np.log(down)
        return float(value), np.array(gradient[: len(values)])

    starts = [(0, start, *[0.15] * lapses) for start in (0, -1.5, -3)]
    limits = [(-10, 10), (-8, 5), *[(-0.7, 0.7)] * lapses]
    posterior = with_lapse_prior(log_likelihood, slice(2, None))
    values = maximise(posterior, starts, limits).values
    errors = np.sqrt(np.diag(covariance(posterior, values, limits)))
    if not (errors[:2] < 2).all():
        return {}
    spread = top * np.exp(values[1])
    pairs = [(top * values[0], top * errors[0]), (spread, spread * errors[1])]
    pairs += [lapse_share(values[n], errors[n], len(signed)) for n in range(2, len(values))]
    return dict(zip(SIGNED_NAMES, pairs, strict=False))
