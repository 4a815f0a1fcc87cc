"""The usual statistics of the intervals between spikes."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from distal.analysis.sources import as_trains
from distal.analysis.trains import Floats, Train, in_seconds, is_constant, joined, rounding_at
from distal.errors import ArgumentError

if TYPE_CHECKING:
    import pandas as pd


def interval_statistics(trains: Any, window: Any = None) -> "pd.DataFrame":
    """A row for each train, with NaN where it has too few spikes for a statistic.

    The columns are `name`, `trials`, `intervals`, `rate` (Hz), `cv`, `lv` (Shinomoto's local
    variation), `fano`, `serial` (the correlation of each interval with the next), and `reason` (why
    a train could not be read). Variances divide by n, as Elephant's do.

    Args:
        trains: As for `predictability`.
        window: The Fano factor counts spikes in windows of this length (plain numbers are
            seconds). By default it counts them in whole trials, and needs two of equal length.
    """
    import pandas as pd

    if window is not None:
        given, window = window, in_seconds(window, "The window")
        if window.ndim or not 0 < window < math.inf:
            raise ArgumentError(f"The window must be one positive time, but got {given}.")
    return pd.DataFrame([_row(train, window) for train in as_trains(trains)])


def _row(train: Train, window: float | None) -> dict[str, Any]:
    trials, (earlier, later) = train.intervals, train.pairs
    intervals = joined(trials)
    row: dict[str, Any] = {"name": train.name, "trials": len(trials), "intervals": len(intervals)}
    row |= dict.fromkeys(("rate", "cv", "lv", "fano", "serial"), math.nan)
    row |= {"reason": train.fault} | ({"label": train.label} if train.label else {})
    if len(earlier) > 2 and not any(is_constant(own, train.rounding) for own in (earlier, later)):
        scale = np.abs(intervals).max()
        row["serial"] = np.corrcoef(earlier / scale, later / scale)[0, 1]
    if train.series:
        return row
    if len(intervals) > 1:
        row["cv"] = (intervals / intervals.mean()).std()
    if len(earlier):
        row["lv"] = 3 * np.mean(((earlier - later) / (earlier + later)) ** 2)
    fano = _fano_of_trials(train) if window is None else _fano_of_windows(train, window)
    return row | {"rate": _rate(train, intervals) if train.seconds else math.nan, "fano": fano}


def _rate(train: Train, intervals: Floats) -> float:
    """Spikes over the time observed or, where that is unknown, one over the mean interval."""
    count, time = len(intervals), intervals.sum()
    if train.spans is not None:
        count, time = sum(map(len, train.trials)), np.diff(train.spans).sum()
    return float(count / time) if time else math.nan


def _fano_of_trials(train: Train) -> float:
    if train.spans is not None and not np.allclose(
        lengths := np.diff(train.spans), lengths[:1], 0.01
    ):
        return math.nan
    return _fano(np.array([len(trial) for trial in train.trials]), len(train.trials))


def _fano_of_windows(train: Train, window: float) -> float:
    if not train.seconds:
        raise ArgumentError(
            f"A window needs the unit of the times of {train.name!r}. Give it with --unit (unit=)."
        )
    counts, windows, rounding = [], 0.0, train.rounding
    for number, times in enumerate(train.trials):
        if train.spans is None and not len(times):
            continue
        start, stop = times[[0, -1]] if train.spans is None else train.spans[number]
        # The margin keeps a time on the edge of a window from rounding into the one before.
        margin = max(1e-9 * window, rounding, *rounding_at([start, stop]))
        if margin > window / 2:
            raise ArgumentError(
                f"The times of {train.name!r} are rounded by up to {margin:.2g} s, so they cannot "
                f"be counted in windows of {window:g} s. Choose a longer window."
            )
        whole, bins = (np.floor((t - start + margin) / window) for t in (stop, times))
        counts.append(np.unique(bins[bins < whole], return_counts=True)[1].astype(float))
        windows += whole
    return _fano(joined(counts), windows)


def _fano(counts: Floats, windows: float) -> float:
    """Variance over mean. Windows beyond those in `counts` are empty."""
    if windows < 2 or counts.sum() < 2:
        return math.nan
    return float((counts**2).sum() / counts.sum() - counts.sum() / windows)
