"""What the real CUDA compiler makes of the kernels, and what happens where there is no GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import shipped

pytest.importorskip("numba_cuda")
WITHOUT_A_CARD = {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_VISIBLE_DEVICES": ""}


def python(*arguments):
    command, variables = [sys.executable, *arguments], os.environ | WITHOUT_A_CARD
    return subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def compiled():
    job = python(Path(__file__).parents[1] / "ptx.py")
    assert job.returncode == 0, job.stderr
    return json.loads(job.stdout)


def test_every_kernel_compiles_for_an_h100_without_atomics_on_real_numbers(compiled):
    assert len(compiled) == len(shipped.CELLS) + 6
    assert {(k["target"], k["real_atomics"]) for k in compiled.values()} == {("sm_90", 0)}


@pytest.mark.parametrize("name", shipped.CELLS)
def test_a_ready_cell_stays_in_registers_and_in_single_precision(compiled, name):
    assert compiled[name]["local_accesses"] == compiled[name]["double_divisions"] == 0


def test_those_counts_can_rise(compiled):
    connected = compiled["synapses in a thread"]
    assert connected["local_accesses"] > 0 and connected["double_divisions"] > 0


@pytest.mark.parametrize("command", [["reproduce", "decision"], ["run", "choice-curve"]])
def test_no_gpu_is_an_error_before_anything_is_written(command, tmp_path):
    options = ["--device", "cuda", "--out", tmp_path / "out"]
    job = python("-c", "from distal.cli import app; app()", *command, *options)
    assert job.returncode == 2 and "no usable NVIDIA GPU" in job.stderr
    assert not any(tmp_path.iterdir())


def test_a_missing_extra_is_named():
    job = python(
        "-c",
        "import sys, distal as dl; sys.modules['numba.cuda'] = None; net = dl.Network(); "
        "net.add('a', dl.Model()); dl.Simulation(net, dt=1 * dl.units.ms, device='cuda')",
    )
    assert "DeviceError" in job.stderr and "'cuda' extra" in job.stderr
