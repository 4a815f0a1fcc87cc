"""Arrays that are played into variables, one frame at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.errors import ArgumentError
from distal.simulation.arguments import Integers, broadcasts
from distal.simulation.memory import Memory
from distal.units import Floats


@dataclass
class Player:
    frames: NDArray[Any]
    """(1 or replicas, frame, 1 or neurons)."""
    playheads: Integers
    """For each replica: its next frame, that frame's step, and the steps between frames."""

    @staticmethod
    def starting_now(memory: Memory, size: int, values: Floats, every: int, what: str) -> "Player":
        frames = values[:, None] if values.ndim == 1 else values
        frames = frames[None] if frames.ndim == 2 else frames
        count = len(memory.identities)
        if frames.ndim != 3 or not broadcasts(frames.shape[::2], (count, size)):
            raise ArgumentError(
                f"{what} has shape {values.shape}. Give (time,), (time, neuron) or (replica, time, "
                f"neuron), for {count} replica(s) of {size} neuron(s)."
            )
        memory.require_finite(values, what)
        heads = np.stack(np.broadcast_arrays(0, memory.clocks, every), axis=1)
        return Player(np.ascontiguousarray(frames, memory.layout.real), heads)

    def drop(self, rows: Integers) -> None:
        self.playheads[rows, 0] = self.frames.shape[1]
