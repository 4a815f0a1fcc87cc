"""Finds the parts of an expression that are linear in given symbols."""

from collections.abc import Set

import sympy

from distal.equations import functions as fn

Linear = tuple[dict[sympy.Symbol, sympy.Expr], sympy.Expr]


def split_linear(expression: sympy.Expr, symbols: Set[sympy.Symbol]) -> Linear | None:
    """Coefficients and a remainder, all free of `symbols`; None if there is no such form.

    Nothing is expanded, so the parts keep the shape, and the cost, of what was typed.
    """
    if not expression.free_symbols & symbols:
        return {}, expression
    if expression.is_Symbol:
        return {expression: sympy.S.One}, sympy.S.Zero
    involved = [part for part in expression.args if part.free_symbols & symbols]
    if expression.is_Mul and len(involved) == 1:
        factor = sympy.Mul(*(part for part in expression.args if part is not involved[0]))
        return _combine(lambda part: factor * part, involved, symbols)
    if expression.is_Add:
        return _combine(sympy.Add, expression.args, symbols)
    if isinstance(expression, fn.select) and expression.args[0] not in involved:
        condition, *branches = expression.args
        return _combine(lambda a, b: a if a == b else fn.select(condition, a, b), branches, symbols)
    return None


def _combine(
    operation: fn.Function, operands: list[sympy.Expr], symbols: Set[sympy.Symbol]
) -> Linear | None:
    parts = [part for operand in operands if (part := split_linear(operand, symbols))]
    if len(parts) < len(operands):
        return None
    found = dict.fromkeys(symbol for coefficients, _ in parts for symbol in coefficients)
    return (
        {s: operation(*(c.get(s, sympy.S.Zero) for c, _ in parts)) for s in found},
        operation(*(remainder for _, remainder in parts)),
    )
