"""Writes lists of phases, and the check on coupling that is made of some."""

from collections.abc import Callable, Iterable
from typing import Any

from distal import ir
from distal.compiler.generate import cells, delivery, synapses
from distal.compiler.generate.site import Site
from distal.compiler.generate.statements import run
from distal.compiler.generate.workspace import Workspace
from distal.compiler.model import phases
from distal.compiler.model.coupling import RADIUS, SCALE, SHIFT, Probe
from distal.compiler.model.statements import Fault
from distal.ir import FLOAT64, INT

_WRITERS: dict[type, Callable[[Site, Workspace, Any], None]] = {
    phases.MapCells: cells.map_cells,
    phases.PlayTimetable: cells.play_timetable,
    phases.Detect: cells.detect,
    phases.Reduce: cells.reduce_cells,
    phases.MapSynapses: synapses.map_synapses,
    phases.AdvanceFrame: synapses.advance_frame,
    phases.Deliver: delivery.deliver,
}
# The probe's growth is measured over the second half, by when the strongest mode leads.
_MULTIPLICATIONS = 16


def write_phases(site: Site, work: Workspace, listed: Iterable[phases.Phase]) -> None:
    for phase in listed:
        with ir.section(f"{phase.group}: {phase.title}"):
            _WRITERS[type(phase)](site, work, phase)


def write_probe(site: Site, work: Workspace, probe: Probe) -> None:
    """Fail the unchecked replicas whose coupling is too strong for the step."""
    control, scales = site.controls, site.controls.slots("scale")
    write_phases(site, work, probe.start)
    with ir.loop(0, _MULTIPLICATIONS) as done:
        write_phases(site, work, probe.multiply)
        with site.each_replica() as replica:
            _find_scale(replica, probe)
            with ir.alone():
                before = ir.select(done > _MULTIPLICATIONS // 2, replica.of_slot("growth"), 1)
                control.slots("growth")[replica.slot] = before * scales[replica.slot]
        for phase in probe.renew:
            with site.each_cell(phase.group) as here:
                run(here.knowing({SCALE: here.of_slot("scale")}), phase.block)
    with ir.alone(), site.each_replica() as replica:
        growth = replica.of_slot("growth")
        with ir.when((growth > 1) & (replica.of_slot("unchecked") > 0), rarely=True):
            for _ in range((_MULTIPLICATIONS // 2).bit_length() - 1):
                growth = ir.instruction("sqrt", growth)
            strength = growth * float(RADIUS) + float(SHIFT)
            replica.fail(Fault.COUPLING, probe.results[0].group, strength)
        control.slots("unchecked")[replica.slot] = 0
        control["probing"] = 0


def _find_scale(site: Site, probe: Probe) -> None:
    """The largest entry of the product. Positive numbers are in the same order as their bits."""
    scales = site.controls.slots("scale")
    with ir.alone():
        scales[site.slot] = 1e-30
    for place in probe.results:
        with ir.loop(0, site.layout.neurons[place.group].size, "team") as cell:
            size = abs(ir.convert(site.at(cell).load(place.symbol, FLOAT64), FLOAT64))
            ir.combine("max", ir.as_array_of(scales, INT), site.slot, ir.reinterpret(size, INT))
