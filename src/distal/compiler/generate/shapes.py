"""The four ways in which replicas are laid over a device, and the working memory of each."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

from distal import ir
from distal.compiler.layout import WIDEST_VECTOR, Layout
from distal.ir import FLOAT64, INT, Node


class Shape(Enum):
    TILE = "up to 64 side by side in a tile"
    """On a CPU, circuits are copied into a tile, and vectors run across them."""
    ROW = "one after another"
    """On a CPU, a network stays in its row, and vectors run across its neurons."""
    THREAD = "each in one thread of the GPU"
    """The circuit is copied to a local array, which can stay in registers."""
    TEAM = "each in one block of the GPU"

    @staticmethod
    def of(layout: Layout, device: str) -> "Shape":
        if device == "cpu":
            return Shape.TILE if layout.is_circuit else Shape.ROW
        return Shape.THREAD if layout.is_circuit else Shape.TEAM

    @property
    def width(self) -> int:
        return WIDEST_VECTOR if self is Shape.TILE else 1

    @property
    def is_on_gpu(self) -> bool:
        return self in (Shape.THREAD, Shape.TEAM)

    @contextmanager
    def each_position(self) -> Iterator[Node]:
        """Runs over the places in the buffer "rows", which lists the replicas to work on."""
        if not self.is_on_gpu:
            with ir.loop(0, ir.length("rows")) as position:
                yield position
            return
        position = ir.position("team")
        if self is Shape.THREAD:
            position = position * ir.setting("threads") + ir.position("thread")
        with ir.when(position < ir.length("rows")):
            yield position


class Control:
    """What a kernel keeps about the replicas that it is working on. Hooks share it."""

    WORDS = ("live", "attention", "watch", "alarm", "paused", "probing")
    """
    live: how many slots are filled.
    attention, watch: the counts of steps at which changes, and samples, are next due.
    alarm: not 0 if some replica must leave after this step; paused: if all must.
    probing: not 0 if the coupling of some replica is to be checked.
    """
    SLOTS = ("row", "origin", "identity", "status", "reason", "detail", "unchecked")
    """For each slot. `origin` is the replica's clock when it came in."""
    _REALS = ("scale", "growth")
    _HEADER = 8

    def __init__(self, pointer: Node, width: int) -> None:
        self.pointer, self._width = pointer, width

    @staticmethod
    def length(width: int, populations: int) -> int:
        return Control._HEADER + (len(Control.SLOTS) + len(Control._REALS)) * width + populations

    def word(self, name: str) -> Node:
        return ir.part(self.pointer, 8 * self.WORDS.index(name), INT, name)

    def __getitem__(self, name: str) -> Node:
        return self.word(name)[0]

    def __setitem__(self, name: str, value: ir.Operand) -> None:
        self.word(name)[0] = value

    def slots(self, name: str) -> Node:
        start = self._HEADER + (*self.SLOTS, *self._REALS).index(name) * self._width
        return ir.part(self.pointer, 8 * start, FLOAT64 if name in self._REALS else INT, name)

    def spike_counts(self) -> Node:
        """For each population, in this step."""
        return ir.part(self.pointer, 8 * self.length(self._width, 0), INT, "spike counts")

    def raise_alarm(self) -> None:
        ir.combine("or", self.word("alarm"), 0, 1)

    def pause(self) -> None:
        """Return to the host after this step, so that it can grow a buffer."""
        ir.combine("or", self.word("paused"), 0, 1)
        self.raise_alarm()
