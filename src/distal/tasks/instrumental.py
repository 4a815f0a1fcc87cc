"""Instrumental conditioning: the network answers a stimulus, and one answer earns a reward."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from distal.errors import ArgumentError, require_choice, require_count
from distal.simulation import Simulation
from distal.tasks.ports import Input, Output, Pulse, Readout
from distal.tasks.timing import Clock, Integers
from distal.tasks.trials import Progress, counted, named, replica_mask, table, winners
from distal.units import ms, second

_COLUMNS = ("time", "target", "answer", "correct", "rewarded", "reward_time")


def instrumental(
    sim: Simulation,
    stimulus: Pulse,
    answers: Mapping[str, Readout | str],
    *,
    target: str | Iterable[str],
    reward: Pulse,
    trials: int,
    interval: Any = 10 * second,
    delay: Any = (0 * second, 1 * second),
    window: Any = 20 * ms,
    yoked: Any = False,
    yoked_chance: float = 0.65,
    progress: Progress = None,
) -> pd.DataFrame:
    """The group that fires most is the answer; a tie is none. Defaults are Izhikevich's (2007).

    Args:
        target: The answer that earns the reward, or one for each trial, as in a reversal.
        interval: From one stimulus to the next: a time, or a pair to draw between.
        delay: From the window's end to the reward. With a pair, a clear answer is paid sooner:
            the delay runs from the first time to the second as runner-up / winner goes from 0 to 1.
        window: How long spikes are counted for, from the stimulus on.
        yoked: Which replicas are rewarded whatever they answer: on a fraction `yoked_chance` of
            the trials, at a uniform delay.

    Returns:
        Columns `replica`, `trial`, `time`, each group's spikes under its name, `target`, `answer`
        (missing for a tie), `correct`, `rewarded` and `reward_time`. Times are in seconds.
    """
    clock, trials = Clock(sim), require_count(trials, "trials")
    answers = named(answers, "answers", least=2, taken=_COLUMNS)
    targets = _targets(target, list(answers), trials)
    cue, dopamine = Input(sim, stimulus, "The stimulus"), Input(sim, reward, "The reward")
    counting, yoked = clock.one(window, "window"), replica_mask(yoked, clock.replicas, "yoked")
    intervals, delays = clock.span(interval, "interval", counting), clock.span(delay, "delay")
    if not isinstance(yoked_chance, numbers.Real) or not 0 <= float(yoked_chance) <= 1:
        raise ArgumentError(f"yoked_chance must be from 0 to 1, but got {yoked_chance!r}.")
    outputs = [Output(sim, readout, f"The answer {name}") for name, readout in answers.items()]

    draws, rows = sim.random("instrumental"), []
    for trial in counted(trials, progress):
        onset, (length, luck, wait) = clock.now(), draws.uniform(size=3).T
        cue.give()
        run = sim.run(clock.time(counting))
        spikes = np.stack([output.total(run) for output in outputs], axis=1)
        answer = np.where(winners(spikes).sum(axis=1) == 1, spikes.argmax(axis=1), -1)
        paid = np.where(yoked, luck < yoked_chance, answer == targets[trial])
        runner_up, winner = np.sort(spikes, axis=1).T[-2:]
        waits = delays.at(np.where(yoked, wait, runner_up / np.maximum(winner, 1)))
        dopamine.give(waits[paid], np.flatnonzero(paid))
        sim.run(clock.time(intervals.at(length) - counting))
        rows.append((onset, spikes, answer, paid, onset + counting + waits))

    onset, spikes, answer, paid, due = map(np.array, zip(*rows, strict=True))
    labels = np.array([*answers, None], dtype=object)
    return table(
        {
            "time": clock.seconds(onset),
            **{name: spikes[..., number] for number, name in enumerate(answers)},
            "target": np.broadcast_to(labels[targets, None], answer.shape),
            "answer": labels[answer],
            "correct": answer == targets[:, None],
            "rewarded": paid,
            "reward_time": np.where(paid, clock.seconds(due), np.nan),
        }
    )


def _targets(target: Any, answers: list[str], trials: int) -> Integers:
    single = isinstance(target, str) or not np.iterable(target)
    names = [target] * trials if single else list(target)
    if len(names) != trials:
        raise ArgumentError(
            f"target has {len(names)} names for {trials} trials. Give one name, or one a trial."
        )
    return np.array([answers.index(require_choice(name, answers, "answer")) for name in names])
