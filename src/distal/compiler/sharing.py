"""Moves the code of projections into functions that all those of one shape share.

Numba's time grows faster than the length of a function, and a cortical column has 64 projections
that differ only in their offsets and weights. Those become data.
"""

import re
from collections.abc import Collection

_TOKEN = re.compile(r"(?<![\w.])(?:[A-Za-z_]\w*|\d+\.\d*(?:e[-+]\d+)?|\d+e[-+]\d+|\d+)")
_READ = ("s", "slots", "counters", "found", "keys", "steps_per_second", "n", "attended", "live")


class SharedCode:
    def __init__(self, width: int) -> None:
        self.read, self.changed = list(_READ), ["row", "slot", "attention"]
        """The kernel's names that shared code may use, and those that it may also assign."""
        self._kept = {"0", "1", "2", str(width)}
        self._functions: dict[str, str] = {}
        self._tables: list[str] = []

    def call(self, lines: list[str], arrays: Collection[str]) -> str:
        """A statement that does what these unindented lines of the kernel would."""
        inputs: dict[str, str] = {}
        temporaries: dict[str, str] = {}
        numbers: dict[str, list[str]] = {"whole": [], "fraction": []}

        def general(found: re.Match[str]) -> str:
            token = found[0]
            if token in arrays or re.fullmatch(r"(first|last)_\d+", token):
                return inputs.setdefault(token, f"given{len(inputs)}")
            if re.fullmatch(r"x\d+", token):
                return temporaries.setdefault(token, f"x{len(temporaries)}")
            if not token[0].isdigit() or token in self._kept:
                return token
            kind = "whole" if token.isdigit() else "fraction"
            numbers[kind].append(token)
            return f"{kind}{len(numbers[kind]) - 1}"

        changed = ", ".join(self.changed)
        body = [_TOKEN.sub(general, line) for line in lines]
        loads = [f"whole{k} = np.int64(whole[{k}])" for k in range(len(numbers["whole"]))]
        loads += [f"fraction{k} = fraction[{k}]" for k in range(len(numbers["fraction"]))]
        signature = ", ".join([*self.read, changed, *numbers, *inputs.values()])
        text = f"({signature}):\n    " + "\n    ".join([*loads, *body, f"return {changed}"])
        name = self._functions.setdefault(text, f"shared_{len(self._functions)}")
        tables = [
            self._table(numbers["whole"], "uint32"),
            self._table(numbers["fraction"], "float64"),
        ]
        return f"{changed} = {name}({', '.join([*self.read, changed, *tables, *inputs])})"

    def source(self) -> str:
        functions = [
            f"@target.helper\ndef {name}{text}\n" for text, name in self._functions.items()
        ]
        return "\n".join([*self._tables, *functions])

    def _table(self, values: list[str], dtype: str) -> str:
        name = f"TABLE_{len(self._tables)}"
        self._tables.append(f"{name} = np.array([{', '.join(values or ['0'])}], np.{dtype})")
        return name
