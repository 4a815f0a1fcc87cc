"""The circular functions and their inverses. All pass NaN on."""

import math

import numpy as np

from distal import ir
from distal.ir import Node, equal, fma, instruction, select
from distal.runtime import fits
from distal.runtime.fits import polynomial

_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
_ROUNDER = 1.5 * 2.0**52


def sincos_near_zero(r: Node) -> tuple[Node, Node]:
    """For |r| <= pi / 4."""
    square = r * r
    sine = fma(r * square, polynomial(square, fits.SIN[r.type.bits]), r)
    return sine, fma(square, polynomial(square, fits.COS[r.type.bits]), 1)


def _sincos(x: Node) -> tuple[Node, Node]:
    r = ir.convert(x, ir.FLOAT64)
    rounded = fma(r, 2 / math.pi, _ROUNDER)
    quadrant, k = ir.reinterpret(rounded, ir.INT), _ROUNDER - rounded
    for part in _HALF_PI:
        r = fma(k, part, r)
    a, b = sincos_near_zero(ir.convert(select(abs(x) < 1e15, r, math.nan), x.type))
    straight, upright = equal(quadrant & 1, 0), equal(quadrant & 2, 0)
    sine, cosine = select(straight, a, b), select(straight, b, -a)
    return select(upright, sine, -sine), select(upright, cosine, -cosine)


def sin(x: Node) -> Node:
    return _sincos(x)[0]


def cos(x: Node) -> Node:
    return _sincos(x)[1]


def tan(x: Node) -> Node:
    sine, cosine = _sincos(x)
    return sine / cosine


def _short_of_right_angle(angle: Node) -> Node:
    """pi / 2 - angle, with the part of pi / 2 that the precision cannot hold."""
    high = float(np.dtype(angle.type.dtype).type(_HALF_PI[0]))
    return high - (angle - (_HALF_PI[0] - high + _HALF_PI[1]))


def arctan(x: Node) -> Node:
    is_steep = abs(x) > 1
    r = select(is_steep, 1 / abs(x), abs(x))
    angle = fma(r * (r * r), polynomial(r * r, fits.ARCTAN[x.type.bits]), r)
    return instruction("copysign", select(is_steep, _short_of_right_angle(angle), angle), x)


def _arcsin_part(x: Node) -> tuple[Node, Node]:
    """Whether |x| > 1/2; and then arccos |x|, or else arcsin |x|."""
    is_high = abs(x) > 0.5
    square = select(is_high, fma(abs(x), -0.5, 0.5), x * x)
    r = select(is_high, instruction("sqrt", square), abs(x))
    angle = fma(r * square, polynomial(square, fits.ARCSIN[x.type.bits]), r)
    return is_high, select(is_high, 2 * angle, angle)


def arcsin(x: Node) -> Node:
    is_high, angle = _arcsin_part(x)
    return instruction("copysign", select(is_high, _short_of_right_angle(angle), angle), x)


def arccos(x: Node) -> Node:
    is_high, angle = _arcsin_part(x)
    near_ends = select(x < 0, 2 * _short_of_right_angle(0.5 * angle), angle)
    return select(is_high, near_ends, _short_of_right_angle(instruction("copysign", angle, x)))
