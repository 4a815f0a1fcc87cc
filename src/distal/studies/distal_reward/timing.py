"""The Discussion's argument that dopamine-gated STDP reinforces spike timing, and not rate."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal.simulation import Simulation
from distal.studies import style
from distal.studies.checks import above, below
from distal.studies.distal_reward import conditions, cortex
from distal.studies.distal_reward.conditions import MILLIVOLTS, listing, only
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import ms, mV, second

PULSES = {"X before Y": 1, "Y before X": 1, "polychronous": 1}
PULSES |= {"scattered once": 1, "scattered 5 times": 5, "rewards alone": 0}
"""How often each cell is stimulated in a trial."""
# One scattered pulse ends only 0.06 mV below none, so those two conditions need more networks.
NETWORKS = dict.fromkeys(PULSES, 4) | {"scattered once": 16, "rewards alone": 16}
SIZE, SPREAD_MS = 50, 500
GROUPS = cortex.groups(SIZE, "X", "Y")
LAGS_MS = np.arange(-40, 41, 10)


def _stimulate(sim: Simulation, condition: Any, pattern: Any) -> None:
    volleys = np.repeat([250, 255], SIZE)
    fixed = {"X before Y": volleys, "Y before X": volleys[::-1], "polychronous": pattern}
    for number in range(max(PULSES.values())):
        lags = sim.random("scatter").integers(SPREAD_MS, size=2 * SIZE)
        for name, times in fixed.items():
            lags = np.where((condition == name)[:, None], times, lags)
        given = np.array([[number < PULSES[name]] for name in condition])
        cortex.stimulus(range(2 * SIZE), given * cortex.STIMULUS, lags * ms).give(sim)


def run(seed: int, progress: Progress, trials: int = 40) -> xr.Dataset:
    sim, condition = conditions.side_by_side(cortex.network(), NETWORKS, seed)
    sim["plastic.w"] = 1 * mV
    pattern = sim.random("pattern").integers(SPREAD_MS, size=2 * SIZE)
    forward = cortex.between(sim, GROUPS["X"], GROUPS["Y"])
    weight = [cortex.weights(sim).mean(axis=1, where=forward)]
    for trial in range(trials):
        _stimulate(sim, condition, pattern)
        cortex.reward().give(sim, sim.random("delay").integers(500, 1501) * ms)
        sim.run(5 * second)
        weight.append(cortex.weights(sim).mean(axis=1, where=forward))
        progress((trial + 1) / trials)

    # Every condition is sorted by the same lags, though only one was shown that pattern.
    inside, final = cortex.between(sim, range(2 * SIZE), range(2 * SIZE)), cortex.weights(sim)
    pre, post = (np.take_along_axis(pattern, end * inside, axis=1) for end in cortex.ends(sim))
    bins = [inside & (post - pre > low) & (post - pre <= low + 10) for low in LAGS_MS[:-1]]
    return xr.Dataset(
        {
            "weight": (("trial", "replica"), np.array(weight), MILLIVOLTS),
            "summed_weight": (
                ("lag", "replica"),
                [(final * b).sum(axis=1) for b in bins],
                MILLIVOLTS,
            ),
            "synapses": (("lag", "replica"), [b.sum(axis=1) for b in bins]),
        },
        coords={
            "trial": np.arange(trials + 1),
            "lag": ("lag", LAGS_MS[1:], {"units": "ms", "long_name": "upper edge"}),
        }
        | conditions.labels(sim, condition),
    )


def _by_lag(data: xr.Dataset, condition: str) -> Any:
    own = only(data, condition)
    return own.summed_weight.sum("replica") / own.synapses.sum("replica")


def claims(data: xr.Dataset) -> list[Claim]:
    final = conditions.means(data.weight[-1])
    del final["polychronous"]
    locked, shuffled = (_by_lag(data, name) for name in ("polychronous", "scattered once"))
    forward, backward, unlocked = locked.sel(lag=10), locked.sel(lag=0), shuffled.sel(lag=10)
    return [
        Claim.judged(
            "5c",
            "The order of synchronous volleys is reinforced, and a raised rate is not",
            origin="added",
            paper="argued, not simulated",
            measured=f"From 1 mV, X to Y ends at: {listing(final)} mV",
            criterion="X before Y above 3 mV; both scattered cases below rewards alone",
            checks=[
                above("X before Y", final["X before Y"], 3),
                *(
                    below(name, final[name] - final["rewards alone"], 0)
                    for name in ("scattered once", "scattered 5 times")
                ),
            ],
        ),
        Claim.judged(
            "5d",
            "A polychronous pattern is reinforced too",
            origin="added",
            paper="argued, not simulated",
            measured=(
                f"Synapses whose target follows within 10 ms end at {forward:.2f} mV, and at "
                f"{unlocked:.2f} mV if the times change each trial. In reverse order: "
                f"{backward:.2f} mV"
            ),
            criterion="above 3 mV; the other two below the starting 1 mV",
            checks=[
                above("forward", forward, 3),
                below("unlocked", unlocked, 1),
                below("backward", backward, 1),
            ],
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (volleys, lags) = style.panels("Volleys against rate", "A polychronous pattern")
    colours = style.BLUE, style.ORANGE, style.SKY, style.GREEN, style.PINK, style.GREY
    for name, colour in zip(PULSES, colours, strict=True):
        if name != "polychronous":
            weight = only(data, name).weight.mean("replica")
            volleys.plot(data.trial, weight, color=colour, label=name)
        if name in ("polychronous", "scattered once"):
            lags.stairs(
                _by_lag(data, name), LAGS_MS, color=colour, label=name, linewidth=2, baseline=None
            )
    volleys.set(xlabel="Trial", ylabel="Mean weight from X to Y (mV)")
    lags.set(xlabel="Target's time minus source's in the pattern (ms)", ylabel="Final weight (mV)")
    style.legend(volleys, "center right")
    style.legend(lags, "upper left")
    return figure


EXPERIMENT = Experiment(
    name="timing",
    title="Timing is reinforced, and rate is not (Discussion)",
    method=(
        "Two sets of 50 cells, X and Y, are stimulated in 40 trials, each rewarded after 0.5 to "
        "1.5 s. They get volleys 5 ms apart; or each cell has a time of its own within 500 ms that "
        "is the same in every trial (polychronous); or its times are new in every trial, so that "
        "only its rate is raised (scattered). All weights start at 1 mV."
    ),
    caption=(
        "Means over four networks, or 16 for one scattered pulse and for rewards alone. The two "
        "conditions on the right have the same firing rates."
    ),
    run=run,
    claims=claims,
    draw=draw,
)
