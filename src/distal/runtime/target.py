"""What a device supplies, so that the maths and the noise are written once for all devices."""

from collections.abc import Callable
from typing import Any, Protocol

Function = Callable[..., Any]


class Target(Protocol):
    """The modules `primitives`, for CPUs, and `cuda` are each one."""

    def __hash__(self) -> int: ...

    def inline(self, function: Any) -> Function: ...

    def helper(self, function: Any) -> Function: ...

    def adder(self, precision: str) -> Function:
        """An addition that is never fused with a product."""

    fma: Any
    select: Any
    polynomial: Any
    borrowed: dict[str, Any]
    """The functions that are taken from the device's own library."""
