"""Keeps generated source in per-user files, where Numba can cache its compiled form.

Numba cannot cache code without a file, and does not notice changes in the files that a kernel
imports. Each kernel therefore gets a folder named by a hash of all that decides its code.
"""

import atexit
import hashlib
import importlib.util
import os
import shutil
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
import platformdirs

from distal import runtime


@dataclass(frozen=True)
class Kernel:
    advance: Any
    path: Path


_loaded: dict[Path, Kernel] = {}
_lock = threading.Lock()


def load_kernel(source: str) -> Kernel:
    """The kernel for this source. It is compiled, or read from the cache, when first called."""
    digest = hashlib.sha256(_environment() + source.encode()).hexdigest()[:24]
    root = os.environ.get("DISTAL_CACHE_DIR") or platformdirs.user_cache_dir("distal")
    folder = Path(root).absolute() / digest
    with _lock:
        if folder not in _loaded:
            _loaded[folder] = _import(_write(folder, f"distal_kernel_{digest}.py", source))
        return _loaded[folder]


@cache
def _environment() -> bytes:
    # Cluster nodes with different processors often share one home folder.
    facts = [sys.version, numba.__version__, np.__version__, llvmlite.binding.get_host_cpu_name()]
    facts += [os.environ.get(name, "") for name in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES")]
    files = sorted(Path(runtime.__file__).parent.glob("*.py"))
    return "\n".join(facts).encode() + b"".join(file.read_bytes() for file in files)


def _write(folder: Path, name: str, source: str) -> Path:
    try:
        return _publish(folder / name, source)
    except OSError:
        # Numba reads a cache only where it can also write, so work on a private copy.
        private = Path(tempfile.mkdtemp(prefix="distal-"))
        atexit.register(shutil.rmtree, private, ignore_errors=True)
        (private / "__pycache__").mkdir()
        with suppress(OSError):
            for file in folder.glob("__pycache__/*.nb?"):
                shutil.copyfile(file, private / "__pycache__" / file.name)
        return _publish(private / name, source)


def _publish(path: Path, source: str) -> Path:
    """Write atomically: other processes may be writing or reading the same file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as staging:
        if not path.exists() or path.read_bytes() != source.encode():
            draft = Path(staging, path.name)
            draft.write_bytes(source.encode())
            draft.replace(path)
    return path


def _import(path: Path) -> Kernel:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    # Numba finds a cached function's globals through sys.modules.
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return Kernel(module.advance, path)
