"""This study's experiment with its settings open. Each replica is one run of the neuron."""

from typing import Any

import numpy as np

from distal.analysis import prediction_error
from distal.errors import ArgumentError
from distal.studies.encoding import neuron
from distal.studies.experiment import Progress
from distal.studies.runnable import Protocol, Setting
from distal.units import Hz, ms

_PAPER = neuron.PRESETS["paper"]


def _noise(
    settings: dict[str, Any], replicas: Any, seed: int, progress: Progress
) -> dict[str, Any]:
    columns = [
        settings["gain"].m,
        settings["lorenz_rate"].m_as(1 / ms),
        settings["tau"].m,
        settings["D"],
    ]
    if (settings["D"] < 0).any() or (settings["tau"].m <= 0).any():
        raise ArgumentError("D must not be negative, and tau must be positive.")
    drives = [neuron.Drive(*row) for row in np.hstack(columns).tolist()]
    sim, wanted = neuron.ramp_up(neuron.driven(seed, drives, replicas)), settings["intervals"]
    run = sim.run(
        settings["longest"],
        until=f"cell.spike_count > {wanted}",
        progress=lambda done: progress(max(done, sim["cell.spike_count"].min() / (wanted + 1))),
    )
    intervals = np.diff(neuron.spike_times(sim, wanted + 1))
    errors = [
        prediction_error(own) if done else np.nan
        for own, done in zip(intervals, run.stopped, strict=True)
    ]
    return {"npe": np.array(errors), "rate": (run.counts("cell")[:, 0] / run.elapsed).to(Hz)}


PROTOCOLS = (
    Protocol(
        "noise-curve",
        "The prediction error of a noisy Hodgkin-Huxley neuron's intervals; NaN if too few.",
        {
            "D": Setting(4.0, "noise intensity, in (uA/cm2)**2/ms; the variance is D tau"),
            "tau": Setting(float(_PAPER.tau) * ms, "the noise's time constant"),
            "gain": Setting(_PAPER.gain * neuron.DENSITY, "current for a Lorenz x of 1"),
            "lorenz_rate": Setting(1000 * _PAPER.rate * Hz, "Lorenz time units a second"),
            "intervals": Setting(neuron.INTERVALS, "intervals to collect"),
            "longest": Setting(1.0 * neuron.LONGEST, "time after which a run gives up"),
        },
        _noise,
    ),
)
