"""What several of this study's experiments share."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from distal import analysis, plot
from distal.equations import Model
from distal.studies import style

GATES = {"s_a": (0, 1), "s_b": (0, 1)}
OURS = "not in the paper; our addition"


def listed(values: Any, form: str = ".2f") -> str:
    return ", ".join(format(value, form) for value in np.ravel(values))


def stored(name: str, tables: dict[Any, pd.DataFrame]) -> xr.Dataset:
    """Tables of an analysis, one for each case, as variables of a dataset."""
    joined = pd.concat(tables, names=["case"]).reset_index("case")
    columns = {f"{name}_{k}".replace("/", "_"): (name, joined[k].to_list()) for k in joined}
    return xr.Dataset(columns)


def restored(data: xr.Dataset, name: str, case: Any, ranges: Any = GATES) -> pd.DataFrame:
    """One case's table from `stored`, in the form that `distal.plot` takes."""
    keys = [str(key) for key, values in data.items() if values.dims == (name,)]
    names = [key.removeprefix(f"{name}_").replace("_dt", "/dt") for key in keys]
    table: pd.DataFrame = pd.DataFrame(
        {n: data[key].values for n, key in zip(names, keys, strict=True)}
    )
    table = table.loc[table["case"].eq(case)].drop(columns="case").reset_index(drop=True)
    table.attrs = {"ranges": ranges, "units": dict.fromkeys(ranges, "1")}
    return table


def phase_planes(circuit: Model, cases: dict[float, dict[str, Any]]) -> xr.Dataset:
    """The nullclines and fixed points for each case's parameter values."""
    lines = {case: analysis.nullclines(circuit, GATES, at=at) for case, at in cases.items()}
    points = {case: analysis.fixed_points(circuit, GATES, at=at) for case, at in cases.items()}
    for table in points.values():
        table[["lower_eigenvalue", "upper_eigenvalue"]] = np.real([*table.pop("eigenvalues")])
    return xr.merge([stored("line", lines), stored("point", points)])


def draw_phase_plane(ax: Axes, data: xr.Dataset, case: float, *, legend: bool) -> None:
    plot.nullclines(restored(data, "line", case), ax)
    plot.fixed_points(restored(data, "point", case), ax)
    ax.set(xlabel="$S_A$", ylabel="$S_B$", aspect="equal")
    if not legend and (box := ax.get_legend()):
        box.remove()


def draw_times(ax: Axes, times: Any, upper: Any, labels: tuple[str, str], latest: float) -> None:
    """Histograms of both outcomes' times, scaled so that together they have an area of 1."""
    edges = np.linspace(0, latest, 61)
    for side, label, colour in zip((True, False), labels, (style.BLUE, style.ORANGE), strict=True):
        own = times[upper == side]
        heights = np.histogram(own, edges)[0] / (len(times) * edges[1])
        label = f"{label}: mean {own.mean():.3f} s"
        ax.stairs(heights, edges, fill=True, color=colour, alpha=0.35, label=label)
    ax.set(xlabel="Time (s)", ylabel="Density (1/s)")
    style.legend(ax, "upper right")
