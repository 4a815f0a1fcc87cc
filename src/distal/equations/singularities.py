"""Removes the 0/0 from rates typed as books print them, such as x / (1 - exp(-x))."""

from functools import lru_cache

import sympy

from distal.equations import functions as fn

# Cancelling takes time that grows quickly with size; rate functions are far smaller than this.
_LARGEST_FACTOR = 80


@lru_cache(maxsize=4096)
def remove_singularities(expression: sympy.Expr) -> sympy.Expr:
    """Rewrite f / (exp(u) - 1) as (f / u) * bernoulli(u) wherever f cancels against u."""
    if not expression.has(fn.exp, fn.expm1, fn.exprel):
        return expression
    if expression.is_Pow and expression.exp == -1 and isinstance(expression.base, fn.exprel):
        return fn.bernoulli(remove_singularities(expression.base.args[0]))
    rebuilt = expression.func(*map(remove_singularities, expression.args))
    return _rewrite_product(rebuilt) if rebuilt.is_Mul else rebuilt


def _rewrite_product(product: sympy.Expr) -> sympy.Expr:
    for factor in product.args:
        base, exponent = factor.as_base_exp()
        if (found := _as_expm1(base)) is None:
            continue
        (scale, argument), side = found, sympy.sign(exponent)
        # Either way up, the rest must hold the opposite power of the argument.
        rest = _cancel((product / base**side) ** -side, argument)
        if rest is not None:
            smooth = fn.bernoulli(argument) / scale if side < 0 else fn.exprel(argument) * scale
            result = rest**-side * smooth
            return _rewrite_product(result) if result.is_Mul else result
    return product


def _as_expm1(expression: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr] | None:
    """(c, u) if the expression is c * (exp(u) - 1)."""
    if isinstance(expression, fn.expm1):
        return sympy.S.One, expression.args[0]
    if not expression.is_Add or len(expression.args) != 2:
        return None
    other, term = sorted(expression.args, key=lambda part: part.has(fn.exp))
    powers = [factor.as_base_exp() for factor in sympy.Mul.make_args(-term / other)]
    if all(isinstance(base, fn.exp) for base, _ in powers):
        return -other, sympy.Add(*(n * base.args[0] for base, n in powers))
    return None


def _cancel(product: sympy.Expr, argument: sympy.Expr) -> sympy.Expr | None:
    """product / argument, if one of the argument's factors divides one of the product's."""
    for part in sympy.Mul.make_args(sympy.factor_terms(argument)):
        if part.is_number or (part.is_Pow and part.exp.is_negative):
            continue
        for factor in sympy.Mul.make_args(product):
            base, exponent = factor.as_base_exp()
            if exponent < 0 or not part.free_symbols <= base.free_symbols:
                continue
            ratio = base / part
            if base.is_Add and sympy.count_ops(base) <= _LARGEST_FACTOR:
                ratio = sympy.cancel(ratio)
            if not sympy.denom(ratio).free_symbols & sympy.numer(part).free_symbols:
                others = _cancel(product / factor, sympy.factor_terms(argument) / part)
                if others is None:
                    others = product / factor * part / sympy.factor_terms(argument)
                return ratio * base ** (exponent - 1) * others
    return None
