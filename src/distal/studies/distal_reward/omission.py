"""Ours, not the paper's: dopamine that dips when a predicted reward fails to come."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal import tasks
from distal.simulation import Record, Simulation
from distal.studies import style
from distal.studies.checks import above, below, near
from distal.studies.distal_reward import conditions, responses
from distal.studies.distal_reward import prediction_circuit as circuit
from distal.studies.distal_reward.conditions import SECONDS, listing, only, span
from distal.studies.experiment import Claim, Experiment, Progress
from distal.units import ms, mV, second, uM

GAPS = {"1 s": 1.0, "0.5 s": 0.5, "unpaired": 1.0, "no learning": 1.0}
"""From the cue to the US. The first two conditions are trained, and the others are controls."""
TRAINED, CONTROLS = list(GAPS)[:2], list(GAPS)[2:]
NETWORKS, PROBE_TRIALS = 3, 20
PROBES = {
    "predicted": (circuit.CUE, circuit.US),
    "omitted": (circuit.CUE, None),
    "surprise": (None, circuit.US),
}
BIN_MS = 20
EDGES = np.arange(-500, 2001, BIN_MS) / 1000
WINDOW_SECONDS = 0.1


def _probe(sim: Simulation, gap: Any, cue: Any, us: Any) -> tuple[Any, Any]:
    """The VTA's rate and the dopamine level, by (replica, time from the cue)."""
    probe = responses.frozen(sim)
    probe.record("vta.spikes", Record("dopamine.level", every=BIN_MS * ms))
    probe.run(1 * second)
    cues = {"cue": cue, "US": us}
    table = tasks.cue_sequence(
        probe, cues, readout="vta", trials=PROBE_TRIALS, interval=3 * second, gap=gap
    )
    onsets = responses.by_trial(table, "cue_time")
    counts = responses.histogram(probe.spikes("vta"), onsets, EDGES).mean(axis=1)
    recorded = probe.results()["dopamine"].dataset["level"]
    level = [
        np.interp(own[:, None] + EDGES[:-1], recorded.time, samples[:, 0]).mean(axis=0)
        for own, samples in zip(onsets, recorded.values, strict=True)
    ]
    return counts / (circuit.CELLS * BIN_MS / 1000), level


def run(seed: int, progress: Progress, trials: int = 120) -> xr.Dataset:
    networks = dict.fromkeys(GAPS, NETWORKS)
    sim, condition = conditions.side_by_side(circuit.network(), networks, seed, dt=circuit.STEP)
    sim.write("plastic.gain", 0 * mV / (uM * second), replicas=condition == "no learning")
    gap = np.array([GAPS[name] for name in condition]) * second
    table = tasks.cue_sequence(
        sim,
        {"cue": circuit.CUE, "US": circuit.US},
        readout="vta",
        trials=trials,
        interval=(4 * second, 6 * second),
        gap=gap,
        window=WINDOW_SECONDS * second,
        unpaired=condition == "unpaired",
        progress=progress,
    )
    rate, level = np.swapaxes([_probe(sim, gap, *pulses) for pulses in PROBES.values()], 0, 1)
    axes = "probe", "replica", "time"
    return xr.Dataset(
        {
            "response": (("replica", "trial"), responses.by_trial(table, "US")),
            "rate": (axes, rate, {"units": "Hz"}),
            "dopamine": (axes, level, {"units": "uM"}),
            "gap": ("replica", gap.magnitude, SECONDS),
        },
        coords={
            "probe": list(PROBES),
            "trial": np.arange(1, trials + 1),
            "time": ("time", EDGES[:-1], SECONDS),
            **conditions.labels(sim, condition),
        },
    )


def claims(data: xr.Dataset) -> list[Claim]:
    before, since = data.time < 0, (data.time - data.gap).round(3)
    due = data.rate.where((since >= 0) & (since < WINDOW_SECONDS)).mean("time")
    rate = due / data.rate.where(before).mean("time")
    level = (data.dopamine / data.dopamine.where(before).mean("time")).sel(probe="omitted")
    trained, omitted = data.condition.isin(TRAINED), rate.sel(probe="omitted")
    depth = 1 - level.min("time")[trained]
    lateness = (data.rate.sel(probe="omitted").idxmin("time") - data.gap)[trained]
    controls = {name: conditions.means(omitted)[name] for name in CONTROLS}
    naive = conditions.means(rate.sel(probe="surprise"))["no learning"] - 1
    surprise, predicted = (
        (rate.sel(probe=p)[trained] - 1) / naive for p in ("surprise", "predicted")
    )
    return [
        Claim.judged(
            "6b",
            "With delayed inhibition, dopamine dips when a predicted reward is left out",
            origin="added",
            paper="not in the paper, whose network has no dip",
            measured=(
                f"Firing falls to {span(omitted[trained])} of baseline, and is lowest "
                f"{span(1000 * lateness, '.0f')} ms after the trained time. Dopamine falls by "
                f"{span(depth, '.0%')}. Firing in controls: {listing(controls)}"
            ),
            criterion=(
                "in each network, firing below 0.6 and lowest within 100 ms of the trained time, "
                "and dopamine down 10%; controls above 0.85"
            ),
            checks=[
                below("firing", omitted[trained], 0.6),
                near("lateness", lateness, 0, 0.1),
                above("fall of dopamine", depth, 0.1),
                *(above(name, value, 0.85) for name, value in controls.items()),
            ],
        ),
        Claim.judged(
            "6c",
            "It still bursts at a surprise",
            origin="added",
            paper="not in the paper, whose network loses the burst",
            measured=(
                f"Of the untrained burst, a surprise US evokes {span(surprise, '.0%')} and a "
                f"predicted one {span(predicted, '.0%')}"
            ),
            criterion="in each network, above 80% and below 50%",
            checks=[above("surprise", surprise, 0.8), below("predicted", predicted, 0.5)],
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, axes = style.panels(
        *("Cue, then the US", "Cue alone: the US is left out", "The US alone: a surprise"),
        *("", "", ""),
        columns=3,
    )
    for name, colour in zip(GAPS, (style.BLUE, style.GREEN, style.ORANGE, style.GREY), strict=True):
        own, order = only(data, name).mean("replica"), 2 + (name in TRAINED)
        for k, probe in enumerate(PROBES):
            for ax, values in ((axes[k], own.rate), (axes[k + 3], own.dopamine)):
                ax.plot(data.time, values.sel(probe=probe), color=colour, label=name, zorder=order)
    for k, ax in enumerate(axes):
        values, label = (data.rate, "VTA rate (Hz)") if k < 3 else (data.dopamine, "Dopamine (µM)")
        ax.set(xlabel="Time from the cue (s)", ylabel=label, ylim=(0, 1.05 * float(values.max())))
    style.legend(axes[1], "upper right")
    return figure


EXPERIMENT = Experiment(
    name="omission",
    title="Ours, beyond the paper: a dip when the reward is left out",
    method=(
        "In a separate circuit, a cue starts a 1.5 s delay line whose dopamine-gated synapses "
        "excite 100 striatal cells, and these inhibit the 100 VTA cells that release dopamine. The "
        "US excites both. The delay line is built in; which part of it matters is learned, in 120 "
        "trials with the US 1 s or 0.5 s after the cue. In the controls the US comes 2 to 3 s "
        "from any cue (unpaired), or the gain is zero. Nothing excites the VTA at the cue, so this "
        "circuit does not show the shift of experiment 4."
    ),
    caption="Means over three networks and 20 probe trials, with the weights frozen.",
    run=run,
    claims=claims,
    draw=draw,
)
