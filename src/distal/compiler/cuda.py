"""A GPU's loops: one thread for each replica of a circuit, or one block for each of a network."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import reduce

from distal.compiler.layout import Layout
from distal.compiler.plan import Plan
from distal.compiler.writer import CLOCK, ZERO, Scope, Writer
from distal.equations import Place
from distal.runtime.noise import STEPS_PER_BLOCK

MOST_CELLS_ON_GPU = 2**15
"""A block keeps a byte for each cell in its shared memory, of which it can count on 48 kB."""
# Past this, a row would not fit in registers anyway, and copying it in a loop compiles faster.
_MOST_CELLS_COPIED_SINGLY = 200


def writer(plan: Plan, layout: Layout, varying: Collection[Place]) -> Writer:
    return (ThreadWriter if layout.width > 1 else BlockWriter)(plan, layout, varying)


class _GpuWriter(Writer):
    """A tile is one replica. Subnormal numbers cost a GPU nothing, so they are not flushed."""

    preamble = """\
from distal.runtime import cuda as target
from distal.runtime.cuda import TALLIES, THREADS, collect_together, cuda
add = target.adder(precision)"""
    _RETIRE = "left = retire(n, limit, 1, 1, state, counters, state[row], slots)"
    _CHANGE = "attention = apply_changes(n, limit, 1, 1, counters, state[row], slots, changes, amounts, 0, tiny)"  # noqa: E501

    def added(self, terms: Sequence[str]) -> str:
        return reduce(lambda total, term: f"add({total}, {term})", terms)

    def draw_ahead(self, generator: str, targets: Sequence[str], size: int) -> None:
        counter = f"{'i' if size > 1 else 0}, slots[SLOT_IDENTITY, slot], {CLOCK}"
        with self.each_lane(size):
            self.line(f"{', '.join(targets)} = {generator}(key, {counter})")

    def claim_log_entry(self) -> None:
        """`logged[1]` is the most that all replicas together can log in one step each."""
        self.line("entry = np.int64(cuda.atomic.add(logged, 0, 1))")
        with self.nest("if entry + logged[1] >= len(spikes):"):
            self.pause()

    def pause(self) -> None:
        self.line("counters[row, END], attention = 0, 0")

    def _leave_if_spare(self, position: str) -> None:
        with self.nest(f"if {position} >= len(rows):"):
            self.line("return")

    def _fill_slot(self) -> None:
        self.line("slots[ROW, 0], slots[ORIGIN, 0] = row, counters[row, CLOCK]")
        self.line(
            "slots[SLOT_IDENTITY, 0], slots[SLOT_STATUS, 0] = counters[row, IDENTITY], RUNNING"
        )


class ThreadWriter(_GpuWriter):
    """The state is a local array, which stays in registers as long as every index is a constant."""

    scratch, decorator = "", "target.kernel(blocks_at_once=1)"
    most_populations_in_place = math.inf

    @contextmanager
    def each_tile(self) -> Iterator[None]:
        self._leave_if_spare("cuda.grid(1)")
        cells, start = self.layout.neuron_count, len(self.lines)
        self.line(
            f"row, slot, live = rows[cuda.grid(1)], {ZERO}, 1",
            "slots = cuda.local.array((SLOT_FIELDS, 1), np.int64)",
            f"noise = cuda.local.array({max(1, STEPS_PER_BLOCK * self.noise_stride)}, real)",
            f"flags = cuda.local.array({cells}, np.uint8)",
            f"found = cuda.local.array({cells}, np.uint32)",
            f"bounds = cuda.local.array({len(self.plan.populations) + 1}, np.int64)",
        )
        with self.nest(f"for lane in range({cells}):"):
            self.line("flags[lane] = 0")
        self._fill_slot()
        yield
        # Only now is it known how many constants follow the variables.
        body, self.lines = self.lines[start:], self.lines[:start]
        self.line(f"s = cuda.local.array({max(1, self.length)}, real)")
        self._copy("s[{0}] = state[rows[cuda.grid(1)], {0}]", self.length)
        self.lines += body

    def retire(self) -> None:
        self._copy("state[row, {0}] = s[{0}]", self.layout.length)
        self.line(self._RETIRE)
        with self.nest("if left == 0:"):
            self.line("break")

    def apply_changes(self) -> None:
        self.line(self._CHANGE)
        self._copy("s[{0}] = state[row, {0}]", self.layout.length)

    def drawn(self, offset: int, size: int) -> str:
        return f"pick(({', '.join(self.drawn_ahead(offset, size))}), {CLOCK})"

    def collect(self) -> None:
        self.line("flagged = 0")
        with self.nest(f"for lane in range({self.layout.neuron_count}):", "if flags[lane]:"):
            self.line("found[flagged], flags[lane] = lane, 0", "flagged += 1")

    def _copy(self, statement: str, count: int) -> None:
        if count <= _MOST_CELLS_COPIED_SINGLY:
            self.line(*map(statement.format, range(count)))
        else:
            with self.nest(f"for cell in range({count}):"):
                self.line(statement.format("cell"))


class BlockWriter(_GpuWriter):
    """All threads follow one path, on which they only read. Barriers fence each part that writes.

    Spikes are delivered one after another, and a spike's synapses at the same time. Each cell thus
    receives its inputs in the CPU's order, with no atomic addition.
    """

    scratch = "all_noise, all_found"
    is_team = True

    def __init__(self, plan: Plan, layout: Layout, varying: Collection[Place]) -> None:
        super().__init__(plan, layout, varying)
        self._writing = False
        # A block mostly waits for memory, so others must be there to fill the time.
        self.decorator = f"target.kernel(blocks_at_once={32 // layout.real.itemsize})"

    @contextmanager
    def each_tile(self) -> Iterator[None]:
        self._leave_if_spare("cuda.blockIdx.x")
        cells = self.layout.neuron_count
        self.line(
            "thread, row = np.int64(cuda.threadIdx.x), rows[cuda.blockIdx.x]",
            f"slot, live, failed = {ZERO}, 1, np.bool_(False)",
            "s, noise, found = state[row], all_noise[row], all_found[row]",
            "slots = cuda.shared.array((SLOT_FIELDS, 1), np.int64)",
            f"flags = cuda.shared.array({cells}, np.uint8)",
            "tally = cuda.shared.array(TALLIES, np.int32)",
            f"bounds = cuda.shared.array({len(self.plan.populations) + 1}, np.int64)",
            "board = cuda.shared.array(1, np.int64)",
        )
        with self.spread("lane", 0, cells):
            self.line("flags[lane] = 0")
        with self.alone():
            self._fill_slot()
        yield

    def alone(self) -> Scope:
        return nullcontext() if self._writing else self._fenced("if thread == 0:")

    def spread(self, variable: str, start: object, stop: object) -> Scope:
        if self._writing:
            return super().spread(variable, start, stop)
        return self._fenced(f"for {variable} in range({start} + thread, {stop}, THREADS):")

    def anyone(self, condition: str) -> str:
        return f"cuda.syncthreads_or(np.int32({condition}))"

    def fail(self) -> None:
        self.line("failed, attention = True, 0")

    def retire(self) -> None:
        self.line(f"failed = {self.anyone('failed')} != 0")
        with self.alone():
            with self.nest("if failed:"):
                super().fail()
            self.line(self._RETIRE, "board[0] = left")
        with self.nest("if board[0] == 0:"):
            self.line("break")

    def apply_changes(self) -> None:
        with self.alone():
            self.line(self._CHANGE, "board[0] = attention")
        self.line("attention = board[0]")

    def collect(self) -> None:
        self.line("flagged = collect_together(flags, found, tally, thread)")

    @contextmanager
    def _fenced(self, header: str) -> Iterator[None]:
        barrier = "cuda.syncthreads()"
        previous = next(line for line in reversed(self.lines) if not line.lstrip().startswith("#"))
        if previous != "    " * self._depth + barrier:
            self.line(barrier)
        self._writing = True
        with self.nest(header):
            yield
        self._writing = False
        self.line(barrier)
