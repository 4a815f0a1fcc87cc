"""The Hodgkin-Huxley neuron: alone, and under a signal and coloured noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distal import models
from distal.equations import Model
from distal.network import Network
from distal.simulation import Simulation
from distal.units import Floats, cm2, ms, second, uA

DENSITY = uA / cm2
RAMP = 200 * ms
INTERVALS = 2000
# Stopping on a count, not a time, gives every noise level the same number of neighbours.
ENOUGH_SPIKES = f"cell.spike_count > {INTERVALS}"
LONGEST = 20_000 * second


@dataclass(frozen=True)
class Drive:
    """The inputs of one replica, in uA/cm2 and ms."""

    gain: float
    rate: float
    """Lorenz time units in a millisecond."""
    tau: float
    intensity: float = 0.0
    """D, in d eta = -eta/tau dt + sqrt(2 D) dW."""

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.intensity * self.tau))


PRESETS = {"paper": Drive(0.5, 0.001, 2), "deep": Drive(0.9, 0.003, 10)}


def drive(preset: str, intensity: float, *, signal: bool = True) -> Drive:
    return replace(PRESETS[preset], intensity=intensity, gain=PRESETS[preset].gain * signal)


def noise_label(intensity: Any, sigma: Any) -> str:
    """Conventions for D differ between papers, so sigma always stands beside it."""
    return f"D = {float(intensity):g} (sigma {float(sigma):.2g})"


def column(values: Any) -> Floats:
    """One value for each replica, as `Simulation` takes them."""
    return np.asarray(values, dtype=float)[:, None]


def quiet(replicas: int) -> Simulation:
    """The neuron "cell" at rest with no input, at a fine step. Nothing in it is random."""
    net = Network()
    net.add("cell", models.hodgkin_huxley())
    return Simulation(net, dt=0.01 * ms, seed=0, replicas=replicas, record="cell.spikes")


def driven(
    seed: int, drives: Sequence[Drive], ids: Sequence[int], signal: Model | None = None
) -> Simulation:
    """The neuron "cell" at rest, at the moment when its noise and its signal's ramp begin."""
    cell = models.hodgkin_huxley(
        "gain*clip((t - onset)/ramp, 0, 1)*signal.x + noise.x",
        I=-2 * DENSITY,
        gain=0 * DENSITY,
        onset=0 * ms,
        ramp=RAMP,
    )
    net = Network()
    net.add("signal", signal or models.lorenz(rate=0.1 / ms))
    net.add("noise", models.ornstein_uhlenbeck(0 * DENSITY))
    net.add("cell", cell)
    sim = Simulation(net, dt=0.05 * ms, seed=seed, replicas=ids)
    # 50 units of Lorenz time bring the signal onto its attractor, while the cell comes to rest.
    sim.run(500 * ms)
    sim["cell.onset"] = sim.t[:, None]
    sim["cell.gain"] = column([own.gain for own in drives]) * DENSITY
    sim["signal.rate"] = column([own.rate for own in drives]) / ms
    sim["noise.tau"] = column([own.tau for own in drives]) * ms
    sim["noise.sigma"] = column([own.sigma for own in drives]) * DENSITY
    return sim


def ramp_up(sim: Simulation) -> Simulation:
    """Bring the signal to full strength, and only then count and record spikes."""
    # The ramp's corner rings the cell. In 'deep' that fires it in one noiseless run in 200, up to
    # 80 ms later, so as long again is left out.
    sim.run(2 * RAMP)
    sim["cell.spike_count"] = 0
    sim.record("cell.spikes")
    return sim


def spike_times(sim: Simulation, width: int) -> Floats:
    """Seconds, shaped (replica, spike) and padded with NaN."""
    spikes, times = sim.spikes("cell"), np.full((len(sim.replicas), width), np.nan)
    times[spikes["replica"], spikes.groupby("replica").cumcount()] = spikes["time"]
    return times
