"""Every ready model, and networks that hold them all."""

import distal as dl
from distal import models
from distal.units import cm2, mS, ms, mV, nS, pA

CELLS = {
    "decision_circuit": models.decision_circuit(),
    "dopamine": models.dopamine(),
    "fast_spiking": models.fast_spiking(),
    "hodgkin_huxley": models.hodgkin_huxley(alpha_conductance=True),
    "izhikevich": models.izhikevich(),
    "leaky_integrate_and_fire": models.leaky_integrate_and_fire(),
    "lorenz": models.lorenz(),
    "michaelis_menten_dopamine": models.michaelis_menten_dopamine(),
    "ornstein_uhlenbeck": models.ornstein_uhlenbeck(),
    "poisson": models.poisson(),
    "regular_spiking": models.regular_spiking(),
    "spike_source": models.spike_source([[3, 7] * ms]),
    "wong_wang_circuit": models.wong_wang_circuit(),
}
# Each with the population that it acts on.
SYNAPSES = {
    "alpha_synapse": (models.alpha_synapse(0.1 * mS / cm2), "hodgkin_huxley"),
    "cascade_stdp": (models.cascade_stdp(), "izhikevich"),
    "dopamine_stdp": (models.dopamine_stdp(), "izhikevich"),
    "gap_junction": (models.gap_junction("current", 1 * nS), "coupled"),
    "short_term_synapse": (models.short_term_synapse("drive", 1 * mV), "izhikevich"),
    "static_synapse": (models.static_synapse("drive", 1 * mV), "izhikevich"),
    "stdp": (models.stdp("drive", 1 * mV, 2 * mV), "izhikevich"),
    "unreliable_synapse": (models.unreliable_synapse("drive", 1 * mV, 0.5), "izhikevich"),
}


def unconnected(size, names=CELLS):
    net = dl.Network()
    for name in names:
        net.add(name, CELLS[name], size=1 if name in ("dopamine", "spike_source") else size)
    return net


def connected(size):
    net = unconnected(size, ["dopamine", "hodgkin_huxley", "izhikevich"])
    net.add("coupled", dl.Model("dv/dt = current/(200*pF) : mV\ncurrent : pA"), size=size)
    for name, (synapse, target) in SYNAPSES.items():
        net.connect(name, "izhikevich", target, synapse, dl.FixedOutdegree(2))
    return net


def ring(count, size):
    """Populations of one kind that differ in their size, and each excite the next."""
    net = dl.Network()
    cell = models.leaky_integrate_and_fire("500*pA*randn()", I=1500 * pA)
    for k in range(count):
        net.add(f"p{k}", cell, size=size - k % 2)
    for k in range(count):
        kick = dl.Synapse(on_pre=f"v_post += {k + 1}*mV")
        net.connect(f"s{k}", f"p{k}", f"p{(k + 1) % count}", kick, dl.FixedOutdegree(2))
    return net
