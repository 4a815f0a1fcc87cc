"""The hook that makes scheduled changes, and plays arrays into variables."""

import math
from collections.abc import Sequence

from distal import ir
from distal.compiler.generate.advance import hook
from distal.compiler.generate.errands import clip, refresh
from distal.compiler.generate.observing import NEVER
from distal.compiler.generate.site import Context, Site
from distal.compiler.generate.statements import run
from distal.compiler.generate.synapses import at_synapse, rebase, synapse_count
from distal.compiler.model.symbols import AMOUNT, REPLACES
from distal.equations import Place
from distal.ir import FLOAT64, INT, Function, Node

STEP, KIND, FIRST, STOP, SETS, VALUE, COLUMNS = range(7)
"""A change: when, of which place, from which element up to which, and the bits of its float64."""
TABLES = ("earlier", "later")
"""Each is sorted by replica and step, and has a replica's next change and its end as a cursor."""


def intervene(context: Context, kinds: Sequence[Place], players: Sequence[Place]) -> Function:
    with hook(context, "intervene") as (function, site):
        attention = ir.Variable(site.controls["attention"])
        with site.each_replica() as here:
            due = [_make_changes(here, kinds, table) for table in TABLES if kinds]
            due += [_play(here, place) for place in players]
            for step in due:
                attention.value = ir.lesser(attention.value, step - here.of_slot("origin"))
        with ir.alone():
            site.controls["attention"] = attention.value
    return function


def _make_changes(site: Site, kinds: Sequence[Place], table: str) -> Node:
    """Returns the step of the next one."""
    cursor, step = ir.entry(f"change cursors:{table}", INT, site.row), ir.Variable(NEVER)
    with ir.repeat():
        number = cursor[0]
        step.value = NEVER
        ir.go_on_if(number < cursor[1])
        change = ir.shifted(ir.buffer(f"changes:{table}", INT), COLUMNS * number)
        step.value = change[STEP]
        ir.go_on_if(step.value <= site.clock)
        for kind, place in enumerate(kinds):
            with ir.when(ir.equal(change[KIND], kind)), ir.section(f"change {place.symbol}"):
                _change(site, place, change)
        with ir.alone():
            cursor[0] = number + 1
    return step.value


def _change(site: Site, place: Place, change: Node) -> None:
    plan, group, first, stop = site.plan, place.group, change[FIRST], change[STOP]
    amount, sets = ir.reinterpret(change[VALUE], FLOAT64), change[SETS]
    if plan.names.is_constant(place.symbol):
        _change_parameter(site, place, (first, stop), amount, sets)
    else:
        site, block = site.knowing({AMOUNT: amount, REPLACES: sets}), plan.change(place)
        if group in plan.projections:
            stop = ir.lesser(stop, synapse_count(site, group))
        with ir.loop(first, stop, "team") as element:
            is_synapse = group in plan.projections
            run(at_synapse(site, group, element) if is_synapse else site.at(element), block)
    if place in plan.probed:
        with ir.alone():
            site.controls.slots("unchecked")[site.slot] = 1


def _change_parameter(
    site: Site, place: Place, span: tuple[Node, Node], amount: Node, sets: Node
) -> None:
    if place.group in site.plan.projections:
        rebase(site, place.group)
    with ir.loop(*span, "team") as element:
        here = site.at(element)
        stored = here.parameter_pointer(place)
        stored[0] = value = ir.select(sets > 0, amount, stored[0] + amount)
        with ir.when(~(abs(value) < math.inf), rarely=True):
            site.fail()
        for parameters in site.context.constants.families:
            if place in parameters:
                refresh(here, parameters)
    if site.plan.bounds_set_by(place):
        clip(site, place.group, span)


def _play(site: Site, place: Place) -> Node:
    """Returns the step of the next frame.

    A replica's playhead is (next frame, its step, steps between frames), and the frames are shaped
    (replica, frame, neuron).
    """
    name, type = f"{place.group}.{place.name}", site.plan.storage.type_of(place)
    head, count = ir.entry(f"playheads:{name}", INT, site.row), ir.length(f"frames:{name}", 1)
    frame = head[0]
    with ir.when((frame < count) & ir.equal(head[1], site.clock)):
        with ir.loop(0, site.layout.neurons[place.group].size, "team") as cell:
            site.at(cell).store(
                place.symbol, ir.entry(f"frames:{name}", type, site.row, frame, cell)[0]
            )
        with ir.alone():
            head[0] = frame + 1
            head[1] += head[2]
    return ir.select(head[0] < count, head[1], NEVER)
