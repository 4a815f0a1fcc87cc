"""Plots of fixed points, phase planes and bifurcation diagrams. They combine on one `ax`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from distal.errors import ArgumentError, require_choice
from distal.plot.recordings import axes_or_new

if TYPE_CHECKING:
    from distal.analysis import Basins, Bifurcations

_MARKS = {"fold": ("o", "C1"), "branch": ("s", "C2"), "hopf": ("^", "C3")}


def fixed_points(
    table: pd.DataFrame, ax: Axes | None = None, *, x: str | None = None, y: str | None = None
) -> Axes:
    """Stable points are filled and others hollow. By default the axes are the first variables."""
    names = _names(table, "fixed_points", "stable")
    shown = [x or names[0], *([y] if y else [n for n in names if n != (x or names[0])][:1])]
    ax = _frame(ax, table, shown)
    for stable, rows in table.groupby("stable"):
        heights = rows[shown[1]] if len(shown) > 1 else np.zeros(len(rows))
        face, label = ("black", "stable") if stable else ("white", "unstable")
        style: dict[str, Any] = {"mfc": face, "label": label, "zorder": 5, "clip_on": False}
        ax.plot(rows[shown[0]], heights, "o", color="black", **style)
    return _with_legend(ax)


def nullclines(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    x, y = names = _plane(table, "nullclines", "nullcline")
    ax = _frame(ax, table, names)
    for _, curve in table.groupby("curve"):
        name = curve["nullcline"].iloc[0]
        ax.plot(curve[x], curve[y], color=f"C{names.index(name)}", label=f"d{name}/dt = 0")
    return _with_legend(ax)


def vector_field(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Arrows of one length, as speeds in a phase plane span orders of magnitude."""
    names = _plane(table, "vector_field")
    _names(table, "vector_field", f"d{names[0]}/dt")
    ax, widths = _frame(ax, table, names), np.ptp([table.attrs["ranges"][n] for n in names], axis=1)
    rates = table[[f"d{name}/dt" for name in names]].to_numpy()
    with np.errstate(invalid="ignore"):
        arrows = rates / np.hypot(*(rates / widths).T)[:, None] * 0.7 / np.sqrt(len(table))
    places = table[names].to_numpy()
    ax.quiver(
        *places.T, *arrows.T, angles="xy", scale_units="xy", scale=1, pivot="mid", color="0.6"
    )
    return ax


def basins(result: "Basins", ax: Axes | None = None) -> Axes:
    """A colour for each attractor. Starts that reached none stay blank."""
    grid: Any = getattr(result, "grid", None)
    x, y = _plane(grid, "basins", "attractor")
    ax, cells = _frame(ax, grid, [x, y]), grid.pivot(index=y, columns=x, values="attractor")
    colours = [(f"C{number}", 0.2) for number in range(len(result.attractors))]
    ax.pcolormesh(cells.columns, cells.index, to_rgba_array([*colours, "none"])[cells], zorder=0)
    return fixed_points(result.attractors, ax)


def bifurcations(
    result: "Bifurcations", ax: Axes | None = None, *, variable: str | None = None
) -> Axes:
    """One variable, by default the first, against the parameter. Unstable stretches are dashed."""
    branches: Any = getattr(result, "branches", None)
    names = _names(branches, "bifurcations", "branch")
    shown = [names[-1], variable or names[0]]
    ax = _frame(ax, branches, shown)
    for _, branch in branches.groupby("branch"):
        # A bifurcation is not itself stable, but the stretch that leads up to it is.
        ends, places = branch["stable"].to_numpy(), branch[shown].to_numpy()
        stable = ends[:-1] | ends[1:]
        for run in np.split(np.arange(len(stable)), np.flatnonzero(np.diff(stable)) + 1):
            if len(run):
                line, label = ("-", "stable") if stable[run[0]] else ("--", "unstable")
                ax.plot(*places[run[0] : run[-1] + 2].T, line, color="black", lw=1.2, label=label)
    for kind, points in result.points.groupby("kind"):
        marker, colour = _MARKS[str(kind)]
        ax.plot(*points[shown].to_numpy().T, marker, color=colour, markersize=5, label=kind)
    return _with_legend(ax)


def _names(table: Any, source: str, *columns: str) -> list[str]:
    if "ranges" not in getattr(table, "attrs", {}) or not set(columns) <= set(table):
        raise ArgumentError(f"dl.plot.{source} needs the result of dl.analysis.{source}.")
    return list(table.attrs["ranges"])


def _plane(table: Any, source: str, *columns: str) -> list[str]:
    if len(names := _names(table, source, *columns)) != 2:
        raise ArgumentError(f"dl.plot.{source} needs two variables in within, but got {names}.")
    return names


def _frame(ax: Axes | None, table: pd.DataFrame, names: list[str]) -> Axes:
    units = [table.attrs["units"][require_choice(n, table.attrs["units"], "name")] for n in names]
    ax = axes_or_new(ax)
    for axis, name, unit in zip("xy", names, units, strict=False):
        label = name if unit == "1" else f"{name} ({unit})"
        ax.set(**{f"{axis}label": label, f"{axis}lim": table.attrs["ranges"][name]})
    if len(names) == 1:
        ax.set_yticks([])
    return ax


def _with_legend(ax: Axes) -> Axes:
    """Each label once."""
    handles, labels = ax.get_legend_handles_labels()
    if entries := dict(zip(labels, handles, strict=True)):
        ax.legend(entries.values(), entries.keys(), fontsize="small")
    return ax
