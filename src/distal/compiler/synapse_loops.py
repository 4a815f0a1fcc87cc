"""The loops over synapses.

A projection's synapses are sorted by source: `starts[pre]` is the first of that source's, and
`targets[k]` a synapse's target. `incoming` lists them by target instead, from
`incoming_starts[post]`, each followed by its source.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from distal.compiler.block import Block
from distal.compiler.synapses import SIDES, ProjectionPlan
from distal.compiler.writer import CLOCK, Writer
from distal.equations import Place

Span = tuple[object, object]


def _wiring(out: Writer, plan: ProjectionPlan, role: str, index: str) -> str:
    # Replicas share one copy of wiring that is not random.
    line = "row" if plan.projection.random else "0"
    return f"np.int64({out.argument(plan.name, role)}[{line}, {index}])"


def _span(out: Writer, plan: ProjectionPlan, role: str, neuron: str) -> Span:
    return _wiring(out, plan, role, neuron), _wiring(out, plan, role, neuron + " + 1")


@contextmanager
def _each(out: Writer, variable: str, span: Span, independent: bool) -> Iterator[None]:
    with nullcontext() if independent else out.alone(), out.spread(variable, *span):
        yield


def _for_outgoing(
    out: Writer, plan: ProjectionPlan, block: Block, span: Span | None = None
) -> None:
    span = span or _span(out, plan, "starts", "pre")
    loop = _each(out, "k", span, out.is_team and plan.is_independent(block, fixed="pre"))
    out.run(block, loop, [f"post = {_wiring(out, plan, 'targets', 'k')}"], fixed="pre")


def _for_incoming(out: Writer, plan: ProjectionPlan, block: Block) -> None:
    inside = [
        f"k = {_wiring(out, plan, 'incoming', '2 * entry')}",
        f"pre = {_wiring(out, plan, 'incoming', '2 * entry + 1')}",
    ]
    span = _span(out, plan, "incoming_starts", "post")
    loop = _each(out, "entry", span, out.is_team and plan.is_independent(block, fixed="post"))
    out.run(block, loop, inside, fixed="post")


def _for_all(out: Writer, plan: ProjectionPlan, block: Block) -> None:
    """The block may store to synapses, or add to sums, which nothing else in it reads."""
    sources, stored = plan.ends["pre"].size, {Place.of(target).side for target in block.stored()}
    if out.is_team and stored == {"post"}:
        # Each thread gathers for its own targets, in the order that a single thread would add.
        with out.spread("post", 0, plan.ends["post"].size):
            _for_incoming(out, plan, block)
    elif any(Place.of(s).side for _, value in block.assignments for s in value.free_symbols):
        with _each(out, "pre", (0, sources), independent="post" not in stored):
            _for_outgoing(out, plan, block)
    elif block:
        out.run(block, out.spread("k", 0, _wiring(out, plan, "starts", str(sources))))


def write_advance(out: Writer, plan: ProjectionPlan) -> None:
    """Take the projection's equations through one step."""
    if plan.sweep:
        with out.each_replica():
            _for_all(out, plan, plan.sweep)
    if not plan.frame_step:
        return
    # A rebase can be due before the frame's step and after it; the loop lets one copy serve both.
    with out.each_replica(), out.nest("for stepped in range(2):"):
        with out.nest("if stepped:"):
            out.run(plan.frame_step)
            out.line(f"due = {out.value(plan.expired, truth=True)}")
        with out.nest("else:"):
            out.line(f"due = {out.value(plan.reverses, truth=True)}")
        with out.nest("if due:"):
            # Every true value is read from the old frame, so the frame is renewed last.
            _for_all(out, plan, plan.rebase[""])
            for side in SIDES:
                out.run(plan.rebase[side], out.spread(side, 0, plan.ends[side].size))
            with out.alone():
                for name, value in plan.fresh_frame.items():
                    out.line(out.store(Place(plan.name, name).symbol, str(value)))


def write_on_post(out: Writer, plan: ProjectionPlan) -> None:
    if not (plan.at_synapse["post"] or plan.at_neuron["post"]):
        return
    with out.each_spike(plan.ends["post"].name):
        out.line("post = np.int64(np.uint32(i))")
        if plan.at_synapse["post"]:
            _for_incoming(out, plan, plan.at_synapse["post"])
        out.run(plan.at_neuron["post"])


def write_on_pre(out: Writer, plan: ProjectionPlan) -> None:
    if not (plan.at_synapse["pre"] or plan.at_neuron["pre"]):
        return
    source = plan.ends["pre"]

    def deliver(neuron: str) -> None:
        out.line(f"pre = np.int64(np.uint32({neuron}))")
        _for_outgoing(out, plan, plan.at_synapse["pre"])
        out.run(plan.at_neuron["pre"])

    if not plan.projection.is_delayed:
        with out.each_spike(source.name):
            deliver("i")
        return
    # The queue is a ring whose length is a power of two. An entry is arrival step * size + neuron.
    queue = out.argument(plan.name, "queue")
    head, tail, delay = (out.counter(plan.name, name) for name in ("head", "tail", "delay"))
    oldest, newest = (f"{queue}[row, {end} & ({queue}.shape[1] - 1)]" for end in (head, tail))
    with out.alone(), out.each_spike(source.name):
        out.line(f"{newest} = ({CLOCK} + {delay}) * {source.size} + i", f"{tail} += 1")
        if plan.projection.delays_vary:
            cursors = out.argument(plan.name, "queue_cursors")
            out.line(f"{cursors}[row, ({tail} - 1) & ({queue}.shape[1] - 1)] = 0")
        with out.nest(f"if {tail} - {head} + {source.size} > {queue}.shape[1]:"):
            out.pause()
    if plan.projection.delays_vary:
        _write_staggered_arrivals(out, plan)
        return
    arrived = f"while {head} < {tail} and {oldest} < ({CLOCK} + 1) * {source.size}:"
    with out.each_replica(), out.nest(arrived):
        deliver(f"{oldest} - {CLOCK} * {source.size}")
        with out.alone():
            out.line(f"{head} += 1")


def _write_staggered_arrivals(out: Writer, plan: ProjectionPlan) -> None:
    """A spike stays queued for the longest delay, and passes along its synapses as they fall due.

    Its cursor only saves searching: 0 is always a valid one.
    """
    size, queue = plan.ends["pre"].size, out.argument(plan.name, "queue")
    head, tail, longest = (out.counter(plan.name, name) for name in ("head", "tail", "delay"))
    cursor = f"{out.argument(plan.name, 'queue_cursors')}[row, at]"
    with out.each_replica(), out.nest(f"for waiting in range({head}, {tail}):"):
        out.line(
            f"at = waiting & ({queue}.shape[1] - 1)",
            f"entry = np.uint64({queue}[row, at])",
            f"pre = np.int64(np.uint32(entry % np.uint64({size})))",
            f"age = {CLOCK} + {longest} - np.int64(entry // np.uint64({size}))",
            f"begin = max({cursor}, {_wiring(out, plan, 'starts', 'pre')})",
            f"last = {_wiring(out, plan, 'starts', 'pre + 1')}",
        )
        with out.nest(f"while begin < last and {_wiring(out, plan, 'delays', 'begin')} < age:"):
            out.line("begin += 1")
        out.line("stop = begin")
        with out.nest(f"while stop < last and {_wiring(out, plan, 'delays', 'stop')} == age:"):
            out.line("stop += 1")
        with out.nest("if begin < stop:"):
            _for_outgoing(out, plan, plan.at_synapse["pre"], ("np.int64(np.uint32(begin))", "stop"))
        with out.alone():
            out.line(f"{cursor} = stop", f"{head} += age == {longest}")


def write_sums(out: Writer) -> None:
    for place in out.plan.summed:
        with out.each_lane(out.plan.populations[place.group].size):
            out.line(out.store(place.symbol, "0"))
    for plan in (plan for plan in out.plan.projections.values() if plan.sums.shares):
        sums, ends = plan.sums, plan.projection.ends
        with out.each_replica():
            _for_all(out, plan, sums.each_synapse)
            out.line(*(out.store(total, "real(0)") for total in sums.totals))
            _for_cells(out, plan, sums.each_source, "source_cells", ends.sources)
            _for_cells(out, plan, sums.each_target, "target_cells", ends.targets)
            _for_cells(out, plan, sums.each_own, "own_cells", ends.sources[:0])


def _for_cells(out: Writer, plan: ProjectionPlan, block: Block, role: str, cells: Any) -> None:
    """Neighbouring cells get a plain range, which vectorises."""
    if not block:
        return
    if len(cells) and (np.diff(cells) == 1).all():
        start, stop, cell = cells[0], cells[-1] + 1, "place"
    else:
        listed = out.argument(plan.name, role)
        start, stop, cell = 0, f"len({listed})", f"{listed}[place]"
    # The totals are not in memory, so every thread of a team adds them up for itself.
    pooling = block is plan.sums.each_source
    whole = out.nest(f"for place in range({start}, {stop}):")
    out.run(block, whole if pooling else out.spread("place", start, stop), [f"pre = post = {cell}"])
