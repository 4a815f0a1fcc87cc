"""The network of the paper: 800 excitatory and 200 inhibitory cells, with 100 targets each."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal import models
from distal.equations import Synapse
from distal.network import FixedOutdegree, Network
from distal.simulation import Simulation
from distal.tasks import Pulse
from distal.units import Floats, ms, mV, uM

EXCITATORY, INHIBITORY = 800, 200
CELLS = EXCITATORY + INHIBITORY
REWARD, STIMULUS = 0.5 * uM, 40 * mV
_TRACE_DECAY = 0.95


def rule() -> Synapse:
    # A pairing one step apart is worth the full amplitude, though its trace has decayed once.
    window = -1 / math.log(_TRACE_DECAY) * ms
    return models.dopamine_stdp(a_plus=1 / _TRACE_DECAY, tau_plus=window, tau_minus=window)


def network(plastic: Synapse | None = None) -> Network:
    """Populations "cells" and "dopamine"; projections "plastic" and "inhibitory"."""
    counts, kinds = [EXCITATORY, INHIBITORY], (models.regular_spiking(), models.fast_spiking())
    which = np.repeat([0, 1], counts)
    a, d = ([kind.parameters[name] for kind in kinds] for name in "ad")
    cell = models.izhikevich(a=[a[k] for k in which], d=[d[k] for k in which], noise=6.5 * mV)
    inhibition = Synapse(on_pre="drive_post -= 1*mV")

    net = Network()
    cells = net.add("cells", cell, size=CELLS)
    net.add("dopamine", models.dopamine())
    net.connect("plastic", cells[:EXCITATORY], cells, plastic or rule(), FixedOutdegree(100))
    net.connect(
        "inhibitory", cells[EXCITATORY:], cells[:EXCITATORY], inhibition, FixedOutdegree(100)
    )
    return net


def stimulus(neurons: Any, amount: Any = STIMULUS, lags: Any = None) -> Pulse:
    return Pulse("cells.drive", amount, neurons, lags=lags)


def reward(factors: Any = 1.0) -> Pulse:
    """The paper's reward, times one factor or one a replica."""
    return Pulse("dopamine.phasic", np.reshape(factors, (-1, 1)) * REWARD)


def groups(size: int, *names: str) -> dict[str, range]:
    """Disjoint sets of excitatory cells. The wiring is random, so neighbours are a random set."""
    return {name: range(k * size, (k + 1) * size) for k, name in enumerate(names)}


def ends(sim: Simulation) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The source and target cell of each plastic synapse, by (replica, synapse)."""
    synapses = sim.synapses("plastic")
    pre, post = (synapses[end].to_numpy().reshape(len(sim.replicas), -1) for end in ("pre", "post"))
    return pre, post


def between(sim: Simulation, sources: range, targets: range) -> NDArray[np.bool_]:
    pre, post = ends(sim)
    return np.asarray(np.isin(pre, sources) & np.isin(post, targets))


def weights(sim: Simulation) -> Floats:
    """In mV, by (replica, synapse)."""
    return np.array(sim["plastic.w"].m_as(mV))
