"""Finds narrow features of a rate that a step could jump without seeing them.

A pump's rate, x/(K + x), is the same on both sides of its pole. So is x**2/(K**2 + x**2) on both
sides of its notch. A step that lands beyond one looks accurate, and is on the wrong branch.
"""

from collections.abc import Iterator

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.linear import Rates
from distal.equations import functions as fn


def sides_of_barriers(rates: Rates) -> list[Expr]:
    """Each is positive on one side of a barrier, negative on the other, and 0 within it."""
    found = (side for v, rate in rates.items() for side in _sides(v, rate) if side.has(v))
    return list(dict.fromkeys(found))


def _sides(variable: Symbol, rate: Expr) -> Iterator[Expr]:
    for node in sympy.preorder_traversal(rate):
        if not (node.is_Pow and node.exp.is_negative):
            continue
        # A quotient that is guarded against 0/0 has its own denominator last.
        below = node.base.args[2] if node.base.func is fn.select else node.base
        if not _is_algebraic(variable, below):
            continue
        yield below
        for part in sympy.preorder_traversal(below):
            if part.func in (fn.power, fn.absolute) or (part.is_Pow and part.exp > 0):
                floor = below.xreplace({part: sympy.S.Zero})
                if not floor.has(sympy.zoo, sympy.nan):
                    is_outside = fn.less(2 * fn.absolute(floor), fn.absolute(below))
                    yield fn.select(is_outside, part.args[0], 0)


def _is_algebraic(variable: Symbol, expression: Expr) -> bool:
    """A denominator such as 1 + exp(x) has no such feature, and 1 - exp(x) a removable one."""
    calls = expression.atoms(fn.exp, fn.expm1, fn.exprel, fn.bernoulli, fn.select)
    return not any(call.has(variable) for call in calls)
