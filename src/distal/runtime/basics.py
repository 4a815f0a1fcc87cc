"""Functions of a few instructions. All pass NaN on."""

import math

import numpy as np

from distal import ir
from distal.ir import Node, equal, instruction, select

NOT_A_COUNT = -(2**63)
"""What an integer variable holds in place of NaN, an infinity or a number that does not fit."""
_TWO_TO_52 = 0x4330000000000000


def minimum(a: Node, b: Node) -> Node:
    return select((b < a) | ~equal(b, b), b, a)


def maximum(a: Node, b: Node) -> Node:
    return select((b > a) | ~equal(b, b), b, a)


def sign(x: Node) -> Node:
    return select(x > 0, 1, select(x < 0, -1, x))


def negligible(x: Node, beside: Node) -> Node:
    """Whether a difference of numbers that large has lost half of its digits."""
    return abs(x) <= math.sqrt(np.finfo(x.type.dtype).eps) * abs(beside)


def floored_quotient(x: Node, y: Node) -> Node:
    """Python's x // y. A whole y must be positive."""
    if x.type.kind == "real":
        return instruction("floor", x / y)
    return select(x < 0, ~(~x // y), x // y)


def remainder(x: Node, y: Node) -> Node:
    # Not fused: with the product unrounded, 0.03 % 0.01 would not be 0.
    return x - y * floored_quotient(x, y)


def to_whole(x: Node) -> Node:
    fits = abs(x) < 2.0**63
    return select(fits, ir.convert(select(fits, x, 0), ir.INT), NOT_A_COUNT)


def to_real(count: Node) -> Node:
    """For 0 <= count < 2^52. It goes through the bits, as AVX2 cannot convert 64-bit integers."""
    return ir.reinterpret(count | _TWO_TO_52, ir.FLOAT64) - 2.0**52


def to_fraction(word: Node) -> Node:
    """(word + 1/2) / 2^32, for a word of 32 bits."""
    return ir.fma(ir.reinterpret(word | _TWO_TO_52, ir.FLOAT64), 2.0**-32, 2.0**-33 - 2.0**20)
