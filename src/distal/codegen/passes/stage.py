"""Cuts a loop over lanes into several, after each round of long functions.

In one long body most instructions wait for an exponential, and the processor cannot look far enough
ahead to find other work. Short loops, one after another, keep it busy. They take a chunk of lanes
at a time, and pass values on through small arrays that stay in the cache.

A long serial loop, such as one that adds up sums, is cut in the same way. Only its last stage has
to keep the order, so its long functions run on vectors too.
"""

from collections.abc import Sequence

from distal import ir
from distal.ir import Function, Node, Rewriter
from distal.runtime import LONG

CHUNK = 256
_MOST_STAGES = 6
_MOST_RELAYS = 48
_FEWEST_SERIAL_ROUNDS = 32


def stage(function: Function) -> Function:
    return _Stager()(function)


class _Stager(Rewriter):
    def rewrite(self, node: Node) -> Node | None:
        if node.op != "loop" or not (_is_padded(node) or _is_long_and_serial(node)):
            return super().rewrite(node)
        assert node.body is not None
        stages = _assign_stages(node.body, is_serial=node.detail.kind == "serial")
        count, relayed = 1 + max(stages.values(), default=0), _relayed(stages)
        if not 1 < count <= _MOST_STAGES or len(relayed) > _MOST_RELAYS:
            return super().rewrite(node)
        relays = {value: ir.local_array(value.type, CHUNK) for value in relayed}
        start, stop = self.args(node)
        with ir.loop(start, stop, step=CHUNK) as first:
            last = ir.lesser(first + CHUNK, stop)
            for number in range(count):
                detail = node.detail if number == count - 1 else node.detail._replace(kind="lanes")
                with ir.nest("loop", ir.INT, (first, last), detail) as self.copies[node]:
                    self._write_stage(node.body, stages, number, relays, self.copies[node] - first)
        return None

    def _write_stage(
        self,
        body: Sequence[Node],
        stages: dict[Node, int],
        number: int,
        relays: dict[Node, Node],
        place: Node,
    ) -> None:
        """What an earlier stage had is loaded from its relay, or else computed again.

        It all stands at its old place, ahead of any store that could change it. Pruning drops
        whatever this stage does not need.
        """
        for node in body:
            if stages[node] < number and node in relays:
                self.copies[node] = relays[node][place]
            elif stages[node] <= number:
                self.rewrite_all([node])
                if node in relays:
                    relays[node][place] = self.copies[node]


def _is_padded(loop: Node) -> bool:
    return bool(loop.detail.kind == "lanes" and loop.detail.padding > 1)


def _is_long_and_serial(loop: Node) -> bool:
    """Without a fixed start, it covers only one neuron's synapses or the like."""
    start, stop = loop.args
    if (loop.detail.kind, loop.detail.step, start.op) != ("serial", 1, "constant"):
        return False
    is_straight = all(node.body is None and node.op != "call" for node in loop.body or [])
    is_short = stop.op == "constant" and stop.detail - start.detail < _FEWEST_SERIAL_ROUNDS
    return is_straight and not is_short


def _written(nodes: Sequence[Node]) -> list[tuple[object, ...]]:
    return [ir.region(n.args[0]) for n in ir.walk(nodes) if n.op in ("store", "atomic", "mark")]


def _inputs(node: Node) -> list[Node]:
    return [arg for each in ir.walk([node]) for arg in each.args]


def _assign_stages(body: Sequence[Node], is_serial: bool) -> dict[Node, int]:
    """A long function runs as early as it can, and everything else as late."""
    depths: dict[Node, int] = {}
    bound_to_last: set[Node] = set()
    # A serial round may read what an earlier round has written.
    written = _written(body) if is_serial else []
    early: dict[Node, int] = {}
    for node in body:
        inputs = _inputs(node)
        depths[node] = max((depths.get(each, 0) for each in inputs), default=0)
        if node.op == "load":
            is_free = not any(ir.overlap(ir.region(node.args[0]), each) for each in written)
        else:
            is_free = node.is_pure
        if not is_free or not bound_to_last.isdisjoint(inputs):
            bound_to_last.add(node)
        elif node.op == "apply" and node.detail in LONG:
            early[node] = depths[node]
            depths[node] += 1
        written += _written([node])
    last = max(depths.values(), default=0)
    stages = {node: early.get(node, last) for node in body}
    if all(_is_trivial(node) for node in body if stages[node] == last) and last:
        stages = {node: min(number, last - 1) for node, number in stages.items()}
    for node in reversed(body):
        for each in _inputs(node):
            if each in stages:
                stages[each] = min(stages[each], stages[node])
    return stages


def _is_trivial(node: Node) -> bool:
    """A last stage of only these would do no more than copy."""
    return node.type.kind != "real" or node.op in ("load", "convert", "select")


def _relayed(stages: dict[Node, int]) -> list[Node]:
    """The real numbers that a later stage needs. Loads, indices and truths are cheaper to redo."""
    needed_until = dict(stages)
    relayed = []
    for node in reversed(stages):
        is_carried = needed_until[node] > stages[node]
        if is_carried and node.type.kind == "real" and node.op != "load":
            relayed.append(node)
            needed_until[node] = stages[node]
        for each in _inputs(node):
            if each in stages:
                needed_until[each] = max(needed_until[each], needed_until[node])
    return relayed
