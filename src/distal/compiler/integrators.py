"""Integration methods. Each turns rates of change into the values after one step.

Outside the exact method, white noise is a forcing that is fixed for the step, with its factor
taken at the step's start. That makes every method converge to the Ito solution.
"""

from collections.abc import Callable, Collection
from functools import partial

import sympy
from sympy import Expr, Symbol

from distal.compiler.block import Block
from distal.compiler.linear import LinearSystem, Rates, noises_in, normal_for
from distal.compiler.names import END, MIDDLE, START, is_refractory, ordered
from distal.equations import DT, TIME, Place, split_linear
from distal.equations import functions as fn

Values = dict[Symbol, Expr]
_HALF = sympy.S.Half
_TIMES = {0: START, _HALF: MIDDLE, 1: END}
# For each stage its fraction of the step, taken along the slope before it, and its weight.
_STAGES = {
    "euler": [(0, 1)],
    "heun": [(0, _HALF), (1, _HALF)],
    "rk4": [(c, sympy.Rational(1, n)) for c, n in ((0, 6), (_HALF, 3), (_HALF, 3), (1, 6))],
}


def integrate(
    block: Block, group: str, rates: Rates, method: str | None, cutoff: Expr | None = None
) -> str:
    """Advance the variables in `block.values`, and say how.

    Where `cutoff` holds, the cell is about to be reset, and its equations need not make sense.
    """
    refractory = is_refractory(group)
    held = [variable for variable in rates if block.names.is_held(variable)]
    is_constant = partial(block.names.constant_in, group)
    results: Values = {}
    methods = []
    while method is None and (exact := _exact(block, rates, is_constant, held, refractory)):
        methods.append(f"exact for {_listed(exact)}")
        results |= exact
        means = {
            v: block.let((v + block.names.bounded(v, value)) / 2) for v, value in exact.items()
        }
        rates = {v: rate.xreplace(means) for v, rate in rates.items() if v not in exact}
    if rates:
        rates = {v: _with_frozen_noise(block, rate) for v, rate in rates.items()}
        rates = {v: fn.select(refractory, 0, r) if v in held else r for v, r in rates.items()}
        if method is None and all(split_linear(rate, {v}) for v, rate in rates.items()):
            methods.append(f"second-order exponential splitting for {_listed(rates)}")
            results |= _splitting(block, rates)
        else:
            methods.append(f"{method or 'heun'} for {_listed(rates)}")
            results |= _runge_kutta(block, rates, method or "heun", None if method else cutoff)
    block.values |= {v: block.let(block.names.bounded(v, value)) for v, value in results.items()}
    return ", then ".join(methods) or "no differential equations"


def _listed(variables: Collection[Symbol]) -> str:
    return " ".join(Place.of(variable).name for variable in variables)


def _exact(
    block: Block,
    rates: Rates,
    is_constant: Callable[[Expr], bool],
    held: list[Symbol],
    refractory: Expr,
) -> Values:
    def advance(system: LinearSystem) -> Values:
        inputs = {v: value.xreplace({TIME: MIDDLE}) for v, value in system.inputs.items()}
        return {variable: system.step(variable, inputs) for variable in system.coupling}

    clipped = {
        variable for variable in rates if block.names.bounded(variable, variable) != variable
    }
    free = advance(LinearSystem.within(rates, is_constant, clipped))
    resting = advance(
        LinearSystem.within({v: rates[v] for v in free if v not in held}, is_constant)
    )
    return {
        v: block.let(x if resting.get(v) == x else fn.select(refractory, resting.get(v, v), x))
        for v, x in free.items()
    }


def _with_frozen_noise(block: Block, rate: Expr) -> Expr:
    linear = split_linear(rate, noises_in(rate))
    assert linear is not None
    factors, drift = linear
    forcing = sympy.Add(*(factors[n] / fn.sqrt(DT) * normal_for(n) for n in ordered(factors)))
    return drift + block.let(forcing.xreplace({TIME: START}))


def _runge_kutta(block: Block, rates: Rates, method: str, cutoff: Expr | None) -> Values:
    slopes: Values = {}
    bounded = block.names.bounded
    totals = dict.fromkeys(rates, sympy.S.Zero)
    for fraction, weight in _STAGES[method]:
        point = {v: block.let(bounded(v, v + fraction * DT * slope)) for v, slope in slopes.items()}
        point[TIME] = _TIMES[fraction]
        slopes = {v: block.let(rate.xreplace(point)) for v, rate in rates.items()}
        totals = {v: total + weight * slopes[v] for v, total in totals.items()}
    if cutoff is None or not cutoff.free_symbols & rates.keys():
        return {v: v + DT * total for v, total in totals.items()}
    # Beyond the cutoff of an exponential or quadratic cell, the slopes are astronomical, and would
    # wreck the variables that are not reset. Heun's predictor, an Euler step, has crossed it too.
    beyond = cutoff.xreplace(point)
    return {v: fn.select(beyond, point[v], v + DT * total) for v, total in totals.items()}


def _splitting(block: Block, rates: Rates) -> Values:
    """Strang splitting of equations that are each linear in their own variable.

    With the others held, each has an exact solution, which is stable however stiff it is.
    """
    classes: list[list[Symbol]] = []
    for v in rates:
        apart = (c for c in classes if not any(rates[v].has(o) or rates[o].has(v) for o in c))
        if (members := next(apart, None)) is None:
            classes.append(members := [])
        members.append(v)
    # The class in the middle is evaluated once and the others twice, so the dearest goes there.
    classes.sort(key=lambda members: sum(sympy.count_ops(rates[v]) for v in members))
    halves = [(members, DT / 2) for members in classes[:-1]]
    point: Values = {TIME: MIDDLE}
    for members, step in [*halves, (classes[-1], DT), *reversed(halves)]:
        for v in members:
            linear = split_linear(rates[v], {v})
            assert linear is not None
            growth = step * linear[0].get(v, sympy.S.Zero).xreplace(point)
            damping = 1 if growth == 0 else fn.exprel(growth)
            change = step * damping * rates[v].xreplace(point)
            point[v] = block.let(block.names.bounded(v, point.get(v, v) + change))
    return {v: point[v] for v in rates}
