"""Times on the step grid are exact, and so are integers and truths."""

import numpy as np
import pytest

import distal as dl
from distal.units import Hz, ms, second
from helpers import simulate

PRECISIONS = pytest.mark.parametrize("precision", ["float64", "float32"])
# How often each holds at the ends of 30,000 steps of 0.1 ms.
CONDITIONS = {
    "t % (3*ms) == 0*ms": 1000,
    "t % (3*ms) < dt": 1000,
    "t % (3*ms) >= 2*ms": 10_000,
    "t % (3*ms) != 0.7*ms": 29_000,
    "floor(t/(0.3*ms)) % 2 == 0": 15_000,
    "int(t/dt) == t_in_timesteps": 30_000,
    "ceil(t/ms) == floor(t/ms)": 3000,
    "t // (0.7*ms) == 3": 7,
    "(t - 0.3*ms) % (3*ms) <= 0.2*ms": 3000,
    "t > 2.9997*second": 3,
    "t == 1.2345*second": 1,
    "t_in_timesteps*dt <= 0.3*ms": 3,
    "t_in_timesteps == 0.7*ms/dt": 1,
    "t_in_timesteps > 0.7*ms/dt": 29_993,
}


@PRECISIONS
def test_conditions_on_time_hold_on_the_right_steps(precision):
    model = dl.Model(
        "\n".join(f"n{k} : integer" for k in range(len(CONDITIONS))),
        update="\n".join(f"n{k} += {text}" for k, text in enumerate(CONDITIONS)),
    )
    sim = simulate(model, precision=precision)
    sim.run(3 * second)
    assert {text: sim[f"cell.n{k}"].item() for k, text in enumerate(CONDITIONS)} == CONDITIONS


@PRECISIONS
@pytest.mark.parametrize(
    ("threshold", "reset"),
    [("t - mark >= 0.7*ms", "mark = t"), ("t >= mark + 0.7*ms", "mark += 0.7*ms")],
)
def test_a_stored_time_does_not_drift(threshold, reset, precision):
    sim = simulate(dl.Model("mark : ms", threshold=threshold, reset=reset), precision=precision)
    assert sim.run(70 * second).counts("cell").item() == 100_000


def test_a_stopping_time_is_exact():
    sim = simulate(dl.Model("clock = t : second"))
    for steps in (3, 7, 29, 1001):
        sim.run(1 * second, until=f"cell.clock >= {steps / 10}*ms")
        assert round(sim.t.m_as(ms).item() * 10) == steps


@pytest.mark.parametrize("rest", ["", "- 1e-30*q**2"])
def test_pulses_on_the_grid_deliver_their_charge(rest):
    sim = simulate(dl.Model(f"dq/dt = ((t % (3*ms) < 0.3*ms) {rest})/ms : 1"))
    sim.run(3 * second)
    assert sim["cell.q"].item() == pytest.approx(300, abs=1e-6)


@PRECISIONS
def test_integers_are_whole_and_exact(precision):
    model = dl.Model(
        "seed : integer\nhalf : integer\nlow : integer\nbig : integer\nodd = seed % 2 : boolean",
        initial={"seed": "i + 0.7", "big": 2**40},
        update="seed = (1103515245*seed + 12345) % 2147483648;"
        "half = -seed/2; low = -seed // 7; big += 1",
    )
    sim, expected = simulate(model, 3, precision=precision), np.arange(3)
    sim.run(1 * ms)
    for _ in range(10):
        expected = (1103515245 * expected + 12345) % 2**31
    found = {name: sim[f"cell.{name}"][0] for name in model.definitions}
    assert [values.dtype for values in found.values()] == [np.int64] * 4 + [bool]
    wanted = expected, -(expected // 2), -expected // 7, [2**40 + 10] * 3, expected % 2 == 1
    np.testing.assert_array_equal(list(found.values()), wanted)


def test_writes_changes_and_played_frames_keep_to_the_type():
    sim = simulate(dl.Model("k : integer\non : boolean\nplayed : integer\nsum = k + on : 1"), 2)
    sim["cell.k"], sim["cell.on"] = [2.9, -2.9], [0.2, 0]
    assert sim["cell.sum"].tolist() == [[3, -2]]
    sim.schedule("cell.k", add=0.5)
    sim.schedule("cell.on", add=5)
    sim.play("cell.played", [7.5])
    sim.run(0.1 * ms)
    assert sim["cell.sum"].tolist() == [[3, 0]] and sim["cell.played"].tolist() == [[7, 7]]
    for too_large in (1e30, 2**53 + 1):
        with pytest.raises(dl.ArgumentError, match="below 2"):
            sim["cell.k"] = too_large


def test_a_long_whole_number_in_text_keeps_its_digits():
    sim = simulate(dl.Model("k : integer", update="k = 9007199254740993"))
    sim.run(0.1 * ms)
    assert sim["cell.k"].item() == 2**53 + 1
    with pytest.raises(dl.DistalError, match="below 2"):
        simulate(dl.Model("k : integer", initial={"k": "9007199254740993"}))


def test_a_failure_names_what_is_infinite_before_what_is_huge():
    sim = simulate(dl.Model("x : 1\ny : 1", initial={"x": [2e307, 1e308]}, update="y = 2*x"), 2)
    with pytest.raises(dl.NumericalError, match=r"^cell\.y\[1\] turned non-finite"):
        sim.run(0.1 * ms)


def test_an_integer_that_is_not_finite_fails():
    sim = simulate(dl.Model("k : integer\nx : 1", update="k = 1/x"))
    with pytest.raises(dl.NumericalError, match=r"cell\.k turned non-finite"):
        sim.run(1 * ms)


def test_a_synapse_holds_mixed_types_in_float32():
    net = dl.Network()
    cells = net.add("cells", dl.Model(threshold="True", refractory=0.3 * ms), size=3)
    text = "w : 1\nn : integer\nlast : second"
    synapse = dl.Synapse(text, initial={"n": 2**30}, on_pre="w += 0.5; n += 1; last = t")
    net.connect("link", cells, cells, synapse, dl.AllToAll())
    sim = dl.Simulation(net, dt=0.1 * ms, precision="float32", replicas=2)
    sim.run(3 * second)
    assert (sim["link.w"] == 5000).all() and (sim["link.n"] == 2**30 + 10_000).all()
    assert (sim["link.last"].m == 2.9998).all()


def test_counts_pass_the_last_whole_float32():
    model = dl.Model("n : 1", update="n += 1", threshold="rand() < 2")
    sim = simulate(model, precision="float32")
    sim["cell.n"] = sim["cell.spike_count"] = 2**24
    sim.run(1 * ms)
    assert sim["cell.n"] == sim["cell.spike_count"] == 2**24 + 10


@pytest.mark.parametrize(("rate", "expected"), [("-x/tau", np.exp(-0.01)), ("-x**2/tau", 1 / 1.01)])
def test_a_slow_variable_moves_in_float32(rate, expected):
    model = dl.Model(f"dx/dt = {rate} : 1", parameters={"tau": 1e4 * second}, initial={"x": 1})
    sim = simulate(model, precision="float32")
    sim.run(100 * second)
    assert sim["cell.x"].item() == pytest.approx(expected, rel=1e-6)
    assert "kept in float64: cell.x" in sim.explain()


@pytest.mark.parametrize(
    ("equations", "update"), [("dx/dt = -x/tau : 1", None), ("x : 1", "x -= x*dt/tau")]
)
def test_a_time_constant_that_is_a_variable_may_be_long_in_float32(equations, update):
    model = dl.Model(f"{equations}\ntau : second", initial={"x": 1, "tau": 1 * ms}, update=update)
    sim = simulate(model, precision="float32")
    sim["cell.tau"] = 1e4 * second
    sim.run(100 * second)
    assert sim["cell.x"].item() == pytest.approx(np.exp(-0.01), rel=1e-6)


def test_float32_takes_a_rate_that_is_infinite_at_zero():
    model = dl.Model("dx/dt = (1/x - x)/ms : 1", initial={"x": 3})
    sim = simulate(model, precision="float32")
    sim.run(20 * ms)
    assert sim["cell.x"].item() == pytest.approx(1)


def test_a_remainder_of_indices_is_exact_in_float32():
    sim = simulate(dl.Model("x : 1", update="x = (i*i) % 2"), 5001, precision="float32")
    sim.run(0.1 * ms)
    np.testing.assert_array_equal(sim["cell.x"][0], np.arange(5001) % 2)


def test_a_value_that_float32_could_not_follow_is_refused():
    sim = simulate(dl.Model("dx/dt = -x/tau : 1", parameters={"tau": 1 * ms}), precision="float32")
    with pytest.raises(dl.ArgumentError, match="too slowly for float32"):
        sim["cell.tau"] = 1e4 * second
    with pytest.raises(dl.ArgumentError, match="too slowly for float32"):
        sim.schedule("cell.tau", set=1e4 * second)
    assert sim["cell.tau"] == 1 * ms


@PRECISIONS
def test_a_read_equals_a_recording(precision):
    texts = ["floor(3**x)", "exp(-x/k)*sin(t/ms)", "x/(1 - exp(-x))", "ceil(log10(10**x))"]
    lines = ["x : 1", *(f"y{k} = {text} : 1" for k, text in enumerate(texts))]
    model = dl.Model("\n".join(lines), parameters={"k": 1.7}, initial={"x": "i"})
    names = [f"y{k}" for k in range(len(texts))]
    sim = simulate(model, 9, precision=precision, record=[f"cell.{name}" for name in names])
    sim.run(0.3 * ms)
    for name in names:
        np.testing.assert_array_equal(sim[f"cell.{name}"], sim.results()["cell"][name][:, -1])
    np.testing.assert_array_equal(
        [sim["cell.y0"][0], sim["cell.y3"][0]], [3 ** np.arange(9), range(9)]
    )


def test_a_source_faster_than_the_step_names_a_step_that_will_do():
    with pytest.raises(dl.NumericalError, match=r"(?s)above one spike a step.*dt = 0\.02 ms"):
        simulate(dl.models.poisson(30_000 * Hz)).run(1 * ms)
    assert simulate(dl.models.poisson(10_000 * Hz)).run(1 * ms).counts("cell") == 10
