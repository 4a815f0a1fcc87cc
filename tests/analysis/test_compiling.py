"""A damaged or unwritable cache of compiled analyses costs only time."""

import errno
import os
import shutil

import pytest

from distal.analysis.compiling import EntryPoint

DAMAGE = {
    "emptied": lambda content: b"",
    "truncated": lambda content: content[:-50],
    "zeroed within": lambda content: content[:1024] + bytes(512) + content[1536:],
}


@pytest.fixture
def start(tmp_path):
    """Compiles as a new process would. It gives the result, and whether it came from the cache."""

    def call(gain=2, meanwhile=lambda: None):
        (path := tmp_path / "loops.py").write_text(f"def scaled(x): return {gain} * x")
        exec(compile(path.read_text(), path, "exec"), namespace := {"__name__": __name__})
        function = EntryPoint(namespace["scaled"])
        meanwhile()
        return function(3.0), bool(function.dispatcher.stats.cache_hits)

    return call


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_is_a_miss_and_is_replaced(damage, suffix, start, tmp_path):
    assert [start(), start()] == [(6, False), (6, True)]
    (file,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [start(), start()] == [(6, False), (6, True)]


def test_edited_source_is_compiled_again(start):
    assert [start(2), start(10)] == [(6, False), (30, False)]


def test_a_cache_that_is_blocked_or_full(start, tmp_path, monkeypatch):
    def block():
        shutil.rmtree(folder := tmp_path / "__pycache__")
        folder.touch()

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert start() == start() == start(meanwhile=block) == (6, False)
