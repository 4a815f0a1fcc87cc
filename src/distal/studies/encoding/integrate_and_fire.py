"""Sauer's (1994) check: a noiseless integrator's intervals keep the determinism of its input."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal import models
from distal.equations import Model
from distal.network import Network
from distal.simulation import Simulation
from distal.studies import style
from distal.studies.checks import above, between, rising
from distal.studies.encoding.neuron import column, spike_times
from distal.studies.encoding.scoring import SURROGATES, margins, mean, scored, told
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import ms, second

THRESHOLDS, RUNS, INTERVALS = (10, 60, 120, 250), 10, 1024


def run(seed: int, progress: Progress) -> xr.Dataset:
    integrator = Model(
        "dq/dt = (signal.x + 2)**2/second : 1",
        parameters={"theta": 1},
        threshold="q >= theta",
        reset="q -= theta",
    )
    net = Network()
    net.add("signal", models.lorenz(rate=1 / second))
    net.add("cell", integrator)
    sim = Simulation(net, dt=0.5 * ms, seed=seed, replicas=[*range(RUNS)] * len(THRESHOLDS))
    sim["cell.theta"] = column(np.repeat(THRESHOLDS, RUNS))
    sim.run(50 * second)
    sim["cell.spike_count"] = 0
    sim.record("cell.spikes")
    sim.run(20_000 * second, until=f"cell.spike_count > {INTERVALS}")
    intervals = np.diff(spike_times(sim, INTERVALS + 1)).reshape(len(THRESHOLDS), RUNS, -1)
    data = xr.Dataset(
        {"intervals": (("theta", "run", "interval"), intervals, {"comment": "in Lorenz time"})},
        coords={"theta": list(THRESHOLDS)},
    )
    return scored(data, [True] * len(THRESHOLDS), seed, progress)


def claims(data: xr.Dataset) -> list[Claim]:
    errors, runs = [mean(own) for own in data.npe], data.sel(theta=60)
    margin = float(margins(runs).min(skipna=False))
    return [
        Claim.judged(
            "17",
            "An integrate-and-fire neuron's intervals are predictable, the less so the longer",
            origin="added",
            paper="cited from Sauer (1994), not tested: predictable",
            measured=f"{', '.join(map(told, errors))} at theta = {THRESHOLDS}. "
            f"At 60: IAAFT {told(mean(runs.iaaft))}, smallest margin {told(margin)}",
            criterion=f"rises with theta; at 60, 0.73 to 0.82, and each run 0.15 below all "
            f"{SURROGATES} IAAFT surrogates",
            checks=[
                *rising("error", errors),
                between("error at 60", mean(runs.npe), 0.73, 0.82),
                above("margin", margins(runs), 0.15),
            ],
        )
    ]


def draw(data: xr.Dataset) -> Figure:
    shown = THRESHOLDS[:2]
    figure, (curve, *maps) = style.panels("Prediction error", *(f"theta = {t}" for t in shown))
    lines = (data.npe, style.BLUE, "intervals"), (data.iaaft.mean("surrogate"), style.SKY, "IAAFT")
    for errors, colour, label in lines:
        spread = errors.std("run", ddof=1)
        curve.errorbar(data.theta, errors.mean("run"), spread, fmt="o-", color=colour, label=label)
    curve.axhline(float(data.chance.mean()), color=style.GREY, linestyle="--", label="chance")
    curve.set(xlabel="Threshold, theta", ylabel="Prediction error")
    style.legend(curve, "lower right")
    for ax, theta in zip(maps, shown, strict=True):
        intervals = data.intervals.sel(theta=theta)
        ax.plot(intervals[:, :-1], intervals[:, 1:], ".", color=style.BLUE, markersize=1)
        ax.set(xlabel="Interval (Lorenz time)", ylabel="Next interval")
    return figure


EXPERIMENT = Experiment(
    name="integrate-and-fire",
    title="The method on an integrate-and-fire neuron",
    method=(
        "The neuron integrates (x + 2)² over Lorenz time, and fires whenever the integral has "
        f"gained theta, keeping the remainder. There are {RUNS} runs of {INTERVALS} intervals. "
        "Sauer's own errors were not available to compare with."
    ),
    caption="Bars are standard deviations between runs. Longer intervals let chaos erase more.",
    run=run,
    claims=claims,
    draw=draw,
)
