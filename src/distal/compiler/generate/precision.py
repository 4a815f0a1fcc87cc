"""The type in which each part of an expression is computed."""

from collections.abc import Callable

from sympy import Expr, Symbol

from distal.compiler.model.names import Names
from distal.compiler.model.plan import Plan
from distal.compiler.model.symbols import is_draw, narrowed, tainted
from distal.equations import Place, Role, role_of
from distal.equations import functions as fn
from distal.ir import FLOAT64, INT, Type
from distal.runtime import LONG

_KEEP_WHOLE = (fn.absolute, fn.minimum, fn.maximum, fn.floor, fn.ceil, fn.trunc)


class Types:
    """An operation is as wide as its widest operand, and whole if it has only whole ones.

    Numbers, constants, indices and conditions have no type of their own, and take that of their
    surroundings.
    """

    def __init__(self, names: Names, real: Type, of_place: Callable[[Place], Type]) -> None:
        self.names, self.real, self._of_place = names, real, of_place
        self.found: dict[Expr, Type | None] = {}
        """A block's locals must be entered here."""

    @staticmethod
    def for_plan(plan: Plan) -> "Types":
        return Types(plan.names, plan.storage.real, plan.storage.type_of)

    def of(self, expression: Expr) -> Type | None:
        if expression not in self.found:
            self.found[expression] = self._infer(expression)
        return self.found[expression]

    def of_variable(self, symbol: Symbol) -> Type:
        return self._of_place(Place.of(symbol))

    def of_result(self, expression: Expr) -> Type:
        """The real type that holds a reading without loss."""
        return FLOAT64 if self.of(expression) in (INT, FLOAT64) else self.real

    def common(self, *operands: Expr) -> Type | None:
        types = set(map(self.of, operands)) - {None}
        if types == {INT} and all(map(self.is_whole, operands)):
            return INT
        return FLOAT64 if INT in types or FLOAT64 in types else next(iter(types), None)

    def is_whole(self, expression: Expr) -> bool:
        """Whether whole-number arithmetic gives it."""
        func, args = expression.func, expression.args
        if expression.is_Number:
            return bool(expression.is_Integer and abs(expression) < 2**63)
        if expression.is_Symbol:
            return role_of(expression) is Role.INDEX or self.of(expression) == INT
        if fn.is_condition(expression):
            return True
        if func is fn.select:
            return all(map(self.is_whole, args[1:]))
        if func is fn.floor and args[0].func is fn.quotient:
            return self._divides_whole(*args[0].args)
        if func is fn.remainder or expression.is_Pow:
            return self._divides_whole(*args)
        is_closed = expression.is_Add or expression.is_Mul or func in _KEEP_WHOLE
        return bool(is_closed) and all(map(self.is_whole, args))

    def _divides_whole(self, number: Expr, divisor: Expr) -> bool:
        """Only by a positive literal, since a processor traps at a whole division by 0."""
        return bool(divisor.is_Integer and 0 < divisor < 2**63) and self.is_whole(number)

    def _infer(self, expression: Expr) -> Type | None:
        func, args = expression.func, expression.args
        if self.names.owner(expression) or fn.is_condition(expression):
            return None
        if expression.is_Symbol:
            return self._of_symbol(expression)
        if func is narrowed or (func.__name__ in LONG and func is not fn.power):
            # The sine of a late time needs a wide argument, but its result can be narrow.
            return self.real if func is narrowed or self.common(*args) else None
        if func is fn.floor and self.is_whole(expression) and args[0].func is fn.quotient:
            return self.of(args[0].args[0])
        if func is fn.remainder and any(role_of(s) is Role.INDEX for s in args[0].free_symbols):
            # A product of indices soon has more digits than float32.
            return INT if self.common(*args) == INT and self.is_whole(expression) else FLOAT64
        type = self.common(
            *(args[1:] if func is fn.select else args[:1] if func is tainted else args)
        )
        return FLOAT64 if type == INT and not self.is_whole(expression) else type

    def _of_symbol(self, symbol: Symbol) -> Type | None:
        role = role_of(symbol)
        if role in (Role.INDEX, Role.ELAPSED, Role.GIVEN):
            return None
        if role is Role.TIME:
            return FLOAT64
        return self.real if is_draw(symbol) or role is Role.TOTAL else self.of_variable(symbol)
