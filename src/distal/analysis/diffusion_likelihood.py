"""The likelihood of choices and their times under a `ChoiceModel`, with its gradient."""

import math
from dataclasses import replace

import numpy as np

from distal.analysis.choice_model import ChoiceModel, Stimuli, decided
from distal.analysis.diffusion import density
from distal.analysis.likelihood import LEAST_LAPSE, ROOT_LAPSE_LIMITS
from distal.units import Floats

_STEP = 1e-5
_SHIFTS = _STEP * np.vstack([np.zeros(4), np.eye(4), -np.eye(4)]).T[:, :, None]
"""For the drift, the logarithm of the bound, the delay and the start: none, and each both ways."""


class TimedLikelihood:
    """A function of the drifts, the logarithm of the bound, the delay, the root of the lapse share
    and, with `sides`, the start.

    Strengths are scaled by the largest and times by their median, so that the search is the same
    in any units.

    Args:
        response: 1 for the upper bound, -1 for the lower, and 0 where it is not known which.
        frame: Gives the number of drifts, the lapse window and the limits of time.
    """

    def __init__(
        self, stimuli: Stimuli, response: Floats, times: Floats, frame: ChoiceModel, sides: bool
    ) -> None:
        self.frame, self.sides, self.conditions = frame, sides, len(frame.drifts)
        self.tick, self.top = float(np.median(times)), float(abs(stimuli.signed).max()) or 1.0
        self.limits = [*[(-1e3, 1e3)] * self.conditions, (-5, 5), (0, 1), ROOT_LAPSE_LIMITS]
        self.limits += [(-0.95, 0.95)] * sides
        self._kinds, kind = stimuli.kinds()
        self._kind_counts = np.bincount(kind)

        # Alike trials are worked out once. Pairs sort far faster as complex numbers than as rows.
        strength = np.unique(stimuli.signed, return_inverse=True)[1]
        code = (strength * self.conditions + stimuli.condition) * 3 + response
        _, first, self._counts = np.unique(code + 1j * times, return_index=True, return_counts=True)
        # A trial has a row for each bound at which it may have ended, the upper ones first.
        upper, lower = (np.flatnonzero(to * response[first] >= 0) for to in (1, -1))
        self._trial, self._uppers = np.concatenate([upper, lower]), len(upper)
        rows = first[self._trial]
        self._to = np.repeat([1.0, -1.0], [len(upper), len(lower)])
        self._weight = np.where(response[rows] == 0, 0.5, 1.0)
        self._towards = self._to * stimuli.signed[rows] / self.top
        self._condition, self._times = stimuli.condition[rows], times[rows] / self.tick

    def model(self, values: Floats) -> ChoiceModel:
        drifts, log_bound, delay, root, start = self._named(values)
        return replace(
            self.frame,
            drifts=drifts / (self.top * math.sqrt(self.tick)),
            bound=math.exp(log_bound) * math.sqrt(self.tick),
            start=start,
            delay=delay * self.tick,
            lapse=root**2 + LEAST_LAPSE,
        )

    def __call__(self, values: Floats) -> tuple[float, Floats]:
        total, gradient = self._of_trials(values)
        frame = self.frame
        if frame.earliest or min(frame.latest, self._kinds.deadline.min()) < math.inf:
            seen, slopes = self._of_being_seen(values)
            total, gradient = total - seen, gradient - slopes
        return total - self._counts.sum() * math.log(self.tick), gradient[: len(values)]

    def _named(self, values: Floats) -> tuple[Floats, float, float, float, float]:
        log_bound, delay, root = values[self.conditions : self.conditions + 3].tolist()
        return values[: self.conditions], log_bound, delay, root, values[-1] * self.sides

    def _of_trials(self, values: Floats) -> tuple[float, Floats]:
        drifts, log_bound, delay, root, start = self._named(values)
        gap, lapse = 2 * math.exp(log_bound), root**2 + LEAST_LAPSE
        elapsed = (self._times - delay) / gap**2
        away = -gap * drifts[self._condition] * self._towards
        if self.sides:
            halves = ((slice(self._uppers), 1 - start), (slice(self._uppers, None), 1 + start))
            rows = np.hstack([density(elapsed[at], away[at], far / 2) for at, far in halves])
        else:
            rows = density(elapsed, away, 0.5)
        value, by_time, by_away, by_distance = rows
        walks = np.bincount(self._trial, self._weight * value) / gap**2
        lapses = self.tick / (2 * self.frame.lapse_window)
        likelihood = (1 - lapse) * walks + lapse * lapses
        pull = self._counts / likelihood
        share = pull[self._trial] * self._weight * ((1 - lapse) / gap**2)
        gradient = [
            *np.bincount(self._condition, share * by_away * self._towards, self.conditions) * -gap,
            share @ (by_away * away - 2 * (by_time * elapsed + value)),
            -(share @ by_time) / gap**2,
            2 * root * (pull @ (lapses - walks)),
            -(share @ (by_distance * self._to)) / 2,
        ]
        return float(self._counts @ np.log(likelihood)), np.array(gradient)

    def _of_being_seen(self, values: Floats) -> tuple[float, Floats]:
        """The log-probability that the trials end within their limits, which they all did."""
        drifts, log_bound, delay, root, start = self._named(values)
        kinds, frame, lapse = self._kinds, self.frame, root**2 + LEAST_LAPSE
        signed, last = kinds.signed / self.top, np.minimum(kinds.deadline, frame.latest)
        walk = (drifts[kinds.condition] * signed + _SHIFTS[0], np.exp(log_bound + _SHIFTS[1]))

        def by(time: Floats | float) -> Floats:
            elapsed = time / self.tick - delay - _SHIFTS[2]
            return np.asarray(decided(*walk, start + _SHIFTS[3], elapsed).sum(axis=0))

        walks = np.maximum(by(last) - (by(frame.earliest) if frame.earliest else 0), 0)
        lapses = (np.minimum(last, frame.lapse_window) - frame.earliest) / frame.lapse_window
        seen = (1 - lapse) * walks[0] + lapse * lapses
        pull = self._kind_counts / seen
        slopes = (1 - lapse) * pull * (walks[1:5] - walks[5:]) / (2 * _STEP)
        gradient = [
            *np.bincount(kinds.condition, slopes[0] * signed, self.conditions),
            *slopes[1:3].sum(axis=1),
            2 * root * (pull @ (lapses - walks[0])),
            slopes[3].sum(),
        ]
        return float(self._kind_counts @ np.log(seen)), np.array(gradient)
