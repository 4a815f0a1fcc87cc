"""Moves the code of projections and populations into functions that all of one shape share.

Numba's time grows faster than the length of a function, and a cortical column has 64 projections
that differ only in their offsets and weights. The numbers in which they differ become data.
"""

import re
from collections.abc import Collection, Iterator

_TOKEN = re.compile(
    r"(?<![\w.])(?<!independent\()(?:[A-Za-z_]\w*|\d+\.\d*(?:e[-+]\d+)?|\d+e[-+]\d+|\d+)"
)
# The kernel's names that shared code may use, and those that it may also assign.
_READ = (
    "s slots counters found bounds keys steps_per_second n attended live lanes thread "
    "noise phase flags flagged counts listen spikes logged"
)
_CHANGED = "row slot attention paused limit failed examined kept"
_TABLES = {"whole": "uint32", "fraction": "float64"}


class SharedCode:
    def __init__(self) -> None:
        self._shapes: dict[str, list[list[str]]] = {}
        """For each function, with "{kind}" in place of every number, each caller's numbers."""

    def call(self, lines: list[str], arrays: Collection[str]) -> str:
        """A statement that does what these unindented lines of the kernel would."""
        inputs: dict[str, str] = {}
        temporaries: dict[str, str] = {}
        numbers, used = [], {"attention"}

        def general(found: re.Match[str]) -> str:
            used.add(token := found[0])
            if token in arrays:
                return inputs.setdefault(token, f"given{len(inputs)}")
            if re.fullmatch(r"x\d+", token):
                return temporaries.setdefault(token, f"x{len(temporaries)}")
            if not token[0].isdigit():
                return token
            numbers.append(token)
            return "{whole}" if token.isdigit() else "{fraction}"

        body = [_TOKEN.sub(general, line) for line in lines]
        read, changed = ([n for n in names.split() if n in used] for names in (_READ, _CHANGED))
        results, signature = ", ".join(changed), ", ".join([*read, *changed, *inputs.values()])
        shape = f"(caller, {signature}):\n    " + "\n    ".join([*body, f"return {results}"])
        callers = self._shapes.setdefault(shape, [])
        callers.append(numbers)
        arguments = ", ".join([f"np.int64({len(callers) - 1})", *read, *changed, *inputs])
        return f"{results} = shared_{list(self._shapes).index(shape)}({arguments})"

    def source(self) -> str:
        return "\n".join(_function(k, *item) for k, item in enumerate(self._shapes.items()))


def _function(number: int, shape: str, callers: list[list[str]]) -> str:
    columns: Iterator[tuple[str, ...]] = iter(zip(*callers, strict=True))
    tables: dict[str, dict[tuple[str, ...], str]] = {kind: {} for kind in _TABLES}

    def particular(gap: re.Match[str]) -> str:
        column, table = next(columns), tables[gap[1]]
        if len(set(column)) == 1:
            return column[0]
        return table.setdefault(column, f"{gap[1]}{len(table)}")

    heading, _, body = re.sub(r"{(\w+)}", particular, shape).partition("\n")
    data, loads = [], []
    for kind, table in (item for item in tables.items() if item[1]):
        name, cast = f"{kind.upper()}_{number}", "np.int64" * (kind == "whole")
        rows = ", ".join(f"[{', '.join(row)}]" for row in zip(*table, strict=True))
        data.append(f"{name} = np.array([{rows}], np.{_TABLES[kind]})")
        loads += [f"    {v} = {cast}({name}[caller, {k}])" for k, v in enumerate(table.values())]
    return "\n".join([*data, "@target.helper", f"def shared_{number}{heading}", *loads, body, ""])
