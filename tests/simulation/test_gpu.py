"""The engine on a GPU, beside the CPU. Without a card, this runs on an emulated one.

Three cells a population make a circuit, which gets a thread, and sixteen a network, which gets a
block. Either must give the same bits as the CPU.
"""

import numpy as np
import pytest

import distal as dl
import shipped
from distal.cli import app
from distal.units import Hz, ms, mV, uM
from emulated_card import EmulatedCard
from helpers import plain

pytestmark = pytest.mark.usefixtures("card")
SHAPES = pytest.mark.parametrize("size", [3, 16], ids=["thread", "block"])
CELL = dl.Model(
    "dv/dt = (drive + total - v)/(4*ms) + 0.5*xi/sqrt(ms) : 1 (unless refractory)\n"
    "drive : 1\ntotal : 1\nsent : 1",
    parameters={"top": 1},
    initial={"v": "rand()", "drive": 2},
    threshold="v > top",
    reset="v = 0.2*rand()",
    refractory=2 * ms,
)


def start(net, device, replicas=2, **options):
    return dl.Simulation(net, dt=1 * ms, seed=5, replicas=replicas, device=device, **options)


def everything(sim):
    """All variables and recordings."""
    models = sim._memory.plan.names.models
    found = {"t": sim.t.m}
    for group, model in models.items():
        names = [*model.variables, *{"spike_count"} & model.units.keys()]
        found |= {f"{group}.{name}": plain(sim[f"{group}.{name}"]) for name in names}
    for group, node in sim.results().children.items():
        found |= {f"{group}/{name}": each.values for name, each in node.variables.items()}
    return found


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        np.testing.assert_array_equal(values, theirs[name], err_msg=name)


def compare(net, task, **options):
    """Do the task on both devices, and return what the GPU has after it."""
    results = []
    for device in ("cuda", "cpu"):
        sim = start(net, device, **options)
        extra = task(sim)
        results.append(everything(sim) | (extra if isinstance(extra, dict) else {}))
    assert_same(*results)
    return results[0]


def learning_network(size):
    net = dl.Network()
    cells = net.add("cells", CELL, size=size)
    net.add("dopamine", dl.models.dopamine(tonic=-0.1 * uM))
    rule = dl.models.dopamine_stdp("v", 0.1, 0.2, a_plus=2, a_minus=2)
    net.connect("loop", cells, cells, rule, dl.FixedProbability(3 / (size + 1)), delay=2 * ms)
    release = dl.models.static_synapse("phasic", 0.2 * uM / size)
    net.connect("vta", cells, "dopamine", release, dl.AllToAll())
    return net


def test_the_devices_draw_the_same_integers():
    net = dl.Network()
    net.add("cell", dl.Model("u : 1", update="u = rand()"), size=2)
    found = compare(net, lambda sim: sim.run(9 * ms), replicas=[7, 2**32 - 1], record="cell.u")
    assert len(np.unique(found["cell/u"])) == 36


def test_a_periodic_event_falls_on_the_same_steps():
    net = dl.Network()
    net.add("cell", dl.Model("due : 1", update="due = t % (10*ms) == 0*ms"))
    found = compare(net, lambda sim: sim.run(100 * ms), replicas=1, record="cell.due")
    assert found["cell/due"].sum() > 5


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_ready_cells(precision):
    net = shipped.unconnected(1)
    found = compare(net, lambda sim: sim.run(9 * ms), precision=precision, replicas=4)
    assert (found["spike_source.spike_count"] == 2).all()


@SHAPES
def test_ready_synapses(size):
    def task(sim):
        sim["izhikevich.I"] = np.linspace(15, 60, size) * mV
        sim.schedule("dopamine.phasic", add=1 * uM)
        sim.run(12 * ms)

    found = compare(shipped.connected(size), task, replicas=1)
    assert all(np.ptp(found[f"{name}.w"]) for name in ("stdp", "dopamine_stdp", "cascade_stdp"))


@SHAPES
def test_a_closed_loop_with_every_kind_of_recorder(size):
    records = [
        "cells.spikes",
        "cells.v",
        dl.Record("cells.v", every=4 * ms, average=("time", "neuron"), label="mean"),
        dl.Record("cells.firing_rate", every=3 * ms, neurons=[2, 0], replicas=[1]),
        dl.Record("loop.w", every=5 * ms),
    ]

    def task(sim):
        sim.play("cells.drive", np.linspace(2, 4, 5), every=2 * ms)
        sim.schedule("cells.v", add=2, after=3 * ms, neurons=[1])
        sim.schedule("loop.w", set=0.15, after=4 * ms, synapses=[0])
        first = sim.run([6, 9] * ms)
        sim.write("cells.top", 0.8, replicas=[1])
        sim.write("loop.x", [[0.5]], synapses=[1])
        second = sim.run(20 * ms, until="dopamine.phasic > 0.5*uM")
        sim.reset(keep="loop", replicas=[0])
        sim.run(3 * ms)
        return {"counts": first.counts("cells"), "stopped": second.stopped}

    found = compare(learning_network(size), task, record=records)
    assert found["counts"].sum() > size and found["stopped"].all()
    assert np.nanstd(found["loop.w"]) > 0


# Synapses of one spike that meet in one cell must take turns.
CROWDED = {
    "repeats": ("v_post += 0.05", None, dl.Pairs([0, 0, 0, 1], [2, 2, 2, 2])),
    "source": ("sent_pre += 1 + 0.5*sent_pre", "sent_post -= 0.1*sent_post", dl.AllToAll()),
    "itself": ("sent_post += 1 + 0.1*sent_pre", None, dl.AllToAll(self_connections=True)),
}


def crowded_network(name, size=16):
    net = dl.Network()
    cells, (on_pre, on_post, rule) = net.add("cells", CELL, size=size), CROWDED[name]
    net.connect("link", cells[:3], cells[:5], dl.Synapse(on_pre=on_pre, on_post=on_post), rule)
    return net


@pytest.mark.parametrize("name", CROWDED)
def test_synapses_that_share_a_cell(name):
    found = compare(crowded_network(name), lambda sim: sim.run(6 * ms), replicas=1)
    assert found["cells.spike_count"][0, 0] > 0


def test_a_ring_of_populations_that_share_their_code():
    found = compare(shipped.ring(9, 16), lambda sim: sim.run(3 * ms), replicas=1)
    assert all(found[f"p{k}.spike_count"].any() for k in range(9))


def test_the_watch_notices_a_race(card, monkeypatch):
    if not isinstance(card, EmulatedCard):
        pytest.skip("only the emulated card is watched")
    monkeypatch.setattr(
        "distal.compiler.model.synapses.ProjectionPlan._is_independent", lambda *_: True
    )
    with pytest.raises(AssertionError, match="race"):
        start(crowded_network("repeats"), "cuda", replicas=1).run(6 * ms)


@SHAPES
def test_sums_own_delays_and_poisson_input(size):
    net = dl.Network()
    model = CELL.replace(update="v += 0.01*poisson(12)")
    cells = net.add("cells", model, size=size)
    summed = {
        "pooled": ("total_post = 0.02*v_pre : 1 (summed)", dl.AllToAll()),
        "gathered": ("total_post = 0.1*sin(v_pre*v_post) : 1 (summed)", dl.FixedOutdegree(2)),
        "returned": ("sent_pre = tanh(v_post) : 1 (summed)", dl.FixedOutdegree(2)),
    }
    for name, (text, rule) in summed.items():
        net.connect(
            name, cells[[2, 0]] if name == "pooled" else cells, cells, dl.Synapse(text), rule
        )
    kick = dl.Synapse(on_pre="v_post += 0.1")
    net.connect("late", cells, cells, kick, dl.FixedOutdegree(2), delay="(1 + 3*rand())*ms")

    def task(sim):
        before = sim["cells.total"]
        sim.run(8 * ms)
        return {"before": before}

    found = compare(net, task, replicas=1)
    assert found["before"].all() and found["cells.sent"].all()


@SHAPES
def test_a_replica_is_the_same_bit_for_bit_whatever_else_goes_on(size, monkeypatch):
    net, mean = learning_network(size), dl.Record("cells.v", every=5 * ms, average="time")
    alone = start(net, "cuda", [3], record=["cells.spikes", mean])
    alone.run(10 * ms)
    # With no room in the log, every spike ends a launch.
    monkeypatch.setattr("distal.simulation.gpu_executor.LOG_ENTRIES", 0)
    other = start(net, "cuda", [1, 3], record=["cells.spikes", mean, "loop.w"])
    other.run([1, 3] * ms)
    other = other.copy()
    other.run([0, 7] * ms)
    np.testing.assert_array_equal(alone["cells.v"][0], other["cells.v"][1])
    weights = alone["loop.w"][0]
    np.testing.assert_array_equal(weights, other["loop.w"][1, : len(weights)])
    np.testing.assert_array_equal(*(s.results()["cells"]["v"][-1] for s in (alone, other)))
    spikes = [s.spikes("cells").query(f"replica == {k}") for k, s in enumerate((alone, other))]
    assert len(spikes[0]) > size
    np.testing.assert_array_equal(*(table[["neuron", "step"]] for table in spikes))


@SHAPES
def test_long_runs_give_the_same_spikes(size, card):
    if isinstance(card, EmulatedCard):
        pytest.skip("it takes a card")

    def task(sim):
        return {"counts": sim.run(5000 * ms).counts("cells")}

    assert compare(learning_network(size), task, replicas=500, precision="float32")["counts"].all()


@SHAPES
def test_a_checkpoint_moves_between_the_devices(size, tmp_path):
    straight = start(learning_network(size), "cpu", record=["cells.spikes", "cells.v"])
    straight.schedule("cells.v", add=1, after=7 * ms)
    sim = straight.copy()
    for device in ("cuda", "cpu"):
        sim.run(4 * ms)
        sim.save(tmp_path / "moving.distal")
        sim = dl.Simulation.load(tmp_path / "moving.distal", device=device)
        assert ("GPU" in sim.explain()) == (device == "cuda")
    sim.run(4 * ms), straight.run(12 * ms)
    assert_same(everything(sim), everything(straight))


@SHAPES
def test_a_replica_that_turns_non_finite_freezes(size):
    net = dl.Network()
    net.add("cells", dl.Model("x : 1", initial={"x": 1}, update="x = 1e100*x**2"), size=size)
    sim = start(net, "cuda")
    sim.write("cells.x", 0, replicas=[0])
    with pytest.raises(dl.NumericalError, match=r"cells.x\[0\] .* replica 1 at t = 0.003 s"):
        sim.run(5 * ms)
    np.testing.assert_allclose(sim.t.m, [0.005, 0.003])


def test_only_what_is_read_is_copied(card, monkeypatch):
    net = dl.Network()
    cells = net.add("cells", dl.models.poisson(100 * Hz), size=32)
    net.connect("all", cells, cells, dl.Synapse("w : 1", on_pre="w += 1"), dl.AllToAll())
    sim, moved = start(net, "cuda", replicas=1), []
    sim.run(1 * ms)
    upload, download = card.upload, card.download
    monkeypatch.setattr(card, "upload", lambda to, a: moved.append(a.size) or upload(to, a))
    monkeypatch.setattr(card, "download", lambda a, at: moved.append(a.size) or download(a, at))
    sim.run(2 * ms)
    sim.read("all.w", synapses=[5])
    sim.write("all.w", 2, synapses=[7])
    assert max(moved) <= 64
    assert sim["all.w"][0, 7] == 2 and max(moved) == 32 * 32


def test_the_last_of_two_writes_to_one_place_wins():
    sim = start(learning_network(3), "cuda")
    sim.write("cells.v", [[1, 2, 3], [4, 5, 6]], neurons=[2, 0, 2], replicas=[1, 0])
    np.testing.assert_array_equal(sim.read("cells.v", neurons=[0, 2]), [[5, 6], [2, 3]])


def test_what_does_not_fit_is_refused_before_the_run(card, monkeypatch):
    monkeypatch.setattr(card, "free_bytes", lambda: 1e8)
    with pytest.raises(dl.DeviceError, match=r"0.10 GB is free. Use fewer replicas"):
        start(learning_network(1000), "cuda", replicas=2000)


def test_hundreds_of_arrays():
    net = learning_network(16)
    for k in range(180):
        net.connect(
            f"extra{k}", "cells", "cells", dl.Synapse(on_pre="sent_post += 1"), dl.OneToOne()
        )
    assert compare(net, lambda sim: sim.run(3 * ms), replicas=1)["cells.sent"].max() == 180


def test_more_cells_than_shared_memory_has_flags_for(card, monkeypatch):
    size = 400_000
    if isinstance(card, EmulatedCard):
        size = 200
        monkeypatch.setattr("distal.compiler.generate.workspace._MOST_SHARED_BYTES", 8)
    net = dl.Network()
    net.add("cells", dl.Model(threshold="i % 50 == 0", refractory=1 * ms), size=size)
    assert compare(net, lambda sim: sim.run(2 * ms))["cells.spike_count"].sum() == 4 * size / 50


@SHAPES
def test_stiff_steps_scheduled_parameters_and_the_check_on_coupling(size):
    stiff = dl.Model(
        "dv/dt = (gap - k*v**3 + i)/ms : 1\ngap : 1\nn : integer",
        parameters={"k": 50, "top": 3},
        initial={"v": "1 + rand()"},
        bounds={"v": (0, "top")},
        update="n += v > 0.2",
    )
    net = dl.Network()
    cells = net.add("cells", stiff, size=size)
    junction = dl.Synapse("gap_post = g*(v_pre - v_post) : 1 (summed)", parameters={"g": 0.01})
    net.connect("gap", cells, cells, junction, dl.FixedOutdegree(2))

    def task(sim):
        sim.schedule("cells.k", add=100, after=1 * ms, neurons=[1])
        sim.schedule("cells.top", set=0.25, after=2 * ms)
        sim.run(3 * ms)
        sim.schedule("gap.g", set=5)
        with pytest.raises(dl.NumericalError, match="too strong"):
            sim.run(1 * ms)

    assert compare(net, task, replicas=1)["cells.v"].max() == 0.25


def test_a_launch_stays_short_when_many_replicas_follow_a_few():
    sim = start(learning_network(3), "cuda", replicas=40)
    executor, far = sim._engine._ready_executor(), np.full(40, 10**9)
    few = executor.choose(np.arange(2), far)[1]
    assert executor.choose(np.arange(40), far)[1] <= few / 20


def test_the_command_line_runs_an_experiment_on_the_gpu(monkeypatch, tmp_path):
    class Reached(BaseException):
        """A whole trial would take the emulated card minutes."""

    def take(executor, round):
        raise Reached(len(round.rows))

    monkeypatch.setattr("distal.simulation.gpu_executor.GpuExecutor.take", take)
    options = ["--replicas", "40", "--device", "cuda", "--out", str(tmp_path / "out")]
    with pytest.raises(Reached, match="40"):
        app(["run", "choice-curve", *options], standalone_mode=False)
