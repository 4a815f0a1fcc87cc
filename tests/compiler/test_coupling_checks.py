"""Coupling that a step cannot follow is an error, and coupling that it can follow is none."""

import re

import numpy as np
import pytest
from scipy.linalg import expm

import distal as dl
from distal.units import ms, mV, nS, second


def rate_network(weights, dt, gain="total", share="r_pre", **options):
    """The time constant is 10 ms, and `weights` is (target, source)."""
    net, weights = dl.Network(), np.array(weights, dtype=float)
    unit = dl.Model(f"dr/dt = ({gain} - r)/(10*ms) : 1\ntotal : 1", initial={"r": "1 + sin(i)"})
    units = net.add("units", unit, size=len(weights))
    link = dl.Synapse(f"w : 1\ntotal_post = w*{share} : 1 (summed)")
    net.connect("link", units, units, link, dl.AllToAll(), initial={"w": weights.T})
    return dl.Simulation(net, dt=dt * ms, **options)


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize(
    ("weights", "dt"),
    [([[0, -5], [5, 0]], 1), ([[2.9, -8], [8, -1]], 0.1), ([[2.5, -4], [4, -1]], 1)],
)
def test_an_oscillation_that_the_step_would_feed_names_a_step_that_will_do(weights, dt, precision):
    with pytest.raises(dl.NumericalError, match="oscillates too fast") as error:
        rate_network(weights, dt, precision=precision, replicas=3).run(100 * ms)
    sim = rate_network(weights, float(re.search(r"Use dt = (\S+) ms", str(error.value))[1]))
    start = sim["units.r"][0]
    sim.run(200 * ms)
    exact = np.linalg.norm(expm(20 * (np.array(weights) - np.eye(2))) @ start)
    decay = np.log(np.array([np.linalg.norm(sim["units.r"]), exact]) / np.linalg.norm(start))
    assert decay[0] == pytest.approx(decay[1], rel=0.15)


def test_populations_that_read_each_other_are_checked_too():
    net = dl.Network()
    net.add("e", dl.Model("dr/dt = (-r - 20*max(h.r, 0))/(10*ms) : 1", initial={"r": 1}))
    net.add("h", dl.Model("dr/dt = (-r + 20*e.r)/(10*ms) : 1", initial={"r": 1}))
    with pytest.raises(dl.NumericalError, match="oscillates too fast"):
        dl.Simulation(net, dt=0.1 * ms).run(1 * ms)


@pytest.mark.parametrize(
    ("total_weight", "gain", "share", "expected"),
    [
        (-12, "10 + total", "r_pre", 10 / 13),
        (6, "total", "tanh(r_pre)", 5.99993),
        (1, "2/(1 + exp(100*(1.2 - total)))", "r_pre", 2),
    ],
)
def test_strong_but_stable_coupling_reaches_its_fixed_point(total_weight, gain, share, expected):
    sim = rate_network(np.full((5, 5), total_weight / 5), 1, gain, share)
    sim.run(500 * ms)
    np.testing.assert_allclose(sim["units.r"], expected, atol=1e-4)


@pytest.mark.parametrize("size", [2, 3, 8, 40])
def test_random_linear_networks_fail_only_where_the_step_is_to_blame(size):
    generator, count = np.random.default_rng(size), 300
    weights = generator.normal(size=(count, size, size)) / np.sqrt(size)
    skews, strengths = generator.uniform([[0], [0.3]], [[1], [8]], (2, count))[..., None, None]
    weights = strengths * (weights - skews * weights.transpose(0, 2, 1))
    sim = rate_network(weights[0], 1, replicas=count)
    pre, post = sim.synapses("link").query("replica == 0")[["pre", "post"]].to_numpy().T
    sim["link.w"] = weights[:, post, pre]
    with pytest.raises(dl.NumericalError) as error:
        sim.run(1 * ms)
    failed = np.isin(range(count), list(error.value.replicas))
    modes = (np.linalg.eigvals(weights) - 1) / 10
    is_fed = ((abs(1 + modes) > 1) & (modes.real < 0)).any(axis=1)
    assert (is_fed | (abs(modes).max(axis=1) > 0.7))[failed].all()
    if size == 2:
        assert failed[(abs(1 + modes).max(axis=1) > 1.002) & (modes.real.max(axis=1) < -1e-3)].all()


@pytest.mark.parametrize("share", ["tanh(r_pre)", "clip(r_pre, 0, 1)"])
def test_chaotic_networks_raise_no_alarm(share):
    sim = rate_network(np.zeros((30, 30)), 1, share=share, replicas=20)
    sim["link.w"] = np.random.default_rng(0).normal(0, 2.5 / np.sqrt(30), (20, 900))
    sim.run(20_000 * ms)
    assert abs(sim["units.r"]).max() < 30


def coupled_pair(conductance, rule, dt=0.1 * ms, size=2):
    text = "dv/dt = (gap - 10*nS*v)/(100*pF) : mV\ngap : pA"
    net = dl.Network()
    cells = net.add("cells", dl.Model(text, initial={"v": f"20*mV*i/{size - 1}"}), size=size)
    net.connect("link", cells, cells, dl.models.gap_junction("gap", conductance), rule)
    return dl.Simulation(net, dt=dt, seed=1)


@pytest.mark.parametrize(
    ("conductance", "rule", "size"),
    [(3000, dl.AllToAll(self_connections=False), 2), (900, dl.Where("abs(i - j) == 1"), 40)],
)
def test_coupling_too_strong_for_the_step_names_a_step_that_will_do(conductance, rule, size):
    sim = coupled_pair(conductance * nS, rule, size=size)
    with pytest.raises(dl.NumericalError, match="coupling of 'cells' was too strong") as error:
        sim.run(10 * ms)
    assert sim.t == 0 * second
    dt = float(re.search(r"Use dt = (\S+) ms", str(error.value))[1]) * ms
    sim = coupled_pair(conductance * nS, rule, dt, size)
    sim.run(10 * ms)
    assert sim["cells.v"].mean().m_as(mV) == pytest.approx(10 / np.e, rel=0.01)


def test_coupling_is_checked_again_when_it_is_written():
    sim = coupled_pair(10 * nS, dl.AllToAll(self_connections=False))
    sim.run(1 * ms)
    sim["link.w"] = 5000 * nS
    with pytest.raises(dl.NumericalError, match="too strong"):
        sim.run(1 * ms)
    sim["link.w"] = 10 * nS
    sim.run(1 * ms)
    assert sim.t == 2 * ms
