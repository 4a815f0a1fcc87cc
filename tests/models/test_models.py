import numpy as np
import pytest
from scipy.integrate import solve_ivp

import distal as dl
from distal.units import Hz, cm2, mS, ms, mV, nA, nS, pA, second, uA
from helpers import simulate


def test_izhikevich_follows_the_published_schemes():
    euler = dl.Model(
        "dv/dt = (0.04*v**2 + 5*v + 140 - u + 10)/ms : 1\ndu/dt = 0.02*(0.2*v - u)/ms : 1",
        initial={"v": -65, "u": -13},
        method="euler",
    )
    for model, expected in (
        (euler, (-58, -13)),
        (dl.models.regular_spiking(I=10 * mV), (-58.105, -12.97242)),
    ):
        sim = simulate(model, dt=1 * ms)
        sim.run(1 * ms)
        found = [float(getattr(x, "m", x)[0, 0]) for x in (sim["cell.v"], sim["cell.u"])]
        assert found == pytest.approx(expected, abs=1e-10)


def test_fast_spiking_cells_outfire_regular_ones():
    cells = (make(I=10 * mV) for make in (dl.models.regular_spiking, dl.models.fast_spiking))
    regular, fast = (simulate(c, dt=None).run(1 * second).counts("cell").item() for c in cells)
    assert 15 < regular < 25 and fast > 2.5 * regular


def test_rates_are_finite_and_accurate_at_zero_over_zero():
    rates = ["cell.a_m", "cell.a_n"]
    frozen = dl.models.hodgkin_huxley(g_Na=0 * mS / cm2, g_K=0 * mS / cm2, g_L=0 * mS / cm2)
    sim = simulate(frozen, 4, record=rates)
    sim["cell.v"] = [-40, -55, -40 + 1e-9, -55 - 1e-13] * mV
    sim.run(0.1 * ms)
    cell = sim.results()["cell"]
    for a_m, a_n in (
        [sim[name].m[0] for name in rates],
        [cell[n].values[0, 0] for n in ("a_m", "a_n")],
    ):
        assert a_m[[0, 2]] == pytest.approx([1, 1 + 5e-11], rel=1e-14)
        assert a_n[[1, 3]] == pytest.approx(0.1, rel=1e-14)
    circuit = simulate(dl.models.decision_circuit(I0=0.4 * nA, c=0))
    assert circuit["cell.rate_a"].m.item() == pytest.approx(6.493506, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.32*(13*mV - v + VT)/(exp((13*mV - v + VT)/(4*mV)) - 1)/mV", 1.28),
        ("(k*v + k*50*mV)/(1 - exp(-k*(v + 50*mV)))", 1),
        ("(v/mV + 50)/expm1((v + 50*mV)/(5*mV))", 5),
        ("(1 - exp(-(v + 50*mV)/(2*mV)))/(v + 50*mV)*mV", 0.5),
        ("(v/mV + 50)**2/(1 - exp(-(v/mV + 50)/2))**2", 4),
        ("0.1*(v/mV + 50)/(1 - exp(-v/mV/10)*exp(-5))", 1),
        ("(v/mV + 50)/(exp(v/mV/2 + 25) - exp(-v/mV/2 - 25))", 1),
        ("1/exprel((v + 50*mV)/mV)", 1),
        ("(v + 50*mV)*k*(3 - exp(v/mV + 50))/(2 - 2*exp(k*(v + 50*mV)))", -1),
    ],
)
def test_other_ways_of_printing_such_rates(text, expected):
    parameters = {"VT": -63 * mV, "k": 0.1 / mV}
    model = dl.Model(f"v : mV\ny = {text} : 1", parameters=parameters, initial={"v": -50 * mV})
    assert simulate(model)["cell.y"].item() == pytest.approx(expected)


def test_hodgkin_huxley_rests_fires_on_time_and_survives_stiffness():
    sim = simulate(dl.models.hodgkin_huxley(), dt=0.01 * ms, replicas=3, record=["cell.spikes"])
    sim["cell.I"] = np.array([[0], [10], [-25]]) * uA / cm2
    sim.run(200 * ms)
    rest = [sim["cell.v"].m[0, 0], *(sim[f"cell.{gate}"][0, 0] for gate in "mhn")]
    assert rest == pytest.approx([-65.025499, 0.052774, 0.597012, 0.317286], abs=1e-5)
    times = 1000 * sim.spikes("cell").time.to_numpy()
    # A spike is stamped at the end of its step, up to 0.01 ms after the crossing.
    assert len(times) == 14 and times[[0, -1]] == pytest.approx([1.90805, 192.71827], abs=0.025)
    assert sim["cell.v"].m[2, 0] == pytest.approx(-54.5 - 25 / 0.3, abs=0.01)


def test_alpha_synapse_peaks_at_its_weight_and_has_the_known_threshold():
    net = dl.Network()
    net.add("source", dl.models.spike_source([[1] * ms]))
    net.add("cell", dl.models.hodgkin_huxley(alpha_conductance=True), size=2)
    net.connect(
        "input", "source", "cell", dl.models.alpha_synapse([0.042, 0.046] * mS / cm2), dl.AllToAll()
    )
    sim = dl.Simulation(net, dt=0.01 * ms, record=["cell.g_syn"])
    assert sim.run(40 * ms).counts("cell").tolist() == [[0, 1]]
    g = sim.results()["cell"]["g_syn"][0, :, 0]
    since = np.maximum(g.time.values * 1000 - 1, 0) / 2
    np.testing.assert_allclose(g, 0.042 * since * np.exp(1 - since), atol=1e-12)


def test_leaky_integrate_and_fire_has_the_textbook_period():
    sim = simulate(
        dl.models.leaky_integrate_and_fire(I=200 * pA, g_L=10 * nS), record=["cell.spikes"]
    )
    sim.run(500 * ms)
    period = 2 + 20 * np.log(20 / 5)
    assert set(np.diff(sim.spikes("cell").step)) == {np.ceil(10 * period)}


def test_lorenz_follows_scipy():
    sim = simulate(dl.models.lorenz(rate=2 / second), dt=0.5 * ms, replicas=2)
    start = np.array([sim[f"cell.{name}"][1, 0] for name in "xyz"])
    sim.run(1 * second)

    def slopes(_, s):
        return [10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]]

    expected = solve_ivp(slopes, (0, 2), start, "DOP853", rtol=1e-12, atol=1e-12).y[:, -1]
    np.testing.assert_allclose([sim[f"cell.{name}"][1, 0] for name in "xyz"], expected, atol=1e-6)
    assert sim["cell.x"][0, 0] != sim["cell.x"][1, 0]


def test_poisson_counts_have_binomial_mean_and_variance():
    counts = simulate(dl.models.poisson(200 * Hz), 4000, dt=1 * ms).run(1 * second).counts("cell")
    assert counts.mean() == pytest.approx(200, abs=4 * np.sqrt(160 / 4000))
    assert counts.var() == pytest.approx(160, rel=4 * np.sqrt(2 / 4000))


def test_the_decision_circuit_starts_at_rest():
    sim = simulate(dl.models.decision_circuit(sigma=0 * nA))
    sim.run(1 * second)
    assert sim["cell.s_a"].item() == pytest.approx(0.044308, abs=1e-6)


def test_binary_synapses_equal_a_reference_that_switches_each_one():
    replicas, size, generator = 2000, 50, np.random.default_rng(0)
    sim = simulate(dl.Model("x : 1"), replicas=replicas)
    pools = dl.models.BinarySynapses(sim, 2, size=size, p_plus=0.2, p_minus=0.05)
    strong = np.tile(np.arange(size) < size / 2, (replicas, 1))
    for rewarded in generator.random(30) < 0.6:
        pools.learn(np.tile([True, False], (replicas, 1)), np.full(replicas, rewarded))
        strong[generator.random(strong.shape) < (0.2 if rewarded else 0.05)] = rewarded
    ours, expected = pools.weights[:, 0], strong.mean(axis=1)
    assert ours.mean() == pytest.approx(
        expected.mean(), abs=4 * expected.std() * np.sqrt(2 / replicas)
    )
    assert ours.std() == pytest.approx(expected.std(), rel=4 / np.sqrt(replicas))
    assert (pools.weights[:, 1] == 0.5).all() and abs(ours.mean() - 0.5) > 0.05
