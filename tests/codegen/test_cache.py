"""Any trouble with the cache of kernels costs only time."""

import os
import subprocess
import sys

SWEEP = """
import numpy as np, distal as dl
from distal.codegen.backends.cpu import Cpu
from distal.units import ms
compiled, compile = [], Cpu.compile
Cpu.compile = lambda cpu, unit: compiled.append(unit[0].name) or compile(cpu, unit)
net = dl.Network()
text = "dx/dt = -x**3/ms + sigma*xi/sqrt(ms) + y/tau : 1\\ndy/dt = -y/tau : 1"
net.add("cell", dl.Model(text, parameters={"sigma": 1, "tau": 3*ms}, initial={"y": "exp(randn())"}))
sigmas, ids = np.linspace(0.1, 10, 100).repeat(10), np.tile(np.arange(10), 100)
def finals(members):
    sim = dl.Simulation(net, dt=0.1 * ms, seed=4, replicas=ids[members])
    sim["cell.sigma"] = sigmas[members, None]
    sim.run(20 * ms)
    return sim["cell.x"][:, 0]
together = finals(slice(None))
assert all((finals([k, 5]) == together[[k, 5]]).all() for k in (0, 537, 999))
print(compiled.count("advance"), together.tobytes().hex())
"""
# Root ignores permissions, so the refusal comes from an audit hook.
READ_ONLY = """
import os, sys
def refuse(event, arguments):
    if event == "os.mkdir" and str(arguments[0]).startswith(os.environ["DISTAL_CACHE_DIR"]):
        raise PermissionError(arguments[0])
sys.addaudithook(refuse)
"""


def in_new_processes(cache, count=1, prelude="", **environment):
    """For each process, how often it compiled the step; and the set of their results."""
    env = os.environ | {"DISTAL_CACHE_DIR": str(cache)} | environment
    command = [sys.executable, "-c", prelude + SWEEP]
    jobs = [
        subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) for _ in range(count)
    ]
    outputs = [job.communicate()[0].split() for job in jobs]
    assert [job.returncode for job in jobs] == [0] * count
    return [int(compiled) for compiled, _ in outputs], {values for _, values in outputs}


def test_a_cache_that_is_crowded_read_only_unusable_or_damaged(tmp_path):
    cache = tmp_path / "cache"
    compiled, values = in_new_processes(cache, 8)
    assert max(compiled) == 1 and len(values) == 1
    assert {path.suffix for path in cache.iterdir() if path.is_file()} == {".kernel"}
    assert in_new_processes(cache, prelude=READ_ONLY) == ([0], values)
    (tmp_path / "file").touch()
    assert in_new_processes(tmp_path / "file" / "cache") == ([1], values)
    damages = [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-99] + bytes(99 * [1])]
    for number, path in enumerate([*cache.glob("*.kernel"), *cache.glob("*/*.pickle")]):
        path.write_bytes(damages[number % 3](path.read_bytes()))
    assert in_new_processes(cache) == ([1], values)
    assert in_new_processes(cache) == ([0], values)
    # Code for the oldest processors, with no fused instruction, gives the same bits.
    older = {"DISTAL_CPU": "generic", "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR"}
    assert in_new_processes(cache, **older) == ([1], values)
