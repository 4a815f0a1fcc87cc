import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from distal.codegen import arrays
from distal.simulation import wiring
from distal.simulation.options import default_device
from emulated_card import EmulatedCard
from watching import check_addresses

os.environ.setdefault("MPLBACKEND", "Agg")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="cuda runs every simulation on the GPU")


def has_gpu():
    program = shutil.which("nvidia-smi")
    return bool(program) and b"GPU 0" in subprocess.run([program, "-L"], capture_output=True).stdout


def pytest_configure(config):
    # A shell starts background jobs with SIGINT ignored, and Python then sets no handler for it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Kernels are cached beside pytest's own cache, and not among the user's.
    os.environ.setdefault("DISTAL_CACHE_DIR", str(config.rootpath / ".pytest_cache" / "kernels"))
    default_device.set(config.getoption("device"))


@pytest.fixture
def card(monkeypatch):
    """The machine's own, or else one that is emulated and watched for races."""
    module = pytest.importorskip("distal.devices.card")
    if not has_gpu():
        emulated = EmulatedCard()
        monkeypatch.setattr(module, "first_card", lambda: emulated)
    return module.first_card()


@pytest.fixture
def checked_addresses(monkeypatch):
    """Every access of a CPU's kernels must lie within the array that it is meant for."""
    tally = check_addresses(monkeypatch)
    yield tally
    # These remember kernels that would go on calling the check.
    arrays._kernel.cache_clear()
    wiring._transposer.cache_clear()
    assert tally[1] == 0


@pytest.fixture
def recordings():
    """The folder of other people's recordings, which the project does not include."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("DISTAL_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("set DISTAL_TEST_DATA to a folder with the public recordings")
    return folder


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
