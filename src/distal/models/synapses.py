"""Synapses and their learning rules. `target` names the variable that a spike adds to."""

from typing import Any

from distal import units
from distal.equations import Synapse, check_name
from distal.errors import require_choice
from distal.units import ms, mV, second, uM

_PAIRING = """
    dx/dt = -x/tau_plus : 1
    dy/dt = -y/tau_minus : 1"""


def _delivery(target: str) -> str:
    return f"{check_name(target, 'the target variable')}_post += w"


def _trace_update(pairs: str) -> str:
    return {"all": "+= 1", "nearest": "= 1"}[require_choice(pairs, ("all", "nearest"), "pairs")]


def static_synapse(target: str, weight: Any) -> Synapse:
    """A fixed weight `w`, which can be written for each synapse."""
    unit = units.split(weight, "The weight")[1]
    return Synapse(f"w : {unit}", initial={"w": weight}, on_pre=_delivery(target))


def alpha_synapse(peak: Any) -> Synapse:
    """Each spike opens w * (s / tau_syn) * exp(1 - s / tau_syn), at a time s after it arrives.

    The conductances add, so the cell holds their sum: build it with ``alpha_conductance=True``.
    """
    return static_synapse("g_rise", peak)


def short_term_synapse(target: str, weight: Any, **parameters: Any) -> Synapse:
    """Depression and facilitation (Markram, Wang and Tsodyks 1998).

    A spike raises the usage `u` by U (1 - u), then delivers w u x and spends that share of the
    resources `x`. They recover with `tau_recovery`, and `u` fades with `tau_facilitation`.
    """
    unit = units.split(weight, "The weight")[1]
    return Synapse(
        f"""
        du/dt = -u/tau_facilitation : 1
        dx/dt = (1 - x)/tau_recovery : 1
        w : {unit}""",
        parameters={"U": 0.5, "tau_facilitation": 50 * ms, "tau_recovery": 800 * ms},
        initial={"w": weight, "x": 1},
        on_pre=f"u += U*(1 - u); {_delivery(target)}*u*x; x -= u*x",
    ).replace(parameters=parameters)


def unreliable_synapse(target: str, weight: Any, release: float) -> Synapse:
    """Each synapse passes each spike on with probability `release`."""
    delivery = f"{_delivery(target)}*(rand() < release)"
    return static_synapse(target, weight).replace(parameters={"release": release}, on_pre=delivery)


def gap_junction(target: str, conductance: Any) -> Synapse:
    """Sums w * (v_pre - v_post) into the current `target`. Connect both ways for a real one."""
    unit = units.split(conductance, "The conductance")[1]
    current = f"{check_name(target, 'the target variable')}_post = w*(v_pre - v_post)"
    equations = f"w : {unit}\n{current} : {unit * units.Unit.named('mV')} (summed)"
    return Synapse(equations, initial={"w": conductance})


def stdp(target: str, weight: Any, w_max: Any, *, pairs: str = "all", **parameters: Any) -> Synapse:
    """Additive spike-timing-dependent plasticity, with `w` held between 0 and `w_max`.

    `a_plus` and `a_minus` are the largest changes, as fractions of `w_max`. `pairs` is "all", or
    "nearest" for the partner's latest spike alone. Simultaneous spikes depress.
    """
    unit, mark = units.split(w_max, "w_max")[1], _trace_update(pairs)
    defaults = {"a_plus": 0.01, "a_minus": 0.0105, "tau_plus": 20 * ms, "tau_minus": 20 * ms}
    return Synapse(
        f"{_PAIRING}\n    w : {unit}",
        parameters=defaults | {"w_max": w_max},
        initial={"w": weight},
        bounds={"w": (0, "w_max")},
        on_pre=f"{_delivery(target)}; w -= a_minus*w_max*y; x {mark}",
        on_post=f"w += a_plus*w_max*x; y {mark}",
    ).replace(parameters=parameters)


def dopamine_stdp(
    target: str = "drive",
    weight: Any = 0.1 * mV,
    w_max: Any = 4 * mV,
    *,
    modulator: str = "dopamine",
    pairs: str = "nearest",
    **parameters: Any,
) -> Synapse:
    """STDP that only marks a synapse, until dopamine turns the mark into weight (Izhikevich 2007).

    Pairings add to the eligibility `c`, and dw/dt = gain * c * d. `modulator` names a population
    of size 1 with a concentration `d`, such as `dopamine()`. The gain defaults to
    2.5 w_max / (uM s).
    """
    unit, mark = units.split(w_max, "w_max")[1], _trace_update(pairs)
    defaults = {"a_plus": 1, "a_minus": 1.5, "tau_plus": 20 * ms, "tau_minus": 20 * ms}
    defaults |= {"tau_c": 1 * second, "gain": 2.5 * w_max / (uM * second), "w_max": w_max}
    return Synapse(
        f"""{_PAIRING}
    dc/dt = -c/tau_c : 1
    dw/dt = gain*c*{check_name(modulator, "the modulator")}.d : {unit}""",
        parameters=defaults,
        initial={"w": weight},
        bounds={"w": (0, "w_max")},
        on_pre=f"{_delivery(target)}; c -= a_minus*y; x {mark}",
        on_post=f"c += a_plus*x; y {mark}",
    ).replace(parameters=parameters)
