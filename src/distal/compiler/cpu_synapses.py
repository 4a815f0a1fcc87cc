"""The CPU loops over synapses.

A projection's synapses are sorted by source: `starts[pre]` is the first of that source's, and
`targets[k]` a synapse's target. `incoming` lists them by target instead, from
`incoming_starts[post]`, each followed by its source.
"""

from distal.compiler.block import Block
from distal.compiler.cpu_writer import CLOCK, Writer
from distal.compiler.synapses import SIDES, ProjectionPlan
from distal.equations import Place


def _wiring(out: Writer, plan: ProjectionPlan, role: str, index: str) -> str:
    # Replicas share one copy of wiring that is not random.
    line = "row" if plan.projection.rule.random else "0"
    return f"np.int64({out.argument(plan.name, role)}[{line}, {index}])"


def _span(out: Writer, plan: ProjectionPlan, role: str, neuron: str) -> str:
    return f"range({_wiring(out, plan, role, neuron)}, {_wiring(out, plan, role, neuron + ' + 1')})"


def _for_outgoing(out: Writer, plan: ProjectionPlan, block: Block, *outer: str) -> None:
    loops = [*outer, f"for k in {_span(out, plan, 'starts', 'pre')}:"]
    out.run(block, loops, [f"post = {_wiring(out, plan, 'targets', 'k')}"])


def _for_all(out: Writer, plan: ProjectionPlan, block: Block) -> None:
    sources = plan.ends["pre"].size
    if any(Place.of(s).side for _, value in block.assignments for s in value.free_symbols):
        _for_outgoing(out, plan, block, f"for pre in range({sources}):")
    elif block:
        out.run(block, [f"for k in range({_wiring(out, plan, 'starts', str(sources))}):"])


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
                out.run(plan.rebase[side], [f"for {side} in range({plan.ends[side].size}):"])
            for name, value in plan.fresh_frame.items():
                out.line(out.store(Place(plan.name, name).symbol, str(value)))


def write_on_post(out: Writer, plan: ProjectionPlan) -> None:
    if not (plan.at_synapse["post"] or plan.at_neuron["post"]):
        return
    with out.each_spike(plan.ends["post"].name):
        out.line("post = np.int64(np.uint32(i))")
        if plan.at_synapse["post"]:
            inside = [
                f"k = {_wiring(out, plan, 'incoming', '2 * entry')}",
                f"pre = {_wiring(out, plan, 'incoming', '2 * entry + 1')}",
            ]
            loop = f"for entry in {_span(out, plan, 'incoming_starts', 'post')}:"
            out.run(plan.at_synapse["post"], [loop], inside)
        out.run(plan.at_neuron["post"])


def write_on_pre(out: Writer, plan: ProjectionPlan) -> None:
    if not (plan.at_synapse["pre"] or plan.at_neuron["pre"]):
        return
    source = plan.ends["pre"]

    def deliver(neuron: str) -> None:
        out.line(f"pre = np.int64(np.uint32({neuron}))")
        _for_outgoing(out, plan, plan.at_synapse["pre"])
        out.run(plan.at_neuron["pre"])

    if not plan.projection.delay:
        with out.each_spike(source.name):
            deliver("i")
        return
    # The queue is a ring whose length is a power of two. An entry is arrival step * size + neuron.
    queue = out.argument(plan.name, "queue")
    head, tail, delay = (out.counter(plan.name, name) for name in ("head", "tail", "delay"))
    oldest, newest = (f"{queue}[row, {end} & ({queue}.shape[1] - 1)]" for end in (head, tail))
    with out.each_spike(source.name):
        out.line(f"{newest} = ({CLOCK} + {delay}) * {source.size} + i", f"{tail} += 1")
        with out.nest(f"if {tail} - {head} + {source.size} > {queue}.shape[1]:"):
            out.pause()
    arrived = f"while {head} < {tail} and {oldest} < ({CLOCK} + 1) * {source.size}:"
    with out.each_replica(), out.nest(arrived):
        deliver(f"{oldest} - {CLOCK} * {source.size}")
        out.line(f"{head} += 1")
