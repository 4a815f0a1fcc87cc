"""Cheaper exponentials. Five of the six in Hodgkin-Huxley, for example, are powers of one."""

from collections.abc import Callable, Iterable, Iterator

import sympy

from distal.equations import functions as fn

# Each doubling of the power doubles the rounding error, and a large shift could overflow early.
_LARGEST_POWER, _LARGEST_SHIFT = 8, 12


def shared_exponentials(
    expressions: Iterable[sympy.Expr], is_constant: Callable[[sympy.Expr], object]
) -> dict[sympy.Expr, sympy.Expr]:
    """A cheaper equal for each exp(u) that is a constant times a power of another."""
    found = {call.args[0] for e in expressions for call in e.atoms(fn.exp, fn.bernoulli)}
    varying = sorted((u for u in found if not is_constant(u)), key=sympy.default_sort_key)
    parts = {u: _slope_and_rest(u) for u in varying}
    bases: list[sympy.Expr] = []
    cheaper = {}
    for u in sorted(varying, key=lambda u: abs(parts[u][0])):
        for base in bases:
            n = parts[u][0] / parts[base][0]
            if parts[u][1] == parts[base][1] and n.is_Integer and abs(n) <= _LARGEST_POWER:
                shift = u.as_coeff_Add()[0] - n * base.as_coeff_Add()[0]
                if abs(shift) <= _LARGEST_SHIFT:
                    cheaper[fn.exp(u)] = (fn.exp(shift) if shift else 1) * fn.exp(base) ** n
                    break
        else:
            bases.append(u)
    return cheaper


def flattened(exponent: sympy.Expr, is_constant: Callable[[sympy.Expr], object]) -> sympy.Expr:
    """A chain of gains and offsets, such as a (b (x + y) - c), as one product for each variable.

    That keeps the absolute error, which is all that matters in an exponent, but not the relative.
    """
    products = 0

    def terms(node: sympy.Expr, gain: sympy.Expr) -> Iterator[tuple[sympy.Expr, sympy.Expr]]:
        nonlocal products
        for term in sympy.Add.make_args(node):
            factors = sympy.Mul.make_args(term)
            scale = sympy.Mul(*filter(is_constant, factors))
            rest = sympy.Mul(*(factor for factor in factors if not is_constant(factor)))
            products += rest != 1 and scale not in (1, -1)
            yield from terms(rest, gain * scale) if rest.is_Add else [(rest, gain * scale)]

    gains: dict[sympy.Expr, sympy.Expr] = {}
    for variable, gain in terms(exponent, sympy.S.One):
        gains[variable] = gains.get(variable, 0) + gain
    # A slope of 0 makes a sigmoid a step, but would leave infinities of both signs to be added.
    divides = any(power.exp.is_negative for g in gains.values() for power in g.atoms(sympy.Pow))
    saves = products > len(gains.keys() - {sympy.S.One})
    if divides or not saves or not all(map(is_constant, gains.values())):
        return exponent
    return sympy.Add(*(gain * variable for variable, gain in gains.items()))


def _slope_and_rest(argument: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """(a, x) with the argument equal to a x plus a number, and x scaled in one standard way."""
    slope, rest = argument.as_coeff_Add()[1].as_content_primitive()
    return (-slope, -rest) if rest.could_extract_minus_sign() else (slope, rest)
