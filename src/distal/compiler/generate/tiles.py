"""Moves replicas into a kernel and out again.

Between calls each replica is one row of "state" and one of "counters". A tile holds its replicas
side by side, so a field that starts at byte b of a row starts at byte b * width of the tile.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from distal import ir
from distal.compiler import layout
from distal.compiler.generate.shapes import Control, Shape
from distal.compiler.generate.site import Context, Site, counter
from distal.compiler.layout import Field, joined
from distal.ir import BYTE, INT, INT32, Node, Operand

UPKEEP_PERIOD = 1024
"""Steps after which subnormal numbers are cleared, and coupling is checked."""
# Past this a row would not fit in registers anyway, and a loop compiles faster.
_MOST_CELLS_COPIED_SINGLY = 200
_KEPT = {"reason": layout.REASON, "detail": layout.DETAIL, "status": layout.STATUS}


def admit(site: Site, position: Node) -> None:
    """Fill the slots from `rows[position:]`, with replicas that draw noise on the same steps."""
    control, rows = site.controls, ir.shifted(ir.buffer("rows", INT), position)
    live = ir.Variable(1)
    if site.width > 1:
        phase, most = counter(rows[0], layout.CLOCK)[0] & 3, ir.length("rows") - position
        with ir.repeat():
            ir.go_on_if(live.value < ir.lesser(most, site.width))
            ir.go_on_if(ir.equal(counter(rows[live.value], layout.CLOCK)[0] & 3, phase))
            live.value += 1
    for name in control.WORDS:
        control[name] = live.value if name == "live" else 0
    # Spare slots copy a replica, so that the lanes which pad a vector compute harmless numbers.
    with _each_slot_in_use(site) as here:
        row = rows[ir.lesser(here.slot, live.value - 1)]
        columns = {
            "origin": layout.CLOCK,
            "identity": layout.IDENTITY,
            "unchecked": layout.UNCHECKED,
        }
        values = {name: counter(row, column)[0] for name, column in columns.items()} | {"row": row}
        for name in control.SLOTS:
            control.slots(name)[here.slot] = values.get(name, 0)
        if site.width > 1:
            copy(site.context, ir.entry("state", BYTE, row), None, site.cells, here.slot)


def retire(site: Site) -> None:
    """Take out the replicas that are done. The last one moves into each slot that is freed."""
    control, count = site.controls, site.controls["live"]
    all_leave = (site.steps >= ir.setting("limit")) | (control["paused"] > 0)
    with ir.loop(0, count if site.width > 1 else 1) as done:
        here = replace(site, slot=count - 1 - done if site.width > 1 else 0)
        row, clock = here.row, here.clock
        has_ended = clock >= counter(row, layout.END)[0]
        with ir.when(all_leave | has_ended | (here.of_slot("status") > layout.RUNNING)):
            counter(row, layout.CLOCK)[0] = clock
            for name, column in (_KEPT | {"unchecked": layout.UNCHECKED}).items():
                counter(row, column)[0] = here.of_slot(name)
            control["live"] = last = control["live"] - 1
            if site.width > 1:
                copy(site.context, site.cells, here.slot, ir.entry("state", BYTE, row), None)
                with ir.when(here.slot < last):
                    copy(site.context, site.cells, last, site.cells, here.slot)
                    for name in Control.SLOTS:
                        control.slots(name)[here.slot] = control.slots(name)[last]


def keep_up(site: Site) -> None:
    """Do what is due every `UPKEEP_PERIOD` steps, and find when replicas next need attention."""
    control, attention = site.controls, ir.Variable(ir.setting("limit"))
    with (
        _each_slot_in_use(site) as here,
        ir.when(ir.equal(here.clock & (UPKEEP_PERIOD - 1), 0), rarely=True),
    ):
        _clear_subnormals(here)
        with ir.alone():
            control.slots("unchecked")[here.slot] = 1
    with ir.alone():
        with site.each_replica() as here:
            due = ir.lesser(counter(here.row, layout.END)[0], (here.clock | UPKEEP_PERIOD - 1) + 1)
            attention.value = ir.lesser(attention.value, due - here.of_slot("origin"))
        control["attention"], control["alarm"] = attention.value, 0
        control["watch"] = ir.greater(control["watch"], site.steps + 1)


def _clear_subnormals(site: Site) -> None:
    """A decay sticks at the least subnormal number, where some processors are 100 times slower."""
    for run in joined(site.layout.fields.values()):
        if run.type.kind == "real":
            values = ir.as_array_of(site.cells, run.type, run.offset * site.width)
            with ir.loop(0, run.room, "team") as cell:
                value = values[site.lane(cell)]
                is_tiny = abs(value) < float(np.finfo(run.type.dtype).tiny)
                values[site.lane(cell)] = ir.select(is_tiny, 0, value)


@contextmanager
def _each_slot_in_use(site: Site) -> Iterator[Site]:
    """Those that hold a replica, and those that pad them to a whole vector."""
    if site.width == 1:
        yield site
        return
    with ir.loop(0, site.controls["live"] + 31 & -32) as slot:
        yield replace(site, slot=slot)


def copy(
    context: Context,
    source: Node,
    source_slot: Operand | None,
    target: Node,
    target_slot: Operand | None,
) -> None:
    """One replica's variables and constants. A slot of None means a row."""
    fields = [*context.layout.fields.values(), *context.constants.fields()]
    runs = joined(field._replace(type=INT if field.type.size == 8 else INT32) for field in fields)
    singly = (
        context.shape is Shape.THREAD and sum(r.room for r in runs) <= _MOST_CELLS_COPIED_SINGLY
    )

    def address(cells: Node, slot: Operand | None, run: Field, cell: Operand) -> Node:
        width = 1 if slot is None else context.shape.width
        values = ir.as_array_of(cells, run.type, run.offset * width)
        return ir.shifted(values, cell if slot is None else cell * width + slot)

    def copy_cell(run: Field, cell: Operand) -> None:
        address(target, target_slot, run, cell)[0] = address(source, source_slot, run, cell)[0]

    for run in runs:
        if singly:
            # An index that is not constant would take the local row out of registers.
            for number in range(run.room):
                copy_cell(run, number)
        else:
            with ir.loop(0, run.room) as cell:
                copy_cell(run, cell)
