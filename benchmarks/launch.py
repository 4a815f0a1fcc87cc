"""Start one simulator in a process of its own, time the process, and read the line it prints."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).parent
# x86-64-v3 is the level that ends at AVX2 and FMA, in both LLVM and g++.
AVX2 = {
    "DISTAL_CPU": "x86-64-v3",
    "PEER_MARCH": "x86-64-v3",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
_COMPILE_LIBRARIES = """
import compileall, re, sys, sysconfig
for folder in (sysconfig.get_path("purelib"), *sys.argv[1:]):
    compileall.compile_dir(folder, rx=re.compile("/tests?/"), quiet=2, workers=0)
"""


@dataclass(frozen=True)
class Launcher:
    """`peer_python` is the version or path from which uv makes the peers' environments."""

    peer_python: str = "3.12"
    avx2: bool = False

    def simulate(self, simulator: str, arguments: list, folder: Path) -> dict:
        """Run a workload. A peer's name may carry an option of its script: "brian2 --numpy"."""
        if simulator == "distal":
            return self.record([our_python(), HERE / "workloads.py", *arguments], folder)
        peer, *flags = simulator.split()
        script = HERE / "peers" / f"{peer}_peer.py"
        python = _peer_python(script, self.peer_python)
        return self.record([python, script, *arguments, *flags], folder)

    def record(self, command: list, folder: Path) -> dict:
        """The last JSON line of a command, with `process_s`, the time from its start to its end."""
        printed, seconds = self.timed(command, folder)
        line = [line for line in printed.splitlines() if line.startswith("{")][-1]
        return json.loads(line) | {"process_s": seconds}

    def timed(self, command: list, folder: Path) -> tuple[str, float]:
        """Whatever the command compiles is kept in `folder`, and looked for nowhere else."""
        environment = _environment(Path(command[0]).parent, folder) | (AVX2 if self.avx2 else {})
        start = time.perf_counter()
        printed = output_of(command, environment)
        return printed, time.perf_counter() - start


def output_of(command: list, environment: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    job = subprocess.run(words, env=environment, capture_output=True, text=True)
    if job.returncode:
        sys.exit(f"This failed: {' '.join(words)}\n{job.stderr[-2000:]}")
    return job.stdout


def _environment(programs: Path, folder: Path) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    return inherited | {
        # ANNarchy's CMake takes the first Python on the path.
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "OPENBLAS_NUM_THREADS": "1",
        # Code generated in the order of a set would differ between runs, and compile again.
        "PYTHONHASHSEED": "0",
        "DISTAL_CACHE_DIR": str(folder / "distal"),
        "NUMBA_CACHE_DIR": str(folder / "numba"),
        "PEER_CACHE_DIR": str(folder / "peer"),
        "JAX_COMPILATION_CACHE_DIR": str(folder / "jax"),
        # By default JAX keeps only what took a second to compile.
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


@cache
def our_python() -> str:
    """This Python, once distal and its libraries have their bytecode."""
    package = Path(find_spec("distal").origin).parent
    output_of([sys.executable, "-c", _COMPILE_LIBRARIES, package])
    return sys.executable


@cache
def _peer_python(script: Path, version: str) -> str:
    """The Python of a script's environment, with bytecode. Calling it keeps uv out of the times."""
    uv = [sys.executable, "-m", "uv"]
    output_of([*uv, "sync", "--script", script, "--python", version])
    python = output_of([*uv, "python", "find", "--script", script]).strip()
    output_of([python, "-c", _COMPILE_LIBRARIES])
    return python
