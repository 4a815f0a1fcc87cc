"""One input through an alpha synapse, on either side of the strength that fires the neuron."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal import models
from distal.network import Network, OneToOne
from distal.simulation import Record, Simulation
from distal.studies import style
from distal.studies.checks import holds
from distal.studies.encoding.neuron import column
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import cm2, mS, ms

PEAKS = np.arange(400, 481) / 10_000
SHOWN = (0.042, 0.046)


def run(seed: int, progress: Progress) -> xr.Dataset:
    net = Network()
    source = net.add("input", models.spike_source([[5] * ms]))
    cell = net.add("cell", models.hodgkin_huxley(alpha_conductance=True))
    net.connect("synapse", source, cell, models.alpha_synapse(0 * mS / cm2), OneToOne())
    shown = PEAKS.searchsorted(SHOWN)
    records = [Record(f"cell.{name}", replicas=shown, every=0.05 * ms) for name in ("v", "g_syn")]
    sim = Simulation(net, dt=0.01 * ms, seed=seed, replicas=len(PEAKS), record=records)
    sim["synapse.w"] = column(PEAKS) * mS / cm2
    counts, traces = sim.run(50 * ms).counts("cell")[:, 0], sim.results()["cell"].dataset
    return xr.Dataset(
        {
            "spikes": ("peak", counts),
            "v": (("shown", "time"), traces["v"].values[..., 0], {"units": "mV"}),
            "g": (("shown", "time"), traces["g_syn"].values[..., 0], {"units": "mS/cm2"}),
        },
        coords={
            "peak": ("peak", PEAKS, {"units": "mS/cm2"}),
            "shown": ("shown", list(SHOWN), {"units": "mS/cm2"}),
            "time": ("time", 1e3 * traces["time"].values, {"units": "ms"}),
        },
    )


def claims(data: xr.Dataset) -> list[Claim]:
    weak, strong = data.spikes.sel(peak=list(SHOWN)).values
    least = float(data.peak.where(data.spikes > 0).min())
    return [
        Claim.judged(
            "6",
            "One alpha input fires the neuron only above a threshold",
            origin="added",
            paper="not given",
            measured=f"fires from {least:.4f} mS/cm² on; {weak} spikes at 0.042, {strong} at 0.046",
            criterion="silent at 0.042; fires at 0.046",
            checks=[holds("silent", weak == 0), holds("fires", strong > 0)],
        )
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (conductance, voltage) = style.panels("The synapse", "The neuron")
    for peak, colour in zip(SHOWN, (style.BLUE, style.ORANGE), strict=True):
        conductance.plot(data.time, data.g.sel(shown=peak), color=colour, label=f"A = {peak}")
        voltage.plot(data.time, data.v.sel(shown=peak), color=colour)
    conductance.set(xlabel="Time (ms)", ylabel="Conductance (mS/cm²)")
    voltage.set(xlabel="Time (ms)", ylabel="Voltage (mV)")
    style.legend(conductance)
    return figure


EXPERIMENT = Experiment(
    name="alpha-synapse",
    title="The alpha synapse",
    method=(
        "One spike reaches the resting neuron at 5 ms. The conductance peaks at A, 2 ms later, and "
        "reverses at 0 mV. The paper describes this synapse, but its experiments do not use it."
    ),
    caption="A tenth more conductance turns a small bump into a spike.",
    run=run,
    claims=claims,
    draw=draw,
)
