"""One time step of stiff equations, in as many substeps as their error needs.

The method is Rodas3 (Sandu et al. 1997): a Rosenbrock method of order 3 that is stable at any step,
with an estimate of its error. Like every method of its kind it keeps each total that the equations
keep. Time counts in whole steps here, so a rate is the change over one.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from distal import ir
from distal.ir import Node, select

Vector = Sequence[Node]
Matrix = Mapping[tuple[int, int], Node]

TOLERANCE = 1e-4
"""A substep's error, as a fraction of each variable's size."""
_MOST_ATTEMPTS = 4000
# A rate that jumps to and fro about a surface meets no tolerance, but short substeps do serve it.
_PATIENCE, _FORCED_SIZE = 2000, 1 / 1024
# A variable that is the small difference of large inputs is known only to a fraction of those.
_SHARE_OF_INPUTS = 1e-2
# A smaller pivot means that something grows e-fold within the substep, or passes through a pole.
_LEAST_PIVOT = 0.25
# In tolerances. It about halves the next substep.
_ERROR_OF_A_JUMP = 10


@dataclass(frozen=True)
class Problem:
    """Each function builds IR for one point."""

    rates: Callable[[Vector], Vector]
    linearised: Callable[[Vector], tuple[Vector, Matrix]]
    """The rates, and the entries of their Jacobian that are not 0."""
    clipped: Callable[[Vector], Vector]
    sides: Callable[[Vector], Vector]
    """A substep that changes the sign of one has jumped a feature of the rates."""
    is_over: Callable[[Vector], Node] | None
    """Where it holds, the rest of the step is left out."""


def solve_step(problem: Problem, start: Vector) -> list[Node]:
    """The values after the step, or NaN if no substep would do."""
    real = start[0].type
    state = [ir.Variable(value) for value in start]
    left, size = ir.Variable(ir.constant(1, real)), ir.Variable(ir.constant(1, real))
    attempts = ir.Variable(ir.constant(0, real))
    with ir.repeat():
        ir.go_on_if((left.value > 0) & (attempts.value < _MOST_ATTEMPTS))
        attempts.value += 1
        is_forced = attempts.value > _PATIENCE
        h = ir.lesser(select(is_forced, _FORCED_SIZE, size.value), left.value)
        here = [variable.value for variable in state]
        there, error = _attempt(problem, start, here, h)
        accepted = (error <= 1) | (is_forced & (error < math.inf))
        for variable, old, new in zip(state, here, there, strict=True):
            variable.value = select(accepted, new, old)
        remaining = left.value - h
        if problem.is_over is not None:
            remaining = select(problem.is_over(there), 0, remaining)
        left.value = select(accepted, remaining, left.value)
        size.value = h * _growth(error)
    return [select(left.value > 0, math.nan, variable.value) for variable in state]


def _growth(error: Node) -> Node:
    """The factor for the next substep. The fourth root is safe, and cheaper than the third."""
    factor = 0.9 / ir.instruction("sqrt", ir.instruction("sqrt", error))
    return select(factor > 0.1, ir.lesser(factor, 6), 0.1)


def _attempt(problem: Problem, start: Vector, x: Vector, h: Node) -> tuple[Vector, Node]:
    """The values after a substep, and its error in tolerances. That is NaN if it is unusable."""
    f, jacobian = problem.linearised(x)
    # A root is infinitely steep at 0. The estimate of the error makes up for leaving that out.
    jacobian = {place: select(abs(v) < math.inf, v, 0) for place, v in jacobian.items()}
    half = 0.5 * h
    system = _Factors(h.type, len(x), {place: -half * slope for place, slope in jacobian.items()})

    k1 = system.solve([half * rate for rate in f])
    k2 = system.solve([ir.fma(half, rate, 2 * a) for rate, a in zip(f, k1, strict=True)])
    third = [ir.fma(2, a, value) for value, a in zip(x, k1, strict=True)]
    gap = [0.5 * (a - b) for a, b in zip(k1, k2, strict=True)]
    k3 = system.solve([ir.fma(half, r, g) for r, g in zip(problem.rates(third), gap, strict=True)])
    rough = [value + c for value, c in zip(third, k3, strict=True)]
    last = zip(problem.rates(rough), gap, k3, strict=True)
    k4 = system.solve([ir.fma(half, rate, ir.fma(-4 / 3, c, g)) for rate, g, c in last])
    fine = problem.clipped([value + d for value, d in zip(rough, k4, strict=True)])

    error = ir.constant(0, h.type)
    for row, other in enumerate(problem.clipped(rough)):
        sizes = [abs(start[row]), abs(x[row]), abs(fine[row])]
        inputs = [abs(v * x[j]) for (i, j), v in jacobian.items() if i == row and j != row]
        if inputs:
            relaxation = 1 + abs(jacobian[row, row]) if (row, row) in jacobian else 1
            sizes.append(_SHARE_OF_INPUTS * sum(inputs[1:], inputs[0]) / relaxation)
        miss = abs(fine[row] - other)
        error += select(ir.equal(miss, 0), 0, miss / (TOLERANCE * reduce(ir.greater, sizes)))
    for before, after in zip(problem.sides(x), problem.sides(fine), strict=True):
        error += select(before * after < 0, ir.constant(_ERROR_OF_A_JUMP, h.type), 0)
    return fine, select(system.least_pivot > _LEAST_PIVOT, error, math.nan)


class _Factors:
    """1 + A as L U, written out for the entries that are not 0.

    Rows are never swapped. That makes the result independent of the variables' units, and a short
    enough substep always brings the pivots near 1.
    """

    def __init__(self, real: ir.Type, size: int, entries: Matrix) -> None:
        matrix = dict(entries)
        one = ir.constant(1, real)
        # Variables with few neighbours go first, so that few new entries arise.
        self._order = sorted(range(size), key=lambda k: sum(k in place for place in entries))
        self._inverses: dict[int, Node] = {}
        self.least_pivot = one
        for done, k in enumerate(self._order, start=1):
            pivot = 1 + matrix[k, k] if (k, k) in matrix else one
            self.least_pivot = ir.lesser(pivot, self.least_pivot)
            self._inverses[k] = 1 / pivot
            later = self._order[done:]
            for i in (i for i in later if (i, k) in matrix):
                matrix[i, k] = factor = matrix[i, k] * self._inverses[k]
                for j in (j for j in later if (k, j) in matrix):
                    matrix[i, j] = ir.fma(-factor, matrix[k, j], matrix.get((i, j), 0))
        self._matrix = matrix

    def solve(self, right: Vector) -> list[Node]:
        values = list(right)
        for place, i in enumerate(self._order):
            values[i] = self._less_known(values, i, self._order[:place])
        for place, i in reversed(list(enumerate(self._order))):
            values[i] = self._less_known(values, i, self._order[place + 1 :]) * self._inverses[i]
        return values

    def _less_known(self, values: Vector, row: int, known: Sequence[int]) -> Node:
        value = values[row]
        for column in known:
            if (row, column) in self._matrix:
                value = ir.fma(-self._matrix[row, column], values[column], value)
        return value
