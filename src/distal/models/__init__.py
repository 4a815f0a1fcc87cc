"""Ready neurons, inputs and synapses. Each is plain equations: print one to read them.

Keyword arguments set parameters by name. `Model.replace` changes anything else.
"""

from distal.models.binary_synapses import BinarySynapses
from distal.models.circuits import decision_circuit, wong_wang_circuit
from distal.models.inputs import dopamine, lorenz, ornstein_uhlenbeck, poisson, spike_source
from distal.models.modulation import cascade_stdp, michaelis_menten_dopamine
from distal.models.neurons import (
    fast_spiking,
    hodgkin_huxley,
    izhikevich,
    leaky_integrate_and_fire,
    regular_spiking,
)
from distal.models.synapses import (
    alpha_synapse,
    dopamine_stdp,
    gap_junction,
    short_term_synapse,
    static_synapse,
    stdp,
    unreliable_synapse,
)

__all__ = [
    "BinarySynapses",
    "alpha_synapse",
    "cascade_stdp",
    "decision_circuit",
    "dopamine",
    "dopamine_stdp",
    "fast_spiking",
    "gap_junction",
    "hodgkin_huxley",
    "izhikevich",
    "leaky_integrate_and_fire",
    "lorenz",
    "michaelis_menten_dopamine",
    "ornstein_uhlenbeck",
    "poisson",
    "regular_spiking",
    "short_term_synapse",
    "spike_source",
    "static_synapse",
    "stdp",
    "unreliable_synapse",
    "wong_wang_circuit",
]
