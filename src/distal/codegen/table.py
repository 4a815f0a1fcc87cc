"""The table of buffers, which is the one argument of every kernel."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from distal.codegen.backends.assembly import Slot

Buffers = Mapping[str, Any]
"""By name: arrays, whole numbers, and a `Callee` or None for each function outside the unit."""


class Callee(NamedTuple):
    code: int
    table: int


class Table:
    def __init__(self, slots: Sequence[Slot]) -> None:
        self.entries = (ctypes.c_int64 * max(1, len(slots)))()
        self.address = ctypes.addressof(self.entries)
        self.places: dict[str, list[tuple[int, str, int]]] = {}
        for number, (name, what, axis) in enumerate(slots):
            self.places.setdefault(name, []).append((number, what, axis))
        self.held: dict[str, Any] = dict.fromkeys(self.places)
        """What the entries describe, which must not be freed meanwhile."""

    def fill(self, buffers: Buffers) -> None:
        held = self.held
        for name in self.places:
            if (given := buffers[name]) is not held[name]:
                self.put(name, given)

    def put(self, name: str, given: Any) -> None:
        # An interrupt in between must not leave entries that pass for another's.
        self.held[name] = self
        for number, what, axis in self.places[name]:
            self.entries[number] = _property(given, what, axis)
        self.held[name] = given


def _property(given: Any, what: str, axis: int) -> int:
    if what == "value":
        return int(given)
    if what == "length":
        return int(given.shape[axis])
    if what == "stride":
        return 0 if given.shape[axis] == 1 else int(given.strides[axis] // given.dtype.itemsize)
    if what == "address":
        return int(given.ctypes.data if isinstance(given, np.ndarray) else given.address)
    return 0 if given is None else int(getattr(given, what))
