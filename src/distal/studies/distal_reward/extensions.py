"""The cascade trace and Michaelis-Menten uptake, which the paper names and does not simulate."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal import models
from distal.equations import Model, Synapse
from distal.network import Network, OneToOne
from distal.simulation import Simulation
from distal.studies import style
from distal.studies.checks import above, below, near, rising
from distal.studies.distal_reward.conditions import MILLIVOLTS, SECONDS
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import Floats, ms, mV, second, uM

DELAYS = np.arange(0, 5001, 100) / 1000
SIZES = np.array([0.01, 0.05, 0.125, 0.25, 0.5, 0.75, 1.0])
UPTAKE_MS = (200, 20)
_PAIRING = 20 * ms


def _one_pairing(rule: Synapse, dopamine: Model, seed: int, size: Any, delay: Any) -> Floats:
    """The change of weight, in mV, for each size (uM) or delay (s) of one reward."""
    size, delay = np.broadcast_arrays(size, delay)
    net = Network()
    net.add("dopamine", dopamine.replace(parameters={"tonic": 0 * uM}))
    source = net.add("source", models.spike_source([[_PAIRING - 10 * ms]]))
    target = net.add("target", Model("drive : mV", spike_times=[[_PAIRING]]))
    net.connect("pair", source, target, rule, OneToOne())
    sim = Simulation(net, dt=1 * ms, seed=seed, replicas=len(size))
    before = sim["pair.w"]
    sim.schedule("dopamine.phasic", add=size[:, None] * uM, after=_PAIRING + delay * second)
    sim.run(10 * second)
    return np.asarray((sim["pair.w"] - before).m_as(mV)[:, 0])


def run(seed: int, progress: Progress) -> xr.Dataset:
    traces = {"exponential": models.dopamine_stdp(), "cascade": models.cascade_stdp()}
    uptakes = {"linear": models.dopamine(), "Michaelis-Menten": models.michaelis_menten_dopamine()}
    by_delay = [
        [_one_pairing(rule, models.dopamine(tau=tau * ms), seed, 0.5, DELAYS) for tau in UPTAKE_MS]
        for rule in traces.values()
    ]
    progress(0.6)
    by_size = [_one_pairing(traces["exponential"], d, seed, SIZES, 1.0) for d in uptakes.values()]
    return xr.Dataset(
        {
            "by_delay": (("trace", "tau_d", "delay"), np.array(by_delay), MILLIVOLTS),
            "by_size": (("uptake", "reward"), np.array(by_size), MILLIVOLTS),
        },
        coords={
            "trace": list(traces),
            "tau_d": ("tau_d", list(UPTAKE_MS), {"units": "ms"}),
            "delay": ("delay", DELAYS, SECONDS),
            "uptake": list(uptakes),
            "reward": ("reward", SIZES, {"units": "uM"}),
        },
    )


def _of_best(data: xr.Dataset) -> Any:
    return data.by_delay / data.by_delay.max("delay")


def claims(data: xr.Dataset) -> list[Claim]:
    at_once, best = _of_best(data).sel(delay=0), data.by_delay.sel(tau_d=200).idxmax("delay")
    lasting, brief = at_once.sel(trace="cascade")
    boost = data.by_size.sel(uptake="Michaelis-Menten") / data.by_size.sel(uptake="linear")
    return [
        Claim.judged(
            "5e",
            "A cascade trace ignores a reward that comes too early",
            origin="added",
            paper="proposed, not simulated",
            measured=(
                f"The best delay is {best.sel(trace='cascade'):g} s (exponential trace: "
                f"{best.sel(trace='exponential'):g} s). A reward at once has {brief:.0%} of the "
                f"best effect if dopamine lasts 20 ms, but {lasting:.0%} at the paper's 200 ms, "
                "because it lingers while the trace rises"
            ),
            criterion="below 10% at 20 ms and below 50% at 200 ms",
            checks=[below("at 20 ms", brief, 0.1), below("at 200 ms", lasting, 0.5)],
        ),
        Claim.judged(
            "5f",
            "With Michaelis-Menten uptake, large rewards count for more",
            origin="added",
            paper="named as a better description, not simulated",
            measured=(
                f"Against linear uptake, the change of weight is {boost[0]:.2f} times as large for "
                f"{SIZES[0]:g} µM and {boost[-1]:.2f} times for {SIZES[-1]:g} µM"
            ),
            criterion="within 5% of 1 for the smallest reward, rising to above 2",
            checks=[
                near("smallest", boost[0], 1, 0.05),
                *rising("boost", boost),
                above("largest", boost[-1], 2),
            ],
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (delay, size) = style.panels("The shape of the trace", "The uptake of dopamine")
    for k, colour in enumerate((style.GREY, style.BLUE)):
        for curve, line in zip(_of_best(data)[k], ("-", "--"), strict=True):
            label = f"{curve.trace.item()}, dopamine {curve.tau_d.item()} ms"
            delay.plot(data.delay, curve, line, color=colour, label=label)
        size.plot(data.reward, data.by_size[k], "o-", color=colour, label=data.uptake[k].item())
    delay.set(xlabel="Delay of the reward (s)", ylabel="Change of weight, over the largest")
    size.set(xlabel="Reward (µM)", ylabel="Change of weight (mV)")
    style.legend(delay, "upper right")
    style.legend(size, "upper left")
    return figure


EXPERIMENT = Experiment(
    name="extensions",
    title="A cascade trace, and saturating uptake (Methods)",
    method=(
        "One synapse sees one pairing, 10 ms apart, and then one reward, with no tonic dopamine. "
        "The cascade trace is an alpha function that peaks after 1 s. Michaelis-Menten uptake has "
        "Km = 0.2 µM and Vmax = 1 µM/s, which match the linear uptake at low concentrations."
    ),
    caption="On the left the reward is 0.5 µM. On the right it comes after 1 s. There is no noise.",
    run=run,
    claims=claims,
    draw=draw,
)
