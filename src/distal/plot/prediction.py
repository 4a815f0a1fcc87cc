"""Plots of how predictable spike trains are."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from distal.analysis.sources import as_trains
from distal.analysis.trains import joined
from distal.errors import ArgumentError
from distal.plot.recordings import axes_or_new

MOST_NAMES = 30
_COLOURS = {
    "no evidence": "#999999",
    "not tested": "#999999",
    "linear only": "#0072B2",
    "weakly predictable": "#E69F00",
    "predictable": "#D55E00",
}


def predictability(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each train's error beside chance and its surrogates, from `dl.analysis.predictability`.

    Up to 30 trains get a row each. More are drawn as points, against their surrogates' errors.
    """
    if "iaaft_errors" not in getattr(table, "columns", ()):
        raise ArgumentError(
            f"Expected the table from dl.analysis.predictability, but got {type(table).__name__}."
        )
    if len(table) > MOST_NAMES:
        return _overview(table, axes_or_new(ax))
    ax, rows = axes_or_new(ax), np.arange(len(table))
    kinds = ("shuffled", "shuffled", "#999999", -0.18), ("iaaft", "IAAFT", "#0072B2", 0.18)
    for kind, label, colour, offset in kinds:
        errors = table[f"{kind}_errors"]
        heights = np.repeat(rows + offset, [len(own) for own in errors])
        ax.plot(joined(list(errors)), heights, ".", color=colour, alpha=0.6, label=label)
    ax.plot(table["chance"], rows, "|", color="black", markersize=16, label="chance")
    ax.plot(table["npe"], rows, "D", color="#D55E00", label="recorded")
    ax.set(xlabel="Prediction error (1 is that of forecasting the mean)")
    ax.set_ylim(len(table) - 0.5, -0.5)
    pairs = zip(table["name"], table["verdict"], strict=True)
    ax.set_yticks(rows, [f"{name[-40:]}: {verdict}" for name, verdict in pairs], parse_math=False)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, fontsize=9)
    return ax


def _overview(table: pd.DataFrame, ax: Axes) -> Axes:
    """Below the line, a train is forecast better than its surrogates are."""
    against = "iaaft" if table["iaaft"].notna().any() else "chance"
    for verdict, colour in _COLOURS.items():
        if len(own := table[table["verdict"] == verdict]):
            label = f"{verdict} ({len(own)})"
            ax.plot(
                own[against], own["npe"], "o", color=colour, markersize=4, alpha=0.7, label=label
            )
    ax.axline((1, 1), slope=1, color="black", linewidth=0.8, label="equal errors")
    others = "Mean error of the IAAFT surrogates" if against == "iaaft" else "Error by chance"
    ax.set(xlabel=others, ylabel="Prediction error of the train")
    title = f"{table['npe'].notna().sum()} of {len(table)} trains"
    ax.legend(title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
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
