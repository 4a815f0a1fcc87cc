"""Ours, not the paper's: how late a reward can come, for traces of several lengths."""

import itertools
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal import tasks
from distal.simulation import Simulation
from distal.studies import style
from distal.studies.checks import between
from distal.studies.distal_reward import cortex
from distal.studies.distal_reward.conditions import MILLIVOLTS, SECONDS
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import ms, second

TRACES, DELAYS, NETWORKS = (0.3, 1.0, 3.0), (0.0, 0.3, 0.6, 1.0, 2.0, 3.0, 5.0, 10.0), 4
PATTERNS, SIZE = 8, 50
# A tenth of the paper's reward keeps the weights off their cap, which would flatten the curves.
REWARD_FACTOR = 0.1


def run(seed: int, progress: Progress, trials: int = 160) -> xr.Dataset:
    tau_c, delay, ids = np.array(list(itertools.product(TRACES, DELAYS, range(NETWORKS)))).T
    sim = Simulation(cortex.network(), seed=seed, replicas=ids.astype(int))
    sim["plastic.tau_c"] = tau_c[:, None] * second
    patterns = cortex.groups(2 * SIZE, *(f"P{k + 1}" for k in range(PATTERNS)))
    lags, before = np.repeat([0, 5], SIZE) * ms, cortex.weights(sim)
    table = tasks.pavlovian(
        sim,
        {name: cortex.stimulus(cells, lags=lags) for name, cells in patterns.items()},
        rewarded="P1",
        reward=cortex.reward(REWARD_FACTOR),
        readout="cells",
        trials=trials,
        interval=(1 * second, 3 * second),
        delay=delay * second,
        progress=progress,
    )
    sim.run((max(DELAYS) + 1) * second)
    change, gains = cortex.weights(sim) - before, []
    for name, cells in patterns.items():
        showings = (table.stimulus == name).groupby(table.replica).sum().to_numpy()
        forward = cortex.between(sim, cells[:SIZE], cells[SIZE:])
        gains.append(change.mean(axis=1, where=forward) / np.maximum(showings, 1))
    by_setting = np.reshape(gains, (PATTERNS, len(TRACES), len(DELAYS), NETWORKS))
    return xr.Dataset(
        {"gain": (("pattern", "tau_c", "delay", "network"), by_setting, MILLIVOLTS)},
        coords={
            "pattern": list(patterns),
            "tau_c": ("tau_c", list(TRACES), SECONDS),
            "delay": ("delay", list(DELAYS), SECONDS),
        },
    )


def _advantage(data: xr.Dataset) -> Any:
    """What a showing adds to the rewarded pattern, beyond what it adds to the others."""
    return data.gain[0] - data.gain[1:].mean("pattern")


def _reach(curve: xr.DataArray) -> float:
    """The delay at which the curve first falls to 1/e of its start, by linear interpolation."""
    level, delays = float(curve[0]) * np.exp(-1), curve.delay.values
    past = int((curve.values <= level).argmax())
    return (
        float(np.interp(level, curve[[past, past - 1]], delays[[past, past - 1]]))
        if past
        else np.nan
    )


def claims(data: xr.Dataset) -> list[Claim]:
    reach = np.array([_reach(curve) for curve in _advantage(data).mean("network")])
    pairs = list(zip(reach, data.tau_c.values, strict=True))
    return [
        Claim.judged(
            "6a",
            "The trace's time constant sets how late a reward can come",
            origin="added",
            paper="not in the paper",
            measured="Learning falls to 1/e at "
            + ", ".join(f"{delay:.2f} s for a trace of {tau:g} s" for delay, tau in pairs),
            criterion="each within a factor of 1.5 of the time constant",
            checks=[
                between(f"reach of {tau:g} s", delay, tau / 1.5, 1.5 * tau) for delay, tau in pairs
            ],
        )
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (learning, price) = style.panels("The rewarded pattern's lead", "The other patterns")
    for k, colour in enumerate((style.GREEN, style.BLUE, style.ORANGE)):
        label = f"trace of {data.tau_c[k]:g} s"
        for ax, values in ((learning, _advantage(data)), (price, data.gain[1:].mean("pattern"))):
            ax.plot(data.delay, values[k].mean("network"), color=colour, label=label)
            ax.plot(data.delay, values[k], ".", color=colour)
            ax.set(xlabel="Delay of the reward (s)", ylabel="Change of weight a showing (mV)")
    price.set(ylim=learning.get_ylim())
    style.legend(learning, "upper right")
    return figure


EXPERIMENT = Experiment(
    name="reward-delay",
    title="Ours, beyond the paper: learning against the reward's delay",
    method=(
        "Every 1 to 3 s, 160 times, the paper's network is shown one of eight patterns: a volley "
        "in 50 cells, and 5 ms later in 50 others. One pattern earns 0.05 µM after a fixed delay, "
        "during which the others go on. We measure the synapses from each pattern's first volley "
        "to its second."
    ),
    caption=(
        "Dots are networks. A longer trace bridges a longer delay, but also lets tonic dopamine "
        "and the rewards of others strengthen patterns that earned nothing."
    ),
    run=run,
    claims=claims,
    draw=draw,
)
