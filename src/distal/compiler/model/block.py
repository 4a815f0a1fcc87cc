"""A block: straight-line statements for one neuron or synapse, for any device."""

import itertools
from collections.abc import Iterable

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.names import Names
from distal.compiler.model.statements import Fail, Let, Refine, Statement, Store
from distal.compiler.model.symbols import STEPS_PER_SECOND, finite
from distal.equations import DT, Place, Role, role_of
from distal.equations import functions as fn


class Block:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.statements: list[Statement] = []
        self.values: dict[Symbol, Expr] = {}
        """The latest value of each variable whose store is still to come."""
        self._numbers = itertools.count()
        self.locals: set[Symbol] = set()

    def __bool__(self) -> bool:
        return not all(isinstance(each, Let | Refine) for each in self.statements)

    def needed(self) -> list[Statement]:
        """The statements that do something, and those that they depend on."""
        kept, wanted = [], set[Symbol]()
        for statement in reversed(self.statements):
            if isinstance(statement, Let) and statement.local not in wanted:
                continue
            if isinstance(statement, Refine) and wanted.isdisjoint(statement.locals):
                continue
            kept.append(statement)
            wanted.update(*(each.free_symbols for each in statement.expressions))
        return kept[::-1]

    def reads(self) -> set[Symbol]:
        used = (each.free_symbols for statement in self.needed() for each in statement.expressions)
        return set().union(*used) - self.locals

    def writes(self) -> list[Symbol]:
        return [each.target for each in self.statements if isinstance(each, Store)]

    def new_local(self) -> Symbol:
        local = Place.own("", Role.LOCAL, f"{next(self._numbers):04}").symbol
        self.locals.add(local)
        return local

    def let(self, value: Expr, like: Symbol | None = None) -> Expr:
        """Name a value. Constants stay as they are, so that they can be hoisted with others."""
        value = sympy.sympify(value)
        if fn.is_condition(value):
            value = fn.select(value, 1, 0)
        if self.names.owner(value) or (like is None and value in self.locals):
            return value
        self.statements.append(Let(local := self.new_local(), value, like))
        return local

    def read(self, expression: Expr) -> Expr:
        return expression.xreplace(self.values)

    def store(self, target: Symbol, value: Expr) -> None:
        self.statements.append(Store(target, sympy.sympify(value)))

    def fitted(self, variable: Symbol, value: Expr) -> Expr:
        """The value as the variable would hold it: within its bounds, and of its type."""
        if role_of(variable) is Role.LOCAL:
            return self.let(value)
        if (per_second := self.names.per_second(variable)) is not None:
            value = _near_grid(self.let(value), per_second)
        return self.let(self.names.bounded(variable, value), like=variable)

    def assign(self, target: Symbol, value: Expr, *, hold: bool = True) -> None:
        """Run one of the user's statements, keeping to bounds and refractoriness."""
        group, _, side = Place.of(target)
        value = self.fitted(target, self.read(value))
        if hold and self.names.is_held(target):
            held = fn.select(self.names.is_refractory(group, side), self.read(target), value)
            value = self.let(held, like=target)
        if side:
            # Stored at once: both ends of a synapse may be the same cell.
            self.store(target, value)
        else:
            self.values[target] = value

    def changed(self) -> list[Symbol]:
        return [variable for variable in self.values if role_of(variable) is not Role.LOCAL]

    def commit(self, variables: Iterable[Symbol]) -> None:
        for variable in variables:
            self.store(variable, self.values[variable])

    def check(self, values: Iterable[Expr]) -> None:
        """Fail if any is not finite."""
        total = sympy.Add(*values)
        if not total.is_number:
            self.statements.append(Fail(fn.negation(finite(total))))


def _near_grid(time: Expr, per_second: Expr) -> Expr:
    """The nearest step's time, if only rounding parts them. Repeated sums then do not drift."""
    steps_per_unit = STEPS_PER_SECOND / per_second
    nearest = fn.quotient(fn.floor(time * steps_per_unit + sympy.S.Half), steps_per_unit)
    rounding = (fn.absolute(time) + DT * per_second) / 2**49
    return fn.select(fn.at_most(fn.absolute(time - nearest), rounding), nearest, time)
