"""The network of the paper: 800 excitatory and 200 inhibitory cells, with 100 targets each."""

import math

import numpy as np

from distal import models
from distal.equations import Synapse
from distal.network import FixedOutdegree, Network
from distal.units import ms, mV, uM

EXCITATORY, INHIBITORY = 800, 200
REWARD = 0.5 * uM
_TRACE_DECAY = 0.95


def network() -> Network:
    """Populations "cells" and "dopamine"; projections "plastic" and "inhibitory"."""
    counts, kinds = [EXCITATORY, INHIBITORY], (models.regular_spiking(), models.fast_spiking())
    which = np.repeat([0, 1], counts)
    a, d = ([kind.parameters[name] for kind in kinds] for name in "ad")
    cell = models.izhikevich(a=[a[k] for k in which], d=[d[k] for k in which], noise=6.5 * mV)
    # A pairing one step apart is worth the full amplitude, though its trace has decayed once.
    window = -1 / math.log(_TRACE_DECAY) * ms
    rule = models.dopamine_stdp(a_plus=1 / _TRACE_DECAY, tau_plus=window, tau_minus=window)
    inhibition = Synapse(on_pre="drive_post -= 1*mV")

    net = Network()
    cells = net.add("cells", cell, size=sum(counts))
    net.add("dopamine", models.dopamine())
    net.connect("plastic", cells[:EXCITATORY], cells, rule, FixedOutdegree(100))
    net.connect(
        "inhibitory", cells[EXCITATORY:], cells[:EXCITATORY], inhibition, FixedOutdegree(100)
    )
    return net
