"""The value of an expression: as arrays for initial values and wiring, or as IR for constants."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import sympy

from distal.runtime import LONG

Lookup = Callable[[sympy.Symbol], Any]
Call = Callable[[sympy.Expr, Callable[[sympy.Expr], Any]], Any]
"""Gives the value of a function's call, and is told how to get those of its arguments."""


def _on_arrays(call: sympy.Expr, value: Callable[[sympy.Expr], Any]) -> Any:
    name, arguments = call.func.__name__, map(value, call.args)
    if name not in LONG:
        return call.numeric(*arguments)
    # Loaded here so that a model without such numbers is built without LLVM.
    from distal.codegen import over_arrays

    return over_arrays(name, *arguments)[()]


def evaluate(
    expression: sympy.Expr,
    lookup: Lookup,
    known: dict[Any, Any] | None = None,
    call: Call = _on_arrays,
) -> Any:
    """In float64, and the same on every processor. Calls that share `known` share common parts."""
    values = {} if known is None else known

    def value(node: sympy.Expr) -> Any:
        if node not in values:
            values[node] = compute(node)
        return values[node]

    def compute(node: sympy.Expr) -> Any:
        if node.is_Symbol:
            return lookup(node)
        if node.is_Number:
            return np.float64(node)
        if node.is_Add:
            return reduce(operator.add, map(value, node.args))
        if node.is_Mul or node.is_Pow:
            return product(node)
        return call(node, value)

    def product(node: sympy.Expr) -> Any:
        # Dividing last keeps 3 ms / 1000 equal to the literal 0.003.
        above, below = [], []
        for factor in sympy.Mul.make_args(node):
            if factor.is_Rational and max(abs(factor.p), factor.q) < 2**53:
                above += [np.float64(factor.p)] if factor.p != 1 else []
                below += [np.float64(factor.q)] if factor.q != 1 else []
            elif factor.is_Pow:
                power = _raised(value(factor.base), abs(int(factor.exp)))
                (below if factor.exp < 0 else above).append(power)
            else:
                above.append(value(factor))
        result = reduce(operator.mul, above or [np.float64(1)])
        return result / reduce(operator.mul, below) if below else result

    with np.errstate(all="ignore"):
        return value(expression)


def _raised(base: Any, exponent: int) -> Any:
    if exponent == 1:
        return base
    half = _raised(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half
