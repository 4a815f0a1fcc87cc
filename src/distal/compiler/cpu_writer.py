"""Source text for a CPU kernel: indentation, addresses in a tile, and loops over lanes.

Names with a fixed meaning in the source: `s` is the tile, `n` the steps that it has taken, `slot`
a replica's place in it and `row` that replica's position; `i` is a neuron, `k` a synapse, and
`pre` and `post` are the synapse's cells.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import sympy

from distal.compiler.block import FLAG, HEALTH, Block
from distal.compiler.cpu_sharing import SharedCode
from distal.compiler.emitter import Emitter
from distal.compiler.layout import Field, Layout
from distal.compiler.names import ELAPSED, END, INDEX, MIDDLE, START, is_draw
from distal.compiler.plan import Plan
from distal.equations import Place

_STEP_FRACTIONS = {START: 0.0, MIDDLE: 0.5, END: 1.0}
_MOST_PROJECTIONS_IN_PLACE = 4
CLOCK = "(slots[ORIGIN, slot] + n)"


class Writer:
    def __init__(self, plan: Plan, layout: Layout, varying: Collection[Place]) -> None:
        self.plan, self.layout, self.width = plan, layout, layout.width
        self.lines: list[str] = []
        self.constants: dict[sympy.Expr, Field] = {}
        self.length = layout.length
        self.streams: list[str] = []
        self.arguments: dict[str, tuple[object, str]] = {}
        """The arrays of projections, timetables and recorders: (owner, role) by argument name."""
        self.buffered: dict[sympy.Symbol, int] = {}
        """Where in the noise buffer the draws lie that the present loop takes from there."""
        self.flag_lane = ""
        self.shared = SharedCode(self.width)
        self._fixed_side, self._draw_step = "", CLOCK
        self._varying, self._depth, self._temporaries = varying, 0, itertools.count()

    def line(self, *lines: str) -> None:
        self.lines += ["    " * self._depth + line for line in lines]

    @contextmanager
    def nest(self, *headers: str) -> Iterator[None]:
        for header in headers:
            self.line(header)
            self._depth += 1
        yield
        self._depth -= len(headers)

    @contextmanager
    def section(self, title: str) -> Iterator[None]:
        """The code of one projection. It is written in place unless there are many."""
        start, indent = len(self.lines), 4 * self._depth
        yield
        body = [line[indent:] for line in self.lines[start:]]
        del self.lines[start:]
        if body and len(self.plan.projections) > _MOST_PROJECTIONS_IN_PLACE:
            body = [self.shared.call(body, self.arguments)]
        self.line(*[f"# {title}"] * bool(body), *body)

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
        number = list(self.plan.populations).index(population)
        with self.nest(f"for spike in range(first_{number}, last_{number}):"):
            self.locate("found[spike]", population)
            yield

    def locate(self, lane: str, population: str) -> None:
        self.line(
            f"i = np.int64({lane}) // {self.width} - {self.layout.neurons[population].offset}"
        )
        if self.width > 1:
            self.line(f"slot = np.int64({lane}) % {self.width}", "row = slots[ROW, slot]")

    def lane_loops(self, size: int) -> list[str]:
        """Headers of the loops over every lane of a population; the innermost is vectorised."""
        over_neurons = [f"for i in range({size}):"] if size > 1 else []
        return over_neurons + (["for slot in range(lanes):"] if self.width > 1 else [])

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
        self, block: Block, loops: Sequence[str] = (), inside: Sequence[str] = (), fixed: str = ""
    ) -> None:
        """Write a block within `loops`, after the lines `inside`.

        `fixed` is the side, if any, whose cell stays the same throughout the loops.
        """
        if not block:
            return
        emitter, self._fixed_side = self.emitter(), fixed
        emitter.emit(block)
        self._fixed_side = ""
        per_slot = any("slot" in header for header in loops)
        checked = HEALTH in block.stored()
        self.line(*([] if per_slot else emitter.before), *["healthy = True"] * checked)
        with self.nest(*loops):
            self.line(*inside, *(emitter.before if per_slot else []), *emitter.lines)
        if checked:
            with self.nest("if not healthy:"):
                self.fail()

    def value(self, expression: sympy.Expr, *, truth: bool = False) -> str:
        emitter = self.emitter()
        result = emitter.truth(expression) if truth else emitter.number(expression)
        self.line(*emitter.before, *emitter.lines)
        return result

    def fail(self) -> None:
        self.line("slots[SLOT_STATUS, slot] = FAILED", "attention = 0")

    def pause(self) -> None:
        """Return after this step, so that the host can grow a buffer."""
        self.line("paused, limit, attention = True, n + 1, 0")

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
            size = self.plan.populations[group].size
            return f"noise[phase + {self.lane(self.buffered[symbol], 'i', size)}]", False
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
            self.constants[expression] = self.layout.place_after(self.length, size)
            self.length = self.constants[expression].cells.stop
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
