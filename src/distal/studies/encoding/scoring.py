"""Adds prediction errors, and those of surrogates, to a dataset of intervals."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from distal.analysis import predictability
from distal.studies.experiment import Progress

SURROGATES = 19


def scored(
    data: xr.Dataset, tested: Sequence[bool] | NDArray[np.bool_], seed: int, progress: Progress
) -> xr.Dataset:
    """`data.intervals` is (setting, run, interval). The `tested` settings get surrogates.

    A run with too few spikes has NaN for its errors.
    """
    intervals, axes = data.intervals.values, data.intervals.dims[:2]
    npe, chance = np.full((2, *intervals.shape[:2]), np.nan)
    shuffled, iaaft = np.full((2, *npe.shape, SURROGATES), np.nan)
    for setting, runs in enumerate(intervals):
        if (whole := np.isfinite(runs).all(axis=1)).any():
            count = SURROGATES if tested[setting] else 0
            table = predictability(list(runs[whole]), series=True, surrogates=count, seed=seed)
            npe[setting, whole], chance[setting, whole] = table["npe"], table["chance"]
            shuffled[setting, whole, :count] = list(table["shuffled_errors"])
            iaaft[setting, whole, :count] = list(table["iaaft_errors"])
        progress((setting + 1) / len(intervals))
    return data.assign(
        npe=(axes, npe, {"comment": "NaN where there were too few spikes"}),
        chance=(axes, chance),
        shuffled=((*axes, "surrogate"), shuffled),
        iaaft=((*axes, "surrogate"), iaaft),
    )


def mean(values: xr.DataArray) -> float:
    """NaN if any run had too few spikes, so that no claim rests on the others."""
    return float(values.mean(skipna=False))


def told(error: float) -> str:
    return "too few spikes" if np.isnan(error) else f"{error:.3f}"


def margins(runs: xr.Dataset) -> xr.DataArray:
    """For each run, how far its error lies below the lowest of its IAAFT surrogates."""
    return runs["iaaft"].min("surrogate", skipna=False) - runs["npe"]
