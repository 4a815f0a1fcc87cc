"""The CPU's loops: one thread carries a tile of replicas, and vectors run across its lanes."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import sympy

from distal.compiler.block import FLAG, Block
from distal.compiler.layout import Layout
from distal.compiler.plan import Plan
from distal.compiler.stages import staged
from distal.compiler.writer import CLOCK, ZERO, Scope, Writer
from distal.equations import Place
from distal.equations import functions as fn
from distal.runtime.noise import STEPS_PER_BLOCK

_CHUNK = 256
# With more, one loop over four vectors is as fast, and quicker for a tile that is nearly empty.
_MOST_STAGES = 3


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

    def each_lane(self, size: int) -> Scope:
        return self._lanes(size, vectors=2)

    def run_lanes(self, block: Block, size: int) -> None:
        if not block:
            return
        self._spare = f"i >= {size}" if self.layout.padded(size) > size else ""
        emitter = self.emitter()
        emitter.emit(block)
        # In a tile, what is fixed for a replica's neurons still differs from lane to lane.
        self.line(*emitter.before * (self.width == 1))
        lines = emitter.before * (self.width > 1) + emitter.lines
        branches = any(value.has(fn.all_events) for _, value in block.assignments)
        is_scalar = branches or size * self.width < 3
        stages = [lines] if is_scalar else staged(lines, emitter.truths, self._relay)
        if 1 < len(stages) <= _MOST_STAGES:
            self._run_stages(stages, size)
        else:
            with self._lanes(size, vectors=0 if branches else 4 if len(stages) > 1 else 2):
                self.line(*lines)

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

    def _relay(self, number: int) -> str:
        """A place behind the noise, for a value on its way from one stage to another."""
        length, lane = (self.width, "slot") if self.width > 1 else (_CHUNK, "place")
        self.relay_length = max(self.relay_length, (number + 1) * length)
        return f"noise[{STEPS_PER_BLOCK * self.noise_stride + number * length} + {lane}]"

    def _run_stages(self, stages: list[list[str]], size: int) -> None:
        """All stages run for a few lanes before any goes on, so that they meet in the cache."""
        padded, inside = self.layout.padded(size), []
        if self.width > 1:
            outer, inner = [f"for i in range({size}):"] * (size > 1), "for slot in range(lanes):"
        else:
            outer = [f"for first in range(0, {padded}, {_CHUNK}):"]
            # Told that no lanes are left over, LLVM writes no second loop for them.
            inner = f"for place in range(min({_CHUNK}, {padded} - first) & -{min(padded, 16)}):"
            inside = ["i = np.int64(np.uint32(first)) + place"]
        with self.nest(*outer):
            for stage in stages:
                with self.nest(inner):
                    self.line(*inside, *stage)
                    # The last has much to do side by side, and more vectors would cost registers.
                    self._end_lanes(padded, vectors=1 if stage is stages[-1] else 4)

    def _end_lanes(self, size: int, vectors: int) -> None:
        """Ask for so many vectors at once, if there are lanes to fill them."""
        if self.width == 1:
            vectors = min(vectors, max(1, size * self.layout.real.itemsize // 64))
        self.line(f"independent({vectors})")

    @contextmanager
    def _lanes(self, size: int, vectors: int) -> Iterator[None]:
        """`vectors` is how many to work on at once, or 0 for a loop that cannot use them."""
        padded = self.layout.padded(size) if vectors else size
        headers = [f"for i in range({padded}):"] * (size > 1)
        headers += ["for slot in range(lanes):"] * (self.width > 1)
        with self.nest(*headers):
            yield
            if headers and vectors:
                self._end_lanes(padded, vectors)

    def _count_lanes(self) -> None:
        """A lone replica runs as scalar code. More are padded to whole vectors, which is faster."""
        if self.width > 1:
            vector = 64 // self.layout.real.itemsize
            self.line(f"spare = {vector - 1} if live <= {vector} else {2 * vector - 1}")
            self.line("lanes = 1 if live == 1 else (live + spare) & ~spare")
