"""The base of passes that build a changed copy of a function."""

from collections.abc import Sequence

from distal.ir.control import nest
from distal.ir.nodes import Function, Node, constant, define, emit


class Rewriter:
    """Copies every node. A pass overrides `rewrite` for those that it changes."""

    def __init__(self) -> None:
        self.copies: dict[Node, Node] = {}

    def __call__(self, function: Function) -> Function:
        with define(function.name) as copy:
            copy.parameters = function.parameters
            self.copies = {parameter: parameter for parameter in function.parameters}
            self.rewrite_all(function.body)
        return copy

    def rewrite_all(self, body: Sequence[Node]) -> None:
        for node in body:
            if (copy := self.rewrite(node)) is not None:
                self.copies[node] = copy

    def rewrite(self, node: Node) -> Node | None:
        """Emit what takes the node's place, and return what later nodes should use for it."""
        if node.body is None:
            return emit(node.op, node.type, self.args(node), node.detail)
        with nest(node.op, node.type, self.args(node), node.detail) as self.copies[node]:
            self.rewrite_all(node.body)
        return None

    def args(self, node: Node) -> tuple[Node, ...]:
        """The copies of a node's arguments."""
        return tuple([self.copy_of(arg) for arg in node.args])

    def copy_of(self, node: Node) -> Node:
        return constant(node.detail, node.type) if node.op == "constant" else self.copies[node]
