"""A fixed order of cues in each trial, and the response to each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from distal.errors import ArgumentError, require_count
from distal.simulation import Simulation
from distal.tasks.ports import Input, Output, Pulse, Readout
from distal.tasks.timing import Clock
from distal.tasks.trials import Progress, counted, named, replica_mask, table
from distal.units import ms, second


def cue_sequence(
    sim: Simulation,
    cues: Mapping[str, Pulse | None],
    *,
    readout: Readout | str,
    trials: int,
    interval: Any = (10 * second, 30 * second),
    gap: Any = (750 * ms, 1250 * ms),
    window: Any = 20 * ms,
    unpaired: Any = False,
    progress: Progress = None,
) -> pd.DataFrame:
    """Give the cues in order in every trial. The defaults are those of Izhikevich (2007).

    Args:
        cues: A cue may be a reward. `None` leaves one out, and still counts the spikes at its time.
        interval: From one trial's start to the next: a time, or a pair to draw between.
        gap: From one cue to the next, in the same form.
        window: How long each response is counted for, from its cue on.
        unpaired: Which replicas get the cues spread evenly over the trial instead.

    Returns:
        Columns `replica` and `trial`, and for each cue the spikes under its name and its time in
        seconds under `<name>_time`.
    """
    clock, trials = Clock(sim), require_count(trials, "trials")
    cues = named(cues, "cues", taken=[f"{name}_time" for name in named(cues, "cues")])
    inputs = [None if p is None else Input(sim, p, f"The cue {n}") for n, p in cues.items()]
    counting, count = clock.one(window, "window"), len(cues)
    intervals, gaps = clock.span(interval, "interval", counting), clock.span(gap, "gap", counting)
    if ((count - 1) * gaps.most + counting > intervals.least).any():
        raise ArgumentError(
            f"{count} cues with a gap of {gap} do not fit in an interval of {interval}. "
            "Lengthen the interval, or shorten the gap."
        )
    unpaired = replica_mask(unpaired, clock.replicas, "unpaired")
    output, draws = Output(sim, readout, "The readout"), sim.random("cue_sequence")

    onsets, responses = np.zeros((2, count, trials, clock.replicas), dtype=np.int64)
    for trial in counted(trials, progress):
        fractions = draws.uniform(size=count).T
        length = intervals.at(fractions[0])
        waits = np.where(unpaired, length // count, gaps.at(fractions[1:]))
        for number, wait in enumerate([*waits, length - waits.sum(axis=0)]):
            onsets[number, trial] = clock.now()
            if cue := inputs[number]:
                cue.give()
            responses[number, trial] = output.total(sim.run(clock.time(counting)))
            sim.run(clock.time(wait - counting))
    times = {f"{name}_time": clock.seconds(onsets[number]) for number, name in enumerate(cues)}
    return table(dict(zip(cues, responses, strict=True)) | times)
