"""Process pools compute with the driver's code and values, however they are started."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

import distal as dl

HEAD = """
import multiprocessing, threading, pytest, distal as dl, mine
from concurrent.futures import ProcessPoolExecutor
GAIN, OPTIONS = 1, {"gain": 1}
def scaled(s, r): return {"y": s["a"] * GAIN * OPTIONS["gain"]}
def importing(s, r):
    import mine
    return {"y": s["a"] * mine.GAIN}
def y(f, **options):
    return dl.sweep(f, {"a": [1]}, executor=pool, **options)["y"].item()
pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
"""
GUARDED = """
if __name__ == "__main__":
    assert y(scaled) == y(importing) == y(mine.scaled) == 1
    GAIN, OPTIONS["gain"], mine.GAIN, lock = 2, 3, 5, threading.Lock()
    def late(s, r): return {"y": s["a"] * 7}
    assert [y(scaled), y(mine.scaled), y(late), y(lambda s, r: late(s, r))] == [6, 5, 7, 7]
    with pytest.raises(dl.ArgumentError, match="another mine.GAIN.*Restart.*version="):
        y(importing)
    assert y(importing, version="any will do") == 1
    with pytest.raises(dl.ArgumentError, match="cannot be sent.*lock.*top of a module"):
        y(lambda s, r: lock)
    def reading(s, r): return {"y": s["a"] * int(open("gain").read())}
    open("gain", "w").write("8")
    assert y(reading, store="store") == 8
    open("gain", "w").write("9")
    with pytest.raises(dl.ArgumentError, match="other contents in gain"):
        y(reading, store="store")
"""
slot = 1


def run(folder, script):
    (folder / "mine.py").write_text("GAIN = 1\ndef scaled(s, r): return {'y': s['a'] * GAIN}")
    (folder / "job.py").write_text(script)
    return subprocess.run([sys.executable, "job.py"], cwd=folder, capture_output=True, text=True)


def test_spawned_workers_get_what_the_script_set_and_defined(tmp_path):
    done = run(tmp_path, HEAD + GUARDED)
    assert done.returncode == 0, done.stderr


def test_a_script_without_a_guard_is_told_what_it_needs(tmp_path):
    last_line = run(tmp_path, HEAD + "y(scaled, store='store')").stderr.rpartition("SweepError")[2]
    assert 'under `if __name__ == "__main__":`' in last_line


def fill(value):
    global slot
    slot = value


def from_slot(settings, replicas):
    return {"y": settings["a"] * slot}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_pools_initializer_has_its_way_and_counts_as_code(tmp_path):
    def swept(value):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), fill, (value,)) as pool:
            return dl.sweep(from_slot, {"a": [1]}, executor=pool, store=tmp_path)["y"].item()

    assert swept(4) == swept(4) == 4
    with pytest.raises(dl.ArgumentError, match="other code"):
        swept(5)
