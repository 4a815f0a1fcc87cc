"""The reaction-time motion task, with the circuit of Wong and Wang (2006)."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from distal import analysis, models
from distal.studies import style
from distal.studies.checks import between, near
from distal.studies.decision.common import listed
from distal.studies.experiment import Claim, Experiment, Progress
from distal.tasks import TwoChoice
from distal.tasks.two_choice import COUPLING
from distal.units import nA

COHERENCES, TRIALS = np.array([0, 3.2, 6.4, 12.8, 25.6, 51.2]), 2000
EXPECTED_MS = np.array([632, 623, 582, 490, 364, 256])
"""Mean decision times from a separate simulation of this model."""
# Means over the 6149 trials of Roitman and Shadlen (2002), J Neurosci 22(21):9475.
MONKEY_ACCURACY = np.array([0.500, 0.642, 0.777, 0.941, 0.995, 1.000])
MONKEY_MS = np.array([826, 820, 775, 684, 543, 423])


def run(seed: int, progress: Progress) -> xr.Dataset:
    coherence = np.repeat(COHERENCES, TRIALS)
    task = TwoChoice(models.wong_wang_circuit(), seed=seed, replicas=len(coherence))
    trials = task.reaction_time(COUPLING * 30 * (1 + np.outer(coherence / 100, [1, -1])) * nA)
    columns = {name: trials[name].to_numpy().reshape(-1, TRIALS) for name in trials}
    return xr.Dataset(
        {name: (("coherence", "trial"), values) for name, values in columns.items()},
        coords={"coherence": COHERENCES},
    )


def _fit(data: xr.Dataset) -> analysis.ChoiceFit:
    trials = data.to_dataframe().reset_index().query("decided")
    return analysis.fit_choices(trials["coherence"], trials["chose_a"])


def _mean_ms(data: xr.Dataset) -> tuple[np.ndarray, float]:
    """The mean decision times, and the one delay that brings them closest to the monkeys'."""
    times = 1000 * data.time.mean("trial").values
    return times, float((MONKEY_MS - times).mean())


def claims(data: xr.Dataset) -> list[Claim]:
    (threshold, shape), (times, delay) = _fit(data).psychometric["estimate"], _mean_ms(data)
    return [
        Claim.judged(
            "reaction-time",
            "With the 2006 couplings and nothing fitted, accuracy and speed resemble monkeys'",
            origin="added",
            paper="not in the paper; monkeys have threshold 7.39% and shape 1.29",
            measured=(
                f"threshold {threshold:.2f}%, shape {shape:.2f}; times {listed(times, '.0f')} ms, "
                f"within {abs(times + delay - MONKEY_MS).max():.0f} ms of the monkeys' once "
                f"{delay:.0f} ms is added; {float(data.decided.mean()):.1%} decided"
            ),
            criterion=f"threshold from 5.2 to 7.5%; within 30 ms of {listed(EXPECTED_MS, 'd')}",
            checks=[
                between("threshold", threshold, 5.2, 7.5),
                *(
                    near(f"time at {coherence:g}%", time, expected, 30)
                    for coherence, time, expected in zip(
                        COHERENCES, times, EXPECTED_MS, strict=True
                    )
                ),
            ],
        )
    ]


def draw(data: xr.Dataset) -> Figure:
    figure, (accuracy, speed) = style.panels("Accuracy", "Reaction time")
    curve, (times, delay) = _fit(data).curves(np.linspace(0, 51.2, 400)), _mean_ms(data)
    accuracy.plot(curve["strength"], curve["weibull_accuracy"], color=style.BLUE)
    accuracy.plot(COHERENCES, data.chose_a.mean("trial"), "o", color=style.BLUE, label="circuit")
    speed.plot(COHERENCES, times + delay, "o-", color=style.BLUE, label=f"circuit + {delay:.0f} ms")
    errors = data.time.where(~data.chose_a)
    slow = (1000 * errors.mean("trial") + delay).where(errors.count("trial") >= 10)
    speed.plot(COHERENCES, slow, "o:", color=style.ORANGE, label="its errors alone")
    for ax, monkeys, label, where in (
        (accuracy, MONKEY_ACCURACY, "Share correct", "lower right"),
        (speed, MONKEY_MS, "Mean (ms)", "lower left"),
    ):
        ax.plot(COHERENCES, monkeys, "s", color="black", markerfacecolor="none", label="monkeys")
        ax.set_xscale("symlog", linthresh=3.2, linscale=0.4)
        ax.set_xticks(COHERENCES, [f"{value:g}" for value in COHERENCES])
        ax.set(xlabel="Coherence (%)", ylabel=label, xlim=(-0.5, 60))
        style.legend(ax, where)
    return figure


EXPERIMENT = Experiment(
    name="reaction-time",
    title="The reaction-time task (Wong and Wang 2006)",
    method=(
        "After 0.5 s of rest the populations get 0.0156 nA times 1 plus or minus the coherence, "
        "until a rate's mean over 50 ms, checked every 5 ms, exceeds 15 Hz. Each coherence gets "
        f"{TRIALS} trials, and accuracy is fitted with a Weibull curve."
    ),
    caption="Squares are the means of two monkeys, from Roitman and Shadlen (2002).",
    run=run,
    claims=claims,
    draw=draw,
)
