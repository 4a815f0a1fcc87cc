"""Drops the values that nothing uses, and the loops and branches that are then empty."""

from distal.ir import Function, Node
from distal.ir.nodes import EFFECTS


def prune(function: Function) -> Function:
    """Changes the function in place."""
    function.body = _needed(function.body, set())
    return function


def _needed(body: list[Node], used: set[Node]) -> list[Node]:
    kept = []
    for node in reversed(body):
        if node.body is not None:
            node.body = _needed(node.body, used)
        if node.body or node.op in EFFECTS or node in used:
            kept.append(node)
            used.update(node.args)
    return kept[::-1]
