"""Shows IR as text, for people and for the key of the cache. Nothing reads the text back."""

from collections import Counter
from collections.abc import Iterator, Sequence

from distal.ir.nodes import ALLOCATIONS, EFFECTS, Function, Node, Unit, walk

_INFIX = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "modulo": "%"}
_INFIX |= {"and": "&", "or": "|", "xor": "^", "shift_left": "<<", "shift_right": ">>"}
_INFIX |= {"less": "<", "at_most": "<=", "equal": "=="}
_LONGEST_PART = 60


def show(unit: Unit, *, folded: bool = False) -> str:
    """With `folded`, a value that is used once is written where it is used, and its type is not."""
    texts = ("\n".join(_Printer(_used_once(f) if folded else set()).function(f)) for f in unit)
    return "\n\n".join(texts)


def _used_once(function: Function) -> set[Node]:
    """The values whose one use stands in the same body, with no effect in between."""
    uses = Counter(arg for node in walk(function.body) for arg in node.args)
    found: set[Node] = set()
    for body in [function.body, *(node.body for node in walk(function.body) if node.body)]:
        recent: set[Node] = set()
        for node in body:
            found |= recent.intersection(node.args)
            if node.body is not None or node.op in EFFECTS:
                recent = set()
            elif uses[node] == 1 and node.op not in ALLOCATIONS and _label(node) == "x":
                recent.add(node)
    return found


class _Printer:
    def __init__(self, foldable: set[Node]) -> None:
        self._foldable = foldable
        self._names: dict[Node, str] = {}
        self._taken: dict[str, int] = {}

    def function(self, function: Function) -> Iterator[str]:
        listed = (f"{self._name(p, p.detail)}: {p.type}" for p in function.parameters)
        yield f"function {function.name}({', '.join(listed)}):"
        yield from self._body(function.body, "  ")

    def _body(self, body: Sequence[Node], indent: str) -> Iterator[str]:
        for node in body:
            args = [self._argument(node, arg) for arg in node.args]
            if node.body is not None:
                yield f"{indent}{self._heading(node, args)}:"
                yield from self._body(node.body, indent + "  ")
            elif node.type.kind == "void":
                yield indent + _statement(node, args)
            elif node in self._foldable and len(value := _value(node, args)) <= _LONGEST_PART:
                self._names[node] = value
            else:
                self._foldable.discard(node)
                name = self._name(node, _label(node))
                yield f"{indent}{name}: {node.type} = {_value(node, args)}"

    def _argument(self, user: Node, node: Node) -> str:
        if node.op == "constant":
            return repr(bool(node.detail) if node.type.kind == "bool" else node.detail)
        is_operation = node in self._foldable and node.op in (*_INFIX, "select")
        is_operand = user.op in (*_INFIX, "select")
        return f"({self._names[node]})" if is_operation and is_operand else self._names[node]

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
        label = label.replace(" ", "_")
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
    if node.op == "get":
        return args[0]
    if node.op in ("convert", "reinterpret"):
        return f"{node.op}({args[0]}, {node.type})"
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
