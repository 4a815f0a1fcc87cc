"""The default method on stiff and coupled equations, beside SciPy's Radau."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import distal as dl
from distal.simulation.kernels import Kernels
from distal.units import ms
from helpers import simulate

NAMESPACE = {"exp": np.exp, "tanh": np.tanh, "sin": np.sin, "ms": 1}


def speed(generator, slowest=0.05, fastest=500):
    """Per ms, where the step is 0.1 ms."""
    return float(f"{np.exp(generator.uniform(np.log(slowest), np.log(fastest))):.3g}")


def markov_channel(generator):
    states = [f"s{k}" for k in range(generator.integers(3, 6))]
    rates = dict.fromkeys(states, "0") | {"v": "(30*sin(t/ms) - v)/3"}
    for k, state in enumerate(states[1:], start=1):
        other = states[generator.integers(k)]
        there, back = (f"{speed(generator)}*exp(v/{generator.integers(20, 60)})" for _ in range(2))
        flux = f"({there}*{other} - {back.replace('(v', '(-v')}*{state})"
        rates[state] += f" + {flux}"
        rates[other] += f" - {flux}"
    return rates, dict.fromkeys(rates, 0) | {"s0": 1}, states


def calcium_buffers(generator):
    rates = {"ca": "0"}
    for k in range(generator.integers(1, 4)):
        flux = (
            f"({speed(generator)}*ca*({generator.integers(1, 9)} - b{k}) - {speed(generator)}*b{k})"
        )
        rates |= {"ca": f"{rates['ca']} - {flux}", f"b{k}": flux}
    rates |= {"ca": rates["ca"] + " - ca/(0.5 + ca)", "store": "ca/(0.5 + ca)"}
    return rates, dict.fromkeys(rates, 0) | {"ca": 5}, list(rates)


def compartments(generator):
    names = [f"v{k}" for k in range(generator.integers(2, 5))]
    rates = {v: f"{generator.uniform(0, 2):.2f}*sin(t/ms) - 0.3*{v} - 0.2*{v}**3" for v in names}
    for k, v in enumerate(names[1:], start=1):
        parent, conductance = names[generator.integers(k)], speed(generator)
        rates[v] += f" + {conductance}*({parent} - {v})"
        rates[parent] += f" + {conductance * generator.uniform(0.2, 2):.3g}*({v} - {parent})"
    return rates, {v: generator.uniform(-1, 1) for v in names}, []


def gated_membrane(generator):
    """Fast and slow gates, and a conductance that is not linear in the voltage."""
    rates = {"v": f"2*sin(t/ms) - 0.2*v - {speed(generator, 0.1, 50)}*v/(1 + exp(-v))"}
    for k in range(generator.integers(1, 4)):
        rates["v"] += f" - {speed(generator, 0.1, 20)}*m{k}**2*(v + 1)"
        rates[f"m{k}"] = f"{speed(generator)}*(1/(1 + exp(-2*v)) - m{k})"
    return rates, dict.fromkeys(rates, 0.3), []


def conductances(generator):
    """Each equation is linear in its own variable."""
    rates = {"v": "-0.1*v + g*(1 - v) - h*(v + 0.5)"}
    rates |= {"g": f"{speed(generator)}*(1 + sin(t/ms) - g)", "h": f"{speed(generator)}*(g*v - h)"}
    return rates, {"v": 0, "g": generator.uniform(0, 5), "h": 0}, []


def model_of(rates, start):
    return dl.Model(
        "\n".join(f"d{k}/dt = ({rate})/ms : 1" for k, rate in rates.items()), initial=start
    )


def radau(rates, start, times):
    code = compile(f"[{', '.join(rates.values())}]", "rates", "eval")

    def slopes(t, values):
        return eval(code, NAMESPACE | {"t": t} | dict(zip(rates, values, strict=True)))

    first = [start[name] for name in rates]
    return solve_ivp(slopes, (0, times[-1]), first, "Radau", times, rtol=1e-8, atol=1e-10).y


def trajectory(rates, start, dt):
    """Each ms, for 10."""
    record = [dl.Record(f"cell.{name}", every=1 * ms) for name in rates]
    sim = simulate(model_of(rates, start), dt=dt * ms, record=record)
    sim.run(10 * ms)
    cell = sim.results()["cell"]
    return np.stack([cell[name].values.ravel() for name in rates])


FAMILIES = [markov_channel, calcium_buffers, compartments, gated_membrane, conductances]


def errors(family, seed):
    """Beside each variable's largest value, at dt = 0.1 and 0.0125 ms; and the total's drift."""
    rates, start, conserved = family(np.random.default_rng(seed))
    expected = radau(rates, start, np.arange(1.0, 11))
    scale = np.maximum(abs(expected).max(axis=1, keepdims=True), 1e-3)
    coarse, fine = (trajectory(rates, start, dt) for dt in (0.1, 0.0125))
    total = sum(
        values - start[k] for k, values in zip(rates, coarse, strict=True) if k in conserved
    )
    return [(abs(found - expected) / scale).max() for found in (coarse, fine)], np.max(abs(total))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("family", FAMILIES)
def test_random_stiff_models_follow_radau_and_keep_their_totals(family, seed):
    (coarse, fine), drift = errors(family, seed)
    assert coarse < 0.02 and fine < 1e-3 and drift < 1e-10


def test_an_explicit_method_fails_on_such_a_model():
    rates, start, _ = markov_channel(np.random.default_rng(0))
    with pytest.raises(dl.NumericalError):
        simulate(model_of(rates, start).replace(method="heun")).run(100 * ms)


@pytest.mark.parametrize("tau", [0.01, 0.05, 0.2, 2])
@pytest.mark.parametrize("leak", ["0", "1e-9*v**2"])
def test_a_fast_conductance_delivers_its_charge(tau, leak):
    text = f"dv/dt = (g*(1 - v) - {leak})/ms : 1\ndg/dt = -g/({tau}*ms) : 1"
    sim = simulate(dl.Model(text, initial={"g": 0.1 / tau}))
    sim.run(40 * ms)
    assert sim["cell.v"].item() == pytest.approx(1 - np.exp(-0.1), rel=2e-3)


def test_a_summed_conductance_delivers_its_charge():
    net = dl.Network()
    source = net.add("source", dl.Model("dg/dt = -g/(0.05*ms) : 1", initial={"g": 2}))
    cell = net.add("cell", dl.Model("dq/dt = total/ms : 1\ntotal : 1"))
    net.connect("link", source, cell, dl.Synapse("total_post = g_pre : 1 (summed)"), dl.OneToOne())
    sim = dl.Simulation(net, dt=0.1 * ms)
    assert sim["cell.total"] == 2
    sim.run(5 * ms)
    assert sim["cell.q"].item() == pytest.approx(0.1, rel=1e-9) and sim["cell.total"] < 1e-9


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_a_cell_far_below_rest_does_not_fire(precision):
    cell = dl.Model(
        "dv/dt = (v**2 - 4)/ms : 1", threshold="v > 50", reset="v = -80", initial={"v": "-80 - i"}
    )
    sim = simulate(cell, 20, precision=precision)
    assert not sim.run(20 * ms).counts("cell").any()
    np.testing.assert_allclose(sim["cell.v"], -2, rtol=1e-5)


def test_rounding_in_a_slope_near_zero_calls_for_no_stiff_step(monkeypatch):
    asked, plain = [], Kernels.refinement
    monkeypatch.setattr(Kernels, "refinement", lambda *args: asked.append(args) or plain(*args))
    cell = dl.Model(
        "dv/dt = (0.04*v**2 + 5*v + 140 - u + i/400)/ms : 1\ndu/dt = 0.02*(0.2*v - u)/ms : 1",
        initial={"v": -65, "u": -13},
    )
    sim = simulate(cell, 1000, precision="float32")
    sim.run(1000 * ms)
    rest = -60 - np.sqrt(0.64 - 0.0004 * np.arange(1000)) / 0.08
    np.testing.assert_allclose(sim["cell.v"][0], rest, rtol=1e-4)
    assert not asked
    sim["cell.v"] = -1000
    sim.run(1 * ms)
    assert asked


def test_a_rate_that_is_zero_over_zero_for_some_parameters():
    text = "v : 1\nrate = gain*(v - half)/(c + exp((v - half)/width)) : 1"
    parameters = {"gain": 0.1, "half": -30, "c": -1, "width": 9}
    sim = simulate(dl.Model(text, parameters=parameters, initial={"v": "-30 + 1e-13*i"}), 3)
    np.testing.assert_allclose(sim["cell.rate"], 0.9, rtol=1e-9)


@pytest.mark.parametrize(
    "rate",
    [
        "x/(0.01 + x)",
        "x/(0.01*exp(hill - 2) + x)",
        "x**2/(1e-4 + x**2)",
        "x**hill/(1e-4 + x**hill)",
        "x/(0.01 + abs(x))",
    ],
)
def test_a_saturated_pump_stops_at_zero(rate):
    model = dl.Model(
        f"dx/dt = -4*{rate}/ms : 1", parameters={"hill": 2}, initial={"x": "0.5 + i/100"}
    )
    sim = simulate(model, 100)
    sim.run(10 * ms)
    np.testing.assert_allclose(sim["cell.x"], 0, atol=1e-5)


def test_a_variable_may_cross_a_wide_notch_or_a_removable_pole():
    model = dl.Model(
        "dx/dt = 1/(1 + x**2)/ms : 1\ndy/dt = sin(y)/y/ms : 1", initial={"x": -1, "y": -1}
    )
    sim = simulate(model, dt=ms / 30)
    sim.run(80 / 30 * ms)
    assert sim["cell.x"].item() == pytest.approx(1, rel=1e-3) and sim["cell.y"].item() > 1


@pytest.mark.parametrize("equations", ["dg/dt = -g/tau", "dg/dt = (x - g)/tau"])
def test_synapses_with_their_own_time_constants_deliver_their_charge(equations):
    net = dl.Network()
    net.add("source", dl.models.spike_source([[1] * ms]))
    net.add("cell", dl.Model("dq/dt = total/ms : 1\ntotal : 1"))
    text = f"{equations} : 1\ndx/dt = -x/tau : 1\ntau : ms\ntotal_post = g : 1 (summed)"
    kick = "x += 1" if "x" in equations else "g += 1"
    synapse = dl.Synapse(text, initial={"tau": 0.05 * ms}, on_pre=kick)
    net.connect("link", "source", "cell", synapse, dl.OneToOne())
    sim = dl.Simulation(net, dt=0.1 * ms)
    sim.run(5 * ms)
    assert sim["cell.q"].item() == pytest.approx(0.05, rel=1e-9)
