"""Removes the 0/0 from rates typed as books print them, such as x / (1 - exp(-x))."""

from functools import lru_cache

import sympy

from distal.equations import functions as fn
from distal.equations.derivatives import differentiate

# Cancelling takes time that grows quickly with size; rate functions are far smaller than this.
_LARGEST_FACTOR = 80
_WITH_ROOTS = "exp expm1 log log1p sin cos tan sinh cosh tanh arcsin arctan"
_CAN_CANCEL = tuple(fn.OF_PURE_NUMBERS[name] for name in _WITH_ROOTS.split())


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


@lru_cache(maxsize=4096)
def guard_quotients(expression: sympy.Expr, parameters: frozenset[sympy.Symbol]) -> sympy.Expr:
    """Use l'Hopital's rule wherever, as the step runs, both parts of a quotient turn out to be 0.

    This is for what `remove_singularities` cannot see, as in (A + B*v)/(C + exp((v + D)/F)).
    """
    if not expression.has(*_CAN_CANCEL):
        return expression
    rebuilt = expression.func(*(guard_quotients(part, parameters) for part in expression.args))
    if not rebuilt.is_Mul:
        return rebuilt
    for below in (f.base for f in rebuilt.args if f.is_Pow and f.exp == -1):
        variables = below.free_symbols - parameters
        # A factor with another variable, as in (m_inf - m)/tau, has no fixed root to share.
        factors = [f for f in rebuilt.args if f.free_symbols - parameters <= variables]
        for x in sorted(variables, key=str):
            above = sympy.Mul(*(f for f in factors if f.has(x) and _can_vanish(f)))
            parts = (below, *sympy.Mul.make_args(above))
            if above != 1 and _can_vanish(below) and any(map(_is_transcendental, parts)):
                return rebuilt / above * below * _with_limit(above, below, x)
    return rebuilt


def _can_vanish(factor: sympy.Expr) -> bool:
    if factor.is_Add:
        # A sigmoid's 1 + exp(u) cannot.
        signs = {number > 0 for number, _ in map(sympy.Expr.as_coeff_Mul, factor.args)}
        rests = (term.as_coeff_Mul()[1] for term in factor.args)
        return len(signs) > 1 or not all(rest == 1 or isinstance(rest, fn.exp) for rest in rests)
    return bool(factor.is_Symbol or (factor.func in _CAN_CANCEL and factor.func is not fn.exp))


def _is_transcendental(factor: sympy.Expr) -> bool:
    terms = sympy.Add.make_args(factor)
    return any(part.func in _CAN_CANCEL for term in terms for part in sympy.Mul.make_args(term))


def _with_limit(above: sympy.Expr, below: sympy.Expr, x: sympy.Symbol) -> sympy.Expr:
    slope_above, slope_below = differentiate(above, x), differentiate(below, x)
    # What the part with x cancels against sets the size of the rounding error.
    scale = sympy.Add(*(term for term in sympy.Add.make_args(below) if not term.has(x)))
    same_root = fn.negligible(above * slope_below, 4 * scale * slope_above)
    at_root = fn.both(fn.negligible(below, scale), same_root)
    return fn.select(at_root, slope_above, above) / fn.select(at_root, slope_below, below)
