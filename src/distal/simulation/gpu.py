"""An NVIDIA GPU, and two-dimensional arrays in its memory."""

import gc
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from distal.compiler import MOST_CELLS_ON_GPU
from distal.errors import DeviceError
from distal.runtime.cuda import SIMULATED, THREADS, copy_cells, cuda
from distal.simulation.arguments import Integers
from distal.simulation.devices import Device

_MOST_COPYING_BLOCKS = 1 if SIMULATED else 4096


class Gpu(Device):
    name = "cuda"
    # The host works on whole columns of a million replicas, and neighbouring threads read together.
    counter_order = "F"

    def __init__(self) -> None:
        if not cuda.is_available():
            raise DeviceError(
                "device='cuda' found no usable NVIDIA GPU. Check that nvidia-smi lists one and "
                "that CUDA_VISIBLE_DEVICES does not hide it, or use device='cpu'."
            )

    def zeros(self, shape: tuple[int, int], dtype: Any) -> "GpuArray":
        array = GpuArray(empty(shape, dtype))
        array[:] = 0
        return array

    def send(self, array: np.ndarray) -> "GpuArray":
        return GpuArray(upload(array))

    def admit(self, cells: int, size: float) -> None:
        if cells > MOST_CELLS_ON_GPU:
            raise DeviceError(
                f"On a GPU a replica can have up to {MOST_CELLS_ON_GPU:,} cells, and this one has "
                f"{cells:,}. Make unconnected cells replicas of one cell, or use device='cpu'."
            )
        require_room(size)


def require_room(size: float) -> None:
    # Asking the driver takes longer than a small copy does.
    if size < 2**24 or size <= free_bytes():
        return
    # Simulations refer to themselves, and Numba gives memory back only now and then.
    gc.collect()
    if not SIMULATED:
        cuda.current_context().memory_manager.deallocations.clear()
    if size > (free := free_bytes()):
        raise DeviceError(
            f"The simulation needs {size / 1e9:,.2f} GB more on the GPU, but {free / 1e9:,.2f} GB "
            "is free. Use fewer replicas at a time, or precision='float32'."
        )


def configured(kernel: Any, blocks: int) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size .* will likely result in GPU under")
        return kernel[blocks, THREADS]


def free_bytes() -> float:
    return float(cuda.current_context().get_memory_info().free)


def empty(shape: tuple[int, ...], dtype: Any) -> Any:
    require_room(float(np.prod(shape)) * np.dtype(dtype).itemsize)
    return cuda.device_array(shape, dtype=dtype)


def upload(array: np.ndarray) -> Any:
    require_room(array.nbytes)
    # An axis of length 1 can have any stride, and an odd one would give the kernel another type.
    return cuda.to_device(array if array.flags.fnc else array.ravel().reshape(array.shape))


def download(array: Any) -> np.ndarray:
    return np.asarray(array.copy_to_host())


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C, which would otherwise leave the host's clocks behind the device's state."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard = []
    usual = signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if heard:
        signal.raise_signal(signal.SIGINT)


class GpuArray:
    """As in NumPy, slices give a view and index arrays a copy. Only that copy leaves the device."""

    def __init__(self, data: Any, cells: range | None = None) -> None:
        self.data, self._cells = data, range(data.shape[1]) if cells is None else cells
        self.shape, self.dtype = (len(data), len(self._cells)), data.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __deepcopy__(self, memo: object) -> "GpuArray":
        twin = empty(tuple(self.data.shape), self.dtype)
        if twin.size:
            twin.copy_to_device(self.data)
        return GpuArray(twin, self._cells)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[np.arange(len(self))], dtype)

    def __getitem__(self, key: Any) -> Any:
        rows, cells = key if isinstance(key, tuple) else (key, slice(None))
        if isinstance(rows, slice) and isinstance(cells, slice) and rows == slice(None):
            return GpuArray(self.data, self._cells[cells])
        rows, cells, shape = self._locate(rows, cells)
        values = empty(np.broadcast_shapes((len(rows), 1), cells.shape), self.dtype)
        self._copy(rows, cells, values, writing=False)
        return download(values).reshape(shape)

    def __setitem__(self, key: Any, values: Any) -> None:
        rows, cells, shape = self._locate(*(key if isinstance(key, tuple) else (key, slice(None))))
        values = np.asarray(values, self.dtype)
        values = np.atleast_2d(values) if len(shape) == 2 else values.reshape(-1, 1)
        if not ((np.diff(rows) > 0).all() and (np.diff(cells) > 0).all()):
            # Where an index is repeated the last value must win, whichever thread is last.
            flat, values = np.broadcast_arrays(rows[:, None] * self.data.shape[1] + cells, values)
            flat, last = np.unique(flat.ravel()[::-1], return_index=True)
            rows, cells = np.divmod(flat, self.data.shape[1])
            cells, values = cells[:, None], values.ravel()[::-1][last, None]
        self._copy(rows, cells, upload(np.ascontiguousarray(values)), writing=True)

    def _locate(self, rows: Any, cells: Any) -> tuple[Integers, Integers, tuple[int, ...]]:
        """Rows shaped (1 or n,), cells shaped (1 or n, k), and the shape that NumPy would give."""
        if isinstance(rows, slice):
            rows = np.arange(len(self))[rows][:, None]
        elif isinstance(cells, slice):
            rows = np.asarray(rows)[:, None]
        if isinstance(cells, slice):
            cells = np.arange(*cells.indices(len(self._cells)))[None]
        shape = np.broadcast_shapes(np.shape(rows), np.shape(cells))
        cells = self._cells.start + self._cells.step * np.asarray(cells, np.int64)
        cells = np.atleast_2d(cells) if len(shape) == 2 else cells.reshape(-1, 1)
        return np.ravel(rows).astype(np.int64), np.ascontiguousarray(cells), shape

    def _copy(self, rows: Integers, cells: Integers, values: Any, writing: bool) -> None:
        (height,) = np.broadcast_shapes(rows.shape, cells.shape[:1])
        if blocks := min(-(-height * cells.shape[1] // THREADS), _MOST_COPYING_BLOCKS):
            arguments = self.data, upload(rows), upload(cells), values, height, writing
            configured(copy_cells, blocks)(*arguments)
