"""Plots of a simulation's recordings."""

from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.axes import Axes

from distal.errors import ArgumentError

if TYPE_CHECKING:
    import xarray as xr


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def raster(spikes: pd.DataFrame, replica: int = 0, ax: Axes | None = None) -> Axes:
    """One replica's spikes, from `sim.spikes(name)` or `run.spikes(name)`."""
    ax, own = axes_or_new(ax), spikes[spikes["replica"] == replica]
    ax.plot(own["time"], own["neuron"], ".", color="black", markersize=2, markeredgewidth=0)
    ax.set(xlabel="Time (s)", ylabel="Neuron")
    return ax


def traces(samples: "xr.DataArray", ax: Axes | None = None) -> Axes:
    """A line against time for each replica and element of `results[group][variable]`."""
    time = next((name for name in samples.dims if str(name).startswith("time")), None)
    if time is None:
        raise ArgumentError(f"{samples.name!r} has no time axis. For spikes, use dl.plot.raster.")
    ax, unit = axes_or_new(ax), samples.attrs.get("units", "1")
    lines = samples.transpose(time, ...).values
    ax.plot(samples[time], lines.reshape(len(lines), -1) if lines.size else [], linewidth=1)
    ax.set(xlabel="Time (s)", ylabel=f"{samples.name}" + f" ({unit})" * (unit != "1"))
    return ax
