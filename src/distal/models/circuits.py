"""Rate models."""

from typing import Any

from distal.equations import Model
from distal.units import Hz, ms, nA, second

_POOL = """
    I_{own} = c*(J_ex*s_{own} - J_in*s_{other}) + I0 + stimulus_{own} + n_{own} : nA
    x_{own} = alpha*I_{own} - beta : Hz
    rate_{own} = x_{own} / (1 - exp(-rho*x_{own})) : Hz
    ds_{own}/dt = -s_{own}/tau_s + (1 - s_{own})*gamma*rate_{own} : 1
    dn_{own}/dt = -n_{own}/tau_n + sigma*xi_{own}/sqrt(tau_n) : nA"""
_RESTING_GATE, _RESTING_GATE_2006 = 0.044308, 0.102651


def decision_circuit(**parameters: Any) -> Model:
    """Two competing populations, A and B (Cheng, Deng and Yang 2009; after Wong and Wang 2006).

    Write `stimulus_a` and `stimulus_b`; read `rate_a` and `rate_b`. The noise currents have a
    standard deviation of sigma / sqrt(2). The gates start at the resting state of the default
    parameters, and the method is the paper's, Euler-Maruyama.
    """
    defaults = {"alpha": 270 * Hz / nA, "beta": 108 * Hz, "rho": 0.154 * second}
    defaults |= {"gamma": 0.641, "tau_s": 60 * ms, "I0": 0.322 * nA}
    defaults |= {"c": 1, "J_ex": 0.3725 * nA, "J_in": 0.1137 * nA}
    defaults |= {"sigma": 0.02 * nA, "tau_n": 2 * ms, "stimulus_a": 0 * nA, "stimulus_b": 0 * nA}
    return Model(
        _POOL.format(own="a", other="b") + _POOL.format(own="b", other="a"),
        parameters=defaults,
        initial={"s_a": _RESTING_GATE, "s_b": _RESTING_GATE},
        method="euler",
    ).replace(parameters=parameters)


def wong_wang_circuit(**parameters: Any) -> Model:
    """`decision_circuit` with the couplings and the slower gates of Wong and Wang (2006).

    Their stimulus is 0.0156 nA times 1 + coherence for one population, and 1 - coherence for
    the other.
    """
    defaults = {"J_ex": 0.2609 * nA, "J_in": 0.0497 * nA, "I0": 0.3255 * nA, "tau_s": 100 * ms}
    rest = dict.fromkeys(("s_a", "s_b"), _RESTING_GATE_2006)
    return decision_circuit(**defaults | parameters).replace(initial=rest)
