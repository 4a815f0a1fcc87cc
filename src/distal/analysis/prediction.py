"""Nonlinear prediction error (Sauer 1994): is a series forecast by its own similar moments?"""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from distal import units
from distal.errors import ArgumentError, require_count
from distal.units import Floats

_DISTANCES_AT_ONCE = 2**20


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
        series: Values in order, such as the intervals between spikes.
        dimension: How many successive values describe a moment.
        horizon: How many values ahead to forecast.
        neighbours: How many similar moments to average; by default 1% of them. All that tie with
            the last are included, so that the unit of the series does not matter.
        theiler: Moments this close in the series are not neighbours. The default,
            dimension + horizon - 1, leaves out those that share a value with the forecast.
    """
    values = units.split(series, "The series")[0]
    if values.ndim != 1 or not np.isfinite(values).all():
        raise ArgumentError(
            f"The series must be a flat list of finite numbers, but has shape {values.shape} and "
            f"{np.count_nonzero(~np.isfinite(values))} values that are not finite."
        )
    span = require_count(dimension, "dimension") + require_count(horizon, "horizon") - 1
    window = span if theiler is None else require_count(theiler, "theiler", least=0)
    moments = len(values) - span
    count = (
        max(1, moments // 100) if neighbours is None else require_count(neighbours, "neighbours")
    )
    if moments - (2 * window + 1) < count:
        raise ArgumentError(
            f"The series has {len(values)} values, but these settings need at least "
            f"{count + 2 * window + 1 + span}. Give more, or use fewer neighbours."
        )
    targets = values[span:]
    if values.min() == values.max() or (targets == values.mean()).all():
        raise ArgumentError("The series is constant, so there is nothing to predict.")
    vectors = sliding_window_view(values, dimension)[:moments]
    forecasts = _forecasts(vectors, targets, count, window, 1e-9 * float(values.std()))
    return math.sqrt(np.mean((forecasts - targets) ** 2) / np.mean((values.mean() - targets) ** 2))


def _forecasts(vectors: Floats, targets: Floats, count: int, window: int, tie: float) -> Floats:
    tree, total = KDTree(vectors), len(vectors)
    forecasts, waiting, reach = np.empty(total), np.arange(total), count + 2 * window + 2
    while len(waiting):
        reach, unsettled = min(reach, total), []
        for points in np.array_split(waiting, -(-len(waiting) * reach // _DISTANCES_AT_ONCE)):
            distances, found = map(np.asarray, tree.query(vectors[points], reach))
            allowed = abs(found - points[:, None]) > window
            last = (allowed.cumsum(axis=1) >= count).argmax(axis=1, keepdims=True)
            radius = np.take_along_axis(distances, last, axis=1) + tie
            chosen = allowed & (distances <= radius)
            forecasts[points] = (targets[found] * chosen).sum(axis=1) / chosen.sum(axis=1)
            # Ties may go on beyond the farthest point that was fetched.
            unsettled.append(points[(distances[:, -1] <= radius[:, 0]) & (reach < total)])
        waiting, reach = np.concatenate(unsettled), 2 * reach
    return forecasts
