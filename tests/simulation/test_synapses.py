import numpy as np
import pytest

import distal as dl
from distal.network.connectivity import Ends
from distal.simulation.wiring import _stored_order
from distal.units import ms, second, uM
from helpers import plain
from reference import plastic_weights

GATED = dl.Synapse(
    """
    dx/dt = -x/(20*ms) : 1
    dy/dt = -y/(20*ms) : 1
    dc/dt = -c/tau_c : 1
    dw/dt = c*dopamine.d/second : 1
    """,
    parameters={"tau_c": 1 * second},
    on_pre="c -= 0.15*y; x = 1",
    on_post="c += 0.1*x; y = 1",
)


def pair(synapse, pre, post, *, dt=1 * ms, delay=0, **options):
    net = dl.Network()
    net.add("pre", dl.models.spike_source([pre * ms]))
    net.add("post", dl.models.spike_source([post * ms]))
    net.add("dopamine", dl.Model("dd/dt = -d/(200*ms) : 1"))
    net.connect("link", "pre", "post", synapse, dl.OneToOne(), delay=delay)
    return dl.Simulation(net, dt=dt, seed=1, **options)


@pytest.mark.parametrize("dt", [1 * ms, 0.1 * ms])
def test_reward_gating_and_reads_that_change_nothing(dt):
    sim = pair(GATED, [10], [20], dt=dt, replicas=3)
    sim.schedule("dopamine.d", add=[[0.5], [0.5], [0]], after=1.02 * second)
    unread = sim.copy()
    sim.run(20 * ms)
    assert sim["link.c"][0, 0] == pytest.approx(0.0606531, abs=1e-7)
    sim.run(1200 * ms)
    assert sim["link.w"][0, 0] == pytest.approx(1.299372e-3, rel=1e-4)
    sim.run(18_780 * ms)
    unread.run(20 * second)
    assert sim["link.w"][0, 0] == pytest.approx(1.859418e-3, rel=1e-4)
    assert sim["link.w"][2, 0] == 0
    np.testing.assert_array_equal(sim["link.w"], unread["link.w"])
    assert "link: 1 synapse(s); event-driven" in sim.explain()


def test_delay_is_axonal():
    sim = pair(GATED, [10], [13], delay=5 * ms)
    sim.run(14 * ms)
    assert sim["link.c"].item() == 0
    sim.run(1 * ms)
    assert sim["link.c"].item() == pytest.approx(-0.135726, abs=1e-6)


def test_simultaneous_spikes_count_as_post_before_pre():
    sim = pair(GATED, [10], [10])
    sim.run(10 * ms)
    assert sim["link.c"].item() == pytest.approx(-0.15)


def test_punishment_of_a_weight_at_its_bound_equals_the_step_by_step_result():
    sim = pair(GATED.replace(bounds={"w": (0, 0.002)}), [10], [20])
    jumps = {100: 2.0, 700: -1.0, 1200: 0.3}
    sim.schedule("dopamine.d", add=list(jumps.values()), after=list(jumps) * ms)
    sim.run(3 * second)
    w = d = 0.0
    path = []
    for step in range(20, 3000):
        d += jumps.get(step, 0)
        c = 0.1 * np.exp(-0.5 - (step - 19.5) / 1000)
        w, d = np.clip(w + c * d * np.exp(-0.5 / 200) / 1000, 0, 0.002), d * np.exp(-1 / 200)
        path.append(w)
    assert max(path) == 0.002 and min(path[700:]) == 0 and 0 < w < 0.002
    assert sim["link.w"].item() == pytest.approx(w, rel=1e-4)


def test_a_parameter_written_in_mid_run_acts_from_then_on():
    sim = pair(GATED, [10], [20], replicas=2)
    sim.schedule("link.tau_c", set=1e-6 * second, after=520 * ms, replicas=[1])
    sim.run(520 * ms)
    sim.write("link.tau_c", 100 * ms, replicas=[0])
    sim.run(100 * ms)
    np.testing.assert_allclose(sim["link.c"][:, 0], [0.1 * np.exp(-0.5 - 0.5 - 1), 0])


def random_trains(steps, size, seed):
    spikes = np.random.default_rng(seed).random((steps, size)) < 0.03
    return spikes, [(np.flatnonzero(train) + 1) * ms for train in spikes.T]


def between_trains(synapse, steps, sizes=(3, 4), delay=0, **options):
    (pre, pre_times), (post, post_times) = (random_trains(steps, n, n) for n in sizes)
    net = dl.Network()
    net.add("pre", dl.models.spike_source(pre_times))
    net.add("post", dl.Model("dg/dt = -g/(5*ms) : 1", spike_times=post_times))
    net.add("dopamine", dl.models.dopamine())
    net.connect("link", "pre", "post", synapse, dl.AllToAll(), delay=delay * ms)
    arrivals = np.concatenate([np.zeros_like(pre[:delay]), pre])[:steps]
    return dl.Simulation(net, dt=1 * ms, seed=1, **options), arrivals, post


@pytest.mark.parametrize(
    ("gated", "pairs", "sizes", "precision"),
    [
        (False, "all", (3, 4), "float64"),
        (False, "nearest", (17, 20), "float64"),
        (True, "all", (17, 20), "float64"),
        (True, "nearest", (3, 4), "float64"),
        (True, "nearest", (17, 20), "float32"),
    ],
)
def test_shipped_rules_equal_a_dense_fine_step_reference(gated, pairs, sizes, precision):
    steps, jumps = 10_000, {500: 0.5, 2500: -0.4, 4000: 0.3, 9000: 0.1}
    make = dl.models.dopamine_stdp if gated else dl.models.stdp
    amplitudes = {"a_plus": 0.1, "a_minus": 0.1}
    synapse = make("g", 0.5, 1, pairs=pairs, tau_minus=25 * ms, **amplitudes)
    synapse = synapse.replace(parameters={"gain": 20 / (uM * second)}) if gated else synapse
    sim, pre, post = between_trains(synapse, steps, sizes, delay=3, precision=precision)
    sim.schedule("dopamine.phasic", add=list(jumps.values()) * uM, after=list(jumps) * ms)
    sim.run(steps * ms)

    def dopamine(step, part):
        return 0.002 + sum(
            a * np.exp((at - step - part) / 200) for at, a in jumps.items() if at <= step
        )

    expected = plastic_weights(
        pre, post, dopamine, dt=1e-3, substeps=4, gated=gated, nearest=pairs == "nearest", w=0.5,
        w_max=1, tau_plus=0.02, tau_minus=0.025, tau_c=1, gain=20, **amplitudes,
    )  # fmt: skip
    assert "event-driven" in sim.explain() and expected.std() > 0.05
    np.testing.assert_allclose(
        sim["link.w"].reshape(sizes), expected, atol=1e-4 if gated else 1e-12
    )


RICH = dl.Synapse(
    """
    dr/dt = (1 - r)/(80*ms) : 1
    da/dt = -a/(30*ms) : 1
    db/dt = (a - b + 0.1)/(30*ms) : 1
    dw/dt = (0.9 - w)/(400*ms) : 1
    dz/dt = tag*(dopamine.d/uM - 0.1)/second : 1
    tag : 1
    """,
    initial={"r": 1, "w": "0.4*rand()"},
    bounds={"w": (0, 0.6), "z": (-0.01, 0.01)},
    on_pre="g_post += w*r; r *= 0.7; a += 1; tag = b - 0.5",
    on_post="w += 0.1*(b - 1); b *= 0.5",
)


def test_event_driven_synapses_equal_swept_ones():
    sims = [between_trains(s, 3000)[0] for s in (RICH, RICH.replace(method="rk4"))]
    for sim in sims:
        sim.schedule("dopamine.phasic", add=0.5 * uM, after=[300, 2600] * ms)
        sim.run(1500 * ms)
        # Values that differ between one neuron's synapses end the sharing of that trace.
        sim["link.r"] = np.linspace(0, 1, 12)
        sim.run(1500 * ms)
    assert "event-driven" in sims[0].explain() and "swept at every step" in sims[1].explain()
    for name in ("link.r", "link.a", "link.b", "link.w", "link.z", "post.g"):
        assert np.ptp(sims[1][name]) > 1e-3
        np.testing.assert_allclose(sims[0][name], sims[1][name], atol=1e-6, err_msg=name)


def test_unsharing_a_trace_for_one_replica_leaves_the_others_bits():
    sims = [between_trains(dl.models.stdp("g", 0.5, 1), 500, replicas=2)[0] for _ in range(2)]
    for sim, rows in zip(sims, ([], [1]), strict=True):
        sim.run(250 * ms)
        if rows:
            sim.write("link.x", np.linspace(0, 1, 12), replicas=rows)
        sim.run(250 * ms)
    assert "x is kept for each" in sims[0].explain() and "x is kept" not in sims[1].explain()
    same = (sims[0]["link.w"] == sims[1]["link.w"]).all(axis=1)
    assert same.tolist() == [True, False]


def test_synapses_that_follow_their_cells_are_swept_to_second_order():
    net = dl.Network()
    cells = net.add("cells", dl.Model("dv/dt = -v/second : 1", initial={"v": "1 + i"}), size=2)
    net.connect("link", cells, cells, dl.Synapse("dw/dt = v_pre*v_post/second : 1"), dl.AllToAll())
    sim = dl.Simulation(net, dt=10 * ms)
    sim.run(1 * second)
    assert "swept" in sim.explain() and "dw/dt is neither" in sim.explain()
    np.testing.assert_allclose(
        sim["link.w"][0], np.array([1, 2, 2, 4]) * -np.expm1(-2) / 2, rtol=2e-5
    )


def test_a_full_delay_line_grows_and_drops_nothing():
    net = dl.Network()
    net.add("source", dl.Model(threshold="True", rearm="True"), size=50)
    net.add("sum", dl.Model("total : 1"))
    net.connect(
        "link", "source", "sum", dl.Synapse(on_pre="total_post += i"), dl.AllToAll(), delay=300 * ms
    )
    sim = dl.Simulation(net, dt=1 * ms, replicas=2, record=["source.spikes"])
    sim.run([1000, 301] * ms)
    assert sim["sum.total"][:, 0].tolist() == [700 * 1225, 1225]
    assert len(sim.spikes("source")) == 1301 * 50


def test_input_is_ignored_by_a_variable_that_is_held_and_clipped_by_one_that_is_bounded():
    cell = dl.Model(
        "dv/dt = 0/ms : 1 (unless refractory)\nreceived : 1",
        bounds={"received": (None, 3.5)},
        threshold="v > 1.5",
        reset="v = 0",
        refractory=5 * ms,
    )
    net = dl.Network()
    net.add("source", dl.models.spike_source([[1, 2, 4, 20] * ms]))
    net.add("cell", cell)
    net.connect(
        "link",
        "source",
        "cell",
        dl.Synapse(on_pre="v_post += 1; received_post += 1"),
        dl.OneToOne(),
    )
    sim = dl.Simulation(net, dt=1 * ms, record=["cell.spikes"])
    sim.run(30 * ms)
    assert sim.spikes("cell").step.tolist() == [3]
    assert (sim["cell.v"].item(), sim["cell.received"].item()) == (1, 3.5)


def test_random_statements_are_fresh_for_each_synapse_and_spike():
    sim, pre, _ = between_trains(dl.Synapse("n : 1", on_pre="n += rand() < 0.25"), 20_000)
    sim.run(20 * second)
    released, spikes = sim["link.n"].reshape(3, 4), pre.sum(axis=0)[:, None]
    assert (abs(released - spikes / 4) < 4 * np.sqrt(spikes * 3 / 16)).all()
    assert len(np.unique(released)) > 6


def test_a_synapse_that_turns_non_finite_is_reported():
    sim = pair(dl.Synapse("w : 1", on_pre="w = log(w - 1)"), [10], [20])
    with pytest.raises(dl.NumericalError, match=r"link\.w .* t = 0\.01 s"):
        sim.run(1 * second)


def wired(rule, source=slice(None), target=slice(None), replicas=1):
    net = dl.Network()
    cells = net.add("cells", dl.models.poisson(), size=200)
    synapse = dl.Synapse("w : 1", initial={"w": "1000*i + j"})
    net.connect("link", cells[source], cells[target], synapse, rule)
    sim = dl.Simulation(net, dt=1 * ms, seed=1, replicas=replicas)
    return sim, sim.synapses("link")


@pytest.mark.parametrize("rule", [dl.FixedOutdegree(30), dl.FixedProbability(0.2)])
def test_random_wiring(rule):
    sim, table = wired(rule, slice(99, None, -1), slice(50, 200), replicas=40)
    assert not table.duplicated(["replica", "pre", "post"]).any()
    assert (table.pre != table.post).all() and table.pre.max() == 99 and table.post.min() == 50
    assert table.groupby("replica").post.sum().nunique() > 30
    degrees = table.groupby(["replica", "pre"]).size()
    if isinstance(rule, dl.FixedOutdegree):
        assert (degrees == 30).all()
    else:
        assert degrees.mean() == pytest.approx(0.2 * 149.5, abs=4 * np.sqrt(24 / 4000))
    received = table[table.pre < 50].groupby("post").size()
    assert len(received) == 150 and abs(received - 400).max() < 4.5 * np.sqrt(320)
    weights = sim["link.w"]
    np.testing.assert_array_equal(
        weights[table.replica, table.synapse], 1000 * table.pre + table.post
    )
    assert np.isnan(weights).sum() == weights.size - len(table)
    sim["link.w"] = weights + 1
    np.testing.assert_array_equal(sim["link.w"], weights + 1)
    alone = wired(rule, slice(99, None, -1), slice(50, 200), replicas=[7])[1]
    np.testing.assert_array_equal(
        alone[["pre", "post"]], table[table.replica == 7][["pre", "post"]]
    )


@pytest.mark.parametrize(("n", "targets"), [(0, 5), (1, 3), (20, 41), (128, 257), (60, 20_000)])
def test_a_fixed_degree_takes_what_numpy_would_choose(n, targets):
    ends = Ends(np.arange(500), np.arange(targets), own=np.full(500, targets))
    ((_, post),) = dl.FixedOutdegree(n).pairs(ends, np.random.default_rng(1))
    random = np.random.default_rng(1)
    rows = [sorted(random.choice(targets, n, replace=False, shuffle=False)) for _ in range(500)]
    assert post.reshape(500, n).tolist() == rows


@pytest.mark.parametrize("most", [3, 2**27])
def test_synapses_are_stored_by_source_and_then_by_delay(most):
    pre, delays = np.random.default_rng(1).choice([0, 1, most], (2, 5000)).astype(np.uint32)
    np.testing.assert_array_equal(_stored_order(pre, delays), np.lexsort([delays, pre]))


def test_pairs_keep_their_order_and_count_within_the_slices():
    sim, table = wired(dl.Pairs([2, 0, 2, 1], [0, 1, 0, 2]), slice(10, 20), [7, 5, 3])
    assert table[["pre", "post"]].values.tolist() == [[12, 7], [10, 5], [12, 7], [11, 3]]
    assert sim["link.w"].tolist() == [[12007, 10005, 12007, 11003]]
    sim.write("link.w", [1, 2], synapses=[3, 0])
    assert plain(sim.read("link.w", synapses=[0, 1, 3])).tolist() == [[2, 10005, 1]]


def test_self_connections_and_empty_wiring():
    assert len(wired(dl.AllToAll())[1]) == 200 * 200
    assert len(wired(dl.AllToAll(self_connections=False))[1]) == 200 * 199
    assert len(wired(dl.FixedOutdegree(200, self_connections=True))[1]) == 200 * 200
    assert len(wired(dl.FixedProbability(1))[1]) == 200 * 199
    sim, table = wired(dl.FixedProbability(0))
    assert table.empty and sim["link.w"].shape == (1, 0)
