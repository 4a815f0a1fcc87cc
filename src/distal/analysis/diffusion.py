"""A drifting random walk between two bounds, in closed form.

Densities and distributions are series: images for short times and Fourier modes for long ones
(Feller's two forms), each cut where the next term is below rounding.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import exprel, log_ndtr

from distal import units
from distal.errors import ArgumentError
from distal.units import Floats

if TYPE_CHECKING:
    import pandas as pd

# The series meet at this time, in units of (gap between the bounds / noise) squared.
_CROSSOVER = 0.25
_IMAGES = 2.0 * np.arange(-2, 3)[:, None]
_MODES = np.pi * np.arange(1, 6)[:, None]


class Outcomes(NamedTuple):
    upper: float
    lower: float
    undecided: float


@dataclass(frozen=True)
class DriftDiffusion:
    """dy = drift dt + noise dW from `start`, until y reaches `bound` or -`bound`.

    The arguments are plain numbers, with time in seconds.
    """

    drift: float
    noise: float = 1.0
    bound: float = 1.0
    start: float = 0.0

    def __post_init__(self) -> None:
        for name, given in list(vars(self).items()):
            value = units.magnitude(given, units.ONE, name)
            if value.ndim or not np.isfinite(value):
                raise ArgumentError(f"{name} must be one finite number, but got {given}.")
            object.__setattr__(self, name, float(value))
        if self.noise <= 0 or abs(self.start) >= self.bound:
            raise ArgumentError(
                f"noise must be positive, and start between -bound and bound, but got {self}."
            )

    @property
    def p_upper(self) -> float:
        """The probability of reaching the upper bound first."""
        return float(chance(*self._sides[0]))

    @property
    def mean_time(self) -> Any:
        """The mean time to either bound. From the middle, it is the same for each."""
        return units.attach(_mean_passage(*self._sides[0]) * self._time_scale, units.SECOND)

    def outcomes(self, deadline: Any) -> Outcomes:
        """The probabilities of having reached each bound, and neither, by the deadline."""
        time = _seconds(deadline, "The deadline")
        if time.size != 1:
            raise ArgumentError(f"The deadline must be one time, but got {deadline}.")
        upper, lower = (reached(time / self._time_scale, *side).item() for side in self._sides)
        return Outcomes(upper, lower, max(0.0, 1 - upper - lower))

    def first_passage(self, times: Any) -> "pd.DataFrame":
        """Columns `time` in seconds, and the densities at the `upper` and `lower` bound in 1/s."""
        import pandas as pd

        seconds, scale = _seconds(times, "The time"), self._time_scale
        upper, lower = (density(seconds / scale, *side)[0] / scale for side in self._sides)
        return pd.DataFrame({"time": seconds, "upper": upper, "lower": lower})

    @property
    def _time_scale(self) -> float:
        return (2 * self.bound / self.noise) ** 2

    @property
    def _sides(self) -> list[tuple[float, float]]:
        """For each bound, the drift away from it and its distance, with noise 1 and a gap of 1."""
        drift, offset = 2 * self.bound * self.drift / self.noise**2, self.start / (2 * self.bound)
        return [(-drift, 0.5 - offset), (drift, 0.5 + offset)]


def density(times: Floats, away: Any, distance: float) -> Floats:
    """Of first reaching a bound, with noise 1 and a gap of 1 between the bounds.

    Args:
        away: The drift away from that bound: one value, or one for each time.
        distance: From the start to that bound.

    Returns:
        Four rows: the density, and its slopes along the three arguments.
    """
    result = np.zeros((4, len(times)))
    value, by_time, by_away, by_distance = result
    tilt = -away * distance - away**2 * times / 2
    short, long = (times > 1e-30) & (times < _CROSSOVER), times >= _CROSSOVER

    t, images = times[short], distance + _IMAGES
    terms = np.exp(tilt[short] - images**2 / (2 * t))
    # The sums of the terms, weighted by the first four powers of the images.
    sums = images.T ** np.arange(4)[:, None] @ terms / (t * np.sqrt(2 * np.pi * t))
    value[short] = sums[1]
    by_time[short] = (sums[3] / t - 3 * sums[1]) / (2 * t)
    by_distance[short] = sums[0] - sums[2] / t

    terms = np.exp(tilt[long] - _MODES**2 / 2 * times[long])
    sines, cosines = _MODES * np.sin(_MODES * distance), _MODES**2 * np.cos(_MODES * distance)
    weights = np.hstack([sines, -(_MODES**2) / 2 * sines, cosines]).T
    value[long], by_time[long], by_distance[long] = weights @ terms

    by_time -= away**2 / 2 * value
    by_away -= (distance + away * times) * value
    by_distance -= away * value
    return result


def _mean_passage(away: float, distance: float) -> float:
    """The mean time to either bound, in the terms of `density`."""
    if abs(away) > 1e-3:
        return (1 - distance - float(chance(away, distance))) / away
    # The difference above cancels as the drift vanishes.
    width, skew = distance * (1 - distance), 1 - 2 * distance
    return width * (1 + away * skew / 3 - away**2 * width / 3)


def chance(away: Any, distance: Any) -> Floats:
    """Of ever reaching that bound first, in a form that neither overflows nor divides 0 by 0."""
    rest, pull = 1 - distance, -2 * abs(away)
    share = rest * exprel(pull * rest) / exprel(pull)
    return np.asarray(np.exp(-2 * np.maximum(away, 0) * distance) * share)


def reached(times: Any, away: Any, distance: Any) -> Floats:
    """The integral of `density` up to each time, term by term. The arguments broadcast."""
    times, away, distance = np.broadcast_arrays(times, away, distance)
    result = np.zeros(times.shape)
    if (long := times >= _CROSSOVER).any():
        t, v, w = times[long], away[long], distance[long]
        decay = (v**2 + _MODES**2) / 2
        later = _MODES * np.sin(_MODES * w) * np.exp(-v * w - decay * t) / decay
        result[long] = chance(v, w) - later.sum(axis=0)
    if (short := (times > 0) & ~long).any():
        t, v, w = times[short], away[short], distance[short]
        drifts, images = np.array([v, -v])[:, None], w + _IMAGES
        logarithms = log_ndtr((drifts * t - abs(images)) / np.sqrt(t)) - drifts * abs(images)
        result[short] = (np.sign(images) * np.exp(logarithms - v * w)).sum(axis=(0, 1))
    return result


def _seconds(times: Any, what: str) -> Floats:
    seconds = np.atleast_1d(units.magnitude(times, units.SECOND, what))
    if seconds.ndim != 1 or not (np.isfinite(seconds) & (seconds >= 0)).all():
        raise ArgumentError(f"{what} must be finite and not negative, but got {times}.")
    return seconds
