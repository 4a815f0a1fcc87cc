"""Moves what is the same in every round of a loop to before the loop.

LLVM could not do this for loads, since it cannot tell that the parts of a buffer never overlap.
What stands in a branch stays there, as it may seldom run.
"""

from distal import ir
from distal.ir import Function, Node


def hoist(function: Function) -> Function:
    """Changes the function in place."""
    function.body = _hoisted(function.body)
    return function


def _hoisted(body: list[Node]) -> list[Node]:
    result = []
    for node in body:
        if node.body is not None:
            node.body = _hoisted(node.body)
            if node.op == "loop":
                result += _take_invariants(node, node.body)
        result.append(node)
    return result


def _take_invariants(loop: Node, body: list[Node]) -> list[Node]:
    inner = list(ir.walk(body))
    written = {ir.region(n.args[0]) for n in inner if n.op in ("store", "set", "atomic", "mark")}
    anything_may_change = any(node.op in ("call", "barrier") for node in inner)
    varying = {loop, *inner}

    def is_invariant(node: Node) -> bool:
        if not varying.isdisjoint(node.args):
            return False
        if node.op not in ("load", "get"):
            return node.is_pure
        source = ir.region(node.args[0])
        return not (anything_may_change or any(ir.overlap(source, each) for each in written))

    for node in body:
        if is_invariant(node):
            varying.remove(node)
    loop.body = [node for node in body if node in varying]
    return [node for node in body if node not in varying]
