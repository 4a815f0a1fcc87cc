"""Random models and networks give the same result by two independent routes."""

import numpy as np
import pytest

import distal as dl
from distal import ir
from distal.codegen import Table, load_kernel
from distal.units import ms, second
from interpreter import Cells, Synapses, expression

DT = 0.1


def statements(pairs):
    return "; ".join(f"{name} = {text}" for name, text in pairs)


def random_cells(generator, size):
    def text():
        return expression(generator, ["v", "u", "z", "p", "q", "i", "t/ms"])

    rates = {
        "v": f"(2 - v + g + tanh({text()}))/ms",
        "u": f"(sin({text()}) - u)/(q*ms)",
        "g": "-g/ms",
    }
    update, reset = [("z", f"cos({text()})")], [("u", f"tanh({text()})"), ("v", "-u**2")]
    method, steps = str(generator.choice(["euler", "heun", "rk4"])), int(generator.integers(0, 6))
    start = {name: generator.uniform(-1, 1, size) for name in "vugz"}
    parameters = {"p": generator.uniform(-1, 1, size), "q": generator.uniform(1, 2)}
    flags = {"v": " (unless refractory)"}
    model = dl.Model(
        "".join(f"d{k}/dt = {rate} : 1{flags.get(k, '')}\n" for k, rate in rates.items()) + "z : 1",
        parameters=parameters,
        initial=start,
        update=statements(update),
        threshold="v > 1",
        reset=statements(reset),
        refractory=steps * DT * ms,
        method=method,
    )
    state = start | parameters | {"i": np.arange(size, dtype=float)}
    return model, Cells(state, rates, update, "v > 1", reset, method, steps)


def random_synapses(generator, source, target):
    def text():
        return expression(generator, ["w", "x", "y", "v_pre", "v_post"], depth=2)

    pre, post = (generator.integers(len(end.fired_at), size=25) for end in (source, target))
    delays = generator.integers(0, 12, 25 if generator.random() < 0.5 else ())
    taus = {name: round(generator.uniform(1, 9), 1) for name in "xy"}
    on_pre = [("g_post", "g_post + 0.3*w"), ("w", f"tanh({text()})"), ("x", "x + 1")]
    on_post = [("w", f"sin({text()})"), ("y", str(generator.choice(["1", "0.5*y + 1", "y + x"])))]
    state = {"w": generator.uniform(-1, 1, 25), "x": np.zeros(25), "y": np.zeros(25)}
    model = dl.Synapse(
        "".join(f"d{name}/dt = -{name}/({tau}*ms) : 1\n" for name, tau in taus.items()) + "w : 1",
        initial={"w": state["w"]},
        on_pre=statements(on_pre),
        on_post=statements(on_post),
    )
    plain = Synapses(
        source, target, pre, post, np.broadcast_to(delays, 25), state, taus, on_pre, on_post
    )
    return (model, dl.Pairs(pre, post), delays * DT * ms), plain


@pytest.mark.parametrize("seed", range(6))
def test_the_compiler_equals_a_numpy_interpreter(seed, checked_addresses):
    generator, net, cells, links = np.random.default_rng(seed), dl.Network(), {}, {}
    for name in "abc":
        size = int(generator.integers(1, 40 if seed % 2 else 8))
        model, cells[name] = random_cells(generator, size)
        net.add(name, model, size)
    for name in ("first", "second", "third"):
        source, target = map(str, generator.choice(list(cells), 2))
        (model, rule, delay), links[name] = random_synapses(generator, cells[source], cells[target])
        net.connect(name, source, target, model, rule, delay=delay)
    sim = dl.Simulation(net, dt=DT * ms, replicas=3)
    run, counts = sim.run(150 * DT * ms), dict.fromkeys(cells, 0)
    for step in range(150):
        fired = {each: each.step(step, DT) for each in cells.values()}
        counts = {name: counts[name] + fired[each] for name, each in cells.items()}
        for link in links.values():
            link.decay(DT, fired[link.source])
            link.run("post", fired[link.target][link.post])
        for link in links.values():
            link.run("pre", link.arriving())
    assert sum(count.sum() for count in counts.values()) > 20
    for name, count in counts.items():
        np.testing.assert_array_equal(run.counts(name)[2], count)
    for name, plain in (cells | links).items():
        for variable in net.models[name].variables:
            found = sim[f"{name}.{variable}"][2]
            np.testing.assert_allclose(found, plain.state[variable], atol=1e-8, err_msg=variable)


def test_an_access_outside_its_array_is_counted(checked_addresses):
    with ir.define("stray") as function, ir.loop(0, 12, "lanes", padding=8) as k:
        ir.buffer("y", ir.FLOAT64)[k] = ir.buffer("x", ir.FLOAT64)[k]
    kernel = load_kernel([function])
    table = Table(kernel.slots)
    table.fill({"x": np.zeros(16)[:12], "y": np.zeros(16)})
    kernel.run(table.address)
    assert checked_addresses.tolist() == [3, 1]
    checked_addresses[1] = 0


def random_rule(generator):
    """Linear traces of random shape, and a bounded weight that integrates one of them."""
    tau, pick = (
        lambda: f"({generator.integers(20, 300)}*ms)",
        lambda *texts: generator.choice(texts),
    )
    equations = f"""
        da/dt = ({pick("0", "0.4")} - a)/{tau()} : 1
        db/dt = ({pick("0", "a", "1 - 2*a")} - b)/{tau()} : 1
        dc/dt = -c/{tau()} : 1
        dw/dt = c*{pick("signal.x", "tanh(3*signal.x)", "(signal.x**2 - 0.3)", "2")}/second : 1"""

    def changes():
        chosen = generator.choice(list("abcw"), generator.integers(1, 4), replace=False)
        return "; ".join(
            f"{k} {pick('=', '+=', '-=')} 0.2*tanh({expression(generator, [*'abcw'], 1)})"
            for k in chosen
        )

    bounds = {"w": (-0.05, 0.1)} if generator.random() < 0.7 else {}
    return dl.Synapse(equations, bounds=bounds, on_pre=changes() + "; c += 1", on_post=changes())


@pytest.mark.parametrize("seed", range(3))
def test_event_driven_synapses_equal_swept_ones(seed):
    generator, net = np.random.default_rng(seed), dl.Network()
    net.add("cells", dl.models.poisson(), size=[4, 17, 20][seed])
    net.add("signal", dl.models.ornstein_uhlenbeck(tau=100 * ms))
    for k in range(3):
        rule, delay = random_rule(generator), int(generator.integers(0, 4)) * ms
        for name, synapse in ((f"event{k}", rule), (f"swept{k}", rule.replace(method="rk4"))):
            net.connect(
                name, "cells", "cells", synapse, dl.Where("(i + 2*j) % 3 == 0"), delay=delay
            )
    sim = dl.Simulation(net, dt=0.1 * ms, seed=seed, replicas=2)
    sim.run(3 * second)
    assert sim.explain().count("event-driven") == sim.explain().count("swept at") == 3
    for k in range(3):
        assert np.ptp(sim[f"swept{k}.c"]) > 0.1
        for variable in "abcw":
            np.testing.assert_allclose(
                sim[f"event{k}.{variable}"], sim[f"swept{k}.{variable}"], atol=1e-6
            )
