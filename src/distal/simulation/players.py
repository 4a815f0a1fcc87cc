"""Arrays that are played into variables, one frame at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from distal.equations import Place
from distal.errors import ArgumentError
from distal.simulation import access
from distal.simulation.arguments import Integers, broadcasts
from distal.simulation.buffers import Sources, frozen
from distal.simulation.memory import Memory
from distal.units import Floats


class Player(NamedTuple):
    frames: NDArray[Any]
    """(1 or replicas, frame, 1 or neurons)."""
    playheads: Integers
    """For each replica: its next frame, that frame's step, and the steps between frames."""


class Players:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.playing: dict[Place, Player] = {}

    def start(self, place: Place, values: Floats, every: int, what: str) -> None:
        memory = self._memory
        frames = values[:, None] if values.ndim == 1 else values
        frames = frames[None] if frames.ndim == 2 else frames
        count, size = len(memory.identities), memory.size(place.group)
        if frames.ndim != 3 or not broadcasts(frames.shape[::2], (count, size)):
            raise ArgumentError(
                f"{what} has shape {values.shape}. Give (time,), (time, neuron) or (replica, time, "
                f"neuron), for {count} replica(s) of {size} neuron(s)."
            )
        self._add(
            place, frames, np.stack(np.broadcast_arrays(0, memory.clocks, every), axis=1), what
        )

    def sources(self) -> Sources:
        def player(name: str) -> Player:
            return self.playing[Place(*name.split("."))]

        return {"frames": lambda n: player(n).frames, "playheads": lambda n: player(n).playheads}

    def make_room(self, stops: Integers) -> None:
        """All frames are there from the start."""

    def reset(self, rows: Integers) -> None:
        for frames, playheads in self.playing.values():
            playheads[rows, 0] = frames.shape[1]

    def saved(self) -> Any:
        return {place[:2]: player._asdict() for place, player in self.playing.items()}

    def restore(self, saved: Any) -> None:
        for name, player in saved.items():
            self._add(Place(*name), player["frames"], player["playheads"], "A played array")

    def _add(self, place: Place, frames: NDArray[Any], playheads: Integers, what: str) -> None:
        dtype = self._memory.plan.storage.type_of(place).dtype
        # A copy, so that the caller may go on using its array.
        frames = access.fitted(self._memory, place, frames, what).astype(dtype, order="C")
        self.playing[place] = Player(frozen(frames), np.ascontiguousarray(playheads))
