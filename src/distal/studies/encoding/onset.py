"""Rest, the response to a step of current, and the onset of repetitive firing."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal import analysis, models
from distal.simulation import Record
from distal.studies import style
from distal.studies.checks import at_most, between, holds, near
from distal.studies.encoding.neuron import DENSITY, column, quiet, spike_times
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import ms, mV, second

CURRENTS = np.union1d(np.arange(0, 1201, 25), np.arange(620, 636)) / 100
SHOWN = (6.2, 6.35, 10.0)
REST = {"v": -65.025499, "m": 0.052774, "h": 0.597012, "n": 0.317286}


def run(seed: int, progress: Progress) -> xr.Dataset:
    sim = quiet(len(CURRENTS))
    # The model starts at its rest, so that is found again from somewhere else.
    sim["cell.v"] = -67 * mV
    sim.run(1 * second)
    rest = [sim["cell.v"].m_as(mV)[0, 0], *(sim[f"cell.{gate}"][0, 0] for gate in "mhn")]
    sim = quiet(len(CURRENTS))
    sim["cell.I"] = column(CURRENTS) * DENSITY
    sim.record(Record("cell.v", replicas=CURRENTS.searchsorted(SHOWN), every=0.05 * ms))
    counts = sim.run(1 * second, progress=progress).counts("cell")[:, 0]
    traces = sim.results()["cell"].dataset["v"].sel(time=slice(0, 0.2))
    return xr.Dataset(
        {
            "rest": ("variable", rest),
            "hopf": ((), _hopf_current(), {"units": "uA/cm2"}),
            "times": (("current", "spike"), 1e3 * spike_times(sim, counts.max()), {"units": "ms"}),
            "v": (("shown", "time"), traces.values[..., 0], {"units": "mV"}),
        },
        coords={
            "variable": list(REST),
            "current": ("current", CURRENTS, {"units": "uA/cm2"}),
            "shown": ("shown", list(SHOWN), {"units": "uA/cm2"}),
            "time": ("time", 1e3 * traces["time"].values, {"units": "ms"}),
        },
    )


def _hopf_current() -> float:
    """Where rest turns unstable, or NaN if it does not."""
    points = analysis.bifurcations(
        models.hodgkin_huxley(),
        over={"I": (0 * DENSITY, 12 * DENSITY)},
        within={"v": (-80 * mV, -40 * mV), "m": (0, 1), "h": (0, 1), "n": (0, 1)},
    ).points
    return float(points.loc[points["kind"] == "hopf", "I"].min())


def _sustained(data: xr.Dataset) -> xr.DataArray:
    return data["times"].max("spike").fillna(0) > 950


def claims(data: xr.Dataset) -> list[Claim]:
    rest = dict(zip(REST, data.rest.values, strict=True))
    at_paper, below, above = data.times.count("spike").sel(current=[6.2, 6.25, 6.35]).values
    onset, hopf = float(data.current.where(_sustained(data)).min()), float(data.hopf)
    step = data.times.sel(current=10)
    step = step.where(step <= 200)
    count, first, last = int(step.count()), float(step.min()), float(step.max())
    return [
        Claim.judged(
            "1",
            "The neuron rests near -65 mV",
            origin="added",
            paper="not given",
            measured=", ".join(f"{name} = {value:.6f}" for name, value in rest.items()),
            criterion=f"within 1e-5 of {', '.join(map(str, REST.values()))}",
            checks=[near(name, rest[name], REST[name], 1e-5) for name in REST],
        ),
        Claim.judged(
            "2",
            "Repetitive firing begins at about 6.2 µA/cm²",
            origin="added",
            paper="stated, not tested: about 6.2",
            measured=f"firing lasts from {onset:.2f} on, in steps of 0.01. In 1 s: {at_paper} "
            f"spikes at 6.2, {below} at 6.25, {above} at 6.35",
            criterion="at most 6 spikes at 6.25; 52 to 54 at 6.35",
            checks=[at_most("spikes at 6.25", below, 6), between("spikes at 6.35", above, 52, 54)],
            contradicts_paper=onset > 6.25,
        ),
        Claim.judged(
            "3",
            "Rest turns unstable at a Hopf point",
            origin="added",
            paper="not given",
            measured=f"{hopf:.4f} µA/cm²",
            criterion="within 0.005 of 9.8093",
            checks=[near("current", hopf, 9.8093, 0.005)],
        ),
        Claim.judged(
            "5",
            "A step to 10 µA/cm² fires the spikes of an accurate solution",
            origin="added",
            paper="not given",
            measured=f"{count} spikes in 200 ms, the first at {first:.2f} and the last at "
            f"{last:.2f} ms",
            criterion="14 spikes; within 0.02 ms of 1.90305 and 192.71327, plus one time step",
            checks=[
                holds("14 spikes", count == 14),
                near("first", first, 1.90305, 0.03),
                near("last", last, 192.71327, 0.03),
            ],
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (steps, curve) = style.panels("Steps of current from rest", "Firing rate")
    for number, colour in enumerate((style.ORANGE, style.BLUE, style.GREEN)):
        steps.plot(data.time, data.v[number] + 130 * number, color=colour, linewidth=1)
    steps.set_yticks(-65 + 130 * np.arange(len(SHOWN)), [f"{current:g}" for current in SHOWN])
    steps.set(xlabel="Time (ms)", ylabel="Voltage, for each current (µA/cm²)")
    steps.plot([207, 207], [-65, 35], color="black")
    steps.text(209, -15, "100 mV", rotation=90, va="center", fontsize=9)
    late = data.times.where(data.times > 500)
    rate = 1e3 * (late.count("spike") - 1) / (late.max("spike") - late.min("spike"))
    curve.plot(data.current, rate.where(_sustained(data), 0), ".", color=style.BLUE)
    curve.axvline(6.2, color=style.ORANGE, linestyle=":", label="the paper's onset")
    curve.axvline(float(data.hopf), color=style.GREY, linestyle="--", label="Hopf point")
    curve.set(xlabel="Current (µA/cm²)", ylabel="Sustained rate (Hz)")
    style.legend(curve, "upper left")
    return figure


EXPERIMENT = Experiment(
    name="onset",
    title="The onset of repetitive firing",
    method=(
        "The current steps from 0 to a constant value for 1 s, with no noise and a time step of "
        "0.01 ms. The Hopf point comes from following the fixed point of the same equations."
    ),
    caption="Between the onset and the Hopf point, rest and firing coexist, so the start matters.",
    run=run,
    claims=claims,
    draw=draw,
)
