"""Turns expressions into IR.

Equal parts are computed once, constant parts are gathered so that each is one load, and products
are fused with the sums that they stand in.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, reduce
from typing import Protocol

import sympy
from sympy import Expr, Symbol

from distal import ir
from distal.compiler.generate.calls import LOGIC, called, cast
from distal.compiler.generate.exponentials import flattened, shared_exponentials
from distal.compiler.generate.precision import Types
from distal.compiler.model.symbols import finite, tainted
from distal.equations import Place, evaluate
from distal.equations import functions as fn
from distal.ir import BOOL, FLOAT64, INT, Node, Type
from distal.runtime import LONG

_WHOLE_OPERATIONS: dict[fn.Function, Callable[..., Node]] = {
    fn.absolute: abs,
    fn.minimum: ir.lesser,
    fn.maximum: ir.greater,
}


class Source(Protocol):
    """Where the values of symbols come from."""

    def load(self, symbol: Symbol, type: Type) -> Node: ...

    def constant(self, expression: Expr, type: Type) -> Node: ...


class Emitter:
    def __init__(self, types: Types, source: Source, expressions: Iterable[Expr] = ()) -> None:
        """Among the `expressions` that are announced here, exponentials can serve each other."""
        self.types, self._source, self._owner = types, source, types.names.owner
        self._known: dict[tuple[Expr, Type], Node] = {}
        self._cheaper = shared_exponentials(expressions, self._owner)

    def bind(self, local: Symbol, value: Node) -> None:
        self.types.found[local] = value.type
        self._known[local, value.type] = value

    def forget(self, changed: Place) -> None:
        self._known = {k: node for k, node in self._known.items() if changed not in _homes(k[0])}

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is computed within is not used afterwards."""
        known = dict(self._known)
        yield
        self._known = known

    def truth(self, condition: Expr) -> Node:
        if (key := (condition, BOOL)) not in self._known:
            self._known[key] = self._decide(fn.truth(condition))
        return self._known[key]

    def number(self, expression: Expr, type: Type | None = None) -> Node:
        own = self.types.of(expression)
        type = type or own or self.types.real
        if own is None:
            own = FLOAT64 if type == INT and not self.types.is_whole(expression) else type
        if (key := (expression, own)) not in self._known:
            self._known[key] = self._compute(expression, own)
        return cast(self._known[key], type)

    def _decide(self, condition: Expr) -> Node:
        if condition.func in LOGIC:
            return LOGIC[condition.func](*map(self.truth, condition.args))
        type = self.types.common(*condition.args)
        if type is None:
            type = FLOAT64 if self._owner(condition) else self.types.real
        elif type == INT and condition.func in (finite, fn.negligible):
            type = FLOAT64
        return called(condition.func, *(self.number(each, type) for each in condition.args))

    def _compute(self, expression: Expr, type: Type) -> Node:
        if expression.is_Number:
            return ir.constant(expression, type)
        if self._owner(expression):
            if _is_simple_number(expression):
                return ir.constant(evaluate(expression, float), type)
            return self._source.constant(expression, type)
        if expression.is_Symbol:
            return self._source.load(expression, type)
        if fn.is_condition(expression):
            return ir.select(self.truth(expression), ir.constant(1, type), 0)
        if expression.func is fn.select:
            a, b = (self.number(each, type) for each in expression.args[1:])
            return ir.select(self.truth(expression.args[0]), a, b)
        if expression in self._cheaper:
            return self.number(self._cheaper[expression], type)
        if expression.is_Pow and expression.exp > 0:
            half = self.number(expression.base ** (expression.exp // 2), type)
            square = half * half
            return square * self.number(expression.base, type) if expression.exp % 2 else square
        if type == INT:
            return self._whole(expression)
        if expression.is_Add:
            return self._sum(expression.args, type)
        if expression.is_Mul or expression.is_Pow:
            factors, divisor = self._factors(expression)
            product = self._product(factors, type)
            return product if divisor == 1 else product / self.number(divisor, type)
        return cast(self._call(expression, type), type)

    def _whole(self, expression: Expr) -> Node:
        func, args = expression.func, expression.args
        if func is fn.floor and args[0].func is fn.quotient:
            return ir.apply("floored_quotient", *(self.number(each, INT) for each in args[0].args))
        operands = [self.number(each, INT) for each in args]
        if expression.is_Add or expression.is_Mul:
            return reduce(operator.add if expression.is_Add else operator.mul, operands)
        if func is fn.remainder:
            return ir.apply("remainder", *operands)
        return _WHOLE_OPERATIONS[func](*operands) if func in _WHOLE_OPERATIONS else operands[0]

    def _call(self, call: Expr, type: Type) -> Node:
        if call.func is not tainted:
            type = self.types.common(*call.args) or type
            type = FLOAT64 if type == INT else type
        if call.func in (fn.exp, fn.bernoulli):
            exponent = self.number(flattened(call.args[0], self._owner), type)
            if (power := fn.exp(call.args[0])) in self._cheaper:
                return ir.apply("bernoulli_given", exponent, self.number(power, type))
            return called(call.func, exponent)
        numbers = [self.number(each, type) for each in call.args]
        if call.func is fn.power and call.args[1].is_Rational and call.args[1].q > 2:
            return ir.apply("real_power", *numbers)
        return called(call.func, *numbers)

    def _gather(self, parts: Iterable[Expr], join: fn.Function) -> tuple[list[Expr], list[Expr]]:
        """The constant parts, joined into one for each owner, and the varying ones."""
        owned: dict[tuple[str, str] | None, list[Expr]] = {}
        for part in parts:
            owned.setdefault(self._owner(part), []).append(part)
        varying, free = owned.pop(None, []), owned.pop(("", ""), [])
        first, *others = list(owned.values()) or [[]]
        return [join(*group) for group in (free + first, *others) if group], varying

    def _factors(self, term: Expr) -> tuple[list[Expr], Expr]:
        """Factors to multiply, the constant ones first, and one divisor."""
        constant, varying = self._gather(sympy.Mul.make_args(term), sympy.Mul)
        if len(constant) == 1 and constant[0].is_number:
            for place, part in enumerate(varying):
                # This sum multiplies by a number anyway, so it can take in another for nothing.
                if part.is_Add and all(map(_has_number, part.args)):
                    varying[place] = sympy.Add(*(constant[0] * each for each in part.args))
                    constant = []
                    break
        below = [part for part in varying if part.is_Pow and part.exp < 0]
        above = [part for part in varying if part not in below]
        return constant + above, sympy.Mul(*(1 / part for part in below))

    def _product(self, factors: Sequence[Expr], type: Type) -> Node:
        if factors and factors[0] == -1:
            return -self._product(factors[1:], type)
        return reduce(operator.mul, [self.number(each, type) for each in factors or [sympy.S.One]])

    def _sum(self, terms: Sequence[Expr], type: Type) -> Node:
        plain, varying = self._gather(terms, sympy.Add)
        products = []
        for term in varying:
            factors, divisor = self._factors(term)
            if divisor == 1 and len([factor for factor in factors if factor != -1]) > 1:
                products.append(factors)
            else:
                plain.append(term)
        if plain:
            total = reduce(operator.add, [self.number(term, type) for term in plain])
        else:
            total = self._product(products.pop(), type)
        for *others, last in products:
            total = ir.fma(self._product(others, type), self.number(last, type), total)
        return total


def _has_number(term: Expr) -> bool:
    return bool(term.is_number or abs(term.as_coeff_Mul()[0]) != 1)


def _is_simple_number(expression: Expr) -> bool:
    """Whether it can be worked out now, without compiling a function of the runtime for it."""
    if expression.is_Symbol or expression.func.__name__ in LONG:
        return False
    return all(map(_is_simple_number, expression.args))


@lru_cache(maxsize=2**14)
def _homes(expression: Expr) -> frozenset[Place]:
    if expression.is_Symbol:
        return frozenset([Place.of(expression).home])
    return frozenset().union(*map(_homes, expression.args))
