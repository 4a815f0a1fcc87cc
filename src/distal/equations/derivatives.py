"""Symbolic derivatives of expressions made of the functions that SymPy cannot see into."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import sympy

from distal.equations import functions as fn

# Near 0 the closed forms cancel, so Taylor series take over. Highest power first.
_SERIES_BELOW = 0.2
_EXPREL_SLOPE = [k / math.factorial(k + 1) for k in range(12, 0, -1)]


def _exprel_slope(x: Any) -> Any:
    closed = (np.exp(x) * (x - 1) + 1) / x**2
    return np.where(abs(x) < _SERIES_BELOW, np.polyval(_EXPREL_SLOPE, x), closed)


def _bernoulli_slope(x: Any) -> Any:
    # Worked out at |x|, where nothing overflows, and reflected by B(-x) = B(x) + x.
    size = abs(x)
    value, square = size / np.expm1(size), x * x
    odd = 1 / 6 - square * (
        1 / 180 - square * (1 / 5040 - square * (1 / 151200 - square / 4790016))
    )
    slope = np.where(size < _SERIES_BELOW, size * odd - 0.5, value * ((1 - value) / size - 1))
    return np.where(x < 0, -1 - slope, slope)


exprel_slope = fn.define("exprel_slope", _exprel_slope)
bernoulli_slope = fn.define("bernoulli_slope", _bernoulli_slope)

_named = fn.OF_PURE_NUMBERS
_PARTIALS: dict[str, Callable[..., list[Any]]] = {
    "exp": lambda x: [fn.exp(x)],
    "expm1": lambda x: [fn.exp(x)],
    "exprel": lambda x: [exprel_slope(x)],
    "bernoulli": lambda x: [bernoulli_slope(x)],
    "log": lambda x: [1 / x],
    "log10": lambda x: [1 / (x * _named["log"](10))],
    "log1p": lambda x: [1 / (1 + x)],
    "sqrt": lambda x: [1 / (2 * fn.sqrt(x))],
    "sin": lambda x: [_named["cos"](x)],
    "cos": lambda x: [-_named["sin"](x)],
    "tan": lambda x: [_named["cos"](x) ** -2],
    "sinh": lambda x: [_named["cosh"](x)],
    "cosh": lambda x: [_named["sinh"](x)],
    "tanh": lambda x: [_named["cosh"](x) ** -2],
    "arcsin": lambda x: [1 / fn.sqrt(1 - x**2)],
    "arccos": lambda x: [-1 / fn.sqrt(1 - x**2)],
    "arctan": lambda x: [1 / (1 + x**2)],
    "absolute": lambda x: [fn.sign(x)],
    "quotient": lambda x, y: [1 / y, -x / y**2],
    "remainder": lambda x, y: [1, -fn.floor(fn.quotient(x, y))],
    "power": lambda x, y: [
        y * fn.power(x, y - 1),
        fn.select(fn.equal(x, 0), 0, fn.power(x, y) * _named["log"](x)),
    ],
}
_STEPS = ("floor", "ceil", "trunc", "sign", "poisson")


def differentiate(expression: sympy.Expr, symbol: sympy.Symbol) -> sympy.Expr:
    """The derivative. Steps and conditions count as flat, and a kink takes one side's slope."""

    @cache
    def slope(node: sympy.Expr) -> sympy.Expr:
        name = type(node).__name__
        if node.is_Atom or name in _STEPS or fn.is_condition(node):
            return sympy.Integer(node == symbol)
        slopes = [slope(argument) for argument in node.args]
        if all(inner == 0 for inner in slopes):
            return sympy.S.Zero
        # Choosing, unlike multiplying by 0, keeps a NaN on the unused side out of the result.
        if name == "select":
            return fn.select(node.args[0], *slopes[1:])
        if name in ("minimum", "maximum"):
            return fn.select(fn.equal(node, node.args[0]), *slopes)
        chain = zip(_partials(node), slopes, strict=True)
        return sympy.Add(*(_link(node, outer, inner) for outer, inner in chain if inner != 0))

    return slope(expression)


def _link(node: sympy.Expr, outer: sympy.Expr, inner: sympy.Expr) -> sympy.Expr:
    """A root is infinitely steep at 0, yet sqrt(max(x, 0)) is flat wherever x is negative."""
    if isinstance(node, fn.sqrt | fn.power) and inner.has(fn.select):
        return fn.select(fn.equal(inner, 0), 0, outer * inner)
    return outer * inner


def _partials(node: sympy.Expr) -> list[Any]:
    """The derivative with respect to each argument."""
    if node.is_Add:
        return [1] * len(node.args)
    if node.is_Mul:
        return [sympy.Mul(*node.args[:k], *node.args[k + 1 :]) for k in range(len(node.args))]
    if node.is_Pow:
        return [node.exp * node.base ** (node.exp - 1), 0]
    return _PARTIALS[type(node).__name__](*node.args)
