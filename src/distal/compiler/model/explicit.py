"""Explicit Runge-Kutta methods: those that a model can name, and the default's quick try."""

from collections.abc import Iterator, Set

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.barriers import sides_of_barriers
from distal.compiler.model.block import Block
from distal.compiler.model.doubts import Doubt, Step, without_jumps
from distal.compiler.model.linear import Rates
from distal.compiler.model.symbols import END, MIDDLE, START, any_of
from distal.equations import DT, TIME, differentiate, split_linear
from distal.equations import functions as fn

_HALF = sympy.S.Half
_TIMES = {0: START, _HALF: MIDDLE, 1: END}
# A slope near 0 is all rounding. A turn that moves a variable by a smaller share proves nothing.
_ROUNDING = sympy.Rational(1, 2**20)
# For each stage its fraction of the step, taken along the slope before it, and its weight.
STAGES = {
    "euler": [(0, 1)],
    "heun": [(0, _HALF), (1, _HALF)],
    "rk4": [(c, sympy.Rational(1, n)) for c, n in ((0, 6), (_HALF, 3), (_HALF, 3), (1, 6))],
}


def _stages(block: Block, rates: Rates, method: str) -> Iterator[tuple[Rates, Rates]]:
    """The point and the slopes of each."""
    slopes: Rates = {}
    for fraction, _ in STAGES[method]:
        moved = {v: v + fraction * DT * slope for v, slope in slopes.items()}
        point = {v: block.let(block.names.bounded(v, value)) for v, value in moved.items()}
        point[TIME] = _TIMES[fraction]
        slopes = {v: block.let(rate.xreplace(point)) for v, rate in rates.items()}
        yield point, slopes


def runge_kutta(block: Block, rates: Rates, method: str) -> dict[Symbol, Expr]:
    stages = list(zip(STAGES[method], _stages(block, rates, method), strict=True))
    return {v: v + DT * sum(weight * k[v] for (_, weight), (_, k) in stages) for v in rates}


def guarded_heun(block: Block, rates: Rates, cutoff: Expr | None) -> Step:
    """Where `cutoff` holds, the cell is about to be reset, and its equations may be senseless."""
    # A pulse that starts and ends on the grid then fills whole steps.
    rates = {v: rate.xreplace({TIME: MIDDLE}) for v, rate in rates.items()}
    (_, first), (guess, second) = _stages(block, rates, "heun")
    ends = {v: v + DT * (first[v] + second[v]) / 2 for v in rates}
    runaways = set() if cutoff is None else cutoff.free_symbols & rates.keys()
    if cutoff is not None and runaways:
        # Beyond the cutoff of an exponential or quadratic cell, the slopes are astronomical, and
        # would wreck the variables that are not reset. The guess, an Euler step, is beyond it too.
        ends = {v: fn.select(cutoff.xreplace(guess), guess[v], end) for v, end in ends.items()}

    stiff = _is_stiff(rates, runaways)
    if all(split_linear(rate, rates.keys()) for rate in rates.values()):
        return Step(ends, {}, [Doubt(stiff, stiff)])
    # The step may also run into a stiff region, or jump across one.
    bends = any_of(fn.less(fn.absolute(first[v]), fn.absolute(second[v] - first[v])) for v in rates)
    proofs = [stiff.xreplace(guess)]
    for v, rate in rates.items():
        moved = without_jumps(block, rate, rates.keys()).xreplace({v: guess[v]})
        turn = (moved - first[v]) * fn.sign(first[v])
        allowed = fn.absolute(first[v]) + _ROUNDING / DT * fn.absolute(v)
        proofs.append(fn.less(allowed, -turn if v in runaways else fn.absolute(turn)))
    proof = any_of(proofs)
    if cutoff is not None and runaways:
        proof = fn.both(proof, fn.negation(cutoff.xreplace(guess)))
    leaps = any_of(fn.less(side * side.xreplace(guess), 0) for side in sides_of_barriers(rates))
    return Step(ends, {}, [Doubt(stiff, stiff), Doubt(bends, proof), Doubt(leaps, leaps)])


def _is_stiff(rates: Rates, runaways: Set[Symbol]) -> Expr:
    """Whether anything may change e-fold within a step, or ring faster than a radian a step.

    It takes each variable's own rate, and its loops with one other variable, so units play no part.
    The upstroke of a variable that is about to be reset does not count.
    """
    tests = []
    for v, rate in rates.items():
        own = DT * differentiate(rate, v)
        # How far the variable's own rate is from the limit. Its loops may use that up.
        room = 1 + fn.minimum(own, 0) if v in runaways else 1 - fn.absolute(own)
        partners = [u for u in rates if u != v and rate.has(u) and rates[u].has(v)]
        gains = (DT**2 * differentiate(rate, u) * differentiate(rates[u], v) for u in partners)
        if partners:
            tests.append(fn.less(room * fn.absolute(room), sum(map(fn.absolute, gains))))
        elif own != 0:
            tests.append(fn.less(own, -1) if v in runaways else fn.less(1, fn.absolute(own)))
    return any_of(tests)
