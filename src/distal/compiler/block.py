"""Step statements: straight-line code for one neuron or synapse, for any device."""

from collections.abc import Iterable

import sympy

from distal.compiler.names import Names, is_refractory
from distal.equations import Assignment, Place
from distal.equations import functions as fn

FLAG = Place("", "#flag").symbol
"""Assigned a condition: the neuron spiked or turned non-finite."""
HEALTH = Place("", "#health").symbol
"""Assigned a number: the replica fails if it is not finite."""
finite = fn.define("finite", lambda x: abs(x) < float("inf"), boolean=True)
tainted = fn.define("tainted", lambda x, other: x + 0 * other)
"""x, or NaN if the other is not finite."""


def is_local(symbol: sympy.Symbol) -> bool:
    return bool(symbol.name.startswith("%"))


class Block:
    """Assignments in order. A local is assigned once; any other target is a store to memory."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.assignments: list[Assignment] = []
        self.values: dict[sympy.Symbol, sympy.Expr] = {}
        """The latest value of each variable whose store is still to come."""

    def __bool__(self) -> bool:
        return bool(self.stored())

    def stored(self) -> list[sympy.Symbol]:
        return [target for target, _ in self.assignments if not is_local(target)]

    def let(self, value: sympy.Expr) -> sympy.Expr:
        """Name a value. Constants stay as they are, so that they can be hoisted with others."""
        value = sympy.sympify(value)
        if fn.is_condition(value):
            value = fn.select(value, 1, 0)
        if (value.is_Symbol and is_local(value)) or self.names.owner(value):
            return value
        local = sympy.Symbol(f"%{len(self.assignments):04}")
        self.assignments.append(Assignment(local, value))
        return local

    def read(self, expression: sympy.Expr) -> sympy.Expr:
        return expression.xreplace(self.values)

    def store(self, target: sympy.Symbol, value: sympy.Expr) -> None:
        self.assignments.append(Assignment(target, sympy.sympify(value)))

    def assign(self, target: sympy.Symbol, value: sympy.Expr, *, hold: bool = True) -> None:
        """Run one of the user's statements, keeping to bounds and refractoriness."""
        group, _, side = Place.of(target)
        value = self.names.bounded(target, self.read(value))
        if hold and self.names.is_held(target):
            value = fn.select(is_refractory(group, side), self.read(target), value)
        if side:
            # Stored at once: both ends of a synapse may be the same cell.
            local = self.let(value)
            self.store(target, local)
        else:
            self.values[target] = self.let(value)

    def changed(self) -> list[sympy.Symbol]:
        return [s for s in self.values if not Place.of(s).name.startswith("#local")]

    def commit(self, variables: Iterable[sympy.Symbol]) -> None:
        for variable in variables:
            self.store(variable, self.values[variable])

    def check(self, values: Iterable[sympy.Expr]) -> None:
        total = sympy.Add(*values)
        if not total.is_number:
            self.store(HEALTH, total)
