"""What a function's bytecode says about the names that it uses."""

import dis
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

_WORD = re.compile(r"[^\W\d]\w*")


@dataclass
class Usage:
    body: list[Any] = field(default_factory=list)
    """Plain values that differ whenever the code does, but not with its place in the file."""
    variables: set[str] = field(default_factory=set)
    """The global ones that it reads."""
    names: set[str] = field(default_factory=set)
    """Those, its attributes, and what it imports."""
    words: set[str] = field(default_factory=set)
    """In its text, where "{options.gain}" too reads an attribute."""
    imports: list[tuple[str, Any, int]] = field(default_factory=list)
    """The module, the names taken from it, and the number of leading dots."""


def usage_of(function_code: CodeType) -> Usage:
    usage = Usage()
    for code in _nested(function_code):
        counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
        arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        constants = [_constant(each) for each in code.co_consts]
        tables = code.co_code.hex(), code.co_exceptiontable.hex()
        usage.body.append((*tables, code.co_names, constants, counts, arguments, code.co_flags))
        usage.names |= words_in(" ".join(code.co_names))
        usage.words |= words_in(" ".join(constants))
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for number, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
                usage.variables.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                dots, taken = (earlier.argval for earlier in steps[number - 2 : number])
                usage.imports.append((step.argval, taken, dots))
    return usage


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _constant(value: Any) -> str:
    if isinstance(value, frozenset):
        return repr(sorted(map(repr, value)))
    return "<>" if isinstance(value, CodeType) else repr(value)
