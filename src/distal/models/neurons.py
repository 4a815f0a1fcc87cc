"""Spiking neurons."""

from typing import Any

from distal.equations import Model
from distal.units import cm2, mS, ms, mV, nS, pA, pF, uA, uF

# Two equal time constants: an input of 1 to `g_rise` makes `g_syn` peak at 1, tau_syn later.
_ALPHA_CONDUCTANCE = """
    dg_rise/dt = -g_rise/tau_syn : {unit}
    dg_syn/dt = (exp(1)*g_rise - g_syn)/tau_syn : {unit}"""


def _membrane(
    equations: str,
    defaults: dict[str, Any],
    current: str | None,
    conductance_unit: str | None,
    parameters: dict[str, Any],
    **options: Any,
) -> Model:
    """Fill the `{inputs}` of a current-balance equation."""
    inputs = "I" if current is None else f"I + ({current})"
    if conductance_unit:
        inputs += " + g_syn*(E_syn - v)"
        equations += _ALPHA_CONDUCTANCE.format(unit=conductance_unit)
        defaults = defaults | {"tau_syn": 2 * ms, "E_syn": 0 * mV}
    # Replacing refuses a parameter that neither the model nor `current` mentions.
    extra = {name: value for name, value in parameters.items() if name in (current or "")}
    model = Model(equations.format(inputs=inputs), parameters=defaults | extra, **options)
    return model.replace(parameters=parameters) if parameters else model


def hodgkin_huxley(
    current: str | None = None, *, alpha_conductance: bool = False, **parameters: Any
) -> Model:
    """The squid axon (Hodgkin and Huxley 1952), with the leak reversal of Li (2012).

    It starts at rest for I = 0. A spike is an upward crossing of 0 mV.

    Args:
        current: Text for a current density added to `I`, such as ``"gain*signal.x"``. Parameters
            that it needs are given as keywords.
        alpha_conductance: Add the conductance that `alpha_synapse` drives.
    """
    defaults = {"C": 1 * uF / cm2, "I": 0 * uA / cm2}
    defaults |= {"g_Na": 120 * mS / cm2, "g_K": 36 * mS / cm2, "g_L": 0.3 * mS / cm2}
    defaults |= {"E_Na": 50 * mV, "E_K": -77 * mV, "E_L": -54.5 * mV}
    equations = """
    dv/dt = ({inputs} - g_Na*m**3*h*(v - E_Na) - g_K*n**4*(v - E_K) - g_L*(v - E_L))/C : mV
    dm/dt = a_m*(1 - m) - b_m*m : 1
    dh/dt = a_h*(1 - h) - b_h*h : 1
    dn/dt = a_n*(1 - n) - b_n*n : 1
    a_m = 0.1*(v/mV + 40)/(1 - exp(-(v/mV + 40)/10))/ms : 1/ms
    b_m = 4*exp(-(v/mV + 65)/18)/ms : 1/ms
    a_h = 0.07*exp(-(v/mV + 65)/20)/ms : 1/ms
    b_h = 1/(1 + exp(-(v/mV + 35)/10))/ms : 1/ms
    a_n = 0.01*(v/mV + 55)/(1 - exp(-(v/mV + 55)/10))/ms : 1/ms
    b_n = 0.125*exp(-(v/mV + 65)/80)/ms : 1/ms"""
    return _membrane(
        equations,
        defaults,
        current,
        "mS/cm2" if alpha_conductance else None,
        parameters,
        initial={"v": -65.025499 * mV} | {q: f"a_{q}/(a_{q} + b_{q})" for q in "mhn"},
        threshold="v > 0*mV",
        rearm="v < -30*mV",
    )


def leaky_integrate_and_fire(
    current: str | None = None, *, alpha_conductance: bool = False, **parameters: Any
) -> Model:
    """A leaky membrane with a threshold, a reset and a refractory time.

    The arguments are those of `hodgkin_huxley`, with currents and conductances not per area.
    """
    defaults = {"C": 200 * pF, "g_L": 10 * nS, "E_L": -65 * mV, "I": 0 * pA}
    defaults |= {"v_threshold": -50 * mV, "v_reset": -65 * mV, "t_refractory": 2 * ms}
    return _membrane(
        "\n    dv/dt = ({inputs} - g_L*(v - E_L))/C : mV (unless refractory)",
        defaults,
        current,
        "nS" if alpha_conductance else None,
        parameters,
        initial={"v": "E_L"},
        threshold="v > v_threshold",
        reset="v = v_reset",
        refractory="t_refractory",
    )


def izhikevich(**parameters: Any) -> Model:
    """The simple model of Izhikevich, in the discrete scheme of his 2007 network.

    It is defined for 1 ms steps. `u` and the inputs are in mV a step, and `a` is per step.
    `I` is constant, `drive` lasts for one step, and the noise is uniform between -noise and noise.
    Give `a` and `d` one value a neuron to mix cell types; the default is regular spiking.
    """
    return Model(
        """
        v : mV
        u : mV
        drive : mV
        """,
        parameters={"a": 0.02, "b": 0.2, "c": -65 * mV, "d": 8 * mV, "I": 0 * mV, "noise": 0 * mV},
        initial={"v": -65 * mV, "u": "b*v"},
        update="""
        total = I + drive + noise*(2*rand() - 1)
        v += 0.5*((0.04*v/mV + 5)*v + 140*mV - u + total)
        v += 0.5*((0.04*v/mV + 5)*v + 140*mV - u + total)
        u += a*(b*v - u)
        drive = 0
        """,
        threshold="v >= 30*mV",
        reset="v = c; u += d",
        dt=1 * ms,
    ).replace(parameters=parameters)


def regular_spiking(**parameters: Any) -> Model:
    """An excitatory cortical `izhikevich` cell."""
    return izhikevich(**parameters)


def fast_spiking(**parameters: Any) -> Model:
    """An inhibitory cortical `izhikevich` cell."""
    return izhikevich(**{"a": 0.1, "d": 2 * mV} | parameters)
