"""Small units that the host runs between calls of the kernel, on the replicas listed in "rows".

They are made of the same statements as the step, so a read equals a recording, and a write has the
effect of a scheduled change.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distal import ir
from distal.compiler.generate.constants import Constants, Parameters, computed, name_of
from distal.compiler.generate.observing import type_of_reading
from distal.compiler.generate.shapes import Shape
from distal.compiler.generate.site import Context, Site, varies
from distal.compiler.generate.statements import number, run
from distal.compiler.generate.synapses import at_synapse, rebase, run_stored
from distal.compiler.layout import WIDEST_VECTOR, Layout
from distal.compiler.model.phases import MapStored
from distal.compiler.model.plan import Plan
from distal.equations import Place
from distal.ir import INT, Node, Operand, Unit


class Errands:
    """These need no constants in the row, and so can run before there is a kernel."""

    def __init__(self, plan: Plan, layout: Layout, shape: Shape) -> None:
        self._context = Context(plan, layout, shape, Constants(layout))

    def read(self, place: Place) -> Unit:
        """Fills "result" for the elements "picked", or from there on if "picks all" is 1."""
        plan, group = self._context.plan, place.group
        type = type_of_reading(plan, place)
        with (
            ir.define("read") as function,
            _each_row(self._context) as (position, site),
            ir.loop(0, ir.length("result", 1), "team") as column,
        ):
            element = ir.entry("picked", INT, position, column)[0] + column * ir.setting(
                "picks all"
            )
            here = (
                at_synapse(site, group, element) if group in plan.projections else site.at(element)
            )
            value = number(here, plan.reading(group, place.name), type)
            ir.entry("result", type, position)[column] = value
        return [function]

    def rebase(self, group: str) -> Unit:
        with ir.define("rebase") as function, _each_row(self._context) as (_, site):
            rebase(site, group)
        return [function]

    def clip(self, group: str) -> Unit:
        neurons = self._context.layout.neurons.get(group)
        with ir.define("clip") as function, _each_row(self._context) as (_, site):
            clip(site, group, (0, neurons.size if neurons else 0))
        return [function]


def compute_constants(context: Context) -> Unit:
    """Those of each family whose setting "stale" is not 0."""
    with ir.define("constants") as function, _each_row(context) as (_, site):
        for parameters, family in context.constants.families.items():
            _, size, _, room = next(iter(family.values()))
            count = ir.constant(size, INT)
            if size > 1 and not context.layout.is_circuit:
                count = ir.select(ir.equal(varies(parameters), 0), 1, size)
            with ir.when(ir.setting(f"stale:{name_of(parameters)}") > 0):
                with ir.loop(0, count, "team") as element:
                    refresh(site.at(element), parameters)
                # The last value is repeated, so that a whole vector can be loaded wherever it is.
                filled = ir.lesser(room, count + (WIDEST_VECTOR - 1) & -WIDEST_VECTOR)
                with ir.loop(count, filled if room > 1 else count, "team") as element:
                    for values in map(site.constant_field, family.values() if room > 1 else ()):
                        values[element] = values[count - 1]
    return [function]


def refresh(site: Site, parameters: Parameters) -> None:
    """Compute one family of constants for the site's element."""
    known: dict[Any, Any] = {}
    for (expression, type), field in site.context.constants.families[parameters].items():
        lane = site.lane(site.elements[""] if field.size > 1 else 0)
        site.constant_field(field)[lane] = computed(expression, type, site.parameter, known)


def clip(site: Site, group: str, neurons: tuple[Operand, Operand]) -> None:
    """Bring one replica's variables within their bounds. A projection needs a fresh frame."""
    for phase in site.plan.clip(group):
        if isinstance(phase, MapStored):
            run_stored(site, phase)
        else:
            with ir.loop(*neurons, "team") as cell:
                run(site.at(cell), phase.block)


@contextmanager
def _each_row(context: Context) -> Iterator[tuple[Node, Site]]:
    with context.shape.each_position() as position:
        yield position, Site.in_row(context, ir.buffer("rows", INT)[position])
