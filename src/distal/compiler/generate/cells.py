"""The loops over neurons: their equations, their spikes and their pooled sums."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sympy import Expr

from distal import ir
from distal.compiler.generate.constants import parameters_in
from distal.compiler.generate.site import Site, varies
from distal.compiler.generate.statements import number, run, truth
from distal.compiler.generate.workspace import Workspace, spike_count, spike_list
from distal.compiler.model.phases import Detect, MapCells, PlayTimetable, Reduce
from distal.equations import Place
from distal.equations import functions as fn
from distal.ir import BYTE, INT, INT32, Node
from distal.runtime import LONG


def map_cells(site: Site, work: Workspace, phase: MapCells) -> None:
    def write(site: Site) -> None:
        with work.each_cell(site, phase.group, phase.block.reads()) as here:
            run(here, phase.block, work.flags(phase.group))

    parameters = _parameters_of_common_work(site, phase)
    if not parameters:
        write(site)
        return
    is_uniform = ir.equal(varies(tuple(sorted(parameters))), 0)
    with ir.when(is_uniform):
        write(replace(site, uniform=parameters))
    with ir.when(~is_uniform):
        write(site)


def _parameters_of_common_work(site: Site, phase: MapCells) -> frozenset[Place]:
    """Those of long functions, such as sin(f t), that are the same for all neurons if these are.

    The loop is then written twice, so that such work can be done once a step.
    """
    names, group = site.plan.names, phase.group
    if site.layout.padding(site.layout.neurons[group].size) == 1:
        return frozenset()

    def is_common(argument: Expr) -> bool:
        own = (s for s in argument.free_symbols if Place.of(s).group == group or s in locals_)
        return all(map(names.is_constant, own))

    locals_, found = phase.block.locals, set[Place]()
    expressions = (each for statement in phase.block.needed() for each in statement.expressions)
    for call in set().union(*(expression.atoms(fn.Call) for expression in expressions)):
        arguments = call.args[:1] if call.func is fn.poisson else call.args
        if call.func.__name__ in LONG and not names.owner(call) and all(map(is_common, arguments)):
            places = (place for argument in arguments for place in parameters_in(argument))
            found.update(p for p in places if p.group == group and names.is_constant(p.symbol))
    return frozenset(found)


def play_timetable(site: Site, work: Workspace, phase: PlayTimetable) -> None:
    """Rows are (step, neuron) in order of time, and the last is never due."""
    table = ir.buffer(f"timetable:{phase.group}", INT)
    with ir.alone(), site.each_replica() as here, ir.repeat():
        cursor = here.counter(phase.group, "cursor")
        due = cursor[0]
        ir.go_on_if(table[2 * due] <= here.clock + 1)
        ir.mark(work.flags(phase.group), here.lane(table[2 * due + 1]), ir.constant(True, ir.BOOL))
        cursor[0] = due + 1


def detect(site: Site, work: Workspace, phase: Detect) -> None:
    group = phase.group
    with ir.alone():
        count = ir.Variable(0)
        with _each_flag(site, work, group) as lane:
            here = site.at_lane(lane)
            if not site.plan.populations[group].model.spiking:
                here.fail()
            else:
                fires = truth(here, phase.is_sound)
                with ir.when(~fires, rarely=True):
                    here.fail()
                if phase.may_fire is not None:
                    fires &= truth(here, phase.may_fire)
                with ir.when(fires):
                    run(here, phase.reset)
                    spike_list(site, work.spikes, group)[count.value] = ir.convert(lane, INT32)
                    count.value += 1
                    _count_and_log(here, group)
        spike_count(site, group)[0] = count.value


@contextmanager
def _each_flag(site: Site, work: Workspace, group: str) -> Iterator[Node]:
    """The lanes whose flags are raised, in order. It clears them."""
    flags, words = work.flags(group), len(work.flag_words[group])
    with ir.loop(0, words) as word, ir.when(~ir.equal(raised := flags[word], 0)):
        flags[word] = 0
        # Lanes that only pad a vector raise flags too.
        if site.width > 1:
            used = site.controls["live"]
        else:
            used = ir.lesser(site.layout.neurons[group].size - 64 * word, 64)
        bits = ir.Variable(raised & ir.constant(-1, INT) >> 64 - used)
        with ir.repeat():
            left = bits.value
            ir.go_on_if(~ir.equal(left, 0))
            bits.value = left & (left - 1)
            yield 64 * word + ir.instruction("trailing_zeros", left)


def _count_and_log(site: Site, group: str) -> None:
    """The log's rows are (step, row * neuron count + neuron)."""
    row, neuron = site.row, site.element(Place(group, "")) + site.layout.neurons[group].first
    ir.entry("counts", INT, row)[neuron] += 1
    with ir.when(~ir.equal(ir.entry("listen", BYTE, row)[neuron], 0)):
        log, place = ir.buffer("log", INT), ir.count_on(ir.buffer("logged", INT), 0)
        log[2 * place] = site.clock + 1
        log[2 * place + 1] = row * site.layout.neuron_count + neuron
        with ir.when(place + ir.setting("log margin") >= ir.length("log"), rarely=True):
            site.controls.pause()


def reduce_cells(site: Site, work: Workspace, phase: Reduce) -> None:
    ends, real = site.plan.projections[phase.group].projection.ends, site.plan.storage.real
    with site.each_replica(in_vectors=True) as replica:
        # The totals are not in memory, so every thread of a team adds them up for itself.
        totals = {symbol: ir.Variable(ir.constant(0, real)) for symbol in phase.totals}
        with _each_listed(replica, f"source cells:{phase.group}", ends.sources, "serial") as here:
            for symbol, term in phase.totals.items():
                totals[symbol].value += number(here, term, real)
        replica = replica.knowing({symbol: total.value for symbol, total in totals.items()})
        kind: ir.LoopKind = "team" if site.layout.is_circuit else "lanes"
        with _each_listed(replica, f"target cells:{phase.group}", ends.targets, kind) as here:
            run(here, phase.each_target)
        with _each_listed(replica, f"own cells:{phase.group}", ends.own_cells, kind) as here:
            run(here, phase.each_own)


@contextmanager
def _each_listed(
    site: Site, name: str, cells: NDArray[np.int64], kind: ir.LoopKind
) -> Iterator[Site]:
    """Neighbouring cells get a plain range, whose loads are contiguous."""
    if len(cells) and (np.diff(cells) == 1).all():
        with ir.loop(int(cells[0]), int(cells[-1]) + 1, kind) as cell:
            yield site.at(pre=cell, post=cell)
    else:
        with ir.loop(0, ir.length(name), kind) as place:
            cell = ir.buffer(name, INT)[place]
            yield site.at(pre=cell, post=cell)
