"""What a quick method hands back, and the stiff step that replaces it where it is in doubt."""

from collections.abc import Callable, Mapping, Sequence, Set
from typing import NamedTuple

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.barriers import sides_of_barriers
from distal.compiler.model.block import Block
from distal.compiler.model.linear import Rates
from distal.compiler.model.statements import Refine
from distal.compiler.model.symbols import MIDDLE, NEVER, START, any_of
from distal.equations import DT, TIME, differentiate
from distal.equations import functions as fn

_JUMPS = (fn.less, fn.at_most, fn.equal, fn.floor, fn.ceil, fn.trunc, fn.sign)


class Doubt(NamedTuple):
    suspicion: Expr
    """That the step may be unsafe. It is cheap enough to test at every step."""
    proof: Expr
    """The full test, which is made only where the suspicion holds."""


class Step(NamedTuple):
    ends: Mapping[Symbol, Expr]
    means: Mapping[Symbol, Expr]
    """Over the step, where the method knows better than the mean of the two ends."""
    doubts: Sequence[Doubt]


def with_jumps(expression: Expr, replaced: Callable[[Expr], Expr]) -> Expr:
    """With each condition and rounding replaced."""
    if expression.func in _JUMPS:
        return replaced(expression)
    if not expression.has(*_JUMPS):
        return expression
    return expression.func(*(with_jumps(part, replaced) for part in expression.args))


def without_jumps(block: Block, rate: Expr, variables: Set[Symbol]) -> Expr:
    """With its conditions and roundings kept as they are at the step's start."""

    def kept(jump: Expr) -> Expr:
        if jump.free_symbols.isdisjoint(variables):
            return jump
        return fn.truth(block.let(jump)) if fn.is_condition(jump) else block.let(jump)

    return with_jumps(rate, kept)


def refined(
    block: Block, rates: Rates, quick: Rates, doubts: Sequence[Doubt], cutoff: Expr | None
) -> dict[Symbol, Expr]:
    """The `quick` values of the variables of `rates`, or better ones where a doubt is proved."""
    doubts = [doubt for doubt in doubts if doubt.suspicion is not NEVER]
    if not doubts:
        return {variable: quick[variable] for variable in rates}
    unknowns = {variable: block.new_local() for variable in rates}
    clipped = {v: block.names.bounded(v, unknown) for v, unknown in unknowns.items()}
    # A pulse on the grid is the same throughout a step, and other uses of time go along with it.
    timed = [
        with_jumps(rate, lambda jump: jump.xreplace({TIME: MIDDLE})) for rate in rates.values()
    ]
    fraction = block.new_local()
    changes = [DT * rate.xreplace(clipped | {TIME: START + fraction * DT}) for rate in timed]
    symbols, starts, limited = [*unknowns.values()], [*rates], [*clipped.values()]
    if any(change.has(fraction) for change in changes):
        symbols.append(fraction)
        limited.append(fraction)
        starts.append(sympy.S.Zero)
        changes.append(sympy.S.One)
    slopes = {
        (row, column): differentiate(change, symbol)
        for row, change in enumerate(changes)
        for column, symbol in enumerate(symbols)
        if change.has(symbol)
    }
    results = {variable: block.new_local() for variable in rates}
    statement = Refine(
        locals=tuple(results.values()),
        quick=tuple(quick[variable] for variable in rates),
        suspicion=any_of(doubt.suspicion for doubt in doubts),
        proof=any_of(s if s == proof else fn.both(s, proof) for s, proof in doubts),
        unknowns=tuple(symbols),
        starts=tuple(starts),
        changes=tuple(changes),
        jacobian={place: slope for place, slope in slopes.items() if slope != 0},
        clipped=tuple(limited),
        cutoff=None if cutoff is None else cutoff.xreplace(unknowns),
        sides=tuple(sides_of_barriers(dict(zip(symbols, changes, strict=True)))),
    )
    block.statements.append(statement)
    return dict(results)
