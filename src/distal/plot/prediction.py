"""Plots of how predictable spike trains are."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from distal.analysis.sources import as_trains
from distal.analysis.trains import joined
from distal.errors import ArgumentError
from distal.plot.recordings import axes_or_new

_MOST_NAMES = 60


def predictability(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each train's error beside chance and its surrogates, from `dl.analysis.predictability`."""
    if "iaaft_errors" not in getattr(table, "columns", ()):
        raise ArgumentError(
            f"Expected the table from dl.analysis.predictability, but got {type(table).__name__}."
        )
    ax, rows = axes_or_new(ax), np.arange(len(table))
    kinds = ("shuffled", "shuffled", "#999999", -0.18), ("iaaft", "IAAFT", "#0072B2", 0.18)
    for kind, label, colour, offset in kinds:
        errors = table[f"{kind}_errors"]
        heights = np.repeat(rows + offset, [len(own) for own in errors])
        ax.plot(joined(list(errors)), heights, ".", color=colour, alpha=0.6, label=label)
    ax.plot(table["chance"], rows, "|", color="black", markersize=16, label="chance")
    ax.plot(table["npe"], rows, "D", color="#D55E00", label="recorded")
    ax.set(xlabel="Prediction error (1 is that of forecasting the mean)", ylabel="Train")
    ax.set_ylim(len(table) - 0.5, -0.5)
    if len(table) <= _MOST_NAMES:
        pairs = zip(table["name"], table["verdict"], strict=True)
        ax.set_yticks(
            rows, [f"{name[-40:]}: {verdict}" for name, verdict in pairs], parse_math=False
        )
        ax.set_ylabel("")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, fontsize=9)
    return ax


def return_map(train: Any, ax: Axes | None = None) -> Axes:
    """Each interval of one train against the one before it. A curve suggests determinism."""
    trains = as_trains(train)
    if len(trains) != 1:
        raise ArgumentError(f"A return map shows one train, but got {len(trains)}. Pick one.")
    (own,), ax = trains, axes_or_new(ax)
    earlier, later = own.pairs
    size = float(np.clip(100 / np.sqrt(len(earlier) + 1), 1, 5))
    ax.plot(earlier, later, ".", color="black", markersize=size, markeredgewidth=0, rasterized=True)
    what, unit = "Value" if own.series else "Interval", " (s)" * (own.seconds and not own.series)
    ax.set(xlabel=f"{what}{unit}", ylabel=f"Next {what.lower()}{unit}")
    if not own.series and len(earlier) and earlier.max() > 50 * earlier.min():
        ax.set(xscale="log", yscale="log")
    ax.set_title(own.name[-40:], loc="left", fontsize=10, parse_math=False)
    return ax
