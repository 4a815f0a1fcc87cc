"""The drift diffusion with lapses that makes the trials most likely. See docs/fit.md."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import pdtr

from distal.analysis.choice_model import ChoiceModel, Stimuli
from distal.analysis.diffusion import chance
from distal.analysis.diffusion_likelihood import TimedLikelihood
from distal.analysis.likelihood import (
    LEAST_LAPSE,
    ROOT_LAPSE_LIMITS,
    Fitted,
    covariance,
    lapse_share,
    maximise,
    with_gradient,
    with_lapse_prior,
)
from distal.units import Floats

_EARLY_SHARES = (0, 0.02, 0.05, 0.1, 0.2, 0.35)
_FENCE = 10
"""Interquartile ranges above the upper quartile. An exponential tail has 4 in a million there."""
_EDGE = 20
"""The slowest trials, which show how the times end."""
_DEADLINE_GAIN = 4.0
"""In log-likelihood. With no deadline, a few fits in a hundred gain as much, and lose nothing."""


class DiffusionFit(NamedTuple):
    model: ChoiceModel
    drifts: list[tuple[float, float]]
    """The estimate and the standard error for each condition."""
    slopes: list[tuple[float, float]]
    """The same for 2 * drift * bound."""
    others: Fitted
    log_likelihood: float


def slowest_ordinary(times: Floats) -> float:
    """The longest time that is neither far above the quartiles nor beyond a wide gap."""
    low, high = np.quantile(times, [0.25, 0.75])
    ordered = np.sort(times)[::-1]
    ordered = ordered[ordered <= high + _FENCE * (high - low)] if high > low else ordered
    # Stragglers beyond a deadline would hide it.
    above = np.arange(max(0, min(len(ordered) // 10, len(ordered) - _EDGE - 1)))
    gaps = ordered[above] - ordered[above + 1]
    spans = ordered[above + 1] - ordered[above + 1 + _EDGE]
    wide = np.flatnonzero(gaps > np.maximum(3 * spans, (high - low) / 2))
    return float(ordered[wide[-1] + 1 if len(wide) else 0])


def fit_with_times(
    stimuli: Stimuli, response: Floats, times: Floats, frame: ChoiceModel, sides: bool
) -> DiffusionFit:
    """The arguments are those of `TimedLikelihood`. A deadline is found from the times."""
    likelihood = TimedLikelihood(stimuli, response, times, frame, sides)
    count = likelihood.conditions
    # Each early trial is either a lapse or a limit on the delay, so there can be several peaks.
    delays = 0.9 * np.quantile(times / likelihood.tick, _EARLY_SHARES)
    starts = [
        (*[2.0] * count, math.log(1 - delay) / 2, delay, math.sqrt(share + 0.005), *[0.0] * sides)
        for delay, share in zip(delays, _EARLY_SHARES, strict=True)
    ]
    root = slice(count + 2, count + 3)
    peak = maximise(with_lapse_prior(likelihood, root), starts, likelihood.limits)
    cut = TimedLikelihood(stimuli, response, times, replace(frame, latest=times.max()), sides)
    # A fit that ignores a deadline can end far from the peak that allows for it, so start afresh.
    cut_peak = maximise(with_lapse_prior(cut, root), [*starts, peak.values], cut.limits)
    gain = cut_peak.height - peak.height
    if gain >= _DEADLINE_GAIN and not _tapers(cut.model(cut_peak.values), stimuli, times):
        likelihood, peak = cut, cut_peak

    model = likelihood.model(peak.values)
    spread = covariance(with_lapse_prior(likelihood, root), peak.values, likelihood.limits)
    errors = np.sqrt(np.diag(spread))
    unit = 1 / (likelihood.top * math.sqrt(likelihood.tick))
    drifts, slopes = [], []
    for n, drift in enumerate(model.drifts.tolist()):
        gradient, both = 2 * model.bound * np.array([unit, drift]), np.ix_([n, count], [n, count])
        drifts.append((drift, errors[n] * unit))
        slopes.append((2 * drift * model.bound, math.sqrt(gradient @ spread[both] @ gradient)))
    others = {
        "bound": (model.bound, errors[count] * model.bound),
        "non_decision_time": (model.delay, errors[count + 1] * likelihood.tick),
        "lapse": lapse_share(peak.values[count + 2], errors[count + 2], len(times)),
        "start": (model.start, errors[-1]),
    }
    return DiffusionFit(model, drifts, slopes, others, likelihood(peak.values)[0])


def _tapers(model: ChoiceModel, stimuli: Stimuli, times: Floats) -> bool:
    """A tail that is thinner than a diffusion's also gains from a cut at the slowest trial. But it
    tapers off, where the times before a deadline stay as dense as the diffusion expects."""
    edge = np.sort(times)[-min(_EDGE, len(times) // 4)]
    kinds, kind = stimuli.kinds()
    before, ever = (model.ended(kinds, time).sum(axis=0) for time in (edge, np.inf))
    expected, seen = np.bincount(kind) @ (1 - before / ever), np.count_nonzero(times >= edge)
    return bool(expected > 2 * seen and pdtr(seen, expected) < 1e-4)


def fit_choices_alone(
    stimuli: Stimuli, response: Floats, conditions: int, sides: bool
) -> DiffusionFit:
    """With no times, only the product of drift and bound shows. From midway it is a logistic."""
    top = float(abs(stimuli.signed).max())
    trials = np.stack([stimuli.signed / top, stimuli.condition, response])[:, response != 0]
    (signed, condition, to), counts = np.unique(trials, axis=1, return_counts=True)
    index = condition.astype(np.intp)
    # One strength in each condition does not tell lapses from a shallow slope.
    lapses = len(np.unique(abs(signed[signed != 0]) + 1j * index[signed != 0])) > conditions

    def named(values: Floats) -> tuple[Floats, float, float]:
        # A slope can be of any size and either sign, so it is searched as its inverse sinh.
        return np.sinh(values[:conditions]), values[conditions] * lapses, values[-1] * sides

    @with_gradient
    def log_likelihood(values: Floats) -> float:
        slopes, root, start = named(values)
        lapse = root**2 + LEAST_LAPSE
        walks = chance(-to * slopes[index] * signed, (1 - to * start) / 2)
        return float(counts @ np.log((1 - lapse) * walks + lapse / 2))

    starts = [(*[start] * conditions, 0.15, *[0.0] * sides) for start in (1.0, 3.0, 5.0)]
    limits = [*[(-12.0, 12.0)] * conditions, ROOT_LAPSE_LIMITS, *[(-0.95, 0.95)] * sides]
    posterior = with_lapse_prior(log_likelihood, slice(conditions, conditions + 1))
    peak = maximise(posterior, starts, limits)
    errors = np.sqrt(np.diag(covariance(posterior, peak.values, limits)))
    slopes, root, start = named(peak.values)
    slope_errors = np.hypot(1, slopes) * errors[:conditions]
    others = {"start": (start, errors[-1])}
    if lapses:
        others["lapse"] = lapse_share(root, errors[conditions], len(response))
    return DiffusionFit(
        ChoiceModel(slopes / top, 0.5, start, math.nan, root**2),
        [(math.nan, math.nan)] * conditions,
        list(zip(slopes / top, slope_errors / top, strict=True)),
        others,
        log_likelihood(peak.values)[0],
    )
