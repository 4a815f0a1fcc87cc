"""The input's attractor beside its reconstruction from intervals, at three levels of noise."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal.simulation import Record
from distal.studies import style
from distal.studies.encoding import neuron
from distal.studies.encoding.scoring import scored, told
from distal.studies.experiment import Experiment, Progress
from distal.units import ms, second

LEVELS = {"Low": 0.001, "Best": 0.04, "High": 1.0}
_PATH = 15 * second


def run(seed: int, progress: Progress) -> xr.Dataset:
    drives = [neuron.drive("deep", level) for level in LEVELS.values()]
    sim = neuron.ramp_up(neuron.driven(seed, drives, [0] * len(drives)))
    # The replicas share an id, so they get one signal and one noise, at different strengths.
    sim.record(*(Record(f"signal.{axis}", replicas=[0], every=2 * ms) for axis in "xz"))
    sim.run(neuron.LONGEST, until=neuron.ENOUGH_SPIKES)
    times, signal = neuron.spike_times(sim, neuron.INTERVALS + 1), sim.results()["signal"].dataset
    clock, x, z = signal["time"].values, signal["x"].values.ravel(), signal["z"].values.ravel()
    shown = clock - clock[0] < _PATH.m_as(second)
    data = xr.Dataset(
        {
            "intervals": (("D", "run", "interval"), np.diff(times)[:, None], {"units": "second"}),
            "x_at_spike": (("D", "spike"), np.interp(times, clock, x)),
            "z_at_spike": (("D", "spike"), np.interp(times, clock, z)),
            "x": ("time", x[shown]),
            "z": ("time", z[shown]),
        },
        coords={
            "D": ("D", list(LEVELS.values()), {"units": "(uA/cm2)**2/ms"}),
            "sigma": ("D", [own.sigma for own in drives], {"units": "uA/cm2"}),
            "time": ("time", clock[shown], {"units": "second"}),
        },
    )
    return scored(data, [False] * len(drives), seed, progress).drop_dims("surrogate")


def draw(data: xr.Dataset) -> Figure:
    levels = zip(LEVELS, data.D, data.sigma, strict=True)
    figure, axes = style.panels(
        *(f"{name} noise: {neuron.noise_label(level, sigma)}" for name, level, sigma in levels),
        *(f"Prediction error {told(error)}" for error in data.npe.values[:, 0]),
        columns=len(LEVELS),
    )
    for number, level in enumerate(data.D):
        own, attractor, delays = data.sel(D=level, run=0), axes[number], axes[number + len(LEVELS)]
        look: dict[str, Any] = {"s": 5, "linewidth": 0, "vmin": 5, "vmax": 45, "zorder": 3}
        attractor.plot(data.x, data.z, color="#bbbbbb", linewidth=0.4)
        dots = attractor.scatter(own.x_at_spike, own.z_at_spike, c=own.z_at_spike, **look)
        attractor.set(xlabel="x, which drives the neuron", ylabel="z")
        delays.scatter(own.intervals[:-1], own.intervals[1:], c=own.z_at_spike[1:-1], **look)
        delays.set(xscale="log", yscale="log", xlabel="Interval (s)", ylabel="Next interval (s)")
    figure.colorbar(dots, ax=axes, label="z at the spike", shrink=0.5)
    return figure


EXPERIMENT = Experiment(
    name="reconstruction",
    title="The attractor, seen through the spikes",
    method=(
        f"One run of preset 'deep' fires {neuron.INTERVALS} intervals at each of three noise "
        "levels, from the same signal. Each interval is drawn against the one before it."
    ),
    caption=(
        "Above, the input's attractor with a dot at each spike. Below, its reconstruction from the "
        "intervals, each dot in the colour of the spike between its two. With little noise, only "
        "the widest turns fire the neuron. At the best level, most turns of the positive wing fire "
        "a burst, and the intervals keep the signal's state, as the sorted colours show. Strong "
        "noise fires the neuron almost anywhere, and mixes them."
    ),
    run=run,
    claims=lambda _: [],
    draw=draw,
)
