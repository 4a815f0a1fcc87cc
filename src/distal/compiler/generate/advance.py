"""The kernel that carries replicas through many steps.

It calls three hooks, which are units of their own so that they can change while it stays:
"intervene" makes scheduled changes, "observe" takes samples, and "stop" tests a stopping condition.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from distal import ir
from distal.compiler.generate import tiles
from distal.compiler.generate.constants import Constants
from distal.compiler.generate.phases import write_phases
from distal.compiler.generate.probe import write_probe
from distal.compiler.generate.shapes import Control, Shape
from distal.compiler.generate.site import Context, Site
from distal.compiler.generate.workspace import Workspace
from distal.compiler.layout import Layout, row_length
from distal.compiler.model.plan import Plan
from distal.ir import BYTE, INT, Function, Node, Type, Unit, pointer_to


@dataclass(frozen=True)
class Program:
    context: Context
    unit: Unit
    row_length: int
    """In bytes, with the constants."""
    scratch: dict[str, tuple[Type, int]]


def program_for(plan: Plan, layout: Layout, shape: Shape) -> Program:
    context = Context(plan, layout, shape, Constants(layout), is_collecting=True)
    work = Workspace(context)
    with hook(context, "take_steps") as (take_steps, site):
        _take_steps(site, work)
    # Only now is it known how many constants a row holds.
    context.is_collecting = False
    length = row_length(context.constants.end)
    with ir.define("advance") as advance:
        _advance(context, work, length)
    with hook(context, "retire") as (retire, site), ir.alone():
        tiles.retire(site)
    unit = [advance, take_steps, retire]
    if shape is Shape.THREAD:
        with hook(context, "fetch") as (fetch, site):
            tiles.copy(context, ir.entry("state", BYTE, site.row), None, site.cells, None)
        with hook(context, "put_back") as (put_back, site):
            tiles.copy(context, site.cells, None, ir.entry("state", BYTE, site.row), None)
        unit += [fetch, put_back]
    return Program(context, unit, length, work.arrays)


@contextmanager
def hook(context: Context, name: str, **more: Type) -> Iterator[tuple[Function, Site]]:
    """Defines a function that `call` can call."""
    with ir.define(
        name, cells=pointer_to(BYTE), control=pointer_to(INT), steps=INT, **more
    ) as made:
        cells, control, steps = made.parameters[:3]
        yield made, Site(context, cells, Control(control, context.shape.width), steps)


def call(name: str, site: Site, *more: Node) -> None:
    ir.call(name, site.cells, site.controls.pointer, site.steps, *more)


def _advance(context: Context, work: Workspace, length: int) -> None:
    shape = context.shape
    words = Control.length(shape.width, len(context.layout.neurons))
    control = Control(work.array("control", INT, words, shared=True), shape.width)

    def take_through(position: Node) -> None:
        if shape in (Shape.TILE, Shape.THREAD):
            cells = ir.as_array_of(work.array("tile", INT, length * shape.width // 8), BYTE)
        else:
            cells = ir.entry("state", BYTE, ir.buffer("rows", INT)[position])
        site = Site(context, cells, control)
        with ir.alone():
            tiles.admit(site, position)
        taken.value += control["live"]
        call("take_steps", site)

    taken = ir.Variable(0)
    if shape.is_on_gpu:
        with shape.each_position() as position:
            take_through(position)
        return
    with ir.repeat():
        ir.go_on_if(taken.value < ir.length("rows"))
        take_through(taken.value)
        ir.go_on_if(ir.equal(control["paused"], 0))


def _take_steps(site: Site, work: Workspace) -> None:
    """The outer loop goes round whenever some replica has a change due, or must leave."""
    control, schedule = site.controls, site.plan.schedule
    work.allocate()
    steps, drawn_for = ir.Variable(0), ir.Variable(0)
    with ir.repeat():
        attended = steps.value
        _attend(replace(site, steps=attended))
        attention, live = control["attention"], control["live"]
        with ir.repeat():
            now = replace(site, steps=steps.value, elapsed=steps.value - attended)
            _look(now, work)
            ir.go_on_if((now.steps < attention) & ir.equal(control["alarm"], 0))
            # Replicas change their slots when one leaves.
            work.draw_ahead(now, is_stale=~ir.equal(drawn_for.value, live))
            drawn_for.value = live
            write_phases(now, work, schedule.step)
            steps.value += 1
        now = replace(site, steps=steps.value, elapsed=steps.value - attended)
        write_phases(now, work, schedule.countdown)
        if site.context.shape is Shape.THREAD:
            call("put_back", now)
        call("retire", now)
        ir.go_on_if(control["live"] > 0)


def _attend(site: Site) -> None:
    """A thread of a GPU does this in main memory, where any index costs the same."""
    is_copied = site.context.shape is Shape.THREAD
    home = replace(site, cells=ir.entry("state", BYTE, site.row)) if is_copied else site
    tiles.keep_up(home)
    # A call with a limit of 0 only brings the sums up to date.
    with ir.when(ir.setting("limit") > 0):
        call("intervene", home)
        if site.plan.schedule.probe:
            with ir.alone(), site.each_replica() as here:
                site.controls["probing"] |= here.of_slot("unchecked")
    if is_copied:
        call("fetch", site)


def _look(site: Site, work: Workspace) -> None:
    """What follows from the state. It runs after each step, and again after scheduled changes."""
    control, schedule = site.controls, site.plan.schedule
    write_phases(site, work, schedule.sums)
    if schedule.shown_sums:
        with ir.when(ir.setting("shows sums") > 0):
            write_phases(site, work, schedule.shown_sums)
    if schedule.probe:
        with ir.when(control["probing"] > 0, rarely=True):
            write_probe(site, work, schedule.probe)
    with ir.when(site.steps >= control["watch"]):
        call("observe", site, work.spikes)
    call("stop", site)
