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
        return _chance(*self._sides[0])

    @property
    def mean_time(self) -> Any:
        """The mean time to either bound. From the middle, it is the same for each."""
        return units.attach(mean_passage(*self._sides[0]) * self._time_scale, units.SECOND)

    def outcomes(self, deadline: Any) -> Outcomes:
        """The probabilities of having reached each bound, and neither, by the deadline."""
        time = _seconds(deadline, "The deadline")
        if time.size != 1:
            raise ArgumentError(f"The deadline must be one time, but got {deadline}.")
        upper, lower = (_reached(time.item() / self._time_scale, *side) for side in self._sides)
        return Outcomes(upper, lower, max(0.0, 1 - upper - lower))

    def first_passage(self, times: Any) -> "pd.DataFrame":
        """Columns `time` in seconds, and the densities at the `upper` and `lower` bound in 1/s."""
        import pandas as pd

        seconds, scale = _seconds(times, "The time"), self._time_scale
        upper, lower = (density(seconds / scale, *side) / scale for side in self._sides)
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
    """
    result = np.zeros(times.shape)
    tilt = -away * distance - away**2 * times / 2
    short, long = (times > 1e-100) & (times < _CROSSOVER), times >= _CROSSOVER
    t, images = times[short], distance + _IMAGES
    terms = images * np.exp(tilt[short] - images**2 / (2 * t))
    result[short] = terms.sum(axis=0) / (t * np.sqrt(2 * np.pi * t))
    terms = _MODES * np.sin(_MODES * distance) * np.exp(tilt[long] - _MODES**2 * times[long] / 2)
    result[long] = terms.sum(axis=0)
    return result


def mean_passage(away: float, distance: float) -> float:
    """The mean time to either bound, in the terms of `density`."""
    if abs(away) > 1e-3:
        return (1 - distance - _chance(away, distance)) / away
    # The difference above cancels as the drift vanishes.
    width, skew = distance * (1 - distance), 1 - 2 * distance
    return width * (1 + away * skew / 3 - away**2 * width / 3)


def _chance(away: float, distance: float) -> float:
    """Of ever reaching that bound first, in a form that neither overflows nor divides 0 by 0."""
    rest, pull = 1 - distance, -2 * abs(away)
    return float(np.exp(-2 * max(away, 0) * distance) * rest * exprel(pull * rest) / exprel(pull))


def _reached(time: float, away: float, distance: float) -> float:
    """The integral of `density` up to `time`, term by term."""
    if time == 0:
        return 0.0
    if time >= _CROSSOVER:
        decay = (away**2 + _MODES**2) / 2
        later = _MODES * np.sin(_MODES * distance) * np.exp(-away * distance - decay * time) / decay
        return _chance(away, distance) - float(later.sum())
    images = distance + _IMAGES
    drifts, reach = np.array([away, -away]), abs(images)
    logarithms = log_ndtr((drifts * time - reach) / np.sqrt(time)) - drifts * reach
    return float((np.sign(images) * np.exp(logarithms - away * distance)).sum())


def _seconds(times: Any, what: str) -> Floats:
    seconds = np.atleast_1d(units.magnitude(times, units.SECOND, what))
    if seconds.ndim != 1 or not (np.isfinite(seconds) & (seconds >= 0)).all():
        raise ArgumentError(f"{what} must be finite and not negative, but got {times}.")
    return seconds
