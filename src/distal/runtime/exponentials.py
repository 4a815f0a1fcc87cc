"""Exponentials, logarithms and powers. All pass NaN on."""

import math

import numpy as np

from distal import ir
from distal.ir import Node, Type, equal, fma, instruction, select
from distal.runtime import fits
from distal.runtime.fits import polynomial

_LOG2, _LOG2_REST = 0.6931471805599453, 2.3190468138462996e-17
_LOG10 = 2.302585092994046
_BERNOULLI_SERIES = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160)
_EXPREL2_SERIES = [1 / math.factorial(k + 2) for k in range(13)]
_LARGEST_COUNTED_POWER = 1024


def _bits_type(real: Type) -> Type:
    return ir.INT if real.bits == 64 else ir.INT32


def _log2_parts(real: Type) -> tuple[float, float]:
    high = float(np.dtype(real.dtype).type(_LOG2))
    return high, _LOG2 - high + _LOG2_REST


def _reduced(x: Node) -> tuple[Node, Node]:
    """(h, p) with exp(x) = 2 h (1 + p). Results near the subnormal range become 0."""
    info, (log2_high, log2_low) = np.finfo(x.type.dtype), _log2_parts(x.type)
    x = ir.lesser(ir.greater(x, info.minexp * _LOG2), (info.maxexp + 0.25) * _LOG2)
    # Adding this rounds to an integer k, and leaves the exponent field of 2^(k-1) in the low bits.
    rounder = 1.5 * 2.0**info.nmant + info.maxexp - 2
    rounded = fma(x, 1 / _LOG2, rounder)
    k = rounded - rounder
    r = fma(k, -log2_low, fma(k, -log2_high, x))
    half_scale = ir.reinterpret(ir.reinterpret(rounded, _bits_type(x.type)) << info.nmant, x.type)
    return half_scale, fma(r * r, polynomial(r, fits.EXP[x.type.bits]), r)


def exp(x: Node) -> Node:
    half_scale, p = _reduced(x)
    return 2 * fma(half_scale, p, half_scale)


def expm1(x: Node) -> Node:
    half_scale, p = _reduced(x)
    return 2 * fma(half_scale, p, half_scale - 0.5)


def exprel(x: Node) -> Node:
    """(exp(x) - 1) / x."""
    return select(equal(x, 0), 1, expm1(x) / x)


def exprel2(x: Node) -> Node:
    """(exp(x) - 1 - x) / x^2."""
    result = ir.Variable(polynomial(x, _EXPREL2_SERIES))
    with ir.when(~(abs(x) < 0.4)):
        result.value = (exprel(x) - 1) / x
    return result.value


def exprel_slope(x: Node) -> Node:
    return exprel(x) - exprel2(x)


def bernoulli(x: Node) -> Node:
    """x / (exp(x) - 1)."""
    return select(equal(x, 0), 1, x / expm1(x))


def bernoulli_given(x: Node, exp_x: Node) -> Node:
    """The same, for a model that has exp(x) at hand as a power of another exponential."""
    near_zero = fma(x * x, polynomial(x * x, _BERNOULLI_SERIES), fma(x, -0.5, 1))
    return select(abs(x) < (0.25 if x.type.bits == 64 else 1), near_zero, x / (exp_x - 1))


def bernoulli_slope(x: Node) -> Node:
    series = [(2 * k + 2) * term for k, term in enumerate(_BERNOULLI_SERIES)]
    near_zero = fma(x, polynomial(x * x, series), -0.5)
    # Worked out at |x|, where nothing cancels, and reflected by B(-x) = B(x) + x.
    value = bernoulli(abs(x))
    slope = value * ((1 - value) / abs(x) - 1)
    return select(abs(x) < 0.25, near_zero, select(x < 0, -1 - slope, slope))


def tanh(x: Node) -> Node:
    e = expm1(-2 * abs(x))
    return instruction("copysign", e / (e + 2), x)


def sinh(x: Node) -> Node:
    e = expm1(abs(x))
    return instruction("copysign", 0.5 * e * (1 + 1 / (e + 1)), x)


def cosh(x: Node) -> Node:
    e = exp(abs(x))
    return 0.5 * (e + 1 / e)


def log_of_normal(x: Node) -> Node:
    """For x that is positive, finite and not subnormal."""
    real, bits, mantissa = x.type, _bits_type(x.type), np.finfo(x.type.dtype).nmant
    log2_high, log2_low = _log2_parts(real)
    root_half = int(np.array(math.sqrt(0.5), real.dtype).view(bits.dtype))
    # x is 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). k is kept in the exponent field.
    word = ir.reinterpret(x, bits)
    exponent = (word - root_half) & -(1 << mantissa)
    f = ir.reinterpret(word - exponent, real) - 1
    s = f / (f + 2)
    # Through the bits, because AVX2 can neither shift signed 64-bit integers nor convert them.
    bias, large = 1 << (real.bits - mantissa - 1), 2.0**mantissa
    biased = (exponent ^ (1 << (real.bits - 1))) >> mantissa
    k = ir.reinterpret(biased | int(np.array(large, real.dtype).view(bits.dtype)), real)
    k -= large + bias
    tail = fma(s, fma(s * s, polynomial(s * s, fits.LOG[real.bits]), -f), k * log2_low)
    return fma(k, log2_high, f + tail)


def log(x: Node) -> Node:
    info = np.finfo(x.type.dtype)
    small = x < float(info.tiny)
    value = log_of_normal(select(small, x * 2.0**info.nmant, x))
    value = select(small, value - info.nmant * _LOG2, value)
    value = select(x < math.inf, value, x)
    return select(x > 0, value, select(equal(x, 0), ir.constant(-math.inf, x.type), math.nan))


def log10(x: Node) -> Node:
    value = log(x) / _LOG10
    # So that a power of ten gives its exponent, and not the number just below.
    whole = instruction("floor", value + 0.5)
    reach = 1.5 * float(np.finfo(x.type.dtype).eps)
    return select(abs(value - whole) < reach * abs(whole), whole, value)


def log1p(x: Node) -> Node:
    u = 1 + x
    lost = (x - (u - 1)) / u
    return log(u) + select(equal(lost, lost), lost, 0)


def real_power(x: Node, y: Node) -> Node:
    """x to the power y, through the logarithm, which loses about |y log x| last places."""
    size = exp(y * log(abs(x)))
    is_even = equal(instruction("floor", 0.5 * y), 0.5 * y)
    of_negative = select(equal(instruction("floor", y), y), select(is_even, size, -size), math.nan)
    return select(equal(y, 0), 1, select(x < 0, of_negative, size))


def power(x: Node, y: Node) -> Node:
    """Whole and half exponents are multiplied out, so that 2**3 is exactly 8."""
    is_counted = equal(instruction("floor", 2 * y), 2 * y) & (abs(y) <= _LARGEST_COUNTED_POWER)
    result = ir.Variable(x)
    with ir.when(~is_counted):
        result.value = real_power(x, y)
    with ir.when(is_counted):
        whole = instruction("floor", abs(y))
        product = ir.Variable(select(whole < abs(y), instruction("sqrt", x), 1))
        square, left = ir.Variable(x), ir.Variable(whole)
        with ir.repeat():
            ir.go_on_if(left.value > 0)
            half = instruction("floor", 0.5 * left.value)
            product.value *= select(2 * half < left.value, square.value, 1)
            square.value *= square.value
            left.value = half
        result.value = select(y < 0, 1 / product.value, product.value)
    return result.value
