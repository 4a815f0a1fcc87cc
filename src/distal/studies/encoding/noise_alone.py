"""Fig. 1: with no signal, noise alone fires a neuron that is held below threshold."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal.simulation import Record
from distal.studies import style
from distal.studies.checks import between
from distal.studies.encoding.neuron import drive, driven, noise_label, ramp_up
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import ms, second

INTENSITIES, RUNS, SECONDS = (0.0, 0.5, 1.0), 4, 100
SHOWN_SECONDS = 10


def run(seed: int, progress: Progress) -> xr.Dataset:
    drives = [drive("paper", level, signal=False) for level in INTENSITIES]
    each = [own for own in drives for _ in range(RUNS)]
    sim = ramp_up(driven(seed, each, [*range(RUNS)] * len(drives)))
    sim.record(Record("cell.v", replicas=range(0, len(each), RUNS), every=0.2 * ms))
    counts = sim.run(SECONDS * second, progress=progress).counts("cell")
    traces = sim.results()["cell"].dataset["v"]
    time = traces["time"].values - traces["time"].values[0]
    shown = time < SHOWN_SECONDS
    return xr.Dataset(
        {
            "spikes": (("D", "run"), counts.reshape(len(drives), RUNS)),
            "v": (("D", "time"), traces.values[:, shown, 0].astype(np.float32), {"units": "mV"}),
        },
        coords={
            "D": ("D", list(INTENSITIES), {"units": "(uA/cm2)**2/ms"}),
            "sigma": ("D", [own.sigma for own in drives], {"units": "uA/cm2"}),
            "time": ("time", time[shown], {"units": "second"}),
        },
    )


def claims(data: xr.Dataset) -> list[Claim]:
    weak, strong = (data.spikes.sel(D=level).mean() for level in (0.5, 1))
    return [
        Claim.judged(
            "7",
            "Noise alone fires the neuron, and more noise fires it more",
            origin="paper",
            paper="fires at D = 0.5 and 1",
            measured="; ".join(
                f"{float(mean):.1f} spikes at {noise_label(mean.D, mean.sigma)}"
                for mean in (weak, strong)
            ),
            criterion=f"15 to 40, and 355 to 430, in {SECONDS} s",
            checks=[between("D = 0.5", weak, 15, 40), between("D = 1", strong, 355, 430)],
        )
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, axes = style.panels(*map(noise_label, data.D, data.sigma))
    for ax, trace in zip(axes, data.v, strict=True):
        ax.plot(data.time, trace, color=style.BLUE, linewidth=0.5)
        ax.set(xlabel="Time (s)", ylabel="Voltage (mV)", ylim=(-85, 50))
    return figure


EXPERIMENT = Experiment(
    name="noise-alone",
    title="Firing by noise alone (Fig. 1)",
    method=(
        f"The neuron gets -2 µA/cm² and Ornstein-Uhlenbeck noise with tau = 2 ms, in {RUNS} runs "
        f"of {SECONDS} s. We take its variance to be sigma² = D tau. That is our calibration: "
        "the common D/tau is too weak to fire the neuron at the paper's values of D."
    ),
    caption=f"The first {SHOWN_SECONDS} s of one run. The claim uses the mean over runs.",
    run=run,
    claims=claims,
    draw=draw,
)
