"""Steps for equations that are each linear in their own variable, as conductances make them.

With the others held, each has an exact solution, which is stable however fast it is. Variables that
do not feed back form a *chain*: each takes its step in turn, and sees the exact means of those
before it. Every flux is then the same number where it leaves and where it arrives.

Feedback is allowed through a *membrane*, which takes half a step, lets its gates take a whole one,
and takes the other half. That would slow down an exchange, as between two compartments or two
states of a channel, so equations with one are left to another method.
"""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

import sympy
from sympy import Expr, Symbol

from distal.compiler.model.block import Block
from distal.compiler.model.doubts import Doubt, Step
from distal.compiler.model.invariants import conserves_a_sum
from distal.compiler.model.linear import Rates, closure
from distal.compiler.model.symbols import MIDDLE, exprel2
from distal.equations import DT, TIME, differentiate, split_linear
from distal.equations import functions as fn
from distal.runtime.stiff import TOLERANCE


class Order(NamedTuple):
    before: list[Symbol]
    membranes: list[Symbol]
    between: list[Symbol]


def find_order(rates: Rates) -> Order | None:
    """None if these equations cannot be split."""
    if not all(split_linear(rate, {v}) for v, rate in rates.items()):
        return None
    reads = {v: [u for u in rates if u != v and rate.has(u)] for v, rate in rates.items()}
    membranes: list[Symbol] = []
    while loops := _loops({v: each for v, each in reads.items() if v not in membranes}):
        suitable = [v for v, gates in loops.items() if _is_membrane(v, gates, rates)]
        if not suitable:
            return None
        # A membrane is evaluated twice, so where either of two would do, it is the cheaper.
        membranes.append(min(suitable, key=lambda v: (-len(loops[v]), sympy.count_ops(rates[v]))))
    if any(other in membranes for v in membranes for other in reads[v]):
        return None
    if membranes and conserves_a_sum(rates):
        return None
    chain = {v: [u for u in reads[v] if u not in membranes] for v in rates if v not in membranes}
    order = list(TopologicalSorter(chain).static_order())
    between = [v for v in order if any(u in membranes for u in closure(reads, v))]
    return Order([v for v in order if v not in between], membranes, between)


def _loops(reads: dict[Symbol, list[Symbol]]) -> dict[Symbol, list[Symbol]]:
    """For each variable in a loop, those that it reads and that depend on it."""
    found = {v: [u for u in each if v in closure(reads, u)] for v, each in reads.items()}
    return {v: partners for v, partners in found.items() if partners}


def _is_membrane(variable: Symbol, gates: Sequence[Symbol], rates: Rates) -> bool:
    """Each gate sets a conductance, and none is simply filled from the variable."""
    conductance = _own_rate(variable, rates[variable])
    readers = (rates[gate] for gate in gates if rates[gate].has(variable))
    is_exchange = any(split_linear(rate, {variable}) for rate in readers)
    return all(map(conductance.has, gates)) and not is_exchange


def _own_rate(variable: Symbol, rate: Expr) -> Expr:
    linear = split_linear(rate, {variable})
    assert linear is not None
    return linear[0].get(variable, sympy.S.Zero)


def split_step(block: Block, rates: Rates, order: Order) -> Step:
    ends: dict[Symbol, Expr] = {}
    means: dict[Symbol, Expr] = {}

    def advance(v: Symbol, start: Expr, span: Expr, others: Rates) -> tuple[Expr, Expr]:
        """The change and the mean."""
        point = {**others, v: start, TIME: MIDDLE}
        growth = span * _own_rate(v, rates[v]).xreplace(point)
        push = block.let(span * rates[v].xreplace(point))
        if growth == 0:
            return push, start + push / 2
        growth = block.let(growth)
        return block.let(fn.exprel(growth) * push), start + exprel2(growth) * push

    def within_bounds(v: Symbol, value: Expr) -> Expr:
        return block.let(block.names.bounded(v, value))

    def run_chain(chain: Sequence[Symbol], held: Rates) -> None:
        for v in chain:
            change, mean = advance(v, v, DT, {**means, **held})
            ends[v], means[v] = within_bounds(v, v + change), within_bounds(v, mean)

    run_chain(order.before, {})
    inputs = dict(means)
    firsts = {v: advance(v, v, DT / 2, inputs)[0] for v in order.membranes}
    middles = {v: within_bounds(v, v + change) for v, change in firsts.items()}
    run_chain(order.between, middles)
    gated = inputs | {v: ends[v] for v in order.between}
    doubts = []
    for v, middle in middles.items():
        second = advance(v, middle, DT / 2, gated)[0]
        ends[v] = middle + second
        turns = fn.less(firsts[v] * second, second**2 / 100)
        matters = fn.less((sympy.Rational(TOLERANCE) * middle) ** 2, second**2)
        rings = _would_ring(v, rates).xreplace(gated | middles | {TIME: MIDDLE})
        doubts.append(Doubt(fn.both(turns, matters), rings))
    return Step(ends, means, doubts)


def _would_ring(membrane: Symbol, rates: Rates) -> Expr:
    """Whether the membrane and its gates are half way to overshooting each other more each step."""

    def response(v: Symbol, cause: Symbol) -> tuple[Expr, Expr]:
        """To a lasting change of the cause within one step; and 1 plus what it keeps of its own."""
        growth = DT * _own_rate(v, rates[v])
        damping = fn.exprel(growth)
        return DT * damping * differentiate(rates[v], cause), 2 + growth * damping

    gain = sympy.S.Zero
    for gate in rates:
        if gate != membrane and rates[gate].has(membrane) and rates[membrane].has(gate):
            (there, gate_keeps), (back, keeps) = response(gate, membrane), response(membrane, gate)
            gain += there * back / (gate_keeps * keeps)
    return fn.less(gain, -sympy.S.Half)
