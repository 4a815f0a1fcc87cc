"""Pavlovian conditioning: in a stream of stimuli, some are followed by a reward."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from distal.errors import require_choice, require_count
from distal.simulation import Simulation
from distal.tasks.ports import Input, Output, Pulse, Readout
from distal.tasks.timing import Clock
from distal.tasks.trials import Progress, counted, named, replica_mask, table
from distal.units import ms, second

# Trials are scheduled this many at a time: few calls, and a schedule that stays small.
_BLOCK = 500


def pavlovian(
    sim: Simulation,
    stimuli: Mapping[str, Pulse],
    *,
    rewarded: str | Iterable[str],
    reward: Pulse,
    readout: Readout | str,
    trials: int,
    interval: Any = (100 * ms, 300 * ms),
    delay: Any = (0 * second, 1 * second),
    window: Any = 20 * ms,
    yoked: Any = False,
    progress: Progress = None,
) -> pd.DataFrame:
    """Show one stimulus a trial, chosen at random. The defaults are those of Izhikevich (2007).

    Args:
        rewarded: The name, or names, of the stimuli that a reward follows.
        interval: From one stimulus to the next: a time, or a pair to draw between.
        delay: From a stimulus to its reward, in the same form. Later trials may come first.
        window: How long the response is counted for, from the stimulus on.
        yoked: Which replicas get the same number of rewards, but after trials picked at random.

    Returns:
        Columns `replica`, `trial`, `time`, `stimulus`, `response` (spikes), `rewarded` and
        `reward_time`. Times are in seconds.
    """
    clock, trials = Clock(sim), require_count(trials, "trials")
    inputs = {n: Input(sim, p, f"The stimulus {n}") for n, p in named(stimuli, "stimuli").items()}
    chosen = (
        list(rewarded) if np.iterable(rewarded) and not isinstance(rewarded, str) else [rewarded]
    )
    earns = np.isin(list(inputs), [require_choice(name, inputs, "stimulus") for name in chosen])
    dopamine, counting = Input(sim, reward, "The reward"), clock.one(window, "window")
    intervals, delays = clock.span(interval, "interval", counting), clock.span(delay, "delay")
    yoked, output = (
        replica_mask(yoked, clock.replicas, "yoked"),
        Output(sim, readout, "The readout"),
    )

    # One draw a trial, so that two calls of n trials equal one call of 2n.
    draws = sim.random("pavlovian")
    which, length, wait, order = np.stack([draws.uniform(size=4).T for _ in range(trials)], axis=1)
    shown, lengths, waits = (which * len(inputs)).astype(int), intervals.at(length), delays.at(wait)
    paid = earns[shown]
    paid = np.where(yoked, np.take_along_axis(paid, order.argsort(axis=0), axis=0), paid)
    onsets = clock.now() + lengths.cumsum(axis=0) - lengths

    responses, window = np.zeros_like(shown), clock.time(counting)
    for trial in counted(trials, progress):
        if trial % _BLOCK == 0:
            block = slice(trial, trial + _BLOCK)
            after = onsets[block] - onsets[trial]
            for number, stimulus in enumerate(inputs.values()):
                due = np.nonzero(shown[block] == number)
                stimulus.give(after[due], due[1])
            due = np.nonzero(paid[block])
            dopamine.give((after + waits[block])[due], due[1])
        responses[trial] = output.total(sim.run(window))
        sim.run(clock.time(lengths[trial] - counting))
    return table(
        {
            "time": clock.seconds(onsets),
            "stimulus": np.array(list(inputs), dtype=object)[shown],
            "response": responses,
            "rewarded": paid,
            "reward_time": np.where(paid, clock.seconds(onsets + waits), np.nan),
        }
    )
