"""Experiment 2: of 100 stimuli in a continuous stream, the rewarded one comes to stand out."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from distal import tasks
from distal.simulation import Simulation
from distal.studies import style
from distal.studies.checks import Check, above, at_least, below
from distal.studies.distal_reward import conditions, cortex, responses
from distal.studies.distal_reward.conditions import MILLIVOLTS, SECONDS, listing, only, span
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import second

NETWORKS = {"rewarded": 3, "yoked": 1, "no reward": 1, "no trace": 1}
SETS, SET_SIZE = 100, 50
BLOCKS, LATE_BLOCKS = 12, 2
SHOWN = {0.1: "S7", 0.3: "S42", 0.5: "S1", 0.7: "S88", 0.9: "S23"}
"""The stimuli in the rasters, by their times."""
EDGES = np.linspace(0, 4, 21)


def draw_sets(sim: Simulation) -> dict[str, Any]:
    draws = sim.random("sets")
    return {f"S{k + 1}": draws.choice(cortex.CELLS, SET_SIZE, replace=False) for k in range(SETS)}


def run(seed: int, progress: Progress, trials: int = 18_000) -> xr.Dataset:
    """At a mean interval of 0.2 s, 18,000 trials take an hour."""
    sim, condition = conditions.side_by_side(cortex.network(), NETWORKS, seed)
    sets = draw_sets(sim)
    stimuli = {name: cortex.stimulus(cells) for name, cells in sets.items()}
    pre, shown = cortex.ends(sim)[0], {time: stimuli[name] for time, name in SHOWN.items()}
    # By (set, replica, synapse). Inhibitory members have no plastic synapses to count.
    outputs = np.array([list(map(np.isin, pre, cells)) for cells in sets.values()])
    before = responses.raster(sim, shown, 1, "before")
    tables, times, history = [], [sim.t.m_as(second)], [cortex.weights(sim)]
    for block in range(BLOCKS):
        table = tasks.pavlovian(
            sim,
            stimuli,
            rewarded="S1",
            reward=cortex.reward(condition != "no reward"),
            readout="cells",
            trials=trials // BLOCKS,
            yoked=condition == "yoked",
            progress=conditions.part(progress, block, BLOCKS),
        )
        tables.append(table)
        times.append(sim.t.m_as(second))
        history.append(cortex.weights(sim))
    of_sets = [[weights.mean(axis=1, where=own) for own in outputs] for weights in history]
    late = pd.concat(tables[-LATE_BLOCKS:]).pivot_table("response", "stimulus", "replica")
    counts = [
        [np.histogram(w, EDGES)[0] for w in (w[own], w)]
        for w, own in zip(history[-1], outputs[0], strict=True)
    ]
    return xr.Dataset(
        {
            "set_weight": (("block", "set", "replica"), np.array(of_sets), MILLIVOLTS),
            "mean_weight": (("block", "replica"), np.mean(history, axis=2), MILLIVOLTS),
            "time": (("block", "replica"), np.array(times), SECONDS),
            "response": (("set", "replica"), late.reindex(list(sets)).to_numpy()),
            "histogram": (("replica", "synapses", "bin"), np.array(counts)),
            **before,
            **responses.raster(sim, shown, 1, "after"),
        },
        coords={"set": list(sets), "synapses": ["from S1", "all"], "bin": EDGES[:-1]}
        | conditions.labels(sim, condition),
    )


def _standing(
    values: xr.DataArray, reference: xr.DataArray, least: float
) -> tuple[str, list[Check]]:
    """How S1 compares with a reference, and with the best of the other sets."""
    own = values.sel(set="S1")
    standing = xr.Dataset({"ratio": own / reference, "lead": own / values[1:].max("set")})
    rewarded, controls = only(standing, "rewarded"), conditions.controls(standing.ratio)
    measured = (
        f"ratio {span(rewarded.ratio)}; {span(rewarded.lead)} times the best other set. "
        f"Ratio in controls: {listing(controls)}"
    )
    return measured, [
        # Networks differ by factors, so these are geometric means.
        at_least("log ratio", np.log(rewarded.ratio).mean(), np.log(least)),
        above("log lead", np.log(rewarded.lead).mean(), 0),
        *(below(name, value, 1.3) for name, value in controls.items()),
    ]


def claims(data: xr.Dataset) -> list[Claim]:
    end = data.isel(block=-1)
    rewarded = only(end, "rewarded").mean("replica")
    weights, strengthened = _standing(end.set_weight, end.mean_weight, 1.5)
    spikes, stands_out = _standing(data.response, data.response[1:].mean("set"), 1.3)
    return [
        Claim.judged(
            "2a",
            "The synapses from the rewarded set grow most",
            origin="paper",
            paper="about 2.4 mV against a mean of 1.1 mV",
            measured=(
                f"{rewarded.set_weight[0]:.2f} against {rewarded.mean_weight:.2f} mV; {weights}"
            ),
            criterion="over the networks, ratio at least 1.5 and first of 100; controls below 1.3",
            checks=strengthened,
        ),
        Claim.judged(
            "2b",
            "The rewarded set evokes the largest response",
            origin="paper",
            paper="visibly, within 1 h",
            measured=(
                f"{rewarded.response[0]:.0f} against {rewarded.response[1:].mean():.0f} spikes; "
                f"{spikes}"
            ),
            criterion="over the networks, ratio at least 1.3 and first of 100; controls below 1.3",
            checks=stands_out,
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (before, after, response, growth, spread, ratio) = style.panels(
        *("Before", "After an hour", "Response to each set"),
        *("Mean weight", "Weights after an hour", "Weight from S1 over the mean"),
        columns=3,
    )
    for ax, name in ((before, "before"), (after, "after")):
        responses.draw_raster(ax, data, name, SHOWN)
    rewarded = only(data, "rewarded").mean("replica")
    colours = [style.ORANGE] + [style.GREY] * (SETS - 1)
    response.scatter(np.arange(1, SETS + 1), rewarded.response, 12, colours)
    response.set(xlabel="Set", ylabel="Spikes in 20 ms, last 10 min", ylim=(0, None))
    for label, weight, colour in (
        ("from S1", rewarded.set_weight.sel(set="S1"), style.ORANGE),
        ("all", rewarded.mean_weight, style.GREY),
    ):
        growth.plot(rewarded.time / 60, weight, color=colour, label=label)
        counts = rewarded.histogram.sel(synapses=label)
        spread.stairs(counts / counts.sum(), EDGES, color=colour, label=label, linewidth=1.5)
    growth.set(xlabel="Time (min)", ylabel="Weight (mV)", ylim=(0, None))
    spread.set(xlabel="Weight (mV)", ylabel="Fraction of synapses")
    for condition in NETWORKS:
        own = only(data, condition)
        ratios = own.set_weight.sel(set="S1") / own.mean_weight
        lines = ratio.plot(own.time / 60, ratios, color=conditions.COLOURS[condition])
        lines[0].set_label(condition)
    ratio.set(xlabel="Time (min)", ylabel="Ratio")
    for ax in (growth, spread, ratio):
        style.legend(ax)
    return figure


EXPERIMENT = Experiment(
    name="pavlovian",
    title="Pavlovian conditioning (experiment 2)",
    method=(
        "Every 100 to 300 ms for an hour, one of 100 random sets of 50 cells is stimulated. A "
        "reward follows set S1 within 1 s. Three networks run, and the first runs again under each "
        "control: as many rewards after random stimuli (yoked), no reward, and no trace."
    ),
    caption=(
        "The rasters are of the first network. In the last panel each line is one network; the "
        "others show means over the rewarded networks, with S1 in orange."
    ),
    run=run,
    claims=claims,
    draw=draw,
)
