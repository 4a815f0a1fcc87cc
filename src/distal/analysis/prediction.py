"""Nonlinear prediction error (Sauer 1994): is a series forecast by its own similar moments?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from distal.analysis.trains import flat_values, is_constant
from distal.errors import ArgumentError, require_count

MAX_DIMENSION = 100
_TIE = 1e-9
"""Distances within this many standard deviations of the series count as equal."""

Trials = Sequence[NDArray[np.float64]]


def chance_level(neighbours: int) -> float:
    """The prediction error of independent values. It exceeds 1, as a mean of few is noisy."""
    return math.sqrt(1 + 1 / require_count(neighbours, "neighbours"))


def prediction_error(
    series: Any,
    dimension: int = 3,
    horizon: int = 1,
    neighbours: int | None = None,
    theiler: int | None = None,
) -> float:
    """The error of a nearest-neighbour forecast, relative to that of forecasting the mean.

    Args:
        series: Values in order, such as the intervals between spikes. For spike times or several
            trials, use `predictability`.
        dimension: How many successive values describe a moment.
        horizon: How many values ahead to forecast.
        neighbours: How many similar moments to average; by default 1% of them. All that tie with
            the last are included, so that the unit of the series does not matter.
        theiler: Moments this close in the series are not neighbours. The default,
            dimension + horizon - 1, leaves out those that share a value with the forecast.
    """
    forecaster = Forecaster(dimension, horizon, neighbours, theiler)
    trials = [flat_values(series, "The series")]
    if shortfall := forecaster.shortfall(trials):
        raise ArgumentError(
            f"The series has {len(trials[0])} values, but these settings need at least "
            f"{max(len(trials[0]), forecaster.span) + shortfall}. Give more, or use fewer "
            "neighbours or a smaller dimension, horizon or Theiler window."
        )
    error = math.nan if is_constant(trials[0]) else forecaster.error(trials)
    if math.isnan(error):
        raise ArgumentError("The series is constant, so there is nothing to predict.")
    return error


@dataclass(frozen=True)
class Forecaster:
    """The settings of `prediction_error`, for a series that may come in several trials."""

    dimension: int
    horizon: int
    neighbours: int | None
    theiler: int | None

    def __post_init__(self) -> None:
        require_count(self.dimension, "dimension", most=MAX_DIMENSION)
        require_count(self.horizon, "horizon")
        if self.neighbours is not None:
            require_count(self.neighbours, "neighbours")
        if self.theiler is not None:
            require_count(self.theiler, "theiler", least=0)

    @property
    def span(self) -> int:
        """How far a target lies from the oldest value that forecasts it."""
        return int(self.dimension) + int(self.horizon) - 1

    @property
    def window(self) -> int:
        return self.span if self.theiler is None else int(self.theiler)

    def moments(self, trials: Trials) -> int:
        return sum(max(0, len(trial) - self.span) for trial in trials)

    def count(self, trials: Trials) -> int:
        return int(self.neighbours or max(1, self.moments(trials) // 100))

    def shortfall(self, trials: Trials) -> int:
        """How many more moments it takes for each to have its neighbours outside the window."""
        return max(0, self.count(trials) + 2 * self.window + 1 - self.moments(trials))

    def error(self, trials: Trials, rounding: float = 0.0) -> float:
        """The error, or NaN if every target equals the mean. There must be no shortfall.

        Args:
            rounding: How far apart two values may be that stand for the same one.
        """
        from distal.analysis.neighbours import neighbour_means

        values = np.concatenate(trials)
        # Scaling by a power of two changes no digit, and keeps squares from overflowing.
        power = -math.frexp(np.abs(values).max())[1]
        values, rounding = np.ldexp(values, power), math.ldexp(rounding, power)
        trial_of = np.repeat(np.arange(len(trials)), [len(trial) for trial in trials])
        starts = np.flatnonzero(trial_of[: -self.span] == trial_of[self.span :])
        points = sliding_window_view(values, self.dimension)[starts].T
        targets = values[starts + self.span] - values.mean()
        if not targets.any():
            return math.nan
        # Trials are set further apart than the Theiler window reaches.
        places = starts + trial_of[starts] * self.window
        tie = max(_TIE * float(values.std()), rounding * math.sqrt(self.dimension))
        forecasts = neighbour_means(points, targets, places, self.count(trials), self.window, tie)
        return math.sqrt(np.mean((forecasts - targets) ** 2) / np.mean(targets**2))
