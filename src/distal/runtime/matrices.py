"""The exponential of a small matrix, and the integrals that an exact step needs with it.

The matrix is halved until a Taylor series is exact, and the results are then doubled back. What is
doubled is exp(M) - 1, so a slow variable beside a fast one loses nothing. Equal eigenvalues need no
care. Matrices are local float64 arrays, row by row.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from distal import ir
from distal.ir import Node, Operand

_TERMS = 13
_LARGEST_NORM = 0.125
_MOST_HALVINGS = 1100


class Exponential(NamedTuple):
    """With E(s) = exp(M s), and means over s from 0 to 1."""

    change: Node
    """E(1) - 1."""
    mean: Node
    """The mean of E(s)."""
    second_mean: Node
    """The mean of (1 - s) E(s)."""
    noise_factor: Node
    """A lower triangle L, with L L' the mean of E(s) g g' E(s)'."""


class _Algebra:
    def __init__(self, size: int) -> None:
        self.size = size

    def new(self, entry: Callable[[Node], Operand] = lambda _: 0) -> Node:
        matrix = ir.local_array(ir.FLOAT64, self.size**2)
        self.fill(matrix, entry)
        return matrix

    def fill(self, matrix: Node, entry: Callable[[Node], Operand]) -> None:
        with ir.loop(0, self.size**2) as k:
            matrix[k] = entry(k)

    def identity(self, k: Node) -> Node:
        return ir.select(ir.equal(k % (self.size + 1), 0), ir.constant(1, ir.FLOAT64), 0)

    def transposed(self, k: Node) -> Node:
        return k % self.size * self.size + k // self.size

    def product(self, a: Node, b: Node, *, transposing_b: bool = False) -> Node:
        size = self.size

        def entry(k: Node) -> Node:
            total, row, column = ir.Variable(ir.constant(0, ir.FLOAT64)), k // size, k % size
            with ir.loop(0, size) as j:
                right = b[column * size + j] if transposing_b else b[j * size + column]
                total.value = ir.fma(a[row * size + j], right, total.value)
            return total.value

        return self.new(entry)


def exponential(
    size: int, entries: Mapping[tuple[int, int], Node], gains: Sequence[Node] = ()
) -> Exponential:
    """`entries` are those of M that are not 0. With `gains` g, only the noise factor is made."""
    algebra = _Algebra(size)
    scale, halvings = _scale(list(entries.values()))
    small = algebra.new()
    for (row, column), value in entries.items():
        small[row * size + column] = value * scale

    # Horner's rule. After the last round `mean` is the sum of M^k / (k + 1)!.
    mean, second = algebra.new(algebra.identity), algebra.new()
    with ir.loop(0, _TERMS) as done:
        divisor = ir.convert(_TERMS + 1 - done, ir.FLOAT64)
        algebra.fill(second, lambda k: mean[k] / divisor)
        higher = algebra.product(small, second)
        algebra.fill(mean, lambda k: algebra.identity(k) + higher[k])
    change = algebra.product(small, mean)
    spread = _short_covariance(algebra, small, gains) if gains else change

    with ir.loop(0, halvings):
        if gains:
            flow = algebra.new(lambda k: algebra.identity(k) + change[k])
            later = algebra.product(algebra.product(flow, spread), flow, transposing_b=True)
            algebra.fill(spread, lambda k: 0.5 * (spread[k] + later[k]))
        else:
            squared, carried = algebra.product(mean, mean), algebra.product(change, mean)
            algebra.fill(second, lambda k: 0.25 * squared[k] + 0.5 * second[k])
            algebra.fill(mean, lambda k: mean[k] + 0.5 * carried[k])
        twice = algebra.product(change, change)
        algebra.fill(change, lambda k: 2 * change[k] + twice[k])
    return Exponential(change, mean, second, _cholesky(algebra, spread) if gains else change)


def _scale(entries: Sequence[Node]) -> tuple[Node, Node]:
    """A power of 1/2 that makes the matrix small, and its exponent."""
    norm = sum(map(abs, entries), ir.constant(0, ir.FLOAT64))
    scale, halvings = ir.Variable(ir.constant(1, ir.FLOAT64)), ir.Variable(0)
    with ir.repeat():
        ir.go_on_if((norm * scale.value > _LARGEST_NORM) & (halvings.value < _MOST_HALVINGS))
        scale.value *= 0.5
        halvings.value += 1
    return scale.value, halvings.value


def _short_covariance(algebra: _Algebra, small: Node, gains: Sequence[Node]) -> Node:
    """The sum of L^k(g g') / (k + 1)!, where L(X) is M X + X M'."""
    vector = ir.local_array(ir.FLOAT64, len(gains))
    for place, gain in enumerate(gains):
        vector[place] = gain
    outer = algebra.new(lambda k: vector[k // algebra.size] * vector[k % algebra.size])
    spread = algebra.new(lambda k: outer[k])
    with ir.loop(0, _TERMS) as done:
        divisor = ir.convert(_TERMS + 1 - done, ir.FLOAT64)
        half = algebra.product(small, spread)
        algebra.fill(spread, lambda k: outer[k] + (half[k] + half[algebra.transposed(k)]) / divisor)
    return spread


def _cholesky(algebra: _Algebra, covariance: Node) -> Node:
    """A column is left at 0 where the covariance is singular, as a noise level of 0 makes it."""
    size, factor = algebra.size, algebra.new()

    def unexplained(row: Node, column: Node) -> Node:
        rest = ir.Variable(covariance[row * size + column])
        with ir.loop(0, column) as j:
            rest.value -= factor[row * size + j] * factor[column * size + j]
        return rest.value

    with ir.loop(0, size) as column:
        pivot = unexplained(column, column)
        is_singular = pivot <= 1e-14 * covariance[column * (size + 1)]
        with ir.when(~is_singular), ir.loop(column, size) as row:
            factor[row * size + column] = unexplained(row, column) / ir.instruction("sqrt", pivot)
    return factor
