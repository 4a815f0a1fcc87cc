"""Replica k is the same bit for bit, whatever else is going on."""

import signal
import sys
import threading

import numpy as np
import pytest

import distal as dl
import shipped
from distal.codegen import kernels
from distal.codegen.passes import outline
from distal.units import Hz, cm2, ms, mV, pA, second, uA, uM
from kernels import whole_unit


def circuit():
    """Small enough that replicas share vectors, with every feature that has state."""
    net = dl.Network()
    net.add("signal", dl.models.lorenz(rate=0.05 / ms))
    net.add("dopamine", dl.models.dopamine())
    net.add("noise", dl.models.ornstein_uhlenbeck(3 * uA / cm2))
    net.add("input", dl.models.poisson(150 * Hz), size=5)
    cell = dl.models.hodgkin_huxley("noise.x + 0.2*signal.x*uA/cm2", alpha_conductance=True)
    net.add("cells", cell, size=3)
    unit = dl.units.mS / cm2
    rule = dl.models.dopamine_stdp("g_rise", 0.05 * unit, 0.2 * unit, a_plus=0.05, a_minus=0.02)
    net.connect("loop", "input", "cells", rule, dl.FixedProbability(0.7), delay=1 * ms)
    return net


def network():
    """Large enough that each replica has a tile; 100 cells drive the dopamine."""
    net = dl.Network()
    cell = dl.models.leaky_integrate_and_fire("600*pA*randn()", I=150 * pA)
    cells = net.add("cells", cell, size=301)
    net.add("dopamine", dl.models.dopamine(tonic=-0.05 * uM))
    rule = dl.models.dopamine_stdp("v", 0.1 * mV, 0.3 * mV)
    net.connect("loop", cells, cells, rule, dl.FixedProbability(0.05), delay=1 * ms)
    net.connect(
        "vta", cells[:100], "dopamine", dl.models.static_synapse("phasic", 2e-3 * uM), dl.AllToAll()
    )
    return net


def fingerprint(sim, row):
    spikes, weights = sim.spikes("cells"), sim["loop.w"].m[row]
    parts = [sim["cells.v"].m[row], sim["dopamine.d"].m[row], weights[~np.isnan(weights)]]
    parts.append(spikes[spikes.replica == row][["neuron", "step"]].to_numpy())
    assert len(parts[-1]) > 5 and np.ptp(parts[2]) > 0
    return [part.tobytes() for part in parts]


def start(net, replicas, record=(), **options):
    sim = dl.Simulation(
        net, dt=0.1 * ms, seed=9, replicas=replicas, record=["cells.spikes", *record], **options
    )
    sim.schedule(
        "dopamine.phasic", add=0.3 * uM, after=sim.on_grid(sim.random("a").uniform(0, 0.5 * second))
    )
    return sim


@pytest.fixture(
    scope="module",
    params=[(circuit, "float64"), (circuit, "float32"), (network, "float64")],
    ids=lambda p: f"{p[0].__name__}-{p[1]}",
)
def case(request):
    """A way to start simulations, and the fingerprint of replica 3 run alone for 1 s."""
    net, precision = request.param[0](), request.param[1]
    alone = start(net, [3], precision=precision, threads=1)
    alone.run(1 * second)
    return lambda *a, **k: start(net, *a, precision=precision, **k), fingerprint(alone, 0)


@pytest.mark.parametrize(("replicas", "threads"), [(4, 1), (5, 2), (9, 4), (70, 2)])
def test_across_replica_and_thread_counts(case, replicas, threads):
    sim = case[0](replicas, threads=threads)
    sim.run(1 * second)
    assert fingerprint(sim, 3) == case[1] != fingerprint(sim, 2)


def test_a_repeated_id_shares_wiring_and_noise(case):
    sim = case[0]([3, 731, 3])
    sim.run(1 * second)
    assert fingerprint(sim, 0) == fingerprint(sim, 2) == case[1]


def test_across_a_thousand_short_runs(case):
    sim = case[0]([3])
    for _ in range(1000):
        sim.run(1 * ms)
    assert fingerprint(sim, 0) == case[1]


def test_across_uneven_runs_reads_and_other_replicas_fates(case):
    sim, generator = case[0](11), np.random.default_rng(0)
    while (left := round((1 * second - sim.t[3]).m * 10_000)) > 0:
        steps = generator.integers(0, 700, 11)
        sim.run(np.minimum(steps, left) * 0.1 * ms)
        assert sim["loop.c"].shape[0] == 11
        sim.reset(replicas=[0])
        sim.write("loop.tau_c", generator.uniform(0.1, 1) * second, replicas=[4])
    assert fingerprint(sim, 3) == case[1]


def test_across_recorders_and_stopping_conditions(case):
    sim = case[0](4, record=["cells.v", dl.Record("loop.w", every=10 * ms), "dopamine.d"])
    assert sim.run(1 * second, until="dopamine.d > 0.25*uM").stopped.all()
    sim.run(1 * second - sim.t)
    assert fingerprint(sim, 3) == case[1]


def test_a_copy_goes_on_alike_unless_it_has_a_new_seed(case):
    sim = case[0]([3])
    sim.run(123.4 * ms)
    same, other = sim.copy(), sim.copy(seed=10)
    for each in (other, same, sim):
        each.run(876.6 * ms)
    assert fingerprint(sim, 0) == fingerprint(same, 0) == case[1] != fingerprint(other, 0)
    assert other.synapses("loop").equals(sim.synapses("loop"))


def test_progress_reaches_one_and_ctrl_c_loses_nothing():
    unbroken, sim, end = start(circuit(), 20), start(circuit(), 20, threads=2), 150 * second
    for _ in range(3):
        seen = []
        unbroken.run(end / 3, progress=seen.append)
        assert seen[0] == 0 and seen[-1] == 1 and seen == sorted(seen)
    timer = threading.Timer(0.02, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        sim.run(end, progress=lambda done: done > 0 and timer.ident is None and timer.start())
    assert 0 < sim.t.max() < end
    sim.run(end - sim.t)
    assert fingerprint(sim, 7) == fingerprint(unbroken, 7)


@pytest.mark.parametrize("size", [3, 20])
def test_code_that_is_shared_does_what_it_would_in_place(size, monkeypatch, tmp_path):
    def voltages(least_saved):
        monkeypatch.setenv("DISTAL_CACHE_DIR", str(tmp_path / str(least_saved)))
        monkeypatch.setattr(kernels, "_loaded", {})
        monkeypatch.setattr(sys.modules[outline.__module__], "_LEAST_NODES_SAVED", least_saved)
        sim = dl.Simulation(shipped.ring(5, size), dt=0.1 * ms, seed=1, replicas=3)
        sim.run(30 * ms)
        functions = len(outline(whole_unit(shipped.ring(5, size), "cpu")[0]))
        return functions, np.hstack([sim[f"p{k}.v"].m for k in range(5)])

    shared, in_place = voltages(1), voltages(10**9)
    assert shared[0] > in_place[0]
    np.testing.assert_array_equal(shared[1], in_place[1])
