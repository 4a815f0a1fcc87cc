"""Copied, branched, forked and killed jobs write the right data to the right place."""

import copy
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr

import distal as dl
from distal.studies.reproduce import prepare_folder
from distal.units import ms
from helpers import simulate

COUNTER = dl.Model("x : 1", update="x += 1", threshold="x > 0", rearm="x > 0")
posix = pytest.mark.skipif(sys.platform != "linux", reason="forks, and sends signals")
pytestmark = pytest.mark.filterwarnings("error:.*several branches", "ignore:.*multi-threaded")
kept = []


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def streaming(folder="out", steps=0):
    sim = simulate(COUNTER, dt=1 * ms, record=["cell.x", "cell.spikes"], stream=folder)
    sim.run(steps * ms)
    return sim


def stored(folder="out"):
    return dl.storage.read_results(folder)["cell"]["x"].values.ravel().tolist()


@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize(("checkpoint", "folder"), [("job", "out"), ("saved/job", "data/out")])
def test_a_copied_or_moved_job_takes_its_own_recording(checkpoint, folder, steps):
    streaming(f"a/{folder}", steps).save(f"a/{checkpoint}")
    shutil.copytree("a", "b"), shutil.copytree("a", "deeper/c")
    Path("deeper").rename("moved")
    for job, more in (("b", 2), ("moved/c", 3), ("a", 1)):
        dl.Simulation.load(f"{job}/{checkpoint}").run(more * ms)
    assert [len(stored(f"{job}/{folder}")) - steps for job in ("a", "b", "moved/c")] == [1, 2, 3]


def test_a_checkpoint_that_was_copied_alone(monkeypatch):
    for folder in ("a/backup", "b"):
        Path(folder).mkdir(parents=True)
    monkeypatch.chdir("a")
    streaming(steps=2).save("job")
    shutil.copy("job", "backup"), shutil.copy("job", "../b")
    dl.Simulation.load("backup/job").run(1 * ms)
    assert stored() == [1, 2, 3]
    monkeypatch.chdir("../b")
    with pytest.raises(dl.StorageError, match=r"copied without its recording.*stream="):
        dl.Simulation.load("job")
    assert dl.Simulation.load("job", stream="../a/out").t == 2 * ms


def test_branches_and_parts_say_when_their_spikes_began():
    def span(results):
        cell = results["cell"]
        return cell["spiking_start"].item(), cell["spiking_stop"].item(), cell.sizes["spike"]

    sim = streaming(steps=5)
    branch = sim.copy()
    branch.run(2 * ms), branch.save("job"), sim.run(3 * ms), sim.flush()
    assert span(branch.results()) == span(dl.Simulation.load("job").results()) == (0.005, 0.007, 2)
    assert span(sim.results()) == span(dl.storage.read_results("out")) == (0, 0.008, 8)
    assert list(map(span, dl.storage.read_parts("out"))) == [(0, 0.005, 5), (0.005, 0.008, 3)]
    assert list(map(span, dl.storage.read_parts("out", start=1))) == [(0.005, 0.008, 3)]


def test_two_simulations_never_share_a_new_folder():
    idle, busy = streaming(), streaming(steps=2)
    with pytest.raises(dl.ArgumentError, match="later simulation"):
        idle.run(1 * ms)
    with pytest.raises(dl.ArgumentError, match="not empty"):
        streaming()
    busy.run(1 * ms)
    del idle, busy
    assert stored() == [1, 2, 3] and {path.suffix for path in Path("out").iterdir()} == {".nc"}


def test_a_deep_copy_is_a_branch_that_leaves_the_folder_alone():
    sim = streaming(steps=2)
    twin = copy.deepcopy({"sim": sim})["sim"]
    twin["cell.x"] = 10
    twin.run(2 * ms), twin.flush(), sim.run(1 * ms)
    del sim
    assert stored() == [1, 2, 3]
    assert twin.results()["cell"]["x"].values.ravel().tolist() == [11, 12]


def test_a_shallow_copy_shares_nothing_and_a_pickle_points_to_save():
    sim = simulate(COUNTER, dt=1 * ms)
    copy.copy(sim).run(2 * ms)
    assert sim["cell.x"] == 0
    with pytest.raises(TypeError, match=r"sim\.save"):
        pickle.dumps(sim)


def test_clutter_leaves_a_folder_empty():
    for folder in ("out", "store", "report/decision"):
        Path(folder, ".ipynb_checkpoints").mkdir(parents=True)
        for name in (".DS_Store", "._part-0.nc", "Thumbs.db", "desktop.ini"):
            Path(folder, name).write_text("x")
    streaming(steps=1)
    assert stored() == [1]
    assert dl.sweep(lambda s, r: {"y": s["a"]}, {"a": [3]}, store="store")["y"] == 3
    prepare_folder(Path("report"), [dl.studies.load("decision")], overwrite=False)
    Path("notes").mkdir(), Path("notes/todo.txt").touch()
    for taken in ("notes", "notes/todo.txt"):
        with pytest.raises(dl.ArgumentError, match="not empty"):
            streaming(taken)


def keep_streaming(folder):
    kept.append(streaming(folder, 3))


def in_child(target, *arguments):
    child = multiprocessing.get_context("fork").Process(target=target, args=arguments)
    child.start(), child.join()
    return child.exitcode


@posix
def test_children_write_their_streams():
    streaming("warm", 1)
    in_child(keep_streaming, "child")
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(keep_streaming, "abc")
    assert [stored(folder) for folder in ("child", *"abc")] == [[1, 2, 3]] * 4


@posix
def test_a_child_writes_an_inherited_stream_only_if_it_runs_it():
    kept.append(streaming(steps=2))
    in_child(kept.clear)
    assert not any(Path("out").glob("*.nc"))
    in_child(kept[0].run, 3 * ms)
    assert stored() == [1, 2, 3, 4, 5]
    assert kept.pop().results()["cell"]["x"].size == 2


@posix
def test_a_folder_is_taken_over_only_from_a_dead_job_without_a_checkpoint():
    def killed(save):
        sim = streaming(steps=5)
        sim.save("job") if save else sim.flush()
        os.kill(os.getpid(), signal.SIGKILL)

    streaming("warm", 1)
    assert in_child(killed, False) == in_child(killed, False) == -signal.SIGKILL
    assert stored() == [1, 2, 3, 4, 5]
    sim = streaming(steps=2)
    assert in_child(streaming) == 1, "its writer is alive"
    del sim
    assert stored() == [1, 2] and len(list(Path("out").glob("*.nc"))) == 3
    assert in_child(streaming) == 1, "it is finished"
    shutil.rmtree("out")
    in_child(killed, True)
    with pytest.raises(dl.ArgumentError, match="go on from a checkpoint"):
        streaming()


def restart_script(saves_at_once):
    page = (Path(__file__).parents[2] / "docs" / "sweeps.md").read_text(encoding="utf-8")
    script = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0].replace("1 * second", "5 * ms")
    return script if saves_at_once else script.replace('sim.save("job.checkpoint")', "", 1)


@posix
@pytest.mark.parametrize("saves_at_once", [False, True])
def test_the_restart_script_survives_a_kill_around_every_write(saves_at_once, monkeypatch):
    script = restart_script(saves_at_once)

    def job(fatal):
        replace, moments = os.replace, iter(range(1000))

        def replacing(*paths):
            for step in (lambda: replace(*paths), lambda: None):
                if next(moments) == fatal:
                    os.kill(os.getpid(), signal.SIGKILL)
                step()

        os.replace = replacing
        exec(script, {})

    exec(script, {})
    expected = dl.storage.read_results("recording")
    # The folder's note, and then checkpoints and parts, into the second trial.
    for fatal in range(2 * 4):
        Path(f"job-{fatal}").mkdir(), monkeypatch.chdir(f"job-{fatal}")
        assert in_child(job, fatal) == -signal.SIGKILL
        exec(script, namespace := {})
        assert len(namespace["sim"].state["counts"]) == 3
        xr.testing.assert_identical(dl.storage.read_results("recording"), expected)


def test_the_restart_script_survives_ctrl_c_before_any_checkpoint():
    script = restart_script(saves_at_once=False)
    cut_off = script.replace('.counts("cell"))', '.counts("cell")); raise KeyboardInterrupt')
    assert subprocess.run([sys.executable, "-c", cut_off], capture_output=True).returncode
    assert any(Path("recording").glob("*.nc"))
    exec(script, {})
    assert dl.storage.read_results("recording")["cell"].sizes["time"] == 150
