"""A wrong equation, unit, name, shape or option gets an error that names it and says what to do."""

import numpy as np
import pytest

import distal as dl
from distal.units import Hz, ms, mV, nA, second
from helpers import simulate


def refused(*phrases):
    def check(error):
        assert all(phrase in str(error) for phrase in phrases), str(error)
        return True

    return pytest.raises(dl.DistalError, check=check)


@pytest.mark.parametrize(
    ("equations", "phrases"),
    [
        ("dv/dt = (v + I)/tau : mV", ["dv/dt = (v + I)/tau : mV", "'v' (mV)", "'I' (nA)"]),
        ("dv/dt = -v : mV", ["dv/dt has mV/second", "1/second"]),
        ("dv/dt = exp(v)*mV/tau : mV", ["exp() needs a pure number", "'v' has mV"]),
        ("dv/dt = -v/tau + xi*mV : mV", ["cannot add", "xi"]),
        ("dv/dt = -v/tua : mV", ["'tua' is not defined", "Did you mean 'tau'"]),
        ("dv/dt = -v*h/s : mV", ["'h' is not defined"]),
        ("dv/dt = -v/tau : mv", ["'mv' is not a unit", "'mV'"]),
        ("dv/dt = -v/tau : V", ["'V' is not a unit", "'volt'"]),
        ("dv/dt = -v/tau\ndw/dt = -w/tau : 1", ["'dv/dt = -v/tau'", "unit is missing"]),
        ("tau*dv/dt = -v : mV", ["nothing else on the left"]),
        ("dv/dt = -v^2/tau : 1", ["Write **"]),
        ("dv/dt = -2v/tau : 1", ["every * written out"]),
        ("dv/dt = 2(1 - v)/tau : 1", ["Is a * missing"]),
        ("dv/dt = np.exp(v)/tau : 1", ["write exp(...)"]),
        ("dv/dt = ln(v)/tau : 1", ["'ln' is not a function"]),
        ("dv/dt = clip(v, 0)/tau : 1", ["takes 3"]),
        ("dv/dt = xi**2 : 1", ["factor * xi"]),
        ("dv/dt = xi/sqrt(tau) : 1\ndw/dt = xi/sqrt(tau) : 1", ["xi_a and xi_b"]),
        ("a = b : 1\nb = a : 1", ["a -> b -> a"]),
        ("v : 1\nv : 1", ["'v' is defined twice"]),
        ("tau : 1", ["'tau' is defined twice"]),
        ("t : 1", ["'t' is reserved"]),
        ("ms : 1", ["'ms' is a unit"]),
        ("d : 1 (shared)", ["(shared)", "population of size 1"]),
        ("v_post = 1 : 1 (summed)", ["belongs in a Synapse"]),
        ("v : 1 (unless refractory)", ["differential equation"]),
        ("y = 1/0 : 1", ["not a finite number"]),
        ("y = 9**9**9**9 : 1", ["not a finite number"]),
        ("y = " + "-" * 500 + "1 : 1", ["named subexpressions"]),
        ("y = " + "(" * 5000 + "1" + ")" * 5000 + " : 1", ["nested"]),
        ("x0 : 1\n" + "".join(f"x{k + 1} = x{k}*sin(x{k}) : 1\n" for k in range(60)), ["20,000"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_wrong_equations(equations, phrases):
    with refused(*phrases):
        dl.Model(equations, parameters={"tau": 10 * ms, "I": 1 * nA})


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ({"threshold": "v > -50"}, ["threshold 'v > -50'", "no unit"]),
        ({"threshold": "v - 1*mV"}, ["not a condition"]),
        ({"threshold": "v > 0", "reset": "vv = 0*mV"}, ["'vv' is not defined", "'v'"]),
        ({"threshold": "v > 0", "reset": "v == 0"}, ["x = ..."]),
        ({"threshold": "v > 0", "reset": "tau = 1*ms"}, ["'tau' is not a variable"]),
        ({"threshold": "v > 0", "refractory": "v > 0*mV"}, ["rearm="]),
        ({"threshold": "v > 0", "refractory": 2}, ["refractory has no unit"]),
        ({"reset": "v = 0"}, ["Add threshold"]),
        ({"treshold": "v > 0"}, ["Did you mean 'threshold'"]),
        ({"update": "v += xi*mV*sqrt(ms)"}, ["randn()"]),
        ({"update": "other.x = 1"}, ["can only be read"]),
        ({"initial": {"V": 0}}, ["'V'", "Did you mean 'v'"]),
        ({"initial": {"v": -65}}, ["no unit", "mV"]),
        ({"initial": {"v": "3*nA"}}, ["nA", "mV"]),
        ({"bounds": {"v": 4 * mV}}, ["(low, high)"]),
        ({"method": "rk45"}, ["Did you mean 'rk4'"]),
        ({"method": "exponential_euler"}, ["Leave method= out"]),
        ({"parameters": {"tau": "10*ms"}}, ["'tau'", "number or a quantity"]),
        ({"parameters": {"tau": np.nan * ms}}, ["'tau'", "finite"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_wrong_options(options, phrases):
    with refused(*phrases):
        dl.Model("dv/dt = -v/tau : mV", **{"parameters": {"tau": 10 * ms}} | options)


def test_text_cannot_run_code(tmp_path):
    path = tmp_path / "touched"
    attempts = [f"open({str(path)!r}, 'w')", "__import__('os').getpid()", "(lambda: 1)()"]
    attempts += ["v.__class__.__base__", "[v for v in ()]", "eval(v)", "(v := 1)", "f'{v}'", "v[0]"]
    sim = simulate(dl.Model("v : 1"))
    for text in attempts:
        for build in (
            lambda text: dl.Model(f"v : 1\ny = {text} : 1"),
            lambda text: dl.Model(f"v : {text}"),
            lambda text: dl.Model("v : 1", update=f"v = {text}"),
            lambda text: dl.Model("v : 1", update=f"import os; v = {text}"),
            lambda text: dl.Model("v : 1", threshold=f"{text} > 0"),
            lambda text: dl.Model("v : 1", initial={"v": text}),
            lambda text: dl.Model("v : 1", parameters={text: 1}),
            lambda text: dl.Synapse("v : 1", on_pre=f"v = {text}"),
            lambda text: dl.Network().add(f"a\n{text}", dl.Model("v : 1")),
            lambda text: sim.run(1 * ms, until=f"{text} > 0"),
        ):
            with pytest.raises(dl.DistalError):
                build(text)
    assert not path.exists()


def test_text_as_people_type_it_and_names_that_the_kernel_uses():
    model = dl.Model(
        "\r\n\t# leak: slow\r\n ds / dt = (np - s   # first half\r\n"
        "    + τ) / (2*msecond) : mvolt\r\n"
        "n : integer (constant)\nrow = clip(s, 0, inf*mV) if n or not 1 < 2 < 3 else -1*mV : mV",
        parameters={"np": 1 * mV, "τ": 2 * mV},
        initial={"n": 1},
    )
    sim = simulate(model, record=["cell.row"])
    sim.run(2 * ms)
    assert sim.results()["cell"]["row"][0, -1, 0] == pytest.approx(3 * (1 - np.exp(-1)))


def two_groups(synapse, rule=None, **options):
    net = dl.Network()
    cells = net.add("cells", dl.models.leaky_integrate_and_fire(), size=5)
    net.add("dopamine", dl.models.dopamine())
    net.connect("loop", cells, cells, synapse, rule or dl.AllToAll(), **options)
    return dl.Simulation(net, dt=0.1 * ms, replicas=2)


@pytest.mark.parametrize(
    ("on_pre", "phrases"),
    [
        ("v_post += 1*nA", ["v_post += 1*nA", "(mV)", "(nA)"]),
        ("V_post += 1*mV", ["'cells' has no variable 'V'", "'v'"]),
        ("v += 1*mV", ["v_post"]),
        ("C_post *= 2", ["'C' is not a variable"]),
        ("v_post += dopamine.d", ["(uM)"]),
        ("v_post += dopamin.d", ["Did you mean 'dopamine'"]),
        ("v_post += cells.v", ["size 1", "5 neurons"]),
    ],
)
def test_wrong_names_and_units_between_populations(on_pre, phrases):
    with refused(*phrases):
        two_groups(dl.Synapse(on_pre=on_pre))


STATIC = dl.models.static_synapse("v", 1 * mV).replace(bounds={"w": (0, 2 * mV)})
CALLS = [
    (lambda s: s["cells.V"], ["Did you mean 'cells.v'"]),
    (lambda s: s["v"], ["'v'", "cells.v"]),
    (lambda s: s.write("cells.v", -60), ["no unit", "mV"]),
    (lambda s: s.write("cells.v", np.zeros(5) * mV), ["ambiguous", "[:, None]"]),
    (lambda s: s.write("cells.v", np.zeros((3, 5)) * mV), ["(3, 5)", "(2, 5)"]),
    (lambda s: s.write("cells.v", np.nan * mV), ["finite"]),
    (lambda s: s.write("dopamine.d", 0), ["subexpression"]),
    (lambda s: s.write("loop.w", 3 * mV), ["outside the bounds 0 to 2"]),
    (lambda s: s.write("cells.t_refractory", 0.25 * ms), ["refractory time", "multiple of dt"]),
    (lambda s: s.read("loop.w", neurons=[0]), ["synapses="]),
    (lambda s: s.run(10), ["duration has no unit"]),
    (lambda s: s.run(10 * Hz), ["Hz", "second"]),
    (lambda s: s.run(0.25 * ms), ["0.25 ms", "on_grid"]),
    (lambda s: s.run(-1 * ms), ["from 0"]),
    (lambda s: s.run([1, 2, 3] * ms), ["one a replica (2)"]),
    (lambda s: s.run(1 * ms, until="cells.v > 0"), ["size 1"]),
    (lambda s: s.run(1 * ms, until="d > 0"), ["name the population"]),
    (lambda s: s.run(0).counts("dopamine"), ["does not spike"]),
    (lambda s: s.spikes("cells"), ["record=['cells.spikes']"]),
    (lambda s: s.schedule("cells.v"), ["add= and set="]),
    (lambda s: s.schedule("cells.v", add=1 * mV, neurons=[5]), ["Index 5", "0 to 4"]),
    (lambda s: s.schedule("cells.v", add=1 * mV, neurons=[0.5]), ["whole numbers"]),
    (lambda s: s.schedule("cells.v", add=1 * mV, replicas=[731]), ["731", "position"]),
    (lambda s: s.schedule("cells.v", add=1 * mV, after=0.01 * ms), ["after", "on_grid"]),
    (lambda s: s.schedule("cells.v", add=[1, 2] * mV), ["ambiguous"]),
    (lambda s: s.reset(keep=["loop.W"]), ["'loop.w'"]),
    (lambda s: s.record("cells.v", "cells.v"), ["label="]),
    (lambda s: s.record(dl.Record("cells.v", average="mean")), ["neuron, time"]),
    (lambda s: s.random("a").choice(3, size=4, replace=False), ["4 of 3"]),
    (lambda s: s.random("a").uniform(np.zeros(3), 1), ["replica axis"]),
    (lambda s: two_groups(STATIC, delay=0.15 * ms), ["delay of 'loop'", "0.15 ms"]),
    (lambda s: two_groups(STATIC, dl.FixedOutdegree(5)), ["there are 4"]),
    (lambda s: two_groups(STATIC, dl.Pairs([0], [5])), ["post index 5"]),
    (lambda s: two_groups(STATIC, dl.AllToAll), ["dl.AllToAll()"]),
    (lambda s: dl.FixedProbability(10), ["0 to 1", "10"]),
    (lambda s: dl.Network().add("a", dl.Model(), size=10)[:11], ["11"]),
    (lambda s: dl.Network().add("a", dl.models.poisson([1, 2] * Hz), size=3), ["'rate' for 2"]),
    (lambda s: dl.models.hodgkin_huxley(gNa=0), ["Did you mean 'g_Na'"]),
    (lambda s: simulate(dl.models.izhikevich()), ["dt = 1 ms only"]),
    (lambda s: simulate(dl.Model(), dt=None), ["dt="]),
    (lambda s: simulate(dl.Model(), replica=3), ["Did you mean 'replicas'"]),
    (lambda s: simulate(dl.Model(), replicas=0), ["replicas must be from 1"]),
    (lambda s: simulate(dl.Model(), precision="double"), ["float64"]),
    (lambda s: simulate(dl.Model(), device="tpu"), ["Unknown device"]),
    (
        lambda s: simulate(dl.Model("x : 1"), 10**8, replicas=10**5, device="cpu"),
        ["GB", "fewer replicas"],
    ),
    (lambda s: simulate(dl.Model("a : 1\nb : 1", initial={"a": "b", "b": "a"})), ["each other"]),
    (lambda s: simulate(dl.models.spike_source([[0] * second])), ["earliest time is dt"]),
]


@pytest.mark.parametrize(("call", "phrases"), CALLS, ids=[phrases[-1] for _, phrases in CALLS])
def test_wrong_calls_change_nothing(call, phrases):
    sim, names = two_groups(STATIC), ("cells.v", "cells.t_refractory", "loop.w")
    before = [sim[name] for name in names]
    with refused(*phrases):
        call(sim)
    assert not sim.t.m.any()
    assert all((sim[name] == value).all() for name, value in zip(names, before, strict=True))
