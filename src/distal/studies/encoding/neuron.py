"""The Hodgkin-Huxley neuron under a Lorenz signal and coloured noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distal import models
from distal.network import Network
from distal.simulation import Simulation
from distal.units import cm2, ms, uA

DENSITY = uA / cm2
RAMP = 200 * ms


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


def simulation(seed: int, drives: Sequence[Drive], ids: Sequence[int]) -> Simulation:
    """A simulation of "cell", settled, with its signal at full strength."""
    cell = models.hodgkin_huxley(
        "gain*clip((t - onset)/ramp, 0, 1)*signal.x + noise.x",
        I=-2 * DENSITY,
        gain=0 * DENSITY,
        onset=0 * ms,
        ramp=RAMP,
    )
    net = Network()
    net.add("signal", models.lorenz(rate=0.1 / ms))
    net.add("noise", models.ornstein_uhlenbeck(0 * DENSITY))
    net.add("cell", cell)
    sim = Simulation(net, dt=0.05 * ms, seed=seed, replicas=ids)
    # 50 units of Lorenz time bring the signal onto its attractor, while the cell comes to rest.
    sim.run(500 * ms)
    sim["cell.onset"] = sim.t[:, None]
    sim["cell.gain"] = np.array([[drive.gain] for drive in drives]) * DENSITY
    sim["signal.rate"] = np.array([[drive.rate] for drive in drives]) / ms
    sim["noise.tau"] = np.array([[drive.tau] for drive in drives]) * ms
    sim["noise.sigma"] = np.array([[drive.sigma] for drive in drives]) * DENSITY
    # The ramp's corner rings the cell. In 'deep' that fires it in one noiseless run in 200, up to
    # 80 ms later, so as long again is left out.
    sim.run(2 * RAMP)
    sim["cell.spike_count"] = 0
    sim.record("cell.spikes")
    return sim
