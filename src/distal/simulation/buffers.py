"""The one table of buffers that kernels work on, and the parts of a simulation that supply them."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from distal.simulation.arguments import Integers

Sources = Mapping[str, Callable[[str], Any]]
"""A buffer's name is "role" or "role:owner". For each role, this gives it for an owner."""


class Part(Protocol):
    """Something under way beside the variables, such as spikes in flight or recordings."""

    def sources(self) -> Sources: ...

    def make_room(self, stops: Integers) -> None:
        """Get ready for a round in which no replica's clock goes past its entry."""

    def reset(self, rows: Integers) -> None:
        """Drop what these replicas must not carry into a new trial."""

    def saved(self) -> Any: ...

    def restore(self, saved: Any) -> None:
        """The clocks and variables have been restored by now."""


class Buffers(dict[str, Any]):
    """Those that are given, and any other from its source, as it is at that moment."""

    def __init__(self, sources: Sources, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        self._sources = sources

    def __missing__(self, name: str) -> Any:
        role, _, owner = name.partition(":")
        return self._sources[role](owner)


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Read-only, which lets a GPU keep its copy from one launch to the next."""
    array = np.ascontiguousarray(array)
    array.flags.writeable = False
    return array
