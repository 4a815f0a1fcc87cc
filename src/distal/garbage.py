"""Keeps Python's garbage collector from slowing down imports and compiling."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEVER = 10**6


@contextmanager
def no_full_collections() -> Iterator[None]:
    """For work that makes many lasting objects, all of which each full collection would search."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, _NEVER)
    try:
        yield
    finally:
        # Another thread that came here first will put it back.
        if old != _NEVER:
            gc.set_threshold(young, middle, old)
