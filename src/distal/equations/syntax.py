"""Splits model text into definitions and statements, and holds its syntax to a whitelist.

Text is only ever parsed. Nothing here or later passes it to ``eval`` or ``exec``.
"""

import ast
import keyword
import re
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from distal import units
from distal.errors import ModelError, UnitError, suggest

MAX_CHARACTERS = 100_000
MAX_DEPTH = 150

Kind = Literal["differential", "subexpression", "plain", "summed"]
NumberType = Literal["real", "integer", "boolean"]
_TYPES: dict[str, NumberType] = {"integer": "integer", "boolean": "boolean"}
_ALLOWED = (
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.UnaryOp, ast.UAdd, ast.USub, ast.Not, ast.BoolOp, ast.And, ast.Or, ast.IfExp),
    *(ast.Compare, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq),
    *(ast.Call, ast.Name, ast.Attribute, ast.Constant, ast.Load),
)
_INSTEAD: dict[type[ast.AST], str] = {
    ast.BitXor: "Write ** for a power, not ^.",
    ast.BitAnd: "Write 'and', not &.",
    ast.BitOr: "Write 'or', not |.",
    ast.Invert: "Write 'not', not ~.",
    ast.keyword: "Give a function's arguments without names.",
}
_ACCEPTED_FLAGS = ("unless refractory", "constant", "event-driven", "clock-driven", "summed")
_FLAG_TRANSLATIONS = {
    "shared": "Put the variable in a population of size 1 and read it as name.variable.",
    "linked": "Read a population of size 1 as name.variable, or connect with a Synapse.",
    "constant over dt": "Declare 'name : unit' and assign it in update=. "
    "A rand() or randn() is held for the step without this flag.",
}
_HEAD = re.compile(r"(?:d(?P<rate>\w+)\s*/\s*dt\s*=|(?P<name>\w+)\s*(?P<mark>=(?!=)|:))")
_FLAGS = re.compile(r"(?<=[\w)])\s*\(([A-Za-z][A-Za-z ,_-]*)\)$")


@dataclass(frozen=True)
class Expression:
    tree: ast.expr
    where: str
    """The start of an error message: the line, quoted."""


@dataclass(frozen=True)
class Statement:
    target: str
    value: Expression
    """For ``x += y``, the whole of ``x + y``."""


@dataclass(frozen=True)
class Definition:
    name: str
    kind: Kind
    unit: units.Unit
    value: Expression | None
    held: bool
    """Whether it stands still while the cell is refractory."""
    type: NumberType


def check_name(name: object, what: str) -> str:
    if (
        not isinstance(name, str)
        or not name.isidentifier()
        or keyword.iskeyword(name)
        # Python's parser folds look-alike letters, so text could never match such a name.
        or name != unicodedata.normalize("NFKC", name)
    ):
        raise ModelError(
            f"{name!r} cannot name {what}. Use letters, digits and underscores, "
            "start with a letter, and avoid Python's keywords."
        )
    return name


def parse_definitions(text: object) -> list[Definition]:
    return [_definition(line) for line in _logical_lines(_text(text, "equations"))]


def parse_expression(text: object, what: str) -> Expression:
    source = " ".join(_lines(_text(text, what)))
    return _expression(source, f"In {what} {source!r}")


def parse_statements(text: object, what: str) -> list[Statement]:
    source = "\n".join(_lines(_text(text, what)))
    statements = []
    for node in _parse(source, f"In {what} {source!r}"):
        where = f"In {what} {ast.get_source_segment(source, node)!r}"
        match node:
            case ast.Assign(targets=[ast.Name(id=target)], value=value):
                pass
            case ast.AugAssign(target=ast.Name(id=target), op=operator, value=change):
                value = ast.BinOp(ast.Name(target, ast.Load()), operator, change)
            case ast.Assign(targets=[ast.Attribute()]) | ast.AugAssign(target=ast.Attribute()):
                raise ModelError(
                    f"{where}: name.variable can only be read. To change another population, "
                    "connect to it with a Synapse and assign to variable_post."
                )
            case _:
                raise ModelError(
                    f"{where}: a statement must look like 'x = ...' or 'x += ...'. "
                    "For a choice, write 'x = a if condition else b'."
                )
        _check(value, where)
        statements.append(Statement(target, Expression(value, where)))
    return statements


def _text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise ModelError(f"{what} must be text, but got {text!r}.")
    if len(text) > MAX_CHARACTERS:
        raise ModelError(f"{what} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    return text


def _lines(text: str) -> list[str]:
    stripped = (line.partition("#")[0].strip() for line in text.splitlines())
    return [line for line in stripped if line]


def _logical_lines(text: str) -> Iterator[str]:
    """An equation may run over several lines; its unit ends it."""
    pending = ""
    for line in _lines(text):
        head = _HEAD.match(line)
        if pending and head and head["mark"] != ":":
            break
        pending = f"{pending} {line}".strip()
        if ":" in line:
            yield pending
            pending = ""
    if pending:
        raise ModelError(
            f"In {pending!r}: the unit is missing. End the line with ': mV' or the like, "
            "or with ': 1' for a pure number."
        )


def _definition(line: str) -> Definition:
    where = f"In {line!r}"
    head = _HEAD.match(line)
    if head is None or line.count(":") != 1:
        raise ModelError(
            f"{where}: write one of 'dx/dt = ... : unit', 'y = ... : unit' or 'z : unit' on "
            "each line, with nothing else on the left side."
        )
    name = check_name(head["rate"] or head["name"], "a variable")
    body, _, unit_text = (part.strip() for part in line.partition(":"))
    flags = []
    if found := _FLAGS.search(unit_text):
        flags = [" ".join(flag.split()) for flag in found[1].split(",")]
        unit_text = unit_text[: found.start()]
    for flag in flags:
        if flag not in _ACCEPTED_FLAGS:
            advice = _FLAG_TRANSLATIONS.get(flag) or suggest(flag, _ACCEPTED_FLAGS)
            raise ModelError(f"{where}: the flag ({flag}) is not supported. {advice}")
    held = "unless refractory" in flags
    if held and not head["rate"]:
        raise ModelError(f"{where}: (unless refractory) belongs on a differential equation.")
    unit = _unit(_expression(unit_text, where).tree, where)
    type = _TYPES.get(unit_text.strip(), "real")
    if type != "real" and head["rate"]:
        raise ModelError(f"{where}: a differential equation needs a real number. Write ': 1'.")
    if "summed" in flags and (head["mark"] != "=" or not name.endswith(("_pre", "_post"))):
        raise ModelError(f"{where}: write a sum as 'total_post = ... : unit (summed)'.")
    if head["mark"] == ":":
        return Definition(name, "plain", unit, None, held, type)
    value = _expression(body[head.end() :].strip(), where)
    if "summed" in flags:
        return Definition(name, "summed", unit, value, held, type)
    kind: Kind = "differential" if head["rate"] else "subexpression"
    return Definition(name, kind, unit, value, held, type)


def _unit(node: ast.expr, where: str) -> units.Unit:
    match node:
        case ast.Constant(value=1) | ast.Name(id="integer" | "boolean"):
            return units.ONE
        case ast.Name(id=name) if name in units.NAMES:
            return units.Unit.named(name)
        case ast.Name(id=name):
            spelled = {"s": "second", "V": "volt", "A": "amp", "S": "siemens", "F": "farad"}
            advice = suggest(spelled.get(name, name), units.NAMES)
            raise UnitError(f"{where}: {name!r} is not a unit. {advice}")
        case ast.BinOp(op=ast.Mult()):
            return _unit(node.left, where) * _unit(node.right, where)
        case ast.BinOp(op=ast.Div()):
            return _unit(node.left, where) / _unit(node.right, where)
        case ast.BinOp(op=ast.Pow()) if re.fullmatch(r"-?\d(\.\d+)?", ast.unparse(node.right)):
            return _unit(node.left, where) ** Fraction(ast.unparse(node.right))
    raise UnitError(f"{where}: {ast.unparse(node)!r} is not a unit. Write 1, mV, uA/cm**2 or so.")


def _parse(source: str, where: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except SyntaxError as error:
        advice = "Use Python's syntax, with every * written out."
        if reserved := re.search(r"\b(lambda|in|is|as|del|from|for|try|def)\b", source):
            advice = f"{reserved[1]!r} is a keyword of Python. Choose another name."
        raise ModelError(f"{where}: {error.msg}. {advice}") from None
    except (ValueError, RecursionError, MemoryError):
        raise ModelError(f"{where[:200]}: the text is too deeply nested, or not text.") from None


def _expression(source: str, where: str) -> Expression:
    match _parse(source, where):
        case [ast.Expr(value=tree)]:
            _check(tree, where)
            return Expression(tree, where)
    raise ModelError(f"{where}: expected one expression, but got {source!r}.")


def _check(node: ast.AST, where: str, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise ModelError(
            f"{where[:200]}: more than {MAX_DEPTH} operations are chained or nested. "
            "Split the expression into named subexpressions."
        )
    match node:
        case ast.Call(func=ast.Attribute(attr=name)):
            problem = f"functions take no prefix. If it is a mathematical one, write {name}(...)."
        case ast.Call(func=function) if not isinstance(function, ast.Name):
            problem = "only a function's name can stand before '('. Is a * missing?"
        case ast.Attribute(value=owner) if not isinstance(owner, ast.Name):
            problem = "a dot can only join a population and its variable, as in dopamine.d."
        case ast.Constant(value=value) if not isinstance(value, int | float):
            problem = f"{value!r} is not a real number."
        case _ if not isinstance(node, _ALLOWED):
            advice = "Use numbers, names, arithmetic, comparisons and mathematical functions."
            problem = f"{type(node).__name__} is not allowed. {_INSTEAD.get(type(node), advice)}"
        case _:
            for child in ast.iter_child_nodes(node):
                _check(child, where, depth + 1)
            return
    raise ModelError(f"{where}: {problem}")
