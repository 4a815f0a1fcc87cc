"""Fig. 2: with equal input one population wins, and stays active once the input ends."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal import models
from distal.simulation import Record
from distal.studies import style
from distal.studies.checks import above, below, between
from distal.studies.decision.common import draw_phase_plane, phase_planes
from distal.studies.experiment import Claim, Experiment, Progress
from distal.tasks import TwoChoice
from distal.units import Hz, ms, nA, second

TRIALS, DRAWN = 1200, 10
ONSET, OFFSET, END, CURRENT = 0.5, 1.5, 3.0, 0.020
PERIODS = [
    (ONSET * second, 0),
    ((OFFSET - ONSET) * second, CURRENT * nA),
    ((END - OFFSET) * second, 0),
]
SAMPLE_MS, WINDOW_MS, SPLIT_HZ = 2, 50, 10


def run(seed: int, progress: Progress) -> xr.Dataset:
    every = SAMPLE_MS * ms
    records = [Record(f"circuit.count_{side}", every=every) for side in "ab"]
    records += [Record(f"circuit.s_{side}", every=every) for side in "ab"]
    task = TwoChoice(seed=seed, replicas=TRIALS, record=records)
    choices = task.trial(PERIODS)
    samples = task.sim.results()["circuit"]
    counts, gates = (
        np.concatenate([samples[f"{name}_{side}"] for side in "ab"], axis=2)
        for name in ("count", "s")
    )
    lag = WINDOW_MS // SAMPLE_MS
    rates, times = (
        (counts[:, lag:] - counts[:, :-lag]) * 1000 / WINDOW_MS,
        samples.time.values[lag:],
    )
    apart = (abs(rates[..., 0] - rates[..., 1]) > SPLIT_HZ) & (times > ONSET)
    split = np.where(apart.any(axis=1), times[apart.argmax(axis=1)] - ONSET, np.inf)
    trials = xr.Dataset(
        {
            "chose_a": ("trial", choices.chose_a),
            "decided": ("trial", choices.decided),
            "split": ("trial", split),
            "resting_rate": ("trial", rates[:, (times > 0.3) & (times <= ONSET)].mean(axis=(1, 2))),
            "final_rate": (("trial", "option"), choices.rates.m_as(Hz)),
            "rate": (("example", "time", "option"), rates[:DRAWN]),
            "gate": (("example", "time", "option"), gates[:DRAWN, lag:]),
        },
        coords={"time": times, "option": ["A", "B"]},
    )
    cases = {on: {"stimulus_a": on * nA, "stimulus_b": on * nA} for on in (CURRENT, 0.0)}
    return trials.merge(phase_planes(models.decision_circuit(), cases))


def claims(data: xr.Dataset) -> list[Claim]:
    split, share = 1000 * np.median(data.split.values), float(data.chose_a.mean())
    decided, rest = float(data.decided.mean()), float(data.resting_rate.mean())
    final = data.final_rate.where(data.decided)
    winner, loser = float(final.max("option").mean()), float(final.min("option").mean())
    return [
        Claim.judged(
            "winner-take-all",
            "With equal inputs, noise picks one winner",
            origin="paper",
            paper="the rates split about 500 ms after onset",
            measured=f"median {split:.0f} ms; A wins {share:.1%} of {data.sizes['trial']} trials",
            criterion="median from 460 to 600 ms; A wins 40 to 60%",
            checks=[between("median split", split, 460, 600), between("A wins", share, 0.4, 0.6)],
        ),
        Claim.judged(
            "persistence",
            "The choice outlasts the stimulus",
            origin="paper",
            paper="the winner stays active; the loser is near rest",
            measured=(
                f"{decided:.1%} decided at 3 s; winner {winner:.1f} Hz, loser {loser:.2f} Hz, "
                f"rest {rest:.2f} Hz"
            ),
            criterion="over 92%; winner 38 to 41 Hz, loser under 0.3, rest 1.25 to 1.45",
            checks=[
                above("decided", decided, 0.92),
                between("winner", winner, 38, 41),
                below("loser", loser, 0.3),
                between("rest", rest, 1.25, 1.45),
            ],
        ),
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (rates, during, after) = style.panels("Rates", "During the stimulus", "After it")
    rates.axvspan(ONSET, OFFSET, color="0.93")
    for side, (colour, label) in enumerate(((style.GREY, "loser"), (style.BLUE, "winner"))):
        order = np.where(data.chose_a.values[:DRAWN], 1 - side, side)
        lines = rates.plot(data.time, data.rate.values[range(DRAWN), :, order].T, colour, lw=0.7)
        lines[0].set_label(label)
    rates.set(xlabel="Time (s)", ylabel="Rate (Hz)")
    style.legend(rates, "upper left")
    for ax, case, span in ((during, CURRENT, (ONSET, OFFSET)), (after, 0.0, (OFFSET, END))):
        for gates, chose_a in zip(data.gate.sel(time=slice(*span)), data.chose_a, strict=False):
            ax.plot(*gates.values.T, color=style.GREEN if chose_a else style.PINK, lw=0.6)
        draw_phase_plane(ax, data, case, legend=ax is after)
        ax.set(xlim=(-0.02, 0.8), ylim=(-0.02, 0.8))
    return figure


EXPERIMENT = Experiment(
    name="memory",
    title="Winner-take-all and memory (Fig. 2)",
    method=(
        f"Both populations get {CURRENT} nA from {ONSET} to {OFFSET} s of a 3 s trial, in "
        f"{TRIALS} trials. The paper's current is lost; this one matches its timing. The rates "
        f"have split when their means over the last {WINDOW_MS} ms differ by {SPLIT_HZ} Hz."
    ),
    caption=(
        f"The first {DRAWN} trials. Over the nullclines, paths are green where A wins and pink "
        "where B does."
    ),
    run=run,
    claims=claims,
    draw=draw,
)
