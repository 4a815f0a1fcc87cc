"""Curves of choice against the strength of the evidence."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from distal import units
from distal.analysis.likelihood import Fitted, maximise
from distal.errors import ArgumentError
from distal.units import Floats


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

    def log_likelihood(values: Floats) -> float:
        power = np.exp(np.minimum(np.exp(values[1]) * (logs - values[0]), 50))
        return float(right @ np.log1p(-0.5 * np.exp(-power)) - wrong @ (power + np.log(2)))

    starts = [(start, 0.0) for start in np.quantile(logs, [0.2, 0.5, 0.8])]
    estimate = maximise(log_likelihood, starts, [(logs[0] - 5, logs[-1] + 5), (-3, 3)])
    # An error above 2 in a logarithm leaves the value open by a factor of 50 either way.
    if not (estimate.errors < 2).all():
        return {}
    pairs = zip(np.exp(estimate.values), np.exp(estimate.values) * estimate.errors, strict=True)
    return dict(zip(("threshold", "shape"), pairs, strict=True))
