import os
import shutil
import signal
import subprocess
import warnings
from pathlib import Path

import pytest

from distal.errors import DeviceError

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
    if config.getoption("device") == "cpu" and not has_gpu():
        os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")
    # Numba reads the environment when it is imported.
    from distal.simulation.options import default_device

    default_device.set(config.getoption("device"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except DeviceError as error:
        if item.config.getoption("device") == "cuda" and "a replica can have" in str(error):
            pytest.skip("too many cells for a GPU")
        raise


@pytest.fixture
def gpu(monkeypatch):
    """The module of the card, or else of the CUDA simulator, which is then watched for races."""
    pytest.importorskip("numba_cuda")
    from distal.simulation import gpu

    if gpu.SIMULATED:
        import races

        races.install(monkeypatch)
        # The simulator computes with NumPy's scalars, which warn where a card would not.
        warnings.filterwarnings("ignore", ".* encountered in ")
    return gpu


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
