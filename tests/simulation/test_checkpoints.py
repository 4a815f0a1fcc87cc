"""Checkpoints and streamed recordings: nothing finished may be lost."""

import json
import pickle
import signal
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import distal as dl
from distal.simulation import stream
from distal.units import Hz, ms, mV, second, uM
from helpers import simulate

FORMATS = Path(__file__).parents[1] / "formats"


def busy(**options):
    """Every kind of state at once, stopped at 3 ms with a spike in flight and a reward pending."""
    net = dl.Network()
    net.add("source", dl.models.spike_source([[1, 40] * ms]))
    net.add("input", dl.models.poisson(200 * Hz), size=4)
    cells = net.add("cells", dl.models.leaky_integrate_and_fire("900*pA*randn()"), size=3)
    net.add("probe", dl.Model("arrival : second"))
    net.add("dopamine", dl.models.dopamine())
    net.connect(
        "marker",
        "source",
        "probe",
        dl.Synapse(on_pre="arrival_post = t"),
        dl.OneToOne(),
        delay=5 * ms,
    )
    rule = dl.models.dopamine_stdp("v", 3 * mV, 8 * mV, a_minus=0.5)
    net.connect("loop", "input", cells, rule, dl.FixedProbability(0.8), delay=1 * ms)
    net.connect(
        "pairs", cells, cells, dl.models.static_synapse("v", [1, 2] * mV), dl.Pairs([2, 0], [1, 1])
    )
    record = ["cells.spikes", "cells.v", dl.Record("loop.w", every=7 * ms, average="time")]
    record.append(dl.Record("dopamine.d", replicas=[2, 0], every=2 * ms))
    sim = dl.Simulation(net, dt=0.1 * ms, seed=3, replicas=[5, 6, 7], record=record, **options)
    sim["cells.I"] = [[0], [50], [100]] * dl.units.pA
    sim.schedule("dopamine.phasic", add=0.5 * uM, after=20 * ms)
    sim.schedule("loop.gain", set=0, after=60 * ms, replicas=[1])
    sim.run(2 * ms)
    sim.write("loop.x", 0.5, synapses=[0])
    sim.run([1, 1, 1.3] * ms)
    sim.state = {"trial": 1, "drawn": sim.random("task").uniform()}
    return sim


def go_on(sim):
    sim.run(17 * ms)
    arrival = sim["probe.arrival"].m[:, 0].tolist()
    sim.run(1 * ms)
    rewarded = bool((sim["dopamine.d"] > 0.4 * uM).all())
    sim.run(80 * ms)
    sim.state["drawn"] = sim.state["drawn"] + sim.random("task").uniform()
    values = [sim[name].m.tobytes() for name in ("cells.v", "loop.w", "pairs.w", "probe.arrival")]
    return arrival, rewarded, values, sim.state["drawn"].tolist(), sim.results()


def in_new_process(code, *arguments):
    prelude = "import sys, pickle, distal as dl, simulation.test_checkpoints as here\n"
    command = [sys.executable, "-c", prelude + code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE)


def test_a_load_in_new_processes_goes_on_bit_for_bit(tmp_path):
    sim, path = busy(), tmp_path / "run.checkpoint"
    sim.save(path)
    *expected, results = go_on(sim)
    assert expected[:2] == [[0.006] * 3, True] and len(results["cells"]["spikes"]) > 10
    for _ in range(2):
        code = (
            "pickle.dump(here.go_on(dl.Simulation.load(sys.argv[1], threads=1)), sys.stdout.buffer)"
        )
        *found, loaded = pickle.loads(in_new_process(code, path).communicate()[0])
        assert found == expected
        xr.testing.assert_identical(loaded, results)


def test_the_tasks_state_comes_back_as_it_was_or_is_refused_by_name(tmp_path):
    sim, path = simulate(dl.Model("x : 1")), tmp_path / "run.checkpoint"
    table = pd.DataFrame({"n": [1, 2], "answer": ["A", None], "ok": [True, False]}, index=[4, 9])
    plain = {
        "a": (1, [2.5, None, "µ"]),
        3: {1, 2},
        "n": np.int32(4),
        "t": 5 * ms / mV,
        "r": range(3),
    }
    sim.state = plain | {"table": table, "generator": np.random.default_rng(1), "nan": np.nan}
    sim.save(path)
    state = dl.Simulation.load(path).state
    pd.testing.assert_frame_equal(state.pop("table"), table)
    assert state.pop("generator").random() == sim.state["generator"].random()
    assert np.isnan(state.pop("nan")) and repr(state) == repr(plain)
    good = path.read_bytes()
    sim.state["log"] = [0, print]
    with pytest.raises(dl.DistalError, match=r"sim\.state\['log'\]\[1\] is a builtin"):
        sim.save(path)
    assert path.read_bytes() == good


def test_only_a_checkpoint_of_the_same_simulation_is_replaced_unasked(tmp_path):
    path, model = tmp_path / "run.checkpoint", dl.Model("x : 1", initial={"x": [1, 2]})
    simulate(model, 2).save(path)
    dl.Simulation.load(path).save(path)
    simulate(model, 2).save(path)
    with pytest.raises(dl.DistalError, match="overwrite=True"):
        simulate(model, 2, seed=2).save(path)
    path.write_text("notes")
    with pytest.raises(dl.DistalError, match="overwrite=True"):
        simulate(model, 2).save(path)
    simulate(model, 2).save(path, overwrite=True)
    assert dl.Simulation.load(path)["cell.x"].tolist() == [[1, 2]]


def test_truncated_damaged_foreign_and_newer_files_are_refused_by_name(tmp_path):
    simulate(dl.Model("x : 1", initial={"x": 1.2345}), 1000).save(tmp_path / "good")
    good = (tmp_path / "good").read_bytes()
    at = good.index(np.float64(1.2345).tobytes()) + 4000
    contents = {"truncated": good[:-100], "empty": b"", "pickle": pickle.dumps({})}
    contents["flipped"] = good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    np.savez(tmp_path / "arrays.npz", x=np.arange(3))
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("distal-checkpoint.json", json.dumps({"format": 99}))
    phrases = {"newer": "newer format 99", "arrays.npz": "not a distal", "absent": "No such file"}
    for name, phrase in (dict.fromkeys(contents, "truncated, damaged") | phrases).items():
        with pytest.raises(dl.StorageError, match=f"{name}.*{phrase}"):
            dl.Simulation.load(tmp_path / name)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
def test_a_kill_in_the_middle_of_a_checkpoint_leaves_the_last_one(tmp_path):
    path = tmp_path / "run.checkpoint"
    code = (
        "import numpy, time\n"
        "sim = here.busy(); sim.save(sys.argv[1]); sim.run(5 * here.ms)\n"
        "numpy.save = lambda *a, **k: (print('writing', flush=True), time.sleep(100))\n"
        "sim.save(sys.argv[1])"
    )
    with in_new_process(code, path) as job:
        assert job.stdout.readline() == b"writing\n"
        job.send_signal(signal.SIGKILL)
    assert len(list(tmp_path.iterdir())) == 2, "the half-written draft is there"
    sim = dl.Simulation.load(path)
    sim.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert go_on(sim)[:4] == go_on(busy())[:4]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
def test_a_full_disk_leaves_the_last_good_files_whole(tmp_path):
    import resource

    sim = busy(stream=tmp_path / "streamed")
    saves = {
        tmp_path / "run.checkpoint": lambda path: sim.save(path),
        tmp_path / "run.nc": lambda path: dl.storage.write_results(
            sim.results(), path, overwrite=True
        ),
    }
    for path, save in saves.items():
        save(path)
    good = {path: path.read_bytes() for path in saves}
    sim.run(5 * ms)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        for path, save in saves.items():
            with pytest.raises(dl.StorageError, match=r"Cannot write .* unchanged"):
                save(path)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        sim.flush()
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
        with pytest.raises(dl.StorageError, match=r"Cannot write .*run\.checkpoint"):
            sim.save(tmp_path / "run.checkpoint")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in saves} == good
    unbroken = busy()
    unbroken.run(5 * ms)
    xr.testing.assert_equal(dl.storage.read_results(tmp_path / "streamed"), unbroken.results())


def test_streamed_results_equal_those_kept_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "BUFFER_BYTES", 20_000)
    streamed, kept = busy(stream=tmp_path / "out"), busy()
    runs = [
        [sim.run(d * ms) for d in ([90, 0, 30], [1, 1, 1], [40, 9, 0])] for sim in (streamed, kept)
    ]
    for ours, theirs in zip(*runs, strict=True):
        pd.testing.assert_frame_equal(ours.spikes("cells"), theirs.spikes("cells"))
    pd.testing.assert_frame_equal(streamed.spikes("cells"), kept.spikes("cells"))
    xr.testing.assert_identical(streamed.results(), kept.results())
    branch = streamed.copy()
    branch.run(1 * ms)
    assert branch.results()["cells"]["v"].count() == 90
    streamed.run(1 * ms), kept.run(1 * ms)
    del streamed, runs
    xr.testing.assert_equal(dl.storage.read_results(tmp_path / "out"), kept.results())
    parts = sorted(tmp_path.glob("out/*.nc"))
    with xr.open_datatree(parts[0]) as first:
        assert len(parts) > 4 and first["cells"]["v"].attrs["units"] == "mV"
        assert {"seed", "dt", "distal_version", "numba_version"} <= set(first.attrs)
        assert (
            "dv/dt" in first["cells"].attrs["equations"]
            and "exact" in first["cells"].attrs["method"]
        )
    with pytest.raises(dl.DistalError, match="not empty"):
        busy(stream=tmp_path / "out")
    parts[1].unlink()
    with pytest.raises(dl.StorageError, match=r"Part 1 .* missing"):
        dl.storage.read_results(tmp_path / "out")


def test_a_stream_goes_on_from_its_checkpoint_and_leaves_other_branches_alone(tmp_path):
    sim = busy(stream=tmp_path / "out")
    sim.save(tmp_path / "run.checkpoint")
    sim.run(30 * ms)
    del sim
    (tmp_path / "out").rename(tmp_path / "moved")
    with pytest.raises(dl.StorageError, match="pass stream="):
        dl.Simulation.load(tmp_path / "run.checkpoint")
    sim = dl.Simulation.load(tmp_path / "run.checkpoint", stream=tmp_path / "moved")
    expected = go_on(busy())[-1]
    xr.testing.assert_identical(go_on(sim)[-1], expected)
    sim.flush()
    xr.testing.assert_equal(dl.storage.read_results(tmp_path / "moved"), expected)
    branch = dl.Simulation.load(tmp_path / "run.checkpoint", stream=tmp_path / "moved")
    branch["cells.I"] = 900 * dl.units.pA
    branch.run(9 * ms)
    branch.flush()
    assert branch.results()["cells"]["time"].max() < 0.013
    xr.testing.assert_identical(sim.results(), expected)
    with pytest.warns(UserWarning, match="several branches"):
        xr.testing.assert_equal(dl.storage.read_results(tmp_path / "moved"), expected)


def test_a_script_that_just_ends_keeps_its_stream(tmp_path):
    code = (
        "import distal as dl; from distal.units import ms\n"
        "net = dl.Network(); net.add('cell', dl.Model('x : 1', update='x += 1'))\n"
        "sim = dl.Simulation(net, dt=1 * ms, record='cell.x', stream='out'); sim.run(3 * ms)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert dl.storage.read_results(tmp_path / "out")["cell"]["x"].values.ravel().tolist() == [
        1,
        2,
        3,
    ]


def test_streaming_memory_is_flat_and_an_impossible_recording_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "BUFFER_BYTES", 2**21)
    sim = simulate(dl.models.ornstein_uhlenbeck(), 500, record=["cell.x"], stream=tmp_path / "out")
    sim.run(100 * ms)
    peaks = []
    for duration in (200 * ms, 2 * second):
        tracemalloc.start()
        sim.run(duration)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0] < 20e6, "the longer run alone records 80 MB"
    with pytest.raises(dl.DistalError, match=r"needs 40,000\.0 GB"):
        sim.run(1e6 * second)


def test_files_of_format_1_still_open_whole():
    """The files were written by `busy()` and, for the results, by `go_on` after it."""
    arrival, rewarded, _, _, results = go_on(dl.Simulation.load(FORMATS / "checkpoint-1.zip"))
    assert arrival == [0.006] * 3 and rewarded
    stored = dl.storage.read_results(FORMATS / "results-1.nc")
    np.testing.assert_array_equal(*(tree["cells"]["v"][:, :30] for tree in (stored, results)))
    # That release took the dopamine's mean over a step from its two ends, and not exactly.
    xr.testing.assert_allclose(stored["cells"].dataset, results["cells"].dataset, rtol=1e-7)
    xr.testing.assert_allclose(stored["loop"].dataset, results["loop"].dataset, rtol=1e-7)
    streamed = dl.storage.read_results(FORMATS / "stream-1")
    np.testing.assert_array_equal(streamed["cell"]["x"][0, :, 0], [1, 2, 3, 4])
