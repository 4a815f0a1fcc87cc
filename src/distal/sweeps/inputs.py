"""The files that a swept function reads, such as parameters, equations or a trained network.

They are as much its code as its variables are, but only running it shows which they are. Python's
audit events report each file as it is opened.
"""

import functools
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import h5py
import numpy as np
from h5py import h5f

from distal.sweeps.origins import file_digest, is_installed, library_at, library_of

_EVENTS = frozenset({"open", "exec", "os.rename", "ctypes.dlopen"})
_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib", "/System")
_READERS = ("distal.storage", "distal.io")


class Input(NamedTuple):
    path: str
    nearby: str
    """From the working folder, if it lies within that. A copied job has its own."""
    digest: str

    @staticmethod
    def of(path: Path) -> "Input":
        nearby = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return Input(str(path), nearby.as_posix(), file_digest(path))

    def has_changed(self) -> bool:
        try:
            here = self.nearby if Path(self.nearby).exists() else self.path
            return file_digest(here) != self.digest
        except OSError:
            return True


@dataclass
class Files:
    read: set[Input] = field(default_factory=set)
    imported: set[Input] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    """Logs and the like are outputs, even if they are read as well."""


def open_input(value: Any) -> tuple[str, str] | None:
    """For a file that is open for reading: the hash of its contents, and the place within it."""
    kind, within = type(value), ""
    if kind is np.lib.npyio.NpzFile:
        value = value.fid
    if issubclass(kind, h5py.HLObject) and value:
        name, mode, within = value.file.filename, value.file.mode, value.name
    elif type(value) in (io.BufferedReader, io.TextIOWrapper):
        name, mode = getattr(value, "name", None), getattr(value, "mode", None)
    else:
        return None
    is_read = mode in ("r", "rb", "rt") and isinstance(name, str | Path) and Path(name).is_file()
    return (file_digest(name), within) if is_read else None


_watched: ContextVar[Files | None] = ContextVar("watched", default=None)


@contextmanager
def watching(files: Files, all_modules: bool) -> Iterator[None]:
    """`all_modules` also notes those imported earlier, which leave no event when used again."""
    _listen()
    token = _watched.set(files)
    try:
        yield
    finally:
        _watched.reset(token)
    if all_modules:
        # The script itself is hashed by its variables.
        modules = (module for name, module in sys.modules.copy().items() if name[:2] != "__")
        sources = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
        paths = (Path(file).absolute() for file in sources if file and not library_at(file))
        files.read.update(Input.of(path) for path in paths if _is_input(path))


@functools.cache
def _listen() -> None:
    sys.addaudithook(_hear)
    # HDF5 opens netCDF, NWB and MATLAB files without Python, so no event would report them.
    h5f.open, h5f.create = _reporting(h5f.open), _reporting(h5f.create)


def _reporting(opener: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(opener)
    def report_and_open(name: bytes, *arguments: Any, **options: Any) -> Any:
        reads = arguments[:1] in ((h5f.ACC_RDONLY,), (h5f.ACC_RDONLY | h5f.ACC_SWMR_READ,))
        _hear("open", (name, None, os.O_RDONLY if reads else os.O_RDWR), depth=2)
        return opener(name, *arguments, **options)

    return report_and_open


def _hear(event: str, arguments: tuple[Any, ...], depth: int = 1) -> None:
    if event not in _EVENTS or (files := _watched.get()) is None:
        return
    # Hashing opens the file too.
    token = _watched.set(None)
    # What is wrong with the call is for the call itself to say.
    with suppress(OSError, TypeError, ValueError):
        _note(files, event, arguments, sys._getframe(depth))
    _watched.reset(token)


def _note(files: Files, event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
    name = arguments[event == "os.rename"]
    path = Path(os.fsdecode(getattr(name, "co_filename", name))).absolute()
    if event == "os.rename" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        files.written.add(str(path))
    elif _is_input(path):
        callers = _library_callers(caller)
        ours = next((module for module in callers if module.startswith("distal.")), _READERS[0])
        # Neither the cache of kernels, nor the lines that a warning quotes, decide a result.
        if not ours.startswith(_READERS) or "linecache" in callers:
            return
        if not any("importlib._bootstrap" in module for module in callers):
            files.read.add(Input.of(path))
        elif event == "exec":
            files.imported.add(Input.of(path))


def _is_input(path: Path) -> bool:
    system = any(path.is_relative_to(folder) for folder in _SYSTEM_FOLDERS)
    return not system and not is_installed(path) and path.is_file()


def _library_callers(frame: FrameType | None) -> list[str]:
    """The modules between a call and the user's code that led to it, innermost first."""
    found = []
    while frame and library_of(frame.f_globals) and "sweeps" not in _module(frame).split(".")[:2]:
        found.append(_module(frame))
        frame = frame.f_back
    return found


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
