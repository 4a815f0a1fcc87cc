"""The control for chaos: a random signal with the power spectrum of the Lorenz signal."""

from collections.abc import Sequence

import numpy as np

from distal import models
from distal.equations import Model
from distal.network import Network
from distal.simulation import Record, Simulation
from distal.studies.encoding.neuron import (
    ENOUGH_SPIKES,
    INTERVALS,
    Drive,
    column,
    driven,
    ramp_up,
)
from distal.studies.experiment import Progress
from distal.units import Floats, ms, second

SPACING = 0.015
"""Lorenz time between samples: about 50 to a turn, so straight lines join them well."""
SAMPLES = 2**18
_SAMPLES_AT_ONCE = 2**12


def same_spectrum(seed: int, runs: int) -> Floats:
    """Lorenz x with its Fourier phases redrawn, shaped (run, sample)."""
    net = Network()
    net.add("signal", models.lorenz(rate=1 / second))
    sim = Simulation(net, dt=SPACING / 3 * second, seed=seed, replicas=runs)
    sim.run(50 * second)
    sim.record(Record("signal.x", every=SPACING * second))
    sim.run(SAMPLES * SPACING * second)
    spectra = np.fft.rfft(sim.results()["signal"].dataset["x"].values[..., 0])
    # The first and last terms are real, and have no phase to draw.
    phases = sim.random("phases").uniform(0, 2 * np.pi, size=spectra.shape[1] - 2)
    spectra[:, 1:-1] *= np.exp(1j * phases)
    return np.fft.irfft(spectra)


def fire(seed: int, drives: Sequence[Drive], ids: Sequence[int], progress: Progress) -> Simulation:
    """Play the signals to the neuron until it has fired enough, or they run out."""
    signals = same_spectrum(seed, max(ids) + 1)
    player = Model("dx/dt = rate*slope : 1\nslope : 1", parameters={"rate": 0 / ms})
    sim = driven(seed, drives, ids, player)
    sim["signal.x"] = column(signals[ids, 0])
    began, gaps = sim.t, sim.on_grid([SPACING / own.rate for own in drives] * ms)
    waiting = np.ones(len(ids), dtype=bool)
    for first in range(0, SAMPLES - _SAMPLES_AT_ONCE, _SAMPLES_AT_ONCE):
        rows, last = np.flatnonzero(waiting), first + _SAMPLES_AT_ONCE
        slopes = np.diff(signals[sim.replicas[rows], first : last + 1]) / SPACING
        after = (gaps[rows, None] * np.arange(_SAMPLES_AT_ONCE)).reshape(-1)
        sim.schedule(
            "signal.slope", set=slopes.ravel(), after=after, replicas=rows.repeat(_SAMPLES_AT_ONCE)
        )
        if first == 0:
            ramp_up(sim)
        sim.run(sim.on_grid(waiting * (began + last * gaps - sim.t)), until=ENOUGH_SPIKES)
        counts = sim["cell.spike_count"][:, 0]
        progress(float(counts.min()) / (INTERVALS + 1))
        if not (waiting := counts <= INTERVALS).any():
            break
    return sim
