"""Moves sections of one shape into a function that they share.

A cortical column has dozens of projections that differ only in their buffers, offsets and weights.
Those become arguments, so the time to compile grows with the kinds of projection and not with their
number.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from distal import ir
from distal.ir import Function, Node, Rewriter, Unit
from distal.runtime import LONG

# A call costs a little at each step, so a few small sections are left in place.
_LEAST_NODES_SAVED = 300
# About what an exponential or a random number expands to.
_NODES_OF_LONG_FUNCTION = 30


class _Section(NamedTuple):
    node: Node
    inputs: list[Node]
    """For each use of a constant, an entry of the table or a value from outside: that node."""


def outline(unit: Unit) -> Unit:
    shared: list[Function] = []
    for function in unit:
        for sections in _by_shape(function).values():
            size = sum(map(_expanded_size, ir.walk(sections[0].node.body or [])))
            if (len(sections) - 1) * size >= _LEAST_NODES_SAVED:
                shared.append(_share(f"shared_{len(shared)}", sections))
    return [*unit, *shared]


def _expanded_size(node: Node) -> int:
    return _NODES_OF_LONG_FUNCTION if node.op == "apply" and node.detail in LONG else 1


def _innermost_sections(body: Sequence[Node]) -> Iterator[Node]:
    for node in body:
        inner = list(_innermost_sections(node.body)) if node.body else []
        yield from [node] if node.op == "section" and not inner else inner


def _by_shape(function: Function) -> dict[Hashable, list[_Section]]:
    found: dict[Hashable, list[_Section]] = {}
    for section in _innermost_sections(function.body):
        numbers: dict[Node, int] = {}
        part_numbers: dict[str, int] = {}
        shape: list[Hashable] = []
        inputs = []
        for node in ir.walk(section.body or []):
            if node.op == "table":
                continue
            detail = node.detail
            if node.op == "part" and detail is not None:
                detail = part_numbers.setdefault(detail, len(part_numbers))
            inputs += [arg for arg in node.args if arg not in numbers]
            args = tuple([numbers.get(arg, arg.type) for arg in node.args])
            shape.append((node.op, node.type, args, detail, _count(node.body or [])))
            numbers[node] = len(numbers)
        # A variable cannot be passed, as it has no address.
        if not any(each.op == "variable" for each in inputs):
            found.setdefault(tuple(shape), []).append(_Section(section, inputs))
    return found


def _count(body: Sequence[Node]) -> int:
    return sum(node.op != "table" for node in body)


def _identity(node: Node) -> Hashable:
    """Equal for nodes that are sure to have one value."""
    return (node.op, node.type, repr(node.detail)) if node.op in ("constant", "table") else node


def _share(name: str, sections: Sequence[_Section]) -> Function:
    """Make the function from the first section, and turn each section into a call of it."""
    parameters: dict[Hashable, Node] = {}
    passed: list[Sequence[Node]] = []
    uses = []
    for column in zip(*(section.inputs for section in sections), strict=True):
        key = tuple(map(_identity, column))
        if len(set(key)) == 1 and column[0].op in ("constant", "table"):
            uses.append(column[0])
            continue
        if key not in parameters:
            parameters[key] = Node("parameter", column[0].type, (), "given")
            passed.append(column)
        uses.append(parameters[key])
    model = Function(name, tuple(parameters.values()), sections[0].node.body or [])
    function = _Generaliser(model, iter(uses))(model)
    for number, section in enumerate(sections):
        own = set(ir.walk(section.node.body or []))
        args = tuple(column[number] for column in passed)
        entries = [arg for arg in dict.fromkeys(args) if arg in own]
        section.node.body = [*entries, Node("call", ir.VOID, args, name)]
    return function


class _Generaliser(Rewriter):
    """Copies a section, with the next of `uses` at each use of an input."""

    def __init__(self, model: Function, uses: Iterator[Node]) -> None:
        super().__init__()
        self._own = {node for node in ir.walk(model.body) if node.op != "table"}
        self._uses = uses

    def rewrite(self, node: Node) -> Node | None:
        return super().rewrite(node) if node in self._own else None

    def copy_of(self, node: Node) -> Node:
        if node in self._own:
            return self.copies[node]
        use = next(self._uses)
        if use.op == "table":
            return ir.emit(use.op, use.type, (), use.detail)
        return super().copy_of(use)
