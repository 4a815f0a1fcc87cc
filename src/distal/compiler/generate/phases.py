"""Writes lists of phases."""

from collections.abc import Callable, Iterable
from typing import Any

from distal import ir
from distal.compiler.generate import cells, delivery, synapses
from distal.compiler.generate.site import Site
from distal.compiler.generate.workspace import Workspace
from distal.compiler.model import phases

_WRITERS: dict[type, Callable[[Site, Workspace, Any], None]] = {
    phases.MapCells: cells.map_cells,
    phases.PlayTimetable: cells.play_timetable,
    phases.Detect: cells.detect,
    phases.Reduce: cells.reduce_cells,
    phases.MapSynapses: synapses.map_synapses,
    phases.AdvanceFrame: synapses.advance_frame,
    phases.Deliver: delivery.deliver,
}


def write_phases(site: Site, work: Workspace, listed: Iterable[phases.Phase]) -> None:
    for phase in listed:
        with ir.section(f"{phase.group}: {phase.title}"):
            _WRITERS[type(phase)](site, work, phase)
