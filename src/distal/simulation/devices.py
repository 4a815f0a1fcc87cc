"""Where a simulation's large arrays live."""

from typing import Any, Literal

import numpy as np

from distal.errors import DeviceError
from distal.simulation.arguments import aligned_zeros


class Device:
    """The CPU. A GPU's arrays are indexed like NumPy's, and `np.asarray` fetches them."""

    name = "cpu"
    counter_order: Literal["C", "F"] = "C"
    """Threads that work on different replicas must not share a cache line."""

    def zeros(self, shape: tuple[int, int], dtype: Any) -> Any:
        # Aligning takes longer than a short run, and only arrays of real numbers gain by it.
        return np.zeros(shape, dtype) if dtype is np.int64 else aligned_zeros(shape, dtype)

    def send(self, array: np.ndarray) -> Any:
        return array

    def admit(self, cells: int, size: float) -> None:
        """Refuse replicas of so many cells, or so many bytes in all, if the device cannot cope."""


def find_device(name: str) -> Device:
    if name == "cpu":
        return Device()
    try:
        from distal.simulation.gpu import Gpu
    except ImportError as error:
        raise DeviceError(
            f"device='cuda' needs numba-cuda, which could not be imported ({error}). Install "
            "distal with its 'cuda' extra, or use device='cpu'."
        ) from None
    return Gpu()
