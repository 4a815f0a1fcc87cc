"""Plots of first-passage densities and of fits to choices."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distal.errors import ArgumentError
from distal.plot.recordings import axes_or_new

if TYPE_CHECKING:
    from distal.analysis import ChoiceFit, GroupFits

_MOST_NAMED_GROUPS, _MOST_COLOURS, _PARAMETERS_A_ROW = 30, 10, 4
_SHARES = {"accuracy": "Share correct", "positive": "Share of positive choices"}


def first_passage(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The densities of `DriftDiffusion.first_passage`."""
    ax = axes_or_new(ax)
    for side, colour in (("upper", "C0"), ("lower", "C1")):
        ax.plot(table["time"], table[side], color=colour, label=f"{side} bound")
    return _finished(ax, "Time (s)", "Density (1/s)")


def fit(result: "ChoiceFit | GroupFits", figure: Figure | None = None) -> Figure:
    """The psychometric curve and, with reaction times, the chronometric curve and densities.

    For several groups: their trials, those against the diffusion's, and each parameter by group.
    """
    from distal.analysis import GroupFits

    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("constrained")
    if isinstance(result, GroupFits):
        if len(result.fits) > 1:
            return _across_groups(result, figure)
        (result,) = result.fits.values()
    panels = [psychometric, chronometric, reaction_times][: 3 if "rt" in result.trials else 1]
    figure.set_size_inches(4.2 * len(panels), 3.6)
    for number, panel in enumerate(panels, start=1):
        panel(result, figure.add_subplot(1, len(panels), number))
    return figure


def psychometric(result: "ChoiceFit", ax: Axes | None = None) -> Axes:
    """Accuracy against strength or, with sides, choice against signed strength. Bars are
    binomial standard errors."""
    ax, (levels, share) = axes_or_new(ax), _levels(result)
    levels["error"] = np.sqrt(levels[share] * (1 - levels[share]) / levels["trials"])
    _trials_and_diffusion(ax, result, levels, share, "error")
    if _is_graded(result):
        name, label = ("curve", "signed curve") if share == "positive" else ("weibull", "Weibull")
        curves = next(_curves(result, levels))[1]
        if curves[f"{name}_{share}"].notna().any():
            colour = "grey" if "condition" in levels else "C1"
            ax.plot(curves["strength"], curves[f"{name}_{share}"], "--", color=colour, label=label)
    return _finished(ax, _across(result), _SHARES[share])


def chronometric(result: "ChoiceFit", ax: Axes | None = None) -> Axes:
    """Mean reaction time against strength, with standard errors."""
    if "rt" not in result.trials:
        raise ArgumentError("This fit has no reaction times to plot. Use dl.plot.psychometric.")
    ax = axes_or_new(ax)
    _trials_and_diffusion(ax, result, _levels(result)[0], "rt", "rt_error")
    return _finished(ax, _across(result), "Mean reaction time (s)")


def reaction_times(result: "ChoiceFit", ax: Axes | None = None) -> Axes:
    """Histograms over all strengths, under the fitted densities. The slowest 0.5% are left off."""
    if "rt" not in result.trials:
        raise ArgumentError("This fit has no reaction times to plot. Use dl.plot.psychometric.")
    trials = result.trials[result.trials["rt"] <= result.lapse_window]
    latest = trials["rt"].quantile(0.995)
    bars = int(np.clip(2 * math.sqrt(len(trials)), 12, 60))
    densities = result.densities(np.linspace(0, latest, 400))
    ax, edges = axes_or_new(ax), np.linspace(0, latest, bars + 1)
    for name, correct, colour in (("correct", True, "C0"), ("error", False, "C1")):
        counts = np.histogram(trials["rt"][trials["correct"] == correct], edges)[0]
        ax.stairs(counts / (len(trials) * edges[1]), edges, fill=True, color=colour, alpha=0.3)
        ax.plot(densities["time"], densities[name], color=colour, label=name)
    return _finished(ax, "Reaction time (s)", "Density (1/s)")


def _is_graded(result: "ChoiceFit") -> bool:
    return result.trials["strength"].nunique() > 1


def _levels(result: "ChoiceFit") -> tuple[pd.DataFrame, str]:
    """What to draw, and the name of its share."""
    if "side" in result.trials and (_is_graded(result) or "condition" not in result.trials):
        return result.signed_levels, "positive"
    return result.levels, "accuracy"


def _across(result: "ChoiceFit") -> str:
    if "condition" in result.trials and not _is_graded(result):
        return "Condition"
    return "Signed strength" if "side" in result.trials else "Strength"


def _curves(result: "ChoiceFit", levels: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame]]:
    """For each condition, or for None."""
    signed = "positive" in levels
    steps = np.linspace(-1 if signed else 0, 1, 101)
    strengths = steps * abs(steps) * abs(levels["strength"]).max()
    for name in levels["condition"].unique() if "condition" in levels else [None]:
        yield name, (result.signed_curves if signed else result.curves)(strengths, name)


def _trials_and_diffusion(
    ax: Axes, result: "ChoiceFit", levels: pd.DataFrame, value: str, error: str
) -> None:
    if not _is_graded(result):
        places = np.arange(len(levels))
        ax.errorbar(places, levels[value], levels[error], fmt="ko", label="trials")
        ax.plot(places, levels[f"diffusion_{value}"], "C0_", ms=24, mew=2, label="diffusion")
        # A legend does not avoid error bars or wide markers, so it needs room of its own.
        ax.margins(y=0.3)
        _name_places(ax, levels.get("condition", levels["strength"].map("{:g}".format)).tolist())
        return
    for number, (name, curves) in enumerate(_curves(result, levels)):
        own = levels if name is None else levels[levels["condition"] == name]
        colour, label = ("black", "trials") if name is None else (f"C{number}", _as_text(name))
        ax.errorbar(
            own["strength"], own[value], own[error], fmt="o", ms=4, color=colour, label=label
        )
        line: dict[str, Any] = {"color": f"C{number}", "label": None if number else "diffusion"}
        ax.plot(curves["strength"], curves[f"diffusion_{value}"], **line)


def _across_groups(groups: "GroupFits", figure: Figure) -> Figure:
    names = groups.headline
    rows = math.ceil(len(names) / _PARAMETERS_A_ROW)
    figure.set_size_inches(13, 3.4 + 2.8 * rows)
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[3.4, 2.8 * rows])[:, 0]
    timed = any("rt" in own.trials for own in groups.fits.values())
    axes = top.subplots(1, 4 if timed else 2)
    _trials_by_group(groups, axes[0], axes[1], None)
    if timed:
        _trials_by_group(groups, axes[2], axes[3], "rt")
    estimates, errors = groups.estimates, groups.standard_errors
    for number, name in enumerate(names, start=1):
        ax = bottom.add_subplot(rows, math.ceil(len(names) / rows), number)
        _parameter(ax, estimates[name], errors[name])
        ax.set_title(_as_text(name), fontsize="medium")
    return figure


def _trials_by_group(groups: "GroupFits", course: Axes, against: Axes, value: str | None) -> None:
    """A line for each group's trials, and those against its diffusion. None is for the shares."""
    fits = groups.fits
    graded = any(map(_is_graded, fits.values()))
    first = next(iter(fits.values()))
    signed = "side" in first.trials and (graded or "condition" not in first.trials)
    tables = [own.signed_levels if signed else own.levels for own in fits.values()]
    value = value or ("positive" if signed else "accuracy")
    named = "condition" in first.trials and not graded
    conditions = list(dict.fromkeys(n for t in tables for n in t["condition"])) if named else []
    for number, (name, table) in enumerate(zip(fits, tables, strict=True)):
        style: dict[str, Any] = {"color": _colour(number, len(fits)), "marker": "o", "ms": 3}
        style["alpha"] = 1 if len(fits) <= _MOST_COLOURS else 0.4
        if named:
            lines = [table.assign(strength=[conditions.index(n) for n in table["condition"]])]
        else:
            lines = [own for _, own in table.groupby(table.get("condition", 0 * table["trials"]))]
        for line, own in enumerate(lines):
            label = _as_text(name) if not line and len(fits) <= _MOST_COLOURS else None
            course.plot(own["strength"], own[value], lw=0.8, label=label, **style)
        against.plot(table[f"diffusion_{value}"], table[value], linestyle="", **style)
    if named:
        _name_places(course, conditions)
    meaning = _SHARES.get(value, "Mean reaction time (s)")
    across = "Condition" if named else "Signed strength" if signed else "Strength"
    _finished(course, across, meaning)
    span = (
        min(against.get_xlim()[0], against.get_ylim()[0]),
        max(against.get_xlim()[1], against.get_ylim()[1]),
    )
    against.plot(span, span, color="grey", lw=0.8, zorder=0)
    against.set(xlabel="By the diffusion", ylabel=meaning, xlim=span, ylim=span)


def _parameter(ax: Axes, estimates: "pd.Series[float]", errors: "pd.Series[float]") -> None:
    """Each group's estimate with its 95% interval, and their median."""
    count = len(estimates)
    colours, places = [_colour(n, count) for n in range(count)], np.arange(count)
    ax.scatter(places, estimates, 14 if count <= _MOST_NAMED_GROUPS else 5, colours, zorder=3)
    ax.axhline(estimates.median(), color="grey", lw=0.8, linestyle="--")
    # One vague estimate must not flatten the others.
    ax.margins(y=0.1)
    low, high = ax.get_ylim()
    room = 2 * np.nan_to_num(errors.dropna().median() if errors.count() else 0)
    ax.vlines(places, estimates - 1.96 * errors, estimates + 1.96 * errors, colours, lw=0.8)
    ax.set(xlabel="Group", ylim=(low - room, high + room))
    if count <= _MOST_NAMED_GROUPS:
        _name_places(ax, estimates.index.tolist())


def _colour(number: int, count: int) -> str:
    return f"C{number}" if count <= _MOST_COLOURS else "C0"


def _as_text(name: object) -> str:
    """Matplotlib reads $ as mathematics, and hides a label that starts with _."""
    text = "".join(c for c in str(name) if c.isprintable())
    text = text if len(text) <= 24 else f"{text[:11]}...{text[-10:]}"
    return text.replace("$", r"\$").replace("_", " _", text.startswith("_"))


def _name_places(ax: Axes, names: Sequence[object]) -> None:
    texts = [_as_text(name) for name in names]
    crowded = len(texts) * (1 + max(map(len, texts))) > 30
    style: dict[str, Any] = {"rotation": 90, "fontsize": "x-small"} if crowded else {}
    ax.set_xticks(range(len(texts)), texts, **style)
    ax.set_xlim(-0.6, len(texts) - 0.4)


def _finished(ax: Axes, x: str, y: str) -> Axes:
    ax.set(xlabel=x, ylabel=y)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", frameon=False)
    return ax
