"""Compiles the analyses' loops with Numba, and keeps the machine code on disk.

Numba's cache files have no checksum, so a damaged one would crash every later process. Here a file
that is damaged, or cannot be read or written, costs only the time to compile again.
"""

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Callable[..., Any], cache: bool = False) -> Any:
    """For a function that only other compiled ones call. Its code is kept with theirs."""
    njit: Any = numba.njit
    return njit(cache=cache, **_OPTIONS)(function)


class EntryPoint:
    """A compiled function that Python calls, always with arguments of the same types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._lock = function, threading.Lock()
        self.dispatcher: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self.dispatcher is None:
            with self._lock:
                self.dispatcher = self.dispatcher or self._load(arguments)
        return self.dispatcher(*arguments)

    def _load(self, arguments: tuple[Any, ...]) -> Any:
        try:
            # Numba raises RuntimeError here if it finds no folder that it can write to.
            dispatcher = compiled(self._function, cache=True)
            stem = f"{Path(self._function.__code__.co_filename).stem}.{self._function.__name__}"
            folder = Path(dispatcher.stats.cache_path)
            seal, pattern = folder / f"{stem}.sha256", f"{stem}-*.nb[ic]"
            if not seal.exists() or seal.read_bytes() != _checksum(folder, pattern):
                for file in folder.glob(pattern):
                    file.unlink(missing_ok=True)
            typeof: Any = numba.typeof
            dispatcher.compile(tuple(map(typeof, arguments)))
            if not dispatcher.stats.cache_hits:
                seal.write_bytes(_checksum(folder, pattern))
        except (OSError, RuntimeError):
            return compiled(self._function)
        return dispatcher


def _checksum(folder: Path, pattern: str) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob(pattern))))).digest()
