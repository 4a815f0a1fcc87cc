"""Plots of first-passage densities and of fits to choices."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distal.errors import ArgumentError
from distal.plot.recordings import axes_or_new

if TYPE_CHECKING:
    from distal.analysis import ChoiceFit


def first_passage(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The densities of `DriftDiffusion.first_passage`."""
    ax = axes_or_new(ax)
    for side, colour in (("upper", "C0"), ("lower", "C1")):
        ax.plot(table["time"], table[side], color=colour, label=f"{side} bound")
    return _finished(ax, "Time (s)", "Density (1/s)")


def fit(result: "ChoiceFit", figure: Figure | None = None) -> Figure:
    """The psychometric curve and, with reaction times, the chronometric curve and densities."""
    panels = [psychometric, chronometric, reaction_times][: 3 if "rt" in result.trials else 1]
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_size_inches(4.2 * len(panels), 3.6)
    figure.set_layout_engine("constrained")
    for number, panel in enumerate(panels, start=1):
        panel(result, figure.add_subplot(1, len(panels), number))
    return figure


def psychometric(result: "ChoiceFit", ax: Axes | None = None) -> Axes:
    """Accuracy against strength, with binomial standard errors."""
    ax, levels, curves = axes_or_new(ax), result.levels, _fine_curves(result)
    accuracy = levels["accuracy"]
    errors = np.sqrt(accuracy * (1 - accuracy) / levels["trials"])
    ax.errorbar(levels["strength"], accuracy, errors, fmt="o", color="black", label="trials")
    for name, label, line in (("diffusion", "diffusion", "C0-"), ("weibull", "Weibull", "C1--")):
        if curves[f"{name}_accuracy"].notna().any():
            ax.plot(curves["strength"], curves[f"{name}_accuracy"], line, label=label)
    return _finished(ax, "Strength", "Share correct")


def chronometric(result: "ChoiceFit", ax: Axes | None = None) -> Axes:
    """Mean reaction time against strength, with standard errors."""
    if "rt" not in result.trials:
        raise ArgumentError("This fit has no reaction times to plot. Use dl.plot.psychometric.")
    ax, levels, curves = axes_or_new(ax), result.levels, _fine_curves(result)
    ax.errorbar(levels["strength"], levels["rt"], levels["rt_error"], fmt="ko", label="trials")
    ax.plot(curves["strength"], curves["diffusion_rt"], color="C0", label="diffusion")
    return _finished(ax, "Strength", "Mean reaction time (s)")


def reaction_times(result: "ChoiceFit", ax: Axes | None = None) -> Axes:
    """Histograms over all strengths, under the fitted densities. The slowest 0.5% are left off."""
    trials = result.trials
    latest = trials["rt"].quantile(0.995) if "rt" in trials else 0
    densities, edges = result.densities(np.linspace(0, latest, 300)), np.linspace(0, latest, 41)
    ax = axes_or_new(ax)
    for name, correct, colour in (("correct", True, "C0"), ("error", False, "C1")):
        counts = np.histogram(trials["rt"][trials["correct"] == correct], edges)[0]
        ax.stairs(counts / (len(trials) * edges[1]), edges, fill=True, color=colour, alpha=0.3)
        ax.plot(densities["time"], densities[name], color=colour, label=name)
    return _finished(ax, "Reaction time (s)", "Density (1/s)")


def _fine_curves(result: "ChoiceFit") -> pd.DataFrame:
    return result.curves(np.linspace(0, 1, 100) ** 2 * result.trials["strength"].max())


def _finished(ax: Axes, x: str, y: str) -> Axes:
    ax.set(xlabel=x, ylabel=y)
    ax.legend(fontsize="small", frameon=False)
    return ax
