"""The two kinds of punishment that the Discussion proposes and does not simulate."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal.equations import Synapse
from distal.studies import style
from distal.studies.checks import above, at_least, below, rising
from distal.studies.distal_reward import conditions, cortex
from distal.studies.distal_reward.conditions import MILLIVOLTS, SECONDS, listing, only
from distal.studies.distal_reward.pairings import PairingTask
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import mV, second, uM

FACTORS = {"punished": -1, "no reward": 0, "rewarded": 1}
NETWORKS, LEVEL_NETWORKS = {"punished": 6, "no reward": 3, "rewarded": 2}, 3
DURATION = 1800
"""In seconds. It takes about 20 pairings to lose 2 mV, and half as long often brings too few."""
LEVELS = (0.0, 0.015, 0.03, 0.06)
"""Constant dopamine, in uM."""


def potentiation_gated_rule() -> Synapse:
    """Depression acts at once, as strongly as if dopamine stood at `d_fixed`."""
    return cortex.rule().replace(
        on_pre="drive_post += w; w -= gain*d_fixed*tau_c*a_minus*y; x = 1",
        parameters={"d_fixed": 0.02 * uM},
    )


def run(seed: int, progress: Progress, seconds: int = DURATION) -> xr.Dataset:
    sim, condition = conditions.side_by_side(cortex.network(), NETWORKS, seed)
    task = PairingTask(sim, 2 * mV, [FACTORS[name] for name in condition], seconds)
    weight = [task.weight()]
    for now in range(seconds):
        task.run_a_second()
        weight.append(task.weight())
        progress(0.9 * now / seconds)

    net, levels = cortex.network(potentiation_gated_rule()), dict.fromkeys(LEVELS, LEVEL_NETWORKS)
    gated, level = conditions.side_by_side(net, levels, seed)
    gated["plastic.w"], gated["dopamine.tonic"] = 1 * mV, level[:, None] * uM
    mean = [cortex.weights(gated).mean(axis=1)]
    for _ in range(20):
        gated.run(5 * second)
        mean.append(cortex.weights(gated).mean(axis=1))
    by_level = np.reshape(mean, (len(mean), len(LEVELS), LEVEL_NETWORKS))
    return xr.Dataset(
        {
            "weight": (("time", "replica"), np.array(weight), MILLIVOLTS),
            "mean_weight": (("exposure", "level", "network"), by_level, MILLIVOLTS),
        },
        coords={
            "time": ("time", np.arange(seconds + 1.0), SECONDS),
            "exposure": ("exposure", 5.0 * np.arange(len(mean)), SECONDS),
            "level": ("level", list(LEVELS), {"units": "uM"}),
            **conditions.labels(sim, condition),
        },
    )


def claims(data: xr.Dataset) -> list[Claim]:
    final, by_level = conditions.means(data.weight[-1]), data.mean_weight[-1].mean("network")
    return [
        Claim.judged(
            "5a",
            "Dopamine below its baseline punishes",
            origin="added",
            paper="proposed, not simulated",
            measured=f"From 2 mV, the synapse ends at: {listing(final)} mV",
            criterion="mean at least 0.8 mV below no reward",
            checks=[at_least("drop", final["no reward"] - final["punished"], 0.8)],
        ),
        Claim.judged(
            "5b",
            "If dopamine gates potentiation alone, its absence punishes",
            origin="added",
            paper="proposed, not simulated",
            measured="From 1 mV, the mean weight ends at "
            + ", ".join(f"{w:.2f} mV for {w.level:g} µM" for w in by_level),
            criterion="rises with dopamine, from below 0.5 mV to above 1.5 mV",
            checks=[
                *rising("weight", by_level),
                below("lowest level", by_level[0], 0.5),
                above("highest level", by_level[-1], 1.5),
            ],
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (signed, gated) = style.panels("Negative dopamine", "Dopamine gates potentiation only")
    for name, colour in zip(FACTORS, (style.ORANGE, style.GREY, style.BLUE), strict=True):
        lines = signed.plot(data.time / 60, only(data, name).weight, color=colour, linewidth=0.9)
        lines[0].set_label(name)
    signed.set(xlabel="Time (min)", ylabel="Weight of the chosen synapse (mV)")
    colours = style.ORANGE, style.PINK, style.GREY, style.BLUE
    for level, colour in zip(LEVELS, colours, strict=True):
        lines = gated.plot(data.exposure, data.mean_weight.sel(level=level), color=colour)
        lines[0].set_label(f"{level:g} µM")
    gated.set(xlabel="Time (s)", ylabel="Mean weight (mV)", ylim=(0, None))
    for ax in (signed, gated):
        style.legend(ax, "upper left")
    return figure


EXPERIMENT = Experiment(
    name="punishment",
    title="Two kinds of punishment (Discussion)",
    method=(
        f"First, experiment 1 runs for {DURATION} s with the chosen synapse starting at 2 mV, and "
        "each pairing earns -0.5, 0 or +0.5 µM. Second, depression bypasses the trace and "
        "dopamine, all weights start at 1 mV, and dopamine is held constant for 100 s."
    ),
    caption="Each line is one network. At the highest level the weights run away, and then swing.",
    run=run,
    claims=claims,
    draw=draw,
)
