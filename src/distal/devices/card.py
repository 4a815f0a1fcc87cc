"""An NVIDIA card, through the driver's own interface. No other file calls that."""

import ctypes
from functools import cache
from typing import Any

from cuda.bindings import driver
from numpy.typing import NDArray

from distal import ir
from distal.codegen import cache as code_cache
from distal.codegen.backends.assembly import ENTRY, Slot
from distal.codegen.backends.ptx import OLDEST_CARD, Ptx
from distal.errors import DeviceError

_CAPABILITY = [
    driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
    driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
]


def _checked(answer: tuple[Any, ...]) -> Any:
    """Each of the driver's functions returns its status, and then any results."""
    status, *results = answer
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DeviceError(f"The GPU's driver reported {status.name}.")
    return results[0] if results else None


class Card:
    threads = 128
    """In a block."""

    def __init__(self) -> None:
        try:
            _checked(driver.cuInit(0))
            device = _checked(driver.cuDeviceGet(0))
        except (RuntimeError, OSError, DeviceError) as error:
            raise DeviceError(
                f"device='cuda' found no usable NVIDIA GPU ({error}). Check that nvidia-smi lists "
                "one and that CUDA_VISIBLE_DEVICES does not hide it, or use device='cpu'."
            ) from None
        capability = tuple(_checked(driver.cuDeviceGetAttribute(a, device)) for a in _CAPABILITY)
        if capability < OLDEST_CARD:
            found, needed = (".".join(map(str, each)) for each in (capability, OLDEST_CARD))
            raise DeviceError(
                f"This GPU is too old: it has compute capability {found}, and device='cuda' needs "
                f"{needed}. Use device='cpu'."
            )
        self._context = _checked(driver.cuDevicePrimaryCtxRetain(device))
        self._functions: dict[str, tuple[Any, list[Slot]]] = {}

    def _call(self, function: Any, *arguments: Any) -> Any:
        # Each thread has its own current context.
        _checked(driver.cuCtxSetCurrent(self._context))
        return _checked(function(*arguments))

    def free_bytes(self) -> int:
        return int(self._call(driver.cuMemGetInfo))

    def allocate(self, size: int) -> int:
        return int(self._call(driver.cuMemAlloc, size))

    def free(self, address: int) -> None:
        self._call(driver.cuMemFree, address)

    def clear(self, address: int, size: int) -> None:
        self._call(driver.cuMemsetD8, address, 0, size)

    def copy(self, target: int, source: int, size: int) -> None:
        self._call(driver.cuMemcpyDtoD, target, source, size)

    def upload(self, address: int, array: NDArray[Any]) -> None:
        self._call(driver.cuMemcpyHtoD, address, array.ctypes.data, array.nbytes)

    def download(self, array: NDArray[Any], address: int) -> None:
        self._call(driver.cuMemcpyDtoH, array.ctypes.data, address, array.nbytes)

    def load(self, unit: ir.Unit, target: Ptx) -> tuple[Any, list[Slot]]:
        key = code_cache.key_of(unit, target)
        if key not in self._functions:
            code = code_cache.compiled(unit, target, key)
            module = self._call(driver.cuModuleLoadData, code.image + b"\0")
            function = self._call(driver.cuModuleGetFunction, module, ENTRY.encode())
            self._functions[key] = function, code.slots
        return self._functions[key]

    def launch(self, function: Any, blocks: int, table: int) -> None:
        """It returns when the kernel has ended."""
        sizes, arguments = (blocks, 1, 1, self.threads, 1, 1), ((table,), (ctypes.c_void_p,))
        self._call(driver.cuLaunchKernel, function, *sizes, 0, 0, arguments, 0)
        self._call(driver.cuCtxSynchronize)


@cache
def first_card() -> Card:
    return Card()
