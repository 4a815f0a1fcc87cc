"""The CPU, which also shows what any device offers."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from distal import ir
from distal.codegen import Buffers, Table, load_kernel


class Device:
    """A GPU's arrays are indexed like NumPy's, and `np.asarray` fetches them."""

    name = "cpu"
    counter_order: Literal["C", "F"] = "C"
    """Threads that work on different replicas should not share a cache line."""

    def zeros(self, shape: tuple[int, int], dtype: DTypeLike) -> Any:
        # Aligning takes longer than a short run, and counts and queues gain nothing by it.
        return np.zeros(shape, dtype) if dtype is np.int64 else aligned_zeros(shape, dtype)

    def send(self, array: NDArray[Any]) -> Any:
        return array

    def view(self, rows: Any, offset: int, count: int, dtype: DTypeLike, step: int) -> Any:
        """Of each row of bytes: `count` numbers from `offset` on, which lie `step` bytes apart."""
        return np.ndarray((len(rows), count), dtype, rows, offset, (rows.strides[0], step))

    def require_room(self, size: float) -> None:
        """Refuse so many more bytes, if the device's own memory cannot take them."""

    def load(self, unit: ir.Unit, as_team: bool = False) -> Any:
        """A kernel. `as_team` says whether a GPU gives each of its tasks a block or a thread."""
        return load_kernel(unit)

    def run(self, kernel: Any, buffers: Buffers, tasks: int) -> None:
        table = Table(kernel.slots)
        table.fill(buffers)
        kernel.run(table.address)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line and fill their last, so that no vector straddles two."""
    raw = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 128, dtype=np.uint8)
    return np.ndarray(shape, dtype, buffer=raw, offset=-raw.ctypes.data % 64)
