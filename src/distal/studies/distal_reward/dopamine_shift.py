"""Experiment 4: the response of the cells that release dopamine moves to the earliest cue."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from distal import models, tasks
from distal.network import AllToAll, Network
from distal.simulation import Record, Simulation
from distal.studies import style
from distal.studies.checks import Check, at_least, at_most, below, near
from distal.studies.distal_reward import conditions, cortex, responses
from distal.studies.distal_reward.conditions import SECONDS, listing, only, span
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import ms, mV, second, uM

NETWORKS = {"paired": 3, "unpaired": 1, "no reward": 1, "no trace": 1}
GROUPS = cortex.groups(100, "VTAp", "US", "CS1", "CS2")
PHASES = (("US",), ("CS1", "US"), ("CS2", "CS1", "US"))
CUES = {name: cortex.stimulus(GROUPS[name]) for name in PHASES[-1]}
VTAP = tasks.Readout("cells", GROUPS["VTAp"])
LAST_TRIALS = 10
EDGES = np.arange(-700, 701, 20) / 1000
"""Around each cue. No other cue comes within 750 ms."""
SHOWN = {0.2: "CS2", 1.2: "CS1", 2.2: "US"}
_COLOURS = {"US": style.GREY, "CS1": style.BLUE, "CS2": style.ORANGE}


def network() -> Network:
    net, release = cortex.network(), models.static_synapse("phasic", 0.004 * uM)
    net.connect(
        "release", net.populations["cells"][GROUPS["VTAp"]], "dopamine", release, AllToAll()
    )
    return net


def make_us_innate(sim: Simulation) -> None:
    innate = cortex.between(sim, GROUPS["US"], GROUPS["VTAp"])
    sim["plastic.w"] = np.where(innate, 4, cortex.weights(sim)) * mV


def run(seed: int, progress: Progress, trials: int = 100) -> xr.Dataset:
    sim, condition = conditions.side_by_side(network(), NETWORKS, seed)
    sim.write("release.w", 0 * uM, replicas=condition == "no reward")
    make_us_innate(sim)
    sim.record(Record("cells.spikes", neurons=GROUPS["VTAp"]))
    tables, extras = [], dict[str, Any]()
    for number, names in enumerate(PHASES):
        table = tasks.cue_sequence(
            sim,
            {name: CUES[name] for name in names},
            readout=VTAP,
            trials=trials,
            unpaired=condition == "unpaired",
            progress=conditions.part(progress, number, len(PHASES)),
        )
        tables.append(table.assign(trial=table.trial + number * trials))
        shown = {time: CUES[name] for time, name in SHOWN.items() if name in names}
        extras |= responses.raster(sim, shown, 2.5, f"phase{number + 1}")
        extras |= _probes(sim) if names[0] == "CS1" else {}

    table, spikes = pd.concat(tables), sim.spikes("cells")
    onsets = [responses.by_trial(table, f"{name}_time") for name in CUES]
    counts = np.array([responses.histogram(spikes, times, EDGES) for times in onsets], np.int16)
    axes = "cue", "replica", "trial"
    return xr.Dataset(
        {
            "response": (axes, np.array([responses.by_trial(table, name) for name in CUES])),
            "histogram": ((*axes, "lag"), counts),
            **extras,
        },
        coords={
            "cue": list(CUES),
            "trial": np.arange(1, len(PHASES) * trials + 1),
            "phase": ("trial", np.arange(1, len(PHASES) + 1).repeat(trials)),
            "lag": ("lag", EDGES[:-1], SECONDS | {"long_name": "lower edge"}),
            **conditions.labels(sim, condition),
        },
    )


def _probes(sim: Simulation) -> dict[str, Any]:
    """CS1 without the US, and the US without CS1. Nothing is learned, so trials can be close."""
    probe = responses.frozen(sim)
    cues = {"baseline": None, "CS1": CUES["CS1"], "omitted": None}
    omission = tasks.cue_sequence(
        probe, cues, readout=VTAP, trials=40, interval=4 * second, gap=750 * ms, window=500 * ms
    )
    surprise = tasks.cue_sequence(
        probe, {"US": CUES["US"]}, readout=VTAP, trials=40, interval=4 * second
    )
    counts = {"baseline": omission.baseline, "omitted": omission.omitted, "surprise": surprise.US}
    shape = len(sim.replicas), -1
    return {k: ("replica", v.to_numpy().reshape(shape).mean(axis=1)) for k, v in counts.items()}


def _late(data: xr.Dataset, phase: int) -> xr.Dataset:
    """Means over a phase's last trials."""
    late = data[["response", "histogram"]].isel(trial=data.phase == phase)
    return late.isel(trial=slice(-LAST_TRIALS, None)).mean("trial")


def _shift(data: xr.Dataset, phase: int) -> tuple[str, list[Check]]:
    """Whether the phase's first cue evokes twice what each later one does, and only if paired."""
    names = list(PHASES[phase - 1])
    response = _late(data, phase).response.sel(cue=names)
    lead, paired = response[0] / response[1:].max("cue"), data.condition == "paired"
    controls = conditions.controls(lead)
    spikes = ", ".join(f"{name} {span(response.sel(cue=name)[paired], '.0f')}" for name in names)
    measured = (
        f"{spikes} spikes. {names[0]} over the largest other, in controls: {listing(controls)}"
    )
    return measured, [
        at_least("lead", lead[paired], 2),
        *(below(name, value, 1) for name, value in controls.items()),
    ]


def drift(paired: xr.Dataset) -> float:
    """The tallest bump between CS1 and the US, as a fraction of the response that moves.

    A response that slid from one to the other would pass through these bins, locked to either.
    """
    counts = paired.histogram.isel(trial=paired.phase == 2).mean("replica")
    counts = counts.rolling(trial=3).mean()
    after_cue = counts.sel(cue="CS1", lag=slice(0.1, None))
    before_reward = counts.sel(cue="US", lag=slice(None, -0.01))
    background = float(before_reward.mean())
    moving = float(_late(paired, 1).response.sel(cue="US").mean()) - background
    return (max(float(after_cue.max()), float(before_reward.max())) - background) / moving


def claims(data: xr.Dataset) -> list[Claim]:
    paired = only(data, "paired")
    naive, trained = (_late(paired, phase).response.sel(cue="US") for phase in (1, 2))
    (first, moved), (second_shift, moved_again) = _shift(data, 2), _shift(data, 3)
    omitted, surprise = paired.omitted / paired.baseline, paired.surprise / naive
    bump = drift(paired)
    return [
        Claim.judged(
            "4a",
            "The dopamine response moves from the US to CS1",
            origin="paper",
            paper="peaks of about 100 for CS1 and 20 for the US",
            measured=f"US alone {span(naive, '.0f')}; then {first}",
            criterion="in each network, CS1 at least twice US, and US halved; controls below 1",
            checks=[*moved, at_most("US left", trained / naive, 0.5)],
        ),
        Claim.judged(
            "4b",
            "It moves on from CS1 to CS2",
            origin="paper",
            paper="about 100, 20 and 15",
            measured=second_shift,
            criterion="in each network, CS2 at least twice each of the others; controls below 1",
            checks=moved_again,
        ),
        Claim.judged(
            "4c",
            "Leaving the US out causes no dip",
            origin="added",
            paper="stated, not shown: none, unlike real dopamine cells",
            measured=f"{span(omitted)} of the baseline rate, 0.75 to 1.25 s after CS1",
            criterion="0.85 to 1.15",
            checks=[near("rate", omitted, 1, 0.15)],
        ),
        Claim.judged(
            "4d",
            "After training, a surprise US evokes little",
            origin="added",
            paper="stated, not shown: a weak response, unlike real dopamine cells",
            measured=f"{span(surprise)} of the response before training",
            criterion="below 0.75",
            checks=[below("response", surprise, 0.75)],
        ),
        Claim.judged(
            "4e",
            "The response jumps to the cue, and does not drift there",
            origin="paper",
            paper="a jump, unlike temporal-difference models",
            measured=f"The tallest bump between CS1 and the US is {bump:.0%} of the response",
            criterion="4a's shift, with no bump above 20% in any 20 ms bin and 3 trials",
            checks=[*moved, below("bump", bump, 0.2)],
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, axes = style.panels(
        *(f"After phase {number}: {', '.join(names)}" for number, names in enumerate(PHASES, 1)),
        *(f"VTAp in phase {number}, last 10 trials" for number in (1, 2, 3)),
        *("Paired", "Unpaired", "Phase 2: a jump, not a drift"),
        columns=3,
    )
    paired = only(data, "paired")
    for phase, names in enumerate(PHASES, start=1):
        raster, bars = axes[phase - 1], axes[phase + 2]
        shown = {time: name for time, name in SHOWN.items() if name in names}
        responses.draw_raster(raster, data, f"phase{phase}", shown, GROUPS)
        counts = _late(paired, phase).histogram.mean("replica").sel(lag=slice(-0.5, 0.49))
        for time, name in shown.items():
            heights = counts.sel(cue=name)
            bars.bar(
                time + counts.lag, heights, 0.02, align="edge", color=_COLOURS[name], label=name
            )
        bars.set(xlabel="Time (s)", ylabel="Spikes in 20 ms", xlim=(-0.3, 2.7), ylim=(0, 170))
        style.legend(bars, "upper right" if phase == 3 else "upper left")
    for ax, condition in zip(axes[6:], ("paired", "unpaired"), strict=False):
        for name, colour in _COLOURS.items():
            response = only(data, condition).response.sel(cue=name).mean("replica")
            ax.plot(data.trial, response, color=colour, label=name, linewidth=1)
        ax.set(xlabel="Trial", ylabel="VTAp spikes in 20 ms", ylim=(0, 170))
        style.legend(ax, "lower left")
    _draw_jump(axes[-1], paired)
    return figure


def _draw_jump(ax: Any, paired: xr.Dataset) -> None:
    counts = paired.histogram.isel(trial=paired.phase == 2).mean("replica")
    around = [
        counts.sel(cue="CS1", lag=slice(-0.1, 0.49)),
        counts.sel(cue="US", lag=slice(-0.5, 0.09)),
    ]
    extent = -0.1, 1.1, float(counts.trial[-1]), float(counts.trial[0])
    image = ax.imshow(np.hstack(around), aspect="auto", extent=extent, cmap="Greys", vmin=0)
    ax.set(xticks=[0, 1], xticklabels=["CS1", "US"], ylabel="Trial")
    ax.figure.colorbar(image, ax=ax, label="VTAp spikes in 20 ms")


EXPERIMENT = Experiment(
    name="dopamine-shift",
    title="The dopamine response moves to the earliest cue (experiment 4)",
    method=(
        "Each spike of 100 cells (VTAp) releases dopamine, and there is no other reward. The US "
        "cells start with strong synapses onto them. Trials are 10 to 30 s apart: 100 with the US "
        "alone, 100 with CS1 about 1 s before it, and 100 with CS2 about 1 s before that. Three "
        "networks run, and the first runs again under each control: cues spread over the trial "
        "(unpaired), no release, and no trace. Omission and surprise are probed after phase 2, "
        "with the weights frozen."
    ),
    caption=(
        "The rasters are of the first network, and the rest are means over networks. Gaps vary "
        "between trials, so histograms are aligned on the nearest cue. The leading cue comes to "
        "set off a burst in all four groups, not in VTAp alone."
    ),
    run=run,
    claims=claims,
    draw=draw,
)
