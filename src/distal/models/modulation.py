"""The two refinements of dopamine-gated STDP that Izhikevich (2007) proposes."""

from typing import Any

from distal.equations import Model, Synapse
from distal.models.synapses import dopamine_stdp
from distal.units import second, uM


def cascade_stdp(*arguments: Any, **options: Any) -> Synapse:
    """`dopamine_stdp`, with its arguments, but the eligibility rises before it falls.

    A pairing of size 1 makes `tag` follow (s / tau_c) * exp(1 - s / tau_c), at a time s after it,
    and `tag` takes the place of `c` in dw/dt. A reward that comes at once finds little to act on.
    These synapses are swept at every step, so they suit small networks.
    """
    rule = dopamine_stdp(*arguments, **options)
    gated = rule.equations.replace("gain*c*", "gain*tag*")
    return rule.replace(equations=f"{gated}\n    dtag/dt = (exp(1)*c - tag)/tau_c : 1")


def michaelis_menten_dopamine(**parameters: Any) -> Model:
    """`dopamine` with uptake that saturates at `v_max`, so a large reward also lasts longer.

    Well below `k_m` it decays with the time constant k_m / v_max, by default that of `dopamine`.
    A steady release holds `d` at `tonic`.
    """
    return Model(
        """
        dphasic/dt = release - v_max*d/(k_m + abs(d)) : uM
        release = v_max*tonic/(k_m + abs(tonic)) : uM/second
        d = tonic + phasic : uM
        """,
        parameters={"tonic": 0.002 * uM, "k_m": 0.2 * uM, "v_max": 1 * uM / second},
    ).replace(parameters=parameters)
