"""Hashes of what a function does: its code, and the user's functions and values that it reaches.

Each global variable that is reached gets a hash of its own. Comments, positions in the file and
unrelated code do not count, and libraries count by their release. Where the code builds names as it
runs, there is no telling what is unrelated, and whole modules count.
"""

import copyreg
import ctypes
import dataclasses
import enum
import functools
import gc
import importlib.util
import os
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from distal.equations import Equations
from distal.errors import ArgumentError
from distal.network import Network, describe, is_own_rule
from distal.simulation import Simulation
from distal.storage import digest
from distal.sweeps.bytecode import usage_of, words_in
from distal.sweeps.inputs import open_input
from distal.sweeps.origins import file_digest, library_at, library_of, release

MAIN = "__main__"
_READ_ANY_GLOBAL = {"globals", "eval", "exec"}
_READ_ANY_ATTRIBUTE = {"getattr", "vars", "dir", "__dict__", "__getattribute__", "__all__"}
_READ_ANY_ATTRIBUTE |= {"getmembers", "attrgetter", "methodcaller"}
_IMPORT_ANY_MODULE = {"import_module", "__import__", "exec_module", "reload"}
_READ_ENVIRONMENT = {"environ", "getenv"}
# Shells and schedulers set these anew for a job that is started again.
_PER_JOB = re.compile(
    r"(?!SLURM_ARRAY_TASK_ID)(SLURMD?|PBS|LSB|CUDA)_|(_|TMPDIR|HOSTNAME|\w+_NUM_THREADS)$"
)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_SHARED_GENERATORS = [getattr(draw, "__self__", None) for draw in (np.random.rand, random.random)]
# IPython's history, which grows with every cell.
_SHELL_NAMES = {"In", "Out", "exit", "quit", "get_ipython", "open"}
Seen = dict[int, tuple[int, Any]]


class Variable(NamedTuple):
    module: str
    name: str
    digest: str
    is_code: bool
    is_scratch: bool
    """Whether each process may have its own: an empty cache or slot, or a random generator."""
    is_imported: bool
    """Whether it is in a module that this process imported, and not in a copy of one."""


@dataclasses.dataclass
class _Namespace:
    variables: dict[str, Any]
    wanted: set[str] = dataclasses.field(default_factory=set)
    done: set[str] = dataclasses.field(default_factory=set)
    is_handed_round: bool = False
    """Whether the module itself is reached, so that any code may read its attributes."""
    is_all_wanted: bool = False

    @property
    def name(self) -> str:
        name = str(self.variables.get("__name__"))
        # This is what a spawned process calls the script.
        return MAIN if name == "__mp_main__" else name


class Fingerprint:
    def __init__(self, function: Any, *others: Any) -> None:
        self.variables: list[Variable] = []
        self.imports_by_name = False
        """Whether it may import modules that cannot be named before it runs."""
        self._libraries, self._words = {"Python", "distal"}, set[str]()
        self._namespaces: dict[int, _Namespace] = {}
        self._classes: dict[int, type] = {}
        self._searched_classes: set[int] = set()
        self._reads_any_attribute = False
        try:
            self._add(_Namespace({"__name__": MAIN}), "", function)
            for other in others:
                self._add(_Namespace({"__name__": MAIN}), "executor", other)
            while self._follow():
                pass
        # Looking into an object runs its code, and objects may be nested without end.
        except Exception as error:
            raise ArgumentError(
                "The swept function reaches an object that cannot be checked against the store "
                f"({type(error).__name__}). Give the sweep a version=, and change it when the code "
                "changes."
            ) from error

    def parts(self) -> dict[str, str]:
        """The hashes, by the names that a message would use."""
        found: dict[str, list[str]] = {}
        for each in self.variables:
            found.setdefault(label(each), []).append(each.digest)
        parts = {name: digest(sorted(digests), name) for name, digests in found.items()}
        parts |= {f"the version of {name}": release(name) for name in self._libraries}
        parts |= {f"${name}": digest(os.environ[name], name) for name in self._environment()}
        return dict(sorted(parts.items()))

    def _environment(self) -> list[str]:
        """The environment variables that the code names, if it reads any."""
        if self._words.isdisjoint(_READ_ENVIRONMENT):
            return []
        return [name for name in self._words & os.environ.keys() if not _PER_JOB.match(name)]

    def modules(self) -> list[ModuleType]:
        """The user's modules that are reached."""
        named = ((sys.modules.get(n.name), n.variables) for n in self._namespaces.values())
        return [module for module, variables in named if module and vars(module) is variables]

    def _follow(self) -> bool:
        """Hash the variables that are now known to be reached, and say whether there were any."""
        before = len(self.variables)
        for namespace in list(self._namespaces.values()):
            wanted, present = set(namespace.wanted), set(namespace.variables)
            ordinary = {name for name in present if not name.startswith("__")}
            if namespace.is_handed_round:
                wanted |= (self._words & ordinary) | {"__getattr__"}
            if namespace.is_all_wanted or (namespace.is_handed_round and self._reads_any_attribute):
                if "get_ipython" in present:
                    ordinary = {name for name in ordinary - _SHELL_NAMES if name[0] != "_"}
                wanted |= ordinary
            for name in sorted((wanted & present) - namespace.done):
                namespace.done.add(name)
                self._add(namespace, name, namespace.variables[name])
        if "__subclasses__" in self._words:
            self._follow_subclasses()
        return len(self.variables) > before

    def _follow_subclasses(self) -> None:
        for key in self._classes.keys() - self._searched_classes:
            self._searched_classes.add(key)
            children: list[type] = type.__subclasses__(self._classes[key])
            if children:
                self._add(_Namespace({"__name__": MAIN}), "subclasses", children)

    def _add(self, namespace: _Namespace, name: str, value: Any) -> None:
        outline = digest(self._outline(value, {}), "The swept function")
        is_empty = value is None or (isinstance(value, dict | list | set) and not value)
        module = sys.modules.get(namespace.name)
        self.variables.append(
            Variable(
                namespace.name,
                name,
                outline,
                isinstance(value, FunctionType | type),
                is_empty or isinstance(value, _GENERATORS),
                module is not None and vars(module) is namespace.variables,
            )
        )

    def _namespace(self, variables: dict[str, Any]) -> _Namespace:
        return self._namespaces.setdefault(id(variables), _Namespace(variables))

    def _is_library(self, variables: dict[str, Any]) -> bool:
        if library := library_of(variables):
            self._libraries.add(library)
        return library is not None

    def _outline(self, value: Any, seen: Seen) -> str:
        """A hash that differs whenever `value` does."""
        if isinstance(value, str):
            self._words |= words_in(value[:1000])
        with suppress(ArgumentError):
            return digest(value, "")
        if id(value) in seen:
            return f"object {seen[id(value)][0]}"
        seen[id(value)] = len(seen), value
        if type(value) in (set, frozenset):
            # The order of a set differs from one process to the next.
            return digest(sorted(self._outline(item, dict(seen)) for item in value), "")
        return digest([self._outline(part, seen) for part in self._parts(value)], "")

    def _parts(self, value: Any) -> Any:
        """The smaller values that make up this one."""
        kind = type(value)
        if kind in (list, tuple):
            return kind.__name__, *value
        if kind in (dict, MappingProxyType):
            return "dict", *value, *value.values()
        # One that is read lazily also holds a file's handle and lock, new in each process.
        if kind in (xr.Dataset, xr.DataArray, xr.DataTree):
            return (value.to_dict() if kind is xr.DataTree else value.to_dict(data="array"),)
        if source := open_input(value):
            return source
        match value:
            case ModuleType():
                return self._module(value)
            case FunctionType():
                return self._function(value)
            case type():
                return self._class(value)
            case CodeType():
                usage = usage_of(value)
                self._words |= usage.names
                return usage.body
            case MethodType():
                return value.__func__, value.__self__
            case staticmethod() | classmethod():
                return kind, value.__func__
            case property():
                return value.fget, value.fset
            case functools.cached_property():
                return (value.func,)
            case enum.Enum():
                return kind, value.name, value.value
            case Equations():
                return kind, value.arguments
            case Network():
                rules = [each.rule for each in value.projections.values()]
                return describe(value), *filter(is_own_rule, rules)
            case Simulation():
                return _checkpoint_digest(value), value.state
            case Path():
                return (str(value),)
            case ctypes.CDLL() if Path(value._name or "").is_file():
                return (file_digest(value._name),)
        # The first counts by the variables that are named, and the second fills with caches.
        is_registry = str(kind.__module__).startswith("pint") and "Registry" in kind.__name__
        if value is os.environ or is_registry:
            return (kind.__name__,)
        # SciPy's distributions refer to NumPy's, whether or not anything is drawn from them.
        if any(value is each for each in _SHARED_GENERATORS):
            return (kind.__name__,)
        return self._instance(value)

    def _instance(self, value: Any) -> Any:
        kind, attributes = type(value), getattr(value, "__dict__", {})
        is_own = not self._is_library(_module_variables(kind.__module__))
        # Decorators such as numba.njit and functools.cache keep the function that they wrap.
        if "__wrapped__" in attributes and not is_own:
            return kind, attributes["__wrapped__"], attributes.get("targetoptions")
        try:
            # Whatever can be sent to a worker says this way what it holds.
            reducer = copyreg.dispatch_table.get(kind)
            parts: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            return kind, attributes if is_own else None, *_functions_in(value)
        if isinstance(parts, str):
            self._words.add(parts)
            self._reads_any_attribute |= parts in _READ_ANY_ATTRIBUTE and parts != "getattr"
            module = sys.modules.get(getattr(value, "__module__", None) or "")
            return kind, parts, module, *_functions_in(value)
        return kind, *(list(part) if isinstance(part, Iterator) else part for part in parts)

    def _module(self, module: ModuleType) -> Any:
        if self._is_library(vars(module)):
            return (module.__name__,)
        file = vars(module).get("__file__") or ""
        if file.endswith((".so", ".pyd")):
            return (file_digest(file),)
        namespace = self._namespace(vars(module))
        namespace.is_handed_round = True
        return (namespace.name,)

    def _class(self, kind: type) -> Any:
        variables = _module_variables(kind.__module__)
        # Python 3.11 files what make_dataclass makes under `types`.
        made = kind.__module__ == "types" and dataclasses.is_dataclass(kind)
        if self._is_library(variables) and not made:
            self._note_use({kind.__name__})
            return kind.__module__, kind.__qualname__
        self._classes[id(kind)] = kind
        members = {
            name: member
            for name, member in vars(kind).items()
            if not name.startswith(("__", "_abc_"))
            or callable(member)
            or isinstance(member, classmethod | property)
        }
        return kind.__name__, members, kind.__bases__, type(kind)

    def _function(self, function: FunctionType) -> Any:
        home = function.__globals__
        if self._is_library(home):
            self._note_use({function.__name__})
            name = home.get("__name__"), function.__code__.co_qualname
            if "<locals>" not in function.__code__.co_qualname:
                return name
            # A library made this one, and may have put the user's values and functions in it.
            registry = vars(function).get("registry")
            return name, _captured(function), function.__defaults__, registry
        usage, namespace = usage_of(function.__code__), self._namespace(home)
        namespace.wanted |= usage.variables
        self._words |= usage.names | usage.words
        self._note_use(usage.names)
        any_module = {"sys", "modules"} <= usage.names
        if any_module or usage.variables & _READ_ANY_GLOBAL:
            namespace.is_all_wanted = self._reads_any_attribute = self.imports_by_name = True
        imported = [self._imported(home, *each) for each in usage.imports]
        defaults = function.__defaults__, function.__kwdefaults__
        return usage.body, namespace.name, imported, _captured(function), defaults, vars(function)

    def _note_use(self, names: set[str]) -> None:
        self._reads_any_attribute |= not names.isdisjoint(_READ_ANY_ATTRIBUTE)
        self.imports_by_name |= not names.isdisjoint(_IMPORT_ANY_MODULE)

    def _imported(self, home: dict[str, Any], name: str, taken: Any, dots: int) -> Any:
        """What an import within a function gives. Only the user's own modules are imported here."""
        try:
            if not dots and (library := _library_named(name.partition(".")[0])):
                self._libraries.add(library)
                return None
            return __import__(name, home, None, taken or (), dots)
        # It may be in a branch that is never taken, or work only once the function has set a path.
        except Exception:
            self.imports_by_name = True
            return None


def label(variable: Variable) -> str:
    if variable.module == MAIN:
        return variable.name or "the function"
    return f"{variable.module}.{variable.name}"


def _module_variables(name: str) -> dict[str, Any]:
    return vars(sys.modules[name]) if sys.modules.get(name) else {"__name__": name}


def _library_named(name: str) -> str | None:
    if name in sys.modules:
        return library_of(_module_variables(name))
    if (spec := importlib.util.find_spec(name)) is None:
        return None
    if spec.origin in ("built-in", "frozen"):
        return "Python"
    return library_at(spec.origin or next(iter(spec.submodule_search_locations or ())))


def _captured(function: FunctionType) -> list[Any]:
    found = []
    for cell in function.__closure__ or ():
        # A cell is empty until its variable is assigned.
        with suppress(ValueError):
            found.append(cell.cell_contents)
    return found


def _functions_in(value: Any) -> list[Any]:
    """For an object that does not say what it holds, such as what np.frompyfunc makes."""
    return [each for each in gc.get_referents(value) if isinstance(each, FunctionType)]


def _checkpoint_digest(sim: Simulation) -> str:
    """A checkpoint has all that decides a simulation's future, and none of its caches or paths."""
    branch = sim.copy()
    branch.state = {}
    with tempfile.TemporaryDirectory() as folder:
        branch.save(path := Path(folder, "checkpoint"))
        return file_digest(path)
