"""Where arrays live and kernels run. A device knows nothing of models."""

from distal.devices.cpu import Device, aligned_zeros
from distal.errors import DeviceError

__all__ = ["Device", "aligned_zeros", "find_device"]


def find_device(name: str) -> Device:
    if name == "cpu":
        return Device()
    try:
        from distal.devices.card import first_card
    except ImportError as error:
        raise DeviceError(
            f"device='cuda' needs NVIDIA's cuda-bindings, which could not be imported ({error}). "
            "Install distal with its 'cuda' extra, or use device='cpu'."
        ) from None
    from distal.devices.gpu import Gpu

    return Gpu(first_card())
