"""The CPU's loops: one thread carries a tile of replicas, and vectors run across its lanes."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import sympy

from distal.compiler.block import FLAG, Block
from distal.compiler.layout import Layout
from distal.compiler.plan import Plan
from distal.compiler.writer import CLOCK, ZERO, Scope, Writer
from distal.equations import Place
from distal.equations import functions as fn

_LONG_FUNCTIONS = {fn.bernoulli, fn.power, *fn.OF_PURE_NUMBERS.values()}


def flag_count(layout: Layout) -> int:
    """A flag for each lane, with room for a last vector to spill over, in whole blocks of 64."""
    return (layout.neuron_count * layout.width + 15 * (layout.width == 1) + 63) // 64 * 64


class TileWriter(Writer):
    preamble = """\
from distal.runtime import primitives as target
independent = target.independent
load, collect = target.helper(tiles.load), target.helper(tiles.collect)"""
    scratch = "tile, slots, noise, flags, found, bounds"

    def __init__(self, plan: Plan, layout: Layout, varying: Collection[Place]) -> None:
        super().__init__(plan, layout, varying, layout.width)
        self._spare = ""

    @contextmanager
    def each_tile(self) -> Iterator[None]:
        self.line(f"position = slot = {ZERO}", "paused = np.bool_(False)")
        with self.nest("while position < len(rows) and not paused:"):
            self.line("row = rows[position]", "s = tile" if self.width > 1 else "s = state[row]")
            self.line(f"live = load(rows, position, {self.width}, state, counters, s, slots)")
            self.line("position += live")
            self._count_lanes()
            yield

    def retire(self) -> None:
        self.line(f"left = retire(n, limit, live, {self.width}, state, counters, s, slots)")
        with self.nest("if left == 0:"):
            self.line("break")
        self.line("refill |= left < live", "live = left")
        self._count_lanes()

    def apply_changes(self) -> None:
        arrays = f"counters, s, slots, changes, amounts, {self.layout.length}, tiny"
        self.line(f"attention = apply_changes(n, limit, live, {self.width}, {arrays})")

    def each_lane(self, size: int, block: Block | None = None) -> Scope:
        if block and any(value.has(fn.all_events) for _, value in block.assignments):
            return self._lanes(size, vectors=0)
        # A long chain leaves the processor idle; otherwise more vectors only cost registers.
        return self._lanes(size, vectors=4 if block and _chain(block) > 2 else 2)

    def run_lanes(self, block: Block, size: int) -> None:
        self._spare = f"i >= {size}" if self.layout.padded(size) > size else ""
        super().run_lanes(block, size)

    def store(self, symbol: sympy.Symbol, value: str) -> str:
        if symbol == FLAG and self._spare:
            # These flags belong to the next population, which has yet to take its step.
            value = f"{value} & (not {self._spare})"
        return super().store(symbol, value)

    def draw_ahead(self, generator: str, targets: Sequence[str], size: int) -> None:
        a, b, c, d = targets
        whose = [f"identity, clock = slots[SLOT_IDENTITY, slot], {CLOCK}"]
        self.line(*whose * (self.width == 1))
        with self._lanes(size, vectors=4):
            self.line(*whose * (self.width > 1))
            self.line(
                f"{a}, {b}, {c}, {d} = uniforms(key, {'i' if size > 1 else 0}, identity, clock)"
            )
        if generator == "normals":
            with self._lanes(size, vectors=2):
                self.line(f"{a}, {c} = log_of_normal({a}), log_of_normal({c})")
            with self._lanes(size, vectors=2):
                self.line(f"{a}, {b} = box_muller({a}, {b})", f"{c}, {d} = box_muller({c}, {d})")

    def collect(self) -> None:
        self.line(f"flagged = collect(flags, {flag_count(self.layout) // 64}, found)")

    def claim_log_entry(self) -> None:
        self.line("entry = logged[0]", "logged[0] += 1")
        with self.nest(f"if logged[0] + {flag_count(self.layout)} > len(spikes):"):
            self.pause()

    def pause(self) -> None:
        self.line("paused, limit, attention = True, n + 1, 0")

    @contextmanager
    def _lanes(self, size: int, vectors: int) -> Iterator[None]:
        """`vectors` is how many to work on at once, or 0 for a loop that cannot use them."""
        padded = self.layout.padded(size) if vectors else size
        headers = [f"for i in range({padded}):"] * (size > 1)
        headers += ["for slot in range(lanes):"] * (self.width > 1)
        with self.nest(*headers):
            yield
            if self.width == 1:
                vectors = min(vectors, max(1, padded * self.layout.real.itemsize // 64))
            if headers and vectors:
                self.line(f"independent({vectors})")

    def _count_lanes(self) -> None:
        """A lone replica runs as scalar code. More are padded to whole vectors, which is faster."""
        if self.width > 1:
            vector = 64 // self.layout.real.itemsize
            self.line(f"spare = {vector // 2 - 1} if live <= {vector} else {2 * vector - 1}")
            self.line("lanes = 1 if live == 1 else (live + spare) & ~spare")


def _chain(block: Block) -> int:
    """The most calls of long functions that each wait for the one before."""
    lengths: dict[sympy.Expr, int] = {}

    def length(node: sympy.Expr) -> int:
        if node not in lengths:
            is_long = node.func in _LONG_FUNCTIONS and not block.names.owner(node)
            lengths[node] = max(map(length, node.args), default=0) + is_long
        return lengths[node]

    for target, value in block.assignments:
        lengths[target] = length(value)
    return max(lengths.values())
