"""Writes out each function of the runtime, such as `exp`, as plain instructions."""

from distal.ir import Function, Node, Rewriter
from distal.runtime import FUNCTIONS


def expand(function: Function) -> Function:
    return _Expander()(function)


class _Expander(Rewriter):
    def rewrite(self, node: Node) -> Node | None:
        if node.op == "apply":
            return FUNCTIONS[node.detail](*self.args(node))
        return super().rewrite(node)
