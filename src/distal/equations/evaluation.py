"""The value of an expression, for constants, initial values and reads between runs."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import sympy

Lookup = Callable[[sympy.Symbol], Any]


def evaluate(expression: sympy.Expr, lookup: Lookup, known: dict[Any, Any] | None = None) -> Any:
    """`lookup` gives each symbol's array. Calls that share `known` share their common parts."""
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
        if node.is_Mul:
            return product(node)
        if node.is_Pow:
            return value(node.base) ** float(node.exp)
        return node.numeric(*map(value, node.args))

    def product(node: sympy.Expr) -> Any:
        # Dividing last keeps 3 ms / 1000 equal to the literal 0.003.
        above = below = np.float64(1)
        for factor in node.args:
            if factor.is_Rational and max(abs(factor.p), factor.q) < 2**53:
                above, below = above * factor.p, below * factor.q
            elif factor.is_Pow and factor.exp.is_negative:
                below = below * value(factor.base) ** float(-factor.exp)
            else:
                above = above * value(factor)
        return above / below

    with np.errstate(all="ignore"):
        return value(expression)
