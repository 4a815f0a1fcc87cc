"""Shows IR as text, for people and for the key of the cache. Nothing reads the text back."""

from collections.abc import Iterator, Sequence

from distal.ir.nodes import Function, Node, Unit

_INFIX = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "modulo": "%"}
_INFIX |= {"and": "&", "or": "|", "xor": "^", "shift_left": "<<", "shift_right": ">>"}
_INFIX |= {"less": "<", "at_most": "<=", "equal": "=="}


def show(unit: Unit) -> str:
    return "\n\n".join("\n".join(_Printer().function(function)) for function in unit)


class _Printer:
    def __init__(self) -> None:
        self._names: dict[Node, str] = {}
        self._taken: dict[str, int] = {}

    def function(self, function: Function) -> Iterator[str]:
        listed = (f"{self._name(p, p.detail)}: {p.type}" for p in function.parameters)
        yield f"function {function.name}({', '.join(listed)}):"
        yield from self._body(function.body, "  ")

    def _body(self, body: Sequence[Node], indent: str) -> Iterator[str]:
        for node in body:
            args = [
                repr(arg.detail) if arg.op == "constant" else self._names[arg] for arg in node.args
            ]
            if node.body is not None:
                yield f"{indent}{self._heading(node, args)}:"
                yield from self._body(node.body, indent + "  ")
            elif node.type.kind == "void":
                yield indent + _statement(node, args)
            else:
                yield f"{indent}{self._name(node, _label(node))}: {node.type} = {_value(node, args)}"

    def _heading(self, node: Node, args: list[str]) -> str:
        if node.op == "loop":
            kind, step, padding = node.detail
            text = f"for {self._name(node, 'i')} in {kind}({args[0]}, {args[1]}"
            if step != 1:
                text += f", step {step}"
            return f"{text})" if padding == 1 else f"{text}, padded to {padding})"
        if node.op == "section":
            return f"section {node.detail!r}"
        return " ".join(filter(None, [node.op, *args, node.detail]))

    def _name(self, node: Node, label: str) -> str:
        number = self._taken[label] = self._taken.get(label, 0) + 1
        if label in ("x", "i"):
            self._names[node] = f"{label}{number}"
        else:
            self._names[node] = label if number == 1 else f"{label}'{number}"
        return self._names[node]


def _flat(name: object) -> str:
    return ".".join(map(_flat, name)) if isinstance(name, tuple) else str(name)


def _label(node: Node) -> str:
    if node.op == "part" and node.detail:
        return str(node.detail)
    if node.op == "table" and node.detail[1] in ("address", "value"):
        return _flat(node.detail[0])
    return "x"


def _statement(node: Node, args: list[str]) -> str:
    if node.op == "store" and len(args) == 3:
        return f"{args[0]}[{args[1]}] = {args[2]}"
    if node.op == "set":
        return f"{args[0]} := {args[1]}"
    return _value(node, args)


def _value(node: Node, args: list[str]) -> str:
    if node.op in _INFIX:
        return f"{args[0]} {_INFIX[node.op]} {args[1]}"
    if node.op == "load" and len(args) == 2:
        return f"{args[0]}[{args[1]}]"
    if node.op == "select":
        return f"{args[1]} if {args[0]} else {args[2]}"
    if node.op == "part":
        return f"{args[0]} + {args[1]} bytes"
    if node.op == "table":
        name, what, axis = node.detail
        of_axis = f" of axis {axis}" if what in ("length", "stride") else ""
        return f"table({name!r}, {what}{of_axis})"
    if node.op in ("apply", "call"):
        return f"{node.detail}({', '.join(args)})"
    details = [] if node.detail is None else [_flat(node.detail)]
    return f"{node.op}({', '.join(details + args)})"
