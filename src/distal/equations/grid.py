"""Comparisons and roundings that are exact for times on the step grid.

0.1 ms is no binary fraction, so t % (10*ms) can be just under 10 ms where it should be 0. Wherever
the answer would jump, times that differ by a tiny part of a step therefore count as equal.
"""

from collections.abc import Callable

import sympy
from sympy import Expr, Symbol

from distal.equations import functions as fn
from distal.equations.places import DT, Role, role_of

# Far above the rounding of the latest time that a clock can show, and far below half a step.
_SAME_TIME = DT / 2**14
_SAME_NUMBER = sympy.Rational(1, 2**46)

PerSecond = Callable[[Symbol], Expr | None]
"""For a symbol that holds a time which changes: a second, in its unit."""


class Grid:
    def __init__(self, per_second: PerSecond | None = None) -> None:
        """Without `per_second` there is no grid, as in the analyses."""
        self._per_second = per_second

    def less(self, a: Expr, b: Expr) -> Expr:
        return fn.less(*self._apart(a, b, -1))

    def at_most(self, a: Expr, b: Expr) -> Expr:
        return fn.at_most(*self._apart(a, b, 1))

    def equal(self, a: Expr, b: Expr) -> Expr:
        if self.slack(a) == self.slack(b) == 0 and not self._counts_steps(a, b):
            return fn.equal(a, b)
        return fn.both(self.at_most(a, b), self.at_most(b, a))

    def sign(self, x: Expr) -> Expr:
        return fn.sign(self._zero_within(x, _SAME_TIME * self.slack(x)))

    def rounded(self, function: fn.Function, x: Expr) -> Expr:
        """`function` is floor, ceil or trunc."""
        direction = {fn.floor: 1, fn.ceil: -1}.get(function) or fn.sign(x)
        return function(x + direction * self._margin(x))

    def remainder(self, x: Expr, y: Expr) -> Expr:
        ratio = fn.quotient(x, y)
        if (margin := self._margin(ratio)) == 0:
            return fn.remainder(x, y)
        return self._zero_within(x - y * fn.floor(ratio + margin), margin * _size(y))

    def slack(self, node: Expr) -> Expr:
        """How far the value moves if each time in it is a second out. Only arithmetic counts."""
        if self._per_second is None or node.is_Number:
            return sympy.S.Zero
        if node.is_Symbol:
            return self._per_second(node) or sympy.S.Zero
        if node.is_Add or node.func in (fn.absolute, fn.minimum, fn.maximum):
            return sympy.Add(*map(self.slack, node.args))
        if node.is_Mul:
            moving = ((factor, self.slack(factor)) for factor in node.args)
            return sympy.Add(*(_size(node / f) * slack for f, slack in moving if slack != 0))
        if node.func is fn.select:
            return self.slack(node.args[1]) + self.slack(node.args[2])
        if node.func is fn.quotient and (slack := self.slack(node.args[0])) != 0:
            return slack / _size(node.args[1])
        if node.is_Pow and node.exp > 0 and (slack := self.slack(node.base)) != 0:
            return _size(node.exp * node.base ** (node.exp - 1)) * slack
        return sympy.S.Zero

    def _margin(self, x: Expr) -> Expr:
        """A ratio such as delay/dt holds no clock, and can still fall just short."""
        if (slack := self.slack(x)) == 0 and self._per_second and x.has(DT):
            return _SAME_NUMBER * _size(x)
        return _SAME_TIME * slack

    def _apart(self, a: Expr, b: Expr, direction: int) -> tuple[Expr, Expr]:
        """With b raised by the margin. A number stays as it is, so that `until` can lift it out."""
        if (slack := self.slack(a) + self.slack(b)) != 0:
            margin = direction * _SAME_TIME * slack
        elif self._counts_steps(a, b):
            margin = direction * _SAME_NUMBER * _size(a if b.is_number else b)
        else:
            return a, b
        return (a - margin, b) if b.is_number else (a, b + margin)

    def _counts_steps(self, a: Expr, b: Expr) -> bool:
        """As in n*dt <= width, which holds no clock. A random number is never on the grid."""
        roles = set(map(role_of, a.free_symbols | b.free_symbols))
        is_random = not roles.isdisjoint((Role.UNIFORM, Role.NORMAL))
        return bool(self._per_second and (a.has(DT) or b.has(DT)) and not is_random)

    @staticmethod
    def _zero_within(x: Expr, margin: Expr) -> Expr:
        return x if margin == 0 else fn.select(fn.at_most(fn.absolute(x), margin), 0, x)


def _size(expression: Expr) -> Expr:
    number, rest = expression.as_coeff_Mul()
    return abs(number) * (1 if rest == 1 else fn.absolute(rest))
