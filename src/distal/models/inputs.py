"""Signals, noise and spike sources."""

from typing import Any

from distal import units
from distal.equations import Model
from distal.units import Hz, ms, second, uM


def ornstein_uhlenbeck(sigma: Any = 1.0, **parameters: Any) -> Model:
    """Coloured noise `x`, in the unit of `sigma`, which is its stationary standard deviation."""
    unit = units.split(sigma, "sigma")[1]
    return Model(
        f"dx/dt = (mean - x)/tau + sigma*sqrt(2/tau)*xi : {unit}",
        parameters={"sigma": sigma, "mean": 0 * sigma, "tau": 2 * ms},
        initial={"x": "mean"},
    ).replace(parameters=parameters)


def lorenz(**parameters: Any) -> Model:
    """The Lorenz (1963) system. `rate` is how fast its own time passes.

    Each replica starts at its own point near (1, 1, 20), which is not yet on the attractor.
    """
    return Model(
        """
        dx/dt = rate*sigma*(y - x) : 1
        dy/dt = rate*(x*(rho - z) - y) : 1
        dz/dt = rate*(x*y - beta*z) : 1
        """,
        parameters={"rate": 1 / second, "sigma": 10, "rho": 28, "beta": 8 / 3},
        initial={"x": "1 + randn()", "y": "1 + randn()", "z": "20 + randn()"},
        method="rk4",
    ).replace(parameters=parameters)


def dopamine(**parameters: Any) -> Model:
    """Extracellular dopamine `d`: a tonic level, plus a `phasic` part to which rewards add."""
    return Model(
        """
        dphasic/dt = -phasic/tau : uM
        d = tonic + phasic : uM
        """,
        parameters={"tonic": 0.002 * uM, "tau": 200 * ms},
    ).replace(parameters=parameters)


def poisson(rate: Any = 10 * Hz) -> Model:
    """Independent spikes, with probability rate * dt in each step. At most one fits in a step."""
    return Model(parameters={"rate": rate}, threshold="rand() < rate*dt")


def spike_source(times: Any) -> Model:
    """Spikes at given clock times: a list of times for each neuron, the same in every replica."""
    return Model(spike_times=times)
