"""What NVIDIA's own assembler makes of the kernels, and what happens where there is no GPU."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import distal as dl
import shipped
from distal.codegen.backends.ptx import Ptx
from distal.compiler import Shape
from kernels import whole_unit, with_every_feature

PTXAS = shutil.which("ptxas", path=Path(sysconfig.get_path("purelib"), "nvidia/cuda_nvcc/bin"))
NETWORKS = {
    "synapses in a thread": lambda: (shipped.connected(3), None, "float64"),
    "synapses in a block": lambda: (shipped.connected(16), None, "float32"),
    "features in a thread": lambda: (*with_every_feature(3), "float32"),
    "features in a block": lambda: (*with_every_feature(16), "float64"),
    "a ring in a block": lambda: (shipped.ring(9, 16), None, "float32"),
}


def assembled(net, hooks, precision, folder):
    """The PTX, and the bytes that each thread keeps outside its registers on an H100."""
    if not (ptxas := PTXAS or shutil.which("ptxas")):
        pytest.skip("there is no ptxas")
    unit, shape = whole_unit(net, "cuda", precision, hooks=hooks)
    ptx = Ptx(128, shape is Shape.TEAM).compile(unit).image.decode()
    (folder / "kernel.ptx").write_text(ptx)
    command = [ptxas, "-v", "-arch=sm_90", "kernel.ptx", "-o", "kernel.cubin"]
    job = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert job.returncode == 0, job.stderr
    # Atomic sums of real numbers, and approximate or freely fused arithmetic, would change bits.
    assert not re.search(r"\b(atom|red)\.\S*f(32|64)|\.approx|\.ftz|\b(add|sub|mul)\.f(32|64)", ptx)
    return ptx, int(re.search(r"(\d+) bytes stack frame", job.stderr)[1])


@pytest.mark.parametrize("name", shipped.CELLS)
def test_a_ready_cell_assembles_and_stays_in_registers(name, tmp_path):
    assert assembled(shipped.unconnected(1, [name]), None, "float32", tmp_path)[1] == 0


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_assemble(name, tmp_path):
    ptx, stack_bytes = assembled(*NETWORKS[name](), tmp_path)
    assert ("bar.sync" in ptx or "barrier" in ptx) == ("block" in name)
    assert stack_bytes > 0 or name != "synapses in a thread"


def python(*arguments):
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(
        [sys.executable, *arguments], env=variables, capture_output=True, text=True
    )


@pytest.mark.parametrize("command", [["reproduce", "decision"], ["run", "choice-curve"]])
def test_no_gpu_is_an_error_before_anything_is_written(command, tmp_path):
    pytest.importorskip("cuda.bindings")
    options = ["--device", "cuda", "--out", tmp_path / "out"]
    job = python("-c", "from distal.cli import app; app()", *command, *options)
    assert job.returncode == 2 and "no usable NVIDIA GPU" in job.stderr
    assert not any(tmp_path.iterdir())


def test_a_missing_extra_is_named():
    job = python(
        "-c",
        "import sys, distal as dl; sys.modules['cuda.bindings'] = None; net = dl.Network(); "
        "net.add('a', dl.Model()); dl.Simulation(net, dt=1 * dl.units.ms, device='cuda')",
    )
    assert "DeviceError" in job.stderr and "'cuda' extra" in job.stderr


def test_an_old_card_is_named(monkeypatch):
    card = pytest.importorskip("distal.devices.card")
    done, capability = card.driver.CUresult.CUDA_SUCCESS, iter([6, 1])
    monkeypatch.setattr(card.driver, "cuInit", lambda _: (done,))
    monkeypatch.setattr(card.driver, "cuDeviceGet", lambda _: (done, 0))
    monkeypatch.setattr(card.driver, "cuDeviceGetAttribute", lambda *_: (done, next(capability)))
    with pytest.raises(dl.DeviceError, match=r"too old: .* 6\.1, .* needs 7\.0"):
        card.Card()
