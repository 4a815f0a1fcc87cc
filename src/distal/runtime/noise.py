"""Uniform and normal numbers for kernels.

One Philox call serves one element for four steps: step n takes number n % 4 of block n // 4.
"""

import math
from collections.abc import Sequence

from distal import ir
from distal.ir import Node, Type, equal, fma, instruction, select
from distal.runtime import fits
from distal.runtime.basics import to_fraction
from distal.runtime.exponentials import log_of_normal
from distal.runtime.fits import polynomial
from distal.runtime.philox import philox
from distal.runtime.trigonometry import sincos_near_zero

STEPS_PER_BLOCK = 4
_BELOW_ONE = 1 - 2.0**-24


def uniform(key: Node, element: Node, replica: Node, block: Node, number: Node) -> Node:
    """One of a block's four numbers, which must be given as a constant."""
    return to_fraction(philox(key, element, replica, block)[number.detail])


def box_muller(logarithm: Node, turn: Node, number: Node) -> Node:
    """One of two normal numbers, from a uniform one's logarithm and another uniform one."""
    # The angle lies within a quarter turn, which the quadrant then mirrors over the circle.
    radius, quadrant = instruction("sqrt", -2 * logarithm), instruction("floor", 4 * turn)
    pair = sincos_near_zero(fma(4 * turn - quadrant, math.pi / 2, -math.pi / 4))
    swap = equal(abs(quadrant - 2), 1)
    radius = select(quadrant >= 2, -radius, radius)
    return radius * select(swap, pair[number.detail], pair[1 - number.detail])


def draw_block(
    real: Type, is_normal: bool, key: Node, element: Node, replica: Node, step: Node
) -> list[Node]:
    """The four numbers of the block that holds this step."""
    numbers = [ir.constant(k, ir.INT) for k in range(STEPS_PER_BLOCK)]
    drawn = [
        ir.apply("uniform", key, element, replica, step >> 2, k, type=ir.FLOAT64) for k in numbers
    ]
    if real != ir.FLOAT64:
        # Rounding could give 1.
        drawn = [ir.lesser(ir.convert(each, real), _BELOW_ONE) for each in drawn]
    if not is_normal:
        return drawn
    return [
        ir.apply("box_muller", ir.apply("log_of_normal", drawn[first]), drawn[first + 1], k)
        for first in (0, 2)
        for k in numbers[:2]
    ]


def pick(block: Sequence[Node], step: Node) -> Node:
    is_even = equal(step & 1, 0)
    early, late = select(is_even, block[0], block[1]), select(is_even, block[2], block[3])
    return select(equal(step & 2, 0), early, late)


def normal_quantile(p: Node) -> Node:
    """The inverse of the normal distribution, in float64, for p from 2^-53 to 1 - 2^-53."""
    w = -log_of_normal(4 * p * (1 - p))
    root = instruction("sqrt", w)
    flank = polynomial(root - 3.25, fits.QUANTILE_FLANK)
    outer = select(w < 16, flank, polynomial(root - 5.05, fits.QUANTILE_TAIL))
    return (2 * p - 1) * select(w < 6.25, polynomial(w - 3.125, fits.QUANTILE_CENTRE), outer)
