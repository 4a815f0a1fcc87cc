"""Finds out whether equations conserve a weighted sum of their variables."""

import hashlib
from collections.abc import Mapping
from functools import cache

from sympy import Expr, Symbol

_PRIME = 2**61 - 1


def conserves_a_sum(rates: Mapping[Symbol, Expr]) -> bool:
    """Whether some weighted sum of the rates is 0 for all values of the variables.

    The rates are evaluated at scattered points, modulo a prime so that nothing rounds or overflows.
    A function counts as an arbitrary one of its arguments.
    """
    rows = [
        [_value(rate, k, frozenset(rates)) for k in range(len(rates))] for rate in rates.values()
    ]
    for number, row in enumerate(rows):
        column = next((k for k, value in enumerate(row) if value), None)
        if column is None:
            return True
        inverse = pow(row[column], -1, _PRIME)
        for other in rows[number + 1 :]:
            factor = other[column] * inverse
            other[:] = [(a - factor * b) % _PRIME for a, b in zip(other, row, strict=True)]
    return False


def _scattered(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) % _PRIME


def _value(expression: Expr, point: int, variables: frozenset[Symbol]) -> int:
    @cache
    def value(node: Expr) -> int:
        if node.is_Symbol:
            return _scattered(node.name, point if node in variables else None)
        if node.is_Rational:
            return int(node.p * pow(node.q, -1, _PRIME) % _PRIME)
        if node.is_Pow:
            return pow(value(node.base), int(node.exp) % (_PRIME - 1), _PRIME)
        parts = list(map(value, node.args))
        if node.is_Add:
            return sum(parts) % _PRIME
        if not node.is_Mul:
            return _scattered(node.func.__name__, parts)
        product = 1
        for part in parts:
            product = product * part % _PRIME
        return product

    return value(expression)
