"""The loops over synapses.

A projection's synapses are sorted by source: `starts[pre]` is the first of that source's, and
`targets[k]` is the target of synapse k. `incoming` lists them by target instead, from
`incoming starts[post]`, each followed by its source.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from distal import ir
from distal.compiler.generate.shapes import Shape
from distal.compiler.generate.site import Site
from distal.compiler.generate.statements import run, truth
from distal.compiler.generate.workspace import Workspace
from distal.compiler.model.block import Block
from distal.compiler.model.phases import AdvanceFrame, MapStored, MapSynapses
from distal.compiler.model.symbols import SIDES
from distal.equations import Place, Role
from distal.ir import INT, INT32, Node, Operand

# A synapse adds so little work that the loop's own would otherwise count.
_ADDED_A_ROUND = 4


def wiring(site: Site, group: str, role: str, index: Operand) -> Node:
    # Replicas share one copy of wiring that is not random.
    line = site.row if site.plan.projections[group].projection.random else 0
    return ir.convert(ir.entry(f"{role}:{group}", INT32, line)[index], INT)


def synapse_count(site: Site, group: str) -> Node:
    return wiring(site, group, "starts", site.plan.projections[group].ends["pre"].size)


def at_synapse(site: Site, group: str, synapse: Node) -> Site:
    ends = (wiring(site, group, role, synapse) for role in ("sources", "targets"))
    return site.at(synapse, **dict(zip(SIDES, ends, strict=True)))


def outgoing_span(site: Site, group: str) -> tuple[Node, Node]:
    pre = site.elements["pre"]
    return wiring(site, group, "starts", pre), wiring(site, group, "starts", pre + 1)


def run_outgoing(
    site: Site, group: str, block: Block, span: tuple[Node, Node], in_any_order: bool
) -> None:
    """For some synapses of the site's source."""
    with _each(site, *span, in_any_order) as synapse:
        run(site.at(synapse, post=wiring(site, group, "targets", synapse)), block)


def run_incoming(site: Site, group: str, block: Block, in_any_order: bool) -> None:
    """For the synapses of the site's target, in order of source."""
    start, stop = (
        wiring(site, group, "incoming starts", site.elements["post"] + k) for k in (0, 1)
    )
    with _each(site, start, stop, in_any_order, kind="team") as place:
        synapse, pre = (wiring(site, group, "incoming", 2 * place + k) for k in (0, 1))
        run(site.at(synapse, pre=pre), block)


@contextmanager
def _each(
    site: Site, start: Operand, stop: Operand, in_any_order: bool, kind: ir.LoopKind = "lanes"
) -> Iterator[Node]:
    if in_any_order:
        # A circuit's cells have too few synapses to fill a vector.
        with ir.loop(start, stop, "team" if site.layout.is_circuit else kind) as index:
            yield index
    else:
        with ir.alone(), ir.loop(start, stop) as index:
            yield index


def run_all(site: Site, group: str, block: Block) -> None:
    """For every synapse of one replica."""
    if not block:
        return
    ends = site.plan.projections[group].ends
    stored = {Place.of(target).side for target in block.writes()}
    if site.context.shape is Shape.TEAM and stored == {"post"}:
        # Each thread gathers for its own targets, in the order in which a single thread would add.
        with ir.loop(0, ends["post"].size, "team") as post:
            run_incoming(site.at(post=post), group, block, in_any_order=False)
    elif "post" in stored and not site.layout.is_circuit:
        with ir.alone():
            _add_to_targets(site, group, block)
    elif any(Place.of(symbol).side in SIDES for symbol in (*block.reads(), *block.writes())):
        with _each(site, 0, ends["pre"].size, "post" not in stored, kind="team") as pre:
            source = site.at(pre=pre)
            run_outgoing(source, group, block, outgoing_span(source, group), stored <= {""})
    else:
        with _each(site, 0, synapse_count(site, group), in_any_order=True) as synapse:
            run(site.at(synapse), block)


def _add_to_targets(site: Site, group: str, block: Block) -> None:
    expressions = (each for statement in block.needed() for each in statement.expressions)
    if any(map(site.plan.names.is_costly, expressions)):
        # One loop over all the synapses is long enough for the `stage` pass to use vectors.
        with ir.loop(0, synapse_count(site, group)) as synapse:
            run(at_synapse(site, group, synapse), block)
        return
    with ir.loop(0, site.plan.projections[group].ends["pre"].size) as pre:
        source = site.at(pre=pre)
        start, stop = outgoing_span(source, group)
        rest = start + ((stop - start) & -_ADDED_A_ROUND)
        for first, last, step in ((start, rest, _ADDED_A_ROUND), (rest, stop, 1)):
            with ir.loop(first, last, step=step) as place:
                for synapse in (place + k for k in range(step)):
                    run(source.at(synapse, post=wiring(site, group, "targets", synapse)), block)


def map_synapses(site: Site, work: Workspace, phase: MapSynapses) -> None:
    with site.each_replica() as here:
        run_all(here, phase.group, phase.block)


def run_stored(site: Site, phase: MapStored) -> None:
    """For one replica. The true values are all read from the old frame, so that comes last."""
    run_all(site, phase.group, phase.synapses)
    for side, population in site.plan.projections[phase.group].ends.items():
        with ir.loop(0, population.size, "team") as cell:
            run(site.at(**{side: cell}), getattr(phase, side))
    with ir.alone():
        run(site, phase.frame)


def rebase(site: Site, group: str) -> None:
    """Store one replica's true values, and start a new frame."""
    plan = site.plan.projections[group]
    if plan.fresh_frame:
        with ir.when(site.load(Place.own(group, Role.AGE).symbol, ir.FLOAT64) > 0):
            run_stored(site, plan.rebase)


def advance_frame(site: Site, work: Workspace, phase: AdvanceFrame) -> None:
    # A rebase can be due before the frame's step and after it. The loop lets one copy serve both.
    with site.each_replica() as here, ir.loop(0, 2) as stage:
        is_due = ir.Variable(ir.constant(False, ir.BOOL))
        with ir.when(ir.equal(stage, 0)):
            is_due.value = truth(here, phase.reverses)
        with ir.when(ir.equal(stage, 1)):
            with ir.alone():
                run(here, phase.step)
            is_due.value = truth(here, phase.expired)
        with ir.when(is_due.value, rarely=True):
            run_stored(here, phase.rebase)
