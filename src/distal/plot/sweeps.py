"""The plot of a sweep."""

import itertools
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from distal.errors import ArgumentError
from distal.plot.recordings import axes_or_new

if TYPE_CHECKING:
    import xarray as xr

_MOST_IN_LEGEND = 12


def sweep(output: "xr.DataArray", ax: Axes | None = None) -> Axes:
    """One output of `dl.sweep`: its mean over replicas, with standard errors.

    The first setting is on the x axis, and the others get a line for each value. With no setting,
    it is a histogram of the replicas.
    """
    if "replica" not in getattr(output, "dims", ()):
        raise ArgumentError("Give one output of a sweep, as in dl.plot.sweep(result['rate']).")
    ax, settings = axes_or_new(ax), [name for name in output.dims if name != "replica"]
    if not settings:
        ax.hist(output.dropna("replica"), bins=20)
        ax.set(xlabel=_label(output), ylabel="Replicas")
        return ax
    output, (along, *others) = output.sortby(settings[0]), settings
    counts, means = (
        output.count("replica"),
        output.to_series().groupby(settings).agg(["mean", "sem"]),
    )
    curves = means.to_xarray().where(counts > 0)
    for values in itertools.product(*(output[name].values for name in others)):
        curve = curves.sel(dict(zip(others, values, strict=True)))
        label = ", ".join(f"{_label(output[k])} = {v}" for k, v in zip(others, values, strict=True))
        ax.errorbar(curve[along], curve["mean"], curve["sem"], fmt="o-", markersize=4, label=label)
    x = output[along].values
    if x.dtype.kind in "if" and len(x) > 2 and x[0] > 0 and x[-1] > 5 * np.median(x):
        ax.set_xscale("log")
    if others and len(ax.containers) <= _MOST_IN_LEGEND:
        ax.legend(frameon=False, fontsize=9)
    ax.set(xlabel=_label(output[along]), ylabel=_label(output))
    return ax


def _label(values: "xr.DataArray") -> str:
    unit = values.attrs.get("units")
    return (f"{values.name} ({unit})" if unit else str(values.name)).replace("$", r"\$")
