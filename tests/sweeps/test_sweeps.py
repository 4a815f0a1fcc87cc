import multiprocessing
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr

import distal as dl
from distal.units import ms, mV
from swept import final_value, hanging_once

HERE = Path(__file__).parents[1]
GRID = {"sigma": np.arange(1, 11) / 10}


@pytest.fixture(scope="module")
def local():
    return dl.sweep(final_value, GRID, replicas=8)


def wait_for(path):
    deadline = time.monotonic() + 200
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} never appeared"
        time.sleep(0.05)
    return path.read_text()


def test_each_member_equals_its_replica_run_alone(local):
    assert local["x"].dims == ("sigma", "replica") and local["t"].attrs["units"] == "second"
    alone = final_value({"sigma": np.array([0.3])}, [5])
    assert local["x"].sel(sigma=0.3, replica=5) == alone["x"].item() != 0
    assert not local["failed"].any()


def test_executors_and_batch_sizes_give_the_same_bits(local):
    spawn = multiprocessing.get_context("spawn")
    for pool in (ThreadPoolExecutor(3), ProcessPoolExecutor(2, spawn)):
        with pool:
            found = dl.sweep(final_value, GRID, replicas=8, executor=pool, batch_size=7)
        xr.testing.assert_identical(found, local)


def test_grids_tables_units_text_and_separate_settings(tmp_path):
    def echo(settings, replicas, progress):
        progress(0.5)
        rows = np.ones((len(replicas), settings["size"])) * replicas[:, None]
        return {"rows": rows, "long": settings["kind"] == "bb", "twice": 2 * settings["tau"]}

    seen, grid = [], {"tau": [1, 2] * ms, "size": [1, 3], "kind": ["a", "bb"]}
    options = {"replicas": [7, 9], "separate": ["size"]}
    found = dl.sweep(echo, grid, progress=seen.append, store=tmp_path / "a", **options)
    assert seen == [0, 0.25, 0.5, 0.75, 1]
    assert found["rows"].dims == ("tau", "size", "kind", "replica", "rows_1")
    np.testing.assert_array_equal(found["rows"][0, :, 0, 1], [[9, np.nan, np.nan], [9, 9, 9]])
    assert found["twice"].sel(tau=2).mean() == 4 and found["tau"].attrs == found["twice"].attrs
    assert found["long"].mean(["tau", "size", "replica"]).values.tolist() == [0, 1]
    xr.testing.assert_identical(dl.sweep(echo, grid, store=tmp_path / "a", **options), found)
    dl.storage.write_results(found, tmp_path / "found.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "found.nc"), found)

    table = pd.DataFrame({"tau": [1 * ms, 0.004 * dl.units.second], "size": 2, "kind": "a"})
    found = dl.sweep(echo, table, **options)
    assert found["twice"].dims == ("setting", "replica") and found["tau"].values.tolist() == [1, 4]


def test_outputs_of_differing_lengths_are_padded():
    def ragged(settings, replicas):
        named = xr.DataArray(np.ones((len(replicas), settings["n"])) * mV, dims=["run", "cell"])
        return {
            "named": named,
            "train": [np.arange(k) * ms for k in replicas],
            "t": [k * ms for k in replicas],
        }

    found = dl.sweep(ragged, {"n": [1, 2]}, replicas=3, separate="n")
    assert found["named"].count("cell").values.tolist() == [[1] * 3, [2] * 3]
    assert found["train"].count("train_1").values.tolist() == [[0, 1, 2]] * 2
    assert [found[name].attrs["units"] for name in ("named", "train", "t")] == ["mV", "ms", "ms"]


def test_a_failed_member_is_reported_and_the_others_are_kept(local):
    def fragile(settings, replicas):
        if ((replicas == 3) & (settings["gain"] < 0) & (settings["sigma"] == 0.2)).any():
            raise KeyError("unlucky")
        return final_value(settings, replicas)

    with pytest.warns(UserWarning, match="81 of 160 members failed"):
        found = dl.sweep(fragile, {"gain": [-1, 50]} | GRID, replicas=8, batch_size=100)
    assert found["failed"].sel(gain=50).all() and found["x"].sel(gain=50).isnull().all()
    assert "cell.x turned non-finite at t = " in found["error"].values[1, 0, 0]
    assert found["error"].values[0, 1, 3] == "KeyError: 'unlucky'"
    kept = found["x"].sel(gain=-1)
    assert kept.isnull().sum() == 1 and (kept == local["x"]).sum() == 79
    with pytest.raises(dl.SweepError, match=r"(?s)Every member.*ZeroDivisionError"):
        dl.sweep(lambda settings, replicas: 1 / 0, GRID)


SCRIPT = """
import argparse, distal as dl, pandas as pd
OPTIONS = argparse.Namespace(table=pd.Series([5]))
MODEL = dl.Model("dx/dt = -x/ms : 1")
def helper(values):
    return values * 2  # twice
def function(settings, replicas):
    return {"y": helper(settings["a"]) + len(MODEL.variables) + OFFSET + OPTIONS.table[0]}
OFFSET = 1
"""


def test_a_store_refuses_other_settings_or_code_but_not_unrelated_edits(tmp_path):
    def run(script, values=(1, 2), folder="store", **options):
        namespace = {"__name__": "__main__"}
        exec(script, namespace)
        return dl.sweep(namespace["function"], {"a": values}, store=tmp_path / folder, **options)

    first = run(SCRIPT)
    xr.testing.assert_identical(run("\n\nplot = 3" + SCRIPT.replace("twice", "doubled")), first)
    for old, new in (
        ("* 2", "* 3"),
        ("OFFSET = 1", "OFFSET = 2"),
        ("[5]", "[6]"),
        ("-x/ms", "-2*x/ms"),
        ("+ len", "- len"),
    ):
        with pytest.raises(dl.DistalError, match="other code"):
            run(SCRIPT.replace(old, new))
    for changed in ({"values": (1, 3)}, {"values": [1, 2] * mV}, {"replicas": 2}):
        with pytest.raises(dl.DistalError, match="other settings"):
            run(SCRIPT, **changed)
    run(SCRIPT, folder="own", version="1")
    xr.testing.assert_identical(run(SCRIPT.replace("* 2", "* 3"), folder="own", version="1"), first)
    with pytest.raises(dl.DistalError, match="other files"):
        run(SCRIPT, folder=".")


@pytest.mark.parametrize(
    ("arguments", "options", "phrase"),
    [
        ((final_value, [1, 2]), {}, "dict of lists"),
        ((final_value, {"sigma": 1}), {}, "list of values"),
        ((final_value, {"sigma": []}), {}, "not 0"),
        ((final_value, {"replica": [1]}), {}, "cannot name"),
        ((final_value, GRID), {"separate": ["sigm"]}, "Did you mean 'sigma'"),
        ((final_value, GRID), {"executor": 4}, "executor must be"),
        ((final_value, dict.fromkeys("abc", range(1000))), {}, "1,000,000,000"),
        ((lambda s, r: [1], GRID), {}, "dict of arrays"),
        ((lambda s, r: {"y": 1}, GRID), {}, "member axis first"),
        ((lambda s, r: s, GRID), {}, "'sigma' has a name that is taken"),
    ],
)
def test_wrong_sweeps(arguments, options, phrase):
    with pytest.raises(dl.DistalError, match=phrase):
        dl.sweep(*arguments, **options)


def test_a_killed_driver_does_only_what_is_missing(local, tmp_path, monkeypatch):
    monkeypatch.setenv("SWEEP_NOTE", str(note := tmp_path / "note"))
    code = (
        "import sys, distal as dl, swept, sweeps.test_sweeps as here\n"
        "options = dict(replicas=8, store=sys.argv[1], batch_size=8)\n"
        "dl.sweep(swept.hanging_once, here.GRID, **options)"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "store"], cwd=HERE) as driver:
        try:
            wait_for(note)
        finally:
            driver.kill()
    note.with_suffix(".log").unlink()
    found = dl.sweep(hanging_once, GRID, replicas=8, store=tmp_path / "store")
    assert sum(map(int, note.with_suffix(".log").read_text().split())) == 48
    xr.testing.assert_identical(found, local)


def test_a_dask_cluster_that_loses_a_worker(local, tmp_path, monkeypatch):
    from distributed import Client

    monkeypatch.setenv("SWEEP_NOTE", str(note := tmp_path / "note"))
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=":" if sys.platform != "win32" else ";")
    address = ["--scheduler-file", tmp_path / "scheduler.json", "--host", "127.0.0.1"]
    address += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *address]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        wait_for(tmp_path / "scheduler.json")
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        client = stack.enter_context(Client(scheduler_file=tmp_path / "scheduler.json"))
        client.wait_for_workers(2, timeout=120)
        killer = stack.enter_context(ThreadPoolExecutor(1))
        killed = killer.submit(lambda: psutil.Process(int(wait_for(note))).kill())
        found = dl.sweep(hanging_once, GRID, replicas=8, executor=client, store=tmp_path / "store")
        killed.result()
        assert sorted(worker.poll() is None for worker in workers) == [False, True]
    xr.testing.assert_identical(found, local)


def test_a_store_of_format_1_still_goes_on(tmp_path):
    """It holds the members with a = 1, which gave y = 10."""
    shutil.copytree(HERE / "formats" / "sweep-1", tmp_path / "store")
    found = dl.sweep(
        lambda s, r: {"y": -s["a"]}, {"a": [1, 2]}, store=tmp_path / "store", version="1"
    )
    assert found["y"].values.ravel().tolist() == [10, -2]
