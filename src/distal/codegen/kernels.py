"""Compiled units that this process can call."""

import ctypes
import os
import threading
from collections.abc import Callable
from typing import NamedTuple

from distal import ir
from distal.codegen import cache
from distal.codegen.backends import cpu
from distal.codegen.backends.assembly import Slot


class Kernel(NamedTuple):
    address: int
    run: Callable[[int], None]
    """Takes the address of a table, and lets other threads run meanwhile."""
    slots: list[Slot]


_loaded: dict[str, Kernel] = {}
_lock = threading.RLock()


def _new_lock() -> None:
    """Another thread may have held the old one when the process was forked."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


def load_kernel(unit: ir.Unit, target: cache.Target | None = None) -> Kernel:
    """From this process, or else from the cache, or else by compiling, which alters the unit."""
    target = target or cpu.host()
    key = cache.key_of(unit, target)
    with _lock:
        if key not in _loaded:
            code = cache.compiled(unit, target, key)
            address = cpu.load(code)
            run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)
            _loaded[key] = Kernel(address, run, code.slots)
        return _loaded[key]
