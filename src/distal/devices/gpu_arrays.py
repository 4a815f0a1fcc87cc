"""Memory on a GPU, and two-dimensional arrays in it."""

import copy
import gc
import weakref
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from distal.errors import DeviceError

if TYPE_CHECKING:
    from distal.devices.card import Card

Indices = NDArray[np.int64]


class Mover(Protocol):
    def move(
        self, array: "GpuArray", rows: Indices, cells: Indices, values: NDArray[Any], writing: bool
    ) -> None: ...


def require_room(card: "Card", size: float) -> None:
    # Asking the driver takes longer than a small copy does.
    if size < 2**24 or size <= card.free_bytes():
        return
    # A simulation refers to itself, so its memory outlives the last use of it.
    gc.collect()
    if size > (free := card.free_bytes()):
        raise DeviceError(
            f"The simulation needs {size / 1e9:,.2f} GB more on the GPU, but {free / 1e9:,.2f} GB "
            "is free. Use fewer replicas at a time, or precision='float32'."
        )


class Allocation:
    def __init__(self, card: "Card", size: int) -> None:
        require_room(card, size)
        self._card, self.size = card, max(size, 8)
        self.address = card.allocate(self.size)
        weakref.finalize(self, card.free, self.address).atexit = False

    def __deepcopy__(self, memo: object) -> "Allocation":
        twin = Allocation(self._card, self.size)
        self._card.copy(twin.address, self.address, self.size)
        return twin


@dataclass(frozen=True)
class GpuArray:
    """As in NumPy, slices give a view and index arrays a copy. Only that copy leaves the card."""

    gpu: Mover
    allocation: Allocation
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def address(self) -> int:
        return self.allocation.address + self.offset

    def __len__(self) -> int:
        return self.shape[0]

    def __deepcopy__(self, memo: dict[int, Any]) -> "GpuArray":
        gpu, allocation = copy.deepcopy(self.gpu, memo), copy.deepcopy(self.allocation, memo)
        return replace(self, gpu=gpu, allocation=allocation)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self[np.arange(len(self))], dtype)

    def __getitem__(self, key: Any) -> Any:
        rows, cells = key if isinstance(key, tuple) else (key, slice(None))
        if isinstance(rows, slice) and isinstance(cells, slice) and rows == slice(None):
            span = range(self.shape[1])[cells]
            offset, strides = (
                span.start * self.strides[1],
                (self.strides[0], span.step * self.strides[1]),
            )
            return replace(
                self, offset=self.offset + offset, shape=(len(self), len(span)), strides=strides
            )
        rows, cells, shape = self._locate(rows, cells)
        values = np.empty(np.broadcast_shapes(rows.shape, cells.shape), self.dtype)
        self.gpu.move(self, rows, cells, values, writing=False)
        return values.reshape(shape)

    def __setitem__(self, key: Any, values: Any) -> None:
        rows, cells, shape = self._locate(*(key if isinstance(key, tuple) else (key, slice(None))))
        values = np.asarray(values).astype(self.dtype)
        values = np.atleast_2d(values) if len(shape) == 2 else values.reshape(-1, 1)
        if not ((np.diff(rows, axis=0) > 0).all() and (np.diff(cells) > 0).all()):
            # Where an index is repeated the last value must win, whichever thread is last.
            flat, values = np.broadcast_arrays(rows * self.shape[1] + cells, values)
            flat, last = np.unique(flat.ravel()[::-1], return_index=True)
            rows, cells = np.divmod(flat[:, None], self.shape[1])
            values = values.ravel()[::-1][last, None]
        self.gpu.move(self, rows, cells, values, writing=True)

    def _locate(self, rows: Any, cells: Any) -> tuple[Indices, Indices, tuple[int, ...]]:
        """Rows shaped (1 or n, 1), cells shaped (1 or n, k), and the shape that NumPy gives."""
        if isinstance(rows, slice):
            rows = np.arange(len(self))[rows][:, None]
        elif isinstance(cells, slice):
            rows = np.asarray(rows)[:, None]
        if isinstance(cells, slice):
            cells = np.arange(*cells.indices(self.shape[1]))[None]
        shape = np.broadcast_shapes(np.shape(rows), np.shape(cells))
        rows, cells = np.asarray(rows, np.int64), np.asarray(cells, np.int64)
        cells = np.atleast_2d(cells) if len(shape) == 2 else cells.reshape(-1, 1)
        return rows.reshape(-1, 1), cells, shape
