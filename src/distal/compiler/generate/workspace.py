"""The step's working memory: this step's spikes, and noise that is drawn four steps at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from sympy import Symbol

from distal import ir
from distal.compiler.generate.shapes import Shape
from distal.compiler.generate.site import Context, Site
from distal.compiler.layout import WIDEST_VECTOR, rounded_up
from distal.compiler.model.phases import MapCells
from distal.compiler.model.symbols import is_draw, ordered
from distal.equations import Place
from distal.ir import INT, INT32, Node, Type
from distal.runtime.noise import STEPS_PER_BLOCK, pick

# A team's shared memory, which every card has this much of, is far quicker than the main one.
_MOST_SHARED_BYTES = 2**12


class Workspace:
    def __init__(self, context: Context) -> None:
        self._shape, layout = context.shape, context.layout
        self._real, width = context.plan.storage.real, context.shape.width
        self.arrays: dict[str, tuple[Type, int]] = {}
        """What the host must supply for each thread of a CPU, or for each team of a GPU."""
        self.flag_words: dict[str, range] = {}
        """Each population has a bit for each lane."""
        self._word_count = 0
        for name, neurons in layout.neurons.items():
            first = self._word_count
            self._word_count += rounded_up(neurons.size * width, 64) // 64
            self.flag_words[name] = range(first, self._word_count)
        self._lane_count = layout.neuron_count * width
        self._draws: dict[Symbol, int] = {}
        self._noise_length = 0
        for phase in context.plan.schedule.step:
            if isinstance(phase, MapCells):
                for symbol in ordered(filter(is_draw, phase.block.reads())):
                    if Place.of(symbol) == Place(phase.group, Place.of(symbol).name):
                        self._add_draw(symbol, layout.neurons[phase.group].size * width)

    def _add_draw(self, symbol: Symbol, lanes: int) -> None:
        if symbol not in self._draws:
            self._draws[symbol] = self._noise_length
            padding = 1 if self._shape is Shape.THREAD else WIDEST_VECTOR
            self._noise_length += rounded_up(lanes, padding)

    def array(self, name: str, type: Type, count: int, *, shared: bool = False) -> Node:
        """It starts with any values."""
        if self._shape is Shape.THREAD:
            return ir.local_array(type, max(1, count))
        if self._shape is Shape.TEAM and shared:
            return ir.shared_array(type, count)
        self.arrays[name] = type, count
        line = ir.position("team") if self._shape is Shape.TEAM else 0
        return ir.entry(f"scratch:{name}", type, line)

    def allocate(self) -> None:
        """At the start of the function that takes the steps."""
        is_small = 8 * self._word_count <= _MOST_SHARED_BYTES
        self._flags = self.array("flags", INT, self._word_count, shared=is_small)
        self.spikes = self.array("spikes", INT32, self._lane_count)
        self._noise = self.array("noise", self._real, STEPS_PER_BLOCK * self._noise_length)
        with ir.loop(0, self._word_count, "team") as word:
            self._flags[word] = 0

    def flags(self, group: str) -> Node:
        return ir.shifted(self._flags, self.flag_words[group].start)

    def draw_ahead(self, site: Site, is_stale: Node) -> None:
        """All replicas of a tile are at the same place in their blocks of four steps."""
        if not self._draws:
            return
        with ir.when(is_stale | ir.equal(site.clock & 3, 0)):
            for symbol, offset in self._draws.items():
                group = Place.of(symbol).group
                with ir.section(f"{group}: noise"), site.each_cell(group) as here:
                    for step, value in enumerate(here.draw_block(symbol, here.clock)):
                        self._noise_of(step, offset)[here.lane(here.elements[""])] = value

    @contextmanager
    def each_cell(self, site: Site, group: str, wanted: set[Symbol]) -> Iterator[Site]:
        """As `Site.each_cell`, with this step's numbers taken from those drawn ahead."""
        offsets = {symbol: offset for symbol, offset in self._draws.items() if symbol in wanted}
        clock = site.clock
        with site.each_cell(group) as here:
            lane = here.lane(here.elements[""])
            yield here.knowing({s: self._drawn(at, lane, clock) for s, at in offsets.items()})

    def _drawn(self, offset: int, lane: Node, clock: Node) -> Node:
        if self._shape is Shape.THREAD:
            # An index that is not constant would take the array out of registers.
            return pick([self._noise_of(k, offset)[lane] for k in range(STEPS_PER_BLOCK)], clock)
        return self._noise_of(clock & 3, offset)[lane]

    def _noise_of(self, step: ir.Operand, offset: int) -> Node:
        return ir.shifted(self._noise, step * self._noise_length + offset)


def spike_count(site: Site, group: str) -> Node:
    """A pointer to how many of the population's lanes have spiked in this step."""
    return ir.shifted(site.controls.spike_counts(), list(site.layout.neurons).index(group))


def spike_list(site: Site, spikes: Node, group: str) -> Node:
    return ir.shifted(spikes, site.layout.neurons[group].first * site.width)


@contextmanager
def each_spike(site: Site, spikes: Node, group: str) -> Iterator[Site]:
    """In order of neuron."""
    with ir.loop(0, spike_count(site, group)[0]) as number:
        yield site.at_lane(ir.convert(spike_list(site, spikes, group)[number], INT))
