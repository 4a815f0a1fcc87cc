"""The hooks that only look: they take samples, and test a stopping condition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sympy import Expr

from distal import ir
from distal.compiler.generate.advance import hook
from distal.compiler.generate.precision import Types
from distal.compiler.generate.site import Context, Site
from distal.compiler.generate.statements import number, truth
from distal.compiler.generate.workspace import each_spike
from distal.compiler.layout import STOPPED
from distal.compiler.model.plan import Plan
from distal.compiler.model.symbols import START, STEPS_PER_SECOND
from distal.equations import TIME, Place, Role, role_of
from distal.ir import FLOAT64, INT, INT32, Function, Node, Type

FIRING_RATE = "firing_rate"
LINE, SAMPLE, STAMP, EVERY = range(4)
"""A replica's cursor: its line of samples, the next sample, that one's step, and the period."""
NEVER = 2**62
_ABSENT = 2**32 - 1


@dataclass(frozen=True)
class Sampler:
    """The part of a recorder that shapes the code."""

    group: str
    name: str
    sums_elements: bool
    sums_steps: bool

    @property
    def counts_spikes(self) -> bool:
        return self.name == FIRING_RATE

    def type(self, plan: Plan) -> Type:
        if self.sums_elements or self.sums_steps:
            return FLOAT64
        return type_of_reading(plan, Place(self.group, self.name))


def type_of_reading(plan: Plan, place: Place) -> Type:
    reading = plan.reading(place.group, place.name).xreplace({TIME: START})
    return Types.for_plan(plan).of_result(reading)


def stop(context: Context, condition: Expr) -> Function:
    with hook(context, "stop") as (function, site), ir.alone():
        limits = [symbol for symbol in condition.free_symbols if role_of(symbol) is Role.GIVEN]
        numbers = sorted(
            (int(Place.of(symbol).name.rpartition(":")[2]), symbol) for symbol in limits
        )
        site = site.knowing({symbol: ir.buffer("limits", FLOAT64)[k] for k, symbol in numbers})
        with (
            site.each_replica(in_vectors=True) as here,
            ir.when(truth(here, condition), rarely=True),
        ):
            ir.combine("max", site.controls.slots("status"), here.slot, STOPPED)
            site.controls.raise_alarm()
    return function


def observe(context: Context, samplers: Sequence[Sampler]) -> Function:
    """It runs once the clock has moved past the step that is recorded."""
    with hook(context, "observe", spikes=ir.pointer_to(INT32)) as (function, site):
        watch = ir.Variable(NEVER)
        for count, sampler in enumerate(samplers):
            with ir.section(f"record {sampler.group}.{sampler.name}"):
                if sampler.counts_spikes:
                    with (
                        ir.alone(),
                        each_spike(site, function.parameters[3], sampler.group) as spike,
                    ):
                        _Recorder(spike, sampler, count).add_spike()
                with site.each_replica() as here:
                    due = _Recorder(here, sampler, count).take_sample()
                    watch.value = ir.lesser(watch.value, due - here.of_slot("origin"))
        with ir.alone():
            site.controls["watch"] = watch.value
    return function


class _Recorder:
    """For one replica."""

    def __init__(self, site: Site, sampler: Sampler, number: int) -> None:
        self._site = replace(site, draws_for_last_step=True)
        self._sampler, self._number, self._type = sampler, number, sampler.type(site.plan)
        self._cursor = ir.entry(f"cursors:{number}", INT, site.row)

    def add_spike(self) -> None:
        """Here "elements" gives each neuron's column, so that the work follows the spikes."""
        with ir.when(self._opens_at() <= self._site.clock):
            column = ir.convert(self._elements()[self._site.elements[""]], INT)
            with ir.when(column < _ABSENT):
                column = ir.lift(0, INT) if self._sampler.sums_elements else column
                self._samples()[column] += self._site.parameter(STEPS_PER_SECOND)

    def take_sample(self) -> Node:
        """Returns the step at which there is next something to do."""
        cursor, clock = self._cursor, self._site.clock
        with ir.when(self._opens_at() <= clock):
            if not self._sampler.counts_spikes:
                self._add_readings()
            with ir.alone(), ir.when(ir.equal(cursor[STAMP], clock)):
                cursor[SAMPLE] += 1
                cursor[STAMP] += cursor[EVERY]
        return self._opens_at()

    def _opens_at(self) -> Node:
        stamp = self._cursor[STAMP]
        return stamp - self._cursor[EVERY] + 1 if self._sampler.sums_steps else stamp

    def _add_readings(self) -> None:
        columns, samples = ir.length(f"elements:{self._number}", 1), self._samples()
        elements = self._elements()
        if not self._sampler.sums_elements:
            with ir.loop(0, columns, "team") as column:
                samples[column] += self._reading(ir.shifted(elements, 3 * column))
            return
        with ir.alone():
            total = ir.Variable(samples[0])
            with ir.loop(0, columns) as column:
                total.value += self._reading(ir.shifted(elements, 3 * column))
            samples[0] = total.value

    def _reading(self, located: Node) -> Node:
        """`located` holds the element, and for a synapse its source and target."""
        plan, group, name = self._site.plan, self._sampler.group, self._sampler.name
        element, pre, post = (ir.convert(located[k], INT) for k in range(3))
        site, type = (
            self._site.at(element, pre=pre, post=post),
            type_of_reading(plan, Place(group, name)),
        )
        if group not in plan.projections:
            return ir.convert(number(site, plan.reading(group, name), type), self._type)
        value = ir.Variable(ir.constant(0, type))
        with ir.when(element < _ABSENT):
            value.value = number(site, plan.reading(group, name), type)
        return ir.convert(value.value, self._type)

    def _elements(self) -> Node:
        return ir.entry(f"elements:{self._number}", INT32, self._cursor[LINE])

    def _samples(self) -> Node:
        return ir.entry(
            f"samples:{self._number}", self._type, self._cursor[LINE], self._cursor[SAMPLE]
        )
