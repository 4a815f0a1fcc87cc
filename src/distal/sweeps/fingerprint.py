"""A hash of what a function does: its code, and the user's functions and values that it reaches.

Comments, positions in the file and unrelated code do not count. Installed libraries' functions
count by name, and distal by its version.
"""

import functools
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from distal.equations import Equations
from distal.errors import ArgumentError
from distal.network import Network, describe
from distal.storage import digest, versions


def fingerprint(function: Any) -> str:
    try:
        return digest([_outline(function, {}), versions()["distal_version"]], "The function")
    except RecursionError:
        raise ArgumentError(
            "The swept function reaches objects too deeply nested to check against the store. "
            "Give the sweep a version=, and change it when the code changes."
        ) from None


@functools.cache
def _is_library(module: str | None) -> bool:
    name = (module or "").partition(".")[0]
    if name == "distal" or name in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(name), "__file__", None)
    folders = [sysconfig.get_path("purelib"), *site.getsitepackages(), site.getusersitepackages()]
    return (
        name != "__main__"
        and bool(file)
        and any(Path(file or "").is_relative_to(f) for f in folders)
    )


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _outline(value: Any, seen: dict[int, Any], names: frozenset[str] = frozenset()) -> Any:
    """Plain values that differ whenever `value` does. `names` are the attributes in use."""

    def inner(item: Any) -> Any:
        return _outline(item, seen, names)

    try:
        return digest(value, "")
    except (ArgumentError, RecursionError):
        if id(value) in seen and not isinstance(value, ModuleType):
            return "seen"
    seen[id(value)] = value
    match value:
        case ModuleType() if not _is_library(value.__name__):
            used = {name: vars(value)[name] for name in sorted(names & vars(value).keys())}
            return {k: _outline(v, seen, names - {k}) for k, v in used.items()}
        case ModuleType():
            return value.__name__
        case FunctionType() | type() if _is_library(value.__module__):
            return f"{value.__module__}.{value.__qualname__}"
        case FunctionType():
            return _function(value, seen)
        case type():
            own = {k: v for k, v in vars(value).items() if callable(v) or not k.startswith("_")}
            return inner((own, value.__bases__))
        case functools.partial():
            return inner((value.func, value.args, value.keywords))
        case MethodType():
            return inner((value.__func__, value.__self__))
        case property():
            return inner(value.fget)
        case Equations():
            return inner(value.arguments)
        case Network():
            return inner(describe(value))
        case Mapping():
            return [(inner(key), inner(item)) for key, item in value.items()]
        case list() | tuple():
            return [inner(item) for item in value]
        case bytes():
            return hashlib.sha256(value).hexdigest()
        case Path():
            return str(value)
    # Decorators such as numba.njit and functools.cache keep the function that they wrap.
    if wrapped := getattr(value, "__wrapped__", None):
        return inner(wrapped)
    try:
        # Whatever can be sent to a worker says this way what it holds.
        parts = value.__reduce_ex__(4)
    except Exception:
        return inner(type(value))
    state = (
        [parts]
        if isinstance(parts, str)
        else [list(p) if isinstance(p, Iterator) else p for p in parts]
    )
    return inner((type(value), state))


def _function(function: FunctionType, seen: dict[int, Any]) -> Any:
    codes = list(_codes(function.__code__))
    names = frozenset(name for code in codes for name in code.co_names)
    reached = {
        name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())
    }
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    body = [
        (code.co_code.hex(), code.co_names, [_constant(each) for each in code.co_consts])
        for code in codes
    ]
    defaults = function.__defaults__, function.__kwdefaults__
    return body, _outline((reached, captured, defaults), seen, names)


def _constant(value: Any) -> str:
    if isinstance(value, frozenset):
        return repr(sorted(map(repr, value)))
    return "code" if isinstance(value, CodeType) else repr(value)
