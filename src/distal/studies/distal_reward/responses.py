"""Spikes around stimuli: rasters and histograms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from distal import plot, tasks
from distal.simulation import Record, Simulation
from distal.studies import style
from distal.studies.distal_reward import cortex
from distal.units import Floats, ms, mV, second, uM


def by_trial(table: pd.DataFrame, column: str) -> Any:
    """A column of a task's table, by (replica, trial)."""
    return table.pivot(index="replica", columns="trial", values=column).to_numpy()


def frozen(sim: Simulation) -> Simulation:
    """A branch for probe trials, which learns nothing and leaves the original alone."""
    probe = sim.copy()
    probe["plastic.gain"] = 0 * mV / (uM * second)
    return probe


def histogram(spikes: pd.DataFrame, onsets: Floats, edges: Floats) -> Any:
    """Spikes by (replica, trial, bin). `edges` are seconds from `onsets` (replica, trial)."""
    counts = []
    for replica, own in enumerate(onsets):
        times = spikes.time[spikes.replica == replica].to_numpy()
        # Spikes are stamped with their step's end; the nudge keeps those on an edge to its left.
        counts.append(np.diff(times.searchsorted(own[:, None] + edges + 1e-6)))
    return np.array(counts)


def raster(sim: Simulation, stimuli: Mapping[float, tasks.Pulse], seconds: float, name: str) -> Any:
    """Dataset variables with the first replica's spikes, in a probe with stimuli at these times."""
    probe = frozen(sim)
    probe.run(2 * second)  # so that stimuli that were already scheduled are over
    probe.record(Record("cells.spikes", replicas=[0]))
    start = probe.t[0].m_as(second)
    for time, pulse in stimuli.items():
        pulse.give(probe, time * second)
    spikes = probe.run(round(1000 * seconds) * ms).spikes("cells").query("replica == 0")
    return {
        f"{name}_time": (f"{name}_spike", spikes.time.to_numpy() - start, {"units": "second"}),
        f"{name}_neuron": (f"{name}_spike", spikes.neuron.to_numpy()),
    }


def draw_raster(
    ax: Axes,
    data: xr.Dataset,
    name: str,
    marks: Mapping[float, str],
    groups: Mapping[str, range] | None = None,
) -> None:
    """With `groups`, only their cells are shown. `marks` are labels by time."""
    spikes = pd.DataFrame({key: data[f"{name}_{key}"].values for key in ("time", "neuron")})
    top = max(cells.stop for cells in groups.values()) if groups else cortex.CELLS
    plot.raster(spikes[spikes.neuron < top].assign(replica=0), ax=ax)
    ax.lines[-1].set_markersize(5 if len(spikes) < 500 else 2.5)
    ax.set(ylim=(0, top * (1.08 if marks else 1)))
    for time, label in marks.items():
        ax.text(time, 1.02 * top, label, color=style.ORANGE, ha="center", fontsize=9)
    if groups:
        ax.set_yticks([cells.start for cells in groups.values()], minor=True)
        ax.set_yticks([cells[len(cells) // 2] for cells in groups.values()], list(groups))
        ax.tick_params("y", which="major", length=0)
        ax.grid(axis="y", which="minor", linewidth=0.5)
        ax.set(ylabel="")
