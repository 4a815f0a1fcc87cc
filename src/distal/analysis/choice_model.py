"""What a drift diffusion with lapses predicts of the trials that end within limits of time."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.analysis.diffusion import chance, density, reached
from distal.units import Floats

Indices = NDArray[np.intp]

_MOST_VALUES = 32
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)


class Stimuli(NamedTuple):
    """One value for each trial, or for each kind of trial."""

    signed: Floats
    """The strength towards the upper bound."""
    condition: Indices
    deadline: Floats

    def take(self, rows: Any) -> "Stimuli":
        return Stimuli(self.signed[rows], self.condition[rows], self.deadline[rows])

    def kinds(self) -> "tuple[Stimuli, Indices]":
        """The kinds of trial, and each trial's. Many close values count as their mean."""
        strength, deadline = (bins(own, _MOST_VALUES) for own in (abs(self.signed), self.deadline))
        key = (self.condition * _MOST_VALUES + strength) * _MOST_VALUES + deadline
        _, first, kind, counts = np.unique(2 * key + (self.signed < 0), True, True, True)
        means = (np.bincount(kind, own) / counts for own in (self.signed, self.deadline))
        return Stimuli(next(means), self.condition[first], next(means)), kind


def bins(values: Floats, most: int, count: int | None = None) -> Indices:
    """Each value's rank among at most `most` distinct ones, or else among `count` equal bins."""
    distinct, rank, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= most:
        return rank
    middles = sizes.cumsum() - sizes / 2
    return np.asarray(middles[rank] * (count or most) // len(values), np.intp)


def decided(drift: Any, bound: Any, start: Any, elapsed: Any) -> Floats:
    """The probabilities of the upper and the lower bound by that time, along a first axis."""
    drift, gap, start, elapsed = np.broadcast_arrays(drift, 2 * bound, start, elapsed)
    away, distance = np.array([-drift, drift]) * gap, np.array([1 - start, 1 + start]) / 2
    return reached(np.minimum(elapsed, 1e9) / gap**2, away, distance)


@dataclass(frozen=True)
class ChoiceModel:
    drifts: Floats
    """For each condition, at strength 1."""
    bound: float
    start: float
    """From -1 at the lower bound to 1 at the upper."""
    delay: float
    """NaN where there are no times, and only `drifts` times `bound` has a meaning."""
    lapse: float
    lapse_window: float = math.nan
    earliest: float = 0.0
    latest: float = math.inf
    """Trials that end before `earliest`, after this, or after their deadline are never seen."""

    def ended(self, stimuli: Stimuli, time: Any) -> Floats:
        """The probabilities of an upper and of a lower response by that time, lapses included."""
        drift = self.drifts[stimuli.condition] * stimuli.signed
        time = np.clip(time, self.earliest, self._last(stimuli))
        by_then, too_early = (
            (1 - self.lapse) * decided(drift + 0 * own, self.bound, self.start, own - self.delay)
            + self.lapse / 2 * np.minimum(own / self.lapse_window, 1)
            for own in (np.minimum(time, 1e9), np.full((1,) * time.ndim, self.earliest))
        )
        return np.asarray(by_then - too_early)

    def upper_share(self, stimuli: Stimuli) -> Floats:
        if math.isnan(self.delay):
            away = -2 * self.bound * self.drifts[stimuli.condition] * stimuli.signed
            return (1 - self.lapse) * chance(away, (1 - self.start) / 2) + self.lapse / 2
        upper, lower = self.ended(stimuli, np.inf)
        return np.asarray(upper / (upper + lower))

    def mean_time(self, stimuli: Stimuli) -> Floats:
        """The integral of the share of trials that are still running."""
        if math.isnan(self.delay):
            return np.full(len(stimuli.signed), np.nan)
        # By then less than 1e-10 of the walks are left, whatever their drift.
        settled, last = self.delay + 20 * self.bound**2, self._last(stimuli)
        corners = [0, *sorted([self.delay, self.lapse_window, settled])]
        edges = np.clip(np.array(corners)[:, None], self.earliest, last)
        # The nodes of each piece crowd at its beginning, where a strong drift ends its walks.
        along, widths = (_NODES[:, None, None] + 1) / 2, np.diff(edges, axis=0)
        seen = self.ended(stimuli, np.inf).sum(axis=0)
        running = 1 - self.ended(stimuli, edges[:-1] + widths * along**3).sum(axis=0) / seen
        areas = 1.5 * _WEIGHTS[:, None, None] * along**2 * widths * running
        return np.asarray(self.earliest + areas.sum(axis=(0, 1)))

    def densities(self, stimuli: Stimuli, times: Floats) -> Floats:
        """Of the times of responses, shaped (upper or lower, stimulus, time)."""
        gap, shape = 2 * self.bound, (len(stimuli.signed), len(times))
        drift = np.repeat(self.drifts[stimuli.condition] * stimuli.signed, len(times))
        elapsed = np.tile(times - self.delay, shape[0]) / gap**2
        walks = np.array(
            [density(elapsed, -to * drift * gap, (1 - to * self.start) / 2)[0] for to in (1, -1)]
        )
        lapses = (times <= self.lapse_window) / (2 * self.lapse_window)
        both = (1 - self.lapse) * walks.reshape(2, *shape) / gap**2 + self.lapse * lapses
        within = (times >= self.earliest) & (times <= self._last(stimuli)[:, None])
        return np.asarray(both * within / self.ended(stimuli, np.inf).sum(axis=0)[:, None])

    def _last(self, stimuli: Stimuli) -> Floats:
        return np.minimum(stimuli.deadline, self.latest)
