"""Running, reading, writing, scheduling, recording and resetting."""

import pickle

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import distal as dl
from distal.units import ms, mV, second, volt
from helpers import simulate

RAMP = dl.Model(
    "dv/dt = slope : mV\nnote : 1\ntwice = 2*v : volt",
    parameters={"slope": 1 * mV / ms},
    threshold="v > 9.5*mV",
    reset="v = 0",
)


def ramps(size=3, **options):
    return simulate(RAMP, size, dt=1 * ms, **options)


def test_reads_are_read_only_snapshots_in_the_declared_unit():
    sim = ramps(replicas=2)
    sim["cell.v"] = np.array([[0.001], [0.002]]) * volt
    before = sim["cell.v"]
    sim.run(2 * ms)
    assert before.units == mV and before.m.tolist() == [[1] * 3, [2] * 3]
    assert sim["cell.twice"].units == volt and sim["cell.twice"].m[1, 0] == 0.008
    assert type(sim["cell.note"]) is np.ndarray and sim["cell.slope"].shape == (2, 3)
    with pytest.raises(ValueError, match="read-only"):
        before.m[0, 0] = 5
    sim.write("cell.note", [[1], [2]], neurons=[[0], [-1]])
    assert sim.read("cell.note", neurons=[0, 2], replicas=[1, 0]).tolist() == [[0, 2], [1, 0]]


def test_a_large_population_takes_one_value_a_neuron_at_any_time():
    sim = ramps(300, replicas=2)
    sim.run(1 * ms)
    source = sim.explain().splitlines()[-1]
    sim["cell.slope"] = [[2], [3]] * mV / ms
    sim.run(1 * ms)
    assert sim.explain().splitlines()[-1] == source
    sim["cell.slope"] = np.arange(300)[None] / 100 * mV / ms
    sim.run(1 * ms)
    np.testing.assert_allclose(sim["cell.v"].m, [[3], [4]] + np.arange(300) / 100)


def test_each_replica_has_its_own_clock_and_each_run_its_own_counts():
    sim = ramps(replicas=3, record=["cell.spikes"])
    first = sim.run([25, 0, 10] * ms)
    second_run = sim.run(10 * ms)
    assert sim.t.m_as(ms).tolist() == [35, 10, 20] and not first.stopped.any()
    assert first.counts("cell")[:, 0].tolist() == [2, 0, 1]
    assert second_run.counts("cell")[:, 0].tolist() == [1, 1, 1]
    assert first.spikes("cell").query("neuron == 1").values.tolist() == [
        [0, 1, 10, 0.01],
        [0, 1, 20, 0.02],
        [2, 1, 10, 0.01],
    ]
    assert len(sim.spikes("cell")) == sim["cell.spike_count"].sum() == 18


def test_until_stops_each_replica_when_it_holds():
    sim = ramps(1, replicas=100)
    slopes = np.linspace(0.1, 2, 100)
    sim["cell.slope"] = slopes[:, None] * mV / ms
    run = sim.run(100 * ms, until="cell.spike_count >= 2")
    needed = 2 * (np.floor(9.5 / slopes) + 1)
    np.testing.assert_array_equal(run.stopped, needed <= 100)
    np.testing.assert_allclose(run.elapsed.m_as(ms), np.minimum(needed, 100))
    again = sim.run(1 * ms, until="cell.spike_count >= 2")
    assert not again.elapsed.m[run.stopped].any()
    source = sim.explain().splitlines()[-1]
    sim.schedule("cell.spike_count", set=0)
    assert sim.run(1 * second, until="cell.spike_count >= 1").elapsed.m.all()
    assert sim.explain().splitlines()[-1] == source, "a new limit must not compile again"


def test_times_in_conditions_fall_on_the_step_that_was_typed():
    model = dl.Model(parameters={"at": 0 * ms}, threshold="t >= at")
    sim = simulate(model, 200, record=["cell.spikes"])
    sim["cell.at"] = np.arange(1, 201) / 8 * 4 * ms
    sim.run(100 * ms)
    assert sim.spikes("cell").step.tolist() == list(range(5, 1001, 5))


def test_scheduled_changes_are_made_in_order_at_the_start_of_their_step():
    sim = ramps(replicas=2, record=["cell.note"])
    sim.schedule("cell.note", set=5, after=2 * ms)
    sim.schedule("cell.note", add=1, after=2 * ms, neurons=[0])
    sim.schedule(
        "cell.note",
        add=[[10], [20], [30]],
        after=[0, 3, 3] * ms,
        replicas=[1, 0, 0],
        neurons=[[2], [1], [1]],
    )
    sim.run(1 * ms)
    sim.schedule("cell.note", add=[[100], [200]], after=[2, 9] * ms, neurons=[2])
    sim.run(3 * ms)
    assert sim.results()["cell"]["note"].values.tolist() == [
        [[0, 0, 0], [0, 0, 0], [6, 5, 5], [6, 55, 105]],
        [[0, 0, 10], [0, 0, 10], [6, 5, 5], [6, 5, 5]],
    ]


def test_parameters_can_be_scheduled():
    sim = ramps(replicas=2)
    sim.schedule(
        "cell.slope", add=0.5 * mV / ms, after=[1, 1, 3] * ms, replicas=[0, 0, 1], neurons=[1]
    )
    sim.run(4 * ms)
    np.testing.assert_allclose(sim["cell.v"].m, [[4, 7, 4], [4, 4.5, 4]])


def test_reset_drops_the_old_trial_but_keeps_what_is_asked():
    net = dl.Network()
    net.add("source", dl.models.spike_source([[1] * ms]))
    net.add("cell", dl.Model("g : 1\nz : 1", initial={"g": "rand()"}, update="z = randn()"))
    net.connect(
        "link", "source", "cell", dl.models.static_synapse("g", 1), dl.OneToOne(), delay=5 * ms
    )
    sim = dl.Simulation(net, dt=1 * ms, seed=1, replicas=[0, 0])
    start = sim["cell.g"][0, 0]
    sim.reset()
    sim["link.w"] = 3
    sim.schedule("cell.g", add=100, after=4 * ms)
    sim.schedule("link.w", add=1, after=4 * ms)
    sim.run(3 * ms)
    noise = sim["cell.z"][0, 0]
    sim.reset(keep=["link.w"], replicas=[0])
    sim.run(3 * ms)
    assert sim["cell.g"][:, 0].tolist() == [start, start + 100 + 4] and 0 < start < 1
    assert sim["link.w"][:, 0].tolist() == [3, 4]
    assert sim["cell.z"][0, 0] != noise and sim.t.m_as(ms).tolist() == [6, 6]
    sim.reset()
    assert sim["link.w"][:, 0].tolist() == [1, 1]


def test_recorders_pick_thin_and_average(tmp_path):
    sim = ramps(
        replicas=[4, 9],
        record=[
            "cell.v",
            "cell.spikes",
            dl.Record("cell.twice", neurons=[2], replicas=[1], every=2 * ms),
            dl.Record("cell.v", every=4 * ms, average=("time", "neuron"), label="mean"),
            dl.Record("cell.v", neurons=[[0], [2]], label="own"),
        ],
    )
    sim["cell.v"] = [[0, 1, 2]] * mV
    sim.run([4, 8] * ms)
    cell = sim.results()["cell"]
    assert cell["v"].dims == ("replica", "time", "neuron") and cell["v"].attrs["units"] == "mV"
    np.testing.assert_array_equal(cell["v"][0, :, 0], [1, 2, 3, 4] + [np.nan] * 4)
    np.testing.assert_allclose(cell["time"], np.arange(1, 9) / 1000)
    np.testing.assert_allclose(cell["twice"].values.ravel(), [0.008, 0.012, 0.016, 0])
    np.testing.assert_allclose(cell["mean"], [[3.5, np.nan], [3.5, 7.5 - 10 / 12]])
    assert cell["own"][:, 0, 0].values.tolist() == [1, 3]
    assert cell["replica_id"].values.tolist() == [4, 9] and cell["spikes"].values.tolist() == [
        0.008
    ]

    path = tmp_path / "results.nc"
    dl.storage.write_results(sim.results(), path)
    xr.testing.assert_equal(dl.storage.read_results(path), sim.results())
    with pytest.raises(dl.DistalError, match="already exists"):
        dl.storage.write_results(sim.results(), path)
    assert len(dl.plot.traces(cell["v"]).lines) == 6
    assert dl.plot.raster(sim.spikes("cell"), replica=1).lines[0].get_xydata().tolist() == [
        [0.008, 2]
    ]


def test_a_recorder_can_start_late():
    sim = ramps(1)
    sim.run(3 * ms)
    sim.record(dl.Record("cell.v", every=2 * ms, average="time"))
    sim.run(5 * ms)
    v = sim.results()["cell"]["v"]
    assert v.values.ravel().tolist() == [5.5, 7.5] and v.time.values.tolist() == [0.006, 0.008]


def test_an_impossible_recording_is_refused_up_front_with_its_size():
    sim = ramps(1000, replicas=100, record=["cell.v"])
    with pytest.raises(dl.DistalError, match=r"Recording cell\.v .* needs 80,000\.0 GB"):
        sim.run(100_000 * second)
    assert not sim.t.m.any()


@pytest.mark.parametrize("dt", [0.1 * ms, 0.01 * ms, 0.001 * ms])
def test_rearming_prevents_double_counts(dt):
    model = dl.Model(
        "v = -50*mV*cos(2*pi*t/(1.5*ms)) + 2*mV*randn() : mV",
        threshold="v > 0*mV",
        rearm="v < -20*mV",
    )
    assert simulate(model, dt=dt).run(150 * ms).counts("cell").item() == 100


def test_when_a_cell_fires():
    def steps(**options):
        model = dl.Model(
            "v = sin(2*pi*(t + 0.5*ms)/(10*ms)) : 1\nz : 1", threshold="v > 0", **options
        )
        sim = simulate(model, dt=1 * ms, record=["cell.spikes"])
        sim.run(14 * ms)
        return sim.spikes("cell").step.tolist()

    assert steps() == [1, 10]
    assert steps(reset="z = 1") == [1, 2, 3, 4, 10, 11, 12, 13, 14]
    assert steps(reset="z = 1", refractory=2 * ms) == [1, 3, 10, 12, 14]


def test_task_draws_follow_the_seed_rule():
    def draws(sim):
        stream = sim.random("task")
        return [
            stream.uniform(size=3),
            sim.random("task").integers(5, 100),
            stream.choice(50, size=10, replace=False),
            stream.binomial(1000, 0.3),
            stream.normal(0, 2 * mV, size=(2, 2)).m,
        ]

    crowd, alone = ramps(replicas=800), ramps(replicas=[731])
    crowd.random("other").uniform()
    for many, one in zip(draws(crowd), draws(alone), strict=True):
        np.testing.assert_array_equal(many[731], one[0])
        assert not np.array_equal(many[730], one[0])
    assert (draws(crowd)[0] != draws(ramps(replicas=800))[0]).all()


def test_task_draws_have_their_distributions():
    count = 20_000
    stream = ramps(replicas=count).random("task")
    assert stats.kstest(stream.uniform(1 * second, 3000 * ms).m, "uniform", (1, 2)).pvalue > 1e-3
    assert stats.kstest(stream.normal(1, 2), stats.norm(1, 2).cdf).pvalue > 1e-3
    shares = [0.1, 0, 0.2, 0.7]
    for drawn, expected in (
        (stream.integers(4), [0.25] * 4),
        (stream.choice(4, p=shares), shares),
        (stream.choice(4, p=np.tile(shares, (count, 1))), shares),
        (stream.choice(4, size=2, replace=False, p=shares)[:, 0], shares),
        (stream.binomial(np.full(count, 3), 0.3), stats.binom.pmf(range(4), 3, 0.3)),
    ):
        np.testing.assert_allclose(np.bincount(drawn) / count, expected, atol=2 / np.sqrt(count))
    assert (np.sort(stream.choice(6, size=6, replace=False)) == np.arange(6)).all()
    assert set(stream.choice([1 * ms, 2 * second]).m_as(ms)) == {1, 2000}
    assert stream.binomial([[0, 5, 5]], [[0.5, 0, 1]])[0].tolist() == [0, 0, 5]


def test_a_model_survives_pickling():
    assert repr(pickle.loads(pickle.dumps(RAMP))) == repr(RAMP)
