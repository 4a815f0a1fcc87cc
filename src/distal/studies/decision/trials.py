"""The circuit, and the single-stimulus trial that the experiments share."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal import models
from distal.network import Network
from distal.simulation import Simulation
from distal.units import Floats, Hz, ms, nA

READOUT = 100 * ms
DECISIVE_LEAD = 8 * Hz


class Choices(NamedTuple):
    chose_a: NDArray[np.bool_]
    decided: NDArray[np.bool_]


def simulation(seed: int, replicas: int | Iterable[int]) -> Simulation:
    """One circuit a replica. While `reading` is 1, `lead` gathers the mean of rate_a - rate_b."""
    circuit = models.decision_circuit()
    circuit = circuit.replace(
        equations=circuit.equations + "\ndlead/dt = reading*(rate_a - rate_b)/readout : Hz",
        parameters={"reading": 0, "readout": READOUT},
    )
    net = Network()
    net.add("circuit", circuit)
    return Simulation(net, dt=0.1 * ms, seed=seed, replicas=replicas)


def input_current(weights: Floats) -> Any:
    """30 Hz through 1000 synapses of 5.5 or 0.5 nS, of which the fraction `weights` is strong."""
    microsiemens = 5.5 * weights + 0.5 * (1 - weights)
    return 5.2e-4 * 30 * microsiemens * nA


def run_trial(sim: Simulation, weights: Floats) -> Choices:
    """A 2 s trial with the stimulus on from 0.5 to 1 s. `weights` is (replica, [A, B])."""
    sim.reset()
    sim["circuit.reading"] = 0
    sim.run(500 * ms)
    for currents, duration in ((input_current(weights), 500 * ms), (0 * weights, 900 * ms)):
        sim["circuit.stimulus_a"], sim["circuit.stimulus_b"] = currents[:, :1], currents[:, 1:]
        sim.run(duration)
    sim["circuit.reading"] = 1
    sim.run(READOUT)
    lead = sim["circuit.lead"][:, 0]
    return Choices(lead.magnitude > 0, abs(lead) > DECISIVE_LEAD)
