"""Source text for a kernel: indentation, addresses and loops. Each device has a subclass.

Names with a fixed meaning in the source: `s` is the tile, `n` the steps that it has taken, `slot`
a replica's place in it and `row` that replica's position; `i` is a neuron, `k` a synapse, and
`pre` and `post` are the synapse's cells. The step's spikes of population p lie in `found`, from
`bounds[p]` to `bounds[p + 1]`.

Code that stores to memory stands within `alone`, `spread` or `each_lane`. That makes no difference
to a single thread, and tells a team of threads how to share the work.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

import sympy

from distal.compiler.block import FLAG, HEALTH, Block
from distal.compiler.emitter import Emitter
from distal.compiler.layout import Field, Layout
from distal.compiler.names import ELAPSED, END, INDEX, MIDDLE, START, is_draw
from distal.compiler.plan import Plan
from distal.compiler.populations import PopulationPlan
from distal.compiler.sharing import SharedCode
from distal.compiler.synapses import ProjectionPlan
from distal.equations import Place
from distal.runtime.noise import STEPS_PER_BLOCK

_STEP_FRACTIONS = {START: 0.0, MIDDLE: 0.5, END: 1.0}
_MOST_PROJECTIONS_IN_PLACE = 4
CLOCK = "(slots[ORIGIN, slot] + n)"
ZERO = "np.int64(0)"
"""Numba would compile each helper once for a plain 0, and again for other whole numbers."""
Scope = AbstractContextManager[None]


class Writer(ABC):
    preamble: str
    """Source that binds `target` to the device's module of primitives, and adds what it needs."""
    scratch: str
    """The arguments that are the device's own working memory."""
    decorator = "target.kernel"
    most_populations_in_place: float = 8
    is_team = False
    """Whether several threads work on one replica."""

    def __init__(
        self, plan: Plan, layout: Layout, varying: Collection[Place], width: int = 1
    ) -> None:
        self.plan, self.layout, self.width = plan, layout, width
        self.lines: list[str] = []
        self.constants: dict[sympy.Expr, Field] = {}
        self.length = layout.length
        self.streams: list[str] = []
        self.arguments: dict[str, tuple[object, str]] = {}
        """The arrays of projections, timetables and recorders: (owner, role) by argument name."""
        self.buffered: dict[sympy.Symbol, int] = {}
        """Where in the noise buffer the draws lie that the present loop takes from there."""
        self.noise_stride = 0
        """The length of one step's part of the noise buffer."""
        self.relay_length = 0
        """What the buffer needs after the noise, for other values."""
        self.flag_lane = ""
        self.shared = SharedCode()
        self._fixed_side, self._draw_step = "", CLOCK
        self._varying, self._depth, self._temporaries = varying, 0, itertools.count()

    @abstractmethod
    def each_tile(self) -> Scope:
        """Code that runs for each tile of replicas, with `s`, `slots` and `live` set."""

    @abstractmethod
    def retire(self) -> None:
        """Take out the replicas that are done, and leave the loop over steps if all are."""

    @abstractmethod
    def apply_changes(self) -> None:
        """Make the scheduled changes that are due, and set `attention`."""

    @abstractmethod
    def draw_ahead(self, generator: str, targets: Sequence[str], size: int) -> None:
        """Fill the noise buffer with four steps' numbers of the stream `key`."""

    @abstractmethod
    def collect(self) -> None:
        """List and clear the raised flags, as the first `flagged` entries of `found`."""

    @abstractmethod
    def claim_log_entry(self) -> None:
        """Set `entry` to a free row of `spikes`. Pause after the step if the next may find none."""

    @abstractmethod
    def pause(self) -> None:
        """Return after this step, so that the host can grow a buffer."""

    def line(self, *lines: str) -> None:
        self.lines += ["    " * self._depth + line for line in lines]

    @contextmanager
    def nest(self, *headers: str) -> Iterator[None]:
        for header in headers:
            self.line(header)
            self._depth += 1
        yield
        self._depth -= len(headers)

    def alone(self) -> Scope:
        """Code that runs once. Later code cannot count on the names that it assigns."""
        return nullcontext()

    def spread(self, variable: str, start: object, stop: object) -> Scope:
        """A loop whose rounds may run at the same time."""
        return self.nest(f"for {variable} in range({start}, {stop}):")

    def each_lane(self, size: int) -> Scope:
        """A loop over the neurons `i` of a population, in every replica."""
        return self.spread("i", 0, size) if size > 1 else self.alone()

    def anyone(self, condition: str) -> str:
        """Source for a condition that one thread of a team may know about before the others."""
        return condition

    @contextmanager
    def section(
        self, group: PopulationPlan | ProjectionPlan, title: str, only_if: str = ""
    ) -> Iterator[None]:
        """Some code of one group. It is written in place unless there are many of its kind.

        It then becomes a call, which is left out unless `only_if` holds.
        """
        start, indent = len(self.lines), 4 * self._depth
        yield
        body = [line[indent:] for line in self.lines[start:]]
        del self.lines[start:]
        if isinstance(group, PopulationPlan):
            many = len(self.plan.populations) > self.most_populations_in_place
        else:
            many = len(self.plan.projections) > _MOST_PROJECTIONS_IN_PLACE
        if body and many:
            call = self.shared.call(body, self.arguments)
            body = [f"if {only_if}:", f"    {call}"] if only_if else [call]
        heading = [f"# {group.name}: {title}"] * bool(body)
        self.lines += [" " * indent + line for line in heading + body]

    @contextmanager
    def each_replica(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.width > 1:
                stack.enter_context(self.nest("for slot in range(live):"))
                self.line("row = slots[ROW, slot]")
            yield

    @contextmanager
    def each_spike(self, population: str) -> Iterator[None]:
        """Loop over the spikes of this step, with `i`, `slot` and `row` set."""
        with self.nest("for spike in range({}, {}):".format(*self.spike_bounds(population))):
            self.locate("found[spike]", population)
            yield

    def spike_bounds(self, population: str) -> tuple[str, str]:
        number = list(self.plan.populations).index(population)
        return f"bounds[{number}]", f"bounds[{number + 1}]"

    def locate(self, lane: str, population: str) -> None:
        self.line(
            f"i = np.int64({lane}) // {self.width} - {self.layout.neurons[population].offset}"
        )
        if self.width > 1:
            self.line(f"slot = np.int64({lane}) % {self.width}", "row = slots[ROW, slot]")

    def lane(self, offset: int, element: str, size: int) -> str:
        index = f"{offset} + {element}" if size > 1 else str(offset)
        return index if self.width == 1 else f"({index}) * {self.width} + slot"

    def emitter(self) -> Emitter:
        return Emitter(self.plan.names, self.plan.precision, self)

    @contextmanager
    def drawing_for_last_step(self) -> Iterator[None]:
        self._draw_step = f"({CLOCK} - 1)"
        yield
        self._draw_step = CLOCK

    def run(
        self, block: Block, loop: Scope | None = None, inside: Sequence[str] = (), fixed: str = ""
    ) -> None:
        """Write a block, to run once or else within `loop`, after the lines `inside`.

        `fixed` is the side, if any, whose cell stays the same throughout the loop.
        """
        if not block:
            return
        emitter, self._fixed_side = self.emitter(), fixed
        emitter.emit(block)
        self._fixed_side = ""
        checked = HEALTH in block.stored()
        self.line(*emitter.before, *["healthy = True"] * checked)
        with loop or self.alone():
            self.line(*inside, *emitter.lines)
        if checked:
            with self.nest("if not healthy:"):
                self.fail()

    def run_lanes(self, block: Block, size: int) -> None:
        """Write a block for every neuron of a population, in every replica."""
        self.run(block, self.each_lane(size))

    def value(self, expression: sympy.Expr, *, truth: bool = False) -> str:
        emitter = self.emitter()
        result = emitter.truth(expression) if truth else emitter.number(expression)
        self.line(*emitter.before, *emitter.lines)
        return result

    def fail(self) -> None:
        self.line("slots[SLOT_STATUS, slot] = FAILED", "attention = 0")

    def argument(self, owner: object, role: str) -> str:
        known = {entry: name for name, entry in self.arguments.items()}
        name = known.get((owner, role), f"{role}_{len(self.arguments)}")
        self.arguments[name] = owner, role
        return name

    def counter(self, group: str, name: str) -> str:
        return f"counters[row, {self.layout.counters[group, name]}]"

    def stream(self, symbol: sympy.Symbol) -> tuple[str, str]:
        """Source for the generator of a random number, and for its key."""
        group, name, _ = Place.of(symbol)
        if (stream := f"{group}.{name}") not in self.streams:
            self.streams.append(stream)
        kind = "uniforms" if name.startswith("#uniform") else "normals"
        return kind, f"keys[{self.streams.index(stream)}]"

    def drawn(self, offset: int, size: int) -> str:
        """Source for this step's number in the noise buffer."""
        return f"noise[phase + {self.lane(offset, 'i', size)}]"

    def drawn_ahead(self, offset: int, size: int) -> list[str]:
        lane = self.lane(offset, "i", size)
        return [f"noise[{k * self.noise_stride} + {lane}]" for k in range(STEPS_PER_BLOCK)]

    def added(self, terms: Sequence[str]) -> str:
        return " + ".join(terms)

    def temporary(self) -> str:
        return f"x{next(self._temporaries)}"

    def load(self, symbol: sympy.Symbol) -> tuple[str, bool]:
        group, name, side = Place.of(symbol)
        if symbol in _STEP_FRACTIONS:
            return f"real(({CLOCK} + {_STEP_FRACTIONS[symbol]}) / steps_per_second)", True
        if symbol == ELAPSED:
            return "real(n - attended)", True
        if name.startswith("#limit"):
            return f"real(limits[{name.partition(':')[2]}])", True
        if name.startswith("#total"):
            return name[1:].replace(":", "_"), False
        if name == INDEX:
            return f"real({self._element(group, side)})", False
        if symbol in self.buffered:
            return self.drawn(self.buffered[symbol], self.plan.populations[group].size), False
        if is_draw(symbol):
            generator, key = self.stream(symbol)
            counter = f"{self._element(group, side)}, slots[SLOT_IDENTITY, slot], {self._draw_step}"
            return f"pick({generator}({key}, {counter}), {self._draw_step})", False
        if field := self.layout.fields.get((group, name)):
            return self._cell(field, side)
        columns = self.plan.projections[group].columns
        return (
            f"{self.argument(group, 'values')}[row, k * {len(columns)} + {columns.index(name)}]",
            False,
        )

    def load_constant(self, expression: sympy.Expr) -> tuple[str, bool]:
        places = [Place.of(symbol) for symbol in expression.free_symbols]
        group, side = self.plan.names.owner(expression) or ("", "")
        expression = expression.xreplace({p.symbol: p._replace(side="").symbol for p in places})
        if expression not in self.constants:
            varies = any(place._replace(side="") in self._varying for place in places)
            size = self.plan.populations[group].size if varies else 1
            self.constants[expression], self.length = self.layout.place_after(self.length, size)
        return self._cell(self.constants[expression], side)

    def store(self, symbol: sympy.Symbol, value: str) -> str:
        if symbol == HEALTH:
            return f"healthy &= abs({value}) < np.inf"
        if symbol == FLAG:
            return f"flags[{self.flag_lane}] = {value}"
        return f"{self.load(symbol)[0]} = {value}"

    def _cell(self, field: Field, side: str) -> tuple[str, bool]:
        fixed = field.size == 1 or bool(side and side == self._fixed_side)
        return f"s[{self.lane(field.offset, side or 'i', field.size)}]", fixed

    def _element(self, group: str, side: str) -> str:
        if group in self.plan.projections:
            return "k"
        return (side or "i") if self.plan.populations[group].size > 1 else "0"
