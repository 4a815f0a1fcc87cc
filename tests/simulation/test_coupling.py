"""Sums over synapses, delays and values for each synapse, and inputs that vary in time."""

import numpy as np
import pytest
from scipy import linalg, sparse, stats

import distal as dl
from distal.units import Hz, ms, mV, nS, pA, second
from helpers import simulate

RATE_CELL = dl.Model(
    "dx/dt = (total - x)/(10*ms) : 1\ntotal : 1\nrate = tanh(x) : 1", initial={"x": "sin(i + 1)"}
)


def coupled(equations, rule, size=20, source=slice(None), replicas=1, record=(), **options):
    net = dl.Network()
    cells = net.add("cells", RATE_CELL, size=size)
    net.connect("link", cells[source], cells, dl.Synapse(equations), rule, **options)
    return dl.Simulation(net, dt=0.1 * ms, seed=1, replicas=replicas, record=record)


@pytest.mark.parametrize("size", [5, 30])
def test_a_rate_network_from_a_sparse_matrix_equals_numpy(size):
    weights = sparse.random_array((size, size), density=0.3, rng=1) - 0.2 * sparse.eye_array(size)
    summed = "w : 1\ntotal_post = w*rate_pre : 1 (summed)"
    sim = coupled(
        summed, dl.Matrix(weights), size, initial={"w": weights}, replicas=2, record="cells.total"
    )
    x, decay = np.sin(np.arange(size) + 1), np.exp(-0.01)
    np.testing.assert_allclose(sim["cells.total"][0], np.tanh(x) @ weights, atol=1e-14)
    sim.schedule("cells.x", add=1, after=3 * ms, neurons=[0])
    sim.run(10 * ms)
    for step in range(100):
        x[0] += step == 30
        x = decay * x + (1 - decay) * (np.tanh(x) @ weights)
    np.testing.assert_allclose(sim["cells.x"][1], x, atol=1e-13)
    for total in (sim["cells.total"][1], sim.results()["cells"]["total"][1, -1]):
        np.testing.assert_allclose(total, np.tanh(x) @ weights, atol=1e-13)
    sim["cells.x"] = 0
    assert not sim["cells.total"].any()


@pytest.mark.parametrize("self_connections", [True, False])
def test_pooled_sums_equal_those_over_each_synapse(self_connections):
    summed = "total_post = (rate_pre - 0.5*x_post)**2/30 + sin(j) : 1 (summed)"
    rules = (
        dl.AllToAll(self_connections=self_connections),
        dl.Where("True", self_connections=self_connections),
    )
    pooled, plain = (coupled(summed, rule, source=[7, 2, 11, 3]) for rule in rules)
    pooled.run(5 * ms), plain.run(5 * ms)
    assert "sums are pooled" in pooled.explain() and "every synapse" in plain.explain()
    np.testing.assert_allclose(pooled["cells.x"], plain["cells.x"], atol=1e-13)
    assert pooled.synapses("link").equals(plain.synapses("link"))


@pytest.mark.parametrize("size", [5, 60])
def test_functions_of_the_source_the_synapse_and_both_cells_add_up(size):
    summed = "w : 1\ntotal_post = exp(w)*rate_pre + sin(x_pre - x_post) : 1 (summed)"
    rule, initial = dl.FixedProbability(0.5), {"w": "randn()"}
    sim = coupled(summed, rule, size, slice(2, None), replicas=4, initial=initial)
    sim.run(1 * ms)
    for replica, links in sim.synapses("link").groupby("replica"):
        x, w = sim["cells.x"][replica], sim["link.w"][replica, : len(links)]
        terms = np.exp(w) * np.tanh(x[links.pre]) + np.sin(x[links.pre] - x[links.post])
        expected = np.bincount(links.post, terms, size)
        np.testing.assert_allclose(sim["cells.total"][replica], expected, atol=1e-12)


def test_a_function_of_the_source_is_worked_out_once_a_cell():
    net = dl.Network()
    cells = net.add("cells", RATE_CELL.replace(method="euler"), size=100)
    summed = dl.Synapse("total_post = 0.01*rate_pre : 1 (summed)")
    for k in range(3):
        net.connect(f"link{k}", cells, cells[30 * k : 30 * k + 30], summed, dl.AllToAll())
    assert dl.Simulation(net, dt=0.1 * ms).explain(ir=True).count("tanh(") == 1


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_swept_synapses_keep_their_own_values(precision, tmp_path):
    """Their variables differ in width, and the replicas in their numbers of synapses."""
    net = dl.Network()
    cells = net.add("cells", RATE_CELL, size=40)
    rule = dl.Synapse("ds/dt = -k*s**2/ms : 1\nk : 1\nn : integer", update="n += 1")
    net.connect("link", cells, cells, rule, dl.FixedProbability(0.5), initial={"s": 1, "k": "j/40"})
    sim = dl.Simulation(net, dt=0.01 * ms, seed=1, replicas=2, precision=precision)
    sim.run(1 * ms)
    sim.save(tmp_path / "half.ckpt")
    sim = dl.Simulation.load(tmp_path / "half.ckpt")
    sim.run(1 * ms)
    for replica, links in sim.synapses("link").groupby("replica"):
        s, n = (sim[f"link.{name}"][replica, : len(links)] for name in "sn")
        np.testing.assert_allclose(s, 1 / (1 + 2 * links.post / 40), rtol=1e-4)
        assert (n == 200).all()


def test_a_pooled_sum_stores_no_synapses():
    sim = coupled("total_post = rate_pre/40000 : 1 (summed)", dl.AllToAll(), size=40_000)
    sim["cells.x"] = 1
    assert sim["cells.total"][0, -1] == pytest.approx(np.tanh(1))
    assert "1,600,000,000 synapse(s)" in sim.explain() and "about 2." in sim.explain()


def test_gap_junctions_follow_the_matrix_exponential():
    cell = dl.Model(
        "dv/dt = (current - 10*nS*v)/(200*pF) : mV\ncurrent : pA", initial={"v": [9, 0, 0] * mV}
    )
    net = dl.Network()
    net.add("cells", cell, size=3)
    net.connect(
        "gaps",
        "cells",
        "cells",
        dl.models.gap_junction("current", 20 * nS),
        dl.Where("abs(i - j) == 1"),
    )
    sim = dl.Simulation(net, dt=0.01 * ms)
    sim.run(10 * ms)
    chain = np.array([[-1, 1, 0], [1, -2, 1], [0, 1, -1]])
    expected = linalg.expm(10 * (20 * chain - 10 * np.eye(3)) / 200) @ [9, 0, 0]
    np.testing.assert_allclose(sim["cells.v"].m[0], expected, rtol=1e-3)
    assert abs(sim["cells.current"].sum()) < 1e-12 * pA


DELAYS = np.array([[0, 7, 3, 3], [40, 1, 0, 12]])


@pytest.mark.parametrize(
    "delay",
    [
        DELAYS * ms,
        DELAYS.ravel() * ms,
        (sparse.csr_array(DELAYS), ms),
        "(3 + 2*j - i)*ms",
        "20*ms*rand()",
    ],
    ids=["matrix", "list", "sparse", "text", "random"],
)
def test_each_synapse_gets_each_spike_after_its_own_delay(delay, tmp_path):
    net, times = dl.Network(), [range(1, 60), [2, 5, 30]]
    net.add("source", dl.models.spike_source([list(train) * ms for train in times]))
    net.add("target", dl.Model("g : 1"), size=4)
    synapse = dl.Synapse(
        "dx/dt = -x/(30*ms) : 1\nlast : ms", on_pre="x += 1; last = t; g_post += 1"
    )
    net.connect("link", "source", "target", synapse, dl.AllToAll(), delay=delay)
    sim = dl.Simulation(net, dt=1 * ms, seed=1, replicas=2)
    sim.run(33 * ms)
    sim.save(tmp_path / "halfway")
    sim = dl.Simulation.load(tmp_path / "halfway")
    sim.run(67 * ms)
    table = sim.synapses("link")
    steps = np.rint(table.delay * 1000)
    if not isinstance(delay, str):
        assert steps.tolist() == 2 * DELAYS.ravel().tolist()
    assert (steps[:8].tolist() != steps[8:].tolist()) == ("rand" in str(delay))
    arrivals = [np.array(times[pre]) + d for pre, d in zip(table.pre, steps, strict=True)]
    np.testing.assert_allclose(sim["link.last"].m.ravel(), [a[-1] for a in arrivals])
    np.testing.assert_allclose(
        sim["link.x"].ravel(), [np.exp((a - 100) / 30).sum() for a in arrivals]
    )
    assert (sim["target.g"] == 62).all()


def test_wiring_and_weights_from_expressions_and_matrices():
    def links(rule, **options):
        sim = coupled("w : mV", rule, size=60, source=slice(10, 40), replicas=50, **options)
        table = sim.synapses("link")
        return table.assign(w=sim["link.w"].m[table.replica, table.synapse])

    near = links(dl.Where("abs(i - j) <= 2"), initial={"w": "(i - j)*mV"})
    assert len(near) == 50 * 30 * 4 and set(near.pre - near.post) == {-2, -1, 1, 2}
    assert (near.w == near.pre - near.post).all()
    matrix = np.arange(30 * 60).reshape(30, 60) / 1000 * dl.units.volt
    fading = links(dl.Where("rand() < exp(-abs(i - j)/5)"), initial={"w": matrix})
    np.testing.assert_allclose(fading.w, 60 * (fading.pre - 10) + fading.post)
    assert (fading.post - fading.pre == 5).sum() == pytest.approx(1500 / np.e, abs=4 * 19)
    inward = links(dl.FixedIndegree(29))
    assert (inward.groupby(["replica", "post"]).pre.nunique() == 29).all()
    assert len(inward) == 50 * 60 * 29 and (inward.pre != inward.post).all()


def test_short_term_plasticity_follows_its_recursion_and_release_its_probability():
    net, times = dl.Network(), np.array([5, 25, 30, 130, 400])
    net.add("source", dl.models.spike_source([times * ms]))
    net.add("target", dl.Model("g : 1\nreleased : 1"), size=4000)
    net.connect(
        "plastic", "source", "target", dl.models.short_term_synapse("g", 2, U=0.3), dl.AllToAll()
    )
    net.connect(
        "unreliable",
        "source",
        "target",
        dl.models.unreliable_synapse("released", 1, 0.3),
        dl.AllToAll(),
    )
    sim = dl.Simulation(net, dt=1 * ms, seed=1)
    sim.run(500 * ms)
    u, x, total = 0, 1, 0
    for gap in np.diff(times, prepend=0):
        u, x = u * np.exp(-gap / 50), 1 - (1 - x) * np.exp(-gap / 800)
        u += 0.3 * (1 - u)
        total, x = total + 2 * u * x, x - u * x
    np.testing.assert_allclose(sim["target.g"], total, rtol=1e-12)
    counts = np.bincount(sim["target.released"][0].astype(int), minlength=6)
    assert stats.chisquare(counts, 4000 * stats.binom.pmf(range(6), 5, 0.3)).pvalue > 1e-3


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_poisson_counts_have_their_distribution_at_any_mean(precision):
    model = dl.Model(
        "mean : 1\nahead : 1\nwithin : 1",
        update="ahead = poisson(mean); m = mean + 0*t/ms; within = poisson(m)",
    )
    means, count = [0, 0.24, 2, 9, 29, 31, 800, 1e5], 100_000
    sim = simulate(model, count, replicas=len(means), precision=precision)
    sim["cell.mean"] = np.array(means)[:, None]
    sim.run(0.1 * ms)
    for name in ("cell.ahead", "cell.within"):
        for mean, drawn in zip(means, sim[name], strict=True):
            values, seen = np.unique(drawn, return_counts=True)
            gap = abs(seen.cumsum() / count - stats.poisson.cdf(values, mean)).max()
            assert gap < 2 / np.sqrt(count)
    sim["cell.mean"] = -1
    with pytest.raises(dl.NumericalError, match=r"cell\.ahead"):
        sim.run(0.1 * ms)


def test_arrays_play_into_variables(tmp_path):
    sim = simulate(dl.Model("a : mV\nb : 1"), 2, dt=1 * ms, replicas=2, record=["cell.a", "cell.b"])
    sim.run([0, 1] * ms)
    sim.play("cell.a", [1, 2, 3] * mV, every=2 * ms)
    sim.play("cell.b", np.arange(12).reshape(2, 3, 2))
    sim.run(1 * ms)
    sim.save(tmp_path / "halfway")
    sim = dl.Simulation.load(tmp_path / "halfway")
    sim.run([6, 2] * ms)
    sim.reset(replicas=[1])
    sim.run([0, 3] * ms)
    cell = sim.results()["cell"]
    assert cell["a"][..., 1].values.tolist() == [[1, 1, 2, 2, 3, 3, 3], [0, 1, 1, 2, 0, 0, 0]]
    assert cell["b"][..., 1].values.tolist() == [[1, 3, 5, 5, 5, 5, 5], [0, 7, 9, 11, 0, 0, 0]]


def test_firing_rates_equal_the_binned_spikes():
    record = ["cell.spikes", dl.Record("cell.firing_rate", every=20 * ms, neurons=[3, 1])]
    record.append(dl.Record("cell.firing_rate", every=20 * ms, average="neuron", label="all"))
    sim = simulate(dl.models.poisson(200 * Hz), 5, dt=1 * ms, replicas=3, record=record)
    sim.run(33 * ms), sim.run(1 * second - sim.t)
    spikes, expected = sim.spikes("cell"), np.zeros((3, 50, 5))
    np.add.at(expected, (spikes.replica, (spikes.step - 1) // 20, spikes.neuron), 50)
    cell = sim.results()["cell"]
    np.testing.assert_allclose(cell["firing_rate"], expected[..., [3, 1]])
    np.testing.assert_allclose(cell["all"], expected.mean(axis=2))
    assert cell["all"].attrs["units"] == "Hz"


SUM = "total_post = x_pre : 1 (summed)"


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda: coupled("x_post = x_pre : 1 (summed)", dl.AllToAll()), "must declare 'x : 1'"),
        (lambda: coupled("total = x_pre : 1 (summed)", dl.AllToAll()), "total_post = "),
        (
            lambda: coupled("total_post = x_pre*mV : mV (summed)", dl.AllToAll()),
            "cells.total has no unit",
        ),
        (lambda: coupled("total_post = total_pre : 1 (summed)", dl.AllToAll()), "itself a sum"),
        (lambda: coupled("total_post = rand() : 1 (summed)", dl.AllToAll()), "cannot be random"),
        (lambda: coupled(SUM, dl.AllToAll()).write("cells.total", 1), "is a sum over synapses"),
        (lambda: coupled(SUM, dl.Matrix(np.ones((20, 3)))), r"\(20, 3\).*\(20, 20\)"),
        (lambda: coupled(SUM, dl.OneToOne(), delay=1 * ms), "would do nothing"),
        (lambda: coupled(SUM, dl.Where("v > 0")), "'v' is not known here"),
        (lambda: coupled(SUM, dl.Where("True"), size=200_000), "limit is 10,000,000,000"),
        (lambda: coupled(SUM, dl.AllToAll(), size=50_000), "limit is 2,147,483,647"),
        (lambda: coupled("w : 1", dl.OneToOne(), delay=[1, 2] * ms), "20 synapses, but 2 delays"),
        (lambda: coupled("w : 1", dl.OneToOne(), delay="(i - 5)*ms"), "must be from 0"),
        (lambda: coupled("w : 1", dl.OneToOne(), delay="i"), "second"),
        (
            lambda: coupled("w : 1", dl.OneToOne(), delay=np.full((20, 20), 0.05) * ms),
            "multiple of dt",
        ),
        (lambda: coupled("w : 1", dl.OneToOne(), delay=1e9 * second), "must be from 0"),
        (lambda: coupled("w : mV", dl.OneToOne(), initial={"w": sparse.eye_array(20)}), "no unit"),
        (lambda: simulate(RATE_CELL, 3).play("cell.x", np.ones((9, 2))), r"\(time, neuron\)"),
        (lambda: simulate(dl.models.poisson()).play("cell.rate", [1] * Hz), "name : unit"),
    ],
)
def test_wrong_coupling(call, phrase):
    with pytest.raises(dl.DistalError, match=phrase):
        call()
